"""Read an order export or an event log, batch by batch, into an `EventTable`."""

import os
from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING

import polars as pl

from bandwood.errors import BandwoodError
from bandwood.observations.batch import FIELDS, present
from bandwood.observations.cells import CellReader
from bandwood.observations.columns import EventColumns, find_context, find_roles
from bandwood.observations.kinds import IMPRESSION, REFUND
from bandwood.observations.lines import FEES, LOW_RATINGS, as_events, least_high_rating, with_impressions
from bandwood.observations.nested import LINE, packed_columns, unpacked
from bandwood.observations.ordering import in_time_order, responded, with_order_details
from bandwood.observations.table import CONTEXT, EventTable
from bandwood.tables import ColumnRole, Source, numbers_of, read_batches, read_table
from bandwood.tables.columns import listed
from bandwood.tables.frames import as_text
from bandwood.tables.survey import survey
from bandwood.tables.values import parser_for

if TYPE_CHECKING:
    from bandwood.catalog import Catalog

MAX_EVENTS = 100_000_000
NO_USERS = "No column names a user or an order, so these events show only what is popular."

_SAMPLE_ROWS = 100_000
_LAST_SLOT = 1000
_ROW = "<row>"
_REASONS = {
    "user": "the site must send these same ids as user",
    "visitor": "stands in where there is no user",
    "shown": "the items that were on the page",
}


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
        self._catalog, self._now, self._skip_bad_rows = catalog, now, skip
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
        self._left_out: Counter[str] = Counter()
        self._examples: dict[str, str] = {}
        self._descriptions: list[pl.DataFrame] = []
        self._ids_by_title: dict[str | None, str] | None = None

    def table(self, frames: Iterable[pl.DataFrame], is_file: bool) -> EventTable:
        parts, rows = [], 0
        for frame in frames:
            parts.append(self._events(self._lines(frame, rows)))
            if (rows := rows + frame.height) > MAX_EVENTS:
                raise BandwoodError(f"There are more than {MAX_EVENTS:,} rows. Give them in several files.")
        events = with_order_details(pl.concat(parts, how="vertical_relaxed"))
        del parts
        events = (events if events["is_event"].all() else events.filter("is_event")).drop("is_event")
        undated = events["time"].null_count() if "time" in self._roles else 0
        events = in_time_order(events.with_columns(pl.col("time").fill_null(self._now)))
        events = self._with_responses(events).with_columns(pl.col("time").clip(None, present(self._now)))
        return EventTable(
            frame=events,
            descriptions=self._described(),
            roles=self._column_roles("responded" in events.columns),
            remarks=self._remarks(events, undated),
            left_out=self._left_out,
            has_times="time" in self._roles,
            is_file=is_file,
        )

    def _lines(self, frame: pl.DataFrame, rows_before: int) -> pl.DataFrame:
        """The good rows, with a column for each role."""
        frame = _with_columns(frame, self._outer_columns).with_row_index(_ROW, rows_before + 1)
        frame = _with_columns(unpacked(frame, self._packed), self._sample.columns)
        lines, bad, fault = self._cells.read(frame)
        lines = lines.with_columns(
            parse(as_text(frame[name])).alias(CONTEXT + name) for name, parse in self._context.items()
        )
        if not self._is_export and not fault and lines["item"].has_nulls():
            bad, fault = lines["item"].is_null(), "has no item"
        if fault:
            row = frame[_ROW].filter(bad)[0]
            if not self._skip_bad_rows:
                raise BandwoodError(f"Row {row} {fault}. Correct it, or use --skip-bad-rows.")
            self._left_out["Bad rows"] += int(bad.sum())
            self._examples.setdefault("Bad rows", f"the first is row {row}, which {fault}")
        return self._completed(lines.filter(~bad))

    def _completed(self, lines: pl.DataFrame) -> pl.DataFrame:
        """With what a line leaves blank, or shares with the other lines of its row."""
        if self._is_export and {"order", "time"} <= self._roles.keys() and "kind" not in self._roles:
            order = pl.col("order")
            lines = lines.with_columns(
                pl.when(pl.col("time").is_null()).then(order.forward_fill()).otherwise(order)
            )
        if "title" in self._roles and (
            lines["item"].has_nulls() or self._roles["title"] == self._roles["item"]
        ):
            lines = lines.with_columns(item=self._by_title(lines))
        if "id" in self._roles and self._roles["item"].startswith(LINE):
            lines = lines.with_columns(id=pl.concat_str("id", "item", separator=" "))
        return lines

    def _by_title(self, lines: pl.DataFrame) -> pl.Expr:
        """A line with no SKU goes by its title, to which shops add the variant, as in `Apron - Small`."""
        title = pl.col("title").str.head(200)
        if self._catalog is None:
            return pl.coalesce("item", title)
        if self._ids_by_title is None:
            self._ids_by_title = {self._catalog.title(item): item for item in self._catalog.leaf}
        ids = self._ids_by_title
        titles = lines["title"].unique().drop_nulls()
        found = {name: ids.get(name) or ids.get(name.rpartition(" - ")[0]) for name in titles}
        known = pl.col("title").replace_strict(found, default=None, return_dtype=pl.String)
        return (
            pl.coalesce(known, title)
            if self._roles["title"] == self._roles["item"]
            else pl.coalesce("item", known, title)
        )

    def _events(self, lines: pl.DataFrame) -> pl.DataFrame:
        events = as_events(lines, self._roles, self._high_rating, is_export=self._is_export)
        name = pl.coalesce("title", "item").drop_nulls()
        groups = events.drop_nulls("left_out").group_by("left_out", maintain_order=True)
        for reason, count, names in groups.agg(
            pl.len(), name.unique(maintain_order=True).head(4)
        ).iter_rows():
            self._left_out[reason] += count
            if reason == FEES:
                self._examples.setdefault(reason, f"such as {listed(names)}")
        # A line that is left out may be the one that has its order's details.
        events = events.with_columns(is_event=pl.col("left_out").is_null())
        events = events.filter(pl.col("is_event") | pl.col("order").is_not_null())
        self._describe(events)
        events = with_impressions(events) if "shown" in self._roles else events
        return events.select(
            *FIELDS,
            "is_event",
            "status",
            "cancelled",
            "is_credit",
            pl.selectors.matches(rf"^position$|^{CONTEXT}"),
        ).cast(self._dtypes)  # type: ignore[arg-type]

    def _describe(self, events: pl.DataFrame) -> None:
        texts = [role for role in ("title", "category") if role in self._roles]
        if self._catalog is None and (texts or "price" in self._roles):
            groups = events.filter("is_event").group_by("item", *texts)
            self._descriptions.append(groups.agg(pl.col("price").median(), lines=pl.len()))

    def _described(self) -> pl.DataFrame:
        """Each item as most of its lines describe it."""
        if not self._descriptions:
            return pl.DataFrame(schema={"id": pl.String})
        found = pl.concat(self._descriptions).rename({"item": "id"})
        commonest = found.sort(pl.all().exclude("lines")).sort("lines", descending=True, maintain_order=True)
        described = commonest.drop("lines").group_by("id").agg(pl.all().first(ignore_nulls=True))
        return described if "price" in self._roles else described.drop("price")

    def _with_responses(self, events: pl.DataFrame) -> pl.DataFrame:
        if _count(events, IMPRESSION):
            responses = responded(events, has_times="time" in self._roles)
            if responses.any():
                place = pl.col("position") if "position" in events else pl.lit(0)
                slot = (place - place.min().clip(0, 1)).fill_null(0).clip(0, _LAST_SLOT).cast(pl.Int32)
                return events.with_columns(responded=responses, position=slot)
        return events.select(FIELDS)

    def _column_roles(self, has_showings: bool) -> list[ColumnRole]:
        roles = [ColumnRole(name, role, _REASONS.get(role, "")) for role, name in self._roles.items()]
        if "user" not in self._roles and "visitor" in self._roles:
            roles = [
                ColumnRole(r.column, "user", _REASONS["user"]) if r.role == "visitor" else r for r in roles
            ]
        roles += [ColumnRole(name, "context") for name in self._context if has_showings]
        used = {role.column for role in roles}
        return roles + [ColumnRole(name, "ignored") for name in self._sample.columns if name not in used]

    def _remarks(self, events: pl.DataFrame, undated: int) -> list[str]:
        examples = self._examples | {LOW_RATINGS: f"below {self._high_rating:g}"}
        remarks = [
            f"{reason}, left out: {count:,}" + (f" ({examples[reason]})." if reason in examples else ".")
            for reason, count in self._left_out.items()
        ]
        guests = events.select(
            pl.col("order").filter(pl.col("user").is_null()).drop_nulls().n_unique()
        ).item()
        counts = {
            "Cancelled and refunded lines, which count as no purchase": _count(events, REFUND),
            "Guests' orders, each of which counts as a visit of its own": guests,
            "Rows with no time, taken to be from now": undated,
        }
        if not self._roles.keys() & {"user", "visitor", "order"}:
            remarks.append(NO_USERS)
        return remarks + [f"{label}: {count:,}." for label, count in counts.items() if count]


def _with_columns(frame: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    """The pieces of a JSON file need not have every column."""
    return frame.with_columns(pl.lit(None, pl.String).alias(name) for name in names if name not in frame)


def _count(events: pl.DataFrame, kind: str) -> int:
    return int(events.select((pl.col("kind") == kind).sum()).item())
