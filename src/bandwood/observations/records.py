"""Events from dicts. This path is taken for each event that a site reports, so it makes no frame."""

import math
from collections.abc import Iterable, Mapping
from datetime import UTC, date, datetime
from decimal import Decimal
from numbers import Real
from operator import itemgetter
from typing import Any, TypeAlias
from uuid import UUID

from bandwood.errors import BandwoodError, brief
from bandwood.observations.batch import (
    EXPECTED,
    FIELDS,
    MAX_DAYS_AHEAD,
    MAX_ID_CHARACTERS,
    MAX_KIND_CHARACTERS,
    MAX_VALUE,
    Observations,
    present,
)
from bandwood.observations.kinds import PURCHASE, REFUND, VIEW, usual_kind
from bandwood.tables.times import MAX_SECONDS

# The values of FIELDS.
Row: TypeAlias = tuple[str, str | None, str, float, str | None, float | None, str | None]

_KNOWN = frozenset(FIELDS)


def parse_events(events: Iterable[Mapping[str, Any]], now: float) -> Observations:
    """Check dicts that have the fields of an event and no others. The first bad one raises."""
    rows: list[Row] = []
    for event in events:
        try:
            rows.append(_row(event, now))
        except BandwoodError as error:
            raise BandwoodError(f"Event {len(rows) + 1} {error}") from None
    if not rows:
        return Observations([], [], [], [], [], [], [])
    batch = Observations(*map(list, zip(*(_in_order(rows) if len(rows) > 1 else rows), strict=True)))
    if batch.time[-1] > now:
        latest = present(now)
        batch.time = [min(time, latest) for time in batch.time]
    return batch


def _in_order(rows: list[Row]) -> list[Row]:
    """By time, with each order's purchases moved up to its first."""
    groups: dict[str | int, list[Row]] = {}
    for number, row in enumerate(sorted(rows, key=itemgetter(3))):
        group = groups.setdefault(row[4] if row[4] is not None and row[2] == PURCHASE else number, [])
        group.append((*row[:3], group[0][3], *row[4:]) if group else row)
    return [row for group in groups.values() for row in group]


def _row(event: Mapping[str, Any], now: float) -> Row:
    if type(event) is not dict and not isinstance(event, Mapping):
        raise BandwoodError(f'is {brief(event)}. It must be an object such as {{"item": "tent"}}.')
    if not _KNOWN.issuperset(event):
        unknown = next(name for name in event if name not in _KNOWN)
        raise BandwoodError(f"has the unknown field {brief(unknown)}. The fields are {', '.join(FIELDS)}.")
    get = event.get
    item, order = _id(get("item"), "item"), _id(get("order"), "order")
    if item is None:
        raise BandwoodError("has no item. Give the id that it has in the catalog.")
    kind = _kind(get("kind"), VIEW if order is None else PURCHASE)
    time, value = _time(get("time"), now), _value(get("value"), kind)
    return item, _id(get("user"), "user"), kind, time, order, value, _id(get("id"), "id")


def _id(given: Any, field: str) -> str | None:
    if isinstance(given, str):
        if len(given) <= MAX_ID_CHARACTERS and is_storable(given):
            return str(given) if given.strip() else None  # blank, as in a file
    elif given is None or (isinstance(given, float) and math.isnan(given)):  # a gap in a row from pandas
        return None
    elif isinstance(given, UUID):
        return str(given)
    elif _is_number(given) and abs(given) < 1e100 and given == int(given):
        return str(int(given))
    raise _bad(field, given)


def _kind(given: Any, default: str) -> str:
    if isinstance(given, str) and len(given) <= MAX_KIND_CHARACTERS and is_storable(given):
        return usual_kind(str(given)) or default
    if given is None:
        return default
    raise _bad("kind", given)


def _time(given: Any, now: float) -> float:
    if given is None:
        return float(now)
    try:
        seconds = _seconds(given)
    except (ValueError, OverflowError):
        raise _bad("time", given) from None
    if seconds < 0 or (seconds > now and seconds > present(now) + MAX_DAYS_AHEAD * 86_400):
        raise _bad("time", given)
    return seconds


def _seconds(given: Any) -> float:
    if _is_number(given):
        count = float(given)
        for unit in (1, 1e3, 1e6, 1e9):
            if count / unit < MAX_SECONDS:
                return count / unit
    if not isinstance(given, str | date):
        raise ValueError
    moment = given if isinstance(given, datetime) else datetime.fromisoformat(str(given))
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _value(given: Any, kind: str) -> float | None:
    if given is None:
        return None
    # Shops write a refund's amount with either sign.
    if _is_number(given) and (-MAX_VALUE if kind == REFUND else 0) <= given <= MAX_VALUE:
        return abs(float(given))
    raise _bad("value", given)


def _is_number(given: Any) -> bool:
    if type(given) in (float, int):
        return True
    return (
        given.is_finite()
        if isinstance(given, Decimal)
        else isinstance(given, Real) and not isinstance(given, bool)
    )


def is_storable(text: str) -> bool:
    """A NUL character is not, and neither is half of a surrogate pair."""
    return "\0" not in text and (text.isascii() or text.encode(errors="replace").decode() == text)


def _bad(field: str, given: Any) -> BandwoodError:
    return BandwoodError(f"has {brief(given)} as its {field}, which must be {EXPECTED[field]}.")
