"""What the log holds: the recommender's own events and a few of the service's, one line of JSON each."""

import logging
from typing import NamedTuple, TypeAlias

import msgspec

from bandwood.errors import BandwoodError
from bandwood.recommender import events
from bandwood.storage.migrations import log_1

log = logging.getLogger("bandwood")

# Raise this with any change that an earlier release would misread.
FORMAT = 2


class _Record(msgspec.Struct, tag=True, omit_defaults=True, gc=False):
    time: float


class Started(_Record):
    """Position 0, where the starting model stands."""


class Resumed(_Record):
    """The service could take no feedback since the record before, so that time is not counted as waiting."""


class Piece(_Record):
    """Part of a table of items, which a later edit names. Requests are committed between the pieces."""

    upload: str
    data: bytes


class Unlearned(_Record):
    """Earlier records of this period do not count: those of `users`, or if there are none, all of them."""

    since: float
    until: float
    users: list[str]
    first: int = 0  # the position of the first such record
    decisions: int = 0
    events: int = 0


class UnlearningUndone(_Record):
    """The `Unlearned` at the position `unlearning` no longer holds."""

    unlearning: int
    first: int


class Blank(_Record):
    """Holds the place of a record that was erased."""


class Erased(_Record):
    """Holds the place of a `UserForgotten`, once that was the store's last trace of the user."""


class Unreadable(_Record):
    """Stands in for a row that cannot be read. It is never stored."""

    decision: str | None


Record: TypeAlias = (
    events.Event | Started | Resumed | Piece | Unlearned | UnlearningUndone | Blank | Erased | Unreadable
)

# The store indexes a record by its decision and its step. A decision opens once and ends once; its rewards
# have no step, and nulls are never equal. For other records, the step is a code to find them by.
OPENS, ENDS = 0, 1
STEPS: dict[type, int] = {
    events.Decided: OPENS,
    events.Finished: ENDS,
    events.Discarded: ENDS,
    events.Observed: 2,
    events.UsersMerged: 3,
    events.UserForgotten: 4,
    Unlearned: 5,
    UnlearningUndone: 5,
    Blank: 6,
    Erased: 6,
}

encode = msgspec.json.Encoder().encode
decoder: msgspec.json.Decoder[Record] = msgspec.json.Decoder(Record)
UNREADABLE = (msgspec.MsgspecError, ValueError, KeyError, TypeError, AttributeError, RecursionError)


class Row(NamedTuple):
    time: float
    decision: str | None
    step: int | None
    body: str


def decision_of(record: Record) -> str | None:
    return record.id if type(record) is events.Decided else getattr(record, "decision", None)


def as_row(record: Record) -> Row:
    """Refuses a record that would not read back, since the log could not be replayed past it."""
    decision = decision_of(record)
    try:
        decoder.decode(body := encode(record))
        if decision and "\0" in decision:
            raise ValueError("its id holds a NUL")
    except UNREADABLE as error:
        raise BandwoodError(f"The request cannot be stored: {str(error)[:200]}. Change that value.") from None
    return Row(record.time, decision, STEPS.get(type(record)), body.decode())


def from_row(position: int, row: Row) -> Record:
    """The record in a row of any format. One that cannot be read is reported and set aside."""
    try:
        return decoder.decode(log_1.upgrade(row.body))
    except UNREADABLE as error:
        log.error("The record at log position %d cannot be read, and is set aside: %.200s", position, error)
    if row.decision and row.step == ENDS:  # or the decision would stay open for ever
        return events.Discarded(row.decision, row.time)
    return Unreadable(row.time, row.decision)
