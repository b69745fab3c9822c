"""Read an order export or an event log, batch by batch, into an `EventTable`."""

import os
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import polars as pl

from bandwood.errors import BandwoodError
from bandwood.observations.batch import FIELDS, present
from bandwood.observations.cells import CellReader
from bandwood.observations.columns import EventColumns, find_context, find_roles
from bandwood.observations.items import Descriptions, Titles
from bandwood.observations.lines import LOW_RATINGS, as_events, least_high_rating, with_impressions
from bandwood.observations.nested import LINE, packed_columns, unpacked
from bandwood.observations.ordering import in_time_order, with_order_details, with_responses
from bandwood.observations.summary import LeftOut, column_roles, remarks_on
from bandwood.observations.table import CONTEXT, EventTable
from bandwood.tables import Source, numbers_of, read_batches, read_table
from bandwood.tables.frames import as_text
from bandwood.tables.survey import survey
from bandwood.tables.values import parser_for

if TYPE_CHECKING:
    from bandwood.catalog import Catalog

MAX_EVENTS = 100_000_000

_SAMPLE_ROWS = 100_000
_ROW = "<row>"
# Beside the fields, what the steps that see all events at once need.
_KEPT = rf"^(is_event|status|further status|cancelled|refunded|is_credit|position|{CONTEXT}.*)$"


def read_event_table(
    source: Source,
    now: float,
    *,
    columns: EventColumns | None = None,
    catalog: "Catalog | None" = None,
    skip_bad_rows: bool = False,
) -> EventTable:
    """A `catalog` helps to tell which column names the items, and finds lines with no SKU by their title."""
    is_file = isinstance(source, str | os.PathLike)
    frames, sample = _surveyed(source)
    try:
        return _Reader(sample, columns or EventColumns(), catalog, now, skip_bad_rows).table(frames, is_file)
    except BandwoodError as error:
        raise BandwoodError(f"{source}: {error}" if is_file else error) from None


def _surveyed(source: Source) -> tuple[Iterable[pl.DataFrame], pl.DataFrame]:
    """The rows in pieces, and a sample of them all. A frame is in memory already, and needs no copy."""
    if isinstance(source, pl.DataFrame) and source.height:
        return read_batches(source), read_table(source.gather_every(source.height // _SAMPLE_ROWS + 1))
    surveyed = survey(source)
    return surveyed.frames, surveyed.sample


class _Reader:
    def __init__(
        self, sample: pl.DataFrame, given: EventColumns, catalog: "Catalog | None", now: float, skip: bool
    ) -> None:
        self._now, self._skip_bad_rows = now, skip
        self._packed = packed_columns(sample)
        self._outer_columns = sample.columns
        sample = self._sample = unpacked(sample, self._packed)
        roles = self._roles = find_roles(sample, given, catalog)
        self._is_export = not set(sample.columns) <= set(FIELDS)
        self._cells = CellReader(sample, roles, given.time_format, now)
        context = find_context(sample, given, roles) if "kind" in roles or "shown" in roles else []
        self._context = {name: parser_for(as_text(sample[name])) for name in context}
        ratings = sample[roles["rating"]] if "rating" in roles else pl.Series([0])
        self._high_rating = least_high_rating(numbers_of(ratings)(ratings))
        # Each text is held once, and an event holds its number.
        repeated = ["item", "user", "kind", "order", *["id"] * ("id" not in roles)]
        self._dtypes = {name: pl.Categorical(pl.Categories.random()) for name in repeated}
        self._left_out = LeftOut({LOW_RATINGS: f"below {self._high_rating:g}"})
        self._titles, self._descriptions = Titles(catalog), Descriptions(roles if catalog is None else {})

    def table(self, frames: Iterable[pl.DataFrame], is_file: bool) -> EventTable:
        events = with_order_details(pl.concat(self._parts(frames), how="vertical_relaxed"))
        events = events if events["is_event"].all() else events.filter("is_event")
        remarks = self._left_out.remarks() + remarks_on(events, self._roles, events["time"].null_count())
        events = in_time_order(events.drop("is_event").with_columns(pl.col("time").fill_null(self._now)))
        events = with_responses(events, has_times="time" in self._roles)
        context = list(self._context) if "responded" in events.columns else []
        return EventTable(
            frame=events.with_columns(pl.col("time").clip(None, present(self._now))),
            descriptions=self._descriptions.commonest(),
            roles=column_roles(self._sample, self._roles, context),
            remarks=remarks,
            left_out=self._left_out.counts,
            has_times="time" in self._roles,
            is_file=is_file,
        )

    def _parts(self, frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        rows = 0
        for frame in frames:
            yield self._events(self._completed(self._lines(frame, rows)))
            if (rows := rows + frame.height) > MAX_EVENTS:
                raise BandwoodError(f"There are more than {MAX_EVENTS:,} rows. Give them in several files.")

    def _lines(self, frame: pl.DataFrame, rows_before: int) -> pl.DataFrame:
        """The good rows, with a column for each role."""
        frame = _with_columns(frame, self._outer_columns).with_row_index(_ROW, rows_before + 1)
        frame = _with_columns(unpacked(frame, self._packed), self._sample.columns)
        lines, bad, fault = self._cells.read(frame)
        if not self._is_export and not fault and lines["item"].has_nulls():
            bad, fault = lines["item"].is_null(), "has no item"
        if fault:
            row = frame[_ROW].filter(bad)[0]
            if not self._skip_bad_rows:
                raise BandwoodError(f"Row {row} {fault}. Correct it, or use --skip-bad-rows.")
            self._left_out.add("Bad rows", int(bad.sum()), f"the first is row {row}, which {fault}")
        context = (parse(as_text(frame[name])).alias(CONTEXT + name) for name, parse in self._context.items())
        return lines.with_columns(context).filter(~bad)

    def _completed(self, lines: pl.DataFrame) -> pl.DataFrame:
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


def _with_columns(frame: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    """The pieces of a JSON file need not have every column."""
    return frame.with_columns(pl.lit(None, pl.String).alias(name) for name in names if name not in frame)
