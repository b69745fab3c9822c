"""What each placement adds to the log-odds of a click: its own rate, its slots, and behaviour's weight.

Each is a small Bayesian logistic regression, updated by one Newton step for each decision.
"""

import math
from typing import NamedTuple

import numpy as np

from bandwood.arrays import Doubles, Ints
from bandwood.compiled import brief_kernel, inner_kernel, with_fixed_types
from bandwood.recommender.events import Terms

MAX_PLACEMENTS = 1000
SLOTS = 16  # later slots count as this one
MEMORY = 200_000  # shown items; older ones fade, so that a redesigned page is followed

# The weights: the rate, behaviour's affinity, the share of the policy's differences between suggested items
# that has proved to be noise, and the step from each slot to the next.
RATE, AFFINITY, DISCOUNT, STEPS = range(4)
SIZE = STEPS + SLOTS - 1
_PRIOR_WEIGHTS = np.array([0.0, 1.0, 0.0, *[0.0] * (SLOTS - 1)])
_PRIOR_PRECISION = np.diag(1 / np.array([1.0, 0.4, 0.4, *[0.3] * (SLOTS - 1)]) ** 2)
_FEATURES = np.hstack([np.ones((SLOTS, 1)), np.zeros((SLOTS, 2)), np.tri(SLOTS, SLOTS - 1, -1)])


class Placement(NamedTuple):
    weights: Doubles = _PRIOR_WEIGHTS
    precision: Doubles = _PRIOR_PRECISION

    @property
    def clicks(self) -> float:
        """About how many it remembers: each adds that much to the precision of the rate."""
        return float(self.precision[RATE, RATE] - _PRIOR_PRECISION[RATE, RATE])

    def updated(
        self, slots: Ints, terms: Terms | None, log_odds: Doubles, payoffs: Doubles
    ) -> tuple["Placement", Doubles]:
        """Learn one list, given the policy's `log_odds`. Also returns what affinities and slots added.

        The policy learns the rate too, from the placement's label. Correcting each other, they would drift.
        """
        features = _FEATURES.take(slots, axis=0, mode="clip")
        if terms is not None:
            # One purchase may reward several lists. The policy may have learned it from another by now, so
            # it is judged by the differences that it made when this list was chosen.
            chosen = log_odds if terms.policy is None else np.array(terms.policy)[slots]
            features[:, AFFINITY] = np.array(terms.affinities)[slots]
            features[:, DISCOUNT] = gaps = chosen.sum() / len(slots) - chosen
            log_odds = log_odds.sum() / len(slots) - gaps
        new, offsets = Placement(self.weights.copy(), self.precision.copy()), np.empty(len(slots))
        _learn(new, features, log_odds, payoffs, np.zeros((SIZE, SIZE + 1)), offsets)
        return new, offsets


NEW_PLACEMENT = Placement()


class Placements(dict[str, Placement]):
    """By name. Past the limit, the one that has gone longest without feedback starts again."""

    def __missing__(self, _: str) -> Placement:
        return NEW_PLACEMENT

    def renew(self, name: str, placement: Placement) -> None:
        self.pop(name, None)
        self[name] = placement
        if len(self) > MAX_PLACEMENTS:
            del self[next(iter(self))]


@with_fixed_types
@brief_kernel
def _learn(
    state: Placement, features: Doubles, log_odds: Doubles, payoffs: Doubles, system: Doubles, out: Doubles
) -> None:
    """`system` starts as zeros, and becomes the precision with the gradient as a further column."""
    weights, precision = state
    for row in range(len(features)):
        inputs, total = features[row], 0.0
        for one in range(SIZE):
            total += inputs[one] * weights[one]
        out[row] = total - weights[RATE] - inputs[DISCOUNT] * weights[DISCOUNT]
        expected = 1 / (1 + math.exp(-log_odds[row] - total))
        error = min(max(payoffs[row], 0), 1) - expected
        # A click on an item that was thought hopeless must not count as carrying no information.
        curvature = max(expected * (1 - expected), error * error / 4)
        for one in range(SIZE):
            system[one, SIZE] += error * inputs[one]
            for other in range(SIZE):
                system[one, other] += curvature * inputs[one] * inputs[other]
    fading = min(len(features) / MEMORY, 1.0)
    for one in range(SIZE):
        for other in range(SIZE):
            system[one, other] += (1 - fading) * precision[one, other] + fading * _PRIOR_PRECISION[one, other]
            precision[one, other] = system[one, other]
    _eliminate(system)
    for one in range(SIZE):
        weights[one] += system[one, SIZE] / system[one, one]
    weights[AFFINITY], weights[DISCOUNT] = max(weights[AFFINITY], 0), min(max(weights[DISCOUNT], 0), 1)


@inner_kernel
def _eliminate(system: Doubles) -> None:
    """Gauss and Jordan's method, which needs no pivoting for a positive definite matrix."""
    for pivot in range(SIZE):
        for row in range(SIZE):
            factor = 0.0 if row == pivot else system[row, pivot] / system[pivot, pivot]
            for column in range(pivot, SIZE + 1):
                system[row, column] -= factor * system[pivot, column]
