"""The events that a contextual policy remembers, and a learner that is a function of them."""

import copy
from abc import abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar, Self

import numpy as np

from bandwood.arrays import Doubles, Floats, Ints, State, grown
from bandwood.catalog.tree import NO_NODE, Tree
from bandwood.context.scaling import Scaling, fit_scaling, scaled
from bandwood.policies.arm_learner import ArmLearner, Settings

FIRST_REFIT = 16
USUAL_GAP = 8192
SCALING_SAMPLE = 4096
COLUMNS = ("contexts", "items", "payoffs", "positions")


@dataclass
class EventHistory:
    """The arrays have room to spare: the first `count` rows are events."""

    contexts: Floats = field(default_factory=lambda: np.zeros((0, 0), np.float32))
    items: Ints = field(default_factory=lambda: np.zeros(0, np.int32))
    payoffs: Doubles = field(default_factory=lambda: np.zeros(0))
    positions: Ints = field(default_factory=lambda: np.zeros(0, np.int32))
    count: int = 0
    total: float = 0.0

    def append(self, contexts: Floats, items: Ints, payoffs: Doubles, positions: Ints) -> None:
        new, wider = slice(self.count, self.count + len(items)), contexts.shape[1] - self.contexts.shape[1]
        if wider > 0:
            self.contexts = np.pad(self.contexts, ((0, 0), (0, wider)), constant_values=np.nan)
        self.contexts = grown(self.contexts, new.stop, np.nan)
        self.items, self.payoffs = grown(self.items, new.stop), grown(self.payoffs, new.stop)
        self.positions = grown(self.positions, new.stop)
        self.contexts[new, : contexts.shape[1]] = contexts
        self.items[new], self.payoffs[new], self.positions[new] = items, payoffs, positions
        # A running sum rounds alike however the events are cut into batches.
        self.count, self.total = new.stop, float(np.concatenate(([self.total], payoffs)).cumsum()[-1])

    def events(self, first: int = 0) -> tuple[Floats, Ints, Doubles, Ints]:
        rows = slice(first, self.count)
        return self.contexts[rows], self.items[rows], self.payoffs[rows], self.positions[rows]

    def latest(self, count: int) -> "EventHistory":
        """A copy with no more than `count` events."""
        recent = EventHistory()
        recent.append(*self.events(max(self.count - count, 0)))
        return recent


class HistoryLearner(ArmLearner[Settings]):
    """Only the events and their scaling are saved. The rest is replayed from them whenever either changes."""

    memory: ClassVar[int] = 100_000  # older events are dropped at each refit

    def __init__(self, policy: Settings, tree: Tree, state: State) -> None:
        super().__init__(policy, tree, state)
        self.history, self._until_refit = EventHistory(), state.get("until_refit", FIRST_REFIT)
        self.scaling = fit_scaling(self.history.contexts)
        if "items" in state:
            self.history.append(*(state[name] for name in COLUMNS))
            self.scaling = Scaling(state["centre"], state["factor"])
        self._replay()

    @abstractmethod
    def _clear(self, width: int) -> None:
        """Start afresh, in new arrays, for points of this width."""

    @abstractmethod
    def _absorb(self, points: Floats, items: Ints, payoffs: Doubles) -> None:
        """Take in the history's latest events, whose scaled contexts are `points`."""

    @property
    def mean(self) -> float:
        return self.history.total / max(self.history.count, 1)

    def learn(self, contexts: Floats, items: Ints, payoffs: Doubles, positions: Ints) -> None:
        self.history.append(contexts, items, payoffs, positions)
        self._absorb(scaled(self.scaling, contexts), items, payoffs)
        self._until_refit -= len(items)

    def forget(self, keep: int) -> None:
        """Drop all but the latest events, and with them what they taught."""
        if keep < self.history.count:
            self.history = self.history.latest(keep)
            self._replay()

    def until_refit(self) -> int:
        return max(int(self._until_refit), 0)

    def refitted(self) -> Self:
        successor = copy.copy(self)
        successor.history = self.history.latest(self.memory)
        contexts, count = successor.history.events()[0], successor.history.count
        # The sample counts back from the latest event, so that it has the newest columns in it.
        successor.scaling = fit_scaling(contexts[:: -(count // SCALING_SAMPLE + 1)])
        # A refit replays every event, so the gap has to grow with them for the cost per event to stay level.
        successor._until_refit = max(FIRST_REFIT, min(count, USUAL_GAP), count // 8)
        successor._replay()
        return successor

    def state(self) -> State:
        events = dict(zip(COLUMNS, self.history.events(), strict=True))
        return super().state() | events | self.scaling._asdict() | {"until_refit": self._until_refit}

    def _regroup(self) -> None:
        self._replay()

    def _renumber(self, moved: Ints) -> None:
        self.history = self.history.latest(self.history.count)
        items = self.history.events()[1]
        items[:] = np.where(items == NO_NODE, NO_NODE, moved[items])

    def _replay(self) -> None:
        contexts, items, payoffs, _ = self.history.events()
        self._clear(len(self.scaling.centre))
        self._absorb(scaled(self.scaling, contexts), items, payoffs)


def smoothed(totals: Doubles, tries: Doubles, mean: float, prior: float) -> Doubles:
    """Mean payoffs, as if each arm had also paid the overall mean `prior` times."""
    return mean + (totals - tries * mean) / (tries + prior)
