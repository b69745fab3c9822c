"""Frames of plain columns (text, numbers, booleans, times and lists of them) from Python and other frames."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date, datetime
from itertools import chain, islice
from typing import Any

import msgspec
import numpy as np
import polars as pl

from bandwood.errors import BandwoodError
from bandwood.tables.limits import MAX_NESTING, check_width, too_deep

# Polars takes * and ^...$ for patterns of names.
_PATTERN = re.compile(r"^\*$|^\^+(?=.*\$$)", re.DOTALL)
_PANDAS_GAPS = ("NAType", "NaTType")
_NONE = type(None)
_DTYPES: list[tuple[set[type], pl.DataType]] = [
    ({str}, pl.String()),
    ({bool}, pl.Boolean()),
    ({int}, pl.Int64()),
    ({int, float}, pl.Float64()),
    ({date}, pl.Date()),
]


def distinct_names(names: Iterable[object]) -> list[str]:
    """Blank names become `column 3`, and repeated ones `price (2)`."""
    seen: Counter[str] = Counter()
    result = []
    for number, given in enumerate(names, 1):
        name = base = _PATTERN.sub("", str(given).strip()) or f"column {number}"
        while seen[name]:
            seen[base] += 1
            name = f"{base} ({seen[base]})"
        seen[name] += 1
        result.append(name)
    return result


def from_records(records: Sequence[Mapping[Any, Any]]) -> pl.DataFrame:
    return _frame(_record_columns(records, "", 0))


def from_pandas(frame: Any) -> pl.DataFrame:
    # Polars' own conversion needs PyArrow, and refuses columns of mixed types.
    if any(name is not None for name in frame.index.names):
        frame = frame.reset_index(drop=frame.index.name in frame.columns)
    check_width(len(frame.columns))
    return _frame(series for name, column in frame.items() for series in _pandas_columns(str(name), column))


def plain(frame: pl.DataFrame) -> pl.DataFrame:
    check_width(frame.width)
    return _frame([series for column in _frame(frame.get_columns()) for series in _plain_columns(column, 0)])


def stacked(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """One frame from several whose columns and types may differ."""
    if not frames:
        return pl.DataFrame()
    dtypes: dict[str, set[pl.DataType]] = {}
    for frame in frames:
        for column in frame:
            if column.null_count() < len(column):
                dtypes.setdefault(column.name, set()).add(column.dtype)
    check_width(len(dtypes))
    mixed = {
        name for name, kinds in dtypes.items() if len(kinds) > 1 and not all(k.is_numeric() for k in kinds)
    }
    alike = [
        frame.with_columns(as_text(frame[name]) for name in mixed & set(frame.columns)) for frame in frames
    ]
    return pl.concat(alike, how="diagonal_relaxed")


def completed(frame: pl.DataFrame, names: Iterable[str]) -> pl.DataFrame:
    """With a blank column for each name that it lacks, as a piece of a JSON file may."""
    present = set(frame.columns)
    return frame.with_columns(pl.lit(None, pl.String).alias(name) for name in names if name not in present)


def with_row_for_each(frame: pl.DataFrame, parts: Sequence[Sequence[Mapping[str, Any]]]) -> pl.DataFrame:
    """Each row once for each of its parts, with that part's fields. A row that has none stays."""
    rows = np.repeat(np.arange(len(parts)), [len(each) or 1 for each in parts])
    fields = from_records([part for each in parts for part in each or [{}]])
    return frame[rows].with_columns(fields.get_columns())


def with_prefix(frame: pl.DataFrame, prefix: str) -> pl.DataFrame:
    """The columns whose names start so, without that start. With none, the frame keeps its height."""
    columns = {name.removeprefix(prefix): frame[name] for name in frame.columns if name.startswith(prefix)}
    return pl.DataFrame(columns) if columns else pl.DataFrame(height=frame.height)


def as_text(series: pl.Series) -> pl.Series:
    if series.dtype.is_nested():
        return pl.Series(series.name, [_text(value) for value in series.to_list()], pl.String)
    return series.cast(pl.String)


def _frame(series: Iterable[pl.Series]) -> pl.DataFrame:
    try:
        columns = list(series)
    except UnicodeEncodeError as error:
        raise BandwoodError(f"{error.object[:60]!a} is not valid Unicode. Decode it properly.") from None
    check_width(len(columns))
    return pl.DataFrame(dict(zip(distinct_names(column.name for column in columns), columns, strict=True)))


def _plain_columns(series: pl.Series, depth: int) -> Iterator[pl.Series]:
    dtype = series.dtype
    if depth > MAX_NESTING:
        raise too_deep()
    if isinstance(dtype, pl.Struct) and _is_context(series.name):
        yield from _python_columns(series.name, series.to_list(), depth)
    elif isinstance(dtype, pl.Struct):
        for field in series.struct.unnest():
            yield from _plain_columns(field.alias(f"{series.name}.{field.name}"), depth + 1)
    elif dtype == pl.Object or (isinstance(dtype, pl.List | pl.Array) and dtype.inner.is_nested()):
        yield from _python_columns(series.name, series.to_list(), depth)
    elif dtype in (pl.Categorical, pl.Enum):
        yield series.cast(pl.String)
    elif isinstance(dtype, pl.Decimal):
        yield series.cast(pl.Float64 if dtype.scale else pl.Int128)
    elif dtype == pl.Binary:
        yield series.bin.encode("hex")
    else:
        yield series


def _pandas_columns(name: str, column: Any) -> Iterator[pl.Series]:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        yield pl.Series(name, column.to_numpy(), nan_to_null=True)
    elif column.dtype.kind == "M" and str(column.dt.tz) in ("None", "UTC"):
        yield pl.Series(name, column.to_numpy("datetime64[us]"))
    else:
        yield from _python_columns(name, column.astype(object).where(column.notna(), None).tolist(), 0)


def _record_columns(records: Sequence[Mapping[Any, Any]], prefix: str, depth: int) -> Iterator[pl.Series]:
    if depth > MAX_NESTING:
        raise too_deep()
    keys = dict.fromkeys(chain.from_iterable(records))
    check_width(len(keys))
    for key in keys:
        yield from _python_columns(f"{prefix}{key}", [record.get(key) for record in records], depth)


def _python_columns(name: str, values: list[Any], depth: int) -> Iterator[pl.Series]:
    types = set(map(type, values)) - {_NONE}
    if (float in types and not types <= {int, float}) or any(kind.__name__ in _PANDAS_GAPS for kind in types):
        values = [None if _is_gap(value) else value for value in values]
        types = set(map(type, values)) - {_NONE}
    if types and all(issubclass(kind, Mapping) for kind in types) and not _is_context(name):
        yield from _record_columns([value or {} for value in values], f"{name}.", depth + 1)
    elif types and all(issubclass(kind, list | tuple | set | np.ndarray) for kind in types):
        yield _lists(name, values)
    else:
        yield _scalars(name, values)


def _is_context(name: str) -> bool:
    """A log's contexts stay whole, as JSON: a column for each field would lose mixed values' types."""
    return name.lower() == "context"


def _is_gap(value: Any) -> bool:
    """Rows taken from a pandas frame mark what is missing with NaN, NA or NaT, in columns of any type."""
    return (type(value) is float and value != value) or type(value).__name__ in _PANDAS_GAPS


def _lists(name: str, values: list[Any]) -> pl.Series:
    if all(isinstance(value, np.ndarray) and value.dtype.kind == "f" and value.ndim == 1 for value in values):
        return pl.Series(name, values)
    rows = [None if value is None else _as_list(value) for value in values]
    elements = list(chain.from_iterable(filter(None, rows)))
    if any(issubclass(kind, Mapping | list | tuple) for kind in set(map(type, elements))):
        return pl.Series(name, [_text(row) for row in rows], pl.String)
    members = _scalars("", elements)
    alike = iter(members.to_list())
    return pl.Series(name, [row and list(islice(alike, len(row))) for row in rows], pl.List(members.dtype))


def _as_list(values: Any) -> list[Any]:
    if isinstance(values, np.ndarray):
        return list(np.atleast_1d(values).tolist())
    # The order of a set differs from one process to the next.
    return sorted(values, key=str) if isinstance(values, set) else list(values)


def _scalars(name: str, values: list[Any]) -> pl.Series:
    types = set(map(type, values)) - {_NONE}
    if any(issubclass(kind, np.generic) for kind in types):
        return _scalars(name, [value.item() if isinstance(value, np.generic) else value for value in values])
    if not types:
        return pl.Series(name, values, pl.Null)
    # Times with offsets become text, which keeps both the instant and the hour on the wall.
    if all(issubclass(kind, datetime) for kind in types) and not any(
        time.tzinfo for time in filter(None, values)
    ):
        return pl.Series(name, values, pl.Datetime("us"))
    dtype = next((dtype for kinds, dtype in _DTYPES if types <= kinds), None)
    if dtype is not None and not (int in types and _has_long_integer(values, dtype)):
        return pl.Series(name, values, dtype)
    return pl.Series(name, [_text(value) for value in values], pl.String)


def _has_long_integer(values: list[Any], dtype: pl.DataType) -> bool:
    """Whether an id would lose digits as this type."""
    limit = 2**63 if dtype.is_integer() else 2**53
    return any(type(value) is int and abs(value) >= limit for value in values)


def _text(value: Any) -> str | None:
    if isinstance(value, Mapping | list | tuple):
        try:
            return msgspec.json.encode(value, enc_hook=_jsonable).decode()
        except RecursionError:
            raise too_deep() from None
    return None if value is None or (isinstance(value, float) and np.isnan(value)) else str(value)


def _jsonable(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return dict(value) if isinstance(value, Mapping) else None if _is_gap(value) else str(value)
