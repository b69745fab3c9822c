"""Columns of times, as seconds since 1970."""

import polars as pl

from bandwood.observations.batch import MAX_SECONDS
from bandwood.tables import name_key, seconds_of
from bandwood.tables.frames import as_text
from bandwood.tables.numbers import Parser
from bandwood.tables.times import SPREADSHEET_DAYS

_DAY = 86_400
_COUNTS_OF_SECONDS = ("time", "timestamp", "ts")


def seconds_parser(sample: pl.Series, time_format: str | None) -> Parser:
    may_be_dates = time_format is None and name_key(sample.name) not in _COUNTS_OF_SECONDS
    if may_be_dates and as_text(sample).str.contains(r"^(19|20)\d\d[01]\d[0-3]\d$").all():
        time_format = "%Y%m%d"
    seconds = seconds_of(sample, time_format)
    if may_be_dates and seconds(sample.head(1000)).is_between(*SPREADSHEET_DAYS).all():
        return lambda cells: ((seconds(cells).fill_nan(None) - SPREADSHEET_DAYS[0]) * _DAY).round()
    return lambda cells: _in_seconds(_by_run(seconds, cells).fill_nan(None))


def seconds_of_day(cells: pl.Series) -> pl.Series:
    """For an export that gives the time of day apart from the date."""
    times = "1970-01-01 " + as_text(cells)
    return seconds_of(times, None)(times)


def _by_run(parse: Parser, cells: pl.Series) -> pl.Series:
    """Times are slow to read, and the lines of an order repeat one."""
    if cells.dtype != pl.String:
        return parse(cells)
    runs = cells.rle_id()
    return parse(cells.filter(runs.diff().fill_null(1) > 0)).gather(runs)


def _in_seconds(times: pl.Series) -> pl.Series:
    for _ in ("milliseconds", "microseconds", "nanoseconds"):
        if (too_large := times >= MAX_SECONDS).any():
            times = (times / 1000).zip_with(too_large, times)
    return times
