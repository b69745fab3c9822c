"""Group commit: the requests that arrive during one commit share the next.

The event loop chooses for all the requests that it has read, and hands them to the thread that commits. So
the next batch is chosen while the disk is busy.
"""

import asyncio
import logging
import math
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar

from bandwood.errors import BandwoodError
from bandwood.recommender.events import Decided
from bandwood.recommender.open_decisions import OpenDecision
from bandwood.service.metrics import Metrics
from bandwood.service.state import Follower
from bandwood.service.stores import StoreUnavailable
from bandwood.service.stores.records import OPENS, Record, Resumed
from bandwood.service.writing.choosing import Ask, Chooser
from bandwood.service.writing.settlement import Settlement

T = TypeVar("T")
log = logging.getLogger("bandwood")

MOST_WAITING = 10_000
LARGEST_BATCH = 256
LONGEST_COMMIT = 5.0  # seconds


class Overloaded(BandwoodError):
    """The queue is full."""


@dataclass(slots=True)
class Job:
    settle: Callable[[Settlement], Any]
    about: str | None = None  # the decision whose history it needs
    ask: Ask | None = None  # the list that must be chosen first
    answer: asyncio.Future[Any] = field(default_factory=asyncio.Future)
    start: int = 0  # the position after which its batch was appended


class _Queue(deque[Job]):
    """Once it is woken, hands what it holds to `handle` in batches. Any thread may use it."""

    def __init__(self, thread: Executor, handle: Callable[[list[Job]], None]) -> None:
        self._thread, self._handle, self._is_awake = thread, handle, False

    def wake(self) -> None:
        if not self._is_awake:
            self._is_awake = True
            self._thread.submit(self._handle_batch)

    def take(self, most: int) -> list[Job]:
        taken: list[Job] = []
        with suppress(IndexError):
            while len(taken) < most:
                taken.append(self.popleft())
        return taken

    def _handle_batch(self) -> None:
        self._is_awake = False
        if batch := self.take(LARGEST_BATCH):
            self._handle(batch)
        if self:
            self.wake()


class Committer:
    """No caller hears a result before the records behind it are durable."""

    def __init__(self, follower: Follower, chooser: Chooser, metrics: Metrics) -> None:
        self._store, self._shared = follower.store, follower.shared
        self._chooser, self._metrics = chooser, metrics
        self._asking: list[Job] = []
        self._waiting = _Queue(ThreadPoolExecutor(1, "commit"), self._commit)
        self._committing: list[Job] = []
        self._deadline = math.inf  # of the commit in progress
        self._interrupted = True  # feedback could not be taken, and the log does not say so yet
        self._resumed_at = math.inf  # a position from which the log does say so
        self.failure: StoreUnavailable | None = None  # why the store was last unusable, until a commit works

    def serve(self, ask: Ask) -> asyncio.Future[Decided]:
        return self._queue(Job(lambda batch: batch.serve(ask), ask.id if ask.may_be_retry else None, ask))

    def settle(self, how: Callable[[Settlement], T], about: str) -> asyncio.Future[T]:
        return self._queue(Job(how, about))

    async def expire(self, decisions: list[OpenDecision], seen: int) -> None:
        """Finish decisions that were overdue at the position `seen`, unless they have ended since."""

        def settle(settlement: Settlement) -> None:
            # Otherwise they are owed the time of an outage.
            if not self._interrupted and seen >= self._resumed_at:
                ended = self._store.ended([decision.id for decision in decisions])
                settlement.expire(decision for decision in decisions if decision.id not in ended)

        await self._put_first(settle)

    async def add(self, *records: Record) -> int:
        """Append records together, and return the position of the last."""
        job = Job(lambda settlement: settlement.add(*records))
        rows: int = await self._queue(job)
        return job.start + rows

    async def resume(self) -> None:
        """Commit now, if only to tell the log that the service is back."""
        await self._put_first(lambda _: None)

    def note_failure(self, failure: StoreUnavailable) -> None:
        if self.failure is None:
            log.error("%s", failure)
        self.failure, self._interrupted = failure, True

    async def watch(self) -> None:
        """Refuse requests while a commit hangs.

        The commit is left to run: PostgreSQL reports a cancelled wait for a standby as a success.
        """
        while True:
            await asyncio.sleep(0.1)
            if time.monotonic() > self._deadline:
                complaint = f"A commit to {self._store.name} is taking over {LONGEST_COMMIT:g} seconds."
                self.note_failure(StoreUnavailable(complaint))
                refused = self._committing + self._waiting.take(MOST_WAITING)
                _answer(refused, [_unavailable()] * len(refused))

    def _queue(self, job: Job) -> asyncio.Future[Any]:
        """Feedback goes the same way as lists, to share their commit."""
        if time.monotonic() > self._deadline:
            raise _unavailable()
        if len(self._asking) + len(self._waiting) >= MOST_WAITING:
            raise Overloaded(f"{MOST_WAITING:,} requests are already waiting. Try again shortly.")
        self._asking.append(job)
        if len(self._asking) == 1:  # once the loop has read the others that have come
            job.answer.get_loop().call_soon(self._choose)
        return job.answer

    async def _put_first(self, how: Callable[[Settlement], None]) -> None:
        """The replica's own work comes first, however full the queue is."""
        self._waiting.appendleft(job := Job(how))
        self._waiting.wake()
        await job.answer

    def _choose(self) -> None:
        batch, self._asking = self._asking, []
        try:
            if asks := [job.ask for job in batch if job.ask]:
                self._chooser.choose(asks, self._shared.replica)
        except Exception:  # those with no choice are answered with an error
            log.exception("Choosing failed.")
        self._waiting.extend(batch)
        self._waiting.wake()

    def _commit(self, batch: list[Job]) -> None:
        self._committing, self._deadline = batch, time.monotonic() + LONGEST_COMMIT
        try:
            results = self._write(batch)
        except StoreUnavailable as failure:
            self.note_failure(failure)
            results = [_unavailable()] * len(batch)
        except Exception as error:
            self._interrupted, results = True, [error] * len(batch)
        self._committing, self._deadline = [], math.inf
        batch[0].answer.get_loop().call_soon_threadsafe(_answer, batch, results)

    def _write(self, batch: list[Job]) -> list[Any]:
        """Each job's result."""
        started = time.perf_counter()
        with self._store.locked():
            history = self._store.about({job.about for job in batch if job.about}, locked=True)
            settlement = Settlement(history, self._shared.replica.recommender.settings, time.time())
            if is_resuming := self._interrupted:
                self._resumed_at, self._interrupted = math.inf, False
                settlement.add(Resumed(time.time()))
            results = [_attempt(job, settlement) for job in batch]
            if not settlement.added:
                return results
            head = self._store.append(settlement.added)
        if is_resuming and not self._interrupted:
            if self.failure:
                log.info("The store works again.")
            self._resumed_at, self.failure = head, None
        for job in batch:
            job.start = head - len(settlement.added)
        self._metrics.decisions.inc(sum(row.step == OPENS for row in settlement.added))
        self._metrics.commits.observe(time.perf_counter() - started)
        return results


def _unavailable() -> StoreUnavailable:
    return StoreUnavailable("The store cannot be written just now. Try again shortly.")


def _answer(jobs: list[Job], results: list[Any]) -> None:
    for job, result in zip(jobs, results, strict=True):
        if not job.answer.done():
            (job.answer.set_exception if isinstance(result, Exception) else job.answer.set_result)(result)


def _attempt(job: Job, settlement: Settlement) -> Any:
    """One request's fault is not the batch's."""
    try:
        return job.settle(settlement)
    except StoreUnavailable:
        raise
    except Exception as error:
        return error
