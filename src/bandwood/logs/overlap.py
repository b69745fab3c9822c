"""Was this model trained on this log, and on which of its rows?"""

from typing import Any

import numpy as np
import polars as pl

from bandwood.arrays import Doubles, Flags
from bandwood.catalog.tree import NO_NODE
from bandwood.logs.log import Log, LogBatch
from bandwood.recommender import Recommender
from bandwood.recommender.fingerprints import (
    HashedRows,
    event_code,
    learned_share,
    learned_stretch,
    sample_hashes,
)
from bandwood.tables.hashes import Hashes, column_hashes, mapped, mix

_MOST_LOGS = 1000
_MODULUS = 2**52  # exact in any reader of JSON
CHANCE_SHARE = 0.1  # below this share, rows may be equal to learned ones by chance
_SURE = 0.98


class Overlap:
    """Compares a log with a model's fingerprints. Its arrays are in the order of the file's rows."""

    def __init__(self, recommender: Recommender, log: Log) -> None:
        self._notes, self._learned = recommender.notes, recommender.events_learned
        self._hashes = HashedRows(*np.zeros((3, log.rows), np.uint64))
        self._times, self._has_times = np.zeros(log.rows), log.has_times
        catalog, lowest = recommender.catalog, recommender.reward_range[0]
        leaves = zip(log.item_ids, catalog.find_all(log.item_ids).tolist(), strict=True)
        codes = {item: 0 if leaf == NO_NODE else event_code(catalog.ids[leaf]) for item, leaf in leaves}
        for batch in log.batches():
            for whole, part in zip(self._hashes, _hashed(batch, codes, lowest), strict=True):
                whole[batch.rows] = part
            self._times[batch.rows] = 0 if batch.times is None else batch.times
        self._order = np.argsort(self._times, kind="stable")

    def share(self, rows: Flags | None = None, *, cautious: bool = False) -> float:
        """An estimate of the share of these rows, or of all, that the model has learned."""
        order = self._order if rows is None else self._order[rows[self._order]]
        # A log that was given to `learn` was learned as it stood, and not in time order.
        orders = [order] if (np.diff(order) > 0).all() else [order, np.sort(order)]
        return max(learned_share(self._notes, self._in_order(each), cautious=cautious) for each in orders)

    def learned_rows(self) -> Flags:
        """The rows that were surely learned: an earlier log that this one extends, or a period they share."""
        logs, learned = self._notes.get("fitted_logs", []), np.zeros(len(self._times), bool)
        hashes, times, rows = self._timed_hashes(), self._times[self._order], len(learned)
        in_file, in_time = (np.r_[np.uint64(0), np.cumsum(each)] for each in (hashes, hashes[self._order]))
        periods = [(log, _span(times, *log["period"])) for log in logs if log["period"] and self._has_times]
        for log in (log for log in logs if log["rows"] <= rows):
            for span in slice(0, log["rows"]), slice(rows - log["rows"], rows):
                if _digest(in_file, span) == log["digest"]:
                    learned[span] = True
        if not learned.any() and self.share(cautious=True) < CHANCE_SHARE:
            # No fit of a log accounts for these rows, but `learn` or the service may have been given them.
            known = np.flatnonzero(self._hashes.events)
            learned[known[learned_stretch(self._notes, self._learned, self._hashes.events[known])]] = True
        doubtful = np.full(rows, not periods)
        for log, span in periods:
            (learned if _digest(in_time, span) == log["digest"] else doubtful)[self._order[span]] = True
        doubtful &= ~learned
        # Within a learned period, a few matches are enough.
        if doubtful.any() and self.share(doubtful, cautious=not periods) >= _SURE:
            learned |= doubtful
        return learned

    def notes(self) -> dict[str, Any]:
        """What to add to the model's notes once the log is learned."""
        first, last = float(self._times.min()), float(self._times.max())
        log = {
            "rows": len(self._times),
            "digest": int(self._timed_hashes().sum()) % _MODULUS,
            "period": [first, last, int((self._times == last).sum())] if self._has_times else None,
        }
        earlier = [other for other in self._notes.get("fitted_logs", []) if other != log]
        return {
            "fitted_rows": sample_hashes(self._notes, self._in_order(self._order)),
            "fitted_logs": [*earlier, log][-_MOST_LOGS:],
        }

    def _in_order(self, order: Any) -> HashedRows:
        return HashedRows(*(hashes[order] for hashes in self._hashes))

    def _timed_hashes(self) -> Hashes:
        return mix(self._hashes.rows + self._times.view(np.uint64))


def fitted_share(recommender: Recommender, log: Log) -> float:
    """An estimate of the share of the log's rows that the recommender has learned, by any route."""
    if not recommender.events_learned:
        return 0.0
    overlap = Overlap(recommender, log)
    return min(
        max(overlap.share(), float(overlap.learned_rows().mean())), recommender.events_learned / log.rows
    )


def _digest(running_sums: Hashes, span: slice) -> int:
    """Of a span of rows, in whatever order they stand."""
    return (int(running_sums[span.stop]) - int(running_sums[span.start])) % _MODULUS


def _span(times: Doubles, first: float, last: float, rows_at_last: int) -> slice:
    """The rows in a period. Where times are only dates, a later export has more rows on the last day."""
    start, ties = np.searchsorted(times, [first, last])
    return slice(start, min(ties + rows_at_last, np.searchsorted(times, last, "right")))


def _hashed(batch: LogBatch, codes: dict[str, int], lowest_reward: float) -> HashedRows:
    rows = outcomes = mix(column_hashes(batch.items) + column_hashes(pl.Series(batch.rewards)))
    for name in sorted(batch.contexts.columns):
        if not batch.contexts[name].dtype.is_nested():
            rows = mix(rows + column_hashes(batch.contexts[name]))
    if batch.times is not None:
        # Only the fraction of a second: whole seconds or counters recur in made-up logs.
        rows = mix(rows + np.rint(batch.times % 1 * 1000).astype(np.uint64))
    events = mapped(batch.items, codes.__getitem__)
    return HashedRows(outcomes, rows, events + ((events > 0) & (batch.rewards > lowest_reward)))
