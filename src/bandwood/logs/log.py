"""A log that has been checked from end to end and can be streamed in time order."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import polars as pl

from bandwood.arrays import Doubles, Ints
from bandwood.errors import BandwoodError
from bandwood.logs.plan import CONTEXT, EXTRA, ITEM_FEATURE, Plan, make_plan, with_context_fields
from bandwood.logs.roles import LogColumns, find_main_columns
from bandwood.tables import ColumnRole, Source, name_key
from bandwood.tables.columns import listed
from bandwood.tables.spool import Spool, sorted_by
from bandwood.tables.survey import survey

if TYPE_CHECKING:
    from bandwood.catalog import Catalog

_FRAMES_BETWEEN_MERGES = 16


class LogBatch(NamedTuple):
    contexts: pl.DataFrame
    items: pl.Series
    rewards: Doubles
    probabilities: Doubles | None
    # Counted from 0.
    positions: Ints | None
    # For a log from `bandwood export`: decision_id, holdout, and the request's filters as JSON text.
    extras: pl.DataFrame
    # Seconds since 1970, or the column's own numbers.
    times: Doubles | None


@dataclass
class _Totals:
    lowest_reward: float = np.inf
    highest_reward: float = -np.inf
    lowest_position: float = 1
    bad_rows: int = 0
    first_fault: str = ""
    unrated_rows: int = 0


class Log:
    """Made by `open_log`. `rows` counts the good rows, and `remarks` are sentences for the summary."""

    def __init__(self, frames: Spool, plan: Plan, totals: _Totals, columns: list[str]) -> None:
        self._frames, self._totals = frames, totals
        self.rows = frames.rows
        self.bad_rows = totals.bad_rows
        self.unknown_rows = 0
        self.has_ratings = plan.has_ratings
        self.has_probabilities = plan.main.probability is not None
        # Whether each probability is conditional on the earlier slots of its list.
        self.conditional = plan.main.probability == "slot_probability"
        self.observed_rewards = (totals.lowest_reward, totals.highest_reward)
        self.reward_range = _reward_range(*self.observed_rewards, plan.has_ratings)
        self.roles = [self._with_range(plan.roles[name]) for name in columns]
        self.remarks: list[str] = []
        if totals.bad_rows:
            self.remarks.append(f"Bad rows skipped: {totals.bad_rows:,}. The first is {totals.first_fault}.")
        if self.observed_rewards == (0, 0):
            self.remarks.append("Every reward is 0, so the log cannot tell good items from bad ones.")
        if totals.unrated_rows:
            self.remarks.append(f"Rows with no reward, left out: {totals.unrated_rows:,}.")

    def batches(self, rows: int = 100_000) -> Iterator[LogBatch]:
        """Every good row, in time order if there are times. Items outside the catalog are included."""
        for frame in self._frames:
            yield from map(self._batch, frame.iter_slices(rows))

    @property
    def item_ids(self) -> list[str]:
        return self._items["item"].to_list()

    def catalog(self) -> pl.DataFrame:
        """The log's items as a catalog, with the columns that describe them."""
        features = _with_prefix(self._items, ITEM_FEATURE).drop("id", strict=False)
        return pl.DataFrame([self._items["item"].alias("id"), *features])

    def check_items(self, catalog: "Catalog") -> None:
        """Count and report the rows whose item is not in `catalog`. Raises if that is all of them."""
        unknown = self._items.filter(pl.Series([item not in catalog.leaf for item in self.item_ids]))
        examples = listed(unknown["item"].head(3).to_list())
        if unknown.height == self._items.height:
            known = listed([item for item, _ in zip(catalog.leaf, range(3), strict=False)])
            raise BandwoodError(
                f"None of the log's items ({examples}) is in the catalog ({known}). "
                "Name the columns that match with --item and --id."
            )
        if unknown.height and not self.unknown_rows:
            self.unknown_rows = int(unknown["rows"].sum())
            self.remarks.append(
                f"Rows whose item is not in the catalog: {self.unknown_rows:,} "
                f"(items: {unknown.height:,}, such as {examples}). Nothing is learned from them."
            )

    @cached_property
    def _items(self) -> pl.DataFrame:
        """Each item once, with its number of rows and the first value of each feature."""
        features = pl.selectors.starts_with(ITEM_FEATURE)

        def merged(frames: list[pl.DataFrame]) -> pl.DataFrame:
            return pl.concat(frames).group_by("item").agg(pl.col("rows").sum(), features.drop_nulls().first())

        parts: list[pl.DataFrame] = []
        for frame in self._frames:
            parts.append(merged([frame.select("item", features, rows=pl.lit(1, pl.Int64))]))
            parts = [merged(parts)] if len(parts) > _FRAMES_BETWEEN_MERGES else parts
        return merged(parts).sort("item")

    def _batch(self, frame: pl.DataFrame) -> LogBatch:
        def numbers(name: str) -> Doubles | None:
            return frame[name].to_numpy(writable=True) if name in frame.columns else None

        positions = numbers("position")
        return LogBatch(
            contexts=_with_prefix(frame, CONTEXT),
            items=frame["item"],
            rewards=frame["reward"].to_numpy(writable=True),
            probabilities=numbers("probability"),
            positions=None
            if positions is None
            else (positions - self._totals.lowest_position).astype(np.int32),
            extras=_with_prefix(frame, EXTRA),
            times=numbers("time"),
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
    catalog: "Catalog | None" = None,
    reward_range: tuple[float, float] | None = None,
    skip_bad_rows: bool = False,
) -> Log:
    """Read and check a whole log. A reward outside `reward_range`, if one is given, makes its row bad."""
    given = columns or LogColumns()
    catalog_roles = [] if catalog is None else catalog.roles
    catalog_id = next((role.column for role in catalog_roles if role.role == "id"), None)
    surveyed = survey(source, with_context_fields)
    # One list of columns to ignore may serve both files.
    only_in_catalog = {name_key(role.column) for role in catalog_roles} - set(
        map(name_key, surveyed.sample.columns)
    )
    given = replace(given, ignore=[name for name in given.ignore if name_key(name) not in only_in_catalog])
    try:
        main = find_main_columns(surveyed.sample, given, catalog_id)
        plan = make_plan(surveyed, main, given, [role.column for role in catalog_roles], reward_range)
        frames, totals = _good_rows(surveyed.frames, plan, skip_bad_rows)
    except BandwoodError as error:
        raise type(error)(f"{source}: {error}" if isinstance(source, str | os.PathLike) else error) from None
    finally:
        surveyed.frames.close()
    log = Log(sorted_by(frames, "time") if main.time else frames, plan, totals, surveyed.sample.columns)
    if catalog is not None:
        log.check_items(catalog)
    return log


def _good_rows(batches: Spool, plan: Plan, skip_bad_rows: bool) -> tuple[Spool, _Totals]:
    frames, totals, rows_before = Spool(), _Totals(), 0
    for batch in batches:
        values, bad, fault = plan.parse(batch)
        if fault and not totals.first_fault:
            row = rows_before + bad.arg_true()[0] + 1
            if not skip_bad_rows:
                raise BandwoodError(f"Row {row} {fault}. Correct it, or use --skip-bad-rows.")
            totals.first_fault = f"row {row}, which {fault}"
        rows_before += batch.height
        totals.bad_rows += int(bad.sum())
        good = values.filter(~bad & values["reward"].is_not_nan())
        totals.unrated_rows += batch.height - int(bad.sum()) - good.height
        if good.height:
            frames.append(good)
            rewards = good["reward"].to_numpy()
            totals.lowest_reward = min(totals.lowest_reward, float(rewards.min()))
            totals.highest_reward = max(totals.highest_reward, float(rewards.max()))
            if "position" in good.columns and (good["position"] == 0).any():
                totals.lowest_position = 0
    if not frames.rows:
        cause = f"The first bad one is {totals.first_fault}" if totals.first_fault else "None has a reward"
        raise BandwoodError(f"No row can be used. {cause}.")
    return frames, totals


def _reward_range(lowest: float, highest: float, has_ratings: bool) -> tuple[float, float]:
    """The observed range, reaching down to no reward at all, or to one star."""
    if lowest >= 0 and highest <= 1:
        return 0.0, 1.0
    return min(lowest, 1.0 if has_ratings else 0.0), max(highest, 0.0)


def _with_prefix(frame: pl.DataFrame, prefix: str) -> pl.DataFrame:
    columns = {name.removeprefix(prefix): frame[name] for name in frame.columns if name.startswith(prefix)}
    return pl.DataFrame(columns) if columns else pl.DataFrame(height=frame.height)
