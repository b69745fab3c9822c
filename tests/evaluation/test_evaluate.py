import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import bandwood
from bandwood import BandwoodError, Recommender
from bandwood.evaluation.candidates import untaught
from bandwood.evaluation.record import Record
from bandwood.evaluation.walk import walk
from bandwood.logs import open_log, warm_start
from bandwood.policies import POLICIES, LinUCB
from tests.evaluation.shop import IDS, ITEMS, true_value, uniform_log, with_clicks

OPEN_BANDIT = Path(__file__).parents[2] / "data/open-bandit"


def taught(log):
    model = Recommender(ITEMS, seed=0)
    model.learn(log.select("device"), log["item_id"], log["click"])
    return model


@pytest.fixture(scope="module")
def model():
    return taught(uniform_log(3000, seed=1))


def served(model, requests, *, k=1, **filters):
    """A log in the form of `bandwood export`."""
    rng = np.random.default_rng(2)
    devices = pl.DataFrame({"device": rng.choice(["phone", "desktop"], requests)})
    lists = model.choose_many(devices, k, rng=rng, **filters)
    slots = {
        "decision_id": [f"d{row}" for row in range(requests) for _ in range(k)],
        "device": devices["device"].to_numpy().repeat(k),
        "item_id": lists.items.ravel().tolist(),
        "position": np.tile(np.arange(1, k + 1), requests),
        "slot_probability": lists.probabilities.ravel(),
    }
    texts = {
        "category_filter" if name == "category" else name: pl.lit(json.dumps(v))
        for name, v in filters.items()
    }
    return with_clicks(pl.DataFrame(slots), rng).with_columns(holdout=False, **texts)


def test_every_estimator_finds_a_model_s_true_value(model):
    before = model.to_bytes()
    result = bandwood.evaluate(uniform_log(10_000), model=model)
    assert result.verdict == "better"
    assert [each.estimator for each in result.estimates] == ["replay", "ips", "snips", "dm", "dr", "tree"]
    for each in result.estimates:
        assert each.low < true_value(model) < each.high < each.low + 0.15
    assert result.comparisons[0].cluster_probabilities == "known"
    assert model.to_bytes() == before


def test_a_policy_that_learns_along_the_log_is_found_better_and_the_logger_itself_is_not():
    log = uniform_log(5000)
    result = bandwood.evaluate(log, catalog=ITEMS, policy=["uniform", LinUCB(alpha=0.5)])
    assert [(each.policy, each.verdict) for each in result.comparisons] == [
        ("uniform", "cannot tell"),
        ("linucb(alpha=0.5)", "better"),
    ]
    assert result.verdict == "better"
    assert result.estimate("ips", policy="uniform").value == pytest.approx(log["click"].mean())


def test_a_worse_policy_is_called_worse(model):
    log = pl.concat([served(model, 3000), served(Recommender(ITEMS, policy="uniform", seed=0), 3000)])
    chances = {(d, i): model.probability({"device": d}, i) for d in ("phone", "desktop") for i in IDS}
    mixed = [(chances[row] + 1 / 20) / 2 for row in log.select("device", "item_id").iter_rows()]
    log = log.with_columns(slot_probability=pl.Series(mixed)).sample(fraction=1, shuffle=True, seed=0)
    result = bandwood.evaluate(log, catalog=ITEMS, policy="uniform")
    assert result.verdict == "worse"
    assert "did not" in result.estimate("replay").assumes


@pytest.mark.parametrize("policy", sorted(POLICIES.keys() - {"uniform"}))
def test_no_policy_is_scored_on_a_row_that_it_has_learned(policy):
    def chances(frame):
        log, record = open_log(frame), Record(untaught(policy, ITEMS, None, 0), 1000, 0, None)
        walk(log, [record], lambda _: None)
        return record.choices.chances

    log = uniform_log(1000).with_columns(timestamp=pl.int_range(1000))
    changed = log.with_columns(
        click=pl.when(pl.int_range(1000) < 300).then("click").otherwise(1 - pl.col("click"))
    )
    one, other = chances(log), chances(changed)
    assert (one[:301] == other[:301]).all()
    assert (one != other).any()


def test_a_log_without_probabilities_gives_labelled_figures_and_no_verdict(model):
    result = bandwood.evaluate(uniform_log(10_000).drop("probability"), model=model)
    assert (result.verdict, result.comparisons[0].cluster_probabilities) == ("cannot tell", "estimated")
    assert "no probabilities" in str(result)
    assert all(each.assumes for each in result.estimates)
    assert result.estimate().value == pytest.approx(true_value(model), abs=0.05)


@pytest.mark.parametrize(
    "rows", [slice(None), slice(1000, 2000), slice(0, 6000)], ids=["all", "part", "more"]
)
@pytest.mark.parametrize("way", ["fit", "learn"])
def test_a_model_gets_no_verdict_on_its_own_rows(way, rows):
    log = uniform_log(6000)
    own = taught(log[:3000]) if way == "learn" else Recommender(ITEMS, seed=0)
    if way == "fit":
        warm_start(own, open_log(log[:3000]))
    result = bandwood.evaluate(log[:3000] if rows == slice(None) else log[rows], model=own)
    assert result.verdict == "cannot tell"
    assert "was fitted to" in result.comparisons[0].reason
    assert bandwood.evaluate(log[3000:], model=own).verdict == "better"


def test_a_model_taught_on_arrays_reads_the_log_s_columns_in_order():
    earlier, log = (
        uniform_log(3000, seed).with_columns(device=(pl.col("device") == "phone") * 1.0) for seed in (0, 1)
    )
    model = Recommender(ITEMS, policy="linucb")
    model.learn(earlier.select("device").to_numpy(), earlier["item_id"], earlier["click"])
    assert bandwood.evaluate(log, model=model).estimate("snips").value == pytest.approx(0.4, abs=0.08)
    with pytest.raises(BandwoodError, match="arrays of 1 numbers"):
        bandwood.evaluate(log.with_columns(hour=pl.int_range(3000) % 24), model=model)


def test_a_field_that_the_log_lacks_is_named(model):
    (remark,) = bandwood.evaluate(uniform_log(100).drop("device"), model=model).remarks
    assert "scored without them: 'device'" in remark


def test_a_model_chooses_from_the_catalog_if_one_is_given(model):
    log = uniform_log(3000)
    assert bandwood.evaluate(log, model=model, catalog=list(IDS)) == bandwood.evaluate(log, model=model)
    assert bandwood.evaluate(log, model=model, catalog=ITEMS[10:]).verdict == "worse"
    assert len(model.catalog) == 20


def test_probabilities_that_cannot_be_right_give_no_verdict(model):
    result = bandwood.evaluate(uniform_log(3000).with_columns(probability=1 / 400), model=model)
    assert result.verdict == "cannot tell"
    assert "times too small" in str(result)


def test_two_dull_logs_are_not_taken_for_one():
    def dull(seed):
        clicks = np.random.default_rng(seed).random(5000) < 0.05
        return pl.DataFrame({"click": clicks}).with_columns(
            device=pl.lit("phone"), item_id=pl.lit("cup0"), prob=1
        )

    assert "fitted" not in str(bandwood.evaluate(dull(0), model=taught(dull(1))))


@pytest.mark.parametrize(
    "filters",
    [{"exclude": ["knife0", "knife1", "pan0"]}, {"among": ["knife0", "cup0", "gone"]}, {"category": "pan"}],
)
def test_each_request_s_filters_are_respected(model, filters):
    log = pl.concat([served(model, 500, **filters), served(model, 500)], how="diagonal")
    result = bandwood.evaluate(log.sample(fraction=1, shuffle=True, seed=0), model=model)
    assert result.estimate("ips").value == pytest.approx(log["click"].mean())
    assert result.estimate("ips").effective_rows == pytest.approx(1000)
    assert result.comparisons[0].reason == "It chooses just as the logged system did."


def test_with_conditional_probabilities_the_verdict_rests_on_the_first_slot(model):
    log = served(Recommender(ITEMS, policy="uniform", seed=0), 3000, k=3)
    result = bandwood.evaluate(log, model=model)
    assert (result.rows, result.quantity) == (3000, "the mean reward of the first slot")
    assert result.logged == pytest.approx(log.filter(position=1)["click"].mean())
    assert result.estimate("dr").low < true_value(model) < result.estimate("dr").high
    assert result.estimate("dr").assumes is None
    assert result.whole_list_logged == pytest.approx(log["click"].mean())
    assert len(result.whole_list) == 6
    assert all("rest of its list" in each.assumes for each in result.whole_list)


def test_with_chances_by_position_every_slot_counts(model):
    log = served(Recommender(ITEMS, policy="uniform", seed=0), 3000, k=7).drop(
        "slot_probability", "decision_id", "holdout"
    )
    result = bandwood.evaluate(log.with_columns(probability=1 / 20), model=model)
    assert (result.rows, result.whole_list) == (21_000, [])
    # Only five items suit a visitor, so a list of seven is worth less a slot than its top.
    truth = served(model, 5000, k=7)["click"].mean()
    assert result.estimate("snips").value == pytest.approx(truth, abs=0.035)
    assert result.estimate("snips").high < true_value(model)


def test_the_holdout_is_not_the_logged_system(model):
    holdout = served(Recommender(ITEMS, policy="uniform", seed=0), 2000).with_columns(holdout=True)
    result = bandwood.evaluate(pl.concat([served(model, 2000), holdout]), model=model)
    assert (result.verdict, result.rows) == ("cannot tell", 2000)
    assert result.remarks == ["Holdout rows, which are learned from but not scored: 2,000."]


def test_items_outside_the_catalog_still_count_for_the_logged_system():
    log = uniform_log(10_000)
    result = bandwood.evaluate(log, catalog=ITEMS[10:], policy="uniform")
    assert result.logged == pytest.approx(log["click"].mean())
    assert result.estimate().low < 0.05 < result.estimate().high
    assert result.verdict == "worse"


def test_items_that_the_logger_never_shows_are_not_guessed_at():
    result = bandwood.evaluate(
        uniform_log(10_000), catalog=[*IDS, *(f"new{i}" for i in range(20))], policy="uniform"
    )
    assert result.verdict == "cannot tell"
    assert result.estimate("ips").support == pytest.approx(0.5)
    assert "supports only 50%" in str(result)


def test_figures_are_in_the_units_of_the_rewards(model):
    log = uniform_log(5000)
    clicks = bandwood.evaluate(log, model=model)
    stars = bandwood.evaluate(log.with_columns(rating=1 + 4 * pl.col("click")).drop("click"), model=model)
    assert stars.logged == pytest.approx(1 + 4 * clicks.logged)
    assert stars.estimate().high == pytest.approx(1 + 4 * clicks.estimate().high)
    assert stars.comparisons[0].low == pytest.approx(4 * clicks.comparisons[0].low)


@pytest.mark.parametrize("clicks", [[0], [1], [0, 0, 0], [1, 1, 1], [0, 1, 0, 1]])
def test_a_tiny_log_without_contexts_settles_nothing(clicks):
    log = [{"item": IDS[row], "click": click, "probability": 0.05} for row, click in enumerate(clicks)]
    result = bandwood.evaluate(log, catalog=ITEMS, policy=["adaptive", "ucb1"])
    assert result.verdict == "cannot tell"
    json.dumps(result.to_dict(), allow_nan=False)


def test_a_catalog_that_shares_no_item_is_refused():
    with pytest.raises(BandwoodError, match="None of the log's items"):
        bandwood.evaluate(uniform_log(50), catalog=["x", "y"])


def test_a_filter_that_is_not_json_is_refused(model):
    with pytest.raises(BandwoodError, match="'exclude' holds 'cup0, cup1'"):
        bandwood.evaluate(served(model, 20).with_columns(exclude=pl.lit("cup0, cup1")), model=model)


@pytest.mark.skipif(not OPEN_BANDIT.exists(), reason="needs the Open Bandit sample")
class TestOpenBandit:
    def test_46_clicks_settle_nothing(self):
        result = bandwood.evaluate(OPEN_BANDIT / "random.csv", catalog=OPEN_BANDIT / "item_context.csv")
        assert (result.verdict, result.logged, result.rows) == ("cannot tell", 0.0046, 10_000)
        assert "Only 46 of 10,000 rows" in str(result)
        assert result.comparisons[0].rows_needed > 20_000

    def test_the_weights_use_the_chance_of_an_item_at_its_position(self):
        log = pl.read_csv(OPEN_BANDIT / "thompson.csv")
        weights = 1 / 34 / log["propensity_score"]
        result = bandwood.evaluate(log, catalog=OPEN_BANDIT / "item_context.csv", policy="uniform")
        assert result.estimate("ips").value == pytest.approx((weights * log["click"]).mean())
        assert result.estimate("snips").value == pytest.approx((weights * log["click"]).sum() / weights.sum())
