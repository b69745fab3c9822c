"""One pass along the log: each policy is asked about a stretch of rows, and only then taught them."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from bandwood.arrays import Doubles, Flags, Floats, Ints
from bandwood.context.encoder import Encoder
from bandwood.evaluation.features import fit_reduction
from bandwood.evaluation.record import Record, positions_of
from bandwood.logs import Log, LogBatch

# A policy catches up after a stretch of rows, and so is never behind by more than 1/16 of what it has seen.
SHORTEST_STRETCH, LONGEST_STRETCH, LAG = 32, 16_384, 16
SAMPLE_ROWS = 20_000  # from which the main directions of the contexts are found


class LogArrays(NamedTuple):
    """The whole log, as arrays."""

    contexts: Floats
    payoffs: Doubles
    probabilities: Doubles  # NaN if the log has none
    positions: Ints
    held_out: Flags
    times: Doubles  # NaN if the log has none


def walk(log: Log, records: Sequence[Record], progress: Callable[[int], None]) -> LogArrays:
    arrays, start = _arrays(log), 0
    for batch in _stretches(log):
        rows = len(batch.rewards)
        for record in records:
            record.follow(start, batch, arrays.payoffs[start : start + rows])
        start += rows
        progress(rows)
    return arrays


def _arrays(log: Log) -> LogArrays:
    (low, high), reduce = log.reward_range, _context_reducer(log)
    parts = []
    for batch in log.batches(LONGEST_STRETCH):
        rows = len(batch.rewards)
        held_out = batch.extras.get_column("holdout", default=pl.Series(np.zeros(rows, bool)))
        part = LogArrays(
            contexts=reduce(batch.contexts),
            payoffs=(batch.rewards - low) / (high - low),
            probabilities=np.full(rows, np.nan) if batch.probabilities is None else batch.probabilities,
            positions=positions_of(batch),
            held_out=held_out.fill_null(False).to_numpy(),
            times=np.full(rows, np.nan) if batch.times is None else batch.times,
        )
        parts.append(part)
    return LogArrays(*map(np.concatenate, zip(*parts, strict=True)))


def _stretches(log: Log) -> Iterator[LogBatch]:
    seen = 0
    for batch in log.batches():
        start = 0
        while start < len(batch.rewards):
            length = int(np.clip(seen // LAG, SHORTEST_STRETCH, LONGEST_STRETCH))
            rows = slice(start, min(start + length, len(batch.rewards)))
            yield LogBatch._make(_cut(part, rows) for part in batch)
            start, seen = rows.stop, seen + rows.stop - rows.start


def _cut(part: Any, rows: slice) -> Any:
    if isinstance(part, pl.DataFrame) and not part.width:
        return pl.DataFrame(height=rows.stop - rows.start)
    return None if part is None else part[rows]


def _context_reducer(log: Log) -> Callable[[pl.DataFrame], Floats]:
    """The reward model reads contexts its own way, so that it can use what a policy overlooks."""
    encoder, step = Encoder(), -(-log.rows // SAMPLE_ROWS)
    samples = [batch.contexts.gather_every(step) for batch in log.batches()]
    if not samples[0].width:
        return lambda contexts: np.zeros((len(contexts), 0), np.float32)
    sample = encoder.check(pl.concat(samples))
    for _ in encoder.learn(sample):
        pass
    reduce = fit_reduction(encoder.rows(sample))
    return lambda contexts: reduce(encoder.encode(contexts))
