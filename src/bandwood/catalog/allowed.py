"""The items that one request may be given, counted per node of the tree."""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bandwood.arrays import Ints
from bandwood.catalog.tree import ITEM, NO_NODE, ROOT, Tree
from bandwood.compiled import inner_kernel, kernel, lean_kernel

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
        allowed = Allowed(top, True, _listed(tree, allowed, among), *ALL_PASS)
    return without(tree, allowed, exclude) if len(exclude) else allowed


def without(tree: Tree, allowed: Allowed, nodes: Ints) -> Allowed:
    """A copy of `allowed` that also leaves out whatever is under `nodes`."""
    return allowed._replace(table=_narrowed(tree, allowed, nodes))


@lean_kernel
def count(tree: Tree, allowed: Allowed, node: int) -> int:
    """The allowed items under a node that was reached from `allowed.top` through counts above zero."""
    place = _place(allowed.table, node)
    if allowed.table[place, 0] == node:
        return int(allowed.table[place, 1])
    if len(allowed.words):
        return _rank(allowed.words, allowed.spans[node, 1]) - _rank(allowed.words, allowed.spans[node, 0])
    return 0 if allowed.listed else int(tree.size[node])


@lean_kernel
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


@lean_kernel
def holds(tree: Tree, cluster: int, node: int) -> bool:
    """Whether `node` is `cluster` or lies under it."""
    while node != cluster and node != NO_NODE:
        node = tree.parent[node]
    return node == cluster


@lean_kernel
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


@lean_kernel
def shift(tree: Tree, allowed: Allowed, node: int, change: int) -> None:
    """Change the count of a node and of all above it. The table must have room for them."""
    while node != NO_NODE:
        changed = count(tree, allowed, node) + change
        place = _place(allowed.table, node)
        allowed.table[place, 0], allowed.table[place, 1] = node, changed
        node = tree.parent[node]


@kernel
def with_room(allowed: Allowed, more: int) -> Allowed:
    """A copy whose table can take `more` further nodes."""
    for place in range(len(allowed.table)):
        more += allowed.table[place, 0] != NO_NODE
    length = 2
    while length < 2 * more:
        length *= 2
    table = np.full((length, 2), NO_NODE, np.int32)
    for place in range(len(allowed.table)):
        node = allowed.table[place, 0]
        if node != NO_NODE:
            target = _place(table, node)
            table[target, 0], table[target, 1] = node, allowed.table[place, 1]
    return Allowed(allowed.top, allowed.listed, table, allowed.words, allowed.spans)


@lean_kernel
def path_length(tree: Tree, node: int) -> int:
    """The number of nodes from this one to the root, both included."""
    length = 0
    while node != NO_NODE:
        length, node = length + 1, tree.parent[node]
    return length


@lean_kernel
def _place(table: Ints, node: int) -> int:
    last = len(table) - 1
    place = (node * 0x9E3779B1 >> 15) & last
    while table[place, 0] != node and table[place, 0] != NO_NODE:
        place = (place + 1) & last
    return place


@lean_kernel
def _nodes_above(tree: Tree, nodes: Ints) -> int:
    total = 0
    for node in nodes:
        total += path_length(tree, node)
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


@kernel
def _narrowed(tree: Tree, allowed: Allowed, nodes: Ints) -> Ints:
    narrowed = with_room(allowed, _nodes_above(tree, nodes))
    for node in nodes:
        lost = count_anywhere(tree, narrowed, node)
        if lost:
            shift(tree, narrowed, narrowed.top if holds(tree, node, narrowed.top) else node, -lost)
    return narrowed.table


@kernel
def _listed(tree: Tree, allowed: Allowed, among: Ints) -> Ints:
    """The table of those items `among` that `allowed` has."""
    none = Allowed(allowed.top, True, allowed.table, allowed.words[:0], allowed.spans)
    listed = with_room(none, _nodes_above(tree, among))
    for item in among:
        if count(tree, allowed, item) and not count(tree, listed, item):
            shift(tree, listed, item, 1)
    return listed.table
