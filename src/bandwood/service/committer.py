"""Group commit: the requests that arrive during one commit share the next."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

from bandwood.errors import BandwoodError
from bandwood.recommender.events import Decided
from bandwood.service.choosing import Ask, Chooser
from bandwood.service.metrics import Metrics
from bandwood.service.records import Record, Resumed
from bandwood.service.replica import Shared
from bandwood.service.settlement import Settlement
from bandwood.service.stores import Store, StoreUnavailable

Result = TypeVar("Result")
log = logging.getLogger("bandwood")

MOST_WAITING = 10_000
LARGEST_BATCH = 256


class Overloaded(BandwoodError):
    """The queue is full."""


@dataclass(slots=True)
class Job:
    settle: Callable[[Settlement], Any]
    answer: asyncio.Future[Any]
    about: str | None = None  # the decision whose history it needs


class Committer:
    """No caller hears a result before the records behind it are durable."""

    def __init__(self, store: Store, shared: Shared, chooser: Chooser, metrics: Metrics) -> None:
        self._store, self._shared, self._chooser, self._metrics = store, shared, chooser, metrics
        self._waiting: deque[Job] = deque()
        self._asking: list[tuple[Ask, Job]] = []
        self._work, self._asked = asyncio.Event(), asyncio.Event()
        self._interrupted = True  # feedback could not be taken, and the log does not say so yet
        self._resumed_at = 0
        self.failure: StoreUnavailable | None = None  # why the store was last unusable, until a commit works

    async def serve(self, ask: Ask) -> Decided:
        self._check_room()
        job = Job(ask.settle, asyncio.Future(), ask.id if ask.may_be_retry else None)
        self._asking.append((ask, job))
        self._asked.set()
        served: Decided = await job.answer
        return served

    async def settle(self, how: Callable[[Settlement], Result], about: str) -> Result:
        self._check_room()
        job = Job(how, asyncio.Future(), about)
        self._waiting.append(job)
        self._work.set()
        result: Result = await job.answer
        return result

    async def expire(self, decisions: list[str], seen: int) -> None:
        """Finish decisions that were overdue at the position `seen`, unless they have ended since."""

        def settle(settlement: Settlement) -> None:
            # Otherwise they are owed the time of an outage.
            if not self._interrupted and seen >= self._resumed_at:
                ended = self._store.ended(decisions)
                settlement.expire(decision for decision in decisions if decision not in ended)

        await self._jump_queue(settle)

    async def add(self, record: Record) -> None:
        await self._jump_queue(lambda settlement: settlement.add(record))

    async def resume(self) -> None:
        """Commit now, if only to tell the log that the service is back."""
        await self._jump_queue(lambda _: None)

    def note_failure(self, failure: StoreUnavailable) -> None:
        if self.failure is None:
            log.error("%s", failure)
        self.failure, self._interrupted = failure, True

    async def run(self) -> None:
        await asyncio.gather(self._keep_choosing(), self._keep_committing())

    async def _keep_choosing(self) -> None:
        """The next batch is chosen while the disk is busy with the last."""
        while True:
            await self._asked.wait()
            async with self._shared.whole:
                batch, self._asking = self._asking[:LARGEST_BATCH], self._asking[LARGEST_BATCH:]
                self._chooser.choose([ask for ask, _ in batch], self._shared.replica)
            self._shared.chosen += len(batch)
            self._waiting.extend(job for _, job in batch)
            self._work.set()
            if self._asking:
                await asyncio.sleep(0)
            else:
                self._asked.clear()

    async def _keep_committing(self) -> None:
        with ThreadPoolExecutor(1, "commit") as thread:
            while True:
                await self._work.wait()
                await self._handle_batch(thread)
                if not self._waiting:
                    self._work.clear()

    def _check_room(self) -> None:
        if len(self._asking) + len(self._waiting) >= MOST_WAITING:
            raise Overloaded(f"{MOST_WAITING:,} requests are already waiting. Try again shortly.")

    async def _jump_queue(self, settle: Callable[[Settlement], None]) -> None:
        """The replica's own work goes on however full the queue is."""
        job = Job(settle, asyncio.Future())
        self._waiting.appendleft(job)
        self._work.set()
        await job.answer

    async def _handle_batch(self, thread: ThreadPoolExecutor) -> None:
        batch = [self._waiting.popleft() for _ in range(min(len(self._waiting), LARGEST_BATCH))]
        try:
            results = await asyncio.get_running_loop().run_in_executor(thread, self._commit, batch)
        except StoreUnavailable as failure:
            self.note_failure(failure)
            results = [StoreUnavailable("The store cannot be written just now. Try again shortly.")] * len(
                batch
            )
        for job, result in zip(batch, results, strict=True):
            if not job.answer.cancelled():
                (job.answer.set_exception if isinstance(result, Exception) else job.answer.set_result)(result)

    def _commit(self, batch: list[Job]) -> list[Any]:
        started, resuming = time.perf_counter(), self._interrupted
        with self._store.locked():
            history = self._store.about({job.about for job in batch if job.about})
            settlement = Settlement(history, self._shared.replica.recommender.settings, time.time())
            if resuming:
                settlement.add(Resumed(time.time()))
            results = [_attempt(job, settlement) for job in batch]
            if not settlement.added:
                return results
            head = self._store.append(settlement.added)
        if resuming:
            if self.failure:
                log.info("The store works again.")
            self._resumed_at, self._interrupted, self.failure = head, False, None
        self._metrics.decisions.inc(sum(type(record) is Decided for record in settlement.added))
        self._metrics.commits.observe(time.perf_counter() - started)
        return results


def _attempt(job: Job, settlement: Settlement) -> Any:
    """One request's fault is not the batch's."""
    try:
        return job.settle(settlement)
    except StoreUnavailable:
        raise
    except Exception as error:
        return error
