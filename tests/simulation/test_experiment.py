import numpy as np
import pytest

from bandwood import Recommender
from bandwood.catalog.layers import cluster_of, layer
from bandwood.policies import OLCR, UCB1, Uniform
from bandwood.simulation.experiment import PaperExperiment, Regret, mean_and_margin
from bandwood.simulation.studies import THEOREM, bound_exponent, gain, growth_exponents
from bandwood.simulation.worlds import TreeWorld, best_cluster


@pytest.mark.parametrize("depth", [0, 4, 6, 8])
def test_the_catalogs_layers_are_the_worlds_and_obey_the_exponential_metric(depth):
    world = TreeWorld(3)
    catalog = Recommender(world.items, policy="olcr").catalog
    cluster = cluster_of(catalog.tree, layer(catalog.tree, depth))[[catalog.leaf[str(n)] for n in range(256)]]
    _, means = world.visits(np.random.default_rng(0), 300)
    members = [means[:, cluster == number] for number in range(2**depth)]
    assert max(np.ptp(inside, axis=1).max() for inside in members) < TreeWorld.BASE**depth
    best = np.max([inside.mean(axis=1) for inside in members], axis=0)
    assert best_cluster(means, depth) == pytest.approx(best, abs=1e-6)


def test_regret_tells_a_contextual_learner_from_blind_ones():
    policies = [OLCR(depth=2), UCB1(depth=2), UCB1(depth=0), Uniform()]
    olcr, ucb1, single, uniform = PaperExperiment(seeds=[1, 2], rounds=6000, batch=50, jobs=1).regrets(
        policies
    )
    assert (gain(olcr, ucb1) > 0.2).all()
    assert (olcr.to_item[:, -1] > olcr.to_cluster[:, -1]).all()
    assert abs(single.to_cluster[:, -1]).max() < 50
    assert single.to_item[:, -1] == pytest.approx(uniform.to_item[:, -1], rel=0.04)


def test_an_interval_is_students():
    assert mean_and_margin(np.array([1.0, 2, 3, 4, 5])) == pytest.approx((3, 2.776 * 0.5**0.5), rel=1e-3)


def test_exponents():
    rounds = np.arange(1, 101) * 1000
    planted = np.array([3 * rounds**0.5, rounds**0.9])
    assert growth_exponents(Regret(rounds, planted, planted)) == pytest.approx([0.5, 0.9])
    assert bound_exponent(THEOREM.alpha, THEOREM.beta, 2) == pytest.approx(4 / 5)
