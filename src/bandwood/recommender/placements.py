"""What each placement adds to the log-odds of a click: its own rate, its slots, and behaviour's weight.

Each is a small Bayesian logistic regression, updated by one Newton step for each decision.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from bandwood.arrays import Doubles, Ints

MAX_PLACEMENTS = 1000
SLOTS = 16  # later slots count as this one
MEMORY = 200_000  # shown items; older ones fade, so that a redesigned page is followed

# The weights: the rate, behaviour's affinity, the share of the policy's differences between suggested items
# that has proved to be noise, and the step from each slot to the next.
RATE, AFFINITY, DISCOUNT = range(3)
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

    def updated(self, features: Doubles, log_odds: Doubles, payoffs: Doubles) -> "Placement":
        """`log_odds` are the whole model's, this placement's terms included."""
        expected, fading = expit(log_odds), min(len(payoffs) / MEMORY, 1.0)
        # A click on an item that was thought hopeless must not count as carrying no information.
        curvature = np.maximum(expected * (1 - expected), (payoffs - expected) ** 2 / 4)
        precision = self.precision + fading * (_PRIOR_PRECISION - self.precision)
        precision += (features.T * curvature) @ features
        weights = self.weights + np.linalg.solve(precision, (payoffs - expected) @ features)
        weights[AFFINITY], weights[DISCOUNT] = max(weights[AFFINITY], 0), min(max(weights[DISCOUNT], 0), 1)
        return Placement(weights, precision)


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


def slot_features(slots: Ints, affinities: list[float] | None, log_odds: Doubles) -> Doubles:
    """For one list, given the affinities of all its slots and the policy's log-odds of these."""
    features: Doubles = _FEATURES.take(slots, axis=0, mode="clip")
    if affinities is not None:
        features[:, AFFINITY] = np.take(affinities, slots)
        features[:, DISCOUNT] = log_odds.sum() / len(log_odds) - log_odds
    return features
