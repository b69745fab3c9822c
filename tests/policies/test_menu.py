"""Random trees, filters and menus, against sets and loops."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

from bandwood.catalog import Catalog
from bandwood.catalog.allowed import allow, count_under, without
from bandwood.catalog.tree import ITEM, ROOT
from bandwood.policies.menu import TIER, Menu, chances, draw

SEEDS = range(40)


@pytest.fixture(scope="module")
def catalog():
    items = [{"id": n, "category": f"c{n % 3} > d{n % 7}" if n % 5 else "flat"} for n in range(70)]
    catalog = Catalog.build(items, branching=2)
    catalog.set_available(range(0, 70, 9), False)
    catalog.remove([1, 2])
    return catalog


def items_under(catalog, node):
    if catalog.tree.kind[node] == ITEM:
        return {int(node)} if catalog.tree.size[node] else set()
    return {item for child in catalog.children(node) for item in items_under(catalog, child)}


def some_nodes(catalog, rng, most):
    return rng.integers(len(catalog.tree.kind), size=rng.integers(most + 1), dtype=np.int32)


def random_filter(catalog, rng):
    """An `Allowed`, and the set that it stands for."""
    leaves = np.array(list(catalog.leaf.values()), np.int32)
    top = int(rng.choice(catalog.path(rng.choice(leaves))[:-1])) if rng.random() < 0.4 else ROOT
    among = rng.choice(leaves, 50) if rng.random() < 0.4 else None
    exclude = some_nodes(catalog, rng, 6)
    expected = items_under(catalog, top) & set(leaves if among is None else among)
    expected -= {item for node in exclude for item in items_under(catalog, node)}
    return allow(catalog.tree, top=top, among=among, exclude=exclude), expected


def random_menu(catalog, rng, rows):
    """The same entries for every row, in two tiers."""
    nodes = some_nodes(catalog, rng, 10)
    weights = rng.normal(size=(2, len(nodes))) - TIER * (rng.random((2, len(nodes))) < 0.3)
    usual, tail = np.tile(weights, rows)
    starts, nodes = np.arange(rows + 1) * len(nodes), np.tile(nodes, rows)
    spread, tail_share = rng.choice([0, 0.2], 2).tolist()
    return Menu(starts, nodes, usual, nodes.astype(float), spread, tail, tail_share)


def naive_chances(catalog, allowed, menu):
    insides = [items_under(catalog, node) & allowed for node in menu.nodes[: menu.starts[1]]]
    usual, tail = (by_weight(allowed, insides, each) for each in (menu.log_weights, menu.tail_log_weights))
    weighted = {item: (1 - menu.tail_share) * usual[item] + menu.tail_share * tail[item] for item in allowed}
    return {item: menu.spread / len(allowed) + (1 - menu.spread) * weighted[item] for item in allowed}


def by_weight(allowed, insides, log_weights):
    entries = [(inside, weight) for inside, weight in zip(insides, log_weights, strict=False) if inside]
    entries = entries or [(allowed, 0)]
    highest = max(weight for _, weight in entries)
    weights = {
        item: sum(math.exp(weight - highest) for inside, weight in entries if item in inside)
        for item in allowed
    }
    return {item: weight / sum(weights.values()) for item, weight in weights.items()}


@pytest.mark.parametrize("seed", SEEDS)
def test_counts_match_sets(catalog, seed):
    rng = np.random.default_rng(seed)
    allowed, expected = random_filter(catalog, rng)
    more = some_nodes(catalog, rng, 4)
    narrowed = without(catalog.tree, allowed, more)
    fewer = expected - {item for node in more for item in items_under(catalog, node)}
    for node in range(len(catalog.tree.kind)):
        assert count_under(catalog.tree, allowed, node) == len(items_under(catalog, node) & expected)
        assert count_under(catalog.tree, narrowed, node) == len(items_under(catalog, node) & fewer)


@pytest.mark.parametrize("seed", SEEDS)
def test_chances_of_items_and_clusters_match_the_twin(catalog, seed):
    rng = np.random.default_rng(seed)
    allowed, expected = random_filter(catalog, rng)
    nodes = np.arange(len(catalog.tree.kind), dtype=np.int32)
    menu = random_menu(catalog, rng, len(nodes))
    naive = naive_chances(catalog, expected, menu)
    wanted = [sum(naive.get(item, 0) for item in items_under(catalog, node)) for node in nodes]
    assert_allclose(chances(catalog.tree, allowed, menu, nodes), wanted, atol=1e-12)


@pytest.mark.parametrize("seed", SEEDS)
def test_each_item_is_drawn_by_its_share_of_the_dice(catalog, seed):
    rng, rows = np.random.default_rng(seed), 20_000
    allowed, expected = random_filter(catalog, rng)
    menu = random_menu(catalog, rng, rows)
    dice = np.linspace(0, np.nextafter(1, 0), rows)[:, None][:, : len(expected)].copy()
    drawn = np.bincount(draw(catalog.tree, allowed, menu, dice).items.ravel(), minlength=len(catalog.ids))
    naive = naive_chances(catalog, expected, menu)
    assert set(np.flatnonzero(drawn)) <= {item for item, chance in naive.items() if chance}
    assert_allclose(drawn / rows, [naive.get(node, 0) for node in range(len(drawn))], atol=5 / rows)


@pytest.mark.parametrize("seed", SEEDS)
def test_later_slots_have_the_chances_of_what_is_left(catalog, seed):
    rng, rows = np.random.default_rng(seed), 5
    allowed, expected = random_filter(catalog, rng)
    table, menu = allowed.table.copy(), random_menu(catalog, rng, rows)
    slates = draw(catalog.tree, allowed, menu, rng.random((rows, min(8, len(expected)))))
    assert (allowed.table == table).all()
    for items, probabilities, scores in zip(*slates, strict=True):
        for slot, item in enumerate(items):
            naive = naive_chances(catalog, expected - set(items[:slot]), menu)
            assert probabilities[slot] == pytest.approx(naive[item])
            entries = [node for node in menu.nodes if node in catalog.path(item)]
            assert_allclose(scores[slot], entries[:1] or np.nan)
    if slates.items.size:
        last = chances(catalog.tree, allowed, menu, slates.items[:, -1].copy(), slates.items[:, :-1])
        assert_allclose(last, slates.probabilities[:, -1])


def test_each_item_that_is_left_in_a_cluster_has_its_share_of_the_dice(catalog):
    rows, allowed = 6300, allow(catalog.tree)
    menu = Menu(np.zeros(rows + 1), np.zeros(0), np.zeros(0), np.zeros(0), 1)
    dice = np.c_[np.tile([0.99, 0.97, 0.2, 0.2, 0.99, 0], (rows, 1)), (np.arange(rows) + 0.5) / rows]
    items = draw(catalog.tree, allowed, menu, dice).items
    drawn, counts = np.unique(items[:, -1], return_counts=True)
    assert set(drawn) == items_under(catalog, ROOT) - set(items[0, :-1])
    assert np.ptp(counts) <= 1
