"""Tables whose rows each end in a drawing of their interval."""

from collections.abc import Sequence
from typing import NamedTuple


class TableRow(NamedTuple):
    """`mark` sets the row apart, and says why."""

    cells: Sequence[str]
    value: float | None
    low: float
    high: float
    mark: str = ""


class Table(NamedTuple):
    """A dashed line runs through the drawings at `reference`."""

    header: Sequence[str]
    rows: Sequence[TableRow]
    reference: float
    caption: str = ""

    def x(self, value: float) -> str:
        """Where a value lies, from the left of the drawings."""
        drawn = [end for row in self.rows if row.value is not None for end in (row.low, row.value, row.high)]
        low, high = min([self.reference, *drawn]), max([self.reference, *drawn])
        return f"{(value - low) / (high - low) if high > low else 0.5:.1%}"
