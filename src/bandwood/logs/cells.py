"""How each column of a log is read. Every reader is chosen once, from a sample, and serves all batches."""

from collections.abc import Callable
from typing import NamedTuple

import polars as pl

from bandwood.tables import as_ids, is_identifier, numbers_of, seconds_of
from bandwood.tables.frames import as_text
from bandwood.tables.numbers import Parser
from bandwood.tables.values import boolean_parser, parser_for, without_markers

_MAX_POSITION = 1_000_000


class Reader(NamedTuple):
    column: str
    parse: Parser
    # Takes the cells and their parsed values.
    is_bad: Callable[[pl.Series, pl.Series], pl.Series]
    expected: str = ""


def item_reader(column: str, *, escaped: bool) -> Reader:
    return Reader(column, _id_parser(escaped), lambda _, ids: ids.fill_null("") == "", "an item's id")


def reward_reader(sample: pl.Series, *, blank: float | None, within: tuple[float, float] | None) -> Reader:
    """`blank` is what an empty cell means; with None, its row is bad."""
    numbers = numbers_of(sample)

    def parse(cells: pl.Series) -> pl.Series:
        return pl.select(pl.when(cells.is_null()).then(blank).otherwise(numbers(cells))).to_series()

    def is_bad(cells: pl.Series, rewards: pl.Series) -> pl.Series:
        good = rewards.is_finite() if within is None else rewards.is_between(*within)
        return ~good.fill_null(False) & (cells.is_not_null() | (blank is None))

    expected = (
        "a number" if within is None else f"a number in the reward range, {within[0]:g} to {within[1]:g}"
    )
    return Reader(sample.name, parse, is_bad, expected)


def probability_reader(sample: pl.Series) -> Reader:
    good = _requiring(lambda chances: chances.is_between(0, 1, closed="right"))
    return Reader(sample.name, numbers_of(sample), good, "a probability above 0 and at most 1")


def position_reader(sample: pl.Series) -> Reader:
    good = _requiring(lambda places: places.is_between(0, _MAX_POSITION) & (places == places.round()))
    return Reader(sample.name, numbers_of(sample), good, "a position, counted from 0 or from 1")


def showings_reader(sample: pl.Series) -> Reader:
    good = _requiring(lambda counts: counts.is_between(0, 1e15) & (counts == counts.round()))
    return Reader(sample.name, numbers_of(sample), good, "a number of showings")


def time_reader(sample: pl.Series, time_format: str | None) -> Reader:
    """Gives numbers in the order of the times: seconds since 1970, unless the column is already numbers."""
    parse = seconds_of(sample, time_format)
    expected = f"a time like {time_format}" if time_format else "a time like 2024-01-31 18:30:00"
    return Reader(sample.name, parse, _requiring(pl.Series.is_finite), expected)


def context_reader(sample: pl.Series) -> Reader:
    """Text may spell numbers, times or lists, and a name such as `userId` makes labels."""
    parse: Parser
    if is_identifier(sample.name) and not sample.dtype.is_nested():
        parse = _label_ids
    elif sample.dtype == pl.String:
        parse = _of_text(parser_for(sample))
    else:
        parse = _caster(pl.Float64() if sample.dtype.is_numeric() else sample.dtype)
    values = parse(sample)

    def is_bad(cells: pl.Series, values: pl.Series) -> pl.Series:
        if values.dtype == pl.String:
            return never_bad(cells, values)
        if values.dtype.is_float() and values.null_count() == cells.null_count():
            return values.is_infinite()
        unread = values.is_null() & _present(cells)
        if values.dtype == pl.List(pl.Float64):
            return unread | values.list.eval(pl.element().is_infinite()).list.any()
        return unread | values.is_infinite() if values.dtype.is_float() else unread

    return Reader(sample.name, parse, is_bad, f"like the rest of the column ({describe(values.dtype)})")


def extra_reader(column: str, *, escaped: bool) -> Reader:
    parsers = dict.fromkeys(["decision_id", "user_id", "placement"], _id_parser(escaped))
    parsers |= dict.fromkeys(["holdout", "keep_unknown"], _of_text(boolean_parser))
    return Reader(
        column,
        parsers.get(column, as_text),
        lambda cells, values: values.is_null() & cells.is_not_null(),
        "true or false",
    )


def never_bad(cells: pl.Series, _: pl.Series) -> pl.Series:
    return pl.repeat(False, len(cells), eager=True)


def describe(dtype: pl.DataType) -> str:
    if isinstance(dtype, pl.List | pl.Array):
        return "vectors" if dtype.inner.is_float() else "lists of labels"
    if dtype.is_numeric():
        return "numbers"
    return "times" if dtype.is_temporal() else "true or false" if dtype == pl.Boolean else "labels"


def _requiring(is_good: Parser) -> Callable[[pl.Series, pl.Series], pl.Series]:
    return lambda _, values: ~is_good(values).fill_null(False)


def _of_text(parse: Parser) -> Parser:
    return lambda cells: parse(as_text(cells))


def _present(cells: pl.Series) -> pl.Series:
    return (without_markers(cells) if cells.dtype == pl.String else cells).is_not_null()


def _caster(dtype: pl.DataType) -> Parser:
    def cast(cells: pl.Series) -> pl.Series:
        if cells.dtype.is_nested() != dtype.is_nested():
            return pl.repeat(None, len(cells), dtype=dtype, eager=True)
        return cells.cast(dtype, strict=False)

    return cast


def _id_parser(escaped: bool) -> Parser:
    # An export guards ids against spreadsheets with an apostrophe.
    return lambda cells: as_ids(cells).str.strip_prefix("'" if escaped else "")


def _label_ids(cells: pl.Series) -> pl.Series:
    # Where some ids are missing, pandas writes 7.0 for 7.
    return without_markers(as_ids(cells)).str.replace(r"^(\d+)\.0$", "$1")
