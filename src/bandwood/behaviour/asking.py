"""One request to the tables, in one call of compiled code: its candidates, their features, their chances."""

import math
import threading
from typing import NamedTuple

import numpy as np

from bandwood.arrays import Doubles, Floats, Ints, Records, aligned_zeros
from bandwood.behaviour.candidates import gather
from bandwood.behaviour.features import describe
from bandwood.behaviour.network import score
from bandwood.behaviour.newcomers import add_newcomers
from bandwood.behaviour.tables import Tables
from bandwood.behaviour.workspace import WORKSPACE, Goods, Indices, Question
from bandwood.catalog.allowed import NO_ITEMS
from bandwood.compiled import inner_kernel, kernel, with_fixed_types


class Suggestions(NamedTuple):
    items: Ints  # best first
    chances: Doubles  # of being the one, among these, that the user takes next


class _Memory(threading.local):
    """Each thread has its own, which all models share."""

    def __init__(self) -> None:
        self.work, self.indices = aligned_zeros(1, WORKSPACE)[0], np.zeros(1, np.uint16)
        self.candidates, self.features = self.work["candidates"], self.work["features"].T
        self.ranked, self.chances = self.work["ranked"]["value"], self.work["ranked"]["key"]

    def answer(self, tables: Tables, goods: Goods, network: Records, question: Question, wanted: Ints) -> int:
        if len(self.indices) < len(goods.tree.kind):
            self.indices = np.zeros(len(goods.tree.kind), np.uint16)
        return _answer(self.work, self.indices, tables, goods, network, question, wanted)


_memory = _Memory()


def examine(
    tables: Tables, goods: Goods, network: Records, question: Question, wanted: Ints
) -> tuple[Ints, Floats]:
    """The candidates and a row of features for each, or none unless one of them is `wanted`.

    They are good until this thread asks again.
    """
    count = _memory.answer(tables, goods, network, question, wanted)
    return _memory.candidates[:count], _memory.features[:count]


def suggest(tables: Tables, goods: Goods, network: Records, question: Question) -> Suggestions:
    count = _memory.answer(tables, goods, network, question, NO_ITEMS)
    return Suggestions(_memory.ranked[:count].copy(), _memory.chances[:count].astype(np.float64))


@with_fixed_types
@kernel
def _answer(
    work: Records, indices: Indices, tables: Tables, goods: Goods, net: Records, asked: Question, wanted: Ints
) -> int:
    count = gather(work, indices, tables, goods, net.mixture[min(len(asked.given), 1)], asked)
    if len(wanted) and not _holds_any(work, indices, count, wanted):
        return 0
    describe(work, indices, tables, goods, count)
    if count and not len(wanted):
        score(work, net)
        _rank_by_score(work, count)
        count = add_newcomers(work, indices, tables, goods.tree, asked.allowed, count)
        _softmax(work.ranked, count)
    return count


@inner_kernel
def _holds_any(work: Records, indices: Indices, count: int, wanted: Ints) -> bool:
    found = False
    for item in wanted:
        for row in range(count * (indices[item] > 0)):
            found |= work.ranked[row].value == indices[item]
    return found


@inner_kernel
def _rank_by_score(work: Records, count: int) -> None:
    scores = work.scores
    for row in range(count):
        place = 0  # counting the better ones needs no branch
        for other in range(count):
            place += (scores[other] > scores[row]) | (scores[other] == scores[row]) & (other < row)
        work.ranked[place].key, work.ranked[place].value = scores[row], work.candidates[row]


@inner_kernel
def _softmax(ranked: Records, count: int) -> None:
    best, total = ranked[0].key, 0.0
    for row in range(count):
        ranked[row].key = math.exp(ranked[row].key - best)
        total += ranked[row].key
    for row in range(count):
        ranked[row].key /= total
