"""Work in the background: snapshots, and the deletion of what is past its retention."""

import asyncio
import logging
import random
import time

from bandwood.recommender.events import Expired
from bandwood.service import snapshots
from bandwood.service.committer import Committer
from bandwood.service.follower import Follower
from bandwood.service.metrics import Metrics
from bandwood.service.replica import Shared
from bandwood.service.settings import Settings
from bandwood.service.stores import Store, StoreUnavailable
from bandwood.storage import model_file

log = logging.getLogger("bandwood")

# A restart replays the log from the last snapshot, which should take no longer than this many seconds.
LONGEST_REPLAY = 4.0


class Upkeep:
    def __init__(
        self,
        store: Store,
        shared: Shared,
        committer: Committer,
        follower: Follower,
        metrics: Metrics,
        settings: Settings,
    ) -> None:
        self._store, self._shared, self._committer, self._follower = store, shared, committer, follower
        self._metrics, self._snapshot_every, self._retention = (
            metrics,
            settings.snapshot_every,
            settings.retention,
        )
        self._newest, self._work_then = shared.replica.position, 0.0
        self._next_sweep = 0.0
        self.stopping = False

    async def step(self) -> float:
        """Do what is due. Returns how many seconds to rest."""
        started = time.monotonic()
        try:
            if self._retention and started >= self._next_sweep:
                await self._sweep(self._retention)
                self._next_sweep = started + min(self._retention / 100, 3600)
            elif await self._snapshot_is_due():
                await self.snapshot()
        except StoreUnavailable as failure:
            log.warning("Snapshots and trimming must wait. %s", failure)
            return 10.0
        # A large model must not be written all the time, nor by all replicas at the same moment.
        return random.uniform(0.25, 0.75) + min(2 * (time.monotonic() - started), 60)

    async def unsaved(self) -> int:
        """How many records this replica has applied beyond the newest snapshot, whoever wrote that."""
        kept = await asyncio.to_thread(snapshots.verified, self._store)
        if not kept:
            return self._snapshot_every
        if kept[0].position > self._newest:
            self._newest, self._work_then = kept[0].position, self._follower.work
        return self._shared.replica.position - kept[0].position

    async def snapshot(self) -> None:
        async with self._shared.still:
            replica, work = self._shared.replica, self._follower.work
            position, state = replica.position, await asyncio.to_thread(replica.state)
        await asyncio.to_thread(lambda: snapshots.write(self._store, position, model_file.to_bytes(state)))
        self._newest, self._work_then = position, work
        self._metrics.snapshots.inc()

    async def _snapshot_is_due(self) -> bool:
        unsaved = await self.unsaved()
        is_slow_to_replay = self._follower.work - self._work_then > LONGEST_REPLAY
        return unsaved >= self._snapshot_every or (unsaved > 0 and is_slow_to_replay)

    async def _sweep(self, retention: float) -> None:
        """Old contexts are in three places: the log, the model, and the snapshots of the model."""
        cutoff = time.time() - retention
        await self._trim(cutoff)
        await self._forget(cutoff)
        kept = (await asyncio.to_thread(snapshots.verified, self._store))[: snapshots.KEPT]
        is_stale = not kept or kept[0].time < time.time() - min(retention / 200, 1800)
        if is_stale and (not kept or kept[-1].position < self._shared.replica.position):
            await self.snapshot()
        await asyncio.to_thread(self._store.scrub)

    async def _trim(self, cutoff: float) -> None:
        kept = await asyncio.to_thread(snapshots.verified, self._store)
        if len(kept) >= snapshots.KEPT:
            older = kept[snapshots.KEPT - 1].position
            while await asyncio.to_thread(self._store.trim, before=older, older_than=cutoff):
                # The first trim of a long log takes a while.
                if self.stopping:
                    return
                if await self._snapshot_is_due():
                    await self.snapshot()
            await asyncio.to_thread(snapshots.prune, self._store)

    async def _forget(self, cutoff: float) -> None:
        """The starting model's contexts count as being from the start of the log."""
        replica = self._shared.replica
        start = (await asyncio.to_thread(self._store.read, 0, 0)).anchor
        if start is not None and start > cutoff:
            return
        # By this decision, all that were made before the cutoff had been learned.
        first = await asyncio.to_thread(self._store.first_decision_since, cutoff + replica.recommender.wait)
        learned = first.learned if first else replica.recommender.events_learned
        if learned > replica.forgotten:
            await self._committer.add(Expired(learned, cutoff, time.time()))
            await self._follower.catch_up()
