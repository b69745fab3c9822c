"""What a service's snapshot holds beyond a model. It is kept among the model's notes, as "replica"."""

from typing import TypedDict

from bandwood.storage.schema.tally import StoredTally


class StoredUpload(TypedDict):
    time: float
    pieces: list[bytes]


class StoredReplica(TypedDict):
    identity: str  # the log's
    position: int
    anchor: float  # the time of the record at that position
    latest: float
    expired_at: float  # when retention was last applied
    set_aside: int
    uploads: dict[str, StoredUpload]  # tables of items whose edits are not in the log yet
    tally: StoredTally
