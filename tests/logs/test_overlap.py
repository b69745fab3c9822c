import numpy as np
import polars as pl
import pytest

from bandwood import Recommender
from bandwood.logs import fitted_share, open_log, warm_start
from tests.logs.made_up import ITEMS, clicks


def fitted(*logs):
    shop = Recommender(ITEMS, policy="uniform")
    for log in logs:
        warm_start(shop, open_log(log))
    return Recommender.from_bytes(shop.to_bytes())


def share(shop, log):
    return fitted_share(shop, open_log(log))


def test_fitted_rows_are_recognised_though_they_have_few_values(tmp_path):
    log, fresh = clicks(5000), clicks(5000, seed=1)
    log.write_csv(tmp_path / "copy.csv")
    shop = fitted(log)
    assert share(shop, tmp_path / "copy.csv") == share(shop, log.slice(1000, 2000)) == 1
    assert share(shop, pl.concat([fresh, log])) == pytest.approx(0.5, abs=0.05)
    assert share(shop, fresh) == 0


def test_distinct_rows_are_recognised_in_any_order():
    log, fresh = (
        clicks(500, seed).with_columns(basket=np.random.default_rng(seed).random(500)) for seed in (0, 1)
    )
    assert share(fitted(log), log.sample(100, shuffle=True, seed=0)) == 1
    assert share(fitted(log), fresh) == 0


def test_rows_given_to_learn_are_recognised_however_they_were_batched():
    log, shops = clicks(20_000), [Recommender(ITEMS, policy="uniform") for _ in range(2)]
    for shop, rows in zip(shops, (77, 20_000), strict=True):
        for batch in log.iter_slices(rows):
            shop.learn(None, batch["item_id"], batch["click"])
    assert shops[0].notes == shops[1].notes and len(str(shop.notes)) < 3000
    assert share(shop, log.slice(777, 10_000)) == pytest.approx(1, abs=0.1)
    assert share(shop, clicks(20_000, seed=1)) == 0


def test_the_hashes_are_those_of_format_1():
    log = clicks(64).with_columns(basket=np.arange(64) / 2, timestamp=1e9 - np.arange(64) / 8)
    notes = fitted(log).notes
    assert notes["milestones"]["runs"] == [2644116590044270, 122333426689806]
    assert (notes["fitted_rows"]["rows"][0], notes["fitted_rows"]["runs"]) == (
        28491062377178,
        [1650453073857919],
    )


UNTIMED = clicks(3000)
TIMED = UNTIMED.with_columns(timestamp=1.7e9 + np.arange(3000))
DATED = UNTIMED.with_columns(date=pl.Series(np.datetime64("2026-01-01") + np.arange(3000) // 400))
REPEATING = pl.concat([clicks(8)] * 50)


@pytest.mark.parametrize(
    ("earlier", "log", "new_rows"),
    [
        ([UNTIMED], UNTIMED, 0),
        ([UNTIMED], UNTIMED.sort("click"), 0),
        ([UNTIMED], UNTIMED[500:900], 0),
        ([UNTIMED[:1000], UNTIMED[:2000]], UNTIMED, 1000),
        ([UNTIMED[5:]], UNTIMED, 5),
        ([UNTIMED], clicks(3000, seed=1), 3000),
        ([REPEATING], REPEATING, 0),
        ([TIMED[:2000]], TIMED[1500:].reverse(), 1000),
        ([TIMED[100:200], TIMED[200:300]], TIMED, 2800),
        ([TIMED], TIMED.with_columns(pl.col("timestamp") + 86_400), 3000),
        ([TIMED], clicks(3000, seed=1).with_columns(TIMED["timestamp"]), 3000),
        ([DATED[:1700]], DATED[800:], 1300),
    ],
)
def test_a_row_is_learned_once(earlier, log, new_rows):
    shop, opened = fitted(*earlier), open_log(log)
    assert warm_start(shop, opened) == new_rows
    assert ("left out" in str(opened.remarks)) == (new_rows < len(log))
    assert warm_start(shop, opened, again=True) == len(log)


def test_learned_rows_that_cannot_be_told_apart_are_remarked_on():
    log = open_log(pl.concat([clicks(1000, seed=1), UNTIMED[500:2500], clicks(1000, seed=2)]))
    assert warm_start(fitted(UNTIMED), log) == 4000 and "count twice" in log.remarks[0]


def test_one_match_is_too_few_to_leave_a_log_out():
    shop, log = Recommender(ITEMS, policy="uniform"), clicks(50_000)
    shop.learn(None, log["item_id"], log["click"])
    assert warm_start(shop, open_log(pl.concat([log[:50], clicks(400, seed=1)]))) == 450


def test_what_was_learned_live_is_left_out_of_a_later_export():
    shop = Recommender(ITEMS, policy="uniform")
    shop.learn(None, TIMED["item_id"][:2010], TIMED["click"][:2010])
    assert warm_start(shop, open_log(TIMED[777:])) == 990
