"""The requests behind the rows of an exported log."""

from typing import Any

import msgspec
import numpy as np
import polars as pl

from bandwood.arrays import Longs
from bandwood.errors import BandwoodError, brief
from bandwood.recommender.request import MAX_SLOTS, Request, parse_request

# The export's columns, and the option of a request that each holds.
_PLAIN = {"user_id": "user", "placement": "placement", "keep_unknown": "keep_unknown"}
_AS_JSON = {"category_filter": "category"} | {
    name: name for name in ("given", "exclude", "among", "where", "exclude_seen", "pin", "boost")
}


def logged_requests(extras: pl.DataFrame) -> tuple[list[Request], Longs]:
    """The different requests, without their contexts, and the number of each row's."""
    names = [name for name in _PLAIN | _AS_JSON if name in extras.columns]
    numbers = np.zeros(extras.height, np.int64)
    if not names:
        return [parse_request(k=MAX_SLOTS)], numbers
    groups = extras.with_row_index().group_by(names, maintain_order=True).agg("index")
    for number, rows in enumerate(groups["index"]):
        numbers[rows] = number
    return [_request(cells) for cells in groups.select(names).iter_rows(named=True)], numbers


def _request(cells: dict[str, Any]) -> Request:
    options = {_PLAIN[name]: cell for name, cell in cells.items() if cell and name in _PLAIN}
    options |= {
        _AS_JSON[name]: _decoded(name, cell) for name, cell in cells.items() if cell and name in _AS_JSON
    }
    try:
        return parse_request(k=MAX_SLOTS, **options)
    except BandwoodError as error:
        raise BandwoodError(f"A request in the log cannot be read: {error}.") from None


def _decoded(column: str, text: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError):
        raise BandwoodError(f"Column {column!r} holds {brief(text)}. It must be JSON, or empty.") from None
