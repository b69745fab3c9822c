"""The allowed items, against plain sets."""

import numpy as np
import pytest

from bandwood.catalog import Catalog
from bandwood.catalog.allowed import allow, count_under, holds, nth_item, without
from bandwood.catalog.layers import outline
from bandwood.catalog.tree import ROOT
from tests.catalog import naive


@pytest.fixture(scope="module", params=[2, 8])
def tree(request):
    """An edited tree: it has unavailable items, removed ones, an empty category and spare room."""
    rows = [{"id": n, "category": ["a > x", "a > y", "a", "b", None][n % 5]} for n in range(150)]
    catalog = Catalog.build([*rows[:100], {"id": "lone", "category": "c"}], branching=request.param)
    catalog.add(rows[100:])
    catalog.remove(["lone", *range(0, 150, 11)])
    catalog.set_available(range(0, 150, 7), False)
    return catalog.tree


def some(rng, nodes, most):
    return rng.choice(nodes, rng.integers(most + 1)).astype(np.int32)


def assert_allows(tree, allowed, wanted, under):
    for node, items in under.items():
        assert count_under(tree, allowed, node) == len(items & wanted)
    assert count_under(tree, allowed, allowed.top) == len(wanted)
    in_order = [item for item in outline(tree).items if item in wanted]
    assert [nth_item(tree, allowed, allowed.top, rank) for rank in range(len(wanted))] == in_order


@pytest.mark.parametrize("seed", range(40))
def test_counts_and_ranks_equal_those_of_sets(tree, seed):
    rng, under = np.random.default_rng(seed), naive.items_under(tree)
    nodes, items = list(under), sorted(under[ROOT])
    top = ROOT if seed % 2 else int(rng.choice(nodes[:12]))
    among = some(rng, items, 200) if seed % 4 < 2 else None
    exclude = np.r_[some(rng, items, 30), some(rng, nodes, 3)]
    wanted = {item for item in under[top] if tree.size[item] and (among is None or item in among)}
    wanted = wanted.difference(*(under[node] for node in exclude))
    allowed = allow(tree, top=top, among=among, exclude=exclude)
    assert_allows(tree, allowed, wanted, under)

    more = np.r_[some(rng, nodes, 5), some(rng, nodes[:20], 1)]
    assert_allows(tree, without(tree, allowed, more), wanted.difference(*(under[n] for n in more)), under)
    assert_allows(tree, allowed, wanted, under)


def test_excluding_what_lies_above_the_top_allows_nothing(tree):
    top = int(tree.first_child[ROOT])
    assert count_under(tree, allow(tree, top=top), top) > 0
    assert count_under(tree, allow(tree, top=top, exclude=np.array([ROOT], np.int32)), top) == 0


def test_holds_follows_the_parents(tree):
    nodes = list(naive.below(tree))
    for node in nodes:
        above = naive.ancestors(tree, node)
        assert [other for other in nodes[:40] if holds(tree, other, node)] == sorted(
            set(above) & set(nodes[:40])
        )


def test_the_table_grows_with_the_filter_and_not_with_the_catalog():
    tree = Catalog.build(range(20_000)).tree
    assert len(allow(tree, exclude=np.array([len(tree.kind) - 1], np.int32)).table) <= 16
