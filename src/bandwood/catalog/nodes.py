"""Kernels that give the tree its shape: clusters over a set of nodes, and single nodes put in or taken out.

`held` counts the items under each node, unavailable ones included. `used` is the first free node number.
Kernels that make nodes return its new value.
"""

import math

import numpy as np

from bandwood.arrays import Ints
from bandwood.catalog.splits import SAME, differ, divide, squared_distance
from bandwood.catalog.tree import ARBITRARY, NO_NODE, SIMILAR, Tree
from bandwood.compiled import kernel, shared_kernel

MOST_CHILDREN = 32
HEAVIEST = 0.75  # a child with more than this share of its parent's items takes no new ones


def room_for(members: int, branching: int) -> int:
    """The most clusters that `hang` makes over this many members."""
    return 2 * members // branching + MOST_CHILDREN


@kernel
def hang(tree: Tree, held: Ints, used: int, top: int, members: Ints, branching: int) -> int:
    """Make `members` all that lies under `top`, by way of as many levels of new clusters as they need.

    The arrays must have `room_for` those clusters.
    """
    first = used
    spans = np.empty((len(members), 2), np.int32)  # each new cluster's stretch of `members`
    node, start, stop, waiting = top, 0, len(members), first
    while True:
        run = members[start:stop]
        tree.first_child[node] = NO_NODE
        if len(run) <= _widest_bottom(branching):
            for place in range(len(run) - 1, -1, -1):
                link(tree, node, run[place])
        else:
            kind = SIMILAR if differ(tree.centre, run) else ARBITRARY
            parts, smallest, largest = _plan(len(run), branching)
            bounds = divide(tree.centre, run, parts, smallest, largest)
            for part in range(parts - 1, -1, -1):
                if bounds[part + 1] - bounds[part] == 1:
                    link(tree, node, run[bounds[part]])
                    continue
                tree.kind[used] = kind
                spans[used - first, 0] = start + bounds[part]
                spans[used - first, 1] = start + bounds[part + 1]
                link(tree, node, used)
                used += 1
        if waiting == used:
            break
        node, waiting = waiting, waiting + 1
        start, stop = spans[node - first, 0], spans[node - first, 1]
    for node in range(used - 1, first - 1, -1):
        summarise(tree, held, node)
    summarise(tree, held, top)
    return used


@shared_kernel
def _widest_bottom(branching: int) -> int:
    return 2 if branching == 2 else 2 * branching


@shared_kernel
def _plan(members: int, branching: int) -> tuple[int, int, int]:
    """Into how many parts to divide, and the fewest and the most members that a part may have."""
    if branching == 2:
        smallest = max(1, (2 * members + 2) // 5)
        return 2, smallest, members - smallest
    bottom = _widest_bottom(branching)
    levels = math.ceil(math.log(members / (1.5 * branching * bottom)) / math.log(branching)) + 1
    if levels <= 1:
        return max(min(branching, members // branching), (members - 1) // bottom + 1), branching, bottom
    # Spread the fan-out evenly over the levels, so that none is left with two children to a node.
    parts = int((members / (1.25 * branching)) ** (1 / levels) + 0.5)
    return parts, int(members / parts / 1.5), int(members / parts * 1.5)


@kernel
def link(tree: Tree, parent: int, child: int) -> None:
    """Make a node the first child of another."""
    tree.parent[child], tree.next_sibling[child] = parent, tree.first_child[parent]
    tree.first_child[parent] = child


@kernel
def summarise(tree: Tree, held: Ints, node: int) -> None:
    """Work out a cluster's counts and centre from its children's. An empty one keeps its last centre."""
    tree.size[node] = held[node] = 0
    child = tree.first_child[node]
    while child != NO_NODE:
        if held[child]:
            tree.size[node] += tree.size[child]
            held[node] += held[child]
            share = np.float32(held[child] / held[node])
            for axis in range(tree.centre.shape[1]):
                mean = tree.centre[node, axis] if share < 1 else tree.centre[child, axis]
                tree.centre[node, axis] = mean + share * (tree.centre[child, axis] - mean)
        child = tree.next_sibling[child]


@kernel
def summarise_above(tree: Tree, held: Ints, nodes: Ints) -> None:
    """Bring the clusters above these nodes up to date."""
    for node in nodes:
        cluster = tree.parent[node]
        while cluster != NO_NODE:
            summarise(tree, held, cluster)
            cluster = tree.parent[cluster]


@kernel
def unlink(tree: Tree, nodes: Ints) -> None:
    """Take nodes out of their parents' lists of children. They still name their last parent."""
    for node in nodes:
        before = tree.first_child[tree.parent[node]]
        if before == node:
            tree.first_child[tree.parent[node]] = tree.next_sibling[node]
        else:
            while tree.next_sibling[before] != node:
                before = tree.next_sibling[before]
            tree.next_sibling[before] = tree.next_sibling[node]
        tree.next_sibling[node] = NO_NODE


@kernel
def insert(
    tree: Tree, held: Ints, used: int, nodes: Ints, home: int, branching: int, widest: int
) -> tuple[int, int]:
    """Put each node in the nearest cluster under `home`, and divide any with over `widest` children.

    New clusters only come between a node and its children, so nothing loses a cluster that it was in.
    It stops where room runs short, and also returns how many nodes it placed.
    """
    children = np.empty(MOST_CHILDREN + 1, np.int32)
    for place in range(len(nodes)):
        if used + MOST_CHILDREN > len(held):
            return used, place
        node = nodes[place]
        cluster, nearest = _descend(tree, held, home, node)
        count = _list_children(tree, cluster, children)
        if count == widest == 2 and nearest != NO_NODE:
            children[0] = nearest
            unlink(tree, children[:1])
            alike = squared_distance(tree.centre[node], tree.centre[nearest]) <= SAME
            tree.kind[used] = ARBITRARY if alike else SIMILAR
            link(tree, cluster, used)
            link(tree, used, nearest)
            cluster, count, used = used, 1, used + 1
        link(tree, cluster, node)
        if count >= widest:
            children[count] = node
            used = hang(tree, held, used, cluster, children[: count + 1], branching)
        summarise_above(tree, held, nodes[place : place + 1])
    return used, len(nodes)


@shared_kernel
def _descend(tree: Tree, held: Ints, cluster: int, node: int) -> tuple[int, int]:
    """The lowest cluster on the way towards a node's features, and its nearest child there."""
    while True:
        nearest, least = NO_NODE, np.inf
        child = tree.first_child[cluster]
        while child != NO_NODE:
            # Between children that are equally near, the lighter wins.
            weight = 1e-4 * held[child] / (held[cluster] + 1)
            cost = squared_distance(tree.centre[child], tree.centre[node]) + weight
            if cost < least and held[child] <= HEAVIEST * held[cluster] + 1:
                nearest, least = child, cost
            child = tree.next_sibling[child]
        if nearest == NO_NODE or tree.kind[nearest] < SIMILAR:
            return cluster, nearest
        cluster = nearest


@shared_kernel
def _list_children(tree: Tree, node: int, children: Ints) -> int:
    count, child = 0, tree.first_child[node]
    while child != NO_NODE:
        children[count], count, child = child, count + 1, tree.next_sibling[child]
    return count
