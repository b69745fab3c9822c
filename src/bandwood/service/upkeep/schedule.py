"""Work in the background, one job at a time: snapshots, unlearning, erasure and retention."""

import asyncio
import logging
import random
import time

from bandwood.errors import BandwoodError
from bandwood.recommender.events import UserForgotten
from bandwood.service import pacing
from bandwood.service.metrics import Metrics
from bandwood.service.settings import ServiceSettings
from bandwood.service.state import Follower, snapshots
from bandwood.service.upkeep import unlearning
from bandwood.service.upkeep.adoption import Adopter
from bandwood.service.upkeep.sweep import sweep
from bandwood.service.upkeep.worker import Worker
from bandwood.service.writing.committer import Committer
from bandwood.storage import model_file

log = logging.getLogger("bandwood")

# A restart replays the log from the last snapshot, which should take no longer than this many seconds.
LONGEST_REPLAY = 4.0
LONGEST_BETWEEN_SWEEPS = 7200.0  # seconds
RETRY_SECONDS = 10.0


class Upkeep:
    def __init__(self, follower: Follower, committer: Committer, metrics: Metrics, settings: ServiceSettings):
        self._store, self._shared, self._follower = follower.store, follower.shared, follower
        self._committer, self._metrics, self._settings = committer, metrics, settings
        self._newest, self._work_then = self._shared.replica.position, 0.0
        self._next_snapshot = self._next_erasure = self._next_sweep = 0.0
        self._is_scrubbed = False
        self._adopter = Adopter(follower, settings.serve_only_above)
        self._working = asyncio.Lock()
        self.failure: Exception | None = None  # of the last step

    async def run(self) -> None:
        while True:
            try:
                await self._step()
                self.failure = None
            except Exception as failure:  # the log is sound, so requests can go on
                is_unexpected = not isinstance(failure, BandwoodError)
                log.error("Snapshots, unlearning and deletion must wait. %s", failure, exc_info=is_unexpected)
                self.failure = failure
                await asyncio.sleep(RETRY_SECONDS)
            await asyncio.sleep(random.uniform(0.25, 0.75))  # so that replicas do not act at the same moment

    async def _step(self) -> None:
        if self._shared.replica.outdated_at:
            async with Worker(self._store) as worker:
                await self.rebuild(worker)
        async with self._working:
            await self._adopter.step()
            if self._shared.replica.serves_only or self._shared.replica.outdated_at:
                return
            if time.monotonic() >= self._next_snapshot and await self._is_snapshot_due():
                await self.snapshot()
            if await self._is_sweep_due():
                await self._sweep()
        if not self._is_scrubbed:
            self._is_scrubbed = await asyncio.to_thread(self._store.scrub)

    async def snapshot(self) -> None:
        """Write one, unless the store has this state or a later one."""
        if await self._unsaved() <= 0:
            return
        started, work = time.monotonic(), self._follower.work
        state, is_exact = await self._follower.copied_state()
        if is_exact:
            position = state["notes"]["replica"]["position"]
            data = await pacing.in_background(model_file.to_bytes, state)
            await pacing.in_thread(snapshots.add_newest, self._store, position, data, self._settings.reach)
            self._newest, self._work_then = position, work
            self._next_snapshot = started + min(5 * (time.monotonic() - started), 600)  # for a large model
            self._metrics.snapshots.inc()

    async def _unsaved(self) -> int:
        """How many records this replica has applied beyond the newest snapshot, whoever wrote that."""
        kept = await asyncio.to_thread(snapshots.verified, self._store)
        if not kept:
            return self._settings.snapshot_every
        if kept[0].position > self._newest:
            self._newest, self._work_then = kept[0].position, self._follower.work
        return self._shared.replica.position - kept[0].position

    async def _is_snapshot_due(self) -> bool:
        is_long = await self._unsaved() >= self._settings.snapshot_every
        return is_long or self._follower.work - self._work_then > LONGEST_REPLAY

    async def rebuild(self, worker: Worker) -> None:
        """If the state is outdated, change to a model that was rebuilt, here or by another replica."""
        async with self._working:
            while position := self._shared.replica.outdated_at:
                kept = await asyncio.to_thread(snapshots.verified, self._store)
                if kept and kept[0].position >= position:
                    await self._follower.reload()
                    log.info("Changed to the model that was rebuilt for log position %d.", position)
                elif await asyncio.to_thread(self._store.is_free):
                    await worker.run(unlearning.rebuild, position, self._settings.reach)
                else:
                    await asyncio.sleep(0.25)

    async def _is_sweep_due(self) -> bool:
        retention, now = self._settings.retention, time.monotonic()
        if now < self._next_sweep:
            return False
        age = time.time() - self._shared.replica.expired_at
        is_due = retention is not None and age > min(retention / 10, LONGEST_BETWEEN_SWEEPS)
        if not is_due and now >= self._next_erasure:
            is_due = any(await asyncio.to_thread(self._store.find, UserForgotten))
        return is_due and await asyncio.to_thread(self._store.is_free)

    async def _sweep(self) -> None:
        started, retention = time.monotonic(), self._settings.retention
        self._next_sweep = started + 6 * RETRY_SECONDS  # if this one fails
        await self._follower.catch_up()
        await self.snapshot()
        model, cutoff = self._shared.replica.recommender, retention and time.time() - retention
        async with Worker(self._store) as worker:
            expired = await worker.run(sweep, cutoff, model.wait, model.events_learned)
        if expired:
            expired.time = time.time()
            await self._follower.catch_up(await self._committer.add(expired))
        # A sweep reads the whole log, so erasures that come soon after one share the next.
        self._next_erasure = started + min(5 * (time.monotonic() - started), LONGEST_BETWEEN_SWEEPS)
        self._next_sweep, self._is_scrubbed = 0.0, False
