"""Decisions, rewards and the wait."""

import math
import os
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from bandwood import BandwoodError, ItemNotShown, Recommender, UnknownDecision
from bandwood.recommender import decision_ids, events
from tests.recommender.shops import Clock, products


def new_shop(**options):
    """The uniform policy's score is the mean of all that it has learned."""
    return Recommender(products(10), policy="uniform", seed=0, **options)


def learned(shop):
    return shop.events_learned, pytest.approx(shop.choose().scores[0])


def test_silence_becomes_a_zero_once_the_wait_is_over():
    shop = new_shop(clock=Clock())
    opened = [shop.recommend() for _ in range(100)]
    for decision in opened[:10]:
        shop.reward(decision.id, decision.items[0])
    shop.clock.now += 599
    assert (shop.pending, shop.events_learned) == (100, 0)
    shop.clock.now += 1
    assert shop.pending == 0
    assert learned(shop) == (100, 0.1)


@pytest.mark.parametrize(
    "call",
    [
        lambda shop, _: shop.recommend(),
        lambda shop, _: shop.recommend_many([None]),
        lambda shop, _: shop.probability(None, "p1"),
        lambda shop, _: shop.explain(None, "p1"),
        lambda shop, _: shop.learn([], [], []),
        lambda shop, _: shop.remove_items(["p1", "p2"]),
        lambda shop, folder: shop.save(folder / "model"),
    ],
)
def test_every_call_first_finishes_what_is_overdue(call, tmp_path):
    shop = new_shop(clock=Clock())
    shop.recommend(among=["p1"])
    shop.clock.now += 600
    call(shop, tmp_path)
    assert shop.events_learned == 1


def test_without_a_clock_nothing_finishes_by_itself():
    shop = new_shop(clock=None, max_pending=2)
    shop.apply_many([events.Decided(f"d{n}", 10.0 * n, None, ["p1"]) for n in range(4)])
    assert shop.pending == 4
    assert shop.overdue(0) == ["d0", "d1"]
    assert shop.overdue(620) == ["d0", "d1", "d2"]
    assert shop.overdue(620, limit=1) == ["d0"]


@pytest.mark.parametrize(
    ("values", "second"), [((0.2, 1), "recorded"), ((1, 0.2), "duplicate"), ((1, 1), "duplicate")]
)
def test_the_highest_reward_counts_once(values, second):
    shop = new_shop()
    decision = shop.recommend()
    assert [shop.reward(decision.id, decision.items[0], value) for value in values] == ["recorded", second]
    assert shop.finish(decision.id, {decision.items[0]: 0.5}) == "learned"
    assert shop.finish(decision.id) == "late"
    assert learned(shop) == (1, 1)


def test_late_unknown_and_not_shown_are_three_answers_that_change_nothing():
    shop = new_shop()
    closed, waiting = shop.recommend(), shop.recommend(among=["p1"])
    shop.finish(closed.id)
    before = shop.to_bytes()
    assert shop.reward(closed.id, closed.items[0]) == "late"
    for unknown in "nonsense", waiting.id + "0", new_shop().recommend().id, waiting, None:
        with pytest.raises(UnknownDecision):
            shop.reward(unknown, "p1")
    with pytest.raises(ItemNotShown, match="'p2' was not shown"):
        shop.finish(waiting.id, {"p1": 1, "p2": 1})
    assert shop.to_bytes() == before


@pytest.mark.parametrize("value", [math.nan, math.inf, None, "1", 1.5, -0.1, 10**400])
def test_a_bad_reward_is_refused_and_never_clipped(value):
    shop = new_shop()
    decision = shop.recommend(among=["p1"])
    before = shop.to_bytes()
    message = (
        r"outside reward_range=\(0, 1\)" if value in (1.5, -0.1) else "the reward.* give a finite number"
    )
    for call in (
        lambda: shop.reward(decision.id, "p1", value),
        lambda: shop.finish(decision.id, {"p1": value}),
        lambda: shop.learn([{"new": 1}] * 2, ["p1", "p2"], [1, value]),
    ):
        with pytest.raises(BandwoodError, match=message):
            call()
    assert shop.to_bytes() == before


@pytest.mark.parametrize(("unrewarded", "expected"), [("lowest", (2, 2.5)), ("ignore", (1, 4))])
def test_ratings_keep_their_units(unrewarded, expected):
    shop = new_shop(reward_range=(1, 5), unrewarded=unrewarded)
    decision = shop.recommend(k=2)
    shop.finish(decision.id, {decision.items[1]: 4})
    assert learned(shop) == expected
    assert shop.explain(None, "p1").score == expected[1]


def test_a_discarded_list_teaches_nothing_and_flush_learns_the_rest():
    shop = new_shop()
    hidden, _ = shop.recommend(k=3), shop.recommend(k=2)
    assert [shop.discard(hidden.id), shop.discard(hidden.id)] == ["discarded", "late"]
    assert shop.flush() == 1
    assert (shop.events_learned, shop.pending) == (2, 0)


def test_the_learner_gets_the_context_as_it_was_and_each_item_in_its_slot(monkeypatch):
    shop, lessons = new_shop(), []
    monkeypatch.setattr(shop.learner, "learn", lambda *arrays: lessons.append([a.tolist() for a in arrays]))
    context = {"taste": [1.0, 2.0]}
    decision = shop.recommend(context, 3)
    context["taste"][0] = 9.0
    decision_items = list(decision.items)
    decision.items.reverse()
    shop.remove_items(decision_items[1])
    shop.finish(decision.id, {decision_items[2]: 0.5})
    leaves = [shop.catalog.leaf[item] for item in decision_items[::2]]
    assert lessons == [[[[1, 2], [1, 2]], leaves, [0, 0.5], [0, 2]]]


def test_a_decision_outlives_a_rebuild_of_the_tree():
    shop = new_shop()
    decision, tree = shop.recommend(k=2), shop.catalog.tree
    shop.add_items(products(100, first=10))
    assert shop.catalog.tree is not tree
    assert not shop.refit_due
    shop.finish(decision.id, {decision.items[0]: 1})
    assert learned(shop) == (2, 0.5)


def test_past_the_cap_the_oldest_are_finished_counted_and_warned_of_once():
    shop, sizes = new_shop(max_pending=100), []
    with pytest.warns(UserWarning, match="max_pending") as caught:
        first = shop.recommend()
        for _ in range(2):
            for _ in range(500):
                shop.recommend({"request": os.urandom(4).hex()[:1]})
            sizes.append(len(shop.to_bytes()))
    assert len(caught) == 1
    assert (shop.pending, shop.finished_early, shop.events_learned) == (100, 901, 901)
    assert shop.reward(first.id, first.items[0]) == "late"
    assert sizes[1] < sizes[0] + 1000


def test_a_loop_that_never_finishes_gets_one_warning():
    shop = new_shop()
    with pytest.warns(UserWarning, match="finish") as caught:
        for _ in range(4100):
            shop.recommend()
    assert [warning.filename for warning in caught] == [__file__]
    shop.flush()
    with warnings.catch_warnings(action="error"):
        for _ in range(2100):
            shop.recommend()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_ids_differ_between_seeds_copies_and_forks():
    shop = new_shop()
    ids = [shop.recommend().id, new_shop().recommend().id]
    ids += [Recommender.from_bytes(shop.to_bytes()).recommend().id for _ in range(2)]
    reader, writer = os.pipe()
    if not (child := os.fork()):
        os.write(writer, shop.ledger.ids.new().encode())
        os._exit(0)
    os.waitpid(child, 0)
    ids += [os.read(reader, 100).decode(), shop.recommend().id]
    assert len(set(ids)) == 6


def test_a_batch_of_events_passes_over_bad_ones(monkeypatch):
    monkeypatch.setattr(decision_ids, "MAX_CLOSED", 1)
    shop = new_shop(clock=None)
    log = {
        "opened": events.Decided("a", 0.0, {"x": 1}, ["p1", "gone"]),
        "duplicate": events.Decided("a", 0.0, None, ["p2"]),
        "refused": events.Rewarded("a", "p2"),
        "unknown": events.Finished("b"),
        "applied": events.SettingsChanged(wait=5),
        "learned": events.Finished("a"),
        "late": events.Rewarded("a", "p1"),
    }
    assert shop.apply_many(log.values()) == list(log)
    assert (shop.events_learned, shop.wait) == (1, 5)
    later = [events.Decided("b", 0.0, None, []), events.Discarded("b"), events.Finished("a")]
    assert shop.apply_many(later) == ["opened", "discarded", "unknown"]


@pytest.mark.parametrize(
    "event",
    [
        events.Decided("b", 0.0, {"x": math.inf}, ["p1"]),
        events.Decided("b", math.nan, None, ["p1"]),
        events.Decided("b", 0.0, None, ["p1", "p1"]),
        events.Rewarded("a", "p2"),
        events.Finished("a", {"p1": 2.0}),
        events.Discarded("b"),
        events.ItemsAdded([{"id": "new"}, {"id": None, "category": "c0"}]),
        events.ItemsSynced([]),
        events.ItemsRemoved(["p1", 1.5]),
        events.AvailabilitySet(["p1"], "no"),
        events.SettingsChanged(wait=-1),
        "finish",
    ],
)
def test_check_raises_what_apply_does(event):
    shop = new_shop(clock=None)
    shop.apply(events.Decided("a", 0.0, None, ["p1"]))
    before, messages = shop.to_bytes(), []
    for call in shop.check, shop.apply:
        with pytest.raises(BandwoodError) as error:
            call(event)
        messages.append(str(error.value))
    assert messages[0] == messages[1]
    assert shop.to_bytes() == before


def test_a_batch_stops_at_a_refit_and_a_stale_plan_is_refused():
    shop = new_shop(clock=None)
    log = [events.ItemsAdded(products(100, first=10)), events.ItemsRemoved(["p1"])]
    assert shop.apply_many(log) == ["applied"]
    assert shop.apply_many(log[1:]) == []
    plan, leaf = shop.plan_refit(), shop.catalog.leaf["p1"]
    shop.install(plan)
    assert plan.moved[leaf] == shop.catalog.leaf["p1"]
    assert shop.apply_many(log[1:]) == ["applied"]
    with pytest.raises(BandwoodError, match="plan it again"):
        shop.install(plan)


def test_refits_in_several_threads_leave_the_linear_algebra_as_it_was(monkeypatch):
    shops = [new_shop() for _ in range(3)]
    for number, shop in enumerate(shops):  # each would start within the one before, and end after it
        monkeypatch.setattr(
            shop.learner, "until_refit", lambda pause=0.02 * (number + 1): time.sleep(pause) or 1
        )
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(3) as pool:
        list(pool.map(Recommender.plan_refit, shops))
        assert {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"} == {2}
