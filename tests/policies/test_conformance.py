"""What every policy must do. A policy joins by being in POLICIES."""

import pickle
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import binom

from bandwood import Recommender
from bandwood.policies import POLICIES
from bandwood.recommender import events
from bandwood.recommender.request import Request
from bandwood.storage import model_file
from tests.recommender.shops import chances, liking, products, serve, simulate, trained, visitors

PHONE = {"device": "phone", "basket": 20.0}


@pytest.fixture(params=list(POLICIES))
def policy(request):
    return request.param


@cache
def trained_bytes(policy):
    return trained(policy).to_bytes()


@pytest.fixture
def shop(policy):
    return Recommender.from_bytes(trained_bytes(policy))


def assert_sound(shop, context, **filters):
    """The chances add up, and a long list has each allowed item once, with finite scores."""
    by_item = chances(shop, context, **filters)
    assert min(by_item.values()) >= 0
    assert sum(by_item.values()) == pytest.approx(1)
    choice = shop.choose(context, 12, **filters)
    assert len(set(choice.items)) == len(choice.items) > 0
    assert np.isfinite(choice.scores).all()


def test_three_items_need_no_history_and_no_context(policy):
    decision = Recommender(["a", "b", "c"], policy=policy).recommend(k=5)
    assert sorted(decision.items) == ["a", "b", "c"]
    assert all(0 < chance <= 1 for chance in decision.probabilities)
    assert all(0 <= score <= 1 for score in decision.scores)


@pytest.mark.parametrize("policy", [name for name in POLICIES if name != "uniform"])
def test_the_only_paying_item_comes_to_lead(policy):
    shop = Recommender(["a", "b", "c"], policy=policy, seed=0)
    chosen = simulate(shop, [None] * 1000, lambda _, item: float(item == "c"), batch=10)
    assert chosen[-300:].count("c") > 200


def test_no_place_in_the_file_is_favoured(policy):
    ids = [f"p{n}" for n in range(40)]
    forwards, backwards = (Recommender(order, policy=policy, seed=0) for order in (ids, ids[::-1]))
    assert chances(forwards, None) == pytest.approx(chances(backwards, None))
    assert max(chances(forwards, None).values()) < 4 / 40


def test_excluding_the_500_best_of_10_000_leaves_a_full_list(policy):
    shop, rng = Recommender(list(range(10_000)), policy=policy, seed=0), np.random.default_rng(0)
    shown = np.r_[np.arange(500), np.arange(500), rng.integers(500, 10_000, 500)]
    shop.learn(None, shown, shown < 500)
    decision = shop.recommend(k=4, exclude=range(500))
    assert len({item for item in decision.items if int(item) >= 500}) == 4
    assert shop.probability(None, 0, exclude=range(500)) == 0
    assert shop.probability(None, decision.items[0], exclude=range(500)) == pytest.approx(
        decision.probabilities[0]
    )


def test_one_allowed_item_is_certain_and_none_gives_an_empty_list(shop):
    decision = shop.recommend(PHONE, 3, among=["p4", "unknown"])
    assert (decision.items, decision.probabilities) == (["p4"], [pytest.approx(1)])
    nothing = shop.recommend(PHONE, 3, among=["p4"], category="c0")
    assert (nothing.items, nothing.probabilities, nothing.scores) == ([], [], [])
    assert shop.finish(nothing.id) == "learned"
    assert shop.recommend_many([PHONE] * 2, among=[]).items.shape == (2, 0)


def test_excluding_an_unknown_id_changes_nothing(shop):
    assert chances(shop, PHONE, exclude=["unknown"]) == chances(shop, PHONE)


def test_frequencies_match_probabilities(shop):
    draws = 20_000
    row = shop.encoder.encode([PHONE])
    lists = shop.ranker.choose(Request(k=2), row.repeat(draws, axis=0), 0.0, np.random.default_rng(0)).items
    leader = Counter(lists[:, 0]).most_common(1)[0][0]
    for drawn, after in (lists[:, 0], []), (lists[lists[:, 0] == leader, 1], [leader]):
        counts = Counter(drawn)
        for item, chance in chances(shop, PHONE, after=after).items():
            fewest, most = binom.interval(1 - 1e-6, len(drawn), min(chance, 1))
            assert fewest <= counts[item] <= most


@pytest.mark.parametrize("seed", range(6))
def test_each_slot_has_the_probability_that_it_reports(shop, seed):
    rng, ids = np.random.default_rng(seed), list(shop.catalog.leaf)
    shop.configure(per_cluster=[None, 1, 2][seed % 3])
    shop.set_available(rng.choice(ids, 2), False)
    filters = {
        "exclude": rng.choice(ids, 4),
        "among": rng.choice(ids, 40) if seed % 2 else None,
        "category": "c1" if seed > 3 else None,
    }
    (context,) = visitors(1, seed)
    choice = shop.choose(context, 18, **filters)
    for slot, item in enumerate(choice.items):
        chance = shop.probability(context, item, after=choice.items[:slot], **filters)
        assert chance == pytest.approx(choice.probabilities[slot], rel=1e-9)
    for slot in 0, len(choice.items) // 2:
        after = choice.items[:slot]
        assert sum(chances(shop, context, after=after, **filters).values()) == pytest.approx(1)


def test_a_batch_is_its_rows_one_by_one_on_any_number_of_threads(shop):
    contexts, results = visitors(1100, seed=1), []
    for threads in 1, 3:
        shop.configure(threads=threads)
        results.append(shop.choose_many(contexts, 3, exclude=["p0"], rng=np.random.default_rng(0)))
    for name in "items", "probabilities", "scores":
        assert_array_equal(getattr(results[0], name), getattr(results[1], name))
    rng = np.random.default_rng(0)
    singly = [shop.choose(context, 3, exclude=["p0"], rng=rng) for context in contexts[:30]]
    assert [choice.items for choice in singly] == results[0].items[:30].tolist()
    assert_allclose([choice.probabilities for choice in singly], results[0].probabilities[:30], rtol=1e-9)


def test_reading_changes_nothing(shop, policy):
    shop.choose_many(visitors(20, seed=1), 10, rng=np.random.default_rng(0))
    shop.probability({"device": "watch", "new": 1}, "p1", after=["p2"])
    shop.explain(PHONE, "p1")
    shop.learner.refitted()
    shop.learner.regrown((rebuilt := shop.catalog.rebuilt())[0].tree, rebuilt[1])
    assert shop.to_bytes() == trained_bytes(policy)


def test_a_copy_of_the_state_stays_as_it_was(shop):
    decision = shop.recommend(PHONE)
    state, before = shop.state(), shop.to_bytes()
    shop.reward(decision.id, decision.items[0])
    serve(shop, visitors(20, seed=1))
    shop.add_items(products(2, first=30))
    shop.remove_items(["p1"])
    assert model_file.to_bytes(state) == before


def test_an_explanation_adds_up_to_the_score(shop):
    choice = shop.choose(PHONE, 4)
    for item, score in zip(choice.items, choice.scores, strict=True):
        explanation = shop.explain(PHONE, item)
        assert sum(explanation.parts.values()) == pytest.approx(score, abs=1e-4)
        assert f"c{int(item[1:]) % 3}" == explanation.path[0]


@pytest.mark.parametrize("reward", [0.0, 0.3])
def test_a_graded_reward_is_learned_as_given(policy, reward):
    shop = Recommender(["a", "b"], policy=policy, seed=0)
    shop.learn(None, ["a", "b"] * 500, [reward] * 1000)
    assert shop.recommend(k=2).scores == pytest.approx([reward] * 2, abs=0.03)


@pytest.mark.parametrize(
    "leave", [Recommender.remove_items, lambda shop, ids: shop.set_available(ids, False)]
)
def test_an_item_that_left_is_never_served_or_revived(shop, leave):
    decision = shop.recommend(PHONE)
    leave(shop, decision.items)
    assert shop.reward(decision.id, decision.items[0]) == "recorded"
    shop.finish(decision.id)
    for each in shop, Recommender.from_bytes(shop.to_bytes()):
        assert each.probability(PHONE, decision.items[0]) == 0
        assert set(each.recommend(PHONE, 100).items) == {f"p{n}" for n in range(30)} - set(decision.items)


def test_an_unavailable_item_keeps_what_was_learned(shop):
    before = shop.explain(PHONE, "p0").score
    shop.set_available(["p0"], False)
    shop.set_available(["p0"], True)
    assert shop.explain(PHONE, "p0").score == pytest.approx(before)


def test_the_catalog_can_grow_turn_over_and_empty(shop):
    for edit, items in (shop.add_items, products(5, 30)), (shop.add_items, products(60, 35)):
        edit(items)
        assert items[0]["id"] in shop.recommend(PHONE, 100).items
        simulate(shop, visitors(100, seed=1))
        assert_sound(shop, PHONE)
    shop.sync_items(products(20, 200), force=True)
    simulate(shop, visitors(100, seed=2))
    assert_sound(shop, PHONE)
    shop.remove_items(list(shop.catalog.leaf))
    assert shop.recommend(PHONE).items == []
    shop.add_items(products(1))
    assert serve(shop, [PHONE])[0][0] == ["p0"]


def test_odd_contexts_keep_scores_finite(shop):
    odd = [
        {"basket": 1e200, "tiny": 1e-6, "huge": 1e6, "constant": 1},
        {"basket": None, "tiny": 2e-6, "huge": -1e200, "constant": 1, "tags": ["new"]},
        {"basket": float("nan"), "vector": [0.5, None]},
    ]
    simulate(shop, [visitor | odd[n % 3] for n, visitor in enumerate(visitors(1000, seed=1))])
    for context in [*odd, {}, {"never seen": "at all"}]:
        assert_sound(shop, context)


def test_forgetting_contexts_leaves_a_working_model(shop):
    shop.forget(shop.events_learned - 100)
    assert_sound(shop, PHONE)
    shop.forget(shop.events_learned)
    simulate(shop, visitors(1000, seed=1))
    assert_sound(shop, PHONE)


@pytest.mark.parametrize(
    "copy",
    [lambda shop: Recommender.from_bytes(shop.to_bytes()), lambda shop: pickle.loads(pickle.dumps(shop))],
)
def test_a_copy_goes_on_exactly_as_the_original(policy, copy):
    original = trained(policy, events=400)
    original.add_items(products(3, first=30))
    twin = copy(original)
    for shop in original, twin:
        shop.add_items(products(3, first=33))
        simulate(shop, visitors(700, seed=1))
    assert serve(original, visitors(20, seed=2)) == serve(twin, visitors(20, seed=2))


def test_seeds_decide_the_choices(policy):
    runs = [
        simulate(Recommender(products(30), policy=policy, seed=seed), visitors(100)) for seed in (1, 1, 2)
    ]
    assert runs[0] == runs[1] != runs[2]


def test_learning_does_not_depend_on_the_batches(policy):
    contexts = visitors(700) + [visitor | {"late": n} for n, visitor in enumerate(visitors(500, seed=1))]
    items = [f"p{n}" for n in np.random.default_rng(0).integers(30, size=len(contexts))]
    rewards, models = list(map(liking, contexts, items)), []
    for batch in len(contexts), 37:
        shop = Recommender(products(30), policy=policy, seed=0)
        for part in (slice(start, start + batch) for start in range(0, len(contexts), batch)):
            shop.learn(contexts[part], items[part], rewards[part])
        models.append(shop.choose_many(contexts[-50:], 3))
    assert_array_equal(models[0].items, models[1].items)
    assert_array_equal(models[0].scores, models[1].scores)


def event_log():
    rng, log = np.random.default_rng(0), []
    for n, context in enumerate(visitors(450)):
        items = [f"p{item}" for item in rng.choice(30, 3, replace=False)]
        log.append(events.Decided(f"d{n}", float(n), context | ({"late": n} if n > 300 else {}), items))
        log += [events.Rewarded(f"d{n}", item) for item in items if liking(context, item)]
        log += [events.Finished(f"d{n - 5}")] * (n >= 5)
        log += {100: [events.ItemsRemoved(["p3"])], 200: [events.ItemsAdded(products(30, 30))]}.get(n, [])
    return log


def test_a_log_gives_the_same_bytes_however_it_is_cut(policy):
    log, models = event_log(), []
    one_by_one = Recommender(products(30), policy=policy, seed=0, clock=None)
    expected = [one_by_one.apply(event) for event in log]
    for batch in 29, len(log):
        replica, statuses = Recommender(products(30), policy=policy, seed=0, clock=None), []
        while len(statuses) < len(log):
            statuses += replica.apply_many(log[len(statuses) : len(statuses) + batch])
            if replica.refit_due:
                replica.install(replica.plan_refit())
        assert statuses == expected
        models.append(replica.to_bytes())
    assert models == [one_by_one.to_bytes()] * 2


def test_threads_lose_no_event(shop):
    def work(seed):
        serve(shop, visitors(40, seed))
        shop.add_items(products(5, first=30 + 5 * seed))
        shop.to_bytes()
        simulate(shop, visitors(100, seed), batch=10)

    before, interval = shop.events_learned, sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(work, range(4)))
    finally:
        sys.setswitchinterval(interval)
    assert (shop.events_learned - before, shop.pending, len(shop.catalog)) == (4 * 180, 0, 50)
