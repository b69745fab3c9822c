"""Read an order export or an event log, batch by batch, into an `EventTable`."""

import time
from collections.abc import Iterable, Iterator

import polars as pl

from bandwood.catalog import Catalog
from bandwood.errors import BandwoodError
from bandwood.observations.batch import FIELDS, present
from bandwood.observations.cells import cell_readers
from bandwood.observations.columns import EventColumns, find_context, find_roles
from bandwood.observations.items import Descriptions, Titles
from bandwood.observations.lines import LOW_RATINGS, as_events, least_high_rating, with_impressions
from bandwood.observations.nested import LINE, packed_columns, unpacked
from bandwood.observations.ordering import in_time_order, with_order_details, with_responses
from bandwood.observations.summary import LeftOut, column_roles, remarks_on
from bandwood.observations.table import CONTEXT, EventTable
from bandwood.tables import Source, read_batches, read_table
from bandwood.tables.cells import as_numbers
from bandwood.tables.checks import BadRows, Fault, Reader, read_cells
from bandwood.tables.frames import completed
from bandwood.tables.reader import naming, path_of
from bandwood.tables.survey import survey
from bandwood.tables.values import text_parser

MAX_EVENTS = 100_000_000

_SAMPLE_ROWS = 100_000
_ROW = "<row>"
# Beside the fields, what the steps that see all events at once need.
_KEPT = rf"^(is_event|status|further status|cancelled|refunded|is_credit|position|{CONTEXT}.*)$"


def read_event_table(
    source: Source,
    now: float | None = None,
    *,
    columns: EventColumns | None = None,
    catalog: Catalog | None = None,
    skip_bad_rows: bool = False,
) -> EventTable:
    """A `catalog` helps to tell which column names the items, and finds lines with no SKU by their title."""
    frames, sample = _surveyed(source)
    with naming(source):
        reader = _Reader(sample, columns or EventColumns(), catalog, time.time() if now is None else now)
        return reader.table(frames, BadRows(skip_bad_rows), is_file=bool(path_of(source)))


def _surveyed(source: Source) -> tuple[Iterable[pl.DataFrame], pl.DataFrame]:
    """The rows in pieces, and a sample of them all. A frame is in memory already, and needs no copy."""
    if isinstance(source, pl.DataFrame) and source.height:
        return read_batches(source), read_table(source.gather_every(source.height // _SAMPLE_ROWS + 1))
    surveyed = survey(source)
    return surveyed.frames, surveyed.sample


class _Reader:
    def __init__(
        self, sample: pl.DataFrame, given: EventColumns, catalog: Catalog | None, now: float
    ) -> None:
        self._now, self._packed = now, packed_columns(sample)
        sample = self._sample = unpacked(sample, self._packed)
        roles = self._roles = find_roles(sample, given, catalog)
        self._is_export = not set(sample.columns) <= set(FIELDS)
        self._readers = cell_readers(sample, roles, given.time_format, now)
        self._context = find_context(sample, given, roles) if "kind" in roles or "shown" in roles else []
        self._readers |= {CONTEXT + name: Reader(name, text_parser(sample[name])) for name in self._context}
        ratings = sample[roles["rating"]] if "rating" in roles else pl.Series([0])
        self._high_rating = least_high_rating(as_numbers(ratings))
        # Each text is held once, and an event holds its number.
        repeated = ["item", "user", "kind", "order", *["id"] * ("id" not in roles)]
        self._dtypes = {name: pl.Categorical(pl.Categories.random()) for name in repeated}
        self._left_out = LeftOut({LOW_RATINGS: f"below {self._high_rating:g}"})
        self._titles, self._descriptions = Titles(catalog), Descriptions(roles if catalog is None else {})

    def table(self, frames: Iterable[pl.DataFrame], bad: BadRows, *, is_file: bool) -> EventTable:
        events = with_order_details(pl.concat(self._parts(frames, bad), how="vertical_relaxed"))
        if bad.count:
            self._left_out.add("Bad rows", bad.count, f"the first is {bad.first}")
        events = events if events["is_event"].all() else events.filter("is_event")
        remarks = self._left_out.remarks() + remarks_on(events, self._roles, events["time"].null_count())
        events = in_time_order(events.drop("is_event").with_columns(pl.col("time").fill_null(self._now)))
        events = with_responses(events, has_times="time" in self._roles)
        context = self._context if "responded" in events.columns else []
        return EventTable(
            frame=events.with_columns(pl.col("time").clip(None, present(self._now))),
            descriptions=self._descriptions.commonest(),
            roles=column_roles(self._sample, self._roles, context),
            remarks=remarks,
            left_out=self._left_out.counts,
            has_times="time" in self._roles,
            is_file=is_file,
        )

    def _parts(self, frames: Iterable[pl.DataFrame], bad: BadRows) -> Iterator[pl.DataFrame]:
        rows = 0
        for frame in frames:
            yield self._events(self._filled(self._lines(frame.with_row_index(_ROW, rows + 1), bad)))
            if (rows := rows + frame.height) > MAX_EVENTS:
                raise BandwoodError(f"There are more than {MAX_EVENTS:,} rows. Give them in several files.")

    def _lines(self, frame: pl.DataFrame, bad: BadRows) -> pl.DataFrame:
        """The good rows, with a column for each role."""
        frame = completed(unpacked(completed(frame, self._packed), self._packed), self._sample.columns)
        lines, faults = read_cells(frame, self._readers)
        if not self._is_export and lines["item"].has_nulls():
            faults.append(Fault(lines["item"].is_null(), "has no item"))
        return bad.dropped(lines, faults, frame[_ROW])

    def _filled(self, lines: pl.DataFrame) -> pl.DataFrame:
        """With what a line leaves blank, or shares with the other lines of its row."""
        roles, order = self._roles, pl.col("order")
        if self._is_export and {"order", "time"} <= roles.keys() and "kind" not in roles:
            lines = lines.with_columns(
                order.fill_null(pl.when(pl.col("time").is_null()).then(order.forward_fill()))
            )
        if roles["item"] == roles.get("title"):
            lines = lines.with_columns(item=self._titles.ids(lines["title"]))
        elif "title" in roles and "kind" not in roles and lines["item"].has_nulls():
            lines = lines.with_columns(pl.col("item").fill_null(self._titles.ids(lines["title"])))
        if "id" in roles and roles["item"].startswith(LINE):
            lines = lines.with_columns(id=pl.concat_str("id", "item", separator=" "))
        return lines

    def _events(self, lines: pl.DataFrame) -> pl.DataFrame:
        events = as_events(lines, self._roles, self._high_rating, is_export=self._is_export)
        events = events.with_columns(is_event=pl.col("left_out").is_null())
        self._left_out.add_lines(events)
        self._descriptions.add(events.filter("is_event"))
        # A line that is left out may be the one that has its order's details.
        events = events.filter(pl.col("is_event") | pl.col("order").is_not_null())
        events = with_impressions(events) if "shown" in self._roles else events
        compact = (pl.col(name).cast(dtype) for name, dtype in self._dtypes.items())
        return events.select(*FIELDS, pl.col(_KEPT)).with_columns(compact)
