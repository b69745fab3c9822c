"""Events from a file or a frame, checked from end to end and held as compact columns."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from bandwood.arrays import Doubles, Flags, Ints
from bandwood.catalog import Catalog
from bandwood.catalog.spellings import describe_unknown
from bandwood.catalog.tree import NO_NODE
from bandwood.errors import BandwoodError
from bandwood.observations.batch import BATCH_EVENTS, FIELDS, Observations
from bandwood.observations.kinds import IMPRESSION
from bandwood.tables import ColumnRole
from bandwood.tables.frames import with_prefix
from bandwood.tables.hashes import Hashes, column_hashes, mix

# The prefix of a column that describes the visitor.
CONTEXT = "context."


class Showings(NamedTuple):
    """Impressions, as a log for the policy. A payoff is 1 where the visitor acted on the item, else 0."""

    contexts: pl.DataFrame
    items: pl.Series
    payoffs: Doubles
    positions: Ints


@dataclass(kw_only=True)
class EventTable:
    """`frame` has the events in time order. `remarks` are sentences for the summary."""

    frame: pl.DataFrame
    descriptions: pl.DataFrame  # each item's title, category and price, as far as the lines give them
    roles: list[ColumnRole]
    remarks: list[str]
    left_out: Counter[str]  # rows, by the reason
    has_times: bool
    is_file: bool

    @property
    def rows(self) -> int:
        return self.frame.height

    def batches(self) -> Iterator[Observations]:
        """About 100,000 events at a time. No order is cut in two."""
        start, digest = 0, self._digest()
        while start < self.rows:
            events = self.frame.slice(start, self._batch_length(start))
            if self.is_file and (events["id"].is_null() & events["order"].is_null()).any():
                events = events.with_columns(self._made_up_ids(events, start, digest))
            yield Observations(*(_as_list(events[name]) for name in FIELDS))
            start += events.height

    def showings(self, learned: list[Flags]) -> Showings | None:
        """The impressions that each batch taught, if the table also says how visitors responded."""
        if "responded" not in self.frame.columns or not self.rows:
            return None
        shown = self.frame.filter(pl.Series(np.concatenate(learned)) & (pl.col("kind") == IMPRESSION))
        if shown.is_empty():
            return None
        return Showings(
            with_prefix(shown, CONTEXT),
            shown["item"].cast(pl.String),
            shown["responded"].cast(pl.Float64).to_numpy(writable=True),
            shown["position"].to_numpy(writable=True),
        )

    def items(self) -> pl.DataFrame:
        """A catalog of the items that the events name."""
        ids = self.frame.select(id=pl.col("item").unique().cast(pl.String))
        return ids.join(self.descriptions, on="id", how="left").sort("id")

    def part(self, start: int, stop: int) -> Self | Observations:
        """Some of the events, for a replay. It has no showings, whose responses may lie in its future."""
        if stop - start <= BATCH_EVENTS:
            return Observations(*(_as_list(self.frame[name].slice(start, stop - start)) for name in FIELDS))
        return replace(self, frame=self.frame[start:stop].select(FIELDS), is_file=False)

    def leaves(self, catalog: Catalog) -> pl.Series:
        """Each event's item in the catalog, or NO_NODE."""
        items = self.frame["item"].unique()
        leaves = catalog.find_all(items.to_list())
        return self.frame["item"].to_physical().replace_strict(items.to_physical(), leaves)

    def check_items(self, catalog: Catalog | None) -> None:
        """Report the events whose item is not in the catalog. Raises if no other event is left."""
        if not self.rows:
            raise BandwoodError(f"No row is an event. {' '.join(self.remarks)}")
        if catalog is None:
            return
        unknown = self.frame["item"].filter(self.leaves(catalog) == NO_NODE)
        if len(unknown):
            items = unknown.unique(maintain_order=True).to_list()
            details = describe_unknown(items, catalog.leaf, "the events'", is_all=len(unknown) == self.rows)
            self.remarks.append(
                f"Events whose item is not in the catalog, left out: {len(unknown):,} {details}"
            )

    def _batch_length(self, start: int) -> int:
        orders = self.frame["order"].slice(start + BATCH_EVENTS - 1, BATCH_EVENTS).to_physical()
        if orders.is_empty() or orders[0] is None:
            return BATCH_EVENTS
        return BATCH_EVENTS - 1 + int((orders.rle_id() == 0).sum())

    def _digest(self) -> int:
        """Without times, equal rows are the same events only if the whole file is the same."""
        if self.has_times or not self.is_file:
            return 0
        return int(_hashes(self.frame).sum())

    def _made_up_ids(self, events: pl.DataFrame, start: int, digest: int) -> pl.Expr:
        """Ids for events that have neither an id nor an order, so that overlapping exports count once."""
        times = events["time"].to_numpy().view(np.uint64) if self.has_times else np.uint64(digest)
        content = pl.lit(pl.Series(mix(_hashes(events) + times)))
        # Equal rows are numbered. Those at a batch's first instant may have equals in the batch before.
        earlier = start - self.frame["time"].search_sorted(self.frame["time"][start], side="left")
        number = pl.int_range(pl.len()).over(content) + (pl.col("time") == pl.col("time").first()) * earlier
        made_up = (content + number.cast(pl.UInt64)).cast(pl.String)
        return pl.coalesce(pl.col("id").cast(pl.String), pl.when(pl.col("order").is_null()).then(made_up))


def _hashes(events: pl.DataFrame) -> Hashes:
    user, item, kind = (column_hashes(events[name].cast(pl.String)) for name in ("user", "item", "kind"))
    return mix(mix(mix(user) + item) + kind)


def _as_list(column: pl.Series) -> list[Any]:
    """A long column that is one value throughout, as `kind` often is, shares one object."""
    is_constant = len(column) > 1000 and column.eq_missing(column.head(1)).all()
    return column.head(1).to_list() * len(column) if is_constant else column.to_list()
