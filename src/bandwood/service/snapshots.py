"""Keep a replica's state in the store, and get it back."""

import hashlib
import logging
import secrets
import time
from collections.abc import Iterable, Iterator

from bandwood.errors import BandwoodError
from bandwood.service.replica import Replica
from bandwood.service.stores import Store, StoreUnavailable
from bandwood.service.stores.base import Snapshot
from bandwood.storage import model_file

log = logging.getLogger("bandwood")

PART_BYTES = 2**18
KEPT = 2
LONGEST_WRITE = 3600  # seconds
START = "start"


class Unusable(Exception):
    """What is wrong with a snapshot."""


def start_log(store: Store, replica: Replica, source: str) -> None:
    data = model_file.to_bytes(replica.state())
    start = Snapshot(START, 0, replica.anchor, _checksum([data]))
    store.create(identity=replica.identity, source=source, start=start, parts=_parts(data))


def write(store: Store, position: int, data: bytes) -> None:
    """A snapshot counts only once it has been read back. Then those that it makes needless are dropped."""
    snapshot, checksum = Snapshot(secrets.token_hex(8), position, time.time(), None), _checksum([data])
    try:
        store.add_snapshot(snapshot, _parts(data))
        is_sound = _checksum(store.snapshot_parts(snapshot.name)) == checksum
    except StoreUnavailable:
        store.drop_snapshot(snapshot.name)  # a full disk needs the room
        raise
    if is_sound:
        store.set_checksum(snapshot.name, checksum)
    else:
        store.drop_snapshot(snapshot.name)
        # Unless another replica has written a later one, and dropped this one for it.
        if all(other.position <= position for other in verified(store)):
            raise StoreUnavailable(f"A snapshot did not read back from {store.name} as it was written.")
    prune(store)


def prune(store: Store) -> None:
    """Keep the newest two, any newer one still being written, and the start while the log leads from it."""
    snapshots = store.snapshots()
    kept = [snapshot for snapshot in snapshots if snapshot.checksum][:KEPT]
    for snapshot in snapshots if kept else ():
        is_underway = snapshot.position >= kept[0].position and snapshot.time > time.time() - LONGEST_WRITE
        is_needed = snapshot.name == START and store.first() == 0 if snapshot.checksum else is_underway
        if snapshot not in kept and not is_needed:
            store.drop_snapshot(snapshot.name)


def verified(store: Store) -> list[Snapshot]:
    """Newest first."""
    return [snapshot for snapshot in store.snapshots() if snapshot.checksum]


def restore(store: Store, *, read_only: bool = False) -> Replica:
    """The state of the newest sound snapshot. Unsound ones stop counting towards the two that are kept."""
    for snapshot in verified(store):
        try:
            return load(store, snapshot)
        except (Unusable, StoreUnavailable) as fault:
            log.warning("Passing over the snapshot at position %d: %s", snapshot.position, fault)
            if isinstance(fault, Unusable) and not read_only:
                store.set_checksum(snapshot.name, None)
    raise BandwoodError(f"{store.name} has no sound snapshot to start from. Restore it from a backup.")


def load(store: Store, snapshot: Snapshot) -> Replica:
    data = b"".join(store.snapshot_parts(snapshot.name))
    if _checksum([data]) != snapshot.checksum:
        raise Unusable("it is damaged.")
    replica = Replica.from_bytes(data)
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
