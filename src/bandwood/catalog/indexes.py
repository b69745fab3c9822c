"""Indexes that turn a comparison into a set of items. Each is made on first use and mended after an edit.

Threads may read at the same time: what they make is equal, and is stored whole.
"""

import math
from collections.abc import Sequence
from functools import cache
from itertools import chain
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bandwood.arrays import Flags, Ints
from bandwood.catalog import bitsets
from bandwood.catalog.allowed import Passing, Words
from bandwood.catalog.cells import FLAGS
from bandwood.catalog.layers import outline
from bandwood.catalog.paths import holders
from bandwood.catalog.roles import CATEGORIES, ID
from bandwood.catalog.rows import MEMBER, Rows
from bandwood.catalog.tree import NO_NODE, Tree

# A column, and whether its cells are read as numbers. Otherwise a cell's key is the hash of its text.
View: TypeAlias = tuple[str, bool]


class _Order(NamedTuple):
    """The items in the order of the tree."""

    items: Ints
    spans: Ints  # (nodes, 2); an item's place is where its span starts


class _Sorted(NamedTuple):
    """A key for each cell, or for each member of a list, and whose it is."""

    keys: NDArray[Any]
    leaves: Ints
    edits: int  # the number of the last edit of the rows that it knows


class _Placed(NamedTuple):
    column: _Sorted
    order: _Order
    places: Ints
    checkpoints: Words


class Indexes:
    def __init__(self, tree: Tree, rows: Rows) -> None:
        self._tree, self._rows = tree, rows
        self._order: _Order | None = None
        self._available: Words | None = None
        self._sorted: dict[View, _Sorted] = {}
        self._placed: dict[View, _Placed] = {}

    def follow(self, tree: Tree, *, reshaped: bool) -> None:
        """After an edit. `reshaped` says that items came, went or moved."""
        self._tree, self._available = tree, None
        self._order = None if reshaped else self._order

    def make_like(self, other: "Indexes") -> None:
        """Make now what `other` has had a use for, so that no request has to wait for it."""
        for view in list(other._sorted):
            self._sorted_column(view)
        for view in list(other._placed):
            self.passing(self._placed_column(view).checkpoints[0])

    def every_item(self) -> Words:
        return np.full(len(self._ordered().items) // 64 + 1, 2**64 - 1, np.uint64)

    def equal(self, view: View, values: Sequence[Any]) -> Words:
        """The items with a cell or a member among these numbers, or else texts. None is a blank."""
        placed = self._placed_column(view)
        keys = np.array(list(set(values)), float) if view[1] else _hashes(set(values))
        bounds = np.empty(2 * len(keys), np.int64)
        bounds[::2] = placed.column.keys.searchsorted(keys)
        bounds[1::2] = placed.column.keys.searchsorted(keys, "right")
        return bitsets.union_of_runs(placed.places, placed.checkpoints, bounds, True)

    def between(self, name: str, low: float, high: float) -> Words:
        """The items with a number from `low` to `high`, both included."""
        placed = self._placed_column((name, True))
        keys = placed.column.keys
        bounds = np.array([keys.searchsorted(low), keys.searchsorted(high, "right")])
        distinct = len(keys) == len(placed.order.items)
        return bitsets.union_of_runs(placed.places, placed.checkpoints, bounds, distinct)

    def passing(self, bits: Words) -> Passing:
        order, available = self._ordered(), self._available
        if available is None:
            available = self._available = bitsets.packed(self._tree.size[order.items] > 0)
        return Passing(bitsets.counted(bits, available), order.spans)

    def contains(self, bits: Words, leaves: Ints) -> Flags:
        spans = self._ordered().spans[leaves]
        is_item = (spans[:, 1] > spans[:, 0]) & (leaves != NO_NODE)
        return np.asarray(bitsets.has_bits(bits, spans[:, 0]) & is_item)

    def sole_holders(self, name: str, values: Sequence[str]) -> Ints:
        """For each text, the leaf that has it in this column, or NO_NODE unless exactly one does."""
        column, keys = self._sorted_column((name, False)), _hashes(values)
        starts = column.keys.searchsorted(keys)
        sole = column.keys.searchsorted(keys, "right") == starts + 1
        found = np.full(len(keys), NO_NODE, np.int32)
        found[sole] = column.leaves[starts[sole]]
        return found

    def _ordered(self) -> _Order:
        order = self._order
        if order is None:
            walk = outline(self._tree)
            order = self._order = _Order(walk.items, np.stack([walk.start, walk.stop], axis=1).clip(0))
        return order

    def _placed_column(self, view: View) -> _Placed:
        column, order, placed = self._sorted_column(view), self._ordered(), self._placed.get(view)
        if placed is None or placed.column is not column or placed.order is not order:
            places = order.spans[column.leaves, 0]
            sets = bitsets.checkpoints(places, len(order.items) // 64 + 1)
            placed = self._placed[view] = _Placed(column, order, places, sets)
        return placed

    def _sorted_column(self, view: View) -> _Sorted:
        rows, column = self._rows, self._sorted.get(view)
        if column is None:
            column = self._sorted[view] = _Sorted(*self._entries(view, rows.leaves()), rows.edits)
        elif column.edits < rows.column_edited.get(view[0], 0):
            edited = rows.leaf_edited > column.edits
            leaves, stay = np.flatnonzero(edited).astype(np.int32), ~edited[column.leaves]
            keys, leaves = self._entries(view, leaves[~rows.column(ID, leaves).blanks()])
            kept = column.keys[stay]
            places = kept.searchsorted(keys)
            mended = np.insert(kept, places, keys), np.insert(column.leaves[stay], places, leaves)
            column = self._sorted[view] = _Sorted(*mended, rows.edits)
        return column

    def _entries(self, view: View, leaves: Ints) -> tuple[NDArray[Any], Ints]:
        """The keys of these leaves in order, and the leaf of each."""
        (name, as_numbers), column = view, self._rows.column(view[0], leaves)
        read: Any = as_number if as_numbers else hash
        dtype = float if as_numbers else np.int64
        if column.is_numeric:
            keys = column.cells
        elif column.kind == "list":
            split = holders if name == CATEGORIES else lambda cell: cell.split(MEMBER)
            members = cache(lambda cell: set(map(read, split(cell) if cell else [None])))
            lists = list(map(members, column.cells))
            keys = np.fromiter(chain.from_iterable(lists), dtype)
            leaves = np.repeat(leaves, np.fromiter(map(len, lists), int))
        else:
            keys = np.fromiter(map(cache(read) if as_numbers else read, column.cells), dtype, len(leaves))
        order = np.argsort(keys)
        return keys[order], leaves[order]


def as_number(text: str | None) -> float:
    """NaN for a blank, or for text that spells no number. True is 1 and false is 0."""
    try:
        return math.nan if text is None else float(text)
    except ValueError:
        return FLAGS.get(str(text).lower(), math.nan)


def _hashes(values: Any) -> NDArray[np.int64]:
    return np.fromiter(map(hash, values), np.int64, len(values))
