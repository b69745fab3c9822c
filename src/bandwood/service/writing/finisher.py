"""Keep up with the log, and finish the decisions whose wait is over.

Replicas that each went by their own clock would disagree, so a finish too is a record in the log.
"""

import asyncio
import logging
import math
import time

from bandwood.recommender.open_decisions import OpenDecision
from bandwood.service.metrics import Metrics
from bandwood.service.state import Follower
from bandwood.service.stores import StoreUnavailable
from bandwood.service.writing.committer import Committer

log = logging.getLogger("bandwood")

POLL_SECONDS = 0.01
IDLE_POLL_SECONDS = 0.05
MOST_AT_ONCE = 512
LEFT_TO_LEADER = 1.0  # seconds; otherwise every replica would queue for the log to finish the same decisions


class Finisher:
    def __init__(self, follower: Follower, committer: Committer, metrics: Metrics) -> None:
        self._follower, self._committer, self._metrics = follower, committer, metrics
        self._shared, self._has_warned = follower.shared, False

    async def run(self) -> None:
        while True:
            before, overdue = self._shared.replica.position, []
            try:
                if self._committer.failure:
                    await self._committer.resume()
                await self._follower.catch_up()
                if overdue := self._overdue():
                    await self._committer.expire(overdue, self._shared.replica.position)
            except StoreUnavailable as failure:
                self._committer.note_failure(failure)
                await asyncio.sleep(0.5)
            if len(overdue) < MOST_AT_ONCE:
                is_busy = overdue or self._shared.replica.position > before
                await asyncio.sleep(POLL_SECONDS if is_busy else IDLE_POLL_SECONDS)

    async def flush(self) -> int:
        """Finish and learn every open decision now, and return how many there were."""
        await self._follower.catch_up()
        count = self._shared.replica.open_decisions
        for left in range(count, 0, -MOST_AT_ONCE):
            replica = self._shared.replica
            oldest = replica.recommender.ledger.overdue(math.inf, min(left, MOST_AT_ONCE))
            await self._committer.expire(oldest, replica.position)
            await self._follower.catch_up()
        await self._follower.settle()
        return count

    def _overdue(self) -> list[OpenDecision]:
        ledger, now = self._shared.replica.recommender.ledger, time.time()
        overdue = ledger.overdue(now - LEFT_TO_LEADER * self._shared.replica.serves_only, MOST_AT_ONCE)
        if overdue and ledger.deadline(overdue[-1]) > now:
            if not self._has_warned:
                self._has_warned = True
                log.warning("Too many decisions are open, so some finish early. Raise --max-pending.")
            self._metrics.finished_early.inc(sum(ledger.deadline(decision) > now for decision in overdue))
        self._follower.overdue_since = ledger.deadline(overdue[0]) if overdue else math.inf
        return overdue
