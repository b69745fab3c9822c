"""A running replica: what it can be asked, and the tasks that keep it going."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, nullcontext, suppress
from itertools import islice

from msgspec.structs import astuple

from bandwood.errors import BandwoodError, brief
from bandwood.observations import Observations
from bandwood.recommender import events
from bandwood.recommender.inputs import as_name
from bandwood.recommender.request import Request
from bandwood.results import Receipt
from bandwood.service import pacing
from bandwood.service.metrics import Metrics
from bandwood.service.settings import ServiceSettings
from bandwood.service.state import Follower, Replica, uploads
from bandwood.service.state.follower import ORDERED
from bandwood.service.stores import Store, StoreUnavailable
from bandwood.service.stores.records import Record
from bandwood.service.upkeep import unlearning
from bandwood.service.upkeep.schedule import Upkeep
from bandwood.service.upkeep.unlearning import Unlearning
from bandwood.service.upkeep.worker import Worker
from bandwood.service.writing.choosing import Chooser
from bandwood.service.writing.committer import Committer
from bandwood.service.writing.finisher import Finisher
from bandwood.service.writing.settlement import Settlement, Standing, Status, stored_history
from bandwood.storage import model_file

READY_LAG = 30.0  # a replica that is further behind than this many seconds should get no traffic
# Other requests wait while a record is applied, and while a commit is written.
EVENTS_PER_RECORD = 64
RECORDS_PER_COMMIT = 64


class Service:
    def __init__(self, store: Store, replica: Replica, settings: ServiceSettings) -> None:
        self.store, self.settings = store, settings
        self.follower, self.chooser = Follower(store, replica), Chooser(settings.holdout)
        self.shared, self.metrics = self.follower.shared, Metrics()
        self.committer = Committer(self.follower, self.chooser, self.metrics)
        self._finisher = Finisher(self.follower, self.committer, self.metrics)
        self._upkeep = Upkeep(self.follower, self.committer, self.metrics, settings)
        self._changing = asyncio.Lock()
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
                tasks = [group.create_task(self.committer.watch())]
                await self.committer.resume()
                await self.follower.settle()
                work = self.follower.learning.run(), self._finisher.run(), self._upkeep.run()
                tasks += map(group.create_task, work)
                yield
                for task in tasks:
                    task.cancel()
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None
        with suppress(StoreUnavailable):
            await self.follower.settle()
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
        return await self._finisher.flush()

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
        parts, receipt = _parts(batch), Receipt(0, 0, 0)
        while records := [events.Observed(part, time.time()) for part in islice(parts, RECORDS_PER_COMMIT)]:
            for position, record in enumerate(records, await self._log(*records) - len(records) + 1):
                # A replica that had to jump to a snapshot did not see them counted.
                receipt += self.follower.receipts.pop(position, Receipt(len(record.batch), 0, 0))
        self.metrics.events.inc(len(batch))
        return receipt

    async def forget_user(self, user: str) -> None:
        """Erase a user under every id. Upkeep then deletes the traces in the store."""
        await self._log(*(events.UserForgotten(each, time.time()) for each in await self._ids_of(user)))

    async def change(self, event: events.Event) -> None:
        """Check, log and apply a change of the catalog, the settings, or a merge of users."""
        event.time = time.time()
        if isinstance(event, uploads.ItemsGiven):
            await asyncio.shield(self._change_items(event))
        else:
            self.replica.recommender.engine.check(event)
            # A quick edit of the catalog would undo the preparation of a slow one.
            async with self._changing if isinstance(event, events.CatalogEdit) else nullcontext():
                await self._log(event)

    async def _change_items(self, event: uploads.ItemsGiven) -> None:
        pieces, edit = await pacing.in_background(uploads.split, event)
        async with self._changing:
            await self.follower.catch_up()
            async with self.follower.prepared(edit, uploads.Uploads.of(pieces)):
                for piece in pieces:
                    await self.committer.add(piece)
                await self._log(edit)

    # A way back

    async def unlearn(
        self, since: float | None = None, until: float | None = None, user: str | None = None
    ) -> Unlearning:
        """Unlearn a period, a user, or a user's part in a period. Returns once the model is rebuilt."""
        users = [] if user is None else await self._ids_of(user)
        async with Worker(self.store) as worker:
            record = await worker.run(unlearning.plan, self.settings.reach, since, until, users)
            return unlearning.described(await self._log_and_rebuild(record, worker), record, False)

    async def undo_unlearning(self, id: int) -> Unlearning:
        record, undone = await asyncio.to_thread(unlearning.plan_undo, self.store, id)
        async with Worker(self.store) as worker:
            await self._log_and_rebuild(record, worker)
        return undone

    async def unlearnings(self) -> list[Unlearning]:
        return await asyncio.to_thread(unlearning.listed, self.store)

    async def model_file(self) -> tuple[int, bytes]:
        """The model for `Recommender.load`, and the log position that it is at."""
        async with self._changing:  # the log would wait for an edit's preparation too
            state, _ = await self.follower.copied_state(settled=True)
        position = state["notes"].pop("replica")["position"]
        return position, await pacing.in_background(model_file.to_bytes, state)

    async def _ids_of(self, user: str) -> list[str]:
        user = as_name("user", user)
        await self.follower.catch_up()
        return list(dict.fromkeys([user, *self.replica.recommender.behaviour.aliases(user)]))

    async def _log(self, *records: Record) -> int:
        """Commit records together, and apply them. Returns the position of the last."""
        if isinstance(records[0], ORDERED):
            await self.follower.learning.get_ahead()
        position = await self.committer.add(*records)
        await self.follower.catch_up(position)
        return position

    async def _log_and_rebuild(self, record: Record, worker: Worker) -> int:
        record.time = time.time()
        position = await self._log(record)
        try:
            await self._upkeep.rebuild(worker)
        except BandwoodError as failure:
            raise StoreUnavailable(f"It is logged, and will be tried again. {failure}") from None
        return position

    # Monitoring

    def rewards_have_stopped(self) -> bool:
        return self.replica.tally.rewards_have_stopped(time.time(), self.replica.recommender.wait)

    def _watch(self) -> None:
        watch, follower = self.metrics.watch, self.follower
        watch("replica_lag_seconds", "How far the model is behind the log.", lambda: follower.lag)
        watch("log_position", "The last record that was applied.", lambda: self.replica.position)
        watch("open_decisions", "Decisions that still take rewards.", lambda: self.replica.open_decisions)
        watch("events_learned", "Shown items learned.", lambda: self.replica.recommender.events_learned)
        watch("refits", "Refits since this replica started.", lambda: follower.learning.refits)
        watch("serves_only", "1 if another replica learns for this one.", lambda: self.replica.serves_only)
        watch("paused", "1 if learning is paused.", lambda: self.replica.recommender.settings.paused)
        watch("records_set_aside", "Records that could not be applied.", lambda: self.replica.set_aside)
        watch("rewards_stopped", "1 if decisions go on but rewards have stopped.", self.rewards_have_stopped)
        watch("store_failing", "1 if the store cannot be used.", lambda: self.committer.failure is not None)
        watch("upkeep_failing", "1 if snapshots or deletion fail.", lambda: self._upkeep.failure is not None)


def _parts(batch: Observations) -> Iterator[Observations]:
    """Cut only between moments, users or orders, which keeps a basket whole."""
    start, keys = 0, (batch.time, batch.user, batch.order)
    while start < len(batch):
        end = start + EVENTS_PER_RECORD
        while end < len(batch) and all(key[end] == key[end - 1] for key in keys):
            end += 1
        yield Observations(*(column[start:end] for column in astuple(batch)))
        start = end
