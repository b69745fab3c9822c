import json

import numpy as np
import polars as pl
import pytest

from bandwood import BandwoodError, Recommender
from bandwood.logs import Log, open_log, warm_start
from tests.logs.made_up import ITEMS, clicks


def test_a_log_teaches_each_segment_its_item():
    shop, steps = Recommender(ITEMS, seed=0), []
    assert warm_start(shop, open_log(clicks(2000)), progress=steps.append) == sum(steps) == 2000
    assert shop.probability({"device": "phone"}, "a") > 0.6
    assert shop.probability({"device": "desktop"}, "b") > 0.6


def test_it_is_the_same_as_learning_the_known_rows_in_time_order():
    log = clicks(300).with_columns(timestamp=np.arange(300)[::-1], position=np.arange(300) % 3 + 1)
    warmed, taught = Recommender(ITEMS[:3], seed=0), Recommender(ITEMS[:3], seed=0)
    warm_start(warmed, open_log(log))
    rows = log.reverse().filter(pl.col("item_id") != "d")
    taught.learn(rows.select("device"), rows["item_id"], rows["click"], positions=rows["position"] - 1)
    assert warmed.events_learned == rows.height
    assert warmed.choose({"device": "phone"}, 3) == taught.choose({"device": "phone"}, 3)


@pytest.mark.parametrize(
    "log", [clicks().filter(click=1), clicks().drop("click")], ids=["all 1", "no column"]
)
def test_only_clicks_get_an_explanation(log):
    shop = Recommender(ITEMS, policy="uniform")
    with pytest.raises(BandwoodError, match="what was popular, but not what visitors prefer"):
        warm_start(shop, open_log(log))
    assert shop.events_learned == 0


def test_rewards_past_the_range_teach_nothing():
    shop = Recommender(ITEMS, policy="uniform")
    with pytest.raises(BandwoodError, match="reward_range"):
        warm_start(shop, open_log(clicks().with_columns(pl.col("click") * 5)))
    assert shop.events_learned == 0


@pytest.mark.parametrize("times", [{}, {"date": pl.lit("2026-01-01")}])
def test_the_order_of_rows_is_not_their_time(times):
    log = open_log(clicks(4000).sort("click", descending=True).with_columns(**times))
    rewards = np.concatenate([batch.rewards for batch in log.batches()])
    assert rewards.reshape(4, -1).mean(axis=1) == pytest.approx([0.25] * 4, abs=0.05)


@pytest.mark.parametrize(
    ("cells", "kinds", "message"),
    [
        (['{"paid": 1}', '{"paid": "much"}'], {"paid": "number"}, "'paid' holds 'much'"),
        (["[1, 2]", "[1, 2, 3]"], None, "earlier ones had 2"),
    ],
)
def test_a_late_fault_in_the_contexts_teaches_nothing(cells, kinds, message, monkeypatch):
    monkeypatch.setattr(Log.batches, "__defaults__", (50,))
    shop = Recommender(ITEMS, policy="uniform", kinds=kinds)
    with pytest.raises(BandwoodError, match=f"Nothing was learned.*{message}"):
        warm_start(shop, open_log(clicks().with_columns(context=np.repeat(cells, 50))))
    assert shop.events_learned == shop.encoder.width == 0


ODD_CONTEXTS = [
    *({"basket": basket, "zip": "10115"} for basket in (1.5, "unknown", 3, "unknown", "7")),
    *[{"": 1, "*": "a", "^a$": [1, 2], "geo": {"Land": "NA"}, "geo.land": "o\u0308\xa0"}] * 2,
    *({f"key {row}.{n}": n for n in range(4000)} for row in range(3)),
    {"big": 2**70, "when": "2026-01-01T10:00", "flag": True, "tags": ["a", None]},
    {},
]


@pytest.mark.parametrize("form", ["csv", "parquet", "jsonl", "dicts"])
def test_logged_contexts_are_read_as_requests_are(form, tmp_path):
    rows = [{"item": "a", "click": row % 2, "context": each} for row, each in enumerate(ODD_CONTEXTS)]
    path = tmp_path / "log"
    if form == "jsonl":
        path.write_text("\n".join(map(json.dumps, rows)))
    elif form != "dicts":
        frame = pl.DataFrame([row | {"context": json.dumps(row["context"])} for row in rows])
        getattr(frame, f"write_{form}")(path)
    shop, live = Recommender(ITEMS, policy="uniform"), Recommender(ITEMS, policy="uniform")
    warm_start(shop, open_log(rows if form == "dicts" else path))
    for context in ODD_CONTEXTS:
        live.finish(live.recommend(context).id)
    live.flush()
    assert shop.encoder.names == live.encoder.names and {"basket", "basket=unknown"} < set(shop.encoder.names)


def test_a_logged_context_may_be_a_bare_vector():
    log = clicks().with_columns(context=pl.col("device").replace({"phone": "[1,0.5]", "desktop": "[0,2]"}))
    shop = Recommender(ITEMS, policy="uniform")
    warm_start(shop, open_log(log.drop("device")))
    assert shop.encoder.encode([[3, 4]]).tolist() == [[3, 4]]


def test_an_exported_context_counts_once_however_many_slots_its_list_had():
    decisions = pl.int_range(100) // 5
    log = (
        clicks()
        .drop("device")
        .with_columns(
            decision_id=decisions,
            slot_probability=0.25,
            context=pl.format('{{"page": "home", "visit": "v{}"}}', decisions),
        )
    )
    shop = Recommender(ITEMS, policy="uniform")
    assert warm_start(shop, open_log(log)) == 100 and shop.encoder.names == ["page=home"]
