"""One pass along the log: each policy is asked about a stretch of rows, and only then taught them."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import msgspec
import numpy as np
import polars as pl

from bandwood.arrays import Doubles, Flags, Floats, Ints
from bandwood.catalog.allowed import Allowed
from bandwood.catalog.tree import NO_NODE
from bandwood.context.encoder import Encoder
from bandwood.errors import BandwoodError
from bandwood.evaluation.candidates import Candidate
from bandwood.evaluation.choices import Choices, layered, read_choices
from bandwood.evaluation.features import fit_reduction
from bandwood.evaluation.inputs import encoded
from bandwood.logs import Log, LogBatch
from bandwood.policies.menu import SLOTS_PER_MENU
from bandwood.policies.slates import CHUNK_ROWS, cores
from bandwood.recommender import Recommender
from bandwood.recommender.request import parse_request

# A policy catches up after a stretch of rows, and so is never behind by more than 1/16 of what it has seen.
SHORTEST_STRETCH, LONGEST_STRETCH, LAG = 32, 16_384, 16
SAMPLE_ROWS = 20_000  # from which the main directions of the contexts are found
FILTERS = {"exclude": "exclude", "among": "among", "category_filter": "category"}  # column: keyword


class Events(NamedTuple):
    """The whole log, as arrays."""

    contexts: Floats
    payoffs: Doubles
    probabilities: Doubles  # NaN if the log has none
    positions: Ints
    held_out: Flags


class Record:
    """What one candidate would have done at each row."""

    def __init__(self, candidate: Candidate, rows: int, seed: int) -> None:
        self.candidate, self.tree = candidate, candidate.recommender.catalog.tree
        self.layers = layered(self.tree)
        self.items = np.full(rows, NO_NODE, np.int32)
        self.choices = Choices.empty(rows, len(self.layers))
        self._rng = np.random.default_rng(seed)

    def ask(self, start: int, batch: LogBatch) -> None:
        recommender = self.candidate.recommender
        items = self.items[start : start + len(batch.items)]
        items[:] = recommender.catalog.find_all(batch.items.to_list())
        contexts = encoded(recommender.encoder, batch.contexts)

        def ask_about(rows: Ints, draws: Doubles, allowed: Allowed) -> None:
            menu = recommender.learner.menu(contexts[rows], allowed)
            found = read_choices(self.tree, self.layers, allowed, menu, items[rows], draws)
            for column, values in zip(self.choices, found, strict=True):
                column[start + rows] = values

        for filters, position, rows in _alike(batch.extras, _positions(batch)):
            if (allowed := _allowed(recommender, filters)) is not None:
                draws = self._rng.random((len(rows), position + 1))
                _in_chunks(partial(ask_about, allowed=allowed), rows, draws)

    def teach(self, start: int, batch: LogBatch, payoffs: Doubles) -> None:
        known = self.items[start : start + len(payoffs)] != NO_NODE
        if self.candidate.learns and known.any():
            contexts, items = batch.contexts.filter(known), batch.items.filter(known)
            self.candidate.recommender.learn(
                contexts, items, payoffs[known], positions=_positions(batch)[known]
            )


def walk(log: Log, records: Sequence[Record], progress: Callable[[int], None]) -> Events:
    events, start = _events(log), 0
    for batch in _stretches(log):
        rows = len(batch.rewards)
        for record in records:
            record.ask(start, batch)
            record.teach(start, batch, events.payoffs[start : start + rows])
        start += rows
        progress(rows)
    return events


def _events(log: Log) -> Events:
    (low, high), reduce = log.reward_range, _context_reducer(log)
    parts = []
    for batch in log.batches(LONGEST_STRETCH):
        rows, extras = len(batch.rewards), batch.extras
        part = Events(
            contexts=reduce(batch.contexts),
            payoffs=(batch.rewards - low) / (high - low),
            probabilities=np.full(rows, np.nan) if batch.probabilities is None else batch.probabilities,
            positions=_positions(batch),
            held_out=extras["holdout"].fill_null(False).to_numpy()
            if "holdout" in extras
            else np.zeros(rows, bool),
        )
        parts.append(part)
    return Events(*map(np.concatenate, zip(*parts, strict=True)))


def _positions(batch: LogBatch) -> Ints:
    return np.zeros(len(batch.rewards), np.int32) if batch.positions is None else batch.positions


def _in_chunks(work: Callable[[Ints, Doubles], None], rows: Ints, draws: Doubles) -> None:
    if len(rows) <= CHUNK_ROWS:
        work(rows, draws)
        return
    cuts = range(CHUNK_ROWS, len(rows), CHUNK_ROWS)
    with ThreadPoolExecutor(cores()) as pool:
        list(pool.map(work, np.split(rows, cuts), np.split(draws, cuts)))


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


def _alike(extras: pl.DataFrame, positions: Ints) -> Iterator[tuple[dict[str, str], int, Ints]]:
    """The groups of rows that share their filters and their position."""
    names = [name for name in FILTERS if name in extras.columns]
    requests = pl.DataFrame([pl.Series("position", positions), *(extras[name] for name in names)])
    groups = requests.with_row_index().group_by("position", *names, maintain_order=True).agg("index")
    for position, *texts, rows in groups.filter(pl.col("position") < SLOTS_PER_MENU).iter_rows():
        yield {name: text for name, text in zip(names, texts, strict=True) if text}, position, np.array(rows)


def _allowed(recommender: Recommender, filters: dict[str, str]) -> Allowed | None:
    """None where the request named a category that the catalog no longer has."""
    options = {}
    for column, text in filters.items():
        try:
            options[FILTERS[column]] = msgspec.json.decode(text, type=list[str | int] | str | None)
        except msgspec.DecodeError:
            raise BandwoodError(
                f'Column {column!r} holds {text[:60]!r}. It must be JSON such as ["p17"], or empty.'
            ) from None
    try:
        return recommender.catalog.allowed(parse_request(**options).filter)
    except BandwoodError:
        return None
