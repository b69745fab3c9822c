"""Slow, obvious twins of the catalog's kernels, and what must hold of every catalog."""

import numpy as np

from bandwood.catalog import layers
from bandwood.catalog.tree import CATEGORY, ITEM, NO_NODE, ROOT, UNUSED


def below(tree):
    """Each node's children, from the parent links alone."""
    children = {int(node): [] for node in np.flatnonzero(tree.kind != UNUSED)}
    for node in children:
        if node != ROOT:
            children[int(tree.parent[node])].append(node)
    return children


def ancestors(tree, node):
    """The node and all above it."""
    return [] if node == NO_NODE else [int(node), *ancestors(tree, tree.parent[node])]


def items_under(tree):
    items = {node: set() for node in below(tree)}
    for item in np.flatnonzero(tree.kind == ITEM):
        for node in ancestors(tree, item):
            items[node].add(int(item))
    return items


def layer(tree, depth):
    paths = (ancestors(tree, item)[::-1] for item in np.flatnonzero(tree.kind == ITEM))
    return sorted({path[min(depth, len(path) - 1)] for path in paths})


def two_means(points, below_plane):
    """Lloyd's algorithm from a first guess at the two sides, until it settles."""
    while True:
        low, high = points[below_plane].mean(axis=0), points[~below_plane].mean(axis=0)
        nearer = np.linalg.norm(points - low, axis=1) < np.linalg.norm(points - high, axis=1)
        if (nearer == below_plane).all():
            return nearer
        below_plane = nearer


def category_of(catalog, item):
    nodes = catalog.path(catalog.leaf[item])[1:]
    names = [catalog.name(node) for node in nodes if catalog.tree.kind[node] == CATEGORY]
    return " > ".join(name for name in names if name != "(other)") or None


def shape(catalog, node=ROOT):
    """The tree as nested lists of ids."""
    if catalog.tree.kind[node] == ITEM:
        return catalog.ids[node]
    return [shape(catalog, child) for child in catalog.children(node)]


def vectors(catalog, ids):
    return catalog.tree.centre[[catalog.leaf[item] for item in ids]].astype(float)


def assert_sound(catalog):
    tree = catalog.tree
    assert [array.dtype for array in tree] == [np.int8, *[np.int32] * 4, np.float32]
    assert all(array.flags.c_contiguous and array.flags.writeable for array in tree)
    assert {len(array) for array in [*tree, catalog.ids]} == {len(tree.kind)}
    dropped = {leaf for leaf in np.flatnonzero(tree.kind == ITEM) if catalog.is_dropped(leaf)}
    assert catalog.leaf == {
        catalog.ids[leaf]: leaf for leaf in {*np.flatnonzero(tree.kind == ITEM)} - dropped
    }
    assert not tree.size[list(dropped)].any()
    assert not tree.size[tree.kind == UNUSED].any()
    assert np.isfinite(tree.centre).all()
    under = items_under(tree)
    for node, children in below(tree).items():
        items = list(under[node])
        assert sorted(catalog.children(node)) == children
        assert len(children) <= 32
        assert (catalog.count(node), tree.size[node]) == (len(under[node] - dropped), tree.size[items].sum())
        if items and children:
            assert np.allclose(tree.centre[node], tree.centre[items].mean(axis=0), atol=1e-4, rtol=1e-4)
    _assert_layers_partition(tree, under)


def _assert_layers_partition(tree, under):
    sizes, depths = layers.layer_sizes(tree), layers.outline(tree).depth
    assert all(depths[node] == len(ancestors(tree, node)) - 1 for node in under)
    assert sizes[-1] == len(under[ROOT])
    for depth, size in enumerate(sizes):
        nodes = layers.layer(tree, depth)
        assert nodes.tolist() == layer(tree, depth)
        assert len(nodes) == size
        assert sorted(item for node in nodes for item in under[node]) == sorted(under[ROOT])
        place = layers.cluster_of(tree, nodes)
        assert all(item in under[nodes[place[item]]] for item in under[ROOT])
