"""One request to the tables: its candidates and their features."""

import threading

import numpy as np

from bandwood.arrays import Doubles, Floats, Ints
from bandwood.behaviour.candidates import gather
from bandwood.behaviour.features import describe
from bandwood.behaviour.tables import Tables
from bandwood.behaviour.workspace import WORKSPACE
from bandwood.catalog.allowed import Allowed
from bandwood.catalog.tree import Tree
from bandwood.compiled import with_fixed_types

_gather, _describe = with_fixed_types(gather), with_fixed_types(describe)


class _Memory(threading.local):
    """Each thread's own, shared by all models."""

    def __init__(self) -> None:
        self.work = np.zeros(1, WORKSPACE)[0]
        self.slots = np.zeros(1, np.int32)  # by node: its slot in `work`, or 0
        self.candidates, self.features = self.work["candidates"], self.work["features"]


_memory = _Memory()


def ask(
    tables: Tables,
    tree: Tree,
    dates: Doubles,
    mixture: Floats,
    user: int,
    given: Ints,
    now: float,
    allowed: Allowed,
) -> tuple[Ints, Floats]:
    """The arrays are good until this thread asks again."""
    memory = _memory
    if len(memory.slots) < len(tree.kind):
        memory.slots = np.zeros(len(tree.kind), np.int32)
    work, slots = memory.work, memory.slots
    count = _gather(work, slots, tables, tree, allowed, mixture[min(len(given), 1)], user, given, now)
    _describe(work, slots, tables, tree, dates, count)
    return memory.candidates[:count], memory.features[:count]
