"""Decisions that wait for their rewards, and a bounded memory of those that no longer do."""

import os
import secrets
from collections import OrderedDict
from itertools import islice
from typing import Any, Self

from msgspec import Struct

from bandwood.arrays import State
from bandwood.errors import UnknownDecision, brief

MAX_CLOSED = 100_000
MAX_RUNS = 100_000


class OpenDecision(Struct, frozen=True, array_like=True, gc=False):
    """Frozen, so that a copy of the state can share it."""

    time: float
    context: bytes  # flattened, as MessagePack
    items: tuple[str, ...]
    rewards: tuple[float | None, ...]


class Decisions:
    """The ids made here are a random run name and a count, so one number remembers all of a run's.

    Of the ids that came from elsewhere, the last MAX_CLOSED to close are remembered.
    """

    def __init__(self) -> None:
        self.open: OrderedDict[str, OpenDecision] = OrderedDict()
        self._closed: OrderedDict[str, None] = OrderedDict()
        self._issued: dict[str, int] = {}
        self._run, self._process = "", -1

    def new_id(self) -> str:
        if self._process != os.getpid():  # a fork must not repeat its parent's ids
            self._run, self._process = secrets.token_hex(10), os.getpid()
            self._issued = dict(list(self._issued.items())[-MAX_RUNS:]) | {self._run: 0}
        self._issued[self._run] += 1
        return f"{self._run}-{self._issued[self._run]}"

    def knows(self, decision: str) -> bool:
        return decision in self.open or decision in self._closed or self._was_issued(decision)

    def find(self, decision: Any) -> OpenDecision | None:
        """The open decision with this id, or None if it has closed."""
        if not isinstance(decision, str):
            raise UnknownDecision(f"a decision's id is text, not {brief(decision)}; pass decision.id")
        found = self.open.get(decision)
        if found is None and not self.knows(decision):
            raise UnknownDecision(
                f"decision {brief(decision)} is unknown; use an id that this recommender gave"
            )
        return found

    def close(self, decision: str) -> None:
        del self.open[decision]
        if not self._was_issued(decision):
            self._closed[decision] = None
            if len(self._closed) > MAX_CLOSED:
                self._closed.popitem(last=False)

    def oldest(self, *, until: float, at_least: int, at_most: int | None) -> list[str]:
        """The decisions at the head of the queue that were made no later than `until`."""
        found: list[str] = []
        for decision, waiting in islice(self.open.items(), at_most):
            if waiting.time > until and len(found) >= at_least:
                break
            found.append(decision)
        return found

    def postpone(self, seconds: float) -> None:
        for decision, old in self.open.items():
            self.open[decision] = OpenDecision(old.time + seconds, old.context, old.items, old.rewards)

    def state(self) -> State:
        # The plain dict under an OrderedDict has the same order here, and is many times quicker to copy.
        return {
            "ids": list(dict.keys(self.open)),
            "open": list(dict.values(self.open)),
            "closed": list(dict.keys(self._closed)),
            "issued": dict(self._issued),
        }

    @classmethod
    def restore(cls, state: State) -> Self:
        decisions = cls()
        waiting = (each if isinstance(each, OpenDecision) else _from_list(*each) for each in state["open"])
        decisions.open = OrderedDict(zip(state["ids"], waiting, strict=True))
        decisions._closed, decisions._issued = OrderedDict.fromkeys(state["closed"]), dict(state["issued"])
        return decisions

    def _was_issued(self, decision: str) -> bool:
        run, _, number = decision.partition("-")
        if run not in self._issued or not (number.isascii() and number.isdigit() and len(number) < 20):
            return False
        return number[0] != "0" and int(number) <= self._issued[run]


def _from_list(time: float, context: bytes, items: list[str], rewards: list[float | None]) -> OpenDecision:
    return OpenDecision(time, context, tuple(items), tuple(rewards))
