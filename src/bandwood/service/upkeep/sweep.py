"""Delete from the log and the older snapshots: erased users, and what is past the retention.

The newest snapshot is never changed, so a replica that starts from it agrees with those that are running.
A sweep that is cut short is made again from the start.
"""

import time
from collections.abc import Iterator

from bandwood.recommender import events
from bandwood.service.state import Replica, snapshots
from bandwood.service.state.omissions import Omissions, erased_users, omissions_of
from bandwood.service.state.replay import replay
from bandwood.service.stores import Store
from bandwood.service.stores.records import Blank, Erased, Record, Unlearned


def sweep(store: Store, cutoff: float | None, wait: float, learned: int) -> events.Expired | None:
    """With a cutoff, returns the event that deletes as much from running replicas, which have `learned`."""
    with store.exclusive() as is_ours:
        if not is_ours:
            return None
        snapshots.prune_unfinished(store)
        newest = snapshots.verified(store)[0].position
        erasures = [each for each in store.find(events.UserForgotten) if each[0] <= newest]
        erased = erased_users(store, erasures)
        expired = None if cutoff is None else _expired(store, cutoff, wait, learned)
        if erased:
            # Last first, since feedback is known to be the user's only while its decision is there.
            store.rewrite(list(_erased_records(store, erased))[::-1])
        if cutoff is not None:
            _trim(store, min(store.last_before(cutoff), newest - 1), cutoff)
        for snapshot, replica in snapshots.each_sound(store, before=newest):
            users = [user for user, position in erased.items() if snapshot.position < position]
            _clean(replica, users, expired)
            snapshots.renew(store, snapshot, replica)
        store.rewrite(list(_last_traces(store, erased)))
        store.rewrite([(position, Erased(record.time)) for position, record in erasures])
        return expired


def _erased_records(store: Store, erased: dict[str, int]) -> Iterator[tuple[int, Record]]:
    omissions = Omissions(erased=erased)
    for position, record in store.records(store.first() - 1):
        if (left := omissions.without(position, record)) is not record:
            yield position, left


def _last_traces(store: Store, erased: dict[str, int]) -> Iterator[tuple[int, Record]]:
    """The other records that name the users. Earliest first, since a later merge leads to an earlier one."""
    for position, unlearned in store.find(Unlearned):
        if any(position < erased.get(user, 0) for user in unlearned.users):
            yield position, Blank(unlearned.time)
    for position, merge in store.find(events.UsersMerged) if erased else ():
        if position < max(erased.get(merge.old, 0), erased.get(merge.new, 0)):
            yield position, Blank(merge.time)


def _expired(store: Store, cutoff: float, wait: float, learned: int) -> events.Expired:
    if store.first() == 0 and store.last_before(cutoff) < 0:
        learned = 0  # the starting model's contexts count as being from the start of the log
    elif decision := store.first_decision_since(cutoff + wait):
        learned = decision.learned  # by then, all that were made before the cutoff had been learned
    return events.Expired(learned, cutoff, time.time())


def _trim(store: Store, position: int, cutoff: float) -> None:
    """Start the log at a position, with a snapshot there, so that all that is left can be unlearned."""
    if position <= store.first():
        return
    if base := next(snapshots.each_sound(store, before=position + 1), None):
        snapshot, replica = base
        if snapshot.position < position:
            replay(store, replica, position, omissions_of(store))
            snapshots.add(store, replica, cutoff)
    for snapshot in snapshots.verified(store):
        if snapshot.position < position:
            store.drop_snapshot(snapshot.name)
    store.trim(position)


def _clean(replica: Replica, users: list[str], expired: events.Expired | None) -> None:
    engine = replica.recommender.engine
    for user in users:
        engine.apply(events.UserForgotten(user))
    if expired:
        # Only a long stop leaves decisions open this long.
        for decision in [
            each for each in engine.ledger.open if each.time < expired.before - engine.model.settings.wait
        ]:
            engine.apply(events.Discarded(decision.id))
        engine.apply(expired)
