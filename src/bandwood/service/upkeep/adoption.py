"""Under heavy traffic one replica, the leader, learns for all, and the others only serve.

They still apply the whole log, but pass over finished decisions, and adopt the policy of each new snapshot.
To learn for itself again, as when the leader dies, a replica goes back to a snapshot and replays the log.
"""

import asyncio
import logging
import math
import time
from contextlib import suppress

import numpy as np

from bandwood.catalog import Catalog
from bandwood.catalog.tree import ITEM, Tree
from bandwood.policies import Policy
from bandwood.recommender.model import Model
from bandwood.recommender.saving import restored_model
from bandwood.service import pacing
from bandwood.service.state import Follower, snapshots
from bandwood.service.stores import Snapshot
from bandwood.storage import model_file

log = logging.getLogger("bandwood")

RATE_MEMORY = 10.0  # seconds
LONGEST_SILENCE = 900.0  # seconds with no new snapshot, after which the leader is taken to be stuck


class Adopter:
    def __init__(self, follower: Follower, heavy_rate: float) -> None:
        self._store, self._shared, self._follower = follower.store, follower.shared, follower
        self._heavy_rate, self._rate = heavy_rate, 0.0
        self._lists, self._counted_at = self._shared.replica.tally.lists, time.monotonic()
        # A rebuild of the tree makes a new catalog, whose numbers the policies of earlier snapshots lack.
        self._catalog: Catalog | None = None
        self._after = 0  # only a snapshot beyond this position is of use

    async def step(self) -> None:
        replica = self._shared.replica
        is_heavy = self._recent_rate() >= self._heavy_rate / (2 if replica.serves_only else 1)
        is_leader = await asyncio.to_thread(self._store.lead)
        kept = await asyncio.to_thread(snapshots.verified, self._store) if is_heavy and not is_leader else []
        if kept and kept[0].time > time.time() - LONGEST_SILENCE:
            if not replica.serves_only:
                log.info("Another replica learns for this one from log position %d.", replica.position)
                replica.stop_learning()
            self._note_changes()
            if self._after < kept[0].position <= replica.position:
                with suppress(snapshots.Unusable):  # the next will do
                    await self._adopt(kept[0])
        elif replica.serves_only:
            await self._follower.reload()
            log.info("This replica learns for itself again%s.", ", as the leader" * is_leader)

    def _recent_rate(self) -> float:
        """Decisions a second, over all replicas."""
        lists, now = self._shared.replica.tally.lists, time.monotonic()
        self._rate *= math.exp((self._counted_at - now) / RATE_MEMORY)
        self._rate += max(lists - self._lists, 0) / RATE_MEMORY
        self._lists, self._counted_at = lists, now
        return self._rate

    def _note_changes(self) -> None:
        """A snapshot from before an erasure would bring back what was erased."""
        replica = self._shared.replica
        self._after = max(self._after, replica.erased_at - 1)
        if replica.recommender.catalog is not self._catalog or replica.outdated_at:
            self._catalog, self._after = replica.recommender.catalog, replica.position

    async def _adopt(self, snapshot: Snapshot) -> None:
        data = await asyncio.to_thread(snapshots.content, self._store, snapshot)
        theirs = await pacing.in_background(_model_in, data, self._shared.replica.recommender.policy)
        async with self._follower.settled():
            self._note_changes()
            if self._after < snapshot.position:
                ours, self._after = self._shared.replica.recommender.model, snapshot.position
                await self._shared.read(_bring_up_to_date, theirs, ours.catalog.tree)
                async with self._shared.changing():
                    ours.adopt(theirs)
                    ours.notes.pop("replica")
                    ours.locate_items()


def _model_in(data: bytes, policy: Policy) -> Model:
    return restored_model(model_file.from_bytes(data) | {"behaviour": None}, policy)


def _bring_up_to_date(theirs: Model, tree: Tree) -> None:
    """Any item may have been edited since the snapshot."""
    items = [np.flatnonzero(each.kind == ITEM) for each in (theirs.catalog.tree, tree)]
    theirs.learner.follow(tree, np.union1d(*items).astype(np.int32))
