import doctest
import json
import math
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bandwood import BandwoodError, Recommender
from bandwood.context.encoder import Encoder, columns, sightings
from bandwood.context.encoder.columns import MAX_WIDTH
from bandwood.context.encoder.fields import CODE_WIDTH, MAX_LABELS
from bandwood.context.encoder.frames import Columnar
from bandwood.storage.migrations import context_1


def taught(contexts, **kinds):
    encoder = Encoder(kinds)
    learned_rows(encoder, contexts)
    return encoder


def learned_rows(encoder, contexts):
    return [row for rows in encoder.learn(encoder.check(contexts)) for row in rows]


def cells(encoder, context):
    return dict(zip(encoder.names, encoder.encode([context])[0].tolist(), strict=True))


def assert_same_rows(left, right):
    assert [row.tobytes() for row in left] == [row.tobytes() for row in right]


def visits(rows, seed=0):
    """Every kind of value, with gaps, and a field and a label that come late."""
    rng = np.random.default_rng(seed)
    records = [
        {
            "basket": float(rng.exponential(30)),
            "count": int(rng.integers(5)),
            "device": str(rng.choice(["phone", "desk", "tv" if row > rows // 2 else "desk"])),
            "member": bool(rng.integers(2)),
            "hour": int(rng.integers(24)),
            "seen_at": datetime(2024, 1, 1) + timedelta(seconds=int(rng.integers(10**7))),
            "day": date(2024, 1, 1) + timedelta(days=int(rng.integers(30))),
            "tags": [f"t{tag}" for tag in rng.integers(70, size=rng.integers(4))],
            "taste": rng.normal(size=3).tolist(),
            "userId": int(rng.integers(150)),
            "request": f"r{seed}-{row}",
            "geo": {"country": str(rng.choice(["DE", "FR"])), "north": float(rng.random())},
            "late": float(rng.random()) if row > rows * 0.8 else None,
        }
        for row in range(rows)
    ]
    return [{name: value if rng.random() > 0.1 else None for name, value in each.items()} for each in records]


def test_numbers_stay_as_given_and_labels_are_zero_or_one():
    encoder = taught([{"basket": 31.5, "device": "phone", "member": True}] * 2 + [{"device": "tv"}] * 2)
    expected = {"basket": 2.5, "member": 0, "device=phone": 0, "device=tv": 1}
    assert cells(encoder, {"basket": 2.5, "device": "tv", "member": False}) == expected


@pytest.mark.parametrize(
    "gap", [None, math.nan, np.float32("nan"), pd.NA, pd.NaT, "", [], np.datetime64("NaT", "s")]
)
def test_a_gap_is_the_same_as_an_absent_key(gap):
    encoder = taught([{"basket": 1, "device": "phone"}] * 2)
    assert_array_equal(encoder.encode([{"basket": gap, "device": gap}, {}, None]), [[np.nan, 0]] * 3)


def test_choosing_adds_no_column_and_columns_keep_their_places():
    encoder = taught(visits(100))
    names = list(encoder.names)
    encoder.encode(visits(300, seed=1))
    encoder.encode(pl.DataFrame(visits(300, seed=1), infer_schema_length=None))
    assert encoder.names == names
    learned_rows(encoder, visits(300, seed=1))
    assert encoder.width > len(names)
    assert encoder.names[: len(names)] == names


@pytest.mark.parametrize("value", [1e200, 10**400, Decimal("1e200"), "1e200", [1e200]])
def test_huge_numbers_are_clipped_to_fit(value):
    assert taught([{"x": 1}]).encode([{"x": value}])[0, 0] == np.float32(3.4e38)


def test_huge_numbers_are_clipped_in_arrays_and_frames():
    array, frame = np.full((100, 1), -1e200), pl.DataFrame({"x": [-1e200] * 100})
    for contexts in array, frame:
        assert (taught(contexts).encode(contexts) == np.float32(-3.4e38)).all()


@pytest.mark.parametrize("infinite", [math.inf, -math.inf, [1.0, math.inf], {"net": math.inf}])
@pytest.mark.parametrize("form", [list, pl.DataFrame, pd.DataFrame])
def test_infinity_is_refused_by_name(infinite, form):
    with pytest.raises(BandwoodError, match=r"'price(\.net)?' is infinite"):
        Encoder().check(form([{"price": infinite}] * 100))


def nested(depth):
    return {"a": nested(depth - 1)} if depth else 1


@pytest.mark.parametrize(
    ("context", "message"),
    [
        ("phone", "dict or a list of numbers"),
        ({"x": object()}, "'x' holds a value of type object"),
        ({"x": [[1, 2]]}, "'x' holds a value of type list"),
        ({"x": "\ud800"}, "not valid Unicode"),
        ({"x": "y" * 200_000}, "more than 100,000 characters"),
        ({"x": [0.5] * 5000}, "limit is 4,096"),
        (dict.fromkeys(range(5000), 1), "more than 4,096 fields"),
        (nested(9), "more than 8 levels"),
    ],
)
def test_what_cannot_be_a_context_is_refused(context, message):
    with pytest.raises(BandwoodError, match=message):
        Encoder().flatten(context)


def test_nested_names_are_joined_by_dots():
    assert taught([nested(8)]).names == [".".join("a" * 8)]


def test_letter_case_tells_names_apart_only_within_one_context():
    encoder = taught([{"Device": "phone", "T": 1}, {"device": "phone", "T": 1, "t": 2}])
    assert cells(encoder, {"DEVICE": "phone", "T": 3, "t": 4}) == {"T": 3, "Device=phone": 1, "t": 4}
    assert encoder.encode(pl.DataFrame({"device": ["phone"] * 100}))[:, 1].all()


def test_an_hour_is_two_harmonics_and_a_weekday_one():
    encoder = taught([{"hour": 1, "dayOfWeek": 1, "hours_away": 1}])
    assert encoder.names == ["dayOfWeek[0]", "dayOfWeek[1]", *(f"hour[{n}]" for n in range(4)), "hours_away"]
    row = encoder.encode([{"hour": 6, "dayOfWeek": 7, "hours_away": 30}])[0]
    assert_allclose(row, [0, 1, 1, 0, 0, -1, 30], atol=1e-7)


def test_all_ways_to_write_a_time_agree():
    moment = datetime(2024, 3, 9, 21, 30, 15)
    ways = [
        moment,
        moment.replace(tzinfo=timezone(timedelta(hours=2))),
        pd.Timestamp(moment),
        np.datetime64(moment, "ns"),
        "2024-03-09T21:30:15.25+02:00",
        "2024-03-09 21:30",
        moment.replace(tzinfo=UTC).timestamp(),
        int(moment.replace(tzinfo=UTC).timestamp() * 1000),
    ]
    expected = taught([{"hour": 0, "weekday": 0}]).encode([{"hour": 21.5, "weekday": 6}])
    for way in ways:
        assert_array_equal(taught([{"timestamp": way}]).encode([{"timestamp": way}]), expected)


def test_a_date_has_no_hour_and_a_clock_no_weekday():
    rows = taught([{"at": date(2024, 3, 9)}]).encode([{"at": "2024-03-09"}, {"at": time(9, 5)}])
    assert np.isnan(rows).tolist() == [[True] * 4 + [False] * 2, [False] * 4 + [True] * 2]


def test_an_identifier_is_a_label_however_it_is_written():
    encoder = taught([{"userId": 7}, {"userId": "7"}])
    assert encoder.names == ["userId=7"]
    assert encoder.encode([{"userId": way} for way in (7, "7", 7.0, np.int8(7), "007")]).T.tolist() == [
        [1, 1, 1, 1, 0]
    ]


def test_a_field_of_numbers_reads_numbers_in_text_and_keeps_words_as_labels():
    encoder = taught([{"age": "unknown"}, {"age": 30}, {"age": "unknown"}])
    assert cells(encoder, {"age": "41.5"}) == {"age": 41.5, "age=unknown": 0}


def test_kinds_override_the_guess():
    context = {"zip": 10115, "paid": "3", "slot": 6, "hour": 6, "raw": {"x": object()}}
    encoder = taught([context] * 2, ZIP="label", paid="number", slot="hour", hour="number", Raw="ignore")
    assert set(encoder.names) == {"zip=10115", "paid", "hour", *(f"slot[{n}]" for n in range(4))}
    for contexts in [{"paid": "much"}], pl.DataFrame({"paid": ["3"] * 99 + ["much"]}):
        with pytest.raises(BandwoodError, match="'paid' holds 'much'"):
            encoder.check(contexts)
    with pytest.raises(BandwoodError, match="use one of: number"):
        Encoder({"zip": "postcode"})


def test_a_new_value_on_every_request_earns_no_column_and_bounded_memory(monkeypatch):
    monkeypatch.setattr(sightings, "MAX_COUNTED", 100)
    encoder = taught([{"request": f"r{n}", "device": "ab"[n % 2]} for n in range(1000)])
    assert encoder.names == ["device=a", "device=b"]
    assert len(encoder.state()["sightings"]["counts"]) <= 100


def test_a_new_key_on_every_request_leaves_room_for_a_real_field():
    encoder = taught([{f"key {n}": 1} for n in range(MAX_WIDTH + 100)] + [{"basket": 1}] * 3)
    assert encoder.names[-1] == "basket" and encoder.width < 200


def test_thousands_of_returning_visitors_stay_apart_in_few_columns():
    visitors = [{"user_id": n} for n in range(3000)]
    encoder = taught(visitors * 2)
    assert encoder.width == MAX_LABELS + CODE_WIDTH
    assert len(np.unique(encoder.encode(visitors), axis=0)) == 3000
    assert not encoder.encode([{"user_id": "a stranger"}]).any()


@pytest.mark.parametrize(
    "wide",
    [
        {"viewed": list(range(MAX_WIDTH))},
        list(range(MAX_WIDTH)),
        dict.fromkeys(range(MAX_WIDTH), 1),
        {f"list {n}": list(range(60)) for n in range(100)},
        {f"tags {n}": [f"t{tag}" for tag in range(60)] for n in range(100)},
    ],
    ids=["a list", "a bare list", "keys", "many lists", "many labels"],
)
def test_a_few_wide_contexts_take_few_columns(wide):
    encoder = taught([{"viewed": [1]}] * 600 + [wide] * 3 + [{"device": "phone"}] * 10)
    assert encoder.width < 400 and encoder.names[-1] == "device=phone"


def test_an_embedding_that_keeps_coming_earns_its_columns():
    assert taught([{"taste": [0.5] * 1536}] * 80).width == 1536


@pytest.fixture
def little_room(monkeypatch):
    monkeypatch.setattr(columns, "MAX_WIDTH", 10)
    monkeypatch.setattr(columns, "IDLE_CONTEXTS", 200)


def test_columns_in_use_are_not_taken_away(little_room):
    with pytest.warns(UserWarning, match="has reached"):
        assert taught([{"a": [0.5] * 8, "b": [0.5] * 8}] * 500).names == [f"a[{n}]" for n in range(8)]


@pytest.mark.filterwarnings("ignore:the context has reached")
def test_the_least_used_of_the_idle_columns_are_given_back(little_room):
    encoder = taught([{"season": "winter"}] * 1000 + [{"viewed": [1] * 9}] + [{"viewed": [1]}] * 300)
    newcomers = encoder.check([{"viewed": [1], "x": 7, "y": "a"}] * 5)
    runs = [(rows, encoder.take_reused()) for rows in encoder.learn(newcomers)]
    assert (
        cells(encoder, {"season": "winter", "x": 7, "y": "a"}).items()
        >= {"season=winter": 1, "x": 7, "y=a": 1}.items()
    )
    assert encoder.width == 10 and "viewed[0]" in encoder.names
    # The policy hears of a reused column with the first row that has its new meaning.
    x = encoder.names.index("x")
    assert next(reused for rows, reused in runs if (rows[:, x] == 7).any())[0] == x


def amounts(count, write=float):
    return [{"x": write(round(amount, 2))} for amount in np.random.default_rng(0).uniform(1, 99, count)]


@pytest.mark.parametrize(
    ("contexts", "kind"),
    [
        ([{"x": "31.5"}, *amounts(5)], "number"),
        ([{"x": ["a"]}, {"x": "2026-01-01"}, *amounts(9)], "number"),
        ([{"x": "7"}] * 500 + amounts(1500), "number"),
        (amounts(1200, str), "number"),
        (amounts(100) + [{"x": "7"}] * 200, "number"),
        ([{"x": 10115}] + [{"x": "10115"}] * 5, "label"),
        ([{"x": "17.4"}, {"x": "18.0"}] * 100, "label"),
        ([{"x": 0}] + [{"x": "2026-01-01 10:00"}] * 5, "time"),
    ],
)
def test_a_fields_kind_follows_most_of_its_values(contexts, kind):
    assert taught(contexts).fields["x"].kind == kind


def test_a_kind_that_comes_back_has_its_columns():
    encoder = taught(amounts(100) + [{"x": "7"}] * 2500)
    assert encoder.fields["x"].kind == "label"
    learned_rows(encoder, amounts(1500))
    assert encoder.encode([{"x": "7"}])[0, 0] == 7 and encoder.names.count("x") == 1


def test_labels_match_in_any_case_and_unicode_form():
    encoder = taught([{"city": "KÖLN"}, {"city": "Köln"}] + [{"user": f"U{n}"} for n in range(60)] * 2)
    assert encoder.known()["city"] == (None, ["Köln"])
    rows = encoder.encode([{"city": "Köln", "user": "U59"}, {"city": "ko\u0308ln", "user": "u59"}])
    assert_array_equal(*rows)
    assert np.count_nonzero(rows[0]) == 1 + CODE_WIDTH
    assert encoder.unseen({"city": "Kiel", "cty": "Köln", "USER": "u1"}) == [("city", "Kiel"), ("cty", None)]


def test_long_texts_are_kept_short_and_apart():
    contexts = [{"page" * 999: "x" * 99_000 + end} for end in "ab"]
    flats = list(map(Encoder().flatten, contexts))
    assert len(json.dumps(flats)) < 400 and list(map(Encoder().flatten, flats)) == flats
    assert taught(contexts * 2).encode(contexts).tolist() == [[1, 0], [0, 1]]


def test_an_encoder_of_format_1_keeps_every_column():
    old = {
        "kinds": {},
        "names": ["x", "device=Phone", "device=PHONE", *(f"device#{n}" for n in range(CODE_WIDTH))],
        "blank": np.array([np.nan] + [0] * 18, np.float32),
        "fields": {
            "x": {"kind": "number", "numbers": [0], "labels": {}, "code": []},
            "device": {
                "kind": None,
                "numbers": [],
                "labels": {"Phone": 1, "PHONE": 2},
                "code": [*range(3, 19)],
            },
        },
        "sightings": {
            "once": np.zeros(0, np.uint64),
            "recurring": np.array([sightings.fingerprint("device", "TV")], np.uint64),
        },
    }
    encoder = Encoder.restore(context_1.upgrade({"encoder": old})["encoder"])
    rows = encoder.encode([{"x": 2, "device": device} for device in ("Phone", "PHONE", "phone", "TV")])
    assert rows[:, :3].tolist() == [[2, 1, 0], [2, 0, 1], [2, 1, 0], [2, 0, 0]] and rows[3, 3:].all()


def test_an_array_is_its_own_rows_and_keeps_its_width():
    array = np.random.default_rng(0).normal(size=(5, 3))
    encoder = taught(array)
    for contexts in array, array.tolist(), list(array), np.asfortranarray(array):
        assert_array_equal(encoder.encode(contexts), array.astype(np.float32))
    for contexts in np.zeros((2, 4)), [[1.0, 2.0]]:
        with pytest.raises(BandwoodError, match="earlier ones had 3"):
            encoder.encode(contexts)


@pytest.mark.parametrize("seed", range(2))
def test_rows_do_not_depend_on_the_form_or_the_batches(seed, monkeypatch):
    monkeypatch.setattr(sightings, "MAX_COUNTED", 400)
    monkeypatch.setattr(sightings, "MAX_HASHED", [50, 5000][seed])
    records = visits(900, seed)
    frame = pl.DataFrame(records, infer_schema_length=None)
    naive = Encoder()
    expected = [naive.learn_one(naive.flatten(record)) for record in records]
    through_json = json.loads(json.dumps(records, default=str, sort_keys=True))
    for form in records, through_json, frame, pd.DataFrame(records):
        for cut in 0, 333:
            encoder = Encoder()
            rows = learned_rows(encoder, form[:cut])
            encoder = Encoder.restore(encoder.state())
            assert_same_rows(rows + learned_rows(encoder, form[cut:]), expected)
            assert encoder.names == naive.names
            assert_array_equal(encoder.encode(form), naive.encode(records))


@pytest.mark.parametrize("name", ["", "*", "^a.*$", "value", "code"])
def test_any_name_is_the_same_field_in_a_frame(name):
    for values in [[0.5, 1.5]] * 100, ["a", "b"] * 50, [datetime(2024, 1, 1)] * 100:
        frame = pl.DataFrame({name: values, "other": range(100)})
        from_frame, from_dicts = taught(frame), taught(frame.to_dicts())
        assert from_frame.names == from_dicts.names
        assert_array_equal(from_frame.encode(frame), from_dicts.encode(frame.to_dicts()))


def test_pandas_types_agree_with_their_python_values():
    moments = pd.date_range("2024-01-01", periods=120, freq="h", tz="Asia/Tokyo")
    for column in moments, moments - moments[0], [30, "unknown", None] * 40, pd.Categorical(["a", None] * 60):
        frame = pd.DataFrame({"value": column})
        assert_same_rows(learned_rows(Encoder(), frame), learned_rows(Encoder(), frame.to_dict("records")))


def test_polars_types_agree_with_their_python_values():
    frame = pl.DataFrame(
        [
            pl.Series("level", ["low", "", None], pl.Categorical),
            pl.Series("user_id", [2**100, 2**100 + 1, None], pl.Int128),
            pl.Series("price", [Decimal("1.50"), None, Decimal("2.25")]),
            pl.Series("vector", [[1, 2], None, [3, None]], pl.Array(pl.Float32, 2)),
            pl.Series("ragged", [[1.0], [2.0, 3.0], []]),
            pl.Series("local", [datetime(2024, 6, 1, 22)] * 3).dt.replace_time_zone("Asia/Tokyo"),
            pl.Series("clock", [time(9, 30), None, time(23)]),
            pl.Series("away", [timedelta(hours=1), None, timedelta(0)]),
            pl.Series("nothing", [None] * 3),
        ]
    )
    frame = pl.concat([frame] * 200)
    for column in frame:
        one = column.to_frame()
        assert_same_rows(learned_rows(Encoder(), one), learned_rows(Encoder(), one.to_dicts()))


@pytest.mark.filterwarnings("ignore:the context has reached")
@pytest.mark.parametrize("room", [30, MAX_WIDTH])
def test_a_frame_in_columns_agrees_with_its_rows_through_every_change(room, monkeypatch):
    monkeypatch.setattr(columns, "MAX_WIDTH", room)
    monkeypatch.setattr(columns, "IDLE_CONTEXTS", 200)
    rng, rows = np.random.default_rng(0), np.arange(2500)
    frame = pd.DataFrame(
        {
            "campaign": [f"c{row // 60}" for row in rows],
            "basket": [str(row % 3) if row < 500 else rng.random() for row in rows],
            "hour": np.where(rows % 7, rows % 24, np.nan),
            "user": rng.integers(90 if room > 30 else 3, size=len(rows)) + 2**60,
            "member": rows % 2 == 0,
        }
    )
    naive, encoder = Encoder(), Encoder()
    expected = [naive.learn_one(naive.flatten(record)) for record in frame.to_dict("records")]
    assert isinstance(encoder.check(frame), Columnar)
    first = learned_rows(encoder, frame[:999])
    assert_same_rows(first + learned_rows(Encoder.restore(encoder.state()), frame[999:]), expected)
    assert naive.fields["basket"].kind == "number" and bool(naive.take_reused()) == (room == 30)


@pytest.mark.filterwarnings("ignore:the context has reached")
@pytest.mark.parametrize("live", [False, True])
def test_the_learner_hears_of_a_reused_column(little_room, live, monkeypatch):
    shop, cleared = Recommender(["a"], policy="uniform"), []
    monkeypatch.setattr(
        type(shop.learner), "clear_columns", lambda _, new: cleared.extend(new), raising=False
    )
    contexts = [{"viewed": [1] * 10}] + [{"basket": 1}] * 300
    if live:
        for context in contexts:
            shop.finish(shop.recommend(context).id)
        shop.flush()
    else:
        shop.learn(contexts, ["a"] * 301, [0] * 301)
    assert cleared == [shop.encoder.names.index("basket")]


def test_the_manuals_examples_run_as_shown():
    page = Path(__file__).parents[2] / "docs" / "contexts.md"
    failed, attempted = doctest.testfile(str(page), module_relative=False, encoding="utf-8")
    assert not failed and attempted
