"""LinUCB with a separate linear model for each arm (Li, Chu, Langford and Schapire 2010)."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from bandwood.arrays import Doubles, Floats, Ints, State
from bandwood.catalog.tree import NO_NODE, Tree
from bandwood.compiled import kernel, sum_kernel
from bandwood.context.scaling import scaled
from bandwood.policies.arm_learner import ArmPolicy
from bandwood.policies.history import HistoryLearner

# Each arm keeps a square matrix, so the columns of a wider context are added together to make this many.
MOST_COLUMNS = 64


@dataclass(frozen=True, kw_only=True)
class LinUCB(ArmPolicy):
    """Picks the arm whose ridge regression predicts most, plus `alpha` standard errors."""

    name: ClassVar[str] = "linucb"

    alpha: float = 0.3
    ridge: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check("alpha", "a number from 0 up", 0)
        self._check("ridge", "at least 0.000001", 1e-6)

    def restore(self, tree: Tree, state: State) -> "LinUCBLearner":
        return LinUCBLearner(self, tree, state)


class LinUCBLearner(HistoryLearner[LinUCB]):
    basis = "its cluster's linear model"

    def judge(self, contexts: Floats) -> tuple[Doubles, Doubles]:
        predicted, variances = np.zeros((2, len(contexts), self.arms.size))
        features = _features(scaled(self.scaling, contexts))
        _predict(self._weights, self._inverses, features, predicted, variances)
        return predicted + self.policy.alpha * np.sqrt(variances.clip(0)), predicted.clip(0, 1)

    def _clear(self, width: int) -> None:
        size = 1 + min(width, MOST_COLUMNS)
        self._weights = np.zeros((self.arms.size, size))
        self._inverses = np.tile(np.eye(size) / self.policy.ridge, (self.arms.size, 1, 1))

    def _absorb(self, points: Floats, items: Ints, payoffs: Doubles) -> None:
        _update(self._weights, self._inverses, _features(points), self.arms.of(items), payoffs)


@kernel
def _features(points: Floats) -> Doubles:
    """A constant, and the point shrunk to a length near 1."""
    width = points.shape[1]
    features = np.zeros((len(points), 1 + min(width, MOST_COLUMNS)))
    for row in range(len(points)):
        features[row, 0] = 1
        for column in range(width):
            features[row, 1 + column % MOST_COLUMNS] += points[row, column] / math.sqrt(width)
    return features


@kernel
def _predict(
    weights: Doubles, inverses: Doubles, features: Doubles, predicted: Doubles, variances: Doubles
) -> None:
    for arm in range(len(weights)):
        for row in range(len(features)):
            x = features[row]
            predicted[row, arm] = _dot(weights[arm], x)
            for column in range(len(x)):
                variances[row, arm] += x[column] * _dot(inverses[arm, column], x)


@kernel
def _update(weights: Doubles, inverses: Doubles, features: Doubles, arms: Ints, payoffs: Doubles) -> None:
    """Recursive least squares, by the Sherman-Morrison formula."""
    gain = np.empty(features.shape[1])
    for row in range(len(arms)):
        arm, x = arms[row], features[row]
        if arm == NO_NODE:
            continue
        for column in range(len(x)):
            gain[column] = _dot(inverses[arm, column], x)
        damping, error = 1 / (1 + _dot(gain, x)), payoffs[row] - _dot(weights[arm], x)
        for column in range(len(x)):
            weights[arm, column] += gain[column] * damping * error
            for other in range(len(x)):
                inverses[arm, column, other] -= gain[column] * damping * gain[other]


@sum_kernel
def _dot(left: Doubles, right: Doubles) -> float:
    total = 0.0
    for column in range(len(left)):
        total += left[column] * right[column]
    return total
