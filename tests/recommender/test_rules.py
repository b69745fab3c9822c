"""Pins, boosts, placements and the holdout, with probabilities that stay exact under all of them."""

from collections import Counter

import numpy as np
import pytest
from scipy.stats import binom

from bandwood import BandwoodError, Recommender
from tests.recommender.shops import Clock, chances, products

CHEAP = {"price": {"$lt": 20}}
REQUESTS = [
    {"user": "u1"},
    {"given": ["p3", "nothing"], "placement": "product"},
    {"user": "u2", "where": CHEAP, "exclude_seen": True, "pin": {"p4": 1}},
    {"boost": [{"where": CHEAP, "by": 1.1}, {"where": {"price": 7}, "by": 0.5}], "category": ["c0", "c1"]},
    {"user": "u3", "among": ["p1", "new", "p2", "p3", "p40"], "keep_unknown": True},
]


def priced(**options):
    items = [item | {"price": n} for n, item in enumerate(products(60))]
    return Recommender(items, seed=0, clock=Clock(1.8e9), **options)


def with_orders(shop):
    rng = np.random.default_rng(0)
    lines = ((n // 3, rng.integers(10) * 6 + n // 3 % 6) for n in range(1500))
    shop.observe(
        [{"user": f"u{n % 60}", "order": n, "item": f"p{item}", "kind": "purchase"} for n, item in lines]
    )
    return shop


@pytest.fixture(scope="module")
def shop():
    return with_orders(priced())


@pytest.mark.parametrize("request_", REQUESTS)
@pytest.mark.parametrize("per_cluster", [None, 2])
def test_every_slot_of_a_long_list_has_the_probability_that_was_given(shop, request_, per_cluster):
    shop.configure(per_cluster=per_cluster)
    choice = shop.choose({"device": "phone"}, 40, **request_)
    again = [
        shop.probability({"device": "phone"}, item, after=choice.items[:slot], **request_)
        for slot, item in enumerate(choice.items)
    ]
    shop.configure(per_cluster=None)
    assert len(set(choice.items)) == len(choice.items) > 4
    assert again == pytest.approx(choice.probabilities)


@pytest.mark.parametrize("request_", REQUESTS)
def test_frequencies_match_probabilities(shop, request_):
    counts = Counter(shop.recommend_many([None] * 1000, 2, **request_).items[:, 0])
    expected = chances(shop, None, **request_)
    assert sum(expected.values()) == pytest.approx(1)
    for item, chance in expected.items():
        fewest, most = binom.interval(1 - 1e-6, 1000, min(chance, 1))
        assert fewest <= counts[item] <= most


@pytest.mark.parametrize("request_", REQUESTS)
def test_an_explanation_adds_up_to_the_score_in_the_list(shop, request_):
    choice = shop.choose(None, 3, **request_)
    why = shop.explain(None, choice.items[0], **request_)
    assert why.score == pytest.approx(choice.scores[0], rel=1e-3)


@pytest.mark.parametrize("policy", ["adaptive", "olcr", "uniform"])
def test_a_pin_holds_its_slot_only_if_it_may_be_shown(policy):
    shop = priced(policy=policy)
    shop.set_available(["p2"], False)
    decision = shop.recommend(k=5, pin={"p1": 3, "p2": 0, "p50": 1, "gone": 2}, where=CHEAP)
    assert (decision.items[3], decision.probabilities[3], len(set(decision.items))) == ("p1", 1, 5)
    assert not {"p2", "p50", "gone"} & set(decision.items)
    assert shop.probability(None, "p1", pin={"p1": 3}) == 0
    assert shop.recommend(k=5, among=["p1", "p3"], pin={"p1": 4}).items == ["p3", "p1"]


def test_unknown_ids_keep_their_places_and_take_rewards(shop):
    decision = shop.recommend(k=9, among=["p1", "new", "p2", "newer"], keep_unknown=True, pin={"p2": 1})
    assert decision.items == ["p1", "p2", "new", "newer"]
    assert (decision.probabilities, decision.scores[2]) == (pytest.approx([1] * 4), None)
    assert shop.reward(decision.id, "new") == "recorded"
    shop.discard(decision.id)


def test_a_boost_multiplies_worth_when_choosing_and_leaves_scores_alone():
    shop, rates = priced(), np.r_[0.4, 0.2, [0.05] * 58]
    items = np.tile(np.arange(60), 200)
    shop.learn(None, [f"p{n}" for n in items], np.random.default_rng(0).random(len(items)) < rates[items])

    def top(price, by):
        boost = [{"where": {"price": price}, "by": by}]
        return Counter(shop.recommend_many([None] * 50, boost=boost).items[:, 0]).most_common(1)[0][0]

    assert [top(1, 1.2), top(1, 4), top(33, 100), top(0, 0.1)] == ["p0", "p1", "p33", "p1"]
    assert shop.explain(None, "p1", boost={"where": CHEAP, "by": 9}).score == pytest.approx(0.2, abs=0.06)


def test_each_placement_learns_its_own_rate_slots_and_best_item():
    shop, rng = Recommender(list("abcd"), seed=0), np.random.default_rng(0)
    rates = {"home": [0.1, 0.02, 0.02, 0.02], "basket": [0.3, 0.3, 0.3, 0.7]}
    attention = {"home": [1, 1], "basket": [1, 0.2]}
    for placement in [*rates] * 1500:
        decision = shop.recommend(k=2, placement=placement)
        chance = [rates[placement]["abcd".index(item)] for item in decision.items] * np.array(
            attention[placement]
        )
        shop.finish(decision.id, dict(zip(decision.items, rng.random(2) < chance, strict=True)))
    for placement, best in ("home", "a"), ("basket", "d"):
        assert shop.probability(None, best, placement=placement) > 0.6
        assert shop.explain(None, best, placement=placement).score == pytest.approx(
            max(rates[placement]), rel=0.3
        )


def test_the_holdout_is_sticky_and_follows_the_account():
    shop = priced(holdout=0.3, policy="uniform")
    groups = {user: shop.recommend(user=user).holdout for user in map(str, range(400))}
    again = Recommender.from_bytes(shop.to_bytes())
    again.configure(holdout=0.3)
    assert groups == {user: again.recommend(user=user).holdout for user in groups}
    assert 90 < sum(groups.values()) < 150
    held, free = (next(user for user in groups if groups[user] is group) for group in (True, False))
    decision = shop.recommend(k=2, user=held, fallback=["p50", "gone", "p1", "p2", "p3"], where=CHEAP)
    assert (decision.items, decision.probabilities, decision.scores) == (["p1", "p2"], [1, 1], [None, None])
    assert shop.probability(None, "p2", after=["p1"], user=held, fallback=["p1", "p2"]) == 1
    shop.merge_users(free, held)
    assert shop.recommend(user=free).holdout


def test_a_batch_takes_a_user_for_each_row(shop):
    lists = shop.recommend_many(k=3, user=["u0", "u1"], among=["p0", "p1", "p6", "p7"], exclude_seen=False)
    assert [int(row[0][1:]) % 6 for row in lists.items] == [0, 1]
    with pytest.raises(BandwoodError, match="2 users but 3 contexts"):
        shop.recommend_many([None] * 3, user=["u0", "u1"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"usr": "u1"}, "usr is not part of a request"),
        ({"user": 1.5}, "user is 1.5"),
        ({"user": "a\0b"}, "user is"),
        ({"placement": "x" * 101}, "1 to 100 characters"),
        ({"given": ["p1"] * 1001}, "limit is 1,000"),
        ({"pin": ["p1"]}, "pin is"),
        ({"pin": {"p1": 0, "p2": 0}}, "two items for one slot"),
        ({"pin": {"p1": 3}}, "slots 0 to 2"),
        ({"pin": {"p1": -1}}, "slot of pin 'p1'"),
        ({"boost": [{"where": CHEAP}]}, "a boost is"),
        ({"boost": [{"where": CHEAP, "by": 0}]}, "a boost is by 0"),
        ({"boost": [{"where": {"prize": 1}, "by": 2}]}, "prize"),
        ({"where": "price < 5"}, "give a dict"),
        ({"exclude_seen": 3}, "exclude_seen is 3"),
        ({"keep_unknown": True}, "goes with among"),
        ({"fields": ["prize"]}, "prize"),
    ],
)
def test_a_bad_request_names_its_cause_and_changes_nothing(shop, options, message):
    before = shop.to_bytes()
    with pytest.raises(BandwoodError, match=message):
        shop.recommend(k=3, **options)
    assert shop.to_bytes() == before
