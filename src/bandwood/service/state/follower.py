"""Read the log and apply it, a little at a time, so that requests are answered in between.

Reading runs ahead of learning, so that an event counts at once even while the policy is being refitted.
"""

import asyncio
import copy
import logging
import math
import time
from collections import OrderedDict
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext, suppress

from bandwood.arrays import State
from bandwood.recommender import events
from bandwood.results import Receipt
from bandwood.service import pacing
from bandwood.service.state import snapshots, uploads
from bandwood.service.state.learning import Learning
from bandwood.service.state.replica import Replica
from bandwood.service.state.sharing import SharedReplica
from bandwood.service.stores import Store
from bandwood.service.stores.records import Record

log = logging.getLogger("bandwood")

SLICE = 0.001  # seconds of work between requests, while the replica keeps up
LONGEST_SLICE = 0.015
LONGEST_BACKLOG = 50_000  # decisions to learn, beyond which the log waits for them
LARGE_CATALOG = 10_000  # items; the log would wait over a tenth of a second for a larger tree to be rebuilt
ROUNDS_TO_CATCH_UP = 8
RECEIPTS_KEPT = 50_000
# Everything that finished before one of these must be learned before it.
ORDERED = events.CatalogEdit | events.SettingsChanged | events.UserForgotten | events.Expired


class Follower:
    def __init__(self, store: Store, replica: Replica) -> None:
        self.store, self.shared = store, SharedReplica(replica)
        self._reading, self.learning = asyncio.Lock(), Learning(self.shared)
        self._thread = ThreadPoolExecutor(1, "read")  # its own, so that no slow work is ahead of it
        self._editing = asyncio.Lock()  # held to change the catalog, and by a thread that reads it
        self._current_at = 0.0  # everything logged before this time has been applied
        self.overdue_since = math.inf  # when the oldest open decision should have been learned
        self.receipts: OrderedDict[int, Receipt] = OrderedDict()  # by position
        self._work, self._gives_way = 0.0, False

    @property
    def work(self) -> float:
        """Seconds spent on applying and learning, which a restart would spend again."""
        return self._work + self.learning.work

    @property
    def lag(self) -> float:
        engine = self.shared.replica.recommender.engine
        unlearned = engine.ledger.deadline(engine.trainer.backlog[0]) if engine.trainer.backlog else math.inf
        return max(time.time() - min(self._current_at, self.overdue_since, unlearned), 0.0)

    async def catch_up(self, goal: int | None = None) -> None:
        """Apply the log up to a position, or else all that it holds now."""
        # A caller that is cancelled must not release the locks while a thread is at work.
        await asyncio.shield(self._catch_up(goal))

    async def _catch_up(self, goal: int | None) -> None:
        async with self._reading:
            while goal is None or self.shared.replica.position < goal:
                replica, asked = self.shared.replica, time.time()
                page = await asyncio.wrap_future(self._thread.submit(self.store.read, replica.position))
                if page.anchor != replica.anchor:
                    log.warning("The log was trimmed past this replica, or restored. Loading a snapshot.")
                    await self._start_again()
                    goal = None
                    continue
                await self._apply(page.records)
                goal = page.head if goal is None else min(goal, page.head)
                self._current_at = asked if replica.position == page.head else replica.anchor

    async def _start_again(self) -> None:
        replica = await asyncio.to_thread(snapshots.restore, self.store)
        async with self.learning.lock, self.shared.changing():
            self.shared.replica = replica

    async def reload(self) -> None:
        """Change to the newest snapshot, brought up to the end of the log, so that no list goes back."""
        # On the loop, it takes turns with requests. In a thread it would fight them for the GIL.
        second = Follower(self.store, await pacing.in_background(snapshots.restore, self.store))
        for round_ in range(ROUNDS_TO_CATCH_UP):  # each takes what came during the one before
            second._gives_way = round_ < ROUNDS_TO_CATCH_UP // 2  # in heavy traffic it would not gain on it
            await second.catch_up()
            await second.learning.finish()
        async with self._reading, self.learning.lock:  # the log waits, so the rest is learned later
            await second.catch_up()
            async with self.shared.changing():
                for position in range(self.shared.replica.position, second.shared.replica.position):
                    if receipt := second.receipts.get(position + 1):
                        self._keep_receipt(position + 1, receipt)
                self.shared.replica = second.shared.replica
        self.learning.wanted.set()

    async def settle(self) -> None:
        """Apply all that the log holds now, and learn all that has finished."""
        await self.catch_up()
        async with self.settled():
            pass

    @asynccontextmanager
    async def prepared(self, edit: uploads.ItemsGiven, given: uploads.Uploads) -> AsyncIterator[None]:
        """Check an edit and do its slow part before the body logs it, so that the log need not wait."""
        replica = self.shared.replica
        async with self._editing:
            await self._prepare(edit, given)
        try:
            yield
        finally:
            replica.uploads.prepared.pop(edit.time, None)

    async def _prepare(self, edit: uploads.ItemsGiven, given: uploads.Uploads) -> None:
        replica = self.shared.replica
        prepared = await pacing.in_background(uploads.prepare, edit, given, replica.recommender.catalog)
        replica.uploads.prepared[edit.time] = prepared

    @asynccontextmanager
    async def settled(self) -> AsyncIterator[None]:
        """No record is applied meanwhile, and all that has finished is learned."""
        await self.learning.get_ahead()
        async with self._reading:
            await self.learning.finish()
            yield

    async def copied_state(self, *, settled: bool = False) -> tuple[State, bool]:
        """Also whether it is what the log gives, and so fit for a snapshot. Events wait only for a moment."""
        memory = await asyncio.to_thread(self.shared.replica.memory)

        def freeze() -> tuple[Callable[[], State], bool]:
            replica = self.shared.replica
            return replica.frozen(memory), not (replica.outdated_at or replica.serves_only)

        async def copied() -> tuple[State, bool]:
            async with AsyncExitStack() as held:
                async with self.settled() if settled else nullcontext():
                    await held.enter_async_context(self._editing)
                    finish, is_exact = await self.shared.read(freeze)
                return await pacing.in_background(finish), is_exact

        return await asyncio.shield(copied())

    async def _apply(self, records: list[Record]) -> None:
        pending, rested = records[::-1], time.perf_counter()
        while pending:
            if isinstance(pending[-1], ORDERED):
                with pacing.hurrying():
                    await self._apply_in_order(pending.pop())
                rested = time.perf_counter()
                continue
            async with self.shared.changing():
                replica, started = self.shared.replica, time.perf_counter()
                others_took = 0.0 if self._gives_way else started - rested
                budget = min(max(others_took, SLICE), LONGEST_SLICE)
                while pending and not isinstance(pending[-1], ORDERED):
                    if receipt := replica.apply(pending.pop()):
                        self._keep_receipt(replica.position, receipt)
                    if time.perf_counter() > started + budget:
                        break
                self._work += time.perf_counter() - started
            self.learning.wanted.set()
            rested = time.perf_counter()
            if pending:
                await asyncio.sleep(pacing.rest_due(started) if self._gives_way else 0)
        if len(self.shared.replica.recommender.engine.trainer.backlog) > LONGEST_BACKLOG:
            await self.learning.finish()

    async def _apply_in_order(self, record: Record) -> None:
        replica = self.shared.replica
        await self.learning.finish()
        async with self._editing:
            started = time.perf_counter()
            if isinstance(record, uploads.ItemsGiven) and record.time not in replica.uploads.prepared:
                with suppress(Exception):  # applying it reports the fault
                    await self._prepare(record, replica.uploads)
            model = replica.recommender.model
            learner = model.learner
            if isinstance(record, events.Expired):  # a copy does the slow part, while the original serves
                learner = copy.copy(learner)
                await self.shared.read(learner.forget, max(model.events_learned - record.learned, 0))
            async with self.shared.changing():
                model.learner = learner
                replica.apply(record)
                if model.catalog.stale and len(model.catalog) > LARGE_CATALOG:
                    replica.keep_tree()
            self._work += time.perf_counter() - started
        await self.learning.finish()  # a small tree is rebuilt here, and no record may overtake that

    def _keep_receipt(self, position: int, receipt: Receipt) -> None:
        self.receipts[position] = receipt
        if len(self.receipts) > RECEIPTS_KEPT:
            self.receipts.popitem(last=False)
