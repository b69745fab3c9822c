"""Frames of contexts, from pandas or Polars. Every cell is read by `flatten` and `Field.put`, as in a dict.

A long frame of plain cells is kept in columns, so that each distinct value is read only once.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from bandwood.arrays import Flags, Floats
from bandwood.context.encoder.fields import Field
from bandwood.context.encoder.values import MAX_FIELDS, Flat, Value, folded
from bandwood.tables.forks import polars_runs

# A log's column of whole contexts, as JSON text. The frame's other columns add fields to them.
OBJECTS = "(context objects)"
# Beside it in an export: the adjacent rows of one decision show its context once, and not once for each slot.
DECISION = "(decision)"

_FEWEST_ROWS = 64  # below this, a row at a time is quicker
_NUMERIC = re.compile(r"(?i)(u?int|float)(8|16|32|64)")
_PLAIN_CELLS = {"str", "int", "float", "bool", "NoneType", "NAType"}


class FieldCells(NamedTuple):
    name: str
    cells: NDArray[Any]  # numbers, with NaN for a missing one; or places in `values`
    values: list[Value | None] | None

    def value(self, cell: Any) -> Value | None:
        return self.values[cell] if self.values is not None else cell if cell == cell else None

    def put(self, field: Field | None, blank: Floats, matrix: Floats) -> Flags:
        """Write the cells into the matrix, and flag the rows that there may be something to learn from."""
        if field and field.kind == "number" and len(field.numbers) and self.values is None:
            matrix[:, field.numbers[0]] = self.cells
            return np.zeros(len(matrix), bool)
        distinct, places = self._distinct()
        rows = np.tile(blank, (len(distinct), 1))
        values = map(self.value, distinct.tolist())
        novel = [
            value is not None and not (field and field.put(value, row))
            for value, row in zip(values, rows, strict=True)
        ]
        owned = np.array(field.columns() if field else [])
        # NumPy copies a slice of columns many times faster than a list of them.
        for run in np.split(owned, np.flatnonzero(np.diff(owned) > 1) + 1) if len(owned) else ():
            matrix[:, run[0] : run[-1] + 1] = rows[:, run[0] : run[-1] + 1].take(places, axis=0)
        return np.array(novel, bool).take(places)

    def _distinct(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """The different cells, and each cell's place among them. Places in `values` need no sorting."""
        if self.values is None or len(self.values) > len(self.cells):
            return np.unique(self.cells, return_inverse=True)
        is_present = np.bincount(self.cells) > 0
        return np.flatnonzero(is_present), (is_present.cumsum() - 1)[self.cells]


@dataclass(frozen=True)
class Columnar:
    columns: list[FieldCells]

    def __len__(self) -> int:
        return len(self.columns[0].cells)

    def __getitem__(self, rows: slice | NDArray[Any]) -> Self:
        return type(self)([column._replace(cells=column.cells[rows]) for column in self.columns])

    def flat(self, row: int) -> Flat:
        values = {column.name: column.value(column.cells.item(row)) for column in self.columns}
        return {name: value for name, value in values.items() if value is not None}


def as_columns(frame: Any, flatten: Callable[[Any], Flat]) -> Columnar | None:
    """The frame's checked columns, or None if it must be read a row at a time."""
    names = list(map(str, frame.columns))
    has_twins = len(set(map(folded, names))) < len(names)
    if len(frame) < _FEWEST_ROWS or not 0 < len(names) <= MAX_FIELDS or has_twins or OBJECTS in names:
        return None
    columns = []
    for series in (series for _, series in frame.items()) if hasattr(frame, "iloc") else frame:
        for name in flatten({series.name: 0}):  # none if the field is ignored
            if (column := _column(name, series, flatten)) is None:
                return None
            columns.append(column)
    return Columnar(columns) if columns else None


def as_dicts(frame: Any) -> Iterator[Any]:
    if not len(frame.columns):
        yield from [{}] * len(frame)
        return
    for row in frame.to_dict("records") if hasattr(frame, "iloc") else frame.iter_rows(named=True):
        if text := row.pop(OBJECTS, None):
            row |= msgspec.json.decode(text)
        yield row


def _column(name: str, series: Any, flatten: Callable[[Any], Flat]) -> FieldCells | None:
    numbers = series.to_numpy() if _NUMERIC.fullmatch(str(series.dtype)) else np.zeros(0, object)
    kind = numbers.dtype.kind
    # Larger floats are infinite, to be clipped, or ids that have lost digits.
    if kind in "iu" or (kind == "f" and not (np.abs(numbers) >= np.float64(2**53)).any()):
        return FieldCells(name, numbers, None)
    if str(series.dtype) == "String" and polars_runs():  # which makes no object of each cell
        unnamed = series.alias("")  # Polars takes some names for patterns
        texts = unnamed.unique(maintain_order=True)
        numbered = unnamed.replace_strict(texts, np.arange(len(texts), dtype=np.int32)).to_numpy()
        return FieldCells(name, numbered, [flatten({name: text}).get(name) for text in texts.to_list()])
    cells = series.to_list()
    types = {kind.__name__ for kind in set(map(type, cells))}
    # As a dict's key, True is 1.
    if not types <= _PLAIN_CELLS or ("bool" in types and types & {"int", "float"}):
        return None
    places = {cell: place for place, cell in enumerate(dict.fromkeys(cells))}
    values = [flatten({name: cell}).get(name) for cell in places]
    return FieldCells(name, np.fromiter(map(places.__getitem__, cells), np.int32, len(cells)), values)
