"""Learn finished decisions in a thread, on a copy of the policy, which then takes the place of the original.

So requests read a policy that does not change, and never wait for learning. The thread spends most of its
time in one kernel, which holds no GIL.
"""

import asyncio
import time

from bandwood.recommender.open_decisions import OpenDecision
from bandwood.recommender.trainer import Refit, Trainer
from bandwood.service import pacing
from bandwood.service.state.replica import learn_some
from bandwood.service.state.sharing import SharedReplica

DECISIONS_AT_ONCE = 64  # the GIL is held while they are prepared for the kernel
SHORTEST_REST = 0.2  # seconds between copies,
RESTS_PER_COPY = 20  # or so many times as long as a copy takes


class Learning:
    def __init__(self, shared: SharedReplica) -> None:
        self._shared, self._thread = shared, pacing.background_threads("learn", 1)
        self.lock = asyncio.Lock()  # held while a copy learns, or a refit is planned
        self.wanted = asyncio.Event()
        self.refits = 0
        self.work = 0.0  # seconds, which a restart would spend again
        self._copying = 0.0  # seconds that the last copy took

    async def run(self) -> None:
        while True:
            await self.wanted.wait()
            self.wanted.clear()
            # A caller that is cancelled must not release the lock while the thread is at work.
            if await asyncio.shield(self._step()):
                self.wanted.set()
                await asyncio.sleep(max(RESTS_PER_COPY * self._copying, SHORTEST_REST))

    async def finish(self) -> None:
        """Learn the whole backlog, without rests. The log must stand still meanwhile."""
        with pacing.hurrying():
            while await self._step():
                pass

    async def get_ahead(self) -> None:
        """Wait out a refit while the log goes on, so that a `finish` soon after is short."""
        with pacing.hurrying():
            async with self.lock:
                pass

    async def _step(self) -> bool:
        """Whether there was anything to do."""
        async with self.lock:
            replica = self._shared.replica
            trainer = replica.recommender.engine.trainer
            if trainer.refit_due:
                refit = await pacing.in_background(self._plan_refit, trainer)
                async with self._shared.changing():
                    replica.recommender.engine.install(refit)
                self.refits += 1
            elif decisions := list(trainer.backlog):
                job = self._thread.submit(self._learn, trainer, decisions)
                copy, set_aside = await asyncio.wrap_future(job)
                async with self._shared.changing():
                    trainer.take_over(copy, len(decisions))
                    replica.set_aside += set_aside
            else:
                return False
        return True

    def _learn(self, trainer: Trainer, decisions: list[OpenDecision]) -> tuple[Trainer, int]:
        started, set_aside = time.thread_time(), 0
        copy = trainer.copy(decisions)
        self._copying = time.thread_time() - started
        while copy.backlog and not copy.refit_due:
            set_aside += learn_some(copy, DECISIONS_AT_ONCE)
        self.work += time.thread_time() - started - self._copying
        return copy, set_aside

    def _plan_refit(self, trainer: Trainer) -> Refit:
        started = time.thread_time()  # its rests do not count
        refit = trainer.plan_refit()
        self.work += time.thread_time() - started
        return refit
