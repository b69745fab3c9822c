"""What every policy provides.

A policy sees arrays only. `contexts` is float32, one row each, unscaled, with NaN for a missing value.
Its columns keep their meaning and new ones are appended, so the width (which may be 0) can grow between
calls. Only when all 4,096 are taken may an idle column pass to another field; a learner that has a method
`clear_columns(columns)` is told first. `items` are leaves of the tree. Payoffs lie between 0 and 1, and
positions count from 0.
"""

from typing import ClassVar, Protocol, Self

from bandwood.arrays import Doubles, Floats, Ints, State
from bandwood.catalog.allowed import Allowed
from bandwood.catalog.tree import Tree
from bandwood.policies.menu import Menu

NEVER = 2**62


class Scorer(Protocol):
    """The side of a learner that only reads."""

    def menu(self, contexts: Floats, allowed: Allowed) -> Menu:
        """For each context, the items and clusters to draw from. Several threads may call this at once."""

    def expect(self, contexts: Floats, items: Ints) -> Doubles:
        """The expected payoff of each item in the first slot, in the context of the same row."""

    def explain(self, context: Floats, item: int) -> dict[str, float]:
        """Named parts that add up to the item's expected payoff. `context` has one row."""


class Learner(Scorer, Protocol):
    """What a policy has learned. Only `learn`, `follow` and `forget` change it.

    The service teaches a `copy.deepcopy` of it, which shares the tree, while the original serves.
    """

    def learn(self, contexts: Floats, items: Ints, payoffs: Doubles, positions: Ints) -> None:
        """Learn finished events, in order. The call may run past `until_refit` by one decision's events."""

    def follow(self, tree: Tree, changed: Ints) -> None:
        """Take up the edited tree. `changed` lists the items added, moved, removed or made (un)available."""

    def forget(self, keep: int) -> None:
        """Erase the kept contexts but for the latest `keep` events'. A shallow copy must stay as it was."""

    def until_refit(self) -> int:
        """How many more events may be learned before `refitted` is due: 0 for now, or NEVER."""

    def refitted(self) -> Self:
        """A successor with whatever is derived from data fitted anew. It may share arrays with this one."""

    def regrown(self, tree: Tree, moved: Ints) -> Self:
        """A successor for a rebuilt tree. `moved[old]` is a node's new number, or NO_NODE."""

    def state(self) -> State:
        """All that `Policy.restore` needs, the tree apart. It may share arrays with this learner."""


class Policy(Protocol):
    """A policy's settings: a frozen dataclass of JSON values."""

    name: ClassVar[str]
    branching: ClassVar[int]  # the number of children that it wants a learned split of the tree to have

    def start(self, tree: Tree, seed: int) -> Learner:
        """A learner that has seen nothing."""

    def restore(self, tree: Tree, state: State) -> Learner:
        """The learner that `state` was taken from."""
