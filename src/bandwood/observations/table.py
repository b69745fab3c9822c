"""Events from a file or a frame, checked from end to end and held as compact columns."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import polars as pl

from bandwood.arrays import Doubles, Flags, Ints
from bandwood.observations.batch import BATCH_EVENTS, FIELDS, Observations
from bandwood.observations.kinds import IMPRESSION
from bandwood.tables import ColumnRole

# The prefix of a column that describes the visitor.
CONTEXT = "context."


class Showings(NamedTuple):
    """Impressions, as a log for the policy. A payoff is 1 where the visitor acted on the item, else 0."""

    contexts: pl.DataFrame
    items: pl.Series
    payoffs: Doubles
    positions: Ints | None


@dataclass(kw_only=True)
class EventTable:
    """`frame` has the events in time order. `remarks` are sentences for the summary."""

    frame: pl.DataFrame
    descriptions: pl.DataFrame  # each item's title, category and price, as far as the lines give them
    roles: list[ColumnRole]
    remarks: list[str]
    left_out: dict[str, int]  # rows, by the reason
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
            events = events.with_columns(self._made_up_ids(start, digest)) if self.is_file else events
            yield as_batch(events)
            start += events.height

    def showings(self, fresh: Flags) -> Showings | None:
        """The impressions among the `fresh` events, if the table also says how visitors responded."""
        if "responded" not in self.frame.columns:
            return None
        shown = self.frame.filter(pl.Series(fresh) & (pl.col("kind") == IMPRESSION))
        contexts = shown.select(pl.selectors.starts_with(CONTEXT).name.map(lambda name: name[len(CONTEXT) :]))
        positions = None
        if "position" in shown.columns:
            first = 0 if (self.frame["position"] == 0).any() else 1
            positions = (shown["position"] - first).fill_null(0).clip(0, 1000).cast(pl.Int32).to_numpy()
        return Showings(
            contexts if contexts.width else pl.DataFrame(height=shown.height),
            shown["item"].cast(pl.String),
            shown["responded"].cast(pl.Float64).to_numpy(),
            positions,
        )

    def items(self) -> pl.DataFrame:
        """A catalog of the items that the events name."""
        ids = self.frame.select(id=pl.col("item").unique().cast(pl.String))
        return ids.join(self.descriptions, on="id", how="left").sort("id")

    def _batch_length(self, start: int) -> int:
        orders = self.frame["order"].slice(start + BATCH_EVENTS - 1, BATCH_EVENTS).to_physical()
        if orders.is_empty() or orders[0] is None:
            return BATCH_EVENTS
        return BATCH_EVENTS - 1 + int((orders.rle_id() == 0).sum())

    def _digest(self) -> int:
        """Without times, equal rows are the same events only if the whole file is the same."""
        if self.has_times or not self.is_file:
            return 0
        return int(self.frame.select(pl.col("item", "user").cast(pl.String)).hash_rows().sum()) % 2**63

    def _made_up_ids(self, start: int, digest: int) -> pl.Expr:
        """Ids for events that have neither an id nor an order, so that overlapping exports count once."""
        time = pl.col("time") if self.has_times else pl.lit(0.0)
        content = pl.struct(pl.col("user", "item", "kind").cast(pl.String), time).hash(digest)
        # Equal rows are numbered. Those at a batch's first instant may have equals in the batch before.
        earlier = start - self.frame["time"].search_sorted(self.frame["time"][start], side="left")
        number = pl.int_range(pl.len()).over(content) + (pl.col("time") == pl.col("time").first()) * earlier
        made_up = (content + number.cast(pl.UInt64)).cast(pl.String)
        return pl.coalesce(pl.col("id").cast(pl.String), pl.when(pl.col("order").is_null()).then(made_up))


def as_batch(events: pl.DataFrame) -> Observations:
    return Observations(*(_as_list(events[name]) for name in FIELDS))


def _as_list(column: pl.Series) -> list[Any]:
    is_constant = column.eq_missing(column.head(1)).all()
    return column.head(1).to_list() * len(column) if is_constant else column.to_list()
