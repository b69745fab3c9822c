"""The log, joined: one row for each item that was shown, with the reward that was learned for it."""

import asyncio
import os
import tempfile
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from bandwood.errors import BandwoodError
from bandwood.recommender.events import Discarded, Finished
from bandwood.service import snapshots
from bandwood.service.follower import Follower
from bandwood.service.records import Record, encode
from bandwood.service.replica import Replica, Shared
from bandwood.service.settlement import Settlement, Standing
from bandwood.service.stores import Store

DECISIONS_PER_FRAME = 50_000
COLUMNS = (
    *("decision_id", "timestamp", "item_id", "position", "reward", "slot_probability", "score"),
    *("holdout", "exclude", "among", "category_filter", "context"),
)


class Exported(msgspec.Struct):
    rows: int = 0
    decisions: int = 0
    still_open: int = 0


def export_log(store: Store, path: Path) -> Exported:
    """Write the finished decisions, in the order that they were learned. Open ones have no rewards yet."""
    counts = Exported()
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".bandwood-") as folder:
        parts: list[Path] = []
        for frame in _frames(store, counts):
            parts.append(Path(folder, f"{len(parts)}.parquet"))
            frame.write_parquet(parts[-1], compression="lz4")
        rows, whole = pl.scan_parquet(parts, glob=False), Path(folder, "whole")
        if path.suffix.lower() == ".csv":
            # A spreadsheet would run a cell that starts like a formula. `fit` takes the apostrophe off again.
            texts = pl.col("decision_id", "item_id").str.replace(r"^([=+\-@'\t\r])", "'${1}")
            rows.with_columns(texts).sink_csv(whole)
        else:
            rows.sink_parquet(whole)
        os.replace(whole, path)
    return counts


def replay(store: Store, start: Replica | None = None) -> Replica:
    """The state at the end of the log, from `start` or else the newest snapshot."""
    shared = Shared(start or snapshots.restore(store, read_only=True))
    asyncio.run(Follower(store, shared).catch_up())
    return shared.replica


def records(store: Store) -> Iterator[Record]:
    """All that the log holds now."""
    first = store.first()
    position, head = first - 1, store.read(first, limit=0).head
    while position < head:
        page = store.read(position)
        if page.anchor is None and store.first() > position + 1:
            raise BandwoodError("The log was trimmed while it was being read. Try again.")
        position += len(page.records)
        yield from page.records


def _frames(store: Store, counts: Exported) -> Iterator[pl.DataFrame]:
    joined = Settlement([], snapshots.restore(store, read_only=True).recommender.settings)
    waiting = joined.standings
    finished: list[Standing] = []
    rewards: list[float | None] = []
    for record in records(store):
        joined.follow(record)
        if isinstance(record, Finished | Discarded) and (decision := waiting.pop(record.decision, None)):
            if isinstance(record, Finished):
                finished.append(decision)
                rewards += [decision.rewards.get(item, record.unrewarded) for item in decision.decided.items]
            if len(finished) == DECISIONS_PER_FRAME:
                yield _frame(finished, rewards, counts)
                finished, rewards = [], []
    counts.still_open = len(waiting)
    yield _frame(finished, rewards, counts)


def _frame(decisions: list[Standing], rewards: list[float | None], counts: Exported) -> pl.DataFrame:
    served = [decision.decided for decision in decisions if decision.decided.items]
    counts.decisions += len(served)
    counts.rows += len(rewards)
    each_decision = pl.DataFrame(
        [
            pl.Series("decision_id", [one.id for one in served], pl.String),
            pl.Series("timestamp", [round(one.time * 1e6) for one in served], pl.Datetime("us", "UTC")),
            pl.Series("holdout", [one.held_out for one in served], pl.Boolean),
            _json("exclude", [one.request.filter.exclude or None for one in served]),
            _json("among", [one.request.filter.among for one in served]),
            _json("category_filter", [next(iter(one.request.filter.category or ()), None) for one in served]),
            _json("context", [one.request.context or {} for one in served]),
            pl.Series("slots", [len(one.items) for one in served], pl.Int64),
        ]
    )
    each_slot = each_decision.with_columns(position=pl.int_ranges(1, pl.col("slots") + 1)).explode("position")
    return each_slot.with_columns(
        pl.Series("item_id", [*chain.from_iterable(one.items for one in served)], pl.String),
        pl.Series("reward", rewards, pl.Float64),
        pl.Series(
            "slot_probability", [*chain.from_iterable(one.probabilities for one in served)], pl.Float64
        ),
        pl.Series("score", [*chain.from_iterable(one.scores for one in served)], pl.Float64),
    ).select(COLUMNS)


def _json(name: str, values: Sequence[Any]) -> pl.Series:
    return pl.Series(name, [None if value is None else encode(value).decode() for value in values], pl.String)
