"""Behaviour and feedback, each correcting the other."""

import numpy as np
import pytest
from scipy.special import expit

from bandwood import Recommender
from bandwood.policies.adaptive.history import EVENT
from bandwood.policies.adaptive.model.placements import (
    DISCOUNT,
    RATE,
    SHOWING,
    SLOTS,
    Placement,
    learn_list,
    placed,
)
from bandwood.simulation.customers import Customers, serve_customers
from bandwood.simulation.shop import Shop
from tests.recommender.shops import Clock

ITEMS = [f"p{n}" for n in range(30)]


def after_orders():
    """The lower an item's number, the more it sells."""
    shop, rng = Recommender(ITEMS, seed=0, clock=Clock(1.8e9)), np.random.default_rng(0)
    sold = rng.geometric(0.25, 600).clip(1, 30) - 1
    shop.observe([{"user": f"u{n}", "item": ITEMS[item], "kind": "purchase"} for n, item in enumerate(sold)])
    return shop


def test_both_together_earn_more_clicks_than_either_alone():
    customers = Customers(Shop(0), count=500)
    both, behaviour, feedback = (
        serve_customers(customers, 2000, 0, **options).clicks.mean()
        for options in ({}, {"feedback": False}, {"behaviour": False})
    )
    assert both > 1.15 * max(behaviour, feedback)


def test_exploration_does_not_spoil_day_one():
    lists = after_orders().recommend_many([None] * 200, 3).items
    assert np.isin(lists, ITEMS[:5]).mean() > 0.95


def test_an_item_that_never_sold_gets_its_turn_though_lists_cause_all_the_events():
    shop, rng = after_orders(), np.random.default_rng(1)
    for visit in range(2500):
        shop.clock.now += 60
        for item in shop.recommend(k=2, user=f"v{visit}").items:
            if rng.random() < (0.5 if item == "p29" else 0.05):
                shop.observe({"user": f"v{visit}", "item": item})
    assert shop.probability(None, "p29", user="new") > 0.8


def test_a_site_that_never_reports_clicks_keeps_its_best_sellers():
    shop = after_orders()
    for visit in range(1500):
        shop.clock.now += 60
        shop.recommend(k=3, user=f"v{visit}")
    assert np.isin(shop.recommend_many([None] * 200, 3).items, ITEMS[:6]).mean() > 0.9


def test_a_log_learned_after_the_orders_does_not_count_popularity_twice():
    shop, rng = after_orders(), np.random.default_rng(0)
    shop.learn(None, ITEMS * 300, rng.random(9000) < np.tile(np.r_[0.3, [0.1] * 29], 300))
    assert shop.explain(None, "p0").score == pytest.approx(0.3, abs=0.08)


def test_a_placement_takes_a_newton_step():
    rng, slots = np.random.default_rng(0), np.array([0, 2, 19], np.int32)
    affinities = np.linspace(2, -1, 20).tolist()
    (log_odds, payoffs), before = rng.random((2, 3)), Placement()
    for _ in range(3):
        rows = [(3, 0, slot, affinities[slot], np.nan, log_odds[at]) for at, slot in enumerate(slots)]
        table, events = placed(np.array(rows, SHOWING), [before]), np.zeros(3, EVENT)
        events["payoff"] = payoffs
        learn_list(table, events, 0, 3, True)
        after, offsets = Placement(table.weights[0], table.precision[0]), events["offset"]
        steps = np.arange(SLOTS - 1) < slots[:, None]
        features = np.c_[np.ones(3), np.take(affinities, slots), log_odds.mean() - log_odds, steps]
        expected = expit(log_odds + features @ before.weights)
        curvature = np.maximum(expected * (1 - expected), (payoffs - expected) ** 2 / 4)
        precision = before.precision + (features.T * curvature) @ features
        weights = before.weights + np.linalg.solve(precision, (payoffs - expected) @ features)
        weights[DISCOUNT] = max(weights[DISCOUNT], 0)
        np.testing.assert_allclose(after.weights, weights, atol=1e-4)
        features[:, [RATE, DISCOUNT]] = 0
        np.testing.assert_allclose(offsets, features @ before.weights, rtol=1e-6)
        before = after


def test_a_purchase_that_rewards_two_lists_does_not_make_the_policy_look_wise():
    """Which of its items a list sells is pure chance here, so the policy's differences are noise."""
    items, rng = [f"p{n}" for n in range(2000)], np.random.default_rng(0)
    shop = Recommender(items, seed=0, clock=Clock(1.8e9))
    shop.observe({"item": "p0"})
    for _ in range(400):
        among = rng.choice(items, 6, replace=False).tolist()
        for decision in [shop.recommend(k=6, among=among, placement=name) for name in ("home", "basket")]:
            shop.finish(decision.id, {among[0]: 1})
    assert shop.model.placements["basket"].weights[DISCOUNT] > 0.85


def test_behaviour_orders_rated_items_and_leaves_their_expected_ratings_alone():
    shop = Recommender(ITEMS, seed=0, reward_range=(1, 5), unrewarded="ignore")
    shop.observe([{"user": f"u{n}", "item": "p7"} for n in range(50)])
    shop.learn(None, ITEMS * 100, np.random.default_rng(0).integers(1, 6, 3000))
    decision = shop.recommend(k=3, user="new")
    assert decision.items[0] == "p7"
    assert decision.scores == pytest.approx([3] * 3, abs=0.5)
