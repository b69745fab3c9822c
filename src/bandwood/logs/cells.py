"""How each column of a log is read and checked."""

from collections.abc import Callable

import polars as pl

from bandwood.tables import as_ids, is_identifier, numbers_of, seconds_of
from bandwood.tables.checks import Reader
from bandwood.tables.frames import as_text
from bandwood.tables.numbers import Parser
from bandwood.tables.values import boolean_parser, text_parser, unguarded, without_markers

_MAX_POSITION = 1_000_000


def item_reader(column: str, *, guarded: bool) -> Reader:
    return Reader(column, _id_parser(guarded), lambda _, ids: ids.fill_null("") == "", "an item's id")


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
    expected = f"a time like {time_format}" if time_format else "a time like 2024-01-31 18:30:00"
    return Reader(sample.name, seconds_of(sample, time_format), _requiring(pl.Series.is_finite), expected)


def context_reader(sample: pl.Series) -> Reader:
    """Text may spell numbers, times or lists, and a name such as `userId` makes labels."""
    parse: Parser
    if is_identifier(sample.name) and not sample.dtype.is_nested():
        parse = _label_ids
    elif sample.dtype == pl.String:
        parse = text_parser(sample)
    else:
        parse = _caster(pl.Float64() if sample.dtype.is_numeric() else sample.dtype)
    dtype = parse(sample).dtype
    is_bad = None if dtype == pl.String else _is_unlike
    return Reader(sample.name, parse, is_bad, f"like the rest of the column ({describe(dtype)})")


def extra_reader(column: str, *, guarded: bool) -> Reader:
    if column in ("holdout", "keep_unknown"):
        return Reader(
            column, _booleans, lambda cells, flags: flags.is_null() & cells.is_not_null(), "true or false"
        )
    return Reader(
        column, _id_parser(guarded) if column in ("decision_id", "user_id", "placement") else as_text
    )


def describe(dtype: pl.DataType) -> str:
    if isinstance(dtype, pl.List | pl.Array):
        return "vectors" if dtype.inner.is_float() else "lists of labels"
    if dtype.is_numeric():
        return "numbers"
    return "times" if dtype.is_temporal() else "true or false" if dtype == pl.Boolean else "labels"


def _requiring(is_good: Parser) -> Callable[[pl.Series, pl.Series], pl.Series]:
    return lambda _, values: ~is_good(values).fill_null(False)


def _booleans(cells: pl.Series) -> pl.Series:
    return boolean_parser(as_text(cells))


def _is_unlike(cells: pl.Series, values: pl.Series) -> pl.Series:
    """Where a cell says something that could not be read, or holds an infinity."""
    may_be_marked = values.null_count() > cells.null_count() and cells.dtype == pl.String
    unread = values.is_null() & (without_markers(cells) if may_be_marked else cells).is_not_null()
    if values.dtype == pl.List(pl.Float64):
        return unread | values.list.eval(pl.element().is_infinite()).list.any()
    return unread | values.is_infinite() if values.dtype.is_float() else unread


def _caster(dtype: pl.DataType) -> Parser:
    def cast(cells: pl.Series) -> pl.Series:
        if cells.dtype.is_nested() != dtype.is_nested():
            return pl.repeat(None, len(cells), dtype=dtype, eager=True)
        return cells.cast(dtype, strict=False)

    return cast


def _id_parser(guarded: bool) -> Parser:
    return (lambda cells: unguarded(as_ids(cells))) if guarded else as_ids


def _label_ids(cells: pl.Series) -> pl.Series:
    # Where some ids are missing, pandas writes 7.0 for 7.
    return without_markers(as_ids(cells)).str.replace(r"^(\d+)\.0$", "$1")
