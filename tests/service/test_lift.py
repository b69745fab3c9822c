"""The lift over the holdout, and who counts in it."""

import numpy as np
import pytest

from bandwood.recommender.events import Trial
from bandwood.service.dashboard.summary import trial_result
from bandwood.service.totals import experiments as module
from bandwood.service.totals.experiments import BUCKETS, Experiment, Experiments
from bandwood.service.totals.lift import Moments, lift
from bandwood.storage import model_file

MODEL, HELD = Trial("random", 0.5, False), Trial("random", 0.5, True)
DAY = 86_400


def daily_looks(rng, visitors, share, times):
    """A month in which visitors return, differ in how much they click, and now and then spend a lot."""
    experiment = Experiment(None, "random", share, 0, 0)
    held, bucket = rng.random(visitors) < share, rng.integers(BUCKETS, size=visitors)
    first_day, keenness = rng.integers(30, size=visitors), rng.gamma(0.5, 2, visitors)
    for day in range(30):
        visits = (first_day == day) + rng.poisson(0.1 * keenness * (first_day < day))
        clicks = rng.poisson(0.3 * visits * keenness * np.where(held, 1, times))
        purchases = rng.binomial(clicks, 0.15)
        outcomes = np.column_stack(
            [first_day == day, clicks, purchases, purchases * rng.lognormal(3, 1.5, visitors)]
        )
        for group, members in zip(experiment.groups, (~held, held), strict=True):
            np.add.at(group.buckets, bucket[members & (visits > 0)], outcomes[members & (visits > 0)])
        result = trial_result(experiment)
        yield [each.lift for each in (result.clicks, result.purchases, result.revenue)]


@pytest.mark.parametrize(("visitors", "share"), [(300, 0.1), (2000, 0.05), (2000, 0.5)])
def test_with_no_difference_daily_looks_for_a_month_seldom_call_a_winner(visitors, share):
    rng = np.random.default_rng(5)
    trials = [
        [each for look in daily_looks(rng, visitors, share, 1) for each in look if each] for _ in range(60)
    ]
    assert all(trials)
    assert np.mean([any(each.verdict != "too early" for each in lifts) for lifts in trials]) <= 0.05


@pytest.mark.parametrize(("times", "verdict"), [(2, "better"), (0.5, "worse")])
def test_a_true_difference_is_found_and_lies_in_every_interval(times, verdict):
    looks = [clicks for clicks, _, _ in daily_looks(np.random.default_rng(6), 40_000, 0.2, times)]
    assert looks[-1].verdict == verdict
    assert all(each.low < times - 1 < each.high for each in looks)


def test_a_holdout_with_no_clicks_loses_only_once_it_should_have_had_some():
    def clicks(visitors, clicked):
        return Moments(visitors, clicked, visitors, clicked, clicked)

    assert lift(clicks(100, 8), clicks(20, 0)).verdict == "too early"
    found = lift(clicks(400, 200), clicks(100, 0))
    assert (found.verdict, found.value, found.high) == ("better", None, None)
    assert lift(clicks(400, 200), clicks(9, 0)) is lift(clicks(400, 0), clicks(100, 0)) is None


def results(experiments):
    return {each.placement: trial_result(each) for each in experiments.all}


def test_one_busy_visitor_is_one_visitor_and_decides_nothing():
    experiments = Experiments()
    for number in range(200):
        trial, user = (MODEL, HELD)[number % 2], f"u{number}"
        for _ in range(1 if number else 3000):
            experiments.count_list("home", trial, user, 1.0, 1)
            experiments.count_payoff("home", trial, user, 1.0, (0, number < 40))
    found = results(experiments)["home"]
    assert (found.visitors, found.held_visitors, found.clicks.model, found.clicks.holdout) == (
        100,
        100,
        30.19,
        0.2,
    )
    assert found.clicks.lift.verdict == "too early"


def test_purchases_count_in_the_placements_that_their_visitor_saw_and_follow_a_login():
    experiments = Experiments()
    experiments.count_list("home", MODEL, "ann", 100.0, 1)
    experiments.count_list("home", HELD, "cookie", 100.0, 1)
    experiments.count_list("basket", HELD, "cookie", 100.0, 1)
    experiments.merge("cookie", "bob")
    experiments.count_list("home", MODEL, "bob", 100.0, 1)
    for user, time, purchases, revenue in [
        *[("ann", 200, 1, 30), ("bob", 6 * DAY, 1, 8), ("bob", 200, 1, 5), ("bob", 300, -1, -5)],
        *[("ann", 50, 1, 999), ("ann", 8 * DAY, 1, 999), ("stranger", 200, 1, 999)],
    ]:
        experiments.count_purchase(user, time, purchases, revenue)
    found = {name: (each.revenue.model, each.revenue.holdout) for name, each in results(experiments).items()}
    assert found == {"home": (30, 8), "basket": (0, 8), None: (30, 8)}


def test_memory_is_bounded_and_erasure_and_retention_leave_only_sums(monkeypatch):
    monkeypatch.setattr(module, "MOST_VISITORS", 100)
    experiments = Experiments()
    for number in range(1000):
        for user in ("regular", f"u{number}"):
            experiments.count_list(f"page {number % 9}", MODEL, user, float(number), 1)
    assert results(experiments)[None].visitors == 1001
    assert 90 < len(experiments.frozen()()["visitor_hashes"]) <= 100
    experiments.expire(999.0)
    experiments.forget("u999")
    saved = model_file.from_bytes(model_file.to_bytes({"notes": {}} | experiments.frozen()()))
    restored = Experiments.restore(saved)
    assert len(saved["visitor_hashes"]) == 1 and results(restored) == results(experiments)
    for user in ("regular", "u999"):
        restored.count_purchase(user, 1000.0, 1, 1001.0)
    assert results(restored)[None].revenue.model == 1 and all(
        each.revenue.model for each in results(restored).values()
    )
