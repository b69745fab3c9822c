"""Read a column as numbers or times, whatever type its batches have. A sample settles how."""

import polars as pl

from bandwood.errors import BandwoodError
from bandwood.tables.columns import name_key
from bandwood.tables.frames import as_text
from bandwood.tables.numbers import Parser, number_parser
from bandwood.tables.times import MAX_SECONDS, SPREADSHEET_DAYS, time_parser
from bandwood.tables.values import boolean_parser, without_markers

_COUNTS_OF_SECONDS = ("time", "timestamp", "ts")


def numbers_of(sample: pl.Series) -> Parser:
    """Gives Float64, with 1 and 0 for true and false, and null for other cells."""
    from_text = number_parser(
        without_markers(as_text(sample.clear() if sample.dtype.is_numeric() else sample))
    )

    def parse(cells: pl.Series) -> pl.Series:
        if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
            return cells.cast(pl.Float64).fill_nan(None)
        text = as_text(cells)
        numbers = from_text(text)
        return numbers.fill_null(boolean_parser(text).cast(pl.Float64)) if numbers.has_nulls() else numbers

    return parse


def as_numbers(cells: pl.Series) -> pl.Series:
    return numbers_of(cells)(cells)


def seconds_of(sample: pl.Series, time_format: str | None = None) -> Parser:
    """Gives seconds since 1970, and null for other cells. Small numbers, such as a counter's, stay."""
    may_be_dates = time_format is None and name_key(sample.name) not in _COUNTS_OF_SECONDS
    if may_be_dates and as_text(sample).str.contains(r"^(19|20)\d\d[01]\d[0-3]\d$").all():
        time_format = "%Y%m%d"
    if times := _time_parser(sample, time_format):
        return lambda cells: _by_run(times, cells).dt.epoch("us") / 1e6
    numbers = numbers_of(sample)
    first = numbers(sample.head(1000))
    # A spreadsheet gives the time of day as a fraction.
    if (may_be_dates or (first % 1 > 0).any()) and first.is_between(*SPREADSHEET_DAYS).all():
        return lambda cells: ((numbers(cells) - SPREADSHEET_DAYS[0]) * 86_400).round()
    return lambda cells: _in_seconds(numbers(cells))


def _by_run(parse: Parser, cells: pl.Series) -> pl.Series:
    """Times are slow to read, and the lines of an order or of a list repeat one."""
    runs = cells.rle_id()
    return parse(cells.filter(runs.diff().fill_null(1) > 0)).gather(runs)


def _in_seconds(times: pl.Series) -> pl.Series:
    for _ in ("milliseconds", "microseconds", "nanoseconds"):
        times = (times / 1000).zip_with(times >= MAX_SECONDS, times)
    return times


def _time_parser(sample: pl.Series, time_format: str | None) -> Parser | None:
    if sample.dtype in (pl.Datetime, pl.Date):
        return lambda cells: cells.cast(pl.Datetime("us"), strict=False)
    try:
        if time_format is None:
            parse = time_parser(sample, to_utc=True) if sample.dtype == pl.String else None
            return parse and (lambda cells: parse(as_text(cells)))
        as_text(sample.head(1)).str.to_datetime(time_format, strict=False)
    except BandwoodError as error:
        raise BandwoodError(
            f"{error} Or give their pattern, such as --time-format '%d/%m/%Y %H:%M'."
        ) from None
    except pl.exceptions.PolarsError:
        raise BandwoodError(f"{time_format!r} is no time format. An example is '%d/%m/%Y %H:%M'.") from None
    return lambda cells: as_text(cells).str.to_datetime(time_format, time_unit="us", strict=False)
