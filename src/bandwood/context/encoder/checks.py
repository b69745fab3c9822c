"""Checks of whole batches of contexts, and of the kinds that a user gives."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from bandwood.arrays import Floats
from bandwood.context.encoder.columns import MAX_WIDTH
from bandwood.context.encoder.fields import KINDS
from bandwood.context.encoder.values import LARGEST, UNNAMED, Flat, refusal
from bandwood.errors import BandwoodError


def check_kinds(kinds: Any) -> dict[str, str]:
    if not isinstance(kinds, Mapping):
        raise BandwoodError('kinds maps context fields to their kinds, as in kinds={"zip": "label"}')
    for name, kind in kinds.items():
        if kind not in KINDS:
            raise BandwoodError(f"{kind!r} is not a kind for field {name!r}; use one of: {', '.join(KINDS)}")
    return {str(name): kind for name, kind in kinds.items()}


def check_length(length: int, known: int) -> None:
    """In a bare list of numbers there is no telling which one is new or missing."""
    if length > MAX_WIDTH:
        raise refusal(UNNAMED, f"has {length:,} numbers, and the limit is {MAX_WIDTH:,}; send fewer")
    if known and length and length != known:
        raise refusal(UNNAMED, f"has {length} numbers, but earlier ones had {known}; use dicts to vary")


def check_rows(contexts: Any, flatten: Callable[[Any], Flat], length: int | None) -> list[Flat]:
    """`length` is that of bare lists so far: 0 if there were none, and None if any will do."""
    if isinstance(contexts, Mapping | str | bytes) or not isinstance(contexts, Iterable):
        raise BandwoodError(
            f"contexts are a list of dicts, a frame or a 2-D array, not a {type(contexts).__name__}"
        )
    rows: list[Flat] = []
    try:
        for flat in map(flatten, contexts):
            if length is not None and isinstance(unnamed := flat.get(UNNAMED), list):
                check_length(len(unnamed), length)
                length = len(unnamed)
            rows.append(flat)
    except BandwoodError as error:
        raise BandwoodError(f"row {len(rows)}: {error}") from None
    return rows


def check_array(array: np.ndarray[Any, Any], length: int) -> Floats:
    if array.ndim != 2 or array.dtype.kind not in "biuf":
        raise BandwoodError(
            f"an array of contexts needs numbers and one row for each; this has {array.dtype} "
            f"and the shape {array.shape}"
        )
    check_length(array.shape[1], length)
    if array.dtype.kind == "f" and (np.abs(array) > np.float32(LARGEST)).any():
        for row, column in np.argwhere(np.isinf(array))[:1]:
            raise refusal(UNNAMED, f"in row {row} is infinite in column {column}; use NaN if missing")
        array = array.clip(-LARGEST, LARGEST)
    return np.array(array, np.float32, order="C")
