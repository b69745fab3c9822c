"""A log that has been checked from end to end and can be streamed in time order."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from bandwood.arrays import Doubles, Ints, Longs
from bandwood.catalog import Catalog
from bandwood.catalog.spellings import describe_unknown, refuse_float_twins
from bandwood.catalog.tree import NO_NODE
from bandwood.context.encoder.frames import DECISION, OBJECTS
from bandwood.errors import BandwoodError
from bandwood.logs.objects import Objects
from bandwood.logs.plan import CONTEXT, EXTRA, ITEM_FEATURE, Plan, make_plan
from bandwood.logs.roles import LogColumns, find_main_columns
from bandwood.logs.totals import as_showings
from bandwood.tables import ColumnRole, Source, name_key
from bandwood.tables.checks import BadRows
from bandwood.tables.frames import completed, with_prefix
from bandwood.tables.reader import naming
from bandwood.tables.spool import Spool, reordered
from bandwood.tables.survey import survey

_FRAMES_BETWEEN_MERGES = 16
# So many rows with one time may be one list. More are shuffled, since the file may be sorted by anything.
_MOST_TIES = 100


class LogBatch(NamedTuple):
    contexts: pl.DataFrame
    items: pl.Series
    rewards: Doubles
    probabilities: Doubles | None
    # Counted from 0.
    positions: Ints | None
    # For a log from `bandwood export`: decision_id, holdout, user_id, placement, options as JSON text.
    extras: pl.DataFrame
    # Seconds since 1970, or a counter's own numbers.
    times: Doubles | None
    # Each row's place among the good rows of the file.
    rows: Longs


class Log:
    """Made by `open_log`. `rows` counts the good rows, and `remarks` are sentences for the summary."""

    def __init__(
        self, frames: Spool, plan: Plan, fields: Iterable[str], bad_rows: int, remarks: list[str]
    ) -> None:
        self._frames, self._items = frames, _items_of(frames)
        self.rows, self.bad_rows, self.unknown_rows, self.remarks = frames.rows, bad_rows, 0, remarks
        self.has_ratings = plan.has_ratings
        self.has_probabilities = plan.main.probability is not None
        self.has_totals = plan.main.totals is not None
        self.has_times = plan.main.time is not None
        # Whether each probability is conditional on the earlier slots of its list.
        self.conditional = plan.main.probability == "slot_probability"
        self.observed_rewards = self._items.select(pl.min("lowest"), pl.max("highest")).row(0)
        self.reward_range = _reward_range(*self.observed_rewards, has_ratings=plan.has_ratings)
        self._top_position = 0 if self._items["position"].min() == 0 else 1
        self.roles = list(map(self._with_range, plan.roles.values()))
        # The names of the context's fields.
        columns = with_prefix(frames[0], CONTEXT).drop(OBJECTS, DECISION, strict=False).columns
        self.fields = [*columns, *fields]
        if self.observed_rewards == (0, 0):
            self.remarks.append("Every reward is 0, so the log cannot tell good items from bad ones.")

    def batches(self, rows: int = 100_000) -> Iterator[LogBatch]:
        """Every good row, also of unknown items: in time order, or shuffled if there are no times."""
        for frame in self._frames:
            yield from map(self._batch, frame.iter_slices(rows))

    @property
    def item_ids(self) -> list[str]:
        return self._items["item"].to_list()

    def catalog(self) -> pl.DataFrame:
        """The log's items as a catalog, with the columns that describe them."""
        features = with_prefix(self._items, ITEM_FEATURE).drop("id", strict=False)
        return pl.DataFrame([self._items["item"].alias("id"), *features])

    def unknown_items(self, catalog: Catalog) -> pl.DataFrame:
        """The items that are not in `catalog`, and their numbers of rows."""
        return self._items.filter(catalog.find_all(self.item_ids) == NO_NODE).select("item", "rows")

    def check_items(self, catalog: Catalog) -> None:
        """Count and report the rows whose item is not in `catalog`. Raises if that is all of them."""
        unknown = self.unknown_items(catalog)
        if unknown.is_empty():
            return
        is_all = unknown.height == self._items.height
        details = describe_unknown(unknown["item"].to_list(), catalog.leaf, "the log's", is_all=is_all)
        if not self.unknown_rows:
            self.unknown_rows = int(unknown["rows"].sum())
            self.remarks.append(f"Rows whose item is not in the catalog: {self.unknown_rows:,} {details}")

    def _batch(self, frame: pl.DataFrame) -> LogBatch:
        def numbers(name: str) -> Doubles | None:
            return frame[name].to_numpy(writable=True) if name in frame.columns else None

        positions = numbers("position")
        return LogBatch(
            contexts=with_prefix(frame, CONTEXT),
            items=frame["item"],
            rewards=frame["reward"].to_numpy(writable=True),
            probabilities=numbers("probability"),
            positions=None if positions is None else (positions - self._top_position).astype(np.int32),
            extras=with_prefix(frame, EXTRA),
            times=numbers("time"),
            rows=frame["row"].to_numpy(),
        )

    def _with_range(self, role: ColumnRole) -> ColumnRole:
        if role.role != "reward":
            return role
        span = "from {:g} to {:g}".format(*self.observed_rewards)
        return replace(role, reason=f"{span}; {role.reason}" if role.reason else span)


def open_log(
    source: Source,
    *,
    columns: LogColumns | None = None,
    catalog: Catalog | None = None,
    reward_range: tuple[float, float] | None = None,
    skip_bad_rows: bool = False,
) -> Log:
    """Read and check a whole log. A reward outside `reward_range`, if one is given, makes its row bad."""
    given = columns or LogColumns()
    catalog_roles = [] if catalog is None else catalog.roles
    catalog_id = next((role.column for role in catalog_roles if role.role == "id"), None)
    surveyed = survey(source)
    # One list of columns to ignore may serve both files.
    only_in_catalog = {name_key(role.column) for role in catalog_roles} - set(
        map(name_key, surveyed.sample.columns)
    )
    given = replace(given, ignore=[name for name in given.ignore if name_key(name) not in only_in_catalog])
    bad, remarks = BadRows(skip_bad_rows), list[str]()
    with naming(source), closing(surveyed.frames):
        objects = Objects(surveyed.sample, given)
        main = find_main_columns(surveyed.sample, objects.other_columns, catalog_id)
        plan = make_plan(surveyed, main, objects, [role.column for role in catalog_roles], reward_range)
        good, frames = _good_rows(surveyed.frames, plan, bad, remarks), Spool()
        for frame in as_showings(good, main.totals.measure, remarks) if main.totals else good:
            frames.append(frame.with_columns(row=np.arange(frames.rows, frames.rows + frame.height)))
        if not frames.rows:
            cause = f"The first bad one is {bad.first}" if bad.count else "None has a reward"
            raise BandwoodError(f"No row can be used. {cause}.")
    log = Log(_in_learning_order(frames, shuffle=not main.extras), plan, objects.names, bad.count, remarks)
    if catalog is not None:
        log.check_items(catalog)
    else:
        refuse_float_twins(log.item_ids)
    return log


def _good_rows(batches: Spool, plan: Plan, bad: BadRows, remarks: list[str]) -> Iterator[pl.DataFrame]:
    rows = rewarded = 0
    for batch in batches:
        good = bad.dropped(*plan.read(batch), range(rows + 1, rows + 1 + batch.height))
        good = good.filter(pl.col("reward").is_not_nan())
        rows, rewarded = rows + batch.height, rewarded + good.height
        if good.height:
            yield good
    if bad.count:
        remarks.append(f"Bad rows skipped: {bad.count:,}. The first is {bad.first}.")
    if unrated := rows - bad.count - rewarded:
        remarks.append(f"Rows with no reward, left out: {unrated:,}.")


def _items_of(frames: Spool) -> pl.DataFrame:
    """Each item once: its rows, its extreme rewards, its top position and the first value of each feature."""
    features = pl.selectors.starts_with(ITEM_FEATURE).first(ignore_nulls=True)
    totals = pl.sum("rows"), pl.min("lowest", "position"), pl.max("highest"), features
    parts: list[pl.DataFrame] = []
    for frame in frames:
        frame = frame.with_columns(rows=pl.lit(1, pl.Int64), lowest="reward", highest="reward")
        parts.append(completed(frame, ["position"]).group_by("item").agg(totals))
        if len(parts) > _FRAMES_BETWEEN_MERGES:
            parts = [pl.concat(parts).group_by("item").agg(totals)]
    return pl.concat(parts).group_by("item").agg(totals).sort("item")


def _in_learning_order(frames: Spool, *, shuffle: bool) -> Spool:
    """A policy takes the latest rows for the present, so only their times may decide which come last."""
    times = np.concatenate(
        [frame.get_column("time", default=frame["row"] * 0).to_numpy().copy() for frame in frames]
    )
    ordered = np.sort(times)
    if shuffle and (ordered[_MOST_TIES:] == ordered[:-_MOST_TIES]).any():
        order = np.random.default_rng(0).permutation(len(times))
        return reordered(frames, order[np.argsort(times[order], kind="stable")])
    return frames if (times == ordered).all() else reordered(frames, np.argsort(times, kind="stable"))


def _reward_range(lowest: float, highest: float, *, has_ratings: bool) -> tuple[float, float]:
    """The observed range, reaching down to no reward at all, or to one star."""
    if lowest >= 0 and highest <= 1:
        return 0.0, 1.0
    return min(lowest, 1.0 if has_ratings else 0.0), max(highest, 0.0)
