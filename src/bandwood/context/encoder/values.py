"""Checks a context and reduces it to named, plain values. Nothing here depends on what was learned."""

import math
import unicodedata
from collections.abc import Container, Mapping, Set
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from hashlib import blake2b
from numbers import Integral, Real
from typing import Any, TypeAlias
from uuid import UUID

import numpy as np

from bandwood.errors import BandwoodError

LARGEST = 3.4e38  # just fits float32
MAX_DEPTH = 8
MAX_FIELDS = 4096
MAX_LIST = 4096
MAX_TEXT = 100_000
# A longer name or label is kept as its start and a digest, so that an open decision stays small.
LONGEST_KEPT = 256
# The name of a context that is only a list of numbers.
UNNAMED = ""

Scalar: TypeAlias = str | float | int
Value: TypeAlias = Scalar | list[Scalar | None]
# Nested names are joined by dots, and missing values are left out.
Flat: TypeAlias = dict[str, Value]


def flatten(context: Any, ignored: Container[str] = ()) -> Flat:
    """A checked copy of a context that shares nothing with it. `ignored` holds folded names."""
    flat: Flat = {}
    if type(context) is dict or isinstance(context, Mapping):
        _gather(context, "", 1, ignored, flat)
    elif isinstance(context, list | tuple | np.ndarray):
        _gather({UNNAMED: context}, "", 1, ignored, flat)
    elif hasattr(context, "to_dict") and getattr(context, "ndim", None) == 1:  # a row of a pandas frame
        _gather(context.to_dict(), "", 1, ignored, flat)
    elif context is not None:
        raise BandwoodError(f"a context is a dict or a list of numbers, not a {type(context).__name__}")
    return flat


def folded(text: str) -> str:
    """A name or label without its letter case, and in one Unicode form."""
    if len(text) <= LONGEST_KEPT and text.isascii():
        return text.lower()
    return unicodedata.normalize("NFKC", _shortened(text)).casefold()


def is_numbers(values: list[Any]) -> bool:
    return set(map(type, values)) <= {float, int}


def refusal(name: str, problem: str) -> BandwoodError:
    return BandwoodError(f"context field {name[:80]!r} {problem}" if name else f"the context {problem}")


def _gather(context: Mapping[Any, Any], prefix: str, depth: int, ignored: Container[str], flat: Flat) -> None:
    if depth > MAX_DEPTH:
        raise refusal(prefix[:-1], f"is nested more than {MAX_DEPTH} levels deep; flatten it")
    if len(context) + len(flat) > MAX_FIELDS:
        raise refusal(UNNAMED, f"has more than {MAX_FIELDS:,} fields; send fewer")
    for key, value in context.items():
        name = prefix + key if type(key) is str else prefix + str(key)
        if len(name) > LONGEST_KEPT or not name.isascii():
            name = _text(UNNAMED, name)
        if ignored and folded(name) in ignored:
            continue
        kind = type(value)
        if (kind is str and 0 < len(value) <= LONGEST_KEPT and value.isascii()) or (
            (kind is float or kind is int) and -1e18 < value < 1e18
        ):
            flat[name] = value
        elif isinstance(value, Mapping):
            _gather(value, name + ".", depth + 1, ignored, flat)
        elif (plain := _value(name, value)) is not None:
            flat[name] = plain


def _value(name: str, value: Any) -> Value | None:
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if not isinstance(value, list | tuple | Set):
        return _scalar(name, value)
    if len(value) > MAX_LIST:
        raise refusal(name, f"has {len(value):,} values, and the limit is {MAX_LIST:,}; send fewer")
    # The order of a set differs from one process to the next.
    values = sorted(value, key=str) if isinstance(value, Set) else list(value)
    if set(map(type, values)) == {float} and math.hypot(*values) < LARGEST:
        return values
    values = [_scalar(name, each) for each in values]
    return values if any(each is not None for each in values) else None


def _scalar(name: str, value: Any) -> Scalar | None:
    if isinstance(value, Enum):
        value = value.value
    if isinstance(value, str | UUID):
        return _text(name, str(value)) or None
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, np.datetime64 | np.timedelta64):
        return _scalar(name, value.astype(value.dtype.str[:3] + "[us]").item())
    if isinstance(value, Real | Decimal):
        return _number(name, value)
    if isinstance(value, datetime | time):
        return value.replace(tzinfo=None).isoformat(timespec="minutes")
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, timedelta):
        return value.total_seconds()
    raise refusal(
        name,
        f"holds a value of type {type(value).__name__}; use numbers, text, times, or a flat list of them",
    )


def _number(name: str, value: Any) -> Scalar | None:
    if isinstance(value, Integral) and -(2**63) <= int(value) < 2**64:
        return int(value)
    number = int(value) if isinstance(value, Integral) else float(value)
    if isinstance(number, int) and abs(number) < 2**128:
        return str(number)  # too long for MessagePack, and as an id it must keep its digits
    if number != number:
        return None
    if abs(number) == math.inf:
        raise refusal(name, "is infinite; give a finite number, or None for a missing one")
    return float(max(-LARGEST, min(number, LARGEST)))


def _text(name: str, text: str) -> str:
    if len(text) > MAX_TEXT:
        raise refusal(name, f"has more than {MAX_TEXT:,} characters; shorten it")
    try:
        text.encode()
    except UnicodeEncodeError:
        raise refusal(name, "holds text that is not valid Unicode; decode it properly") from None
    return _shortened(text)


def _shortened(text: str) -> str:
    if len(text) <= LONGEST_KEPT:
        return text
    return f"{text[:64]}#{blake2b(text.casefold().encode(), digest_size=8).hexdigest()}"
