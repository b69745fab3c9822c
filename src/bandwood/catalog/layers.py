"""The paper's view of the tree: its layers, and a bound on the diameter of their clusters."""

from typing import NamedTuple

import numpy as np

from bandwood.arrays import Doubles, Ints
from bandwood.catalog.splits import squared_distance
from bandwood.catalog.tree import CATEGORY, ITEM, NO_NODE, ROOT, Tree
from bandwood.compiled import kernel


class Outline(NamedTuple):
    """The tree walked depth first, which lines up each cluster's items in one stretch."""

    nodes: Ints  # the nodes in the tree, each before its children
    items: Ints  # the items among them, available or not
    depth: Ints  # per node; NO_NODE if it is not in the tree
    start: Ints  # per node; its items are items[start:stop]
    stop: Ints


def outline(tree: Tree) -> Outline:
    nodes, depth, start, stop = np.full((4, len(tree.kind)), NO_NODE, np.int32)
    nodes = nodes[: _walk(tree, nodes, depth, start, stop)]
    return Outline(nodes, nodes[tree.kind[nodes] == ITEM], depth, start, stop)


def layer(tree: Tree, depth: int) -> Ints:
    """The nodes at a depth (the paper's d) and the items above it, so that each item is under exactly one.

    Clusters whose items were all removed are left out; those whose items are only unavailable are not.
    """
    walk = outline(tree)
    reached = (walk.depth == depth) | ((walk.depth < depth) & (tree.kind == ITEM))
    return np.flatnonzero(reached & (walk.stop > walk.start)).astype(np.int32)


def layer_sizes(tree: Tree) -> Ints:
    """The number of nodes in each layer (the paper's L_d), down to the layer of single items."""
    walk = outline(tree)
    filled = (walk.stop > walk.start) & (tree.kind != ITEM)
    items = np.bincount(walk.depth[walk.items], minlength=1)
    return np.asarray(np.bincount(walk.depth[filled], minlength=len(items)) + items.cumsum(), np.int32)


def cluster_of(tree: Tree, nodes: Ints) -> Ints:
    """For every node, the place in `nodes` of the nearest one at or above it, or NO_NODE.

    A removed item counts as being where it last was.
    """
    place = np.full(len(tree.kind), NO_NODE, np.int32)
    place[nodes] = np.arange(len(nodes))
    above = np.arange(len(place), dtype=np.int32)
    climbing = (place == NO_NODE) & (tree.parent != NO_NODE)
    above[climbing] = tree.parent[climbing]
    while not np.array_equal(higher := above[above], above):
        above = higher
    return place[above]


def diameters(tree: Tree) -> Doubles:
    """For each depth, a bound on the distance between two items of one cluster: the tree metric s_T(d).

    The distance is the Euclidean one between the items' features. Without features it is the exponential
    metric of the categories: 1, halved for each level of category that the two items share.
    """
    walk = outline(tree)
    bound = np.zeros(len(tree.kind))
    if tree.centre.shape[1]:
        _radii(tree, walk.items, bound)
        bound *= 2
    else:
        bound[ROOT] = 1
    metric = np.zeros(walk.depth[walk.items].max(initial=0) + 1)
    for depth in range(len(metric)):
        nodes = np.flatnonzero((walk.depth == depth) & (walk.stop - walk.start > 1))
        if depth:
            above = bound[tree.parent[nodes]]
            halved = np.where(tree.kind[nodes] == CATEGORY, above / 2, above)
            bound[nodes] = np.minimum(bound[nodes], above) if tree.centre.shape[1] else halved
        metric[depth] = bound[nodes].max(initial=0)
    return metric


@kernel
def _walk(tree: Tree, nodes: Ints, depth: Ints, start: Ints, stop: Ints) -> int:
    node, level, count, items = ROOT, 0, 0, 0
    while True:
        nodes[count], depth[node], start[node] = node, level, items
        count, items = count + 1, items + (tree.kind[node] == ITEM)
        if tree.first_child[node] != NO_NODE:
            node, level = tree.first_child[node], level + 1
            continue
        stop[node] = items
        while node != ROOT and tree.next_sibling[node] == NO_NODE:
            node, level = tree.parent[node], level - 1
            stop[node] = items
        if node == ROOT:
            return count
        node = tree.next_sibling[node]


@kernel
def _radii(tree: Tree, items: Ints, radius: Doubles) -> None:
    for item in items:
        cluster = tree.parent[item]
        while cluster != NO_NODE:
            distance = squared_distance(tree.centre[item], tree.centre[cluster]) ** 0.5
            radius[cluster] = max(radius[cluster], distance)
            cluster = tree.parent[cluster]
