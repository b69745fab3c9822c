"""A running replica: what it can be asked, and the tasks that keep it going."""

import asyncio
import logging
import math
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, suppress

from msgspec.structs import astuple

from bandwood.errors import BandwoodError, brief
from bandwood.observations import Observations
from bandwood.recommender import events
from bandwood.recommender.inputs import as_name
from bandwood.recommender.open_decisions import OpenDecision
from bandwood.recommender.request import Request
from bandwood.results import Receipt
from bandwood.service import unlearning, uploads
from bandwood.service.choosing import Chooser
from bandwood.service.committer import Committer
from bandwood.service.follower import Follower
from bandwood.service.metrics import Metrics
from bandwood.service.records import Record
from bandwood.service.replica import Replica, Shared
from bandwood.service.settings import Settings
from bandwood.service.settlement import Settlement, Standing, Status, stored_history
from bandwood.service.stores import Store, StoreUnavailable
from bandwood.service.unlearning import Unlearning
from bandwood.service.upkeep import Upkeep
from bandwood.storage import model_file

log = logging.getLogger("bandwood")

POLL_SECONDS = 0.01
IDLE_POLL_SECONDS = 0.05
READY_LAG = 30.0  # a replica that is further behind than this many seconds should get no traffic
MOST_FINISHED_AT_ONCE = 1024
EVENTS_PER_RECORD = 128  # a record is applied in one go, while requests wait


class Service:
    def __init__(self, store: Store, replica: Replica, settings: Settings) -> None:
        self.store, self.settings = store, settings
        self.shared, self.chooser, self.metrics = Shared(replica), Chooser(settings.holdout), Metrics()
        self.committer = Committer(store, self.shared, self.chooser, self.metrics)
        self.follower = Follower(store, self.shared)
        self._upkeep = Upkeep(store, self.shared, self.committer, self.follower, self.metrics, settings)
        self._changing = asyncio.Lock()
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
            async with asyncio.TaskGroup() as group:
                tasks = [group.create_task(self.committer.run())]
                await self._resume()
                await self._settle()
                work = self.follower.keep_learning(), self._keep_following(), self._upkeep.run()
                tasks += map(group.create_task, work)
                yield
                for task in tasks:
                    task.cancel()
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None
        with suppress(StoreUnavailable):
            await self._settle()
            await self._upkeep.snapshot()

    def check_ready(self) -> None:
        """Raise if this replica should get no traffic."""
        if self.committer.failure:
            raise StoreUnavailable("The store cannot be used just now.")
        if self.follower.lag > READY_LAG:
            raise StoreUnavailable(f"This replica is {self.follower.lag:.0f} seconds behind the log.")

    # Decisions

    async def recommend(self, request: Request, decision_id: str | None = None) -> events.Decided:
        return await self.committer.serve(self.chooser.ask(request, decision_id))

    async def reward(self, decision_id: str, item: str, value: float) -> Status:
        [item] = self._checked_rewards({item: value})
        status = await self.committer.settle(
            lambda batch: batch.reward(decision_id, item, value), decision_id
        )
        self.metrics.rewarded(status, 1)
        return status

    async def finish(self, decision_id: str, rewards: dict[str, float]) -> Status:
        rewards = self._checked_rewards(rewards)
        so_far = self.replica.recommender.ledger.open.get(decision_id)
        status = await self.committer.settle(
            lambda batch: batch.finish(decision_id, rewards, so_far), decision_id
        )
        self.metrics.rewarded(status, len(rewards))
        return status

    async def discard(self, decision_id: str) -> Status:
        return await self.committer.settle(lambda batch: batch.discard(decision_id), decision_id)

    async def flush(self) -> int:
        """Finish and learn every open decision now, and return how many there were."""
        await self.follower.catch_up()
        left = count = self.replica.open_decisions
        while left > 0:
            oldest = self.replica.recommender.ledger.overdue(math.inf, min(left, MOST_FINISHED_AT_ONCE))
            await self.committer.expire(oldest, self.replica.position)
            await self.follower.catch_up()
            left -= MOST_FINISHED_AT_ONCE
        await self._settle()
        return count

    async def decision(self, decision_id: str) -> Standing:
        history = await asyncio.to_thread(stored_history, self.store, decision_id)
        standing = Settlement(history, self.replica.recommender.settings).find(decision_id)
        if still_open := self.replica.recommender.ledger.open.get(decision_id):
            standing.add_rewards(still_open.earned())
        return standing

    def _checked_rewards(self, rewards: dict[str, float]) -> dict[str, float]:
        """By product, where a variant was named."""
        model = self.replica.recommender.model
        low, high = model.settings.reward_range
        for item, value in rewards.items():
            if not low <= value <= high:
                raise BandwoodError(
                    f"The reward value for {brief(item)} is {value:.15g}, outside reward_range=({low:.15g}, "
                    f"{high:.15g}). Scale it, or start a new store with a wider --reward-range."
                )
        return {model.product(item): value for item, value in rewards.items()}

    # Users, items and settings. Requests to this replica see a change from its answer on.

    async def observe(self, batch: Observations) -> Receipt:
        now = time.time()
        records = [events.Observed(part, now) for part in _parts(batch)]
        last = await self._log(*records)
        # A replica that had to jump to a snapshot did not see them counted.
        receipts = (
            self.follower.receipts.pop(last - back, Receipt(len(record.batch), 0, 0))
            for back, record in enumerate(reversed(records))
        )
        self.metrics.events.inc(len(batch))
        return sum(receipts, Receipt(0, 0, 0))

    async def forget_user(self, user: str) -> None:
        """Erase a user under every id. Upkeep then deletes the traces in the store."""
        await self._log(*(events.UserForgotten(each, time.time()) for each in await self._ids_of(user)))

    async def change(self, event: events.Event) -> None:
        """Check, log and apply a change of the catalog, the settings or a user."""
        event.time = time.time()
        if isinstance(event, events.UserForgotten):
            await self.forget_user(event.user)
        elif isinstance(event, events.CatalogEdit):
            await asyncio.shield(self._edit_catalog(event))
        else:
            await self._log_checked(event)

    async def _edit_catalog(self, event: events.CatalogEdit) -> None:
        async with self._changing:  # or a quick edit would undo the preparation of a slow one
            await (
                self._change_items(event)
                if isinstance(event, uploads.ItemsGiven)
                else self._log_checked(event)
            )

    async def _log_checked(self, event: events.Event) -> None:
        self.replica.recommender.engine.check(event)
        await self._log(event)

    async def _change_items(self, event: uploads.ItemsGiven) -> None:
        pieces, edit = await asyncio.to_thread(uploads.split, event)
        await self.follower.catch_up()
        replica = self.replica
        async with self.follower.editing:
            given = uploads.Uploads.of(pieces)
            prepared = await asyncio.to_thread(uploads.prepare, edit, given, replica.recommender.catalog)
        replica.uploads.prepared[edit.time] = prepared
        try:
            for piece in pieces:
                await self.committer.add(piece)
            await self._log(edit)
        finally:
            replica.uploads.prepared.pop(edit.time, None)

    # A way back

    async def unlearn(
        self, since: float | None = None, until: float | None = None, user: str | None = None
    ) -> Unlearning:
        """Unlearn a period, a user, or a user's part in a period. Returns once the model is rebuilt."""
        users = [] if user is None else await self._ids_of(user)
        record = await asyncio.to_thread(
            unlearning.plan, self.store, self.settings.reach, since, until, users
        )
        return unlearning.described(await self._log_and_rebuild(record), record, False)

    async def undo_unlearning(self, id: int) -> Unlearning:
        record, undone = await asyncio.to_thread(unlearning.plan_undo, self.store, id)
        await self._log_and_rebuild(record)
        return undone

    async def unlearnings(self) -> list[Unlearning]:
        return await asyncio.to_thread(unlearning.listed, self.store)

    async def model_file(self) -> tuple[int, bytes]:
        """The model for `Recommender.load`, and the log position that it is at."""
        async with self.follower.settled():
            position, state = self.replica.position, await self.shared.read(self.replica.model_state)
        return position, await asyncio.to_thread(model_file.to_bytes, state)

    async def _ids_of(self, user: str) -> list[str]:
        user = as_name("user", user)
        await self.follower.catch_up()
        return list(dict.fromkeys([user, *self.replica.recommender.behaviour.aliases(user)]))

    async def _log(self, *records: Record) -> int:
        """Commit records together, and apply them. Returns the position of the last."""
        position = await self.committer.add(*records)
        await self.follower.catch_up(position)
        return position

    async def _log_and_rebuild(self, record: Record) -> int:
        record.time, self._upkeep.failure = time.time(), None
        position = await self._log(record)
        while self.replica.outdated_at:
            if self._upkeep.failure:
                raise StoreUnavailable(f"It is logged, and will be tried again. {self._upkeep.failure}")
            await asyncio.sleep(IDLE_POLL_SECONDS)
        return position

    # Keeping up

    async def _resume(self) -> None:
        await self.committer.resume()
        await self.follower.catch_up()

    async def _settle(self) -> None:
        await self.follower.catch_up()
        async with self.follower.settled():
            pass

    async def _keep_following(self) -> None:
        """Apply the log, and finish the decisions whose wait is over."""
        while True:
            before, overdue = self.replica.position, []
            try:
                await (self._resume() if self.committer.failure else self.follower.catch_up())
                if overdue := self._overdue():
                    await self.committer.expire(overdue, self.replica.position)
            except StoreUnavailable as failure:
                self.committer.note_failure(failure)
                await asyncio.sleep(0.5)
            if len(overdue) < MOST_FINISHED_AT_ONCE:
                await asyncio.sleep(
                    POLL_SECONDS if overdue or self.replica.position > before else IDLE_POLL_SECONDS
                )

    def _overdue(self) -> list[OpenDecision]:
        ledger, now = self.replica.recommender.ledger, time.time()
        overdue = ledger.overdue(now, MOST_FINISHED_AT_ONCE)
        if overdue and ledger.deadline(overdue[-1]) > now:
            if not self._has_finished_early:
                self._has_finished_early = True
                log.warning("Too many decisions are open, so some finish early. Raise --max-pending.")
            self.metrics.finished_early.inc(sum(ledger.deadline(decision) > now for decision in overdue))
        self.follower.overdue_since = ledger.deadline(overdue[0]) if overdue else math.inf
        return overdue

    def rewards_have_stopped(self) -> bool:
        return self.replica.tally.rewards_have_stopped(time.time(), self.replica.recommender.wait)

    def _watch(self) -> None:
        watch, follower = self.metrics.watch, self.follower
        watch(
            "replica_lag_seconds", "How far the model is behind the log and the wait.", lambda: follower.lag
        )
        watch("log_position", "The last record that was applied.", lambda: self.replica.position)
        watch("open_decisions", "Decisions that still take rewards.", lambda: self.replica.open_decisions)
        watch(
            "events_learned",
            "Shown items that were learned.",
            lambda: self.replica.recommender.events_learned,
        )
        watch("refits", "Refits since this replica started.", lambda: follower.refits)
        watch("paused", "1 if learning is paused.", lambda: self.replica.recommender.settings.paused)
        watch(
            "records_set_aside", "Records that could not be read or applied.", lambda: self.replica.set_aside
        )
        watch("rewards_stopped", "1 if decisions go on but rewards have stopped.", self.rewards_have_stopped)
        watch("store_failing", "1 if the store cannot be used.", lambda: self.committer.failure is not None)
        watch("upkeep_failing", "1 if snapshots or deletion fail.", lambda: self._upkeep.failure is not None)


def _parts(batch: Observations) -> Iterator[Observations]:
    """Cut only between moments or users, which keeps an order whole."""
    start, keys = 0, list(zip(batch.time, batch.user, batch.order, strict=True))
    for end in range(1, len(keys) + 1):
        if end == len(keys) or (end - start >= EVENTS_PER_RECORD and keys[end] != keys[end - 1]):
            yield Observations(*(column[start:end] for column in astuple(batch)))
            start = end
