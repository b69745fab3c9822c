"""Exports as shops write them: one item to a product, and nothing on offer that cannot be bought."""

import csv
import json
import logging
from itertools import permutations

import pytest

from bandwood import BandwoodError, Recommender
from bandwood.catalog import Catalog, ItemColumns
from bandwood.observations import read_event_table
from tests.catalog import naive
from tests.catalog.test_filters import found

SHOPIFY_HEADERS = [
    "Handle,Title,Product Category,Type,Tags,Published,Status,Variant SKU,Option1 Value,"
    "Variant Inventory Tracker,Variant Inventory Qty,Variant Inventory Policy,Variant Price,Image Src",
    "URL handle,Title,Product category,Type,Tags,Published on online store,Status,SKU,Option1 value,"
    "Inventory tracker,Inventory quantity,Continue selling when out of stock,Price,Product image URL",
]
SHOPIFY_ROWS = """
sock,Wool sock,Apparel > Socks,Knitwear,"warm, gift",TRUE,active,'0071,S,shopify,0,deny,8.00,https://x.example/1.jpg
sock,,,,,,,SO-M,M,shopify,3,deny,11.00,https://x.example/2.jpg
sock,,,,,,,SO-L,L,shopify,2,deny,9.00,
scarf,Scarf,,Knitwear,warm,TRUE,active,SC-1,Red,shopify,0,DENY,20.00,https://x.example/3.jpg
scarf,,,,,,,SC-2,Blue,shopify,-2,DENY,20.00,
scarf,,,,,,,,,,,,,https://x.example/4.jpg
hat,Hat,Uncategorized,Knitwear,,TRUE,active,HA-1,S,shopify,0,deny,15.00,
hat,,,,,,,HA-2,M,,0,deny,15.00,
boot,Boot,,Shoes,,TRUE,active,BO-1,40,shopify,0,CONTINUE,90.00,
clog,Clog,,Shoes,,FALSE,active,CL-1,40,shopify,5,deny,40.00,
clog,,,,,,,CL-2,41,shopify,5,deny,30.00,
mule,Mule,,Shoes,,TRUE,draft,MU-1,40,,,deny,50.00,
flat,Flat,,Shoes,,TRUE,Archived,FL-1,40,,,deny,50.00,
pump,Pump,,Shoes,,TRUE,unlisted,PU-1,40,,,deny,50.00,
"""
WOOCOMMERCE = r"""ID,Type,SKU,Name,Published,Visibility in catalog,In stock?,Stock,Sale price,Regular price,Categories,Images,Parent
21,variation,,Kettle - Red,1,visible,0,0,,25,,,kettle
20,variable,kettle,Kettle,1,visible,1,,,,"Kitchen, Kitchen > Tea\, coffee","https://x.example/a.jpg, https://x.example/b.jpg",
22,variation,K-BLUE,Kettle - Blue,1,visible,1,4,27,30,,https://x.example/c.jpg,kettle
30,variable,,Tray,1,visible,1,,,,Kitchen,,
31,variation,,Tray - Oak,0,visible,1,,,12,,,id:30
40,variable,jug,Jug,'-1,visible,1,,,,Kitchen,,
41,variation,,Jug - Tall,1,visible,1,,,9,,,jug
50,"simple, virtual",course,Course,1,catalog,backorder,0,,99,"Sale, Learning > Tea",,
51,simple,spoon,Spoon,1,hidden,1,,,2,Kitchen,,
52,simple,fork,Fork,1,search,1,,,2,Kitchen,,
53,simple,whisk,Whisk,2,visible,1,,,2,Kitchen,,
54,simple,ladle,Ladle,1,visible,1,,,,Kitchen,,
55,grouped,set,Set,1,visible,1,,,,Sale,,
"""  # noqa: E501
MERCHANT_COLUMNS = ["id", "item_group_id", "title", "link", "availability", "price", "product_type", "size"]
MERCHANT = [
    ["T-S", "tee", "Tee S", "https://x.example/t?s", "out_of_stock", "10.00 USD", "Tops > Tees", "S"],
    ["T-M", "tee", "Tee M", "https://x.example/t?m", "in stock", "12.00 USD", "Tops > Tees", "M"],
    ["T-L", "tee", "Tee L", "https://x.example/t?l", "backorder", "14.00 USD", "Tops > Tees", "L"],
    ["V-S", "vest", "Vest S", "https://x.example/v", "out of stock", "9.00 USD", "Tops", "S"],
    ["cap", "", "Cap", "https://x.example/c", "preorder", "1,009.50 EUR", "Hats, caps", ""],
    ["bag", "", "Bag", "https://x.example/b", "out_of_stock", "5.00 USD", "Bags", ""],
]


def written(tmp_path, text):
    (tmp_path / "export").write_text(text, encoding="utf-8")
    return tmp_path / "export"


def shown(catalog, item, *fields):
    return tuple(map(catalog.item(item).get, fields))


@pytest.mark.parametrize("header", SHOPIFY_HEADERS)
def test_a_shopify_export_needs_no_option(tmp_path, header):
    shop = Recommender(written(tmp_path, header + SHOPIFY_ROWS), seed=0)
    catalog = shop.catalog
    assert (len(catalog), sorted(shop.recommend(k=5).items)) == (8, ["boot", "hat", "sock"])
    assert shown(catalog, "0071", "id", "title", "price", "image") == (
        "sock",
        "Wool sock",
        9,
        "https://x.example/1.jpg",
    )
    assert [naive.category_of(catalog, item) for item in ("sock", "hat")] == ["Apparel > Socks", "Knitwear"]
    assert found(catalog, category=("Knitwear",), exclude=("HA-2",)) == ["sock"]
    assert found(catalog, where={"tags": "gift", "option1 value": {"$eq": "L", "$ne": "S"}}) == ["sock"]
    assert catalog.remarks[-1].endswith(": 5.")
    assert catalog.item("hat")["url"] == "/products/hat"
    assert len(catalog.sync(tmp_path / "export")) == 0
    shop.sync_items(
        written(tmp_path, header + SHOPIFY_ROWS.replace("0,CONTINUE", "0,deny").replace("draft", "active"))
    )
    assert sorted(shop.recommend(k=5).items) == ["hat", "mule", "sock"]


def test_variants_that_are_items_of_their_own_are_still_drafts_with_their_product(tmp_path):
    rows = [row for row in SHOPIFY_ROWS.splitlines() if row.startswith(("clog", "hat"))]
    path = written(tmp_path, "\n".join([SHOPIFY_HEADERS[0], *rows]))
    assert found(Catalog.build(path, columns=ItemColumns(id="Variant SKU"))) == ["HA-2"]


def test_a_woocommerce_export_needs_no_option(tmp_path):
    catalog = Catalog.build(written(tmp_path, WOOCOMMERCE))
    assert (len(catalog), found(catalog)) == (9, ["20", "50", "55"])
    assert {catalog.ids[leaf] for leaf in catalog.find_all(["20", "21", "kettle", "K-BLUE"])} == {"20"}
    assert shown(catalog, "20", "title", "price", "image") == ("Kettle", 27, "https://x.example/a.jpg")
    assert catalog.item("20")["categories"] == ["Kitchen > Tea, coffee"]
    assert (found(catalog, category=("Sale",)), naive.category_of(catalog, "50")) == (
        ["50", "55"],
        "Learning > Tea",
    )
    assert len(catalog.sync(tmp_path / "export")) == 0
    catalog.add([{"ID": 23, "Type": "variation", "SKU": "K-GREEN", "Parent": "kettle"}])
    assert (len(catalog), catalog.find("K-GREEN"), catalog.find("K-BLUE")) == (9, *[catalog.leaf["20"]] * 2)


@pytest.mark.parametrize("form", ["xml", "tsv"])
def test_a_merchant_feed_needs_no_option(tmp_path, form):
    if form == "xml":
        cells = (zip(MERCHANT_COLUMNS, row, strict=True) for row in MERCHANT)
        items = "</item><item>".join("".join(f"<g:{k}>{v}</g:{k}>" for k, v in row if v) for row in cells)
        items = items.replace("<g:id>cap</g:id>", "<g:id>cap</g:id><g:product_type>Sale</g:product_type>")
        text = f'<rss xmlns:g="http://base.google.com/ns/1.0"><channel><item>{items}</item></channel></rss>'
    else:
        text = "\n".join(
            "\t".join(row) for row in [[c.replace("_", " ") for c in MERCHANT_COLUMNS], *MERCHANT]
        )
    catalog = Catalog.build(written(tmp_path, text))
    assert (len(catalog), found(catalog)) == (4, ["cap", "tee"])
    assert shown(catalog, "T-S", "id", "url", "price", "size") == (
        "tee",
        "https://x.example/t?m",
        12,
        ["M", "L"],
    )
    assert (catalog.item("cap")["price"], found(catalog, category=("Hats, caps",))) == (1009.5, ["cap"])
    by_variant = Catalog.build(tmp_path / "export", columns=ItemColumns(ignore="item_group_id"))
    assert found(by_variant) == ["T-L", "T-M", "cap"]


def test_a_sku_follows_its_product_to_a_new_handle_and_one_that_is_shared_names_none():
    rows = [{"handle": f"h{n}", "sku": sku} for n, sku in enumerate(["A", "B", "none", "none", "h0"])]
    catalog = Catalog.build(rows)
    catalog.sync([*rows[1:], {"handle": "renamed", "sku": "A"}])
    assert [catalog.display([sku], ["id"])[0]["id"] for sku in ("A", "none")] == ["renamed", None]
    catalog.add([{"sku": "B", "price": 3}])
    catalog.set_available(["B"], False)
    assert shown(catalog, "h1", "price", "available") == (3, False)


@pytest.mark.parametrize(
    ("column", "yes", "no"),
    [
        ("available", True, False),
        ("In stock", "Y", "N"),
        ("is_active", 1, 0),
        ("IsHidden", False, True),
        ("sold_out", "no", "YES"),
        ("status", "new", "Draft"),
        ("stock_status", "onbackorder", "outofstock"),
        ("availability", "https://schema.org/InStock", "https://schema.org/SoldOut"),
        ("stock", 10, 0),
        ("Current Stock Level", 3, 0),
        ("Product Visible?", "Y", "N"),
        ("deleted_at", None, "2025-01-31 10:00:00"),
        ("inventory_status", "IN_STOCK", "Temporarily out of stock"),
        ("inventory_quantity", "2.0", "-3"),
        ("qty", "1200", "(2)"),
        ("Availability", "pre-order", "Sold-out"),
    ],
)
def test_an_item_is_unavailable_while_its_cells_say_so(column, yes, no):
    catalog = Catalog.build([{"id": "a", column: yes}, {"id": "b", column: no}, {"id": "c", column: None}])
    assert found(catalog) == ["a", "c"]
    catalog.add([{"id": "a", column: no}, {"id": "b", "title": "B"}, {"id": "d", column: no}])
    assert found(catalog) == ["c"]
    catalog.sync([{"id": item, column: yes if item == "a" else None} for item in "abcd"])
    assert found(catalog.rebuilt()[0]) == ["a", "b", "c", "d"]


def test_a_sync_never_undoes_withholding_and_overrules_only_a_release():
    rows = [{"id": "a", "stock": 5, "status": "active"}, {"id": "b", "stock": 0, "status": "active"}]
    catalog = Catalog.build([*rows, {"id": "c", "stock": 0, "status": "draft"}])
    catalog.set_available(["a"], False)
    catalog.set_available(["b"], True)
    catalog.add([{"id": "a", "stock": 6}, {"id": "b", "title": "B"}, {"id": "c", "stock": 9}])
    assert found(catalog) == ["b"]
    catalog.sync(rows)
    assert found(catalog) == []


def test_a_release_outlasts_an_export_that_lacks_the_flag_which_withdrew_the_item():
    rows = [{"id": "a", "stock": 5}]
    catalog = Catalog.build(rows)
    catalog.add([{"id": "a", "available": False}])
    catalog.sync(rows)
    assert found(catalog) == []
    catalog.set_available(["a"], True)
    catalog.sync(rows)
    assert found(catalog) == ["a"]


@pytest.mark.parametrize(
    ("cell", "levels"),
    [
        ("Bar <Promo> > Snacks", ["Bar <Promo>", "Snacks"]),
        ("Toys>Age >3", ["Toys", "Age >3"]),
        ("Under <5 › Fun", ["Under <5", "Fun"]),
        (["Screens", "A > B, C|D"], ["Screens", "A > B, C|D"]),
        ("['Bath', 'Mats']", ["Bath", "Mats"]),
        ("[Outlet]", ["[Outlet]"]),
    ],
)
def test_a_category_loses_no_character_even_in_a_batch_of_mixed_forms(cell, levels):
    catalog = Catalog.build([{"id": "a", "category": cell}, {"id": "b", "category": "Other > Things"}])
    catalog.add([{"id": "c", "category": cell}])
    assert [catalog.name(node) for node in catalog.path(catalog.leaf["c"])[1:-1]] == levels
    assert (
        found(catalog, category=tuple(levels)) == found(catalog, category=(" > ".join(levels),)) == ["a", "c"]
    )


@pytest.mark.parametrize("spelt", [list, ", ".join, "|".join, json.dumps])
@pytest.mark.parametrize("column", ["Categories", "genres"])
def test_an_item_is_found_under_each_category_of_a_plural_column(spelt, column):
    lists = [["Jazz", "Live > Club"], ["Live"], ["Folk", "Rare"], ["Jazz"]]
    rows = [{"id": n, column: spelt(members)} for n, members in enumerate(lists)]
    catalog = Catalog.build(rows, columns=ItemColumns(category=column if column == "genres" else None))
    assert [found(catalog, category=(name,)) for name in ("Jazz", "Live", "Rare")] == [
        ["0", "3"],
        ["0", "1"],
        ["2"],
    ]


def test_ids_that_became_floats_are_refused_with_the_cause():
    with pytest.raises(BandwoodError, match=r"two spellings, such as '4' and '4\.0'"):
        Catalog.build(["4", "5", "6", "4.0", "5.0"])
    for known, new in permutations([["4", "5"], ["4.0", "5.0"]]):
        with pytest.raises(BandwoodError, match="saved as floats"):
            Catalog.build(known).sync(new)


@pytest.mark.parametrize("rows", [4, 60])
def test_unreadable_cells_are_counted_and_leave_a_column_of_numbers(tmp_path, caplog, rows):
    with (tmp_path / "items.csv").open("w", newline="") as file:
        csv.writer(file).writerows(
            [["id", "price"], ["a", "ask us"], ["b", "N/A"], *([n, n + 0.5] for n in range(rows))]
        )
    catalog = Catalog.build(tmp_path / "items.csv")
    assert catalog.remarks == [
        "Cells in column 'price' that are unreadable as a number, and count as blank: 1, such as 'ask us'."
    ]
    with caplog.at_level(logging.WARNING):
        catalog.add([{"id": 1, "price": "soon"}])
    assert "'soon'" in caplog.text
    assert found(catalog, where={"price": {"$lt": 2}}) == ["0", "1"]


def test_variants_that_a_product_lists_as_objects():
    def product(number, handle, *variants):
        fields = ("sku", "price", "inventory_management", "inventory_quantity")
        listed = [dict(zip(fields, variant, strict=True)) for variant in variants]
        return {"id": number, "handle": handle, "vendor": "Acme", "variants": listed}

    shop = Recommender(
        [
            product(1, "sock", ("S", "8.00", "shopify", 0), ("M", "9.00", "shopify", 2)),
            product(2, "hat", ("H", "15.00", "shopify", 0)),
            product(3, "card", ("C", "5.00", None, 0)),
        ]
    )
    assert sorted(shop.recommend(k=5).items) == ["card", "sock"]
    assert (shop.item("S")["id"], shop.item("1")["price"]) == ("sock", 9)


def test_a_merchant_item_costs_its_sale_price_unless_the_sale_has_dates():
    header = ("id", "link", "price", "sale_price", "sale_price_effective_date")
    offers = [("a", "15.00 EUR", None), ("b", None, None), ("c", "5.00 EUR", "2020-01-01/2020-01-07")]
    feed = [
        dict(zip(header, (i, f"https://x.example/{i}", "20.00 EUR", *s), strict=True)) for i, *s in offers
    ]
    shop = Recommender(feed)
    assert [shop.item(item)["price"] for item in "abc"] == [15, 20, 20]
    assert shop.item("a")["regular_price"] == 20
    shop.sync_items([row | {"sale_price": None} for row in feed])
    assert shop.item("a")["price"] == 20


def test_a_date_may_be_a_spreadsheet_s_count_of_days():
    assert Recommender([{"id": "a", "created_at": 46023}]).item("a")["date"] == "2026-01-01T00:00:00Z"


def test_a_column_that_a_sync_brings_is_listed_with_its_role():
    catalog = Catalog.build([{"id": "a"}, {"id": "b"}])
    catalog.sync([{"id": item, "link": f"https://x.example/{item}", "in_stock": "yes"} for item in "ab"])
    assert {role.column: role.role for role in catalog.roles} == {
        "id": "id",
        "link": "url",
        "in_stock": "availability",
    }


@pytest.mark.parametrize(
    "cell", ["Tea &amp; more,Gifts", [{"id": 1, "name": "Tea &amp; more"}, {"name": "Gifts"}]]
)
def test_categories_as_shops_give_them(cell):
    catalog = Catalog.build([{"id": "a", "categories": cell}, {"id": "b", "categories": "Gifts;Cups"}])
    assert [catalog.item(item)["categories"] for item in "ab"] == [
        ["Tea &amp; more", "Gifts"],
        ["Gifts", "Cups"],
    ]


@pytest.mark.parametrize(
    ("column", "off", "on"), [("Track Inventory", "none", "by product"), ("manage_stock", False, True)]
)
def test_a_count_of_zero_means_nothing_where_stock_is_not_tracked(column, off, on):
    catalog = Catalog.build([{"id": "a", "stock": 0, column: off}, {"id": "b", "stock": 0, column: on}])
    assert found(catalog) == ["a"]


@pytest.mark.parametrize(
    "connection",
    [lambda rows: {"nodes": rows}, lambda rows: {"edges": [{"node": row} for row in rows], "pageInfo": {}}],
)
def test_the_answers_to_graphql_queries_are_read_as_products_and_orders(tmp_path, connection):
    def saved(name, rows):
        (tmp_path / name).write_text(json.dumps({"data": {name: connection(rows)}, "extensions": {}}))
        return tmp_path / name

    def product(number):
        variants = [
            {"sku": f"P{number}{size}", "price": "9.00", "availableForSale": number > 0} for size in "SM"
        ]
        return {"handle": f"pan-{number}", "vendor": "Acme", "variants": connection(variants)}

    def order(number, status):
        lines = connection([{"sku": "P1S", "quantity": 1}, {"sku": "P2M", "quantity": 1}])
        return {"name": f"#{number}", "displayFinancialStatus": status, "lineItems": lines}

    shop = Recommender(saved("products", list(map(product, range(3)))))
    assert sorted(shop.recommend(k=3).items) == ["pan-1", "pan-2"]
    [batch] = read_event_table(saved("orders", [order(1, "PAID"), order(2, "REFUNDED")]), 1.8e9).batches()
    assert (batch.item, batch.kind) == (["P1S", "P2M"] * 2, ["purchase"] * 2 + ["refund"] * 2)


def test_a_bulk_export_is_refused_since_its_variants_would_pass_for_products(tmp_path):
    lines = {"id": "gid://shopify/Product/1"}, {"id": "gid://shopify/ProductVariant/2", "__parentId": "1"}
    (tmp_path / "bulk.jsonl").write_text("\n".join(map(json.dumps, lines)))
    with pytest.raises(BandwoodError, match="Shopify bulk export"):
        Recommender(tmp_path / "bulk.jsonl")
