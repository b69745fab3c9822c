import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bandwood import BandwoodError, Recommender
from bandwood.context.encoder import Encoder
from bandwood.logs import LogColumns, NoRewards, open_log, totals
from bandwood.tables import spool, survey, text
from tests.logs.made_up import clicks, with_cell


@pytest.fixture
def as_csv(tmp_path):
    def save(log, **options):
        log.write_csv(tmp_path / "log.csv", **options)
        return tmp_path / "log.csv"

    return save


def roles(log):
    return {role.column: role.reason if role.role == "ignored" else role.role for role in log.roles}


def contexts(log):
    return [flat for batch in log.batches(rows=33) for flat in Encoder().check(batch.contexts)]


def whole(log, field):
    return np.concatenate([np.asarray(getattr(batch, field)) for batch in log.batches(rows=33)]).tolist()


def test_usual_names_in_any_case(as_csv):
    header = {"Product ID": ["a", "b"], "CLICK": [True, False], "pScore": [0.5, 0.25], "Position": [1, 3]}
    log = open_log(as_csv(pl.DataFrame(header), separator=";", decimal_comma=True))
    assert list(roles(log).values()) == ["item", "reward", "probability", "position"]
    assert [whole(log, field) for field in ("rewards", "probabilities", "positions")] == [
        [1, 0],
        [0.5, 0.25],
        [0, 2],
    ]


def test_positions_may_count_from_zero():
    assert whole(open_log(clicks(3).with_columns(position=pl.Series([1, 0, 2]))), "positions") == [1, 0, 2]


def test_two_candidates_are_listed_and_an_option_settles_it():
    log = clicks().with_columns(rating=3)
    with pytest.raises(BandwoodError, match=r"'click', 'rating'.*--reward"):
        open_log(log)
    assert roles(open_log(log, columns=LogColumns(reward="CLICK")))["rating"] == "describes the outcome"


def test_only_what_is_known_beforehand_becomes_context(as_csv):
    log = clicks(400).with_row_index("n")
    log = log.with_columns(
        userId=pl.col("n") % 7,
        request_id=pl.col("n") // 4,
        previous_clicks=pl.col("n") % 3,
        dwell_time=pl.col("n") % 5,
        spent=pl.col("click") * 9.5,
        colour=pl.col("item_id").replace({"a": "red", "b": "red", "c": "blue", "d": "green"}),
        price=pl.col("n") % 11,
        page="https://shop.example/" + pl.col("device"),
    )
    opened = open_log(as_csv(log))
    assert roles(opened) == {
        "n": "a row number",
        "item_id": "item",
        "click": "reward",
        "request_id": "a code",
        "page": "a URL",
        **dict.fromkeys(["device", "userId", "previous_clicks"], "context"),
        **dict.fromkeys(["dwell_time", "spent"], "describes the outcome"),
        **dict.fromkeys(["colour", "price"], "describes the item"),
    }
    schema = next(opened.batches()).contexts.schema
    assert schema == {"device": pl.String, "userId": pl.String, "previous_clicks": pl.Float64}
    assert opened.catalog().select("id", "colour").rows()[1:3] == [("b", "red"), ("c", "blue")]
    chosen = open_log(log, columns=LogColumns(context=["Price"]))
    assert next(chosen.batches()).contexts.columns == ["price"]


@pytest.mark.parametrize(
    ("column", "values", "reward_range", "has_ratings"),
    [
        ("click", [0, 1], (0, 1), False),
        ("reward", [0.3, 0.4], (0, 1), False),
        ("rating", [0.5, 5], (0.5, 5), True),
        ("rating", [3, 5], (1, 5), True),
        ("revenue", [20, 250], (0, 250), False),
        ("reward", [-1, 1], (-1, 1), False),
    ],
)
def test_rewards_set_the_range(column, values, reward_range, has_ratings):
    log = open_log(pl.DataFrame({"item": ["a", "b"], column: values}, strict=False))
    assert (log.reward_range, log.has_ratings, whole(log, "rewards")) == (reward_range, has_ratings, values)


def test_clicks_may_be_marked_and_the_rest_left_empty(as_csv):
    log = open_log(as_csv(clicks().with_columns(pl.col("click").replace(0, None))))
    assert whole(log, "rewards") == clicks()["click"].to_list()


@pytest.mark.parametrize(
    ("column", "cell"),
    [
        *[("click", cell) for cell in ("maybe", None, "NaN", "inf")],
        *[("pscore", cell) for cell in ("0", "1.5")],
        *[("position", cell) for cell in ("-1", "1.5")],
        *[("basket", cell) for cell in ("inf", "about 5")],
        ("item_id", None),
        ("timestamp", "soon"),
    ],
)
def test_a_bad_row_is_named_or_skipped(as_csv, monkeypatch, column, cell):
    monkeypatch.setattr(text, "_BLOCK", 1500)
    log = clicks().with_columns(
        pscore=0.25, position=1, basket=np.arange(100) * 1.5, timestamp=pl.lit("2026-01-01")
    )
    path = as_csv(with_cell(log, column, 50, cell))
    with pytest.raises(BandwoodError, match=f"log.csv: Row 50 has .* in column '{column}'.*--skip-bad-rows"):
        open_log(path)
    skipped = open_log(path, skip_bad_rows=True)
    assert (skipped.rows, skipped.bad_rows) == (99, 1) and "row 50" in skipped.remarks[0]


def test_a_row_with_too_many_cells_can_be_skipped(as_csv):
    path = as_csv(with_cell(clicks(), "device", 50, "phone,old"), quote_style="never")
    with pytest.raises(BandwoodError, match="Row 50 has more cells"):
        open_log(path)
    assert open_log(path, skip_bad_rows=True).rows == 99


def test_a_reward_outside_a_given_range_is_never_clipped():
    with pytest.raises(BandwoodError, match=r"Row 7 has '2'.*range, 0 to 1"):
        open_log(with_cell(clicks(), "click", 7, "2"), reward_range=(0, 1))


def test_items_outside_the_catalog_are_counted():
    log = open_log(clicks(), catalog=Recommender(["a", "b", "c"], policy="uniform").catalog)
    assert log.unknown_rows == (clicks()["item_id"] == "d").sum() and "'d'" in log.remarks[0]
    with pytest.raises(BandwoodError, match=r"None of the log's items \('a'.*\('x'\)"):
        open_log(clicks(), catalog=Recommender(["x"], policy="uniform").catalog)


def test_rows_come_in_time_order_however_little_memory_there_is(as_csv, monkeypatch):
    monkeypatch.setattr(text, "_BLOCK", 3000)
    monkeypatch.setattr(spool, "_BYTES_IN_MEMORY", 1000)
    monkeypatch.setattr(spool, "_BYTES_SORTED_AT_ONCE", 10_000)
    monkeypatch.setattr(survey, "_SAMPLE_ROWS", 200)
    times = np.random.default_rng(0).integers(50, size=1000)
    log = clicks(1000).with_columns(item_id=np.arange(1000), timestamp=times)
    assert whole(open_log(as_csv(log)), "items") == list(map(str, np.argsort(times, kind="stable")))


@pytest.mark.parametrize(
    "columns",
    [
        {"time": ["2026-03-01T10:00:00-05:00", "2026-03-01T12:00:00+01:00"]},
        {"Date": ["13/01/2026", "02/01/2026"]},
        {"date": ["2026-03-01", "2026-03-01"], "time": ["10:00", "09:30"]},
        {"time": ["46082,75", "46082,5"]},
        {"ts": [1772359200000, 1772359100000]},
    ],
)
def test_forms_of_time(columns):
    assert whole(
        open_log(pl.DataFrame({"item": ["late", "early"], "click": [0, 1], **columns})), "items"
    ) == [*("early", "late")]


def test_ambiguous_dates_take_a_format():
    log = pl.DataFrame({"item": ["a", "b"], "click": [0, 1], "date": ["01/02/2026", "02/01/2026"]})
    with pytest.raises(BandwoodError, match=r"day or the month first.*--time-format"):
        open_log(log)
    assert whole(open_log(log, columns=LogColumns(time_format="%d/%m/%Y")), "items") == ["b", "a"]
    assert whole(open_log(log, columns=LogColumns(time_format="%m/%d/%Y")), "items") == ["a", "b"]


def test_a_column_named_time_may_be_context():
    assert roles(open_log(clicks().rename({"device": "Time"})))["Time"] == "context"


def test_json_lines_whose_fields_change_along_the_way(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "_BLOCK", 500)
    rows = clicks().to_dicts()
    for number, row in enumerate(rows[50:]):
        row |= {"context": {"price": number if number < 25 else number + 0.5, "tags": ["x"]}, "item_id": 7}
    (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, rows)))
    flats = contexts(open_log(tmp_path / "log.jsonl"))
    assert [(flats[row].get("price"), flats[row].get("tags")) for row in (0, 50, 99)] == [
        *((None, None), (0, ["x"]), (49.5, ["x"]))
    ]


def test_fields_of_context_objects_can_be_chosen_and_ignored():
    rows = [row | {"context": {"Email": "a@b.c", "geo": {"north": 1}}} for row in clicks().to_dicts()]

    def fields(**columns):
        log = open_log(pl.DataFrame(rows), columns=LogColumns(**columns))
        assert set(contexts(log)[0]) == set(log.fields)
        return log.fields

    assert fields() == ["device", "Email", "geo.north"]
    assert fields(ignore=["email"]) == ["device", "geo.north"]
    assert fields(context=["context.geo.north"]) == ["geo.north"]
    assert fields(ignore=["context"]) == fields(context="device") == ["device"]


def test_an_exported_log_needs_no_options(as_csv):
    exported = {
        "decision_id": ["d1", "d1", "d2"],
        "item_id": ["'=SUM(A1)", "b", "b"],
        "position": [1, 2, 1],
        "reward": [1, None, 0],
        "slot_probability": [0.5, 1, 0.25],
        "score": [0.1, 0.2, None],
        "holdout": [False, False, True],
        "user_id": ["'@u", "'@u", None],
        "placement": ["home", "home", "default"],
        "revenue": [9.5, 0, 0],
        "exclude": [None, None, '["a"]'],
        "context": ['{"price": 2, "region": "NA", "ignored": [{}]}'] * 2 + ["{}"],
    }
    log = open_log(as_csv(pl.DataFrame(exported)))
    batch = next(log.batches())
    assert log.conditional and batch.items.to_list() == ["=SUM(A1)", "b"]
    assert contexts(log) == [{"price": 2, "region": "NA", "<placement>": "home"}, {}]
    assert batch.extras.select("decision_id", "holdout", "user_id", "exclude").rows() == [
        *(("d1", False, "@u", None), ("d2", True, None, '["a"]'))
    ]
    with pytest.raises(BandwoodError, match=r"Row 3 .* 'context', which must be a JSON object"):
        open_log(as_csv(with_cell(pl.DataFrame(exported), "context", 3, "{oops")))


def test_a_logger_with_fixed_rules_keeps_its_context():
    log = clicks().with_columns(item_id=pl.col("device").replace({"phone": "a", "desktop": "b"}))
    assert roles(open_log(log))["device"] == "context"


def test_a_log_with_no_clicks_is_remarked_on():
    assert "Every reward is 0" in open_log(clicks().filter(click=0)).remarks[0]
    assert not open_log(clicks()).remarks


@pytest.mark.parametrize(
    ("columns", "reward", "means"),
    [
        ({"Impressions": [200, 300, 0], "Clicks": [40, 15, 0], "CTR": [0.2, 0.05, 0]}, None, [0.2, 0.05]),
        ({"views": [200, 300, 0], "num_clicks": [40, None, 0], "spend": [9, 4, 0]}, None, [0.2, 0]),
        ({"n_impressions": [200, 300, 0], "ctr": ["20%", "5%", "0%"]}, None, [0.2, 0.05]),
        ({"Items viewed in list": [200, 300, 1], "Items clicked in list": [50, 3, 0]}, None, [0.25, 0.01]),
        (
            {"Impressions": [200, 300, 1], "Link clicks": [50, 3, 0], "Cost per click": [1, 2, 0]},
            None,
            [0.25, 0.01],
        ),
        ({"trials": [200, 300, 1], "successes": [50, 3, 0]}, None, [0.25, 0.01]),
        ({"n": [200, 300, 1], "clicks": [50, 3, 0]}, None, [0.25, 0.01]),
        ({"impressions": [200, 300, 1], "sales": [500, 30, 0]}, "sales", [2.5, 0.1]),
    ],
)
def test_totals_are_so_many_showings(columns, reward, means):
    log = open_log(
        pl.DataFrame({"item": ["a", "b", "c"], **columns}, strict=False), columns=LogColumns(reward=reward)
    )
    items, rewards = np.array(whole(log, "items")), np.array(whole(log, "rewards"))
    assert [(items == item).sum() for item in "ab"] == [200, 300] and not log.fields
    assert [rewards[items == item].mean() for item in "ab"] == pytest.approx(means)


def test_huge_totals_are_thinned_and_impossible_ones_are_bad_rows(monkeypatch):
    monkeypatch.setattr(totals, "MOST_SHOWINGS", 1000)
    rows = pl.DataFrame({"item": ["a", "b"], "impressions": [10**12] * 2, "clicks": [10**11, 0]})
    assert (open_log(rows).rows, sum(whole(open_log(rows), "rewards"))) == (1000, 50)
    with pytest.raises(BandwoodError, match=r"Row 1 has a 'clicks' that 'impressions' cannot"):
        open_log(rows.with_columns(impressions=5))


def test_grouped_rows_count_as_often_as_they_say():
    log = open_log(pl.DataFrame({"item": ["a", "a", "b"], "click": [0, 1, 0], "count": [90, 10, 50]}))
    assert (log.rows, sum(whole(log, "rewards")), log.fields) == (150, 10, [])
    assert open_log(clicks().with_columns(count=np.arange(100) % 3 + 1)).rows == 100


def test_counts_of_the_visitors_past_are_no_totals():
    log = open_log(clicks().with_columns(impressions=np.arange(100) % 3, views=np.arange(100) % 7 + 1))
    assert (log.rows, log.fields) == (100, ["device", "impressions", "views"])


@pytest.mark.parametrize(
    ("user", "time", "field"),
    [
        ("user_id:token", "timestamp:float", "user_id"),
        ("User", "ts_ms", "User"),
        ("age:token", "Time (UTC)", "age"),
    ],
)
def test_numbered_users_are_labels_and_typed_names_are_read(user, time, field):
    log = clicks().rename({"item_id": "item_id:token", "click": "click (int)"})
    log = open_log(log.with_columns(**{user: np.arange(100) % 7, time: 1.7e9 - np.arange(100)}))
    assert roles(log)[time] == "time" and contexts(log)[0][field] == "1"


def test_ids_that_were_saved_as_decimals_are_named():
    log = pl.DataFrame({"item": ["1", "1.0", "2", "2.0"], "click": [0, 1, 0, 0]})
    for options in {}, {"catalog": Recommender(["1", "2"], policy="uniform").catalog}:
        with pytest.raises(BandwoodError, match=r"'1' and '1.0'.*pandas"):
            open_log(log, **options)
    assert open_log(log[:3]).item_ids == ["1", "1.0", "2"]  # one such pair may be two items
    remarks = open_log(clicks(), catalog=Recommender(["a", "B"], policy="uniform").catalog).remarks
    assert "'b' is 'B' in the catalog" in remarks[0]


@pytest.mark.parametrize(("column", "given"), [("cost", None), ("cost", "cost"), ("Log Loss", "log_loss")])
def test_a_cost_is_no_reward(column, given):
    with pytest.raises(BandwoodError, match=f"Less of '{column}' is better") as refusal:
        open_log(clicks().rename({"item_id": "action", "click": column}), columns=LogColumns(reward=given))
    assert not isinstance(refusal.value, NoRewards)


VALUES = (
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()
)
OBJECTS = st.recursive(
    VALUES | st.lists(VALUES, max_size=3), lambda inner: st.dictionaries(st.text(), inner), max_leaves=5
)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.dictionaries(st.text(), OBJECTS, max_size=3), min_size=1, max_size=5))
def test_any_logged_context_is_the_one_that_was_sent(tmp_path_factory, sent):
    path = tmp_path_factory.getbasetemp() / "contexts.csv"
    clicks(len(sent)).drop("device").with_columns(context=pl.Series(map(json.dumps, sent))).write_csv(path)
    assert contexts(open_log(path)) == Encoder().check(sent)
