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
from bandwood.recommender.open_decisions import OpenDecision
from bandwood.service.metrics import Metrics
from bandwood.service.state.replica import SharedReplica
from bandwood.service.stores import Store, StoreUnavailable
from bandwood.service.stores.records import OPENS, Record, Resumed
from bandwood.service.writing.choosing import Ask, Chooser
from bandwood.service.writing.settlement import Settlement

Result = TypeVar("Result")
log = logging.getLogger("bandwood")

MOST_WAITING = 10_000
LARGEST_BATCH = 256
LONGEST_COMMIT = 5.0  # seconds


class Overloaded(BandwoodError):
    """The queue is full."""


@dataclass(slots=True)
class Job:
    settle: Callable[[Settlement], Any]
    answer: asyncio.Future[Any]
    about: str | None = None  # the decision whose history it needs
    start: int = 0  # the position after which its batch was appended


class Committer:
    """No caller hears a result before the records behind it are durable."""

    def __init__(self, store: Store, shared: SharedReplica, chooser: Chooser, metrics: Metrics) -> None:
        self._store, self._shared, self._chooser, self._metrics = store, shared, chooser, metrics
        self._waiting: deque[Job] = deque()
        self._asking: list[tuple[Ask, Job]] = []
        self._work, self._asked = asyncio.Event(), asyncio.Event()
        self._interrupted = True  # feedback could not be taken, and the log does not say so yet
        self._resumed_at = 0
        self._is_stuck = False  # a commit has not returned, and none can follow until it does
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
        result: Result = await self._queue(Job(how, asyncio.Future(), about))
        return result

    async def expire(self, decisions: list[OpenDecision], seen: int) -> None:
        """Finish decisions that were overdue at the position `seen`, unless they have ended since."""

        def settle(settlement: Settlement) -> None:
            # Otherwise they are owed the time of an outage.
            if not self._interrupted and seen >= self._resumed_at:
                ended = self._store.ended([decision.id for decision in decisions])
                settlement.expire(decision for decision in decisions if decision.id not in ended)

        await self._queue(Job(settle, asyncio.Future()), is_first=True)

    async def add(self, *records: Record) -> int:
        """Append records together, and return the position of the last."""
        self._check_room()
        job = Job(lambda settlement: settlement.add(*records), asyncio.Future())
        rows: int = await self._queue(job)
        return job.start + rows

    async def resume(self) -> None:
        """Commit now, if only to tell the log that the service is back."""
        await self._queue(Job(lambda _: None, asyncio.Future()), is_first=True)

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
            batch, self._asking = self._asking[:LARGEST_BATCH], self._asking[LARGEST_BATCH:]
            await self._shared.ask(self._choose, [ask for ask, _ in batch])
            self._waiting.extend(job for _, job in batch)
            if self._is_stuck:
                self._refuse_waiting()
            self._work.set()
            if not self._asking:
                self._asked.clear()

    def _choose(self, asks: list[Ask]) -> None:
        self._chooser.choose(asks, self._shared.replica)

    async def _keep_committing(self) -> None:
        with ThreadPoolExecutor(1, "commit") as thread:
            while True:
                await self._work.wait()
                await self._handle_batch(thread)
                if not self._waiting:
                    self._work.clear()

    def _check_room(self) -> None:
        if self._is_stuck:
            raise _unavailable()
        if len(self._asking) + len(self._waiting) >= MOST_WAITING:
            raise Overloaded(f"{MOST_WAITING:,} requests are already waiting. Try again shortly.")

    def _queue(self, job: Job, *, is_first: bool = False) -> asyncio.Future[Any]:
        """The replica's own work comes first, however full the queue is."""
        (self._waiting.appendleft if is_first else self._waiting.append)(job)
        self._work.set()
        return job.answer

    async def _handle_batch(self, thread: ThreadPoolExecutor) -> None:
        batch = [self._waiting.popleft() for _ in range(min(len(self._waiting), LARGEST_BATCH))]
        loop, is_resuming = asyncio.get_running_loop(), self._interrupted
        watchdog = loop.call_later(LONGEST_COMMIT, self._give_up, batch)
        try:
            results, head = await loop.run_in_executor(thread, self._commit, batch, is_resuming)
            if is_resuming and not self._is_stuck:
                if self.failure:
                    log.info("The store works again.")
                self._resumed_at, self._interrupted, self.failure = head, False, None
        except StoreUnavailable as failure:
            self.note_failure(failure)
            results = [_unavailable()] * len(batch)
        finally:
            watchdog.cancel()
            self._is_stuck = False
        _answer(batch, results)

    def _give_up(self, batch: list[Job]) -> None:
        """The commit is left to run: PostgreSQL reports a cancelled wait for a standby as a success."""
        self.note_failure(
            StoreUnavailable(f"A commit to {self._store.name} is taking over {LONGEST_COMMIT:g} seconds.")
        )
        self._is_stuck = True
        self._waiting.extend(batch)
        self._refuse_waiting()

    def _refuse_waiting(self) -> None:
        _answer(list(self._waiting), [_unavailable()] * len(self._waiting))
        self._waiting.clear()

    def _commit(self, batch: list[Job], is_resuming: bool) -> tuple[list[Any], int]:
        """Each job's result, and the position of the last record that was added."""
        started = time.perf_counter()
        with self._store.locked():
            history = self._store.about({job.about for job in batch if job.about}, locked=True)
            settlement = Settlement(history, self._shared.replica.recommender.settings, time.time())
            if is_resuming:
                settlement.add(Resumed(time.time()))
            results = [_attempt(job, settlement) for job in batch]
            if not settlement.added:
                return results, 0
            head = self._store.append(settlement.added)
        for job in batch:
            job.start = head - len(settlement.added)
        self._metrics.decisions.inc(sum(row.step == OPENS for row in settlement.added))
        self._metrics.commits.observe(time.perf_counter() - started)
        return results, head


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
