"""The items that one request may be given, counted per node of the tree."""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bandwood.arrays import Ints
from bandwood.catalog.tree import ITEM, NO_NODE, ROOT, Tree
from bandwood.compiled import brief_kernel, inner_kernel, kernel, shared_kernel, with_fixed_types

Words: TypeAlias = NDArray[np.uint64]

NO_ITEMS = np.zeros(0, np.int32)


class Passing(NamedTuple):
    """The available items that pass a condition, as one bit to an item in the order of the tree.

    A node's items lie side by side there, so the number of those that pass takes two look-ups.
    """

    words: Words  # (words, 2): 64 bits, and the number of bits set in the words before them
    spans: Ints  # (nodes, 2): where each node's items start and stop


class Allowed(NamedTuple):
    """A hash table of the nodes whose count of allowed items is not the default one.

    Its size follows the filter's and not the catalog's.
    """

    top: int  # nothing outside this node is allowed
    listed: bool  # the default count is 0 if so, and otherwise the node's items that pass
    table: Ints  # (a power of two, 2): node and count; at most half full
    words: Words  # as in Passing; with no rows, every available item passes
    spans: Ints


ALL_PASS = Passing(np.zeros((0, 2), np.uint64), np.zeros((0, 2), np.int32))
# With no filter the table is empty, so this one serves any tree.
EVERYTHING = Allowed(ROOT, False, np.full((2, 2), NO_NODE, np.int32), *ALL_PASS)


def allow(
    tree: Tree,
    *,
    top: int = ROOT,
    among: Ints | None = None,
    exclude: Ints = NO_ITEMS,
    passing: Passing = ALL_PASS,
) -> Allowed:
    """The items under `top` that pass, only those `among` if given, less whatever is under `exclude`."""
    allowed = Allowed(top, False, EVERYTHING.table, *passing)
    if among is not None:
        among = np.ascontiguousarray(among, np.int32)
        listed = Allowed(top, True, _new_table(_room(tree, allowed, among)), *ALL_PASS)
        _list(tree, allowed, among, listed)
        allowed = listed
    return without(tree, allowed, exclude) if len(exclude) else allowed


def without(tree: Tree, allowed: Allowed, nodes: Ints) -> Allowed:
    """A copy of `allowed` that also leaves out whatever is under `nodes`."""
    nodes = np.ascontiguousarray(nodes, np.int32)
    narrowed = Allowed(allowed.top, allowed.listed, _new_table(_room(tree, allowed, nodes)), *allowed[3:])
    _narrow(tree, allowed.table, nodes, narrowed)
    return narrowed


def _new_table(nodes: int) -> Ints:
    return np.full((2 << nodes.bit_length(), 2), NO_NODE, np.int32)


@shared_kernel
def count(tree: Tree, allowed: Allowed, node: int) -> int:
    """The allowed items under a node that was reached from `allowed.top` through counts above zero."""
    place = _place(allowed.table, node)
    if allowed.table[place, 0] == node:
        return int(allowed.table[place, 1])
    if len(allowed.words):
        return _rank(allowed.words, allowed.spans[node, 1]) - _rank(allowed.words, allowed.spans[node, 0])
    return 0 if allowed.listed else int(tree.size[node])


@shared_kernel
def count_anywhere(tree: Tree, allowed: Allowed, node: int) -> int:
    """The allowed items under any node, be it above or beside `allowed.top` or in an excluded cluster."""
    above = node
    while above != allowed.top and above != NO_NODE:
        if count(tree, allowed, above) == 0:
            return 0
        above = tree.parent[above]
    if above == NO_NODE:
        return count(tree, allowed, allowed.top) if holds(tree, node, allowed.top) else 0
    return min(count(tree, allowed, node), count(tree, allowed, allowed.top))


count_under = kernel(count_anywhere)  # the same, for callers in Python


@shared_kernel
def holds(tree: Tree, cluster: int, node: int) -> bool:
    """Whether `node` is `cluster` or lies under it."""
    while node != cluster and node != NO_NODE:
        node = tree.parent[node]
    return node == cluster


@kernel
def nth_item(tree: Tree, allowed: Allowed, node: int, rank: int) -> int:
    """The allowed item that has `rank` others before it under `node`."""
    while True:
        inside = count(tree, allowed, node)
        if rank >= inside:
            rank, node = rank - inside, tree.next_sibling[node]
        elif tree.kind[node] == ITEM:
            return node
        else:
            node = tree.first_child[node]


@inner_kernel
def _shift(tree: Tree, allowed: Allowed, node: int, change: int) -> None:
    """Change the count of a node and of all above it. The table must have room for them."""
    while node != NO_NODE:
        changed = count(tree, allowed, node) + change
        place = _place(allowed.table, node)
        allowed.table[place, 0], allowed.table[place, 1] = node, changed
        node = tree.parent[node]


@shared_kernel
def _place(table: Ints, node: int) -> int:
    last = len(table) - 1
    place = (node * 0x9E3779B1 >> 15) & last
    while table[place, 0] != node and table[place, 0] != NO_NODE:
        place = (place + 1) & last
    return place


@with_fixed_types
@brief_kernel
def _room(tree: Tree, allowed: Allowed, nodes: Ints) -> int:
    """No fewer than the nodes in the table, and those from each of `nodes` up to the root."""
    total = 0
    for place in range(len(allowed.table)):
        total += allowed.table[place, 0] != NO_NODE
    for node in nodes:
        while node != NO_NODE:
            total, node = total + 1, tree.parent[node]
    return min(total, len(tree.kind))


@inner_kernel
def bit_count(word: np.uint64) -> int:
    """The compiler knows this sequence, and puts one instruction in its place."""
    word -= (word >> np.uint64(1)) & np.uint64(0x5555555555555555)
    pairs = np.uint64(0x3333333333333333)
    word = (word & pairs) + ((word >> np.uint64(2)) & pairs)
    word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return np.int64((word * np.uint64(0x0101010101010101)) >> np.uint64(56))  # type: ignore[return-value]


@inner_kernel
def _rank(words: Words, place: int) -> int:
    """The number of bits set before this place."""
    below = (np.uint64(1) << np.uint64(place & 63)) - np.uint64(1)
    return np.int64(words[place >> 6, 1]) + bit_count(words[place >> 6, 0] & below)  # type: ignore[return-value]


@with_fixed_types
@brief_kernel
def _narrow(tree: Tree, table: Ints, nodes: Ints, narrowed: Allowed) -> None:
    """Copy a table into the empty one of `narrowed`, and take away whatever is under `nodes`."""
    for place in range(len(table)):
        if table[place, 0] != NO_NODE:
            target = _place(narrowed.table, table[place, 0])
            narrowed.table[target, 0], narrowed.table[target, 1] = table[place, 0], table[place, 1]
    for node in nodes:
        lost = count_anywhere(tree, narrowed, node)
        if lost:
            _shift(tree, narrowed, narrowed.top if holds(tree, node, narrowed.top) else node, -lost)


@with_fixed_types
@brief_kernel
def _list(tree: Tree, allowed: Allowed, among: Ints, listed: Allowed) -> None:
    """Enter in `listed` those items `among` that `allowed` has."""
    for item in among:
        if count(tree, allowed, item) and not count(tree, listed, item):
            _shift(tree, listed, item, 1)
