"""Choose how to read events: straight from dicts, or as a table."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple, TypeAlias

import polars as pl

from bandwood.arrays import Flags
from bandwood.catalog import Catalog
from bandwood.errors import BandwoodError
from bandwood.observations.batch import FIELDS, Observations
from bandwood.observations.kinds import IMPRESSION, usual_kind
from bandwood.observations.reader import read_event_table
from bandwood.observations.records import parse_events
from bandwood.observations.summary import NO_USERS
from bandwood.observations.table import EventTable
from bandwood.tables import read_table
from bandwood.tables.columns import listed

# Up to this many rows, reading a frame as dicts is quicker than working out what its columns are.
_FEW_ROWS = 2000
_KNOWN = frozenset(FIELDS)


class _OneBatch(NamedTuple):
    batch: Observations

    @property
    def rows(self) -> int:
        return len(self.batch)

    def batches(self) -> Iterable[Observations]:
        return [self.batch] if self.batch.item else []

    def showings(self, learned: list[Flags]) -> None:
        """Events that a site reports as they happen reward its open decisions instead."""


# Events that have all been checked.
EventSource: TypeAlias = EventTable | _OneBatch


def read_observations(source: Any, now: float, *, catalog: Catalog | None = None) -> EventSource:
    """Events from one dict, several, a frame or a file. A bad event raises before any is handed out."""
    if isinstance(source, Mapping):
        return _OneBatch(parse_events([source], now))
    if isinstance(source, Observations | EventTable):
        return _OneBatch(source) if isinstance(source, Observations) else source
    source = list(source) if isinstance(source, Iterator) else source
    if isinstance(source, list | tuple) and not _are_rows_of_export(source):
        return _OneBatch(parse_events(source, now))
    if getattr(source, "shape", (1,))[0] == 0:
        return _OneBatch(parse_events([], now))
    if hasattr(source, "iloc") and source.ndim == 2 and len(source) <= _FEW_ROWS:
        source = read_table(source)  # from pandas
    if isinstance(source, pl.DataFrame) and _is_small_and_plain(source):
        with suppress(BandwoodError):  # a table may write its times and numbers in more ways
            return _OneBatch(parse_events(source.iter_rows(named=True), now))
    table = read_event_table(source, now, catalog=catalog)
    ignored = [role.column for role in table.roles if role.role == "ignored"]
    if ignored and NO_USERS in table.remarks:
        warnings.warn(f"{NO_USERS} If one of {listed(ignored)} is the user, name it 'user'.", stacklevel=3)
    return table


def _are_rows_of_export(rows: list[Any] | tuple[Any, ...]) -> bool:
    return (
        bool(rows) and isinstance(rows[0], Mapping) and "item" not in rows[0] and not set(rows[0]) <= _KNOWN
    )


def _is_small_and_plain(frame: pl.DataFrame) -> bool:
    if frame.height > _FEW_ROWS or not _KNOWN.issuperset(frame.columns):
        return False
    has_gaps = "order" in frame.columns and any(column.has_nulls() for column in frame)
    return not has_gaps and not (
        "kind" in frame.columns and IMPRESSION in map(usual_kind, map(str, frame["kind"]))
    )
