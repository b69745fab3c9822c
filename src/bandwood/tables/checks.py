"""Read the columns of a log or of events batch by batch, and find the rows that cannot be read."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from bandwood.errors import BandwoodError, brief
from bandwood.tables.delimited import OVERFLOW
from bandwood.tables.numbers import Parser


class Reader(NamedTuple):
    """How one column is read. It is chosen once, from a sample, and serves all batches."""

    column: str
    parse: Parser
    is_bad: Callable[[pl.Series, pl.Series], pl.Series] | None = None  # takes the cells and their values
    expected: str = ""  # what a cell must be


class Fault(NamedTuple):
    rows: pl.Series  # true where a row has it
    description: str  # of the first of those


def read_cells(batch: pl.DataFrame, readers: Mapping[str, Reader]) -> tuple[pl.DataFrame, list[Fault]]:
    """The values under the readers' names, and what is wrong with any of them."""
    values, faults = {}, []
    if OVERFLOW in batch and (long_rows := batch[OVERFLOW].is_not_null()).any():
        faults.append(Fault(long_rows, "has more cells than the header has names"))
    for name, (column, parse, is_bad, expected) in readers.items():
        values[name] = parse(cells := batch[column])
        if is_bad and (bad := is_bad(cells, values[name]).fill_null(False)).any():
            cell = cells.filter(bad).head(1).to_list()[0]
            shown = "nothing" if cell is None else brief(cell)
            faults.append(Fault(bad, f"has {shown} in column {column!r}, which must be {expected}"))
    return pl.DataFrame(values), faults


@dataclass
class BadRows:
    """Stops at the first bad row, or if they are to be skipped, counts them."""

    skip: bool
    count: int = 0
    first: str = ""  # as in "row 7, which has ..."

    def dropped(
        self, rows: pl.DataFrame, faults: list[Fault], numbers: Sequence[int] | pl.Series
    ) -> pl.DataFrame:
        """The rows that have no fault. `numbers` are the rows' numbers in the file."""
        if not faults:
            return rows
        bad, description = min(faults, key=lambda fault: fault.rows.arg_true()[0])
        place = bad.arg_true()[0]
        if not self.skip:
            raise BandwoodError(f"Row {numbers[place]} {description}. Correct it, or use --skip-bad-rows.")
        self.first = self.first or f"row {numbers[place]}, which {description}"
        good = rows.filter(~pl.any_horizontal(fault.rows for fault in faults))
        self.count += rows.height - good.height
        return good
