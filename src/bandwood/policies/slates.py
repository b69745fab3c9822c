"""Fills lists from a learner's menus, and gives the exact chance of each slot.

A menu serves until it has filled `slots_per_menu` slots or a cluster reaches its cap. Then the scorer is
asked for another, over the items that are left.
"""

import math
import os
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from msgspec import Struct

from bandwood.arrays import Doubles, Floats, Ints
from bandwood.catalog.allowed import EVERYTHING, Allowed, count_under, without
from bandwood.catalog.tree import CATEGORY, ITEM, NO_NODE, ROOT, Tree
from bandwood.policies.menu import SLOTS_PER_MENU, Menu, Slates, chances, draw
from bandwood.policies.protocol import Scorer

# A batch is cut the same way for any number of threads, so that they cannot change the result.
CHUNK_ROWS = 512


class Pool(Struct, gc=False):
    """What all the lists of one call are drawn from."""

    scorer: Scorer
    tree: Tree
    allowed: Allowed
    per_cluster: int | None = None
    slots_per_menu: int = SLOTS_PER_MENU

    @property
    def size(self) -> int:
        return _size(self.tree, self.allowed)


def fill(pool: Pool, contexts: Floats, draws: Doubles, threads: int | None = None) -> Slates:
    """Fill a slot for each uniform number in `draws` (contexts, slots). Enough items must be allowed."""
    if len(contexts) <= CHUNK_ROWS:
        return _fill_chunk(pool, contexts, draws)
    cuts = range(CHUNK_ROWS, len(contexts), CHUNK_ROWS)
    chunks = zip(np.split(contexts, cuts), np.split(draws, cuts), strict=True)
    with ThreadPoolExecutor(threads or cores()) as workers:
        return _stacked(list(workers.map(lambda chunk: _fill_chunk(pool, *chunk), chunks)))


def probability(pool: Pool, context: Floats, after: list[int], item: int) -> float:
    """The chance of `item` in the slot that follows those of `after`. `context` has one row."""
    growing = _List(pool, context)
    for shown in after:
        growing.append(shown)
    left = growing.left()
    if not _size(pool.tree, left):
        return 0.0
    return float(chances(pool.tree, left, growing.menu(), np.array([item], np.int32))[0])


def cluster_of_item(tree: Tree, item: int) -> int:
    """The item's deepest category, or its parent in a catalog without categories."""
    node = parent = int(tree.parent[item])
    while tree.kind[node] != CATEGORY:
        node = int(tree.parent[node])
    return parent if node == ROOT else node


class _List:
    """One list as it grows: which items are left, and which menu is in force."""

    def __init__(self, pool: Pool, context: Floats) -> None:
        self._pool, self._context = pool, context
        self._menu: Menu | None = None
        self._unshown = self._menu_allowed = pool.allowed
        self._cap = pool.per_cluster or math.inf
        self._held: Counter[int] = Counter()
        self._left, self._served = pool.allowed, 0

    def left(self) -> Allowed:
        """The items that the next slot may go to."""
        return self._left

    def menu(self) -> Menu:
        if self._menu is None:
            self._menu = self._pool.scorer.menu(self._context, self._menu_allowed)
        return self._menu

    def append(self, item: int) -> None:
        """NO_NODE stands for an item that has left the catalog: it only takes up a slot."""
        self._served += 1
        filled_up = item != NO_NODE and self._take(item)
        if filled_up or self._served == self._pool.slots_per_menu:
            self._menu, self._menu_allowed, self._served = None, self._left, 0

    def _take(self, item: int) -> bool:
        """Rule out an item, and say whether that changed which clusters are open."""
        tree, taken = self._pool.tree, np.array([item], np.int32)
        none_closed, self._unshown = self._left is self._unshown, without(tree, self._unshown, taken)
        self._left = self._unshown if none_closed else without(tree, self._left, taken)
        cluster = cluster_of_item(tree, item)
        self._held[cluster] += 1
        changed = self._held[cluster] >= self._cap
        if changed:
            self._left = without(tree, self._left, _members(tree, [cluster]))
        # Rather than leave the list short, let every cluster give one more.
        while not _size(tree, self._left) and _size(tree, self._unshown):
            self._cap, changed = self._cap + 1, True
            full = [cluster for cluster, held in self._held.items() if held >= self._cap]
            self._left = without(tree, self._unshown, _members(tree, full))
        return changed


def _size(tree: Tree, allowed: Allowed) -> int:
    return int(tree.size[ROOT] if allowed is EVERYTHING else count_under(tree, allowed, ROOT))


def _members(tree: Tree, clusters: list[int]) -> Ints:
    """Nodes that hold just the items of these clusters. A parent's other children are clusters themselves."""
    nodes = []
    for cluster in clusters:
        if cluster != ROOT and tree.kind[cluster] == CATEGORY:
            nodes.append(cluster)
            continue
        child = tree.first_child[cluster]
        while child != NO_NODE:
            if tree.kind[child] == ITEM:
                nodes.append(child)
            child = tree.next_sibling[child]
    return np.array(nodes, np.int32)


def _fill_chunk(pool: Pool, contexts: Floats, draws: Doubles) -> Slates:
    if not draws.size:
        return Slates(np.zeros(draws.shape, np.int32), np.zeros(draws.shape), np.zeros(draws.shape))
    slots = draws.shape[1]
    if pool.per_cluster is not None and pool.per_cluster < slots:
        slates = _stacked([_fill_capped(pool, contexts[[row]], draws[[row]]) for row in range(len(draws))])
    elif slots > pool.slots_per_menu:
        slates = _stacked([_fill_long(pool, contexts[[row]], draws[[row]]) for row in range(len(draws))])
    else:
        slates = draw(pool.tree, pool.allowed, pool.scorer.menu(contexts, pool.allowed), draws)
    rows, places = np.isnan(slates.scores).nonzero()
    if len(rows):
        slates.scores[rows, places] = pool.scorer.expect(contexts[rows], slates.items[rows, places])
    return slates


def _fill_long(pool: Pool, context: Floats, draws: Doubles) -> Slates:
    """Without a cap, each menu fills all its slots in one call."""
    scorer, tree, allowed, step, parts = pool.scorer, pool.tree, pool.allowed, pool.slots_per_menu, []
    for start in range(0, draws.shape[1], step):
        parts.append(draw(tree, allowed, scorer.menu(context, allowed), draws[:, start : start + step]))
        allowed = without(tree, allowed, parts[-1].items[0])
    return _stacked(parts, axis=1)


def _fill_capped(pool: Pool, context: Floats, draws: Doubles) -> Slates:
    growing = _List(pool, context)
    parts: list[Slates] = []
    for dice in draws.reshape(-1, 1, 1):
        if parts:
            growing.append(int(parts[-1].items[0, 0]))
        parts.append(draw(pool.tree, growing.left(), growing.menu(), dice))
    return _stacked(parts, axis=1)


def _stacked(parts: list[Slates], axis: int = 0) -> Slates:
    if len(parts) == 1:
        return parts[0]
    return Slates(*(np.concatenate(arrays, axis) for arrays in zip(*parts, strict=True)))


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
