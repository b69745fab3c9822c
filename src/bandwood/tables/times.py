"""Dates and times as text. They keep their wall-clock time, which is what matters in a context."""

from functools import partial

import polars as pl

from bandwood.errors import BandwoodError
from bandwood.tables.numbers import Parser

# A spreadsheet counts days from the end of 1899. These are the years 1970 to 2100.
SPREADSHEET_DAYS = 25_569, 73_051
# A count of seconds is smaller until the year 5138, so a larger number counts milliseconds or less.
MAX_SECONDS = 1e11
_DATE_SHAPE = r"^(\d+[-/.]\d+[-/.]\d|\d+[ -]\p{L}{3,9}[ -]\d\d|\p{L}{3,9}[ -]\d+(, |[ -])\d\d)"
_WEEKDAY = r"^(Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*, "
_YEAR_FIRST = ["%Y-%m-%d", "%Y/%m/%d"]
_NAMED_MONTH = ["%d %B %Y", "%B %d, %Y", "%d-%B-%y", "%d-%B-%Y", "%B-%d-%y", "%B %d %Y"]
_DAY_FIRST = ["%d/%m/%y", "%d/%m/%Y", "%d-%m-%Y"]
_MONTH_FIRST = ["%m/%d/%y", "%m/%d/%Y", "%m-%d-%Y"]
_CLOCKS = [" %H:%M:%S%.f", " %H:%M:%S%.f%#z", "", " %H:%M", " %H:%M%#z", " %I:%M:%S %p", " %I:%M %p"]


def time_parser(sample: pl.Series, *, to_utc: bool = False) -> Parser | None:
    """Reads times in the style that `sample`, which is text, mostly has; None if it holds few."""
    sample = sample.drop_nulls().str.replace(_WEEKDAY, "")
    if sample.head(100).str.contains(_DATE_SHAPE).sum() * 2 <= len(sample.head(100)):
        return None
    styles = [_YEAR_FIRST, ["%d.%m.%Y"], _NAMED_MONTH, _DAY_FIRST, _MONTH_FIRST]
    readings = []
    for dates in styles:
        readings.append(_read(sample, dates, to_utc))
        if dates is not _DAY_FIRST and not readings[-1].null_count():
            break
    best = min(range(len(readings)), key=lambda index: readings[index].null_count())
    if readings[best].null_count() * 2 >= len(sample):
        return None
    if styles[best] is _DAY_FIRST:
        _refuse_ambiguity(sample, *readings[-2:])
    return partial(_read, dates=styles[best], to_utc=to_utc)


def _refuse_ambiguity(sample: pl.Series, day_first: pl.Series, month_first: pl.Series) -> None:
    unclear = sample.filter(day_first != month_first)
    if day_first.null_count() == month_first.null_count() and len(unclear):
        raise BandwoodError(
            f"In column {sample.name!r}, {unclear[0]!r} could have the day or the month first. "
            "Write dates like 2024-01-31."
        )


def _read(text: pl.Series, dates: list[str], to_utc: bool) -> pl.Series:
    text = text.str.replace_all(_WEEKDAY + "| ?(UTC|GMT|Z)$", "").str.replace(r"(\d)T(\d)", "$1 $2")
    text = text.str.replace(r"(:\d\d(?:\.\d+)?) ?([-+]\d\d(:?\d\d)?)$", "$1$2" if to_utc else "$1")
    times = pl.Series(text.name, dtype=pl.Datetime("us")).extend_constant(None, len(text))
    for layout in (date + clock for clock in _CLOCKS for date in dates):
        unread = (times.is_null() & text.is_not_null()).arg_true()
        if unread.is_empty():
            break
        read = text[unread].str.to_datetime(layout, time_unit="us", strict=False).dt.replace_time_zone(None)
        # %Y also takes the 24 of 01/02/24, as the year 24.
        plausible = read.dt.year() > 999
        times.scatter(unread.filter(plausible), read.filter(plausible))
    return times
