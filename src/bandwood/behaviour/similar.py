"""Evidence that needs no links: from the tree, from items that share a token, and from similar users."""

import math

import numpy as np

from bandwood.arrays import Records
from bandwood.behaviour.tables import (
    LIFETIMES,
    RARE_TOKENS,
    TRENDING,
    VISITORS,
    Tables,
    Tokens,
    as_int,
    takers_of,
)
from bandwood.behaviour.workspace import (
    ALIKE,
    POPULAR,
    SAME_TOKEN,
    USERS_NEAR,
    USERS_NEXT,
    Indices,
    distance,
    index_of,
    rank,
)
from bandwood.catalog.allowed import Allowed, count, count_anywhere
from bandwood.catalog.tree import ITEM, NO_NODE, ROOT, Tree
from bandwood.compiled import inner_kernel, shared_kernel

FRONTIER = 32  # nodes that a search of the tree keeps in view
TOKEN_SOURCES = 4  # the latest items, whose tokens are followed
USER_SOURCES = 12  # the latest items, whose visitors may be similar users
SIMILAR_USERS = 16
REACH = 12  # events of a similar user that are read on each side of the shared item


@shared_kernel
def search_tree(
    work: Records, indices: Indices, tables: Tables, tree: Tree, allowed: Allowed, origin: int, wanted: int
) -> None:
    """Find allowed items in ever larger clusters around an item, the like and popular first.

    From the root, this finds the popular items.
    """
    ranked, faded = work.ranked, tables.totals[0].tick / LIFETIMES[TRENDING]
    searched, cluster = (NO_NODE, ROOT) if origin == ROOT else (origin, as_int(tree.parent[origin]))
    weight = 1 / (math.exp(max(tables.peaks[ROOT] - faded, 0.0)) + 100) if origin == ROOT else 0.02
    while wanted > 0 and cluster != NO_NODE:
        start, end = as_int(0), as_int(count_anywhere(tree, allowed, cluster) > 0)
        ranked[0].key, ranked[0].value = 0, cluster
        while wanted > 0 and start < min(end, len(ranked) - FRONTIER - 2):
            node, key = as_int(ranked[start].value), ranked[start].key
            start += 1
            if tree.kind[node] == ITEM:
                wanted -= 1
                if origin == ROOT:
                    work.evidence[POPULAR, index_of(work, indices, node)] += weight * math.exp(key)
                else:
                    work.evidence[ALIKE, index_of(work, indices, node)] += weight * math.exp(key / 2)
            child = as_int(tree.first_child[node])
            while child != NO_NODE:
                if child != searched and _is_allowed(tree, allowed, child):
                    # Ties go to the node found later, so that a search among equals soon reaches items.
                    key = max(tables.peaks[child] - faded, 0.0) + 1e-5 * start
                    if origin != ROOT:
                        key -= 2 * math.log(1 + 8 * distance(tree.centre, child, origin))
                    end = rank(ranked, start, end, start + FRONTIER, key, child)
                child = as_int(tree.next_sibling[child])
        searched, cluster, weight = cluster, as_int(tree.parent[cluster]), 0.7 * weight


@inner_kernel
def _is_allowed(tree: Tree, allowed: Allowed, node: int) -> bool:
    return (count(tree, allowed, node) if allowed.top == ROOT else count_anywhere(tree, allowed, node)) > 0


@shared_kernel
def follow_tokens(work: Records, indices: Indices, tables: Tables, tokens: Tokens) -> None:
    """Add what people have lately taken of the same brand, series or kind as the latest items."""
    for source in range(min(work.length, TOKEN_SOURCES)):
        for column in range(RARE_TOKENS):
            token = as_int(tokens[work.past[source].item, column])
            takers, weight = tables.takers[takers_of(token)], 0.6**source * (token & 15) ** 2 / 3200
            for place in range(min(takers.events, len(takers.items)) if token else 0):
                work.evidence[SAME_TOKEN, index_of(work, indices, takers.items[place])] += weight


@shared_kernel
def follow_users(work: Records, indices: Indices, tables: Tables, asker: int) -> None:
    """Add what the users who share most of the latest items took around those items."""
    similar, entries, fetched = _rank_users(work, tables, asker), tables.entries, 0
    for each in range(similar):
        fetched += _around(work, tables, each)[0]
    for each in range(similar):
        start, shared, end = _around(work, tables, each)
        for place in range(start, end, 4):
            fetched += entries[place].item
    work.fetched = fetched
    for each in range(similar):
        (start, shared, end), source = _around(work, tables, each), work.ranked[each].value // VISITORS
        # The user may have been erased since, or the history may have changed.
        if not start <= shared < end or entries[shared].item != work.past[source].item:
            continue
        overlap = 0.0
        for place in range(start, end):
            index = indices[entries[place].item]
            if 0 < index <= work.own_end:
                overlap += 0.3 + 0.7 / math.sqrt(index)
        weight = overlap**2 / (SIMILAR_USERS * math.sqrt((end - start) * work.own_end))
        for place in range(start, end):
            index = index_of(work, indices, entries[place].item)
            work.evidence[USERS_NEAR, index] += weight
            if place > shared:
                work.evidence[USERS_NEXT, index] += weight / ((place - shared) * (1 + source))


@inner_kernel
def _around(work: Records, tables: Tables, similar: int) -> tuple[int, int, int]:
    """The places of a similar user's entries that are read: the start, the shared item's, and the end."""
    source, ring = divmod(work.ranked[similar].value, VISITORS)
    item = work.past[source].item
    user = tables.users[tables.visitors[item, ring, 0]]
    shared = user.start + tables.visitors[item, ring, 1] - user.dropped
    return max(shared - REACH, user.start), shared, min(shared + REACH + 1, user.start + user.size)


@inner_kernel
def _rank_users(work: Records, tables: Tables, asker: int) -> int:
    """Rank the sources' visitors. A value says which source, and which place of its ring, names the user."""
    tally, last, end = work.tally, len(work.tally) - 1, as_int(0)
    for place in range(len(tally)):
        tally[place].key = tally[place].value = 0
    for ranking in (False, True):  # the first round adds up what each user shares
        for source in range(min(work.length, USER_SOURCES)):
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
                    key, tally[place].key, visit = np.float64(tally[place].key), 0, source * VISITORS + ring
                    end = rank(work.ranked, as_int(0), end, as_int(SIMILAR_USERS), key, visit)
    return int(end)
