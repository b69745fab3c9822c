"""The dashboard's totals, and the holdout behind them."""

import itertools
import json
from pathlib import Path

import numpy as np
import pytest

from bandwood import Recommender
from bandwood.arrays import Memory
from bandwood.recommender.events import Decided, Discarded, Finished, Rewarded, Trial
from bandwood.recommender.request import Request
from bandwood.service.dashboard import browsing
from bandwood.service.dashboard.summary import trial_result
from bandwood.service.settings import ServiceSettings
from bandwood.service.state.replica import Replica
from bandwood.service.totals.tally import MOST_NAMES, OTHER, Tally
from bandwood.service.totals.timeline import STEPS_KEPT, Counts, total
from bandwood.storage import model_file
from bandwood.storage.migrations import tally_1
from tests.service.servers import eventually, on_a_thread

MIDNIGHT = 1_700_006_400.0
DAY = 86_400
NUMBERS = itertools.count()


def replica_of(items=("a", "b"), **settings):
    return Replica(Recommender(list(items), policy="uniform", clock=None, **settings))


def decide(replica, time, items=("a", "b"), trial=None, **request):
    decision = f"d{next(NUMBERS)}"
    replica.recommender.apply(Decided(decision, time, Request({}, **request), list(items), trial=trial))
    return decision


def ever(tally, placement=None):
    return total([tally.timeline.all_time], placement, False, True)


def test_a_reward_counts_once_at_its_lists_time_and_a_discard_takes_all_back():
    replica = replica_of(reward_range=(1, 5))
    first, second = decide(replica, 100.0), decide(replica, 101.0)
    for event in (
        Rewarded(first, "b", 2, 107.0),
        Finished(second, {"a": 1}, 107.0),
        Rewarded(first, "b", 5, 108.0),
    ):
        replica.recommender.apply(event)
    _, steps = replica.tally.timeline.latest(600, 100.0, 108.0)
    assert {time: total([step], None, False) for time, step in steps.items()} == {
        100: Counts(lists=2, rewarded=1, shown=4, payoff=4, rated=2, ratings=6),
        105: Counts(),
    }
    replica.recommender.apply(Discarded(first, 109.0))
    assert ever(replica.tally) == Counts(lists=1, shown=2, rated=1, ratings=1)
    assert replica.tally.items.sum(axis=0).tolist() == [2, 0, 1, 1, 0, 0]


@pytest.mark.parametrize(("age", "length"), [(3, 5), (599, 60), (3 * 3600, 900), (3 * DAY, 43_200)])
def test_a_young_server_gets_the_finest_steps_that_cover_its_life(age, length):
    replica, first = replica_of(), MIDNIGHT - 2
    for time in np.linspace(first, first + age, 50):
        decide(replica, time)
    found, steps = replica.tally.timeline.latest(60 * DAY, first, first + age)
    assert (found, min(steps)) == (length, MIDNIGHT - length)
    assert total(steps.values(), None, False).lists == 50


def test_memory_is_bounded_in_time_and_in_placements():
    replica = replica_of()
    for number in range(300):
        decide(replica, 5.0 * number, placement=f"page {number}")
    decide(replica, 0.0)
    assert len(replica.tally.timeline.steps[5]) == STEPS_KEPT
    assert (len(replica.tally.placements), ever(replica.tally, OTHER).lists) == (MOST_NAMES + 1, 201)


def test_silence_is_judged_by_each_placements_usual_rate_and_ends_with_a_reward():
    replica = replica_of()

    def serve(placement, lists, *, click):
        decision = [decide(replica, 0.0, placement=placement) for _ in range(lists)][-1]
        if click:
            replica.recommender.apply(Rewarded(decision, "a"))

    def stopped(now):
        return [
            name for name, each in replica.tally.placements.items() if each.rewards_have_stopped(now, 600)
        ]

    for _ in range(20):
        serve("home", 20, click=True)
        serve("basket", 2, click=True)
    serve("home", 100, click=False)
    serve("basket", 100, click=False)
    assert (stopped(now=3), stopped(now=200)) == ([], ["basket"])
    serve("basket", 1, click=True)
    assert stopped(now=200) == []


def test_a_snapshot_keeps_everything_and_no_id_of_a_user():
    replica, user = replica_of(), "ann@example.com"
    decide(replica, MIDNIGHT, trial=Trial("random", 0.1, True), user=user, placement="home")
    replica.recommender.observe(
        {"user": user, "item": "a", "kind": "purchase", "value": 7, "time": MIDNIGHT + 1}
    )
    assert (ever(replica.tally).payoff, ever(replica.tally).revenue) == (1, 7)
    saved = model_file.to_bytes(replica.tally.frozen(Memory())())
    assert model_file.to_bytes(Tally.restore(model_file.from_bytes(saved)).frozen(Memory())()) == saved
    assert user not in str(replica.tally.frozen(Memory())())
    replica.recommender.forget_user(user)
    assert not len(replica.tally.frozen(Memory())()["experiments"]["visitor_hashes"])


def test_the_totals_of_format_1_are_kept():
    """The release wrote the sample: 40 lists of two items, every fourth held out, every third clicked."""
    old = json.loads((Path(__file__).with_name("formats") / "tally-1.json").read_text())
    old |= {"shown": np.array(old["shown"]), "payoff": np.array(old["payoff"])}
    tally = Tally.restore(
        tally_1.upgrade({"notes": {"replica": {"tally": old}}})["notes"]["replica"]["tally"]
    )
    _, steps = tally.timeline.latest(600, tally.since, tally.since + 10)
    assert ever(tally) == total(steps.values(), None, False, True) == Counts(40, 14, 80, 14)
    assert tally.items[1:3, :2].tolist() == [[40, 0], [40, 14]]
    tally.experiments.count_list("default", Trial("random", 0.25, True), None, tally.since + 20, 1)
    trial = trial_result(tally.experiments.all[0])
    assert (trial.visitors, trial.held_visitors) == (30, 11)
    assert (trial.clicks.model, trial.clicks.holdout) == pytest.approx((10 / 30, 4 / 11))


def test_traffic_and_paths_survive_a_rebuild_of_the_tree_and_removed_items_keep_theirs():
    def items(numbers):
        return [{"id": f"p{n}", "category": f"c{n % 20}" if n < 40 else "big", "size": n} for n in numbers]

    def shown(*path):
        return {row.name: row.figures.shown for row in browsing.branch(replica, 0, path, 0).children}

    replica = replica_of(items(range(200)))
    decide(replica, 1.0, ["p1", "p21", "p2", "p100"])
    replica.recommender.remove_items(["p21"])
    assert len(shown()) == 21 and shown("c1") == {"p1": 1, "Items that have left the catalog": 1}
    assert browsing.search(replica, "p22", 0).items[0].item.about == "c2"  # it has no title
    cluster = browsing.branch(replica, 0, ["big"], 0).children[0]
    replica.recommender.add_items(items(range(200, 400)))
    busy = {name: count for name, count in shown().items() if count}
    assert busy == {"c1": 1, "c2": 1, "big": 1, "Items that have left the catalog": 1}
    catalog, found = replica.recommender.catalog, browsing.branch(replica, 0, cluster.path, 0)
    assert (
        found.found
        and len(found.path) == 3
        and found.path[-1].node in catalog.path(catalog.leaf[cluster.path[-1]])
    )
    assert not browsing.branch(replica, 0, ["gone"], 0).found


def test_the_holdout_gets_random_items_or_the_callers_list_under_the_same_filters(tmp_path):
    with on_a_thread(tmp_path / "log.db", policy="ucb1", settings=ServiceSettings(holdout=0.5)) as client:
        client.ok("items/availability", ids=["p1"], available=False)
        random = [client.ok("recommend", k=2, among=["p1", "p2", "p3", "p4"]) for _ in range(60)]
        fallback = ["p1", "p2", "unknown", "p9", "p9", "p5", "p6"]
        listed = [client.ok("recommend", k=2, exclude=["p2"], fallback=fallback) for _ in range(60)]
        random, listed = (
            [one["items"] for one in answers if one.get("holdout")] for answers in (random, listed)
        )
        assert 10 < len(random) < 50 and 10 < len(listed) < 50
        assert {item["id"] for items in random for item in items} == {"p2", "p3", "p4"}
        assert all(
            [item["probability"] for item in items] == pytest.approx([1 / 3, 1 / 2]) for items in random
        )
        assert all([item["id"] for item in items] == ["p9", "p5"] for items in listed)
        eventually(lambda: client.get("/v1/summary/5").json()["decisions"] == 120)
        trials = client.get("/v1/summary/5").json()["trials"]
    counts = {trial["baseline"]: (trial["visitors"], trial["held_visitors"]) for trial in trials}
    assert counts == {"random": (60 - len(random), len(random)), "fallback": (60 - len(listed), len(listed))}
