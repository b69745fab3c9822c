"""The columns that all fields share. They are earned by recurring, and given back when idle and needed."""

import numpy as np

from bandwood.arrays import Floats
from bandwood.storage.schema.context import ColumnsState

MAX_WIDTH = 4096
IDLE_CONTEXTS = 2000  # without a value in it, after which a column may be given back


def price(width: int) -> int:
    """The sightings that it takes to widen the rows this far: 1 up to 181, 33 at 1,024, 513 at 4,096."""
    return 1 + width * width // 2**15


class Columns:
    def __init__(self) -> None:
        self.names: list[str] = []
        self.blank = np.zeros(0, np.float32)  # the row of an empty context
        self.contexts = 0  # learned so far
        self.revision = 0  # rises whenever a context may be encoded differently from before
        self.shortage = 0  # the columns that a field has earned and found no room for
        self.reused: list[int] = []  # columns with a new meaning, of which the policy has yet to hear
        self._free: list[int] = []
        self._uses, self._last_used = np.zeros((2, 0), np.int64)

    @property
    def taken(self) -> int:
        return len(self.names) - len(self._free)

    def add(self, names: list[str], blank: float) -> list[int]:
        """The new columns' numbers; none if there is no room for them all."""
        if self.taken + len(names) > MAX_WIDTH:
            self.shortage = max(self.shortage, self.taken + len(names) - MAX_WIDTH)
            return []
        reused, self._free = self._free[: len(names)], self._free[len(names) :]
        more = len(names) - len(reused)
        columns = [*reused, *range(len(self.names), len(self.names) + more)]
        self.names += [""] * more
        for column, name in zip(columns, names, strict=True):
            self.names[column] = name
        self.blank = np.pad(self.blank, (0, more))
        self._uses, self._last_used = np.pad([self._uses, self._last_used], ((0, 0), (0, more)))
        self.blank[columns], self._uses[columns], self._last_used[columns] = blank, 0, self.contexts
        self.reused += reused
        self.revision += 1
        return columns

    def note_use(self, row: Floats) -> None:
        used = (row != self.blank) & ~np.isnan(row)
        self._uses += used
        self._last_used[used] = self.contexts

    def least_used(self, count: int) -> set[int]:
        """So many idle columns, or none if there are fewer. Of a list's columns, the last go first."""
        is_idle = self._last_used < self.contexts - IDLE_CONTEXTS
        is_idle[self._free] = False
        idle = np.flatnonzero(is_idle)[::-1]
        chosen = idle[np.argsort(self._uses[idle], kind="stable")[:count]]
        return set(chosen.tolist()) if len(chosen) == count else set()

    def keep_only(self, owned: set[int]) -> None:
        self._free = [column for column in range(len(self.names)) if column not in owned]
        self.names = [name if column in owned else "(free)" for column, name in enumerate(self.names)]
        self.revision += 1

    def state(self) -> ColumnsState:
        return {
            "names": list(self.names),
            "blank": self.blank.copy(),
            "contexts": self.contexts,
            "free": list(self._free),
            "uses": self._uses.copy(),
            "last_used": self._last_used.copy(),
        }

    def restore(self, state: ColumnsState) -> None:
        self.names, self.blank, self.contexts = list(state["names"]), state["blank"], state["contexts"]
        self._free = list(state["free"])
        self._uses, self._last_used = state["uses"].copy(), state["last_used"].copy()
