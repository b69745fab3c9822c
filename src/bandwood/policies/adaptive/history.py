"""The latest events as they came, which refits work from."""

from dataclasses import dataclass, field

import numpy as np

from bandwood.arrays import Doubles, Floats, Ints, State, grown
from bandwood.policies.adaptive.update import Events

CAPACITY = 65_536


@dataclass
class Recent:
    """A ring in which event n has row n % CAPACITY. It holds the events from `first` up to `end`."""

    contexts: Floats = field(default_factory=lambda: np.zeros((0, 0), np.float32))
    items: Ints = field(default_factory=lambda: np.zeros(0, np.int32))
    slots: Ints = field(default_factory=lambda: np.zeros(0, np.int32))
    outcomes: Doubles = field(default_factory=lambda: np.zeros((0, 5)))
    first: int = 0
    end: int = 0

    def append(self, contexts: Floats, events: Events) -> None:
        wider = contexts.shape[1] - self.contexts.shape[1]
        if wider > 0:
            self.contexts = np.pad(self.contexts, ((0, 0), (0, wider)), constant_values=np.nan)
        end = self.end + len(contexts)
        if len(self.items) < min(end, CAPACITY):
            self.contexts = grown(self.contexts, min(end, CAPACITY), np.nan)[:CAPACITY]
            self.items, self.slots, self.outcomes = (
                grown(part, len(self.contexts))[:CAPACITY] for part in self._parts()
            )
        done = 0
        while done < len(contexts):
            start = (self.end + done) % CAPACITY
            count = min(len(contexts) - done, CAPACITY - start)
            rows, given = slice(start, start + count), slice(done, done + count)
            self.contexts[rows, : contexts.shape[1]] = contexts[given]
            self.items[rows], self.slots[rows], self.outcomes[rows] = (part[given] for part in events)
            done += count
        self.first, self.end = max(self.first, end - CAPACITY), end

    def events(self) -> tuple[Floats, Events]:
        """Copies, oldest first."""
        rows = self._rows()
        return self.contexts[rows], Events(self.items[rows], self.slots[rows], self.outcomes[rows])

    def erase(self, before: int) -> None:
        self.contexts[self._rows()[: max(before - self.first, 0)]] = np.nan
        self.first = max(self.first, before)

    def state(self) -> State:
        contexts, events = self.events()
        return {"contexts": contexts, "first": self.first} | events._asdict()

    @classmethod
    def restore(cls, state: State) -> "Recent":
        recent = cls(first=state["first"], end=state["first"])
        outcomes = np.pad(state["outcomes"], ((0, 0), (0, 5 - state["outcomes"].shape[1])))
        recent.append(state["contexts"], Events(state["items"], state["slots"], outcomes))
        return recent

    def _rows(self) -> Ints:
        return (np.arange(self.first, self.end) % CAPACITY).astype(np.int32)

    def _parts(self) -> Events:
        return Events(self.items, self.slots, self.outcomes)
