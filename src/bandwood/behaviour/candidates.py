"""A request's candidates. Several sources give evidence for items, and a weighted sum keeps the best."""

import math

import numpy as np

from bandwood.arrays import Floats, Ints, Records
from bandwood.behaviour.links import link_mass
from bandwood.behaviour.similar import ask_similar_users, search_tree
from bandwood.behaviour.slots import rank, slot_for
from bandwood.behaviour.tables import VIEW, VISIT, Tables
from bandwood.behaviour.workspace import (
    CANDIDATES,
    EARLIER,
    EVIDENCE,
    LATEST,
    MAX_GIVEN,
    OWN,
    RECENT,
    SECOND_AFTER,
    SECOND_BESIDE,
    SOURCES,
)
from bandwood.catalog.allowed import Allowed, count_anywhere
from bandwood.catalog.tree import ROOT, Tree
from bandwood.compiled import lean_kernel, shared_kernel, sum_kernel

SECOND_SOURCES = 8  # the best candidates so far, whose neighbours are read too
GIVEN_LIKES, POPULAR_ITEMS = 24, 24
PRIOR_COUNT = 5.0  # keeps the links of an item with few events from counting in full


@lean_kernel
def gather(
    work: Records,
    slots: Ints,
    tables: Tables,
    tree: Tree,
    allowed: Allowed,
    weights: Floats,
    user: int,
    given: Ints,
    now: float,
) -> int:
    """Leave the candidates' slots and rough scores in `work.ranked`, and return their number.

    `weights` has a row for items that are new to the user, and one for the user's own.
    """
    _clear(work, slots)
    _read_past(work, slots, tables, user, given, now)
    _follow_links(work, slots, tables)
    ask_similar_users(work, slots, tables, user)
    for source in range(min(work.length, 2)):
        origin = np.int64(work.past[source].item)
        search_tree(work, slots, tables, tree, allowed, origin, GIVEN_LIKES >> source, 0.02 / (1 + source))
    _follow_second_links(
        work, slots, tables, _best(work, tree, allowed, weights, work.own_end, SECOND_SOURCES, False)
    )
    wanted = max(POPULAR_ITEMS, CANDIDATES - work.found)
    search_tree(work, slots, tables, tree, allowed, np.int64(ROOT), wanted, 1.0)
    return _best(work, tree, allowed, weights, work.given_end, CANDIDATES, True)


@shared_kernel
def _clear(work: Records, slots: Ints) -> None:
    for slot in range(1, work.found + 1):
        slots[work.items[slot]] = 0
        for kind in range(EVIDENCE):
            work.evidence[slot, kind] = 0
    work.found = work.length = 0


@shared_kernel
def _read_past(work: Records, slots: Ints, tables: Tables, user: int, given: Ints, now: float) -> None:
    work.now, work.given = now, 0
    for item in given[::-1][:MAX_GIVEN]:
        if slots[item] == 0:
            slot = slot_for(work, slots, item)
            past, work.rows[slot] = work.past[work.given], 0
            past.item, past.step, past.ago, past.kind = item, 0, 0, VIEW
            work.given += 1
    work.length = work.given_end = work.given
    history, step, order = tables.users[user], 0 if work.given else -1, 0
    for place in range(history.start + history.size - 1, history.start - 1, -1):
        entry = tables.entries[place]
        slot, ago = slot_for(work, slots, entry.item), max(now - entry.time, 0.0)
        if slot <= work.given_end and ago < VISIT and not work.rows[slot]:
            work.rows[slot] = 1  # this is the very event that the request gives
            continue
        step += entry.order == 0 or entry.order != order
        order, past = entry.order, work.past[work.length]
        past.item, past.step, past.ago, past.kind = entry.item, step, ago, entry.kind
        work.evidence[slot, OWN] += 1 / (10 + step)
        work.length += 1
    work.own_end = work.found


@shared_kernel
def _follow_links(work: Records, slots: Ints, tables: Tables) -> None:
    sources, evidence = min(work.length, SOURCES), work.evidence
    in_latest = 0
    for source in range(sources):
        in_latest += work.past[source].step == 0
    for source in range(sources):
        item = tables.items[work.past[source].item]
        share = 1 / (link_mass(item.count) + PRIOR_COUNT)
        latest = np.float32(share / in_latest if source < in_latest else 0)
        recent = np.float32(share * 0.3 * 0.7**source)
        earlier = np.float32(share * math.sqrt(item.count + PRIOR_COUNT) * 0.97**source / (4 * SOURCES))
        for place in range(item.start, item.start + item.size):
            link = tables.links[place]
            slot = slot_for(work, slots, link.item)
            after, before, together = link.after, link.before, link.together
            for first, weight in ((LATEST, latest), (RECENT, recent), (EARLIER, earlier)):
                evidence[slot, first] += weight * after
                evidence[slot, first + 1] += weight * before
                evidence[slot, first + 2] += weight * together


@shared_kernel
def _follow_second_links(work: Records, slots: Ints, tables: Tables, sources: int) -> None:
    total = 0.0
    for source in range(sources):
        total += work.ranked[source].key
    for source in range(sources):
        item = tables.items[work.items[work.ranked[source].value]]
        weight = np.float32(work.ranked[source].key / total / (link_mass(item.count) + PRIOR_COUNT))
        for place in range(item.start, item.start + item.size):
            link = tables.links[place]
            slot = slot_for(work, slots, link.item)
            work.evidence[slot, SECOND_AFTER] += weight * link.after
            work.evidence[slot, SECOND_BESIDE] += weight * (link.before + link.together)


@shared_kernel
def _best(
    work: Records, tree: Tree, allowed: Allowed, weights: Floats, skipped: int, wanted: int, filtered: bool
) -> int:
    end, least = 0, 0.0
    for slot in range(skipped + 1, work.found + 1):
        score = _rough_score(work, slot, weights, int(slot <= work.own_end))
        if score > least and (not filtered or count_anywhere(tree, allowed, np.int64(work.items[slot]))):
            end = rank(work.ranked, 0, end, wanted, score, slot)
            if end == wanted:
                least = work.ranked[end - 1].key
    return end


@sum_kernel
def _rough_score(work: Records, slot: int, weights: Floats, own: int) -> float:
    total = np.float32(0)
    for kind in range(EVIDENCE):
        total += work.evidence[slot, kind] * weights[own, kind]
    return float(total)
