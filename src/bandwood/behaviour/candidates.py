"""A request's candidates. Several sources give evidence for items, and a weighted sum keeps the best."""

import math

import numpy as np

from bandwood.arrays import Floats, Ints, Records
from bandwood.behaviour.links import PRIOR_COUNT, link_shares
from bandwood.behaviour.similar import follow_tokens, follow_users, search_tree
from bandwood.behaviour.tables import VIEW, VISIT, Tables, Tokens, as_int
from bandwood.behaviour.workspace import (
    BROAD,
    CANDIDATES,
    EVIDENCE,
    GRADES,
    LATEST,
    MAX_GIVEN,
    OWN,
    RECENT,
    SECOND_AFTER,
    SECOND_BESIDE,
    SOURCES,
    STRONG,
    Slots,
    rank,
    slot_for,
    span,
)
from bandwood.catalog.allowed import Allowed, count_anywhere
from bandwood.catalog.tree import ROOT, Tree
from bandwood.compiled import inner_kernel, shared_kernel

SECOND_SOURCES = 6  # the best candidates so far, whose neighbours are read too
LIKES = 12  # items from the tree for each of the latest two, or more if little else was found
POPULAR_ITEMS = 24


@inner_kernel
def gather(
    work: Records,
    slots: Slots,
    tables: Tables,
    tree: Tree,
    tokens: Tokens,
    allowed: Allowed,
    mixture: Floats,
    user: int,
    given: Ints,
    now: float,
) -> int:
    """Leave the candidates' slots and rough scores in `work.ranked`, and return their number.

    `mixture` weighs the evidence: one row for items that are new to the user, and one for the user's own.
    """
    _clear(work, slots)
    _read_given(work, slots, given, now)
    _read_history(work, slots, tables, user)
    _follow_links(work, slots, tables)
    follow_users(work, slots, tables, user)
    follow_tokens(work, slots, tables, tokens)
    likes = max(LIKES, (CANDIDATES - work.found) // 2)
    for source in range(min(work.length, 2)):
        search_tree(work, slots, tables, tree, allowed, as_int(work.past[source].item), likes)
    best = _rank_found(work, tree, allowed, mixture, work.own_end, as_int(SECOND_SOURCES))
    _follow_second_links(work, slots, tables, best)
    search_tree(work, slots, tables, tree, allowed, as_int(ROOT), max(POPULAR_ITEMS, CANDIDATES - work.found))
    return _rank_found(work, tree, allowed, mixture, work.given, as_int(CANDIDATES))


@inner_kernel
def _clear(work: Records, slots: Slots) -> None:
    for slot in range(1, work.found + 1):
        slots[work.items[slot]] = 0
    for kind in range(EVIDENCE):
        for slot in range(work.found + 1):
            work.evidence[kind, slot] = 0
    work.found = 0


@inner_kernel
def _read_given(work: Records, slots: Slots, given: Ints, now: float) -> None:
    for back in range(min(len(given), MAX_GIVEN)):
        item = as_int(given[len(given) - 1 - back])
        slot = slot_for(work, slots, item)
        past, work.rows[slot] = work.past[slot - 1], 0
        past.item, past.step, past.ago, past.kind = item, 0, 0, VIEW
    work.now = now
    work.length = work.given = work.in_latest = work.found


@inner_kernel
def _read_history(work: Records, slots: Slots, tables: Tables, user: int) -> None:
    history, step, order = tables.users[user], 0 if work.given else -1, 0
    for place in range(history.start + history.size - 1, history.start - 1, -1):
        entry = tables.entries[place]
        slot, ago = slot_for(work, slots, entry.item), max(work.now - entry.time, 0.0)
        if slot <= work.given and ago < VISIT and not work.rows[slot]:
            work.rows[slot] = 1  # this is the very event that the request gives
            continue
        step += entry.order == 0 or entry.order != order
        order, past = entry.order, work.past[work.length]
        past.item, past.step, past.ago, past.kind = entry.item, step, ago, entry.kind
        work.evidence[OWN, slot] += 1 / (10 + step)
        work.length += 1
        work.in_latest += step == 0
    work.own_end = work.found


@inner_kernel
def _fetch_links(work: Records, tables: Tables, leaf: int) -> None:
    item = tables.items[leaf]
    fetched = tables.visitors[leaf, 0, 0] + tables.visitors[leaf, -1, 0]
    for place in range(item.start, item.start + item.size, 4):
        fetched += tables.links[place].item
    work.fetched = fetched


@inner_kernel
def _follow_links(work: Records, slots: Slots, tables: Tables) -> None:
    for source in range(min(work.length, SOURCES)):
        _fetch_links(work, tables, work.past[source].item)
    for source in range(min(work.length, SOURCES)):
        item = tables.items[work.past[source].item]
        lasting, quick = link_shares(item.count)
        if source < work.in_latest:
            first, near = LATEST, np.float32(1 / min(work.in_latest, SOURCES))
        else:
            first, near = RECENT, np.float32(0.3 * 0.7 ** (source - work.in_latest))
        far = np.float32(0.97**source / (4 * SOURCES))
        sure = far * np.float32(math.sqrt(item.count + PRIOR_COUNT))
        for place in span(item.start, item.start + item.size):
            link = tables.links[place]
            slot = slot_for(work, slots, link.item)
            after, before, together = lasting * link.after, lasting * link.before, quick * link.together
            work.evidence[first, slot] += near * after
            work.evidence[first + 1, slot] += near * before
            work.evidence[first + 2, slot] += near * together
            work.evidence[BROAD, slot] += far * np.sqrt(after + before + together)
            work.evidence[STRONG, slot] += sure * (after + before + together)


@inner_kernel
def _follow_second_links(work: Records, slots: Slots, tables: Tables, sources: int) -> None:
    total = np.float32(0)
    for source in range(sources):
        total += work.ranked[source].key
        _fetch_links(work, tables, work.items[work.ranked[source].value])
    for source in range(sources):
        item = tables.items[work.items[work.ranked[source].value]]
        weight, (lasting, quick) = work.ranked[source].key / total, link_shares(item.count)
        for place in span(item.start, item.start + item.size):
            link = tables.links[place]
            slot = slot_for(work, slots, link.item)
            work.evidence[SECOND_AFTER, slot] += weight * lasting * link.after
            work.evidence[SECOND_BESIDE, slot] += weight * (lasting * link.before + quick * link.together)


@shared_kernel
def _rank_found(
    work: Records, tree: Tree, allowed: Allowed, mixture: Floats, skipped: int, wanted: int
) -> int:
    """Rank the items after `skipped` slots by their rough scores. Only candidates need to be allowed."""
    _score_roughly(work, mixture[1], as_int(0), work.own_end + 1)
    _score_roughly(work, mixture[0], work.own_end + 1, work.found + 1)
    end, grade = as_int(0), _grade(work, skipped)
    while grade and end < wanted:
        slot = as_int(work.first_of_grade[grade])
        while slot:
            item = as_int(work.items[slot])
            if item != ROOT and (wanted < CANDIDATES or count_anywhere(tree, allowed, item)):
                end = rank(work.ranked, as_int(0), end, wanted, np.float64(work.rough[slot]), slot)
            slot = as_int(work.next_of_grade[slot])
        grade -= 1
    return int(end)


@inner_kernel
def _score_roughly(work: Records, weights: Floats, start: int, end: int) -> None:
    for slot in span(start, end):
        total = np.float32(0)
        for kind in range(EVIDENCE):
            total += weights[kind] * work.evidence[kind, slot]
        work.rough[slot] = total


@inner_kernel
def _grade(work: Records, skipped: int) -> int:
    """Chain the slots of nearly equal scores, so that only the best need sorting. Return the top grade."""
    for grade in range(GRADES):
        work.first_of_grade[grade] = 0
    top = 0
    for back in range(work.found - skipped):
        slot = np.uint16(work.found - back)
        grade = as_int(np.float32(work.rough[slot]).view(np.int32)) >> 19 & GRADES - 1
        work.next_of_grade[slot], work.first_of_grade[grade] = work.first_of_grade[grade], slot
        top = max(top, grade)
    return top
