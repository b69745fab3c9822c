"""A bounded, approximate ball: what each item paid in the contexts nearest to this one.

Each landmark has a cell with a ring of its latest entries, one for each pair of context and item. Payoffs
at three distances (wide, near, the same context) correct the model in turn, each with a learned strength.
"""

import math
from typing import NamedTuple

import numpy as np

from bandwood.arrays import Doubles, Floats, Ints, Longs, Records, aligned_zeros
from bandwood.compiled import inner_kernel, shared_kernel
from bandwood.policies.adaptive.model.algebra import fill, squared_distances
from bandwood.policies.adaptive.model.features import PROBES, Basis, Transformed
from bandwood.policies.adaptive.model.likelihood import bounded

WIDE, NEAR, SAME = range(3)
SCALES = 3
NEIGHBOURS = (40, 6)  # the entries that a wide and a near ball should hold
SAME_DISTANCE = 1e-9
CELL_SIZE = 384
MOST_SHOWS = 256  # an entry remembers about this many of its latest
# The strengths tried: variances of an item's log-odds from one ball to the next.
STRENGTHS = np.r_[0, np.geomspace(0.03, 1000, 10)]
STRENGTH_MEMORY = 0.9999
PROOF = 4.0  # the log likelihood ratio by which a strength must beat having no ball

ENTRY = np.dtype([("item", "i4"), ("shows", "f4"), ("wins", "f4"), ("clock", "f4")])


class Ball(NamedTuple):
    points: Floats  # (cells, size of a point, CELL_SIZE)
    entries: Records  # (cells, CELL_SIZE)
    written: Longs  # per cell
    radii: Floats  # (cells, 2), squared: wide and near
    strengths: Doubles  # per scale
    fits: Doubles  # (SCALES, STRENGTHS): recent log likelihoods
    fading: float  # the rate at which an entry loses weight as the clock runs


class Tallies(NamedTuple):
    """One ball's entries, summed by item. Row 0 stays empty, for the items that are not in the ball."""

    rows: Ints  # per node of the tree
    items: Ints  # per row; in row 0, the number of rows in use
    sums: Floats  # (rows, 2 * SCALES): shows and wins at each scale
    distances: Floats


def empty_ball(basis: Basis, radii: Floats, fits: Doubles) -> Ball:
    size, cells = basis.landmarks.shape
    strengths = STRENGTHS[fits.argmax(axis=1)] * (fits.max(axis=1) > fits[:, 0] + PROOF)
    points, entries = aligned_zeros((cells, size, CELL_SIZE)), np.zeros((cells, CELL_SIZE), ENTRY)
    radii = np.array(np.broadcast_to(radii, (cells, 2)), np.float32, order="C")
    return Ball(points, entries, np.zeros(cells, np.int64), radii, strengths, fits.copy(), 0.0)


def new_tallies(nodes: int) -> Tallies:
    rows = PROBES * CELL_SIZE + 1
    sums, distances = np.zeros((rows, 2 * SCALES), np.float32), aligned_zeros(CELL_SIZE)
    return Tallies(np.zeros(nodes, np.int32), np.zeros(rows, np.int32), sums, distances)


@inner_kernel
def is_useful(ball: Ball) -> bool:
    return bool(ball.strengths[WIDE] + ball.strengths[NEAR] + ball.strengths[SAME])


@shared_kernel
def gather(
    ball: Ball, context: Transformed, probes: int, only: int, clock: float, out: Tallies
) -> tuple[int, int]:
    """Tally the entries around a context in its first `probes` cells: all, or if `only` is an item, its own.

    Returns how many entries of other contexts the wide and the near ball hold.
    """
    for row in range(1, out.items[0] + 1):
        out.rows[out.items[row]] = 0
    out.items[0] = in_wide = in_near = 0
    wide, near = ball.radii[context.cells[0], WIDE], ball.radii[context.cells[0], NEAR]
    for cell in context.cells[:probes]:
        distances, entries = out.distances[: min(ball.written[cell], CELL_SIZE)], ball.entries[cell]
        squared_distances(context.point, ball.points[cell], distances)
        for index in range(len(distances)):
            distance = distances[index]
            if distance < wide:
                if distance >= SAME_DISTANCE:
                    in_wide, in_near = in_wide + 1, in_near + (distance < near)
                if only < 0 or entries[index]["item"] == only:
                    _tally(ball, entries[index], distance, wide, near, clock, out)
    return in_wide, in_near


@inner_kernel
def correct(ball: Ball, sums: Floats, expected: float) -> tuple[float, float]:
    """The expected payoff given the ball, and the share of its weight that is still the model's."""
    kept = 1.0
    for scale in range(SCALES):
        shows, wins = np.float64(sums[2 * scale]), np.float64(sums[2 * scale + 1])
        if shows > 0:
            kept /= 1 + ball.strengths[scale] * expected * (1 - expected) * shows
            expected = _blend(expected, ball.strengths[scale], shows, wins)
    return expected, kept


@inner_kernel
def learn_strengths(ball: Ball, sums: Floats, expected: float, attention: float, payoff: float) -> float:
    """`expected` is for the top slot. Returns how much of a fresh event this is to the model.

    Where a context always gives an item the same payoff, only the first time says anything of other contexts.
    """
    fresh = 1.0
    for scale in range(SCALES):
        shows, wins = np.float64(sums[2 * scale]), np.float64(sums[2 * scale + 1])
        if shows > 0:
            trust = ball.strengths[scale] * expected * (1 - expected)
            if scale == SAME and ball.strengths[SAME] > 1:
                fresh = payoff * expected / (expected + trust * wins)
                fresh += (1 - payoff) * (1 - expected) / (1 - expected + trust * max(shows - wins, 0.0))
            corrected = _blend(expected, ball.strengths[scale], shows, wins)
            ball.strengths[scale] = _best_strength(ball.fits[scale], expected, shows, wins, attention, payoff)
            expected = corrected
    return fresh


@inner_kernel
def adapt_radii(radii: Floats, held: tuple[int, int]) -> None:
    """Nudge a cell's radii towards holding NEIGHBOURS entries."""
    for scale in range(len(NEIGHBOURS)):
        excess = (held[scale] - NEIGHBOURS[scale]) / (held[scale] + NEIGHBOURS[scale])
        radii[scale] = min(max(radii[scale] * (1 - 0.2 * excess), 1e-7), 4.0)
    radii[WIDE] = max(radii[WIDE], radii[NEAR])


@inner_kernel
def remember(ball: Ball, context: Transformed, event: Records, payoff: float, clock: float) -> None:
    """Add an event to the entry for its context and item."""
    cell = context.cells[0]
    entries, points = ball.entries[cell], ball.points[cell]
    index = _find(entries[: min(ball.written[cell], CELL_SIZE)], points, event["item"], context.point)
    if index < 0:
        index = ball.written[cell] % CELL_SIZE
        ball.written[cell] += 1
        entries[index]["shows"] = entries[index]["wins"] = 0
        for axis in range(len(points)):
            points[axis, index] = context.point[axis]
    entry = entries[index]
    kept = _faded(ball, entry, clock) * (1 - 1 / MOST_SHOWS)
    entry["shows"], entry["wins"] = kept * entry["shows"] + event["attention"], kept * entry["wins"] + payoff
    entry["item"], entry["clock"] = event["item"], clock


@inner_kernel
def _find(entries: Records, points: Floats, item: int, point: Floats) -> int:
    alike = len(point) == 0
    for index in range(len(entries) * (not alike)):  # it vectorises, and rules out most contexts with numbers
        alike |= points[0, index] == point[0]
    for index in range(len(entries) * alike):
        if entries[index]["item"] == item:
            apart = False
            for axis in range(len(point)):
                apart |= points[axis, index] != point[axis]
            if not apart:
                return index
    return -1


@inner_kernel
def _tally(
    ball: Ball, entry: Records, distance: float, wide: float, near: float, clock: float, out: Tallies
) -> None:
    if not out.rows[entry["item"]]:
        out.rows[entry["item"]] = out.items[0] = out.items[0] + 1
        out.items[out.items[0]] = entry["item"]
        fill(out.sums[out.items[0]], 0.0)
    sums, weight = out.sums[out.rows[entry["item"]]], _faded(ball, entry, clock)
    if distance < SAME_DISTANCE:
        weights = 0.0, 0.0, weight
    else:
        # Repeats in one context count for less where contexts have tastes of their own.
        weight /= 1 + max(entry["shows"] - 1, 0) * min(0.2 * ball.strengths[SAME], 1.0)
        in_wide, in_near = 1 - distance / wide, max(1 - distance / near, 0)
        weights = weight * in_wide * in_wide, weight * in_near * in_near, 0.0
    for scale in range(SCALES):
        sums[2 * scale] += weights[scale] * max(entry["shows"], entry["wins"])
        sums[2 * scale + 1] += weights[scale] * entry["wins"]


@inner_kernel
def _faded(ball: Ball, entry: Records, clock: float) -> float:
    return math.exp(-ball.fading * max(clock - entry["clock"], 0.0))


@inner_kernel
def _blend(expected: float, strength: float, shows: float, wins: float) -> float:
    """The mean of a Beta posterior, from a prior with this mean and `strength` as its log-odds' variance."""
    trust = strength * expected * (1 - expected)
    return bounded((expected + trust * wins) / (1 + trust * shows))


@inner_kernel
def _best_strength(
    fits: Doubles, expected: float, shows: float, wins: float, attention: float, payoff: float
) -> float:
    best = 0
    for tried in range(len(STRENGTHS)):
        guess = bounded(attention * _blend(expected, STRENGTHS[tried], shows, wins))
        fit = math.log(guess if payoff > 0 else 1 - guess)
        if 0 < payoff < 1:
            fit = payoff * fit + (1 - payoff) * math.log(1 - guess)
        fits[tried] = STRENGTH_MEMORY * fits[tried] + fit
        if fits[tried] > fits[best]:
            best = tried
    return float(STRENGTHS[best]) if fits[best] > fits[0] + PROOF else 0.0
