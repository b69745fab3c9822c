"""A running replica: what it can be asked, and the tasks that keep it going."""

import asyncio
import logging
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import cast

from bandwood.observations import Observations
from bandwood.recommender import events
from bandwood.recommender.request import Request
from bandwood.service.choosing import Chooser
from bandwood.service.committer import Committer
from bandwood.service.follower import Follower
from bandwood.service.metrics import Metrics
from bandwood.service.records import Record, decode_lines, encode
from bandwood.service.replica import Replica, Shared
from bandwood.service.settings import Settings
from bandwood.service.settlement import Settlement, Standing, Status
from bandwood.service.stores import Store, StoreUnavailable
from bandwood.service.upkeep import Upkeep

log = logging.getLogger("bandwood")

POLL_SECONDS = 0.01
IDLE_POLL_SECONDS = 0.05
MOST_EXPIRED_AT_ONCE = 1024


class Service:
    def __init__(self, store: Store, replica: Replica, settings: Settings) -> None:
        self.store, self.settings = store, settings
        self.shared, self.chooser, self.metrics = Shared(replica), Chooser(settings.holdout), Metrics()
        self.committer = Committer(store, self.shared, self.chooser, self.metrics)
        self.follower = Follower(store, self.shared)
        self._upkeep = Upkeep(store, self.shared, self.committer, self.follower, self.metrics, settings)
        self._changing = asyncio.Lock()
        self._stopping = asyncio.Event()
        self._has_finished_early = False
        self._watch()

    @property
    def replica(self) -> Replica:
        return self.shared.replica

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Caught up on entering. On leaving, a last snapshot makes the next start quick.

        If one of the tasks fails, so does the body: a server that has stopped learning must not look well.
        """
        try:
            async with asyncio.TaskGroup() as tasks:
                committing = tasks.create_task(self.committer.run())
                await self._resume()
                self.follower.is_serving = True
                repeating = [
                    tasks.create_task(self._repeat(step)) for step in (self._learn, self._upkeep.step)
                ]
                yield
                self._stopping.set()
                self._upkeep.stopping = True
                await asyncio.wait(repeating)
                committing.cancel()
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None
        with suppress(StoreUnavailable):
            await self.follower.catch_up()
            if await self._upkeep.unsaved() > 0:
                await self._upkeep.snapshot()

    async def recommend(self, request: Request, decision_id: str | None = None) -> events.Decided:
        return await self.committer.serve(self.chooser.ask(request, decision_id))

    async def reward(self, decision_id: str, item: str, value: float) -> Status:
        item = self.replica.recommender.model.product(item)
        status = await self.committer.settle(
            lambda batch: batch.reward(decision_id, item, value), decision_id
        )
        self.metrics.rewarded(status, 1)
        return status

    async def finish(self, decision_id: str, rewards: dict[str, float]) -> Status:
        rewards = {self.replica.recommender.model.product(item): value for item, value in rewards.items()}
        status = await self.committer.settle(lambda batch: batch.finish(decision_id, rewards), decision_id)
        self.metrics.rewarded(status, len(rewards))
        return status

    async def discard(self, decision_id: str) -> Status:
        return await self.committer.settle(lambda batch: batch.discard(decision_id), decision_id)

    async def decision(self, decision_id: str) -> Standing:
        # No id holds a NUL, and PostgreSQL cannot even look for one.
        history = [] if "\0" in decision_id else await asyncio.to_thread(self.store.about, [decision_id])
        return Settlement(history, self.replica.recommender.settings).find(decision_id)

    async def change(self, event: events.Event) -> None:
        """Check, log and apply a change of the catalog or the settings. Later requests here will see it."""
        async with self._changing:
            await self.follower.catch_up()
            async with self.shared.still:
                record = await asyncio.to_thread(self._checked, event)
            await self.committer.add(record)
            await self.follower.catch_up()

    async def observe(self, batch: Observations) -> None:
        await self.committer.add(events.Observed(batch, time.time()))
        await self.follower.catch_up()

    def _checked(self, event: events.Event) -> Record:
        """What is checked is the event as every replica will read it."""
        event.time = time.time()
        [record] = decode_lines(encode(event).decode())
        self.replica.recommender.engine.check(cast(events.Event, record))
        return record

    async def _resume(self) -> None:
        await self.committer.resume()
        await self.follower.catch_up()

    async def _learn(self) -> float:
        """Apply the log, and finish the decisions whose wait is over. Returns how many seconds to rest."""
        before = self.replica.position
        try:
            await (self._resume() if self.committer.failure else self.follower.catch_up())
            async with self.shared.whole:
                seen, overdue = self.replica.position, self._overdue()
            if overdue:
                await self.committer.expire(overdue, seen)
        except StoreUnavailable as failure:
            self.committer.note_failure(failure)
            return 0.5
        if len(overdue) == MOST_EXPIRED_AT_ONCE:
            return 0.0
        return POLL_SECONDS if overdue or seen > before else IDLE_POLL_SECONDS

    def _overdue(self) -> list[str]:
        ledger, now = self.replica.recommender.ledger, time.time()
        overdue = ledger.overdue(now, MOST_EXPIRED_AT_ONCE)
        if early := sum(ledger.deadline(decision) > now for decision in overdue):
            if not self._has_finished_early:
                self._has_finished_early = True
                log.warning("Too many decisions are open, so some finish early. Raise --max-pending.")
            self.metrics.finished_early.inc(early)
        self.follower.overdue_since = ledger.deadline(overdue[0]) if overdue else math.inf
        return [decision.id for decision in overdue]

    async def _repeat(self, step: Callable[[], Awaitable[float]]) -> None:
        while not self._stopping.is_set():
            rest = await step()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stopping.wait(), rest)

    def rewards_have_stopped(self) -> bool:
        return self.replica.tally.rewards_have_stopped(time.time(), self.replica.recommender.wait)

    def _watch(self) -> None:
        watch = self.metrics.watch
        watch(
            "replica_lag_seconds",
            "How far the model is behind the log and the wait.",
            lambda: self.follower.lag,
        )
        watch("log_position", "The last record that was applied.", lambda: self.replica.position)
        watch("open_decisions", "Decisions that still take rewards.", lambda: self.replica.open_decisions)
        watch(
            "events_learned",
            "Shown items that were learned.",
            lambda: self.replica.recommender.events_learned,
        )
        watch("refits", "Refits since this replica started.", lambda: self.follower.refits)
        watch("rewards_stopped", "1 if decisions go on but rewards have stopped.", self.rewards_have_stopped)
        watch("store_failing", "1 if the store cannot be used.", lambda: self.committer.failure is not None)
