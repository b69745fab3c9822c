import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

from bandwood.catalog import Catalog
from bandwood.errors import BandwoodError
from bandwood.observations import EventColumns, read_event_table, read_observations, table

NOW = 1_790_000_000.0


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "events").write_text(text.lstrip())
        return read_event_table(tmp_path / "events", NOW, **options)

    return read


def rows(source, *fields):
    return [
        row
        for batch in source.batches()
        for row in zip(*(getattr(batch, name) for name in fields), strict=True)
    ]


def roles(source):
    return {role.role: role.column for role in source.roles}


SHOPIFY = """
Name,Email,Financial Status,Total,Created at,Lineitem quantity,Lineitem name,Lineitem price,Lineitem sku,\
Cancelled at,Id
#3,bo@example.org,paid,9,2026-03-03 10:00:00 +0000,1,Mug,9,MUG,2026-03-03 11:00:00 +0000,903
#3,,,,,1,Lamp,20,LAMP,,
#2,bo@example.org,refunded,9,2026-03-02 10:00:00 +0000,1,Mug,9,MUG,,902
#2,bo@example.org,,,2026-03-02 10:00:00 +0000,1,Lamp,20,LAMP,,
#1,al@example.org,partially_refunded,44,2026-03-01 12:00:00 +0200,1,Tip,2,,,901
#1,,,,,2,Mug,9,MUG,,
#1,,,,,1,Rug - Blue,24,,,
"""


def test_a_shopify_export(read):
    events = read(SHOPIFY)
    assert rows(events, "order", "user", "item", "kind", "value") == [
        ("#1", "al@example.org", "MUG", "purchase", 18),
        ("#1", "al@example.org", "Rug - Blue", "purchase", 24),
        ("#2", "bo@example.org", "MUG", "refund", 9),
        ("#2", "bo@example.org", "LAMP", "refund", 20),
        ("#3", "bo@example.org", "MUG", "refund", 9),
        ("#3", "bo@example.org", "LAMP", "refund", 20),
    ]
    assert rows(events, "time")[:2] == [(1_772_359_200,)] * 2
    assert roles(events)["user"] == "Email"
    assert "Postage, fee and discount lines, left out: 1 (such as 'Tip')." in events.remarks


def test_a_line_with_no_sku_is_found_in_the_catalog_by_its_title(read):
    catalog = Catalog.build(
        [{"id": "MUG", "title": "Mug"}, {"id": "rug", "title": "Rug"}], branching=8, seed=0
    )
    assert rows(read(SHOPIFY, catalog=catalog), "item")[:2] == [("MUG",), ("rug",)]


def test_the_column_that_matches_the_catalog_names_the_items(read):
    text = "order_id,product_id,sku\n1,10,MUG\n1,11,RUG\n"
    for ids in (["MUG", "RUG"], ["10", "11"]):
        catalog = Catalog.build([{"id": item} for item in ids], branching=8, seed=0)
        assert [item for (item,) in rows(read(text, catalog=catalog), "item")] == ids


INVOICES = """
InvoiceNo,StockCode,Description,Quantity,InvoiceDate,UnitPrice,CustomerID
10,21,BABY CARRIAGE,2,2024-05-01 09:00:00,5.0,77.0
11,22,DELIVERY VAN,1,2024-05-01 09:00:00,3.0,
10,POST,POSTAGE,1,2024-05-01 09:01:00,18.0,77.0
10,22,DELIVERY VAN,1,2024-05-01 09:01:00,3.0,77.0
12,21,damaged,-4,2024-05-02 09:00:00,0.0,
C13,21,BABY CARRIAGE,-2,2024-05-03 09:00:00,5.0,77.0
C14,X9,Bank Charges,-1,2024-05-03 09:00:00,15.0,
"""


def test_invoices_with_credit_notes_postage_and_guests(read):
    events = read(INVOICES)
    assert rows(events, "order", "user", "item", "kind", "value") == [
        ("10", "77", "21", "purchase", 10),
        ("10", "77", "22", "purchase", 3),
        ("11", None, "22", "purchase", 3),
        (None, "77", "21", "refund", 10),
    ]
    assert sorted(events.left_out.values()) == [1, 2]
    assert events.items().rows() == [("21", "BABY CARRIAGE", 5.0), ("22", "DELIVERY VAN", 3.0)]


WOOCOMMERCE_LINES = [
    {"id": 5, "name": "Mug", "sku": "MUG", "quantity": 2, "total": "18.00", "meta_data": [{"key": "a"}]},
    {"id": 6, "name": "Rug", "sku": "RUG", "quantity": 1, "total": "24.00", "meta_data": []},
]
MUG, RUG = "name:Mug|product_id:1|sku:MUG|quantity:2|total:18.00", "name:Rug|sku:RUG|quantity:1|total:24.00"


@pytest.mark.parametrize(
    "text",
    [
        "Order Number,Order Status,Order Date,Email (Billing),Order Total Amount,SKU,Item #,Item Name,"
        "Quantity (- Refund),Item Cost\n7,Completed,2026-03-01 10:00,3,42,MUG,1,Mug,2,9\n"
        ",,,,,RUG,2,Rug,1,24\n"
        "8,Failed,2026-03-02 10:00,0,18,MUG,1,Mug,2,9\n",
        "order_id,order_date,status,order_total,customer_id,line_item_1,line_item_2\n"
        f"7,2026-03-01 10:00,completed,42,3,{MUG},{RUG}\n8,2026-03-02 10:00,wc-cancelled,18,0,{MUG},\n",
        "order_id,order_date,status,order_total,customer_id,line_items\n"
        f"7,2026-03-01 10:00,completed,42,3,{MUG};{RUG}\n8,2026-03-02 10:00,refunded,18,0,{MUG}\n",
        json.dumps(
            [
                {
                    "id": 7,
                    "status": "completed",
                    "total": "42",
                    "customer_id": 3,
                    "line_items": WOOCOMMERCE_LINES,
                },
                {
                    "id": 8,
                    "status": "failed",
                    "total": "18",
                    "customer_id": 0,
                    "line_items": WOOCOMMERCE_LINES[:1],
                },
            ]
        ),
    ],
    ids=["a row to a line", "a column to a line", "lines in one cell", "the REST API"],
)
def test_each_woocommerce_export(read, text):
    assert rows(read(text), "order", "user", "item", "kind", "value") == [
        ("7", "3", "MUG", "purchase", 18),
        ("7", "3", "RUG", "purchase", 24),
        ("8", None, "MUG", "refund", 18),
    ]


def test_google_analytics_events_say_what_was_shown_and_what_was_done(read):
    def event(second, name, user, device, *items):
        time, lines = (1_780_000_000 + second) * 10**6, [{"item_id": item} for item in items]
        fields = {"event_name": name, "user_pseudo_id": user, "device": {"category": device}, "items": lines}
        return json.dumps({"event_timestamp": time, **fields})

    lines = [
        event(0, "session_start", "u", "phone"),
        event(1, "view_item_list", "u", "phone", "a", "b"),
        event(2, "view_item_list", "v", "desktop", "a", "b"),
        event(9, "select_item", "u", "phone", "b"),
        event(9000, "add_to_cart", "v", "desktop", "a"),
    ]
    events = read("\n".join(lines))
    assert rows(events, "user", "item", "kind", "time")[-2:] == [
        ("u", "b", "click", 1_780_000_009),
        ("v", "a", "cart", 1_780_009_000),
    ]
    shown = events.showings([np.ones(events.rows, bool)])
    assert (shown.items.to_list(), shown.payoffs.tolist()) == (list("abab"), [0, 1, 0, 0])
    assert shown.contexts.to_dict(as_series=False) == {"device.category": ["phone"] * 2 + ["desktop"] * 2}
    assert events.showings([np.arange(events.rows) >= 2]).items.to_list() == ["a", "b"]


def test_segment_events(read):
    order = {
        "order_id": "o",
        "revenue": 30,
        "products": [{"sku": "a", "price": 10}, {"sku": "b", "price": 20}],
    }
    lines = [
        {"messageId": "m1", "event": "Product Viewed", "anonymousId": "c", "properties": {"sku": "b"}},
        {
            "messageId": "m2",
            "event": "Order Completed",
            "anonymousId": "c",
            "userId": "u",
            "properties": order,
        },
    ]
    assert rows(read("\n".join(map(json.dumps, lines))), "user", "item", "kind", "value", "id") == [
        ("c", "b", "view", None, "m1 b"),
        ("u", "a", "purchase", 10, "m2 a"),
        ("u", "b", "purchase", 20, "m2 b"),
    ]


def test_a_click_that_lists_its_impressions(read):
    events = read("USER_ID,ITEM_ID,TIMESTAMP,EVENT_TYPE,IMPRESSION\n1,b,1780000000,click,a|b|c\n")
    shown = events.showings([np.ones(events.rows, bool)])
    assert (shown.items.to_list(), shown.payoffs.tolist()) == (list("abc"), [0, 1, 0])
    assert rows(events, "item", "kind")[-1] == ("b", "click")


def test_a_click_at_the_very_time_of_an_impression_answers_it(read):
    events = read("user,item,time,kind\nx,a,5,click\nu,a,5,impression\nu,b,5,impression\nx,b,6,click\n")
    assert events.showings([np.ones(4, bool)]).payoffs.tolist() == [1, 0]


@pytest.mark.parametrize(("ratings", "liked"), [([3.5, 4, 4.5], "bc"), ([7, 5, 8], "c"), ([0, 1, 0], "b")])
def test_high_ratings_are_behaviour(ratings, liked):
    frame = pl.DataFrame({"userId": 1, "movieId": list("abc"), "rating": ratings})
    assert rows(read_observations(frame, NOW), "item", "kind") == [(item, "like") for item in liked]


def test_columns_can_be_named(read):
    columns = EventColumns(item="was", user="wer", order="bon", time="wann", time_format="%d/%m/%Y")
    events = read("wer;was;bon;wann\nu;a;1;01/02/2024\n", columns=columns)
    assert rows(events, "user", "item", "kind", "time") == [("u", "a", "purchase", 1_706_745_600)]


def test_every_form_of_the_same_events_gives_the_same_batches(tmp_path):
    rng, count = np.random.default_rng(0), 3000
    orders = rng.integers(0, 900, count)
    frame = pl.DataFrame(
        {
            "item": rng.integers(0, 50, count),
            "user": orders % 70,
            "kind": rng.choice(["purchase", "add_to_cart", "wish"], count),
            "time": rng.integers(1_700_000_000, 1_700_000_500, count),
            "order": orders,
            "value": rng.random(count),
        }
    )
    frame.write_parquet(tmp_path / "events.parquet")
    for size in (count, 40):
        part = frame.head(size)
        forms = [part, part.lazy(), pd.DataFrame(part.to_dict(as_series=False)), iter(part.to_dicts())]
        forms += [tmp_path / "events.parquet"] * (size == count)
        expected = list(read_observations(part.to_dicts(), NOW).batches())
        assert all(list(read_observations(form, NOW).batches()) == expected for form in forms)


def test_no_batch_cuts_an_order(monkeypatch):
    monkeypatch.setattr(table, "BATCH_EVENTS", 4)
    events = read_event_table(pl.DataFrame({"item": range(9), "order": list("aaabbbccd")}), NOW)
    assert ["".join(batch.order) for batch in events.batches()] == ["aaabbb", "ccd"]


def test_rows_that_two_exports_share_get_the_same_ids(read):
    monday = rows(read("user,item,time\nu,a,10\nu,b,20\nu,b,20\n"), "id")
    tuesday = rows(read("user,item,time\nu,b,20\nu,b,20\nu,b,30\n"), "id")
    assert monday[1:] == tuesday[:2]
    assert len({*monday, *tuesday}) == 4


def test_files_without_times_share_ids_only_if_they_are_the_same(read):
    first, again, other = (rows(read(f"user,item\nu,a\nu,{last}\n"), "id") for last in "bbc")
    assert first == again
    assert not set(first) & set(other)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("1,b,soon,2", "'soon' in column 'order_date'"),
        ("1,b,2999-01-01,2", "at most a year ahead"),
        ("1,b,2024-01-01,two", "'two' in column 'qty', which must be a number"),
        (f"1,{'b' * 1001},2024-01-01,2", "1,000 characters"),
        ("1,b,2024-01-01,2,3", "more cells"),
    ],
)
def test_a_bad_row_is_named_or_skipped(read, line, cause):
    text = "order_id,sku,order_date,qty\n" + "1,a,2024-01-01,1\n" * 30 + f"{line}\n2,c,2024-01-02,1\n"
    with pytest.raises(BandwoodError, match=f"Row 31 .*{cause}"):
        read(text)
    assert read(text, skip_bad_rows=True).left_out == {"Bad rows": 1}


def test_a_table_with_no_items_is_refused(read):
    with pytest.raises(BandwoodError, match=r"no column of items.*'customer', 'total'"):
        read("customer,total\nu,3\n")


@pytest.mark.parametrize(
    "text",
    [
        "sku,order_date\na,45322.5\n",
        "sku,Date,Time\na,20240131,12:00\n",
        "sku,Date,Time\na,2024-01-31,12:00 PM\n",
        "sku,t_dat\na,2024-01-31T13:00:00+01:00\n",
        "sku,timestamp\na,1706702400000\n",
    ],
)
def test_each_way_to_write_a_column_of_times(read, text):
    assert rows(read(text), "time") == [(1_706_702_400,)]


@pytest.mark.parametrize(
    "text",
    [
        "order_id,sku,status\n1,a,Returned\n1,b,Complete\n",
        "order_id,sku,returned\n1,a,true\n1,b,false\n",
        "customer,sku,price,status\nu,a,1,canceled\nu,b,1,\n",
    ],
)
def test_a_line_s_own_status_holds_for_that_line(read, text):
    assert rows(read(text), "item", "kind") == [("a", "refund"), ("b", "purchase")]


def test_an_order_may_list_its_items(read):
    frame = pl.DataFrame({"order_id": [1, 2], "items": [["a", "b"], ["c"]]})
    for events in read_event_table(frame, NOW), read("order_id,items\n1,a|b\n2,c\n"):
        assert rows(events, "order", "item") == [("1", "a"), ("1", "b"), ("2", "c")]


def test_gaps_in_a_frame_s_numbers_are_missing_values():
    frame = pl.DataFrame({"item": "a", "time": np.nan, "value": np.nan})
    assert rows(read_observations(frame, NOW), "time", "value") == [(NOW, None)]


def test_a_frame_whose_users_were_not_found_gives_a_warning():
    with pytest.warns(UserWarning, match="'usr' is the user"):
        read_observations(pl.DataFrame({"item": "a", "usr": "u"}), NOW)


def test_the_service_s_export_is_read_literally(read):
    text = "time,user,item,kind,order,value,id\n2026-01-01T00:00:00Z,guest,(not set),'=wish,7.0,,'@1\n"
    assert rows(read(text), "user", "item", "kind", "order", "id") == [
        ("guest", "(not set)", "=wish", "7.0", "@1")
    ]


@pytest.mark.parametrize(
    ("columns", "kept", "returned"),
    [
        ("Order Status,Payment Status", "shipped,paid", "shipped,refunded"),
        ("State", "complete", "Cancelled by customer"),
        ("Lineitem fulfillment status", "", "restocked"),
        ("returned", "", "yes"),
        ("qty_refunded", "1", "2"),
        ("Financial Status,Refunded Amount", ",", "partially_refunded,60.00"),
        ("Type", "Sale", "Return"),
    ],
)
def test_each_way_to_say_that_one_line_went_back(read, columns, kept, returned):
    events = read(f"order_id,sku,price,qty,{columns}\n1,pan,30,2,{returned}\n1,mug,9,2,{kept}\n")
    assert sorted(rows(events, "item", "kind")) == [("mug", "purchase"), ("pan", "refund")]


def test_a_refunded_amount_that_fits_two_lines_reverses_neither(read):
    events = read("order_id,sku,price,Refunded Amount,State\n1,pan,9,9,OH\n1,mug,9,,OH\n")
    assert rows(events, "kind") == [("purchase",)] * 2 and roles(events)["ignored"] == "State"


def test_ids_that_are_only_partly_saved_as_floats_are_one(read):
    events = read("user_id,item_id\n1,7\n1.0,7.0\nNA,8\n")
    assert rows(events, "user", "item") == [("1", "7"), ("1", "7"), (None, "8")]


@pytest.mark.parametrize(
    "text",
    [
        "amazon-order-id,purchase-date,buyer-email,sku,quantity,item-price\n7,2024-01-25T10:00:00Z,al,M,2,24",
        "Order ID,Customer ID,Order Date,Order Time,Product SKU,Product Qty,Product Unit Price\n"
        "7,al,25/01/2024,10:00:00,M,2,12",
        "Order number,Date created,Time,Contact email,SKU,Qty,Price\n7,Jan-25-24,10:00:00 AM,al,M,2,12",
        "Date,Time,SKU,Qty,Net Sales,Transaction ID,Event Type,Customer ID\n"
        "2024-01-25,10:00:00,M,2.0,$24.00,7,Payment,al",
        "order_increment_id,order_date,order_time,email,sku,row_total\n7,2024-01-25 10:00:00,10:00,al,M,24",
    ],
)
def test_one_line_as_other_shops_export_it(read, text):
    found = rows(read(text), "order", "user", "item", "kind", "time", "value")
    assert found == [("7", "al", "M", "purchase", 1_706_176_800, 24)]


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("lines", {"sku": "M", "qty": 2, "unit_price": 12}),
        ("orderItems", {"id": 901, "productId": "M", "quantity": 2, "unitPrice": 12}),
        ("items", {"id": "M", "quantity": 2, "price": 12}),
        ("items", {"item": "M", "value": 24}),
    ],
)
def test_nested_lines_under_a_shop_s_own_names(read, name, line):
    orders = read(json.dumps([{"orderId": 7, "customerId": "al", name: [line]}]))
    assert rows(orders, "order", "user", "item", "value") == [("7", "al", "M", 24)]


def test_a_timestamp_counts_seconds_unless_it_is_a_spreadsheet_s_day_and_time(read):
    assert rows(read("item,timestamp\na,46082\nb,46083"), "time") == [(46082,), (46083,)]
    assert rows(read("item,timestamp\na,46082\nb,46082.25"), "time") == [(1_772_323_200,), (1_772_344_800,)]


def test_made_up_ids_are_the_same_under_every_version_of_the_libraries(read):
    timed, untimed = read("user,item,time\nu,a,2024-01-01\nu,a,2024-01-01"), read("user,item\nu,a")
    ids = [id for (id,) in rows(timed, "id") + rows(untimed, "id")]
    assert ids == ["12811189765904502736", "12811189765904502737", "12875462934288901201"]
