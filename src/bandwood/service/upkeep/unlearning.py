"""A way back: go to a snapshot from before a period or a user, and replay the log without them."""

import time
from datetime import UTC, datetime

import msgspec

from bandwood.errors import BandwoodError, brief
from bandwood.recommender.events import UserForgotten
from bandwood.service.state import Replica, snapshots
from bandwood.service.state.omissions import Omissions, erased_users, omissions_of, unlearned_in
from bandwood.service.state.replay import replay
from bandwood.service.stores import Store
from bandwood.service.stores.records import Unlearned, UnlearningUndone

SLACK = 60.0  # seconds: "30 days ago" on the caller's clock is a little longer ago by the time it arrives


class Unlearning(msgspec.Struct):
    """Times are in seconds since 1970. `decisions` and `events` count what was left out."""

    id: int
    time: float
    since: float
    until: float
    user: str | None
    decisions: int
    events: int
    undone: bool


def listed(store: Store) -> list[Unlearning]:
    """Oldest first. One that names an erased user has gone with the user."""
    (unlearned, undone), erased = unlearned_in(store), erased_users(store, store.find(UserForgotten))
    return [
        described(position, record, position in undone)
        for position, record in unlearned
        if not any(position < erased.get(user, 0) for user in record.users)
    ]


def described(position: int, record: Unlearned, is_undone: bool) -> Unlearning:
    user = record.users[0] if record.users else None
    return Unlearning(
        position, record.time, record.since, record.until, user, record.decisions, record.events, is_undone
    )


def plan(store: Store, reach: float, since: float | None, until: float | None, users: list[str]) -> Unlearned:
    """The record to log. Refuses a period that is out of reach, or that has nothing to unlearn."""
    kept, now = snapshots.verified(store), time.time()
    oldest = kept[-1].time if kept[-1].position else 0.0  # the starting model precedes every record
    earliest = max(now - reach - SLACK, oldest)
    if since is None and not users:
        raise BandwoodError("Say what to unlearn: a user, or the start of a period.")
    since, until = earliest if since is None else since, now if until is None else min(until, now)
    if not since >= earliest or not until >= earliest:
        raise BandwoodError(f"Unlearning reaches back to {_date(max(now - reach, oldest))}, and no further.")
    if not since < until:
        raise BandwoodError("The period must start in the past, and before it ends.")
    record = Unlearned(now, since, until, users)
    start = next((snapshot for snapshot in kept if snapshot.time < since - SLACK), kept[-1])
    _survey(store, start.position, record)
    if not record.first:
        whose = f" of the user {brief(users[0])}" if users else ""
        raise BandwoodError(f"The log has nothing{whose} from {_date(since)} to {_date(until)} to unlearn.")
    return record


def _survey(store: Store, after: int, unlearned: Unlearned) -> None:
    """Fill in where it starts, and how much it covers."""
    erased = Omissions(erased=erased_users(store, store.find(UserForgotten)))
    omitted = Omissions([(2**63, unlearned)])
    for position, logged in store.records(after):
        record = erased.without(position, logged)
        if omitted.without(position, record) is not record:
            unlearned.first = unlearned.first or position
    unlearned.decisions, unlearned.events = len(omitted.decisions), omitted.events


def plan_undo(store: Store, unlearning: int) -> tuple[UnlearningUndone, Unlearning]:
    """The record to log, and what it undoes."""
    found = next((each for each in listed(store) if each.id == unlearning), None)
    if found is None or found.undone:
        raise BandwoodError(
            f"There is no unlearning {unlearning} in force. `bandwood unlearn --list` has them."
        )
    first = dict(store.find(Unlearned))[unlearning].first
    if snapshots.verified(store)[-1].position >= first:
        raise BandwoodError(
            f"Unlearning {unlearning} cannot be undone: retention has deleted what it covered."
        )
    return UnlearningUndone(time.time(), unlearning, first), msgspec.structs.replace(found, undone=True)


def rebuild(store: Store, position: int, reach: float) -> None:
    """Write a snapshot at or beyond a position, unless another replica has done so or is doing so."""
    with store.exclusive() as is_ours:
        if is_ours and snapshots.verified(store)[0].position < position:
            snapshots.prune_unfinished(store)
            snapshots.add(store, rebuilt(store, reach), time.time())


def rebuilt(store: Store, reach: float | None = None) -> Replica:
    """The state at the end of the log. With a `reach`, snapshots that it has outdated are renewed or dropped.

    No replica writes a snapshot while it is outdated, so one beyond an unlearning shows that it was done.
    """
    kept, head, omissions = snapshots.verified(store), store.head(), omissions_of(store)
    changes: list[tuple[int, Unlearned | UnlearningUndone]] = [
        *store.find(Unlearned),
        *store.find(UnlearningUndone),
    ]
    first = min(
        (record.first for position, record in changes if position > kept[0].position), default=head + 1
    )
    replica = snapshots.restore(store, before=max(first, kept[-1].position + 1))
    if reach:
        stages = snapshots.stages(kept, reach, time.time())
        for snapshot in [each for each in reversed(kept) if each.position > replica.position]:
            if snapshot in stages:
                replay(store, replica, snapshot.position, omissions)
                snapshots.renew(store, snapshot, replica)
            else:
                store.drop_snapshot(snapshot.name)
    replay(store, replica, head, omissions)
    replica.outdated_at = 0
    return replica


def _date(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M:%S} UTC"
