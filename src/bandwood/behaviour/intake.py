"""From a batch of events to the records that are counted, less the events that were seen before."""

import copy
from collections.abc import Iterable
from typing import Self

import numpy as np
from xxhash import xxh3_64_intdigest

from bandwood.arrays import Doubles, Flags, Ints, Longs, Memory, Records
from bandwood.behaviour.tables import EVENT, KINDS, PURCHASE, REFUND, VIEW
from bandwood.compiled import inner_kernel, kernel
from bandwood.observations.batch import Observations

MAX_KINDS = 1000  # further kinds count as views
GENERATION = 6_000_000  # marks. The latest so many are always remembered, and at most twice as many.

# The hash of an event's id, or of its order, item and kind, and whose event it was.
MARK = np.dtype([("hash", "i8"), ("user", "i4")])
NO_MARKS = np.zeros(0, MARK)


class Intake:
    """Marks lie in two hash tables. When the newer is full, the older is dropped."""

    def __init__(
        self, kinds: Iterable[str] = KINDS, older: Records = NO_MARKS, newer: Records = NO_MARKS
    ) -> None:
        self.kinds = {kind: number for number, kind in enumerate(kinds)}
        self._older, self._newer, self._held = _table(older, 0), _table(newer, 0), len(newer)

    def admit(self, batch: Observations, leaves: Ints, users: Ints) -> tuple[Records, Flags]:
        """The batch as records, and which of them are new."""
        events, fresh = np.zeros(len(leaves), EVENT), np.ones(len(leaves), np.bool_)
        events["user"], events["item"], events["value"] = users, leaves, batch.value
        events["kind"] = [
            self.kinds[kind] if kind in self.kinds else self._number(kind) for kind in batch.kind
        ]
        ids, orders = _hashed(batch.id), _hashed(batch.order)
        items = _hashed(batch.item) if any(batch.order) else orders
        self._make_room(int(np.count_nonzero(ids) + np.count_nonzero(orders)))
        times = np.array(batch.time, np.float64)
        self._held += _screen(self._older, self._newer, events, times, ids, orders, items, fresh)
        return events, fresh

    @property
    def size(self) -> int:
        """The bytes that a copy takes."""
        return int(self._newer.nbytes)

    def copy(self, memory: Memory) -> Self:
        """The older table no longer changes."""
        twin = copy.copy(self)
        twin.kinds, twin._newer = self.kinds.copy(), memory.copy(self._newer)
        return twin

    def older_marks(self) -> Records:
        return _sorted_marks(self._older)

    def newer_marks(self) -> Records:
        return _sorted_marks(self._newer)

    def _number(self, kind: str) -> int:
        return self.kinds.setdefault(kind, len(self.kinds)) if len(self.kinds) < MAX_KINDS else VIEW

    def _make_room(self, more: int) -> None:
        if self._held >= GENERATION:
            self._older, self._newer, self._held = self._newer, _table(NO_MARKS, 0), 0
        if 4 * (self._held + more) >= 3 * len(self._newer):
            self._newer = _table(_marks(self._newer), more)


def _hashed(texts: list[str | None] | list[str]) -> Longs:
    """Hashes that are the same in every process, and 0 for None."""
    if not any(texts):
        return np.zeros(len(texts), np.int64)
    return np.array([xxh3_64_intdigest(text.encode()) >> 1 if text else 0 for text in texts], np.int64)


def _marks(table: Records) -> Records:
    return table.compress(table["hash"] != 0)


def _sorted_marks(table: Records) -> Records:
    marks = _marks(table)
    return marks.take(np.argsort(marks["hash"]))


def _table(marks: Records, more: int) -> Records:
    table = np.zeros(1 << int(4 * (len(marks) + more) // 3).bit_length(), MARK)
    if len(marks):
        _insert_all(table, marks.astype(MARK))
    return table


@inner_kernel
def _mark(table: Records, wanted: int) -> Records:
    """The mark with this hash, or the empty one that it would take."""
    last = len(table) - 1
    place = wanted & last
    while table[place].hash != wanted and table[place].hash != 0:
        place = (place + 1) & last
    return table[place]


@kernel
def _insert_all(table: Records, marks: Records) -> None:
    for place in range(len(marks)):
        mark = _mark(table, marks[place].hash)
        mark.hash, mark.user = marks[place].hash, marks[place].user


@kernel
def _screen(
    older: Records,
    newer: Records,
    events: Records,
    times: Doubles,
    ids: Longs,
    orders: Longs,
    items: Longs,
    fresh: Flags,
) -> int:
    """Complete the events, and find the repeated ones. Return how many marks were added."""
    added = 0
    for place in range(len(events)):
        event, order = events[place], orders[place]
        event.time = min(max(times[place], 1), 2**32 - 1)
        if order or event.kind == PURCHASE:  # purchases of one moment are an order, even if they name none
            event.order = (order or event.time) % 65_535 + 1
        # An unknown item's event gets other marks, so that it can still be learned once the item is known.
        salt, line = (event.item < 0) << 32, 31 * order + items[place]
        for wanted in (ids[place] and ids[place] + salt, order and line + salt + event.kind):
            if wanted and fresh[place]:
                mark = _mark(newer, wanted)
                fresh[place] = mark.hash == 0 and _mark(older, wanted).hash == 0
                if fresh[place]:
                    mark.hash, mark.user = wanted, event.user
                    added += 1
        if event.kind == REFUND and order and not event.user:
            event.user = _mark(newer, line + PURCHASE).user or _mark(older, line + PURCHASE).user
    return added
