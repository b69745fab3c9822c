"""A running replica: what it can be asked, and the tasks that keep it going."""

import asyncio
import logging
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

import msgspec

from bandwood.errors import BandwoodError, brief
from bandwood.recommender import events
from bandwood.service.choosing import Chooser
from bandwood.service.committer import Committer
from bandwood.service.follower import Follower
from bandwood.service.ledger import Decision, Ledger, Status
from bandwood.service.metrics import Metrics
from bandwood.service.records import Changed, Request, Served, encode
from bandwood.service.replica import Replica, Shared, read_change
from bandwood.service.settings import Settings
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

    async def recommend(self, request: Request, decision_id: str | None = None) -> Served:
        return await self.committer.serve(self.chooser.ask(request, decision_id))

    async def reward(self, decision_id: str, item: str, value: float) -> Status:
        self._check_rewards({item: value})
        status = await self.committer.settle(
            lambda ledger: ledger.reward(decision_id, item, value), decision_id
        )
        self.metrics.rewarded(status, 1)
        return status

    async def finish(self, decision_id: str, rewards: dict[str, float]) -> Status:
        self._check_rewards(rewards)
        status = await self.committer.settle(lambda ledger: ledger.finish(decision_id, rewards), decision_id)
        self.metrics.rewarded(status, len(rewards))
        return status

    async def discard(self, decision_id: str) -> Status:
        return await self.committer.settle(lambda ledger: ledger.discard(decision_id), decision_id)

    async def decision(self, decision_id: str) -> Decision:
        # No id holds a NUL, and PostgreSQL cannot even look for one.
        history = [] if "\0" in decision_id else await asyncio.to_thread(self.store.about, [decision_id])
        return Ledger(history).find(decision_id)

    async def change(self, event: events.Event) -> None:
        """Check, log and apply a change of the catalog or the settings. Later requests here will see it."""
        async with self._changing:
            await self.follower.catch_up()
            async with self.shared.still:
                record = await asyncio.to_thread(self._checked, event)
            await self.committer.add(record)
            await self.follower.catch_up()

    def _check_rewards(self, rewards: dict[str, float]) -> None:
        low, high = self.replica.recommender.reward_range
        for item, value in rewards.items():
            if not low <= value <= high:
                raise BandwoodError(
                    f"The reward value for {brief(item)} is {value:.15g}, outside reward_range=({low:.15g}, "
                    f"{high:.15g}). Scale it, or start a new store with a wider --reward-range."
                )

    def _checked(self, event: events.Event) -> Changed:
        """What is checked is the event as every replica will read it."""
        record = Changed(time.time(), msgspec.Raw(encode(event)))
        event = read_change(record)
        if isinstance(event, events.ItemsAdded | events.ItemsSynced):
            # The recommender's own check would hold its lock, and so stop the event loop.
            self.replica.recommender.catalog.check(event.items, whole=isinstance(event, events.ItemsSynced))
        else:
            self.replica.recommender.check(event)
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
        recommender, now = self.replica.recommender, time.time()
        overdue = recommender.overdue(now, limit=MOST_EXPIRED_AT_ONCE)
        if len(recommender.decisions.open) > recommender.settings.max_pending:
            early = sum(recommender.decisions.open[each].time > now - recommender.wait for each in overdue)
            if early and not self._has_finished_early:
                self._has_finished_early = True
                log.warning("Too many decisions are open, so some finish early. Raise --max-pending.")
            self.metrics.finished_early.inc(early)
        oldest = recommender.decisions.open[overdue[0]].time if overdue else math.inf
        self.follower.overdue_since = oldest + recommender.wait
        return overdue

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
