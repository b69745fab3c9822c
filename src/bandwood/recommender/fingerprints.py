"""A few kilobytes of hashes in a model's notes, by which it recognises the rows that it has learned.

Whatever is learned leaves milestones: hashes of short runs of events at even steps, which cost little.
A whole log also leaves the smallest hashes of its rows, which survive shuffling and sampling, and of its
runs, which tell logs apart even when they have few different rows. The smallest hashes are a fair sample.
"""

import zlib
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bandwood.arrays import Doubles, Ints, Longs
from bandwood.tables.hashes import Hashes, mix

_RUN = 32  # events in a milestone
_MOST_MILESTONES = 128  # at this many, every other one is dropped and the step doubles
_BASE, _MODULUS = 0x3779B97F4A7C5, 2**52  # exact in any reader of JSON
_KEPT = 2048
_RUN_DOUBLINGS = 6
# Where rows repeat more than this within a log, they would also turn up in a fresh one.
_MOST_REPEATS = 0.01


class HashedRows(NamedTuple):
    """A log's rows in time order."""

    outcomes: Hashes  # of the item and the reward
    rows: Hashes  # and of the context
    events: Hashes  # the product's `event_code`, plus 1 if it paid; 0 for an unknown item


def event_code(item: str) -> int:
    return 2 * zlib.crc32(item.encode(errors="surrogatepass"))


def note_events(
    notes: dict[str, Any], learned: int, ids: NDArray[Any], items: Ints, payoffs: Doubles
) -> None:
    """Take in events that follow `learned` others. The result does not depend on how they are batched."""
    note = notes["milestones"] = dict(notes.get("milestones", {"step": _RUN, "runs": [], "partial": 0}))
    while True:
        start = len(note["runs"]) * note["step"] - learned
        for event in range(max(start, 0), min(start + _RUN, len(items))):
            code = event_code(ids[items[event]]) + bool(payoffs[event])
            note["partial"] = (note["partial"] * _BASE + code) % _MODULUS
        if start + _RUN > len(items):
            return
        note["runs"], note["partial"] = [*note["runs"], note["partial"]], 0
        if len(note["runs"]) == _MOST_MILESTONES:
            note["runs"], note["step"] = note["runs"][::2], 2 * note["step"]


def sample_hashes(notes: dict[str, Any], log: HashedRows) -> dict[str, list[int]]:
    """What `notes["fitted_rows"]` becomes once the log is learned."""
    kept = dict(notes.get("fitted_rows", {}))
    for kind, hashes in _by_kind(log):
        smallest = np.partition(hashes, min(_KEPT, len(hashes)) - 1)[:_KEPT]
        if len(np.unique(smallest)) >= (1 - _MOST_REPEATS) * len(smallest):
            kept[kind] = sorted({*kept.get(kind, ()), *smallest.tolist()})[:_KEPT]
    return kept


def learned_share(notes: dict[str, Any], log: HashedRows, *, cautious: bool = False) -> float:
    """About what share of these rows the model has learned. With `cautious`, that takes many matches."""
    shares = [0.0]
    if "milestones" in notes and not cautious:
        found = _milestones_found(notes, log.events[log.events > 0])[1]
        shares.append(min(len(found) * notes["milestones"]["step"] / len(log.events), 1))
    for kind, hashes in _by_kind(log) if "fitted_rows" in notes else ():
        known = np.array(notes["fitted_rows"].get(kind, []), np.uint64)
        comparable = hashes if len(known) < _KEPT else hashes[hashes <= known[-1]]
        shares.append(int(np.isin(comparable, known).sum()) / max(len(comparable) + cautious, 1))
    return max(shares)


def learned_stretch(notes: dict[str, Any], learned: int, events: Hashes) -> slice:
    """The events that line up with the `learned` ones of the model, at every milestone among them."""
    runs, found = _milestones_found(notes, events)
    if len(found) < 2:
        return slice(0)
    milestones, step = notes["milestones"]["runs"], notes["milestones"]["step"]
    start = int(found[0]) - milestones.index(runs[found[0]]) * step
    places = range(start, len(runs), step)
    agree = all(
        place < 0 or runs[place] == milestone for place, milestone in zip(places, milestones, strict=False)
    )
    return slice(max(start, 0), start + learned) if agree else slice(0)


def _by_kind(log: HashedRows) -> Iterable[tuple[str, Hashes]]:
    # 53 bits are exact in any reader of JSON.
    yield "rows", log.rows >> np.uint64(11)
    runs = log.outcomes
    for doubling in range(_RUN_DOUBLINGS):
        if len(runs) > 1 << doubling:
            runs = mix(runs[: -(1 << doubling)] + mix(runs[1 << doubling :]))
    yield "runs", runs >> np.uint64(11)


def _milestones_found(notes: dict[str, Any], codes: Hashes) -> tuple[Hashes, Longs]:
    """The hash of the run that starts at each event, and the places of those that are milestones."""
    if "milestones" not in notes or len(codes) < _RUN:
        return codes[:0], np.zeros(0, np.int64)
    half = _RUN // 2
    halves = _windows(codes, half)
    runs = (halves[:-half] * np.uint64(pow(_BASE, half, _MODULUS)) + halves[half:]) % np.uint64(_MODULUS)
    found = np.flatnonzero(np.isin(runs, np.array(notes["milestones"]["runs"], np.uint64)))
    # A common stretch, such as the favourite item shown again and again, could come from any log.
    seen, counts = np.unique(halves[np.isin(halves, halves[np.r_[found, found + half]])], return_counts=True)
    is_rare = np.isin(halves[found], seen[counts == 1]) & np.isin(halves[found + half], seen[counts == 1])
    return runs, found[is_rare]


def _windows(codes: Hashes, length: int) -> Hashes:
    hashes = np.zeros(len(codes) - length + 1, np.uint64)
    for offset in range(length):
        hashes = hashes * np.uint64(_BASE) + codes[offset : offset + len(hashes)]
    return hashes % np.uint64(_MODULUS)
