import numpy as np
import pytest

from bandwood.evaluation.features import whitened
from bandwood.evaluation.rewards import predict_along
from bandwood.evaluation.variation import measure_variation
from benchmarks import simulated_logs as simulated


def prepared(rows, *, tree="half useful", logger="uniform"):
    rng = np.random.default_rng(0)
    world = simulated.new_world(rng, 100, 0.2, tree)
    log = simulated.new_log(rng, world, rows, logger)
    features, (catalog, layers, _) = whitened(log.rows.contexts), world.shop
    evening = 0.01 / log.rows.probabilities
    variation = measure_variation(
        catalog.tree, layers, features, log.rows.items, log.rows.payoffs, evening, np.ones(rows)
    )
    return world, log, features, variation


@pytest.mark.parametrize("logger", ["uniform", "learning"])
@pytest.mark.parametrize("tree", ["useful", "useless"])
def test_the_measured_variances_are_the_planted_ones(tree, logger):
    world, _, _, variation = prepared(400_000, tree=tree, logger=logger)
    shelves, total = simulated.shelf_rates(world.rates), world.rates.var(axis=1).mean()
    assert variation.explained[1] == pytest.approx(shelves.var(axis=1).mean(), abs=total / 8)
    assert variation.left[1] == pytest.approx((world.rates - shelves).var(), abs=total / 8)


def test_the_filter_matches_its_naive_twin():
    world, log, features, variation = prepared(2000)
    layers, items, payoffs = world.shop.layers, log.rows.items, log.rows.payoffs
    drawn = np.roll(items, 1)
    means, variances = np.zeros((2, layers.shape[1], features.shape[1]))
    variances[0] = payoffs.var() * np.where(np.arange(features.shape[1]), 0.01, 1000)
    for depth in (1, 2):
        variances[layers[depth, world.shop.leaves]] = (
            variation.between[depth] - variation.between[depth - 1]
        ).clip(0)
    naive = []
    for context, item, other, payoff in zip(features, items, drawn, payoffs, strict=True):
        path = layers[:, item]
        naive.append([(means[path] @ context).sum(), (means[layers[:, other]] @ context).sum()])
        gain = variances[path] * context / ((variances[path] @ context**2).sum() + payoffs.var())
        means[path] += gain * (payoff - naive[-1][0])
        variances[path] *= 1 - gain * context
    found = predict_along(layers, variation, features, items, drawn, payoffs)
    assert np.transpose(found) == pytest.approx(np.clip(naive, 0, 1), abs=1e-3)


def test_a_prediction_depends_on_no_payoff_from_its_own_row_on():
    world, log, features, variation = prepared(2000)
    items, payoffs = log.rows.items, log.rows.payoffs
    shuffled = np.concatenate([payoffs[:1000], np.random.default_rng(0).permutation(payoffs[1000:])])
    first = np.flatnonzero(shuffled != payoffs)[0]
    one, other = (
        predict_along(world.shop.layers, variation, features, items, items, y)[0] for y in (payoffs, shuffled)
    )
    assert one[: first + 1] == pytest.approx(other[: first + 1])
    assert one[first + 1] != pytest.approx(other[first + 1])


def test_the_model_learns_most_of_what_there_is():
    world, log, features, variation = prepared(100_000)
    items = log.rows.items
    predicted, _ = predict_along(world.shop.layers, variation, features, items, items, log.rows.payoffs)
    order = np.argsort(world.shop.leaves)
    truth = world.rates[log.segments, order[np.searchsorted(world.shop.leaves[order], items)]]
    assert np.mean((predicted - truth)[-10_000:] ** 2) < truth.var() / 5
