"""A request's candidates. Several sources give evidence for items, and a weighted sum keeps the best."""

import math

import numpy as np

from bandwood.arrays import Floats, Ints, Records
from bandwood.behaviour.links import PRIOR_COUNT, link_shares
from bandwood.behaviour.similar import follow_tokens, follow_users, search_tree
from bandwood.behaviour.tables import VIEW, VISIT, Tables, as_int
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
    Goods,
    Indices,
    Question,
    index_of,
    rank,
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
    work: Records, indices: Indices, tables: Tables, goods: Goods, mixture: Floats, question: Question
) -> int:
    """Leave the candidates' indices and rough scores in `work.ranked`, and return their number.

    `mixture` weighs the evidence: one row for items that are new to the user, and one for the user's own.
    """
    (tree, tokens, _), (user, given, now, allowed) = goods, question
    _clear(work, indices)
    _read_given(work, indices, given, now)
    _read_history(work, indices, tables, user)
    _follow_links(work, indices, tables)
    follow_users(work, indices, tables, user)
    follow_tokens(work, indices, tables, tokens)
    likes = max(LIKES, (CANDIDATES - work.found) // 2)
    for source in range(min(work.length, 2)):
        search_tree(work, indices, tables, tree, allowed, as_int(work.past[source].item), likes)
    best = _rank_found(work, tree, allowed, mixture, work.own_end, as_int(SECOND_SOURCES))
    _follow_second_links(work, indices, tables, best)
    popular = max(POPULAR_ITEMS, CANDIDATES - work.found)
    search_tree(work, indices, tables, tree, allowed, as_int(ROOT), popular)
    return _rank_found(work, tree, allowed, mixture, work.given, as_int(CANDIDATES))


@inner_kernel
def _clear(work: Records, indices: Indices) -> None:
    for index in range(1, work.found + 1):
        indices[work.items[index]] = 0
    for kind in range(EVIDENCE):
        for index in range(work.found + 1):
            work.evidence[kind, index] = 0
    work.found = 0


@inner_kernel
def _read_given(work: Records, indices: Indices, given: Ints, now: float) -> None:
    for back in range(min(len(given), MAX_GIVEN)):
        item = as_int(given[len(given) - 1 - back])
        index = index_of(work, indices, item)
        past, work.rows[index] = work.past[index - 1], 0
        past.item, past.step, past.ago, past.kind = item, 0, 0, VIEW
    work.now = now
    work.length = work.given = work.in_latest = work.found


@inner_kernel
def _read_history(work: Records, indices: Indices, tables: Tables, user: int) -> None:
    history, step, order = tables.users[user], 0 if work.given else -1, 0
    for place in range(history.start + history.size - 1, history.start - 1, -1):
        entry = tables.entries[place]
        index, ago = index_of(work, indices, entry.item), max(work.now - entry.time, 0.0)
        if index <= work.given and ago < VISIT and not work.rows[index]:
            work.rows[index] = 1  # this is the very event that the request gives
            continue
        step += entry.order == 0 or entry.order != order
        order, past = entry.order, work.past[work.length]
        past.item, past.step, past.ago, past.kind = entry.item, step, ago, entry.kind
        work.evidence[OWN, index] += 1 / (10 + step)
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
def _follow_links(work: Records, indices: Indices, tables: Tables) -> None:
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
            index = index_of(work, indices, link.item)
            after, before, together = lasting * link.after, lasting * link.before, quick * link.together
            work.evidence[first, index] += near * after
            work.evidence[first + 1, index] += near * before
            work.evidence[first + 2, index] += near * together
            work.evidence[BROAD, index] += far * np.sqrt(after + before + together)
            work.evidence[STRONG, index] += sure * (after + before + together)


@inner_kernel
def _follow_second_links(work: Records, indices: Indices, tables: Tables, sources: int) -> None:
    total = np.float32(0)
    for source in range(sources):
        total += work.ranked[source].key
        _fetch_links(work, tables, work.items[work.ranked[source].value])
    for source in range(sources):
        item = tables.items[work.items[work.ranked[source].value]]
        weight, (lasting, quick) = work.ranked[source].key / total, link_shares(item.count)
        for place in span(item.start, item.start + item.size):
            link = tables.links[place]
            index = index_of(work, indices, link.item)
            work.evidence[SECOND_AFTER, index] += weight * lasting * link.after
            work.evidence[SECOND_BESIDE, index] += weight * (lasting * link.before + quick * link.together)


@shared_kernel
def _rank_found(
    work: Records, tree: Tree, allowed: Allowed, mixture: Floats, skipped: int, wanted: int
) -> int:
    """Rank the items after `skipped` indices by their rough scores. Only candidates need to be allowed."""
    _score_roughly(work, mixture[1], as_int(0), work.own_end + 1)
    _score_roughly(work, mixture[0], work.own_end + 1, work.found + 1)
    end, grade = as_int(0), _grade(work, skipped)
    while grade and end < wanted:
        index = as_int(work.first_of_grade[grade])
        while index:
            item = as_int(work.items[index])
            if item != ROOT and (wanted < CANDIDATES or count_anywhere(tree, allowed, item)):
                end = rank(work.ranked, as_int(0), end, wanted, np.float64(work.rough[index]), index)
            index = as_int(work.next_of_grade[index])
        grade -= 1
    return int(end)


@inner_kernel
def _score_roughly(work: Records, weights: Floats, start: int, end: int) -> None:
    for index in span(start, end):
        total = np.float32(0)
        for kind in range(EVIDENCE):
            total += weights[kind] * work.evidence[kind, index]
        work.rough[index] = total


@inner_kernel
def _grade(work: Records, skipped: int) -> int:
    """Chain the indices of nearly equal scores, so that only the best need sorting. Return the top grade."""
    for grade in range(GRADES):
        work.first_of_grade[grade] = 0
    top = 0
    for back in range(work.found - skipped):
        index = np.uint16(work.found - back)
        grade = as_int(np.float32(work.rough[index]).view(np.int32)) >> 19 & GRADES - 1
        work.next_of_grade[index], work.first_of_grade[grade] = work.first_of_grade[grade], index
        top = max(top, grade)
    return top
