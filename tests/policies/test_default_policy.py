"""Situations in which the default policy, with no settings, must come to choose well."""

import numpy as np
import polars as pl
import pytest

from bandwood import BandwoodError, Recommender
from bandwood.policies import Adaptive

ITEMS = [str(n) for n in range(10)]
BATCH = 100


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def play(shop, rng, contexts, rates):
    """`rates` has a click rate for each item, or a row of them for each context."""
    rates = np.broadcast_to(rates, (len(contexts), np.shape(rates)[-1]))
    for start in range(0, len(contexts), BATCH):
        part = contexts[start : start + BATCH]
        items = shop.recommend_many(part).items[:, 0]
        chances = rates[start + np.arange(len(part)), items.astype(int)]
        shop.learn(part, items, rng.random(len(part)) < chances)


def nobody(count):
    return np.zeros((count, 0))


def favouring(favourites):
    """Each context clicks its favourite item six times as often as the others."""
    return np.where(np.arange(len(ITEMS)) == np.reshape(favourites, (-1, 1)), 0.3, 0.05)


def share(shop, contexts, favourites):
    return np.mean(shop.recommend_many(contexts).items[:, 0].astype(int) == favourites)


def test_a_better_item_added_after_20_000_events_comes_to_lead(rng):
    shop, rates = Recommender(list(range(50)), seed=0), np.r_[np.linspace(0.02, 0.1, 50), 0.3]
    play(shop, rng, nobody(20_000), rates)
    shop.add_items([50])
    play(shop, rng, nobody(5000), rates)
    assert shop.probability(None, 50) > 0.5


def test_two_segments_at_four_against_three_percent_each_get_their_item(rng):
    shop, segments = Recommender(["0", "1"], seed=0), rng.integers(2, size=60_000)
    contexts = [{"segment": "ab"[segment]} for segment in segments]
    rates, looks = np.array([[0.04, 0.03], [0.03, 0.04]])[segments], []
    for part in (slice(start, start + 3000) for start in range(0, 60_000, 3000)):
        play(shop, rng, contexts[part], rates[part])
        looks.append([shop.probability({"segment": "a"}, 0), shop.probability({"segment": "b"}, 1)])
    # Now and then the other item is tried again.
    assert np.mean(looks[10:], axis=0).min() > 0.7


def test_it_follows_when_best_and_worst_swap_after_50_000_events(rng):
    shop, rates = Recommender(ITEMS, seed=0), np.r_[0.2, [0.08] * 8, 0.02]
    play(shop, rng, nobody(50_000), rates)
    assert shop.probability(None, 0) > 0.5
    play(shop, rng, nobody(30_000), rates[::-1])
    assert shop.probability(None, 9) > 0.5


def test_outliers_scales_and_constants_do_not_drown_a_field(rng):
    shop, sides = Recommender(ITEMS, seed=0), rng.integers(2, size=6000)
    contexts = pl.DataFrame(
        {
            "tiny": (sides + 0.3 * rng.random(len(sides))) * 1e-6,
            "huge": rng.normal(size=len(sides)) * 1e6,
            "wild": np.where(rng.random(len(sides)) < 0.02, 1e200, rng.normal(size=len(sides))),
            "constant": np.ones(len(sides)),
        }
    ).to_dicts()
    play(shop, rng, contexts, favouring(sides))
    assert share(shop, contexts[:500], sides[:500]) > 0.7
    assert np.isfinite(shop.recommend_many(contexts[:500], 10).scores).all()


@pytest.mark.parametrize("newcomer", [{"device": "tv"}, {"device": "phone", "member": 1.0}])
def test_a_label_or_field_first_seen_after_50_000_events_comes_to_be_used(rng, newcomer):
    shop, regular = Recommender(ITEMS, seed=0), {"device": "phone", "member": 0.0}
    play(shop, rng, [{"device": "phone"}, {"device": "desk"}] * 25_000, favouring(0))
    regular = {name: regular[name] for name in newcomer}
    play(shop, rng, [regular, newcomer] * 10_000, favouring([0, 1] * 10_000))
    assert shop.probability(regular, 0) > 0.5
    assert shop.probability(newcomer, 1) > 0.5


def test_a_new_value_on_every_request_does_not_drown_a_field(rng):
    shop, sides = Recommender(ITEMS, seed=0), rng.integers(2, size=6500)
    contexts = [{"request": f"r{n}", "serial": n, "side": "ab"[side]} for n, side in enumerate(sides)]
    play(shop, rng, contexts[:6000], favouring(sides[:6000]))
    assert shop.encoder.width == 3
    assert share(shop, contexts[6000:], sides[6000:]) > 0.7


def test_a_million_near_duplicates_leave_it_calibrated_and_no_larger(rng):
    shop, rates, sizes = Recommender(ITEMS[:3], seed=0), np.array([0.05, 0.1, 0.3]), []
    for _ in range(2):
        items = rng.integers(3, size=500_000)
        contexts = 1 + 1e-6 * rng.normal(size=(len(items), 2))
        shop.learn(contexts, np.array(ITEMS, object)[items], rng.random(len(items)) < rates[items])
        sizes.append(len(shop.to_bytes()))
    scores = [np.mean([shop.explain(context, item).score for context in contexts[:50]]) for item in range(3)]
    assert scores == pytest.approx(rates, abs=0.02)
    assert sizes[1] < 1.05 * sizes[0]


def test_every_item_keeps_its_share_of_the_spread(rng):
    for policy, spread in (Adaptive(), 0.0005), (Adaptive(spread=0.1), 0.1):
        shop = Recommender(ITEMS, policy=policy, seed=0)
        play(shop, rng, nobody(5000), favouring(0))
        assert min(shop.probability(None, item) for item in ITEMS) == pytest.approx(spread / 10, rel=0.01)


def test_an_item_is_not_punished_for_its_slot(rng):
    """Item 1 is the better, but the old system nearly always put it in a slot with a fifth of the clicks."""
    shop, swapped = Recommender(ITEMS[:2], seed=0), rng.random(10_000) < 0.1
    items = np.c_[swapped, ~swapped].astype(int)
    clicks = rng.random(items.shape) < np.array([0.1, 0.15])[items] * [1, 0.2]
    shop.learn(None, items.ravel(), clicks.ravel(), positions=[0, 1] * len(items))
    assert [shop.explain(None, item).score for item in (0, 1)] == pytest.approx([0.1, 0.15], abs=0.025)


def test_a_new_item_borrows_from_its_relatives_at_once(rng):
    shop = Recommender([{"id": n, "category": "ab"[n % 2]} for n in range(20)], seed=0)
    items = rng.integers(20, size=5000)
    shop.learn(None, items, rng.random(5000) < np.where(items % 2, 0.4, 0.05))
    shop.add_items([{"id": "new a", "category": "a"}, {"id": "new b", "category": "b"}])
    poor, rich = (shop.explain(None, item) for item in ("new a", "new b"))
    assert (poor.score, rich.score) == pytest.approx((0.05, 0.4), abs=0.07)
    assert rich.parts["itself"] == 0 < rich.parts["its clusters"]


def test_a_half_life_halves_the_weight_of_old_events(rng):
    """The rates swap, so the total shows no slump. The ball would follow the swap by itself."""
    gaps, rounds = [], np.arange(11_000)
    clicks = rounds[:, None] % 10 < np.where(rounds[:, None] < 10_000, [5, 3], [3, 5])
    for half_life in None, 1000:
        shop = Recommender(["a", "b"], policy=Adaptive(half_life=half_life, ball=False), seed=0)
        shop.learn(None, ["a", "b"] * len(rounds), clicks.ravel())
        gaps.append(shop.explain(None, "a").score - shop.explain(None, "b").score)
    assert gaps[0] > 0
    assert gaps[1] == pytest.approx(0.2 / 4 - 0.2 * 3 / 4, abs=0.025)


def test_one_telling_number_is_found_among_200(rng):
    shop, contexts = Recommender(ITEMS[:2], seed=0), rng.normal(size=(6500, 200))
    play(shop, rng, contexts[:6000], favouring(contexts[:6000, 77] > 0)[:, :2])
    assert share(shop, contexts[6000:], contexts[6000:, 77] > 0) > 0.75


def test_a_returning_visitor_gets_what_they_always_click(rng):
    shop, visitors, favourites = (
        Recommender(ITEMS, seed=0),
        rng.normal(size=(200, 6)),
        rng.integers(10, size=200),
    )
    visits = rng.integers(200, size=8000)
    play(shop, rng, visitors[visits], np.eye(10)[favourites[visits]])
    assert share(shop, visitors, favourites) > 0.95


@pytest.mark.parametrize("settings", [{"spread": 2}, {"spread": "much"}, {"half_life": 0}, {"ball": "no"}])
def test_a_bad_setting_is_named(settings):
    with pytest.raises(BandwoodError, match=next(iter(settings))):
        Adaptive(**settings)


def test_a_known_offset_is_not_credited_to_the_item(rng):
    """Both items are alike, but the second was always shown with two more log-odds of outside help."""
    shop = Recommender(ITEMS[:2], seed=0)
    learner, leaves = shop.learner, np.array([shop.catalog.leaf[item] for item in ITEMS[:2]], np.int32)
    contexts, offsets = np.zeros((64, 0), np.float32), np.tile([0.0, 2.0], 32)
    for _ in range(64):
        payoffs = 1.0 * (rng.logistic(size=64) < offsets - 1)
        learner.learn(contexts, np.tile(leaves, 32), payoffs, np.zeros(64, np.int32), offsets)
        learner = learner if learner.until_refit() else learner.refitted()
    means, variances = learner.log_odds(contexts[0], leaves)
    assert means == pytest.approx([-1, -1], abs=0.2)
    assert (variances < 0.05).all()
