"""Candidates that need no links: items near a given one in the tree, popular items, and similar users' items."""

import math

import numpy as np

from bandwood.arrays import Ints, Records
from bandwood.behaviour.slots import distance, rank, slot_for
from bandwood.behaviour.tables import LIFETIMES, MAX_HISTORY, TRENDING, VISITORS, Tables
from bandwood.behaviour.workspace import ALIKE, POPULAR, SOURCES, USERS_NEAR, USERS_NEXT
from bandwood.catalog.allowed import Allowed, count, count_anywhere
from bandwood.catalog.tree import ITEM, NO_NODE, ROOT, Tree
from bandwood.compiled import shared_kernel

FRONTIER = 32  # nodes that a search of the tree keeps in view
SIMILAR_USERS = 16
REACH = 12  # events of a similar user that are read on each side of the shared item


@shared_kernel
def search_tree(
    work: Records,
    slots: Ints,
    tables: Tables,
    tree: Tree,
    allowed: Allowed,
    origin: int,
    wanted: int,
    weight: float,
) -> None:
    """Find allowed items in ever larger clusters around an item, the like and popular first.

    From the root, this finds the popular items.
    """
    ranked, faded = work.ranked, tables.totals[0].tick / LIFETIMES[TRENDING]
    searched, cluster = (NO_NODE, ROOT) if origin == ROOT else (origin, np.int64(tree.parent[origin]))
    while wanted > 0 and cluster != NO_NODE:
        start, end = 0, np.int64(count_anywhere(tree, allowed, cluster) > 0)
        ranked[0].value = cluster
        while wanted > 0 and start < end and start < len(ranked) - FRONTIER - 2:
            node = np.int64(ranked[start].value)
            start += 1
            if tree.kind[node] == ITEM:
                wanted -= 1
                popularity = math.exp(max(tables.peaks[node] - faded, 0.0))
                slot = slot_for(work, slots, node)
                if origin == ROOT:
                    work.evidence[slot, POPULAR] += popularity / math.exp(
                        max(tables.peaks[ROOT] - faded, 0.0)
                    )
                else:
                    gap = distance(tree.centre, node, tree.centre, origin)
                    work.evidence[slot, ALIKE] += weight * popularity**0.5 / (1 + 8 * gap)
            child = np.int64(tree.first_child[node])
            while child != NO_NODE:
                if child != searched and _passes(tree, allowed, child):
                    key = max(tables.peaks[child] - faded, 0.0)
                    if origin != ROOT:
                        key -= 2 * math.log(1 + 8 * distance(tree.centre, child, tree.centre, origin))
                    # Ties go to the deeper node, so that a search among equals soon reaches items.
                    end = rank(ranked, start, end, start + FRONTIER, key + 1e-4 * start, child)
                child = np.int64(tree.next_sibling[child])
        searched, cluster = cluster, np.int64(tree.parent[cluster])
        weight *= 0.8


@shared_kernel
def _passes(tree: Tree, allowed: Allowed, node: int) -> bool:
    return (count(tree, allowed, node) if allowed.top == ROOT else count_anywhere(tree, allowed, node)) > 0


@shared_kernel
def ask_similar_users(work: Records, slots: Ints, tables: Tables, asker: int) -> None:
    """Add what the users who share most of the request's latest items took around those items."""
    for rank_ in range(_similar_users(work, tables, asker)):
        source, ring = divmod(work.ranked[rank_].value, VISITORS)
        item = work.past[source].item
        user = tables.users[tables.visitors[item, ring, 0]]
        shared = tables.visitors[item, ring, 1] - user.dropped
        # The user may have been erased since, or the history may have changed.
        if not 0 <= shared < user.size or tables.entries[user.start + shared].item != item:
            continue
        start, end = max(shared - REACH, 0), min(shared + REACH + 1, user.size)
        overlap = 0.0
        for place in range(start, end):
            slot = slots[tables.entries[user.start + place].item]
            if 0 < slot <= work.own_end:
                overlap += 0.3 + 0.7 / math.sqrt(slot)
        weight = overlap**2 / (SIMILAR_USERS * math.sqrt((end - start) * min(work.own_end, MAX_HISTORY)))
        for place in range(start, end):
            slot = slot_for(work, slots, tables.entries[user.start + place].item)
            work.evidence[slot, USERS_NEAR] += weight
            if place > shared:
                work.evidence[slot, USERS_NEXT] += weight / ((place - shared) * (1 + source))


@shared_kernel
def _similar_users(work: Records, tables: Tables, asker: int) -> int:
    """Rank the sources' visitors. A value says which source, and which place of its ring, names the user."""
    tally, last = work.tally, len(work.tally) - 1
    for place in range(len(tally)):
        tally[place].key = tally[place].value = 0
    end = 0
    for ranking in range(2):
        for source in range(min(work.length, SOURCES // 2)):
            item = work.past[source].item
            weight = 0.85**source / math.log(3 + tables.items[item].count)
            for age in range(VISITORS):
                ring = (tables.items[item].events - age) % VISITORS
                user = tables.visitors[item, ring, 0]
                if user == 0 or user == asker:
                    continue
                place = user * 0x9E3779B1 >> 16 & last
                while tally[place].value != user and tally[place].value != 0:
                    place = (place + 1) & last
                if not ranking:
                    tally[place].key, tally[place].value = tally[place].key + weight, user
                elif tally[place].key:
                    end = rank(work.ranked, 0, end, SIMILAR_USERS, tally[place].key, source * VISITORS + ring)
                    tally[place].key = 0
    return end
