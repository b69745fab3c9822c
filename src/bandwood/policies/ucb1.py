"""UCB1 (Auer, Cesa-Bianchi and Fischer 2002). It ignores the context."""

import copy
import math
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from bandwood.arrays import Doubles, Floats, Ints, State, grown
from bandwood.catalog.tree import NO_NODE, Tree
from bandwood.policies.arm_learner import ArmLearner, ArmPolicy, carried
from bandwood.policies.protocol import NEVER

UNTRIED = 1e300  # a rank above any bound
# Payoffs are counted in these steps. Their sums are then exact, and so the same in any order.
STEP = 2.0**-24


@dataclass(frozen=True, kw_only=True)
class UCB1(ArmPolicy):
    """Tries every arm, then picks the highest mean payoff plus `bonus` sqrt(ln(events) / tries)."""

    name: ClassVar[str] = "ucb1"

    bonus: float = math.sqrt(2)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check("bonus", "a number from 0 up", 0)

    def restore(self, tree: Tree, state: State) -> "UCB1Learner":
        return UCB1Learner(self, tree, state)


class UCB1Learner(ArmLearner[UCB1]):
    """Tries and total payoff are kept for each item, so that they outlast a change of arms."""

    basis = "its cluster"

    def __init__(self, policy: UCB1, tree: Tree, state: State) -> None:
        super().__init__(policy, tree, state)
        self._by_item: Doubles = np.array(state.get("by_item", np.zeros((0, 2))))
        self._regroup()

    @property
    def mean(self) -> float:
        tries, total = self._by_arm.sum(axis=0)
        return float(total / max(tries, 1))

    def judge(self, contexts: Floats) -> tuple[Doubles, Doubles]:
        tries, totals = self._by_arm.T
        means = np.where(tries > 0, totals / np.maximum(tries, 1), self.mean)
        bonuses = self.policy.bonus * np.sqrt(math.log(max(tries.sum(), 1)) / np.maximum(tries, 1))
        ranks = np.where(tries > 0, means + bonuses, UNTRIED)
        return np.tile(ranks, (len(contexts), 1)), np.tile(means, (len(contexts), 1))

    def learn(self, contexts: Floats, items: Ints, payoffs: Doubles, positions: Ints) -> None:
        counted = np.column_stack((np.ones(len(items)), np.rint(payoffs / STEP) * STEP))
        np.add.at(self._by_item, items, counted)
        self._add_to_arms(self.arms.of(items), counted)

    def forget(self, keep: int) -> None:
        """There are no contexts to erase."""

    def until_refit(self) -> int:
        return NEVER

    def refitted(self) -> Self:
        return copy.copy(self)

    def state(self) -> State:
        return super().state() | {"by_item": self._by_item[: len(self.tree.kind)]}

    def _regroup(self) -> None:
        self._by_item = grown(self._by_item, len(self.tree.kind))
        self._by_arm = np.zeros((self.arms.size, 2))
        self._add_to_arms(self.arms.of_item, self._by_item[: len(self.tree.kind)])

    def _renumber(self, moved: Ints) -> None:
        self._by_item = carried(self._by_item, moved, len(self.tree.kind))

    def _add_to_arms(self, arms: Ints, counted: Doubles) -> None:
        np.add.at(self._by_arm, arms[arms != NO_NODE], counted[arms != NO_NODE])
