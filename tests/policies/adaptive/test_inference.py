"""The posterior's update, the ball and the search, each against a slow and obvious twin."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from bandwood.catalog import Catalog
from bandwood.catalog.allowed import EVERYTHING
from bandwood.catalog.tree import ROOT
from bandwood.policies import Adaptive
from bandwood.policies.adaptive.fitting import refreshed
from bandwood.policies.adaptive.guard import new_guard, with_new_cells
from bandwood.policies.adaptive.learner import AdaptiveLearner
from bandwood.policies.adaptive.model.features import transform_all
from bandwood.policies.adaptive.model.likelihood import match_moments
from bandwood.policies.adaptive.model.posterior import (
    FIRST_INTERCEPT,
    NO_LEVEL,
    SIMILAR_ITEMS,
    add_nodes,
    untrained,
)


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


def untaught(catalog, rng, **settings):
    """A learner with features but no evidence and no drift, whose nodes get blocks at their first event."""
    policy = Adaptive(ball=False, learn_priors=False, **settings)
    fitted = teach(policy.start(catalog.tree, 0), *traffic(catalog, rng, 64)).fitted
    parts, known = fitted.parts, fitted.parts.posterior
    posterior = untrained(
        len(known.nodes), known.blocks.prior, known.blocks.power, known.shared.axis_variances
    )
    add_nodes(posterior, catalog.tree, clusters=True)
    posterior.nodes["squared_error"] = 1e6
    parts = parts._replace(posterior=posterior, drift=parts.drift._replace(rate=0.0))
    return AdaptiveLearner(replace(fitted, parts=parts, guard=with_new_cells(new_guard(), [0] * 128)))


@pytest.mark.parametrize(("shared", "tolerance"), [(False, 0.002), (True, 0.15)])
def test_the_means_are_those_of_one_kalman_filter_over_all_weights(catalog, shared, tolerance):
    """Exactly so for the tree. Between clusters and the shared model, some covariance is left out."""
    rng = np.random.default_rng(1)
    learner = untaught(catalog, rng, shared=shared)
    (basis, posterior, *_), (contexts, items, payoffs) = learner.fitted.parts, traffic(catalog, rng, 300)
    nodes, pairs = posterior.nodes[: posterior.totals["nodes"][0]], posterior.shared
    priors = np.c_[nodes["prior"], posterior.blocks.prior[nodes["level"], 1:]]
    covariance, rows = np.diag(np.r_[priors.ravel(), pairs.prior].astype(float)), []
    mean = np.zeros(len(covariance))
    for features, item, payoff in zip(transform_all(basis, contexts)[0], items, payoffs, strict=True):
        by_node = np.outer(np.isin(range(len(nodes)), catalog.path(item)), features).ravel()
        rows.append(row := np.r_[by_node, features[pairs.features] * catalog.tree.centre[item, pairs.axes]])
        gain = covariance @ row
        _, slope, curvature = match_moments(FIRST_INTERCEPT + mean @ row, gain @ row, payoff)
        mean, covariance = mean + slope * gain, covariance - curvature * np.outer(gain, gain)
    learner.learn(contexts, items, payoffs, np.zeros(len(items), np.int32))
    refreshed(learner.fitted)
    found = [learner.log_odds(contexts[row], items[[row]])[0][0] for row in range(len(items))]
    assert np.std(rows @ mean) > 0.5
    assert np.abs(found - (FIRST_INTERCEPT + rows @ mean)).mean() < tolerance


def test_an_item_that_is_well_known_stays_put_while_its_cluster_learns(catalog):
    leaves, rng = leaves_of(catalog), np.random.default_rng(1)
    learner, nowhere = untaught(catalog, rng), np.zeros((5000, 2), np.float32)
    learner.learn(nowhere, leaves[[0] * 5000], rng.random(5000) < 0.3, np.zeros(5000, np.int32))
    before = learner.expect(nowhere[:2], leaves[[0, 2]])
    learner.learn(nowhere, leaves[[4, 6] * 2500], rng.random(5000) < 0.05, np.zeros(5000, np.int32))
    known, untried = learner.expect(nowhere[:2], leaves[[0, 2]]) / before
    assert known == pytest.approx(1, abs=0.03)
    assert untried < 0.6


def test_a_shortlist_is_the_given_items_and_then_the_other_finds(catalog):
    rng = np.random.default_rng(1)
    learner = teach(Adaptive().start(catalog.tree, 0), *traffic(catalog, rng, 500))
    contexts, _, _ = traffic(catalog, rng, 1)
    given = leaves_of(catalog)[[5, 2]]
    items, *moments = learner.shortlist(contexts[0], EVERYTHING, given)
    assert list(items[:2]) == list(given) and sorted(items) == sorted(leaves_of(catalog))
    assert_allclose(moments, learner.log_odds(contexts[0], items))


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


def test_a_deep_cluster_has_no_offset_but_keeps_one_that_it_has_learned():
    """Models of format 1 had offsets at every depth."""
    rng = np.random.default_rng(0)
    catalog = Catalog.build([{"id": n, "embedding": [n, 0]} for n in range(64)], branching=4, seed=0)
    learner = Adaptive(ball=False, shared=False).start(catalog.tree, 0)
    leaves, parent, nodes = leaves_of(catalog), catalog.tree.parent, learner.fitted.parts.posterior.nodes
    deep = parent[leaves[0]]
    assert parent[deep] != ROOT and nodes["level"][deep] == NO_LEVEL
    nodes[["level", "prior", "variance", "mean", "standalone"]][deep] = SIMILAR_ITEMS, 0.02, 0.001, 1, 1
    nowhere = np.zeros((50, 0), np.float32)
    learner.learn(nowhere, leaves[[63] * 50], rng.random(50) < 0.1, np.zeros(50, np.int32))
    learner.forget(10)  # so that nothing can be replayed
    before = learner.expect(nowhere[:1], leaves[:1])
    assert learner.refitted().expect(nowhere[:1], leaves[:1]) == pytest.approx(before, rel=0.1)
