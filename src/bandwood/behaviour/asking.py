"""One request to the tables: its candidates and their features."""

import threading

import numpy as np

from bandwood.arrays import Floats, Ints
from bandwood.behaviour.candidates import gather
from bandwood.behaviour.features import describe
from bandwood.behaviour.tables import Tables
from bandwood.behaviour.workspace import WORKSPACE
from bandwood.catalog.allowed import Allowed
from bandwood.catalog.catalog import Catalog
from bandwood.compiled import with_fixed_types

_gather, _describe = with_fixed_types(gather), with_fixed_types(describe)


class _Memory(threading.local):
    """Each thread has its own, which all models share."""

    def __init__(self) -> None:
        self.work = np.zeros(1, WORKSPACE)[0]
        self.slots = np.zeros(1, np.int16)
        self.candidates, self.features = self.work["candidates"], self.work["features"]


_memory = _Memory()


class Asker:
    """Holds the catalog's arrays as they were when it was made."""

    def __init__(self, catalog: Catalog) -> None:
        self.tree, self.tokens, self.dates = catalog.tree, catalog.tokens, catalog.dates

    def ask(
        self, tables: Tables, mixture: Floats, user: int, given: Ints, now: float, allowed: Allowed
    ) -> tuple[Ints, Floats]:
        """The candidates and their features, which are good until this thread asks again."""
        memory, tree = _memory, self.tree
        if len(memory.slots) < len(tree.kind):
            memory.slots = np.zeros(len(tree.kind), np.int16)
        work, slots, mixture = memory.work, memory.slots, mixture[min(len(given), 1)]
        count = _gather(work, slots, tables, tree, self.tokens, allowed, mixture, user, given, now)
        _describe(work, slots, tables, tree.centre, self.tokens, self.dates, count)
        return memory.candidates[:count], memory.features[:count]
