"""The posterior's update, the ball and the search, each against a slow and obvious twin."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from bandwood.catalog import Catalog
from bandwood.catalog.allowed import EVERYTHING
from bandwood.policies import Adaptive
from bandwood.policies.adaptive.learner import AdaptiveLearner
from bandwood.policies.adaptive.model.features import transform_all
from bandwood.policies.adaptive.model.likelihood import match_moments
from bandwood.policies.adaptive.model.posterior import INTERCEPT, NO_BLOCK


def teach(learner, contexts, items, payoffs):
    for start in range(0, len(items), 64):
        part = slice(start, start + 64)
        learner.learn(contexts[part], items[part], payoffs[part], np.zeros(len(items[part]), np.int32))
        learner = learner if learner.until_refit() else learner.refitted()
    return learner


def leaves_of(catalog):
    return np.array([catalog.leaf[str(n)] for n in range(len(catalog))], np.int32)


def traffic(catalog, rng, count, width=2):
    """Each item's log-odds are linear in the context."""
    leaves = leaves_of(catalog)
    contexts, rows = rng.normal(size=(count, width)).astype(np.float32), rng.integers(len(leaves), size=count)
    tastes = np.random.default_rng(0).normal(size=(len(leaves), width + 1))
    log_odds = (tastes[rows] * np.c_[np.ones(count), contexts]).sum(axis=1)
    return contexts, leaves[rows], (rng.logistic(size=count) < log_odds).astype(float)


@pytest.fixture
def catalog():
    items = [{"id": n, "category": f"c{n % 2} > d{n % 4}", "embedding": [n % 3, n % 5]} for n in range(8)]
    return Catalog.build(items, branching=8, seed=0)


def test_each_term_takes_the_step_of_a_kalman_filter_without_covariances_between_terms(catalog):
    rng = np.random.default_rng(1)
    fitted = teach(Adaptive(ball=False).start(catalog.tree, 0), *traffic(catalog, rng, 2048)).fitted
    parts = fitted.parts._replace(drift=fitted.parts.drift._replace(rate=0.0))
    learner, posterior = AdaptiveLearner(replace(fitted, parts=parts)), parts.posterior
    contexts, items, payoffs = traffic(catalog, rng, 1)
    features, shared = transform_all(parts.basis, contexts)[0][0], posterior.shared
    blocks = posterior.nodes["block"][catalog.path(items[0])]
    assert (blocks != NO_BLOCK).all() and len(shared.mean)
    terms = [(posterior.blocks.mean[block], posterior.blocks.covariance[block], features) for block in blocks]
    pairs = features[shared.features] * catalog.tree.centre[items[0], shared.axes]
    terms += [(shared.mean, shared.covariance, pairs)]
    terms += [
        (posterior.slots[row, :1], posterior.slots[row, 1:, None], np.ones(1)) for row in (0, INTERCEPT)
    ]
    totals = np.sum([(mean @ x, x @ covariance @ x) for mean, covariance, x in terms], axis=0)
    _, slope, curvature = match_moments(*totals, payoffs[0])
    expected = [(m + slope * c @ x, c - curvature * np.outer(c @ x, c @ x)) for m, c, x in terms]
    before = [(mean.copy(), covariance.copy()) for mean, covariance, _ in terms]
    learner.learn(contexts, items, payoffs, np.zeros(1, np.int32))
    for found, right, old in zip(terms, expected, before, strict=True):
        for part in 0, 1:
            assert_allclose(found[part] - old[part], right[part] - old[part], rtol=0.01, atol=3e-7)


def test_an_items_variance_is_that_of_all_its_terms(catalog):
    rng = np.random.default_rng(1)
    learner = teach(Adaptive(ball=False).start(catalog.tree, 0), *traffic(catalog, rng, 2048))
    (basis, posterior, *_), (contexts, items, _) = learner.fitted.parts, traffic(catalog, rng, 1)
    features, shared = transform_all(basis, contexts)[0][0], posterior.shared
    pairs = features[shared.features] * catalog.tree.centre[items[0], shared.axes]
    blocks = posterior.nodes["block"][catalog.path(items[0])]
    mean = posterior.blocks.mean[blocks].sum(axis=0) @ features + shared.mean @ pairs
    variance = features @ posterior.blocks.covariance[blocks[1:]].sum(axis=0) @ features
    right = mean + posterior.slots[[0, INTERCEPT], 0].sum(), variance + pairs @ shared.covariance @ pairs
    assert np.ravel(learner.log_odds(contexts, items)) == pytest.approx(right, abs=2e-3)


def test_carrying_to_new_features_or_a_new_tree_keeps_the_predictions(catalog):
    rng = np.random.default_rng(2)
    learner = teach(Adaptive(ball=False).start(catalog.tree, 0), *traffic(catalog, rng, 4000))
    learner.forget(500)  # so that nothing can be replayed
    contexts, items, _ = traffic(catalog, rng, 300)
    before = learner.expect(contexts, items)
    assert before.std() > 0.2
    assert np.abs(learner.refitted().expect(contexts, items) - before).mean() < 0.02
    learner.follow(catalog.tree, catalog.remove(["7"]))
    rebuilt, moved = catalog.rebuilt()
    kept = moved[items] >= 0
    after = learner.regrown(rebuilt.tree, moved).expect(contexts[kept], moved[items[kept]])
    assert np.abs(after - before[kept]).mean() < 0.02


def test_the_ball_corrects_by_what_the_same_context_paid(catalog):
    rng = np.random.default_rng(3)
    visitors, items, _ = traffic(catalog, rng, 3000)
    visits, likes = np.arange(3000) % 60, rng.random((60, len(catalog.tree.kind))) < 0.4
    learner = teach(Adaptive().start(catalog.tree, 0), visitors[visits], items, likes[visits, items] * 1.0)
    learner.fitted.parts.ball.strengths[:] = 0, 0, 30
    for row in range(40):
        shows = np.count_nonzero((visits == row) & (items == items[row]))
        parts = learner.explain(visitors[[row]], items[row])
        modelled = sum(parts.values()) - parts["similar contexts"]
        trust = 30 * modelled * (1 - modelled)
        blend = (modelled + trust * shows * likes[row, items[row]]) / (1 + trust * shows)
        assert sum(parts.values()) == pytest.approx(blend, abs=0.015)


@pytest.mark.parametrize("width", [0, 3])
def test_the_search_finds_what_scoring_every_item_finds(width):
    rng = np.random.default_rng(4)
    features, weights = rng.normal(size=(3000, 4)), rng.normal(size=(width + 1, 4)) / 3
    items = [{"id": n, "embedding": list(row)} for n, row in enumerate(features)]
    catalog = Catalog.build(items, branching=8, seed=0)
    leaves, rows = leaves_of(catalog), rng.integers(3000, size=8000)
    contexts = rng.normal(size=(8000, width)).astype(np.float32)
    payoffs = rng.logistic(size=8000) < (np.c_[np.ones(8000), contexts] @ weights * features[rows]).sum(1) - 2
    learner = teach(Adaptive().start(catalog.tree, 0), contexts, leaves[rows], payoffs * 1.0)
    menu, shares = learner.menu(contexts[:20], EVERYTHING), []
    for row in range(20):
        scores = learner.expect(contexts[[row] * 3000], leaves)
        shares.append(np.nanmax(menu.scores[menu.starts[row] : menu.starts[row + 1]]) / scores.max())
    assert np.diff(menu.starts).max() < 40
    assert np.mean(shares) > 0.95
