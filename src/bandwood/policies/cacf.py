"""Context-aware collaborative filtering, adapted from Chen (2005) to anonymous visitors."""

from dataclasses import dataclass
from numbers import Integral
from typing import ClassVar

from bandwood.arrays import Doubles, Floats, State
from bandwood.catalog.tree import Tree
from bandwood.policies.arm_learner import ABOVE_ZERO, ArmPolicy
from bandwood.policies.history import smoothed
from bandwood.policies.neighbours import BallLearner

FALLOFF = 0.9


@dataclass(frozen=True, kw_only=True)
class CACF(ArmPolicy):
    """Picks the arm with the best payoffs among the nearest visits, weighted by similarity. Never explores.

    Each arm also counts as having paid the overall mean, with the weight `prior`.
    """

    name: ClassVar[str] = "cacf"

    neighbours: int = 1000
    prior: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check("neighbours", "a whole number from 1 up", 1, kind=Integral)
        self._check("prior", "a number above 0", ABOVE_ZERO)

    def restore(self, tree: Tree, state: State) -> "CACFLearner":
        return CACFLearner(self, tree, state)


class CACFLearner(BallLearner[CACF]):
    @property
    def ball_size(self) -> int:
        return self.policy.neighbours

    def judge(self, contexts: Floats) -> tuple[Doubles, Doubles]:
        weights, totals = self.tally(contexts, falloff=FALLOFF)
        scores = smoothed(totals, weights, self.mean, self.policy.prior)
        return scores, scores
