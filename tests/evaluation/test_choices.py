import itertools

import numpy as np
import pytest

from bandwood.catalog.allowed import allow
from bandwood.catalog.tree import NO_NODE, ROOT
from bandwood.evaluation.choices import read_choices
from benchmarks.simulated_logs import shop
from tests.evaluation.planted import same_menu


def choices_for(items, nodes, weights, *, position=0, spread=0.0, **filters):
    (catalog, layers, _), rng = shop(100), np.random.default_rng(0)
    menu = same_menu(nodes, weights, rows=len(items), spread=spread)
    allowed, draws = allow(catalog.tree, **filters), rng.random((len(items), position + 1))
    return read_choices(catalog.tree, layers, allowed, menu, np.array(items, np.int32), draws)


def test_a_cluster_s_chance_is_shared_among_its_allowed_items():
    leaves = shop(100).leaves
    found = choices_for(leaves[[0, 1, 2, 50]], leaves[[0]], [1], exclude=leaves[2:7])
    assert found.chances == pytest.approx(
        np.array([[1 / 95, 1 / 5, 1], [1 / 95, 1 / 5, 0], [0, 0, 0], [1 / 95, 0, 0]])
    )
    assert (found.drawn == leaves[0]).all()


def test_later_positions_use_both_sets_of_weights():
    (catalog, layers, leaves), rng = shop(100), np.random.default_rng(0)
    menu = same_menu(leaves[:3], [1000, 10, 1], rows=5000)
    menu = menu._replace(tail_log_weights=np.tile(np.log([1000, 1, 10]), 5000), tail_share=0.5)
    draws = rng.random((5000, 2))
    found = read_choices(catalog.tree, layers, allow(catalog.tree), menu, leaves[1].repeat(5000), draws)
    assert found.chances[:, -1].mean() == pytest.approx(0.5, abs=0.02)


def test_an_unknown_item_has_no_chance():
    assert not choices_for([NO_NODE], [ROOT], [1]).chances.any()


def test_a_uniform_policy_has_exactly_the_same_chances_in_every_position():
    assert choices_for(shop(100).leaves, [ROOT], [1], position=2).chances == pytest.approx(1 / 100)


def test_a_position_past_the_allowed_items_stays_empty():
    leaves = shop(100).leaves
    found = choices_for(leaves[:1], [ROOT], [1], position=2, among=leaves[:2])
    assert not found.chances.any()
    assert found.drawn[0] == NO_NODE


@pytest.mark.parametrize("position", [1, 2])
def test_later_positions_average_to_the_chance_summed_over_all_lists(position):
    leaves, weights, spread = shop(100).leaves[[0, 1, 20, 30]], [8, 4, 1, 1], 0.2
    naive = np.zeros(4)
    for order in itertools.permutations(range(4), position + 1):
        chance, left = 1.0, set(range(4))
        for item in order:
            chance *= spread / len(left) + (1 - spread) * weights[item] / sum(weights[i] for i in left)
            left.remove(item)
        naive[order[-1]] += chance
    found = choices_for(leaves.repeat(5000), leaves, weights, position=position, spread=spread, among=leaves)
    assert found.chances[:, -1].reshape(4, -1).mean(axis=1) == pytest.approx(naive, abs=0.015)
    assert [(found.drawn == leaf).mean() for leaf in leaves] == pytest.approx(naive, abs=0.015)
