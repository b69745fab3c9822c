"""Each kind of exploration, in a situation where the others do not stand in for it."""

import numpy as np

from bandwood import Recommender
from bandwood.policies import Adaptive


def test_the_upper_bound_favours_the_less_known_of_two_items_that_pay_alike():
    shop = Recommender(["known", "less known"], policy=Adaptive(ball=False, learn_priors=False), seed=0)
    items = np.where(np.arange(20_000) % 201 == 0, "less known", "known")
    clicks = np.zeros(20_000)
    for item in "known", "less known":
        clicks[np.flatnonzero(items == item)[1::2]] = 1
    clicks[np.flatnonzero(items == "less known")[1:5:2]] = 0
    shop.learn(None, items, clicks)
    assert shop.explain(None, "less known").score < shop.explain(None, "known").score
    assert shop.probability(None, "less known") > 0.9


def test_tail_exploration_tries_items_that_the_upper_bound_has_given_up():
    rng, shop = np.random.default_rng(0), Recommender(list(range(300)), policy=Adaptive(spread=0), seed=0)
    items = np.r_[np.arange(1, 200).repeat(10), np.zeros(500, int)]
    shop.learn(rng.random((len(items), 1)), items, (items == 0) & (rng.random(len(items)) < 0.9))
    shown = shop.recommend_many(rng.random((4000, 1))).items[:, 0].astype(int)
    assert 0.05 < np.mean(shown >= 200) < 0.3
    assert len(set(shown[shown >= 200])) > 50
    assert np.mean(shown == 0) > 0.7


def test_an_item_with_unusual_features_is_less_known_from_the_start():
    features = np.r_[np.random.default_rng(0).normal(size=(600, 4)), [[6, 0, 0, 0]]]
    shop = Recommender([{"id": n, "embedding": list(row)} for n, row in enumerate(features)], seed=0)
    priors = shop.learner.fitted.parts.posterior.nodes["prior"][
        [shop.catalog.leaf[str(n)] for n in range(601)]
    ]
    assert priors[-1] > 4 * np.median(priors)


def test_one_much_shown_item_does_not_set_the_score_of_untried_ones_like_it():
    rng, sides = np.random.default_rng(0), np.arange(300) % 2
    catalog = [{"id": n, "embedding": [side + 0.01 * rng.random()]} for n, side in enumerate(sides)]
    shop = Recommender(catalog, policy=Adaptive(ball=False, tree=False), seed=0)
    items = np.r_[np.zeros(6000, int), rng.integers(1, 200, 2192)]
    shop.learn(None, items, rng.random(len(items)) < np.where(items == 0, 0.5, 0.05))
    assert shop.explain(None, 298).score < 0.08


def test_the_later_slots_of_a_list_go_to_the_next_best_items_and_not_to_the_least_known():
    shop = Recommender(["best", "second", "poor"], policy=Adaptive(spread=0, ball=False), seed=0)
    rng = np.random.default_rng(0)
    chosen = rng.permutation(np.repeat([0, 1, 2], [5000, 5000, 60]))
    clicks = rng.random(len(chosen)) < np.array([0.6, 0.3, 0.05])[chosen]
    shop.learn(None, np.array(["best", "second", "poor"])[chosen], clicks)
    assert np.mean([shop.recommend(k=2).items[1] == "second" for _ in range(100)]) > 0.9


def test_items_that_are_nearly_tied_share_a_slot():
    shop = Recommender(["a", "b"], policy=Adaptive(spread=0, ball=False), seed=0)
    clicks = np.arange(4000) // 2 % 4 == 0
    clicks[[2, 4, 6]] = True
    shop.learn(None, ["a", "b"] * 2000, clicks)
    assert 0.1 < shop.probability(None, "b") < 0.5
