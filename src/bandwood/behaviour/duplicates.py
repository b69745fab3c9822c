"""Which events have been seen before, by hashes of their ids and of their order, item and kind."""

import numpy as np
from xxhash import xxh3_64_intdigest

from bandwood.arrays import Flags, Ints, Longs, Records
from bandwood.compiled import lean_kernel

GENERATION = 6_000_000  # hashes. The latest so many are always remembered, and at most twice as many.
MARK = np.dtype([("hash", "i8"), ("user", "i4")])


def hashed(texts: list[str | None] | list[str], seed: int = 0) -> Longs:
    """Hashes that are the same in every process, and 0 for None."""
    if not any(texts):
        return np.zeros(len(texts), np.int64)
    hashes = [0 if text is None else xxh3_64_intdigest(text.encode(), seed) for text in texts]
    return np.array(hashes, np.uint64).view(np.int64)


class Duplicates:
    """Two hash tables. When the newer is full, the older is dropped."""

    def __init__(self, older: Records | None = None, newer: Records | None = None) -> None:
        empty = np.zeros(0, MARK)
        self._older = _table(empty if older is None else older, 0)
        self._newer = _table(empty if newer is None else newer, 0)
        self._held = 0 if newer is None else len(newer)

    def admit(self, ids: Longs, lines: Longs, users: Ints) -> Flags:
        """Remember events by two hashes each, where 0 is none. Return which events are new."""
        if self._held >= GENERATION:
            self._older, self._newer, self._held = self._newer, np.zeros(1, MARK), 0
        more = np.count_nonzero(ids) + np.count_nonzero(lines)
        if 4 * (self._held + more) >= 3 * len(self._newer):
            self._newer = _table(_marks(self._newer), more)
        fresh = np.ones(len(ids), np.bool_)
        for hashes in (ids, lines):
            self._held += _insert(self._older, self._newer, hashes, users, fresh)
        return fresh

    def user_of(self, line: int) -> int:
        """The user who was remembered with a hash, or 0."""
        marks = (table[_place(table, line)] for table in (self._newer, self._older))
        return next((int(mark["user"]) for mark in marks if mark["hash"]), 0)

    def marks(self) -> tuple[Records, Records]:
        """What the constructor takes."""
        older, newer = (_marks(table) for table in (self._older, self._newer))
        return older[np.argsort(older["hash"])], newer[np.argsort(newer["hash"])]


def _marks(table: Records) -> Records:
    return table.compress(table["hash"] != 0)


def _table(marks: Records, more: int) -> Records:
    table = np.zeros(1 << int(4 * (len(marks) + more) // 3).bit_length(), MARK)
    if len(marks):
        fresh = np.ones(len(marks), np.bool_)
        _insert(np.zeros(1, MARK), table, marks["hash"].copy(), marks["user"].copy(), fresh)
    return table


@lean_kernel
def _place(table: Records, wanted: int) -> int:
    last = len(table) - 1
    place = wanted & last
    while table[place].hash != wanted and table[place].hash != 0:
        place = (place + 1) & last
    return place


@lean_kernel
def _insert(older: Records, newer: Records, hashes: Longs, users: Ints, fresh: Flags) -> int:
    added = 0
    for event in range(len(hashes)):
        if hashes[event] and fresh[event]:
            mark = newer[_place(newer, hashes[event])]
            if mark.hash or older[_place(older, hashes[event])].hash:
                fresh[event] = False
            else:
                mark.hash, mark.user = hashes[event], users[event]
                added += 1
    return added
