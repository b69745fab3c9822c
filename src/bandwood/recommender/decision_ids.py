"""Make decisions' ids, and remember enough of them to tell a late reward from one for no decision."""

import os
import secrets
from collections import OrderedDict

MAX_CLOSED = 100_000
MAX_RUNS = 100_000


class DecisionIds:
    """The ids made here are a random run name and a count, so one number remembers all of a run's.

    Of the ids that came from elsewhere, the last `most_closed` to close are remembered.
    """

    def __init__(self) -> None:
        self.closed: OrderedDict[str, None] = OrderedDict()
        self.issued: dict[str, int] = {}
        self.most_closed = MAX_CLOSED
        self._run, self._process = "", -1

    def new(self) -> str:
        if self._process != os.getpid():  # a fork must not repeat its parent's ids
            self._run, self._process = secrets.token_hex(10), os.getpid()
            self.issued = dict(list(self.issued.items())[-MAX_RUNS:]) | {self._run: 0}
        self.issued[self._run] += 1
        return f"{self._run}-{self.issued[self._run]}"

    def close(self, decision: str) -> None:
        if self.most_closed and not self._was_issued(decision):
            self.closed[decision] = None
            if len(self.closed) > self.most_closed:
                self.closed.popitem(last=False)

    def __contains__(self, decision: str) -> bool:
        return decision in self.closed or self._was_issued(decision)

    def _was_issued(self, decision: str) -> bool:
        run, _, number = decision.partition("-")
        if run not in self.issued or not (number.isascii() and number.isdigit() and len(number) < 20):
            return False
        return number[0] != "0" and int(number) <= self.issued[run]
