"""The items' own data, as one NumPy array to a column, indexed by leaf. Reading it needs no Polars."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bandwood.arrays import Flags, Ints
from bandwood.catalog.roles import DATE, ID, IMAGE, PRICE, UNAVAILABLE, URL, USUAL_NAMES, sources
from bandwood.tables.times import MAX_SECONDS, SPREADSHEET_DAYS

# "raw" is text that is kept as written and is never a feature. "blank" has had no value yet.
Kind: TypeAlias = Literal["blank", "number", "time", "vector", "tokens", "text", "flag", "list", "raw"]
MEMBER = "\x1f"  # between the members of a list
TURN = 4096  # cells

_BLANKS = {"f": np.nan, "u": 0, "O": None}
_NEXT_LINK = re.compile(rf"{MEMBER}|\s*[,|]\s*(?=https?://)")


class Column(NamedTuple):
    kind: Kind
    cells: NDArray[Any]  # floats with NaN for a blank (times are seconds since 1970), or text with None

    @property
    def is_numeric(self) -> bool:
        return self.cells.dtype != object

    def at(self, rows: Any) -> "Column":
        return Column(self.kind, self.cells[rows])

    def blanks(self) -> Flags:
        if not self.is_numeric:
            return np.asarray(np.equal(self.cells, None))  # type: ignore[call-overload]
        return np.asarray(np.isnan(self.cells if self.cells.ndim == 1 else self.cells[:, 0]))

    def emptied(self, length: int) -> "Column":
        """A column of this kind with only blank cells."""
        shape = (length, *self.cells.shape[1:])
        return Column(self.kind, np.full(shape, _BLANKS[self.cells.dtype.kind], self.cells.dtype))

    def filled(self, other: "Column") -> "Column":
        """With the cells of `other` where this one is blank."""
        cells, blanks = self.cells.copy(), self.blanks()
        cells[blanks] = other.cells[blanks]
        return Column(self.kind, cells)

    def differs(self, other: "Column") -> Flags:
        unequal = self.cells != other.cells
        unequal = unequal if unequal.ndim == 1 else unequal.any(axis=1)
        return np.asarray(unequal & ~(self.blanks() & other.blanks()) if self.is_numeric else unequal)

    def like(self, other: "Column") -> "Column":
        """In the kind of `other`, which is this one's or wider: blank becomes anything, and numbers text."""
        if self.kind == "blank":
            return other.emptied(len(self.cells))
        if self.is_numeric and not other.is_numeric:
            digits = [repr(n).removesuffix(".0") if n == n else None for n in self.cells.tolist()]
            return Column(other.kind, texts(digits))
        return Column(other.kind, self.cells)


Table: TypeAlias = dict[str, Column]


def rows_at(table: Table, rows: Any) -> Table:
    return {name: column.at(rows) for name, column in table.items()}


def in_turns(cells: Any) -> Iterator[Any]:
    """The cells of a long Series or array. One call for them all would keep a server's requests waiting."""
    for start in range(0, len(cells), TURN):
        some = cells[start : start + TURN]
        yield from some.tolist() if isinstance(some, np.ndarray) else some.to_list()


def texts(cells: list[Any]) -> NDArray[Any]:
    """Text as an array. Cells that repeat share one object, which saves most of a label's memory."""
    if 2 * len(set(cells[:200])) < len(cells[:200]):
        cells = list(map({}.setdefault, cells, cells))
    return np.fromiter(cells, object, len(cells))


def blank(kind: Kind, length: int) -> Column:
    return Column(kind, np.zeros(0, float if kind in ("number", "time") else object)).emptied(length)


class Rows:
    """A leaf that is no item has only blank cells. The root never is one, so it stands in for any such."""

    def __init__(self, table: Mapping[str, Column]) -> None:
        length = len(table[ID].cells)
        self.columns: Table = {name: blank("number", length) for name in UNAVAILABLE}
        self.columns |= table
        # Edits are numbered, so that an index can tell which cells have changed since it was made.
        self.edits = 0
        self.leaf_edited = np.zeros(length, np.int64)
        self.column_edited: dict[str, int] = {}
        self._find_sources()

    @classmethod
    def spread(cls, table: Table, leaves: Ints, nodes: int) -> "Rows":
        """The rows of a table, each at its leaf of a tree with this many nodes."""
        columns = {name: column.emptied(nodes) for name, column in table.items()}
        for name, column in columns.items():
            column.cells[leaves] = table[name].cells
        return cls(columns)

    def copy(self) -> "Rows":
        return Rows({name: Column(kind, cells.copy()) for name, (kind, cells) in self.columns.items()})

    def at(self, leaves: Ints) -> Table:
        """The stored cells of these leaves, without the columns that only repeat others."""
        return {name: column.at(leaves) for name, column in self.columns.items() if name not in USUAL_NAMES}

    def column(self, name: str, leaves: Ints) -> Column:
        """Blank if the catalog has no such column."""
        return self.columns[name].at(leaves) if name in self.columns else blank("blank", len(leaves))

    def leaves(self) -> Ints:
        return np.flatnonzero(~self.columns[ID].blanks()).astype(np.int32)

    def available(self, leaves: Ints) -> Flags:
        return np.asarray(np.all([self.columns[name].at(leaves).blanks() for name in UNAVAILABLE], axis=0))

    def reserve(self, length: int) -> None:
        """Make the columns as long as the tree's arrays."""
        if more := length - len(self.leaf_edited):
            self.leaf_edited = np.pad(self.leaf_edited, (0, more))
            for name, column in self.columns.items():
                self.columns[name] = Column(column.kind, np.r_[column.cells, column.emptied(more).cells])

    def admit(self, table: Table) -> None:
        """Add the columns of `table` that are new, and widen those that it has in another kind."""
        none = Column("blank", np.broadcast_to(np.array(None), len(self.leaf_edited)))
        names = [n for n in table if n not in self.columns or self.columns[n].kind != table[n].kind]
        if names:
            self.columns |= {name: self.columns.get(name, none).like(table[name]) for name in names}
            self._mark(slice(None), [*names, *USUAL_NAMES])
            self._find_sources()

    def put(self, leaves: Ints, table: Table) -> None:
        """Store cells of columns that have been admitted."""
        self._put(leaves, table)
        self._put(leaves, {role: self._first_values(role, leaves) for role in USUAL_NAMES})

    def clear(self, leaves: Ints, names: Iterable[str]) -> None:
        self._put(leaves, {name: self.columns[name].emptied(len(leaves)) for name in names})

    def _put(self, leaves: Ints, table: Table) -> None:
        names = [n for n, new in table.items() if new.differs(self.columns[n].at(leaves)).any()]
        for name in names:
            self.columns[name].cells[leaves] = table[name].cells
        # An index also lists blank cells, so an item that comes or goes changes every one.
        self._mark(leaves, self.columns if ID in names else names)

    def _mark(self, leaves: Ints | slice, names: Iterable[str]) -> None:
        self.edits += 1
        self.leaf_edited[leaves] = self.edits
        self.column_edited.update(dict.fromkeys(names, self.edits))

    def _find_sources(self) -> None:
        kinds = {PRICE: {"number"}, URL: {"raw"}, IMAGE: {"raw", "list"}, DATE: {"time", "number"}}
        self.sources = {
            role: sources(role, (name for name, column in self.columns.items() if column.kind in kinds[role]))
            for role in USUAL_NAMES
        }
        everything = np.arange(len(self.leaf_edited), dtype=np.int32)
        self.columns |= {role: self._first_values(role, everything) for role in USUAL_NAMES}

    def _first_values(self, role: str, leaves: Ints) -> Column:
        first = blank("number" if role == PRICE else "time" if role == DATE else "raw", len(leaves))
        for name in self.sources[role]:
            column = self.columns[name].at(leaves)
            if role == DATE and column.kind == "number":
                column = _as_seconds(column)
            elif role == IMAGE:
                column = Column("raw", texts([cell and _first_link(cell) for cell in column.cells]))
            first = first.filled(column)
        return first


def _first_link(cell: str) -> str:
    return _NEXT_LINK.split(cell, maxsplit=1)[0] if "," in cell or "|" in cell or MEMBER in cell else cell


def _as_seconds(column: Column) -> Column:
    """Seconds or milliseconds since 1970, or a spreadsheet's days. Other numbers are years or flags."""
    numbers, (first, last) = column.cells, SPREADSHEET_DAYS
    seconds = np.where(numbers > MAX_SECONDS, numbers / 1000, numbers)
    seconds = np.where((numbers > first) & (numbers < last), (numbers - first) * 86_400, seconds)
    return Column("time", np.where((seconds > 1e8) & (seconds < MAX_SECONDS), seconds, np.nan))
