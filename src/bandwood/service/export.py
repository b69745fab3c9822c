"""The log as tables: a row for each item that was shown, with what it earned, and a row for each event."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, Generic, TypeVar

import polars as pl

from bandwood.logs.exports import events_path
from bandwood.observations import Observations
from bandwood.recommender import events
from bandwood.recommender.clicks import Credit
from bandwood.recommender.ledger import Listener
from bandwood.recommender.open_decisions import OpenDecision
from bandwood.service.state import snapshots
from bandwood.service.state.omissions import omissions_of
from bandwood.service.stores import Store
from bandwood.service.stores.records import encode
from bandwood.storage.files import replacing

Entry = TypeVar("Entry")
Shown = tuple[events.Decided, list[float | None]]  # with a reward for each item

ROWS_PER_FRAME = 100_000
COLUMNS = (
    *("decision_id", "timestamp", "item_id", "position", "reward", "slot_probability", "score"),
    *("holdout", "exclude", "among", "category_filter", "context", "user_id", "placement", "given"),
    *("where", "exclude_seen", "keep_unknown", "pin", "boost", "purchases", "revenue"),
)
_NAMES = {"decision_id", "item_id", "user_id", "placement", "user", "item", "kind", "order", "id"}


@dataclass
class Exported:
    rows: int
    decisions: int
    still_open: int
    events: int


class _Spool(Generic[Entry]):
    """Turns entries into Parquet files, a frame at a time."""

    def __init__(self, stem: Path, as_frame: Callable[[list[Entry]], pl.DataFrame]) -> None:
        self._stem, self._as_frame = stem, as_frame
        self._entries: list[Entry] = []
        self._files: list[Path] = []
        self.entries = self.rows = 0

    def add(self, entry: Entry, rows: int) -> None:
        self._entries.append(entry)
        self.entries, self.rows = self.entries + 1, self.rows + rows
        if self.rows > ROWS_PER_FRAME * (len(self._files) + 1):
            self._write()

    def scan(self) -> pl.LazyFrame:
        self._write()
        return pl.scan_parquet(self._files, glob=False)

    def _write(self) -> None:
        self._files.append(Path(f"{self._stem}-{len(self._files)}"))
        self._as_frame(self._entries).write_parquet(self._files[-1], compression="lz4")
        self._entries = []


class _Tables(Listener):
    """Listens to a replay, in which the ledger joins rewards and purchases to their lists."""

    def __init__(self, folder: Path) -> None:
        self.open: dict[str, events.Decided] = {}
        self.unrewarded: float | None = 0.0  # what no reward counts as in the decision that is closing
        self.shown = _Spool(folder / "shown", _shown_frame)
        self.credits = _Spool(folder / "credits", _credits_frame)
        self.events = _Spool(folder / "events", _events_frame)

    def closed(self, decision: OpenDecision, learned: bool) -> None:
        if (decided := self.open.pop(decision.id, None)) and learned and decision.items:
            rewards = [self.unrewarded if reward is None else reward for reward in decision.rewards]
            self.shown.add((decided, rewards), len(rewards))

    def credited(self, credit: Credit) -> None:
        if credit.kind != "cart":
            self.credits.add(credit, 1)


def export_log(store: Store, path: Path) -> Exported:
    """Write the finished decisions in the order that they were learned, and any events beside them."""
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".bandwood-") as folder:
        tables = _Tables(Path(folder))
        account = _replay(store, tables)
        earned = tables.credits.scan().group_by("decision_id", "item_id").sum()
        shown = tables.shown.scan().join(earned, ["decision_id", "item_id"], "left", maintain_order="left")
        shown = shown.with_columns(pl.col("purchases", "revenue").fill_null(0).clip(0)).select(COLUMNS)
        _write(_by_account(shown, "user_id", account), path)
        if tables.events.rows or events_path(path).exists():  # an earlier export's may hold an erased user
            _write(_by_account(tables.events.scan(), "user", account), events_path(path))
    return Exported(tables.shown.rows, tables.shown.entries, len(tables.open), tables.events.rows)


def _replay(store: Store, tables: _Tables) -> Callable[[str], str]:
    """Apply the whole log, with no policy learning from it. Returns what gives each user's account."""
    head, omissions = store.head(), omissions_of(store)
    replica = snapshots.restore(store, oldest=True)
    replica.recommender.ledger.listeners[:] = [tables]
    for position, logged in store.records(store.first() - 1, head):
        match record := omissions.without(position, logged):
            case events.Decided():
                tables.open[record.id] = record
            case events.Finished():
                tables.unrewarded = record.unrewarded
            case events.Observed():
                tables.events.add(record.batch, len(record.batch))
        replica.apply(record)
    return replica.recommender.behaviour.account


def _by_account(rows: pl.LazyFrame, column: str, account: Callable[[str], str]) -> pl.LazyFrame:
    users = rows.select(pl.col(column).drop_nulls().unique()).collect().to_series()
    merged = {user: account(user) for user in users if account(user) != user}
    return rows.with_columns(pl.col(column).replace(merged)) if merged else rows


def _write(rows: pl.LazyFrame, path: Path) -> None:
    # Polars is given an open file, so that it neither makes a new one nor reads the name as a pattern.
    with replacing(path) as draft, draft.open("wb") as file:
        if path.suffix.lower() == ".csv":
            # A spreadsheet would run a cell that starts like a formula. `fit` takes the apostrophe off again.
            names = pl.col(sorted(_NAMES.intersection(rows.collect_schema())))
            rows.with_columns(names.str.replace(r"^([=+\-@'\t\r])", "'${1}")).sink_csv(file)
        else:
            rows.sink_parquet(file)


def _shown_frame(shown: list[Shown]) -> pl.DataFrame:
    decided = [one for one, _ in shown]
    slots = pl.Series([len(one.items) for one in decided], dtype=pl.Int64)
    rows = _decisions_frame(decided).with_columns(position=pl.int_ranges(1, slots + 1)).explode("position")
    return rows.with_columns(
        pl.Series("item_id", [*chain.from_iterable(one.items for one in decided)], pl.String),
        pl.Series("reward", [*chain.from_iterable(rewards for _, rewards in shown)], pl.Float64),
        pl.Series(
            "slot_probability", [*chain.from_iterable(one.probabilities for one in decided)], pl.Float64
        ),
        pl.Series("score", [*chain.from_iterable(one.scores for one in decided)], pl.Float64),
    )


def _decisions_frame(decided: list[events.Decided]) -> pl.DataFrame:
    requests = [one.request for one in decided]
    filters = [request.filter for request in requests]
    return pl.DataFrame(
        [
            pl.Series("decision_id", [one.id for one in decided], pl.String),
            _times("timestamp", [one.time for one in decided]),
            pl.Series("holdout", [one.held_out for one in decided], pl.Boolean),
            _json("context", [request.context or {} for request in requests]),
            pl.Series("user_id", [request.user for request in requests], pl.String),
            pl.Series("placement", [request.placement for request in requests], pl.String),
            *(
                _json(name, [getattr(each, name) or None for each in requests])
                for name in ("given", "pin", "boost")
            ),
            *(
                _json(name, [getattr(each, name) or None for each in filters])
                for name in ("exclude", "where", "exclude_seen")
            ),
            _json("among", [each.among for each in filters]),
            _json("category_filter", [_one_or_all(each.category) for each in filters]),
            pl.Series("keep_unknown", [each.keep_unknown for each in filters], pl.Boolean),
        ]
    )


def _credits_frame(credits: list[Credit]) -> pl.DataFrame:
    rows = [(each.decision, each.item, 1 if each.kind == "purchase" else -1, each.value) for each in credits]
    schema = {"decision_id": pl.String, "item_id": pl.String, "purchases": pl.Int64, "revenue": pl.Float64}
    return pl.DataFrame(rows, schema, orient="row")


def _events_frame(batches: list[Observations]) -> pl.DataFrame:
    def column(name: str) -> list[Any]:
        return [*chain.from_iterable(getattr(batch, name) for batch in batches)]

    texts = [pl.Series(name, column(name), pl.String) for name in ("user", "item", "kind", "order")]
    last = pl.Series("value", column("value"), pl.Float64), pl.Series("id", column("id"), pl.String)
    return pl.DataFrame([_times("time", column("time")), *texts, *last])


def _one_or_all(values: Sequence[str] | None) -> Any:
    return values[0] if values and len(values) == 1 else values


def _times(name: str, seconds: list[float]) -> pl.Series:
    return pl.Series(name, [round(each * 1e6) for each in seconds], pl.Datetime("us", "UTC"))


def _json(name: str, values: Sequence[Any]) -> pl.Series:
    return pl.Series(name, [None if value is None else encode(value).decode() for value in values], pl.String)
