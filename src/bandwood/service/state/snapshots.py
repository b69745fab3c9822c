"""Keep a replica's state in the store, and get it back."""

import hashlib
import logging
import math
import secrets
import time
from collections.abc import Iterable, Iterator

from bandwood.errors import BandwoodError
from bandwood.service.state.replica import Replica
from bandwood.service.stores import Snapshot, Store, StoreUnavailable
from bandwood.storage import model_file

log = logging.getLogger("bandwood")

PART_BYTES = 2**18
NEWEST_KEPT = 2
STAGES = 10  # snapshots over the time that unlearning reaches back, so that it need not replay all of that
LONGEST_WRITE = 3600  # seconds


class Unusable(Exception):
    """What is wrong with a snapshot."""


def start_log(store: Store, replica: Replica, source: str) -> None:
    data = model_file.to_bytes(replica.state())
    start = Snapshot("start", 0, replica.anchor, _checksum([data]))
    store.create(identity=replica.identity, source=source, start=start, parts=_parts(data))


def add_newest(store: Store, position: int, data: bytes, reach: float) -> None:
    """Add a running replica's state, and drop the snapshots that it makes needless."""
    name = None
    try:
        name = _write(store, position, time.time(), data)
    except StoreUnavailable:
        if not _is_overtaken(store, position):  # or else another replica has dropped it halfway
            raise
    if name and _is_overtaken(store, position):  # it may hold a user who has been erased from the others
        store.drop_snapshot(name)
    with store.exclusive() as is_ours:  # otherwise a worker is replacing some of them
        if is_ours:
            prune_unfinished(store)
            kept = verified(store)
            for snapshot in set(kept) - needed(kept, reach, time.time()):
                store.drop_snapshot(snapshot.name)


def _is_overtaken(store: Store, position: int) -> bool:
    return any(other.position > position for other in verified(store))


def needed(kept: list[Snapshot], reach: float, now: float) -> set[Snapshot]:
    return {*kept[:NEWEST_KEPT], *kept[-1:], *stages(kept, reach, now)}


def stages(kept: list[Snapshot], reach: float, now: float) -> set[Snapshot]:
    """The first of each stage that unlearning may have to start in."""
    stage = reach / STAGES
    return set({each.time // stage: each for each in kept if each.time > now - reach - stage}.values())


def prune_unfinished(store: Store) -> None:
    """Drop those that are unsound or were never completed, but not a new one that is being written."""
    newest = max((snapshot.position for snapshot in verified(store)), default=-1)
    for snapshot in store.snapshots():
        is_underway = snapshot.position > newest and snapshot.time > time.time() - LONGEST_WRITE
        if not snapshot.checksum and not is_underway:
            store.drop_snapshot(snapshot.name)


def add(store: Store, replica: Replica, when: float) -> None:
    _write(store, replica.position, when, model_file.to_bytes(replica.state()))


def renew(store: Store, snapshot: Snapshot, replica: Replica) -> None:
    """Put another state at the same position in a snapshot's place."""
    data = model_file.to_bytes(replica.state())
    if _checksum([data]) != snapshot.checksum:
        _write(store, snapshot.position, snapshot.time, data)
        store.drop_snapshot(snapshot.name)


def _write(store: Store, position: int, when: float, data: bytes) -> str:
    """A snapshot counts only once it has been read back. Returns its name."""
    snapshot, checksum = Snapshot(secrets.token_hex(8), position, when, None), _checksum([data])
    try:
        store.add_snapshot(snapshot, _parts(data))
        if _checksum(store.snapshot_parts(snapshot.name)) != checksum:
            raise StoreUnavailable(f"A snapshot did not read back from {store.name} as it was written.")
    except StoreUnavailable:
        store.drop_snapshot(snapshot.name)  # a full disk needs the room
        raise
    store.set_checksum(snapshot.name, checksum)
    return snapshot.name


def verified(store: Store) -> list[Snapshot]:
    """Newest first."""
    return [snapshot for snapshot in store.snapshots() if snapshot.checksum]


def restore(store: Store, *, before: float = math.inf, oldest: bool = False) -> Replica:
    """The state of the newest sound snapshot before a position, or of the oldest."""
    for _, replica in each_sound(store, before=before, oldest=oldest):
        return replica
    raise BandwoodError(f"{store.name} has no sound snapshot to start from. Restore it from a backup.")


def each_sound(store: Store, *, before: float, oldest: bool = False) -> Iterator[tuple[Snapshot, Replica]]:
    """Newest first, or `oldest` first. The unsound ones are reported, and no longer count as verified."""
    for snapshot in verified(store)[:: -1 if oldest else 1]:
        try:
            if snapshot.position < before:
                yield snapshot, load(store, snapshot)
        except Unusable as fault:
            log.warning("Passing over the snapshot at position %d: %s", snapshot.position, fault)
            if not store.read_only:
                store.set_checksum(snapshot.name, None)


def content(store: Store, snapshot: Snapshot) -> bytes:
    try:
        data = b"".join(store.snapshot_parts(snapshot.name))
    except StoreUnavailable as failure:
        store.head()  # raises if the trouble is the whole store's
        raise Unusable(failure) from None
    if _checksum([data]) != snapshot.checksum:
        raise Unusable("it is damaged.")
    return data


def load(store: Store, snapshot: Snapshot) -> Replica:
    replica = Replica.from_bytes(content(store, snapshot))
    if replica.identity != store.identity():
        raise Unusable("it belongs to another log.")
    page = store.read(replica.position, limit=0)
    if page.anchor != replica.anchor:
        raise Unusable(
            "it is ahead of the log." if replica.position > page.head else "the log has no such record."
        )
    return replica


def _parts(data: bytes) -> Iterator[bytes]:
    return (data[start : start + PART_BYTES] for start in range(0, len(data), PART_BYTES))


def _checksum(parts: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return digest.hexdigest()
