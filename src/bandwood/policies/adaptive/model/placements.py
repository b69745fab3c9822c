"""What a placement adds to the log-odds of a click: its own rate, its slots, and behaviour's weight.

Each is a small Bayesian logistic regression, updated by one Newton step for each list.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bandwood.arrays import Doubles, Longs, Records
from bandwood.compiled import inner_kernel

SLOTS = 16  # later slots count as this one
MEMORY = 200_000  # shown items; older ones fade, so that a redesigned page is followed

# The weights: the rate, behaviour's affinity, the share of the policy's differences between suggested items
# that has proved to be noise, and the step from each slot to the next.
RATE, AFFINITY, DISCOUNT, STEPS = range(4)
SIZE = STEPS + SLOTS - 1
_PRIOR_WEIGHTS = np.array([0.0, 1.0, 0.0, *[0.0] * (SLOTS - 1)])
_PRIOR_PRECISION = np.diag(1 / np.array([1.0, 0.4, 0.4, *[0.3] * (SLOTS - 1)]) ** 2)

SHOWING = np.dtype(
    [
        ("length", "i4"),  # of the placed list that starts with this event, or 0
        ("placement", "i4"),  # its row in `Placed`
        ("slot", "i4"),
        ("affinity", "f8"),  # NaN if behaviour had no say
        ("chosen", "f8"),  # the policy's log-odds when the list was chosen, or NaN
        ("log_odds", "f8"),  # and now
    ]
)


class Placement(NamedTuple):
    weights: Doubles = _PRIOR_WEIGHTS
    precision: Doubles = _PRIOR_PRECISION

    @property
    def clicks(self) -> float:
        """About how many it remembers: each adds that much to the precision of the rate."""
        return float(self.precision[RATE, RATE] - _PRIOR_PRECISION[RATE, RATE])


class Placed(NamedTuple):
    """The placements of some events, which are learned along with them."""

    showings: Records  # one for each event, or none at all
    weights: Doubles
    precision: Doubles
    learned: Longs  # by placement: how many events there were up to the last that it learned
    system: Doubles  # to work in: the precision, the gradient as a further column, and the inputs as a row


def placed(showings: Records, placements: Sequence[Placement]) -> Placed:
    weights = np.array([each.weights for each in placements]).reshape(-1, SIZE)
    precision = np.array([each.precision for each in placements]).reshape(-1, SIZE, SIZE)
    return Placed(showings, weights, precision, np.zeros(len(weights), np.int64), np.empty((SIZE + 1,) * 2))


UNPLACED = placed(np.zeros(0, SHOWING), [])


@inner_kernel
def learn_list(table: Placed, events: Records, start: int, stop: int, trusted: bool) -> None:
    """Give a list's events the offsets of their affinities and slots. If `trusted`, learn from them too.

    The policy learns the rate as well, from the placement's label. Correcting each other, they would drift.
    """
    row, system, inputs = table.showings[start]["placement"], table.system, table.system[SIZE]
    weights, precision, mean, chosen = table.weights[row], table.precision[row], 0.0, 0.0
    fading = min((stop - start) / MEMORY, 1.0)
    for one in range(SIZE):
        system[one, SIZE] = 0
        for other in range(SIZE):
            system[one, other] = (1 - fading) * precision[one, other] + fading * _PRIOR_PRECISION[one, other]
    for place in range(start, stop):
        showing = table.showings[place]
        if math.isnan(showing["chosen"]) or math.isnan(showing["affinity"]):
            showing["chosen"] = showing["log_odds"]
        mean += showing["log_odds"] / (stop - start)
        chosen += showing["chosen"] / (stop - start)
    for place in range(start, stop):
        # One purchase may reward several lists. The policy may have learned it from another by now, so it is
        # judged by the differences that it made when this list was chosen.
        showing, total = table.showings[place], 0.0
        gap, is_personal = chosen - showing["chosen"], not math.isnan(showing["affinity"])
        inputs[RATE], inputs[DISCOUNT] = 1, gap * is_personal
        inputs[AFFINITY] = showing["affinity"] if is_personal else 0.0
        for one in range(SIZE):
            inputs[one] = inputs[one] if one < STEPS else one - STEPS < showing["slot"]
            total += inputs[one] * weights[one]
        events[place]["offset"] = total - weights[RATE] - inputs[DISCOUNT] * weights[DISCOUNT]
        _add_evidence(system, inputs, mean - gap + total, events[place]["payoff"])
    if trusted:
        _step(system, weights, precision)
        table.learned[row] = stop


@inner_kernel
def _add_evidence(system: Doubles, inputs: Doubles, log_odds: float, payoff: float) -> None:
    expected = 1 / (1 + math.exp(-log_odds))
    error = min(max(payoff, 0.0), 1.0) - expected
    # A click on an item that was thought hopeless must not count as carrying no information.
    curvature = max(expected * (1 - expected), error * error / 4)
    for one in range(SIZE):
        system[one, SIZE] += error * inputs[one]
        for other in range(SIZE):
            system[one, other] += curvature * inputs[one] * inputs[other]


@inner_kernel
def _step(system: Doubles, weights: Doubles, precision: Doubles) -> None:
    """By Gauss and Jordan's method, which needs no pivoting for a positive definite matrix."""
    for one in range(SIZE):
        for other in range(SIZE):
            precision[one, other] = system[one, other]
    for pivot in range(SIZE):
        for row in range(SIZE):
            factor = 0.0 if row == pivot else system[row, pivot] / system[pivot, pivot]
            for column in range(pivot, SIZE + 1):
                system[row, column] -= factor * system[pivot, column]
    for one in range(SIZE):
        weights[one] += system[one, SIZE] / system[one, one]
    weights[AFFINITY], weights[DISCOUNT] = max(weights[AFFINITY], 0.0), min(max(weights[DISCOUNT], 0.0), 1.0)
