"""What OLCR and the baselines have in common: they rank the arms, and show a random item of the best."""

import copy
import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Integral, Real
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np

from bandwood.arrays import Doubles, Floats, Ints, State, grown
from bandwood.catalog.allowed import Allowed
from bandwood.catalog.tree import NO_NODE, Tree
from bandwood.errors import BandwoodError
from bandwood.policies.arms import deepest_layer, group_arms, joined, layer_arms, ranked_menu
from bandwood.policies.menu import Menu

# Contexts are ranked a few at a time, so that the tables made for them have about this many cells.
CELLS = 2**17


@dataclass(frozen=True, kw_only=True)
class ArmPolicy:
    """The arms are the layer of the tree at `depth`, or the lists of item ids in `partition`.

    The items that a partition leaves out form one more arm. With neither setting, the arms are the deepest
    layer that has no more than `most_arms` clusters.
    """

    branching: ClassVar[int] = 2
    most_arms: ClassVar[int] = 2048

    depth: int | None = None
    partition: Sequence[Sequence[str]] | None = None

    def __post_init__(self) -> None:
        if self.depth is not None:
            self._check("depth", "a whole number from 0 up", 0, kind=Integral)
        if self.partition is not None:
            if self.depth is not None:
                raise BandwoodError("Both depth and partition set the clusters; give only one of them")
            object.__setattr__(self, "partition", _checked_partition(self.partition))

    def start(self: Any, tree: Tree, seed: int) -> Any:
        return self.restore(tree, {})

    def _check(self, name: str, meaning: str, low: float, high: float = 1e12, *, kind: Any = Real) -> None:
        """Refuse a setting that is not from `low` to `high`, and store it as a plain number."""
        value = getattr(self, name)
        if isinstance(value, bool) or not isinstance(value, kind) or not low <= value <= high:
            raise BandwoodError(f"{type(self).__name__}'s {name} is {value!r}; it must be {meaning}")
        object.__setattr__(self, name, int(value) if kind is Integral else float(value))


ABOVE_ZERO, BELOW_ONE = 1e-12, math.nextafter(1, 0)
Settings = TypeVar("Settings", bound=ArmPolicy)


class ArmLearner(ABC, Generic[Settings]):
    """A subclass says how arms are ranked, and what it has to work out again when they change."""

    basis: ClassVar[str]  # what an arm's score rests on, as `explain` names it
    kin = spread = 0.0  # see `ranked_menu`

    def __init__(self, policy: Settings, tree: Tree, state: State) -> None:
        self.policy = policy
        self._groups: Ints | None = state.get("groups")  # by node: 1 + its list in the partition, or 0
        self._set_tree(tree)

    @property
    @abstractmethod
    def mean(self) -> float:
        """The mean payoff of all items."""

    @abstractmethod
    def judge(self, contexts: Floats) -> tuple[Doubles, Doubles]:
        """The rank and the expected payoff of each arm in each context."""

    @abstractmethod
    def _regroup(self) -> None:
        """Take up new arms, in new arrays: a predecessor may still use the old ones."""

    @abstractmethod
    def _renumber(self, moved: Ints) -> None:
        """Take up the items' new numbers, likewise."""

    def menu(self, contexts: Floats, allowed: Allowed) -> Menu:
        judged = (self.judge(contexts[rows]) for rows in self._chunks(len(contexts)))
        listed = partial(ranked_menu, self.tree, allowed, self.arms, kin=self.kin, spread=self.spread)
        return joined([listed(ranks, scores) for ranks, scores in judged])

    def expect(self, contexts: Floats, items: Ints) -> Doubles:
        expected, arms = np.full(len(items), self.mean), self.arms.of(items)
        for rows in self._chunks(len(items)):
            known = np.flatnonzero(arms[rows] != NO_NODE)
            expected[rows][known] = self.judge(contexts[rows])[1][known, arms[rows][known]]
        return expected

    def explain(self, context: Floats, item: int) -> dict[str, float]:
        expected = float(self.expect(context, np.array([item], np.int32))[0])
        return {"all items": self.mean, self.basis: expected - self.mean}

    def locate(self, leaf: Mapping[str, int]) -> None:
        """Find the items that the partition names. They must all be in the catalog at the start."""
        if self.policy.partition is None:
            return
        groups = _resized(self._groups, len(self.tree.kind))
        for group, ids in enumerate(self.policy.partition, start=1):
            if self._groups is None and (unknown := [item for item in ids if item not in leaf]):
                raise BandwoodError(
                    f"The partition names {unknown[0]!r}; it may name only the catalog's items"
                )
            groups[[leaf[item] for item in ids if item in leaf]] = group
        self._groups = groups
        self.follow(self.tree, groups[:0])

    def follow(self, tree: Tree, changed: Ints) -> None:
        before = self.arms
        self._set_tree(tree)
        if not (np.array_equal(before.of_item, self.arms.of_item) and before.size == self.arms.size):
            self._regroup()

    def regrown(self, tree: Tree, moved: Ints) -> Self:
        successor = copy.copy(self)
        if self._groups is not None:
            successor._groups = carried(self._groups, moved, len(tree.kind))
        successor._set_tree(tree)
        successor._renumber(moved)
        successor._regroup()
        return successor

    def state(self) -> State:
        return {} if self._groups is None else {"groups": self._groups}

    def _set_tree(self, tree: Tree) -> None:
        self.tree, depth = tree, self.policy.depth
        if self.policy.partition is not None:
            self.arms = group_arms(tree, _resized(self._groups, len(tree.kind)))
        else:
            depth = deepest_layer(tree, self.policy.most_arms) if depth is None else depth
            self.arms = layer_arms(tree, depth)

    def _cells_per_context(self) -> int:
        return len(self.arms.nodes)

    def _chunks(self, rows: int) -> Iterator[slice]:
        step = CELLS // (self._cells_per_context() + 1) + 1
        return (slice(start, start + step) for start in range(0, max(rows, 1), step))


def carried(values: np.ndarray, moved: Ints, length: int) -> np.ndarray:
    """Values by node, under the nodes' new numbers; 0 for new nodes."""
    old = np.flatnonzero(moved[: len(values)] != NO_NODE)
    result = np.zeros((length, *values.shape[1:]), values.dtype)
    result[moved[old]] = values[old]
    return result


def _resized(groups: Ints | None, length: int) -> Ints:
    return np.zeros(length, np.int32) if groups is None else grown(groups, length)[:length].copy()


def _checked_partition(partition: object) -> tuple[tuple[str, ...], ...]:
    def listed(values: object) -> list[Any]:
        if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
            raise BandwoodError('A partition is a list of lists of item ids, such as [["a", "b"], ["c"]]')
        return sorted(values, key=str) if isinstance(values, set | frozenset) else list(values)

    clusters = tuple(tuple(map(str, listed(ids))) for ids in listed(partition))
    for item, times in Counter(item for ids in clusters for item in ids).most_common(1):
        if times > 1:
            raise BandwoodError(f"The partition names {item!r} {times} times; put each item in one cluster")
    return clusters
