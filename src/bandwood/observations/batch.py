"""Checked events, and the limits that they keep."""

import time

import msgspec

FIELDS = ("item", "user", "kind", "time", "order", "value", "id")
BATCH_EVENTS = 100_000

MAX_ID_CHARACTERS = 1000
MAX_KIND_CHARACTERS = 64
MAX_VALUE = 1e12
MAX_DAYS_AHEAD = 366

# What each field must be, for messages.
_AN_ID = f"printable text or a whole number of at most {MAX_ID_CHARACTERS:,} characters"
EXPECTED = {
    "item": _AN_ID,
    "user": _AN_ID,
    "kind": f"a word such as view, cart or purchase, of at most {MAX_KIND_CHARACTERS} characters",
    "time": "a time like 2024-01-31T18:30:00Z or seconds since 1970, at most a year ahead",
    "order": _AN_ID,
    "value": f"a number from 0 to {MAX_VALUE:g}",
    "id": _AN_ID,
}


class Observations(msgspec.Struct):
    """Events as columns, in time order. The purchases of an order are adjacent and share one time."""

    item: list[str]
    user: list[str | None]
    kind: list[str]
    time: list[float]
    order: list[str | None]
    value: list[float | None]
    id: list[str | None]

    def __len__(self) -> int:
        return len(self.item)


def present(now: float) -> float:
    """The time that later events are moved back to. A replay's clock may lag behind its own history."""
    return max(now, time.time())
