"""Hybrid-ε-greedy, adapted from Bouneffouf, Bouzeghoub and Gançarski (2012)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from bandwood.arrays import Doubles, Floats, Ints, State
from bandwood.catalog.tree import NO_NODE, Tree
from bandwood.compiled import kernel
from bandwood.context.scaling import scaled
from bandwood.policies.arm_learner import ABOVE_ZERO, BELOW_ONE, ArmPolicy
from bandwood.policies.history import HistoryLearner, smoothed

MOST_SITUATIONS = 256


@dataclass(frozen=True, kw_only=True)
class Hybrid(ArmPolicy):
    """Picks the best arm of the nearest stored situation, except with chance `epsilon`.

    Then it picks an item like that one (from its parent cluster) with chance `similar`, or else any item.
    A context is stored as a new situation if it is over `radius` spreads per column from all the others.
    In each, an arm also counts as having paid the overall mean `prior` times.
    """

    name: ClassVar[str] = "hybrid"

    epsilon: float = 0.05
    similar: float = 0.5
    radius: float = 1.0
    prior: float = 3.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check("epsilon", "at least 0 and below 1", 0, BELOW_ONE)
        self._check("similar", "from 0 to 1", 0, 1)
        self._check("radius", "a number from 0 up", 0)
        self._check("prior", "a number above 0", ABOVE_ZERO)

    def restore(self, tree: Tree, state: State) -> "HybridLearner":
        return HybridLearner(self, tree, state)


class HybridLearner(HistoryLearner[Hybrid]):
    basis = "its cluster in the nearest situation"

    def __init__(self, policy: Hybrid, tree: Tree, state: State) -> None:
        super().__init__(policy, tree, state)
        self.spread = policy.epsilon * (1 - policy.similar)
        self.kin = policy.epsilon * policy.similar / (1 - self.spread)

    def judge(self, contexts: Floats) -> tuple[Doubles, Doubles]:
        nearest = np.zeros(len(contexts), np.int32)
        _place(self._situations, self._stored, scaled(self.scaling, contexts), np.inf, nearest)
        scores = smoothed(self._totals[nearest], self._tries[nearest], self.mean, self.policy.prior)
        return scores, scores

    def _clear(self, width: int) -> None:
        self._situations, self._stored = np.zeros((MOST_SITUATIONS, width), np.float32), 0
        self._tries, self._totals = np.zeros((2, MOST_SITUATIONS, self.arms.size))

    def _absorb(self, points: Floats, items: Ints, payoffs: Doubles) -> None:
        nearest, arms = np.zeros(len(points), np.int32), self.arms.of(items)
        reach = self.policy.radius**2 * points.shape[1]
        self._stored = _place(self._situations, self._stored, points, reach, nearest)
        known = arms != NO_NODE
        np.add.at(self._tries, (nearest[known], arms[known]), 1.0)
        np.add.at(self._totals, (nearest[known], arms[known]), payoffs[known])


@kernel
def _place(situations: Floats, stored: int, points: Floats, reach: float, nearest: Ints) -> int:
    """Find each point's situation, storing it as one if its squared distance to all is over `reach`."""
    for row in range(len(points)):
        least = np.inf
        for situation in range(stored):
            distance = 0.0
            for column in range(points.shape[1]):
                distance += (situations[situation, column] - points[row, column]) ** 2
            if distance < least:
                least, nearest[row] = distance, situation
        if least > reach and stored < len(situations):
            for column in range(points.shape[1]):
                situations[stored, column] = points[row, column]
            nearest[row], stored = stored, stored + 1
    return stored
