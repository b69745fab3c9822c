"""How a value becomes numbers, for each kind of field. A reader gives None for a value of another kind."""

import math
import re
from collections.abc import Callable, Sequence
from datetime import datetime
from functools import lru_cache
from typing import TypeAlias, cast

from bandwood.context.encoder.values import LARGEST, Scalar, Value, is_numbers
from bandwood.tables import is_identifier

Numbers: TypeAlias = Sequence[float]

_DECIMAL = re.compile(r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*", re.ASCII)
_DATE = re.compile(r"\d{4}-\d\d-\d\d($|[T ]\d\d:\d\d)", re.ASCII)
_CLOCK = re.compile(r"([01]?\d|2[0-3]):([0-5]\d)(:[0-5]\d(\.\d+)?)?(Z|[-+]\d\d:\d\d)?", re.ASCII)
_PLACE = "(local|utc|current|visit|visitor|event|request|order)?"
_HOUR = re.compile(_PLACE + "(hour|hr)(ofday|oftheday|local|utc)?")
_WEEKDAY = re.compile(_PLACE + "(iso)?(weekday|dayofweek|dayoftheweek|dow|wday)")
_MOMENT = re.compile(r"(?i:timestamp|time|date|\bts|_ts|_at)$|[a-z]At$")
_TRUTH = {"true": 1.0, "false": 0.0}
_NO_HOUR, _NO_WEEKDAY = (math.nan,) * 4, (math.nan,) * 2
_DAY = 86_400
_THURSDAY = 3  # 1 January 1970


def apparent_kind(name: str, value: Value, is_varied: bool) -> str | None:
    """The kind that one value suggests; None for words.

    A number in text is a code, such as "10115" or "17.4", unless it has decimals and its field `is_varied`.
    """
    named = _kind_by_name(name)
    if named == "label":
        return "label"
    if isinstance(value, list):
        has_text = any(isinstance(each, str) for each in value)
        return "label" if has_text else "number"
    number = as_number(value)
    if number is None:
        return "time" if read_time(value) else None
    is_epoch = 5e8 < number < 5e9 or 5e11 < number < 5e12
    if named and not isinstance(value, bool) and (named != "time" or is_epoch):
        return named
    return "label" if isinstance(value, str) and not (is_varied and "." in value) else "number"


@lru_cache(4096)
def _kind_by_name(name: str) -> str | None:
    last = name.rpartition(".")[2]
    letters = re.sub("[^a-z]", "", last.lower())
    if is_identifier(last):
        return "label"
    if _HOUR.fullmatch(letters):
        return "hour"
    return "weekday" if _WEEKDAY.fullmatch(letters) else "time" if _MOMENT.search(last) else None


def as_number(value: Value | None) -> float | None:
    """The number that a value is or spells."""
    if isinstance(value, float | int):
        return value
    if not isinstance(value, str) or len(value) > 400:
        return None
    if _DECIMAL.fullmatch(value):
        return max(-LARGEST, min(float(value), LARGEST))
    return _TRUTH.get(value.lower())


def as_label(value: Scalar) -> str:
    """7, 7.0 and "7" are one label: pandas turns whole numbers into floats when some are missing."""
    if isinstance(value, bool):
        return "true" if value else "false"
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def read_numbers(value: Value) -> Numbers | None:
    if not isinstance(value, list):
        number = as_number(value)
        return None if number is None else (number,)
    if is_numbers(value):
        return cast(Numbers, value)
    numbers = [math.nan if each is None else as_number(each) for each in value]
    return None if None in numbers else cast(Numbers, numbers)


def read_hour(value: Value) -> Numbers | None:
    hour = as_number(value)
    if hour is not None:
        return _hour(hour)
    moment = read_time(value)
    return moment and moment[:4]


def read_weekday(value: Value) -> Numbers | None:
    day = as_number(value)
    if day is not None:
        return _weekday(day)
    moment = read_time(value)
    return moment and moment[4:]


def read_time(value: Value) -> Numbers | None:
    """The hour and weekday as written, in whatever zone. A number counts from 1970 in UTC."""
    seconds = as_number(value)
    if seconds is not None:
        days, seconds = divmod(seconds / 1000 if seconds > 1e11 else seconds, _DAY)
        return _hour(seconds // 60 / 60) + _weekday(days + _THURSDAY + 1)
    if not isinstance(value, str):
        return None
    if clock := _CLOCK.fullmatch(value):
        return _hour((int(clock[1]) * 60 + int(clock[2])) / 60) + _NO_WEEKDAY
    if not (start := _DATE.match(value)):
        return None
    try:
        moment = datetime.fromisoformat(start[0])
    except ValueError:
        return None
    hour = _hour((moment.hour * 60 + moment.minute) / 60) if start[1] else _NO_HOUR
    return hour + _weekday(moment.isoweekday())


@lru_cache(2048)
def _hour(hour: float) -> tuple[float, ...]:
    """With the second harmonic, a linear model can tell lunch and evening from the hours between."""
    angle = hour % 24 * (math.tau / 24)
    return math.sin(angle), math.cos(angle), math.sin(2 * angle), math.cos(2 * angle)


def _weekday(day: float) -> tuple[float, ...]:
    angle = day % 7 * (math.tau / 7)
    return math.sin(angle), math.cos(angle)


READERS: dict[str, Callable[[Value], Numbers | None]] = {
    "number": read_numbers,
    "time": read_time,
    "hour": read_hour,
    "weekday": read_weekday,
}
