"""From the arguments that `Recommender` takes to the bodies that the service reads."""

import gzip
import json
import math
import os
from collections.abc import Iterable, Mapping
from datetime import date, time
from decimal import Decimal
from numbers import Integral, Real
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote
from uuid import UUID

from bandwood.errors import BandwoodError, brief

LISTS = {"after", "among", "boost", "category", "exclude", "fallback", "fields", "given"}


class Payload(NamedTuple):
    data: bytes
    media_type: str


def request(**options: Any) -> dict[str, Any]:
    """The service wants a list where the library also takes a lone value or any collection."""
    sent = {name: value for name, value in options.items() if value is not None}
    for name in LISTS.intersection(sent):
        sent[name] = rows(sent[name])
    if "category" in sent:
        sent["category"] = list(map(str, sent["category"]))
    if "pin" in sent:
        sent["pin"] = by_id(sent["pin"])
    return sent


def items(source: Any) -> Payload:
    return file_body(source) if is_path(source) else json_body({"items": rows(source)})


def segment(id: Any) -> str:
    """An id as part of a path, in which even ".." must stay what it is."""
    if not isinstance(id, str | Integral | UUID) or isinstance(id, bool) or id == "":
        raise BandwoodError(f"{brief(id)} is not an id; give text or a whole number")
    return quote(id if isinstance(id, str) else str(id), safe="", errors="surrogatepass").replace(".", "%2E")


def json_body(message: Any) -> Payload:
    """NaN and infinity are written out, so that the service treats them as the library does."""
    try:
        return Payload(
            json.dumps(message, default=_plain, separators=(",", ":")).encode(), "application/json"
        )
    except (TypeError, ValueError, RecursionError) as error:
        raise BandwoodError(f"The request cannot be written as JSON: {error}.") from None


def file_body(table: Any) -> Payload:
    """A file as it is, or rows as a JSON file. The service tells a file's format by its content."""
    try:
        data = Path(table).expanduser().read_bytes() if is_path(table) else json_body(rows(table)).data
    except OSError as error:
        raise BandwoodError(f"Cannot read {table}: {error.strerror}. Check the path.") from None
    return Payload(data if data.startswith(b"\x1f\x8b") else gzip.compress(data, 1), "application/gzip")


def is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def is_frame(value: Any) -> bool:
    return hasattr(value, "columns")


def rows(values: Any) -> list[Any]:
    """A frame's rows, or a collection's members. A lone id or dict stands for a list of one."""
    if is_frame(values):
        return list(values.to_dicts() if hasattr(values, "to_dicts") else values.to_dict("records"))
    is_lone = isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable)
    return [values] if is_lone else list(values)


def by_id(mapping: Any) -> Any:
    """JSON's keys are text, and `json` refuses NumPy's integers as keys."""
    if not isinstance(mapping, Mapping):
        return mapping
    return {int(key) if hasattr(key, "__index__") else key: value for key, value in mapping.items()}


def _plain(value: Any) -> Any:
    if type(value).__name__ in ("NAType", "NaTType"):  # pandas' missing values
        return math.nan
    if isinstance(value, UUID):
        return str(value)
    if isinstance(value, date | time):
        return value.isoformat()
    if getattr(getattr(value, "dtype", None), "kind", "") == "M":  # `tolist` would give nanoseconds
        return value.astype("datetime64[us]").tolist()
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Decimal | Real):
        return float(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Iterable) and not isinstance(value, bytes):
        return list(value)
    raise TypeError(f"{brief(value)} is not text, a number, a time, a list or a dict")
