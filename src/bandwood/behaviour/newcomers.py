"""Items that are too new to have events. They are suggested beside their likes until they have some."""

import numpy as np

from bandwood.arrays import Doubles, Ints, Longs, Records
from bandwood.behaviour.tables import DAY, LIFETIMES, TRENDING, Tables, as_int
from bandwood.behaviour.workspace import Indices, distance, rank
from bandwood.catalog.allowed import Allowed, count_anywhere
from bandwood.catalog.tree import ARBITRARY, NO_NODE, Tree
from bandwood.compiled import inner_kernel

NEW_FOR = 30 * DAY
ENOUGH_EVENTS = 10  # from which an item stands on its own
LEADERS = 6  # the best candidates, and as many given items, beside which a new item may stand
PER_REQUEST = 2
DISCOUNT = 0.7  # in log-probability, for a new item that is exactly like the one it stands beside


def promote(tables: Tables, leaves: Ints | Longs, ages: Doubles) -> None:
    """Have searches of the tree take recent items as a little popular. Their clusters' peaks need repair."""
    peaks = 2 / (1 + ages / (7 * DAY)) + tables.totals["tick"] / LIFETIMES[TRENDING]
    tables.peaks[leaves] = np.maximum(tables.peaks[leaves], peaks)


@inner_kernel
def add_newcomers(
    work: Records, indices: Indices, tables: Tables, tree: Tree, allowed: Allowed, count: int
) -> int:
    """Put new items among the `count` in `work.ranked`, or move them up there. Return the new count."""
    if tables.totals[0].added <= max(work.now - NEW_FOR, 0):
        return count
    ranked, offers, placed = work.ranked, work.tally, 0
    for offer in range(_make_offers(work, indices, tables, tree, allowed, count)):
        score, leaf = np.float64(offers[offer].key), as_int(offers[offer].value)
        is_repeat = False
        for earlier in range(offer):
            is_repeat |= offers[earlier].value == leaf
        if placed < PER_REQUEST and not is_repeat:
            place, placed = 0, placed + 1
            while place < count and ranked[place].value != leaf:
                place += 1
            if place == count or ranked[place].key < score:
                count = max(count, rank(ranked, as_int(0), place, place + 1, score, leaf))
    return count


@inner_kernel
def _make_offers(
    work: Records, indices: Indices, tables: Tables, tree: Tree, allowed: Allowed, count: int
) -> int:
    """Rank the new items of the leaders' clusters in `work.tally`. A given item counts as the best."""
    given, offers = min(work.given, LEADERS), as_int(0)
    for place in range(given + min(count, LEADERS)):
        leader = work.ranked[max(place - given, 0)]
        anchor = as_int(work.past[place].item if place < given else leader.value)
        cluster = tree.parent[anchor]
        leaf = as_int(NO_NODE if tree.kind[cluster] == ARBITRARY else tree.first_child[cluster])
        while leaf != NO_NODE:
            item = tables.items[leaf]
            is_new = item.added > max(work.now - NEW_FOR, 0) and item.events < ENOUGH_EVENTS
            if is_new and not 0 < indices[leaf] <= work.given and count_anywhere(tree, allowed, leaf):
                score = leader.key - DISCOUNT - distance(tree.centre, leaf, anchor)
                offers = rank(work.tally, as_int(0), offers, as_int(2 * LEADERS * PER_REQUEST), score, leaf)
            leaf = as_int(tree.next_sibling[leaf])
    return int(offers)
