"""Read the log and apply it, a little at a time, so that requests are answered in between."""

import asyncio
import logging
import math
import time
from collections.abc import Sequence

from bandwood.service import snapshots
from bandwood.service.records import Record
from bandwood.service.replica import QUICK, Shared
from bandwood.service.stores import Store
from bandwood.service.stores.base import PAGE

log = logging.getLogger("bandwood")

SLICE = 16  # records
# A request takes several turns of the event loop, and should not meet a slice in each.
PAUSE = 0.001
PER_REQUEST = 4  # more records than a request adds, so that the learner gains on them
EASY_LAG = 0.15  # seconds; beyond it there are no pauses
LONG_LAG = 0.7  # at each multiple of it the slices double, as other replicas may be the busy ones


class Follower:
    def __init__(self, store: Store, shared: Shared) -> None:
        self._store, self._shared = store, shared
        self._following = asyncio.Lock()
        self._current_at = 0.0  # everything logged before this time has been applied
        self.overdue_since = math.inf  # when the oldest open decision should have been learned
        self._slice, self._chosen = SLICE, 0  # the last slice, and the requests that had come by then
        self.is_serving = False
        self.refits = 0
        self.work = 0.0  # seconds spent on applying, which a restart would have to spend again

    @property
    def lag(self) -> float:
        return max(time.time() - min(self._current_at, self.overdue_since), 0.0)

    async def catch_up(self) -> None:
        """Apply all that the log holds now."""
        # A caller that is cancelled must not release the locks while a thread is changing the state.
        await asyncio.shield(self._catch_up())

    async def _catch_up(self) -> None:
        goal = None
        async with self._following:
            while goal is None or self._shared.replica.position < goal:
                replica, asked = self._shared.replica, time.time()
                page = await asyncio.to_thread(self._store.read, replica.position)
                if page.anchor != replica.anchor:
                    await self._start_again()
                    goal = None
                    continue
                await self._apply(page.records)
                goal = page.head if goal is None else goal
                self._current_at = asked if replica.position == page.head else replica.anchor

    def _pace(self) -> tuple[int, float]:
        """How many records to apply at once, and the pause after. Requests must not starve the learning."""
        if not self.is_serving:
            return PAGE, 0.0
        lag, requests, self._chosen = self.lag, self._shared.chosen - self._chosen, self._shared.chosen
        # It grows by steps, or the requests that came during a refit would call for one huge slice.
        self._slice = max(min(PER_REQUEST * requests, self._slice + 2 * SLICE), SLICE)
        if lag < EASY_LAG:
            return SLICE, PAUSE
        return self._slice << min(int(lag / LONG_LAG), 8), 0.0

    async def _start_again(self) -> None:
        log.warning("The log was trimmed past this replica, or restored from a backup. Loading a snapshot.")
        replica = await asyncio.to_thread(snapshots.restore, self._store)
        async with self._shared.still, self._shared.whole:
            self._shared.replica = replica

    async def _apply(self, records: Sequence[Record]) -> None:
        replica, done = self._shared.replica, 0
        while done < len(records):
            most, pause = self._pace()
            async with self._shared.still:
                started = time.perf_counter()
                await self._refit_if_due()
                if not isinstance(records[done], QUICK):
                    async with self._shared.whole:
                        done += await asyncio.to_thread(replica.apply, records[done : done + 1])
                else:
                    done += replica.apply(records[done : done + most])
                await self._refit_if_due()
                self.work += time.perf_counter() - started
            await asyncio.sleep(pause)

    async def _refit_if_due(self) -> None:
        replica = self._shared.replica
        while replica.recommender.refit_due:
            replica.install(await asyncio.to_thread(replica.recommender.plan_refit))
            self.refits += 1
