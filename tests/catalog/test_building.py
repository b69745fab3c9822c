import itertools
import os
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

from bandwood.catalog import Catalog, layers
from bandwood.catalog.tree import ARBITRARY, CATEGORY, ITEM, ROOT, SIMILAR
from tests.catalog import naive
from tests.catalog.samples import blobs, products, purity


def exponential_tree(depth=6, base=0.6):
    """Item n's features spell its path in a binary tree, each level counting `base` times the one above."""
    signs = np.array(list(itertools.product([-1, 1], repeat=depth)))
    return [{"id": n, "embedding": row} for n, row in enumerate(signs * base ** np.arange(1, depth + 1))]


def clusters(catalog, depth):
    under = naive.items_under(catalog.tree)
    return sorted(
        sorted(int(catalog.ids[i]) for i in under[node]) for node in layers.layer(catalog.tree, depth)
    )


@pytest.mark.parametrize("seed", range(10))
def test_a_planted_binary_tree_is_recovered(seed):
    catalog = Catalog.build(exponential_tree(), branching=2, seed=seed)
    for depth in range(7):
        assert clusters(catalog, depth) == np.arange(64).reshape(2**depth, -1).tolist()
    wide = Catalog.build(exponential_tree(), branching=8, seed=seed)
    assert clusters(wide, 1) == np.arange(64).reshape(8, 8).tolist()


@pytest.mark.parametrize("count", [1, 2, 16])
def test_a_small_catalog_is_flat(count):
    catalog = Catalog.build(blobs(count))
    naive.assert_sound(catalog)
    assert layers.layer_sizes(catalog.tree).tolist() == [1, count]


@pytest.mark.parametrize("count", [17, 100, 192, 193, 700, 1537, 5000])
def test_clusters_have_about_eight_children_and_bottom_ones_eight_to_sixteen(count):
    tree = Catalog.build(blobs(count, spread=1)).tree
    children = np.bincount(tree.parent[1:])
    bottom = np.unique(tree.parent[tree.kind == ITEM])
    assert 8 <= children[bottom].min() <= children[bottom].max() <= 16
    assert 2 <= np.delete(children, bottom).min() <= np.delete(children, bottom).max() <= 13


@pytest.mark.parametrize("branching", [2, 3, 8, 16])
def test_a_fresh_tree_is_numbered_layer_by_layer(branching):
    rows = blobs(800).with_columns(category=pl.Series([f"c{n % 40} > d{n % 3}" for n in range(800)]))
    catalog = Catalog.build(pl.concat([rows, blobs(500, start=800)], how="diagonal"), branching=branching)
    naive.assert_sound(catalog)
    tree = catalog.tree
    assert (tree.parent < np.arange(len(tree.kind))).all()
    assert (np.diff(tree.parent) >= 0).all()
    followed = np.flatnonzero(tree.next_sibling >= 0)
    assert (tree.next_sibling[followed] == followed + 1).all()
    assert np.bincount(tree.parent[1:], minlength=len(tree.kind))[tree.kind >= SIMILAR].min() >= 2


def test_categories_lie_on_top_and_learned_clusters_below():
    rows = blobs(400).with_columns(
        category=pl.Series(["Home > Kitchen", "Home>Garden ", "Toys", "Home"] * 100)
    )
    catalog = Catalog.build(rows)
    assert sorted(map(catalog.name, catalog.children(ROOT))) == ["Home", "Toys"]
    home = catalog.category_node("Home")
    assert sorted(map(catalog.name, catalog.children(home))) == ["(other)", "Garden", "Kitchen"]
    kinds = catalog.tree.kind[catalog.path(catalog.leaf["0"])]
    assert kinds.tolist() == [CATEGORY, CATEGORY, CATEGORY, SIMILAR, ITEM]
    assert catalog.count(catalog.category_node("Home > Garden")) == 100


@pytest.mark.parametrize(("branching", "deepest"), [(2, 28), (8, 8)])
@pytest.mark.parametrize("with_features", [False, True])
def test_the_tree_stays_shallow_with_one_huge_category_thousands_of_tiny_ones_and_gaps(
    branching, deepest, with_features
):
    paths = ["huge"] * 4000 + [f"tiny {n}" for n in range(3000)] + [None] * 1000
    rows = blobs(8000).with_columns(category=pl.Series(paths))
    tree = Catalog.build(rows if with_features else rows.drop("embedding"), branching=branching).tree
    assert np.bincount(tree.parent[1:]).max() <= 32
    assert layers.outline(tree).depth.max() <= deepest


def test_heavy_tails_do_not_make_a_chain():
    rows = pl.DataFrame({"id": range(1000), "embedding": 1.05 ** np.arange(1000)[:, None]})
    assert layers.outline(Catalog.build(rows, branching=2).tree).depth.max() <= 14


@pytest.mark.parametrize("extra", [{}, {"embedding": [1.0, 2.0]}, {"title": "the same"}])
def test_items_that_nothing_tells_apart_are_grouped_by_the_seed(extra):
    rows = [{"id": n, **extra} for n in range(200)]
    catalog = Catalog.build(rows, seed=1)
    assert catalog.tree.centre.shape[1] == 0
    assert set(catalog.tree.kind[1:]) == {ARBITRARY, ITEM}
    assert clusters(catalog, 1) != clusters(Catalog.build(rows, seed=2), 1)
    assert all(abs(np.mean(cluster) - 100) < 35 for cluster in clusters(catalog, 1))


def test_identical_items_in_a_varied_catalog_lie_under_arbitrary_clusters():
    catalog = Catalog.build([{"id": n, "embedding": [n % 2]} for n in range(16)], branching=2)
    assert catalog.tree.kind[catalog.path(catalog.leaf["0"])[1:]].tolist() == [
        SIMILAR,
        ARBITRARY,
        ARBITRARY,
        ITEM,
    ]


def test_the_order_of_rows_and_columns_does_not_matter():
    rows = pl.DataFrame(products(300)).with_columns(price=np.arange(300) % 17, category=np.arange(300) % 3)
    shuffled = rows.sample(fraction=1, shuffle=True, seed=0).select(rows.columns[::-1])
    assert naive.shape(Catalog.build(rows)) == naive.shape(Catalog.build(shuffled))


def test_planted_groups_come_out_as_clusters():
    assert purity(Catalog.build(blobs(1000)), 1, 8) > 0.9


def test_a_build_is_the_same_under_any_hash_seed_and_needs_no_scikit_learn():
    script = (
        "import sys; from bandwood.catalog import Catalog; from tests.catalog.samples import products;"
        "rows = [row | {'category': f'c{len(row[\"title\"])}'} for row in products(300)];"
        "catalog = Catalog.build(rows[:200]); catalog.sync(rows[50:]); assert 'sklearn' not in sys.modules;"
        "print(catalog.leaf, catalog.tree.parent.tolist(), catalog.tree.centre.tobytes().hex())"
    )
    first, second = (
        subprocess.check_output([sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": seed})
        for seed in "12"
    )
    assert first == second


@pytest.mark.parametrize("branching", [2, 8])
def test_diameters_bound_every_cluster_and_never_rise(branching):
    catalog = Catalog.build(blobs(200), branching=branching)
    catalog.add(blobs(60, start=200, seed=1))
    tree, bounds = catalog.tree, layers.diameters(catalog.tree)
    under = naive.items_under(tree)
    for depth, bound in enumerate(bounds):
        points = [tree.centre[list(under[node])] for node in layers.layer(tree, depth)]
        widest = max(np.linalg.norm(some[:, None] - some, axis=2).max() for some in points)
        assert widest - 1e-5 <= bound <= 2 * widest + 1e-5
    assert (np.diff(bounds) <= 0).all()


def test_without_features_the_metric_halves_with_each_shared_category():
    catalog = Catalog.build([{"id": n, "category": f"a{n % 2} > b{n % 4}"} for n in range(100)])
    assert layers.diameters(catalog.tree).tolist() == [1, 0.5, 0.25, 0.25, 0]
