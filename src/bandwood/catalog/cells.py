"""From a user's column to one that the catalog keeps, and back to a frame for the features."""

import re
from contextlib import suppress
from functools import cache

import numpy as np
import polars as pl

from bandwood.catalog.paths import SEPARATOR, as_list, as_path, main_path, split_members
from bandwood.catalog.roles import CATEGORIES, IMAGE, PRICE, URL, sources
from bandwood.catalog.rows import MEMBER, Column, Kind, blank, in_turns, texts
from bandwood.errors import BandwoodError
from bandwood.tables import is_identifier, name_key, typed, uselessness
from bandwood.tables.times import time_parser
from bandwood.tables.values import without_markers

TEXT_CHARACTERS = 1_000  # that are kept of a text, once its markup is gone
RAW_CHARACTERS = 10_000  # and of a URL or a list
FLAGS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}

_MARKUP = (
    r"(?s)</?(?:p|div|span|br|hr|[ou]l|li|h\d|a|b|i|u|em|strong|img|meta|table|tbody|t[rdh])\b[^<>]*>|&\w+;"
)
_WITH_COMMAS = re.compile(r"(product)?(tags|labels|keywords|genres|colou?rs|sizes|brands)|attribute\d+values")
_CODES = r"[A-Z]{2,3}([,;] ?[A-Z]{2,3})+"  # such as the countries that an item ships to
_LISTS = rf"^({_CODES}|[^|]{{0,39}}[^|\s](\|[^|\s][^|]{{0,39}})+)$"


def kept_text(series: pl.Series) -> pl.Series:
    """The same value gives the same text, whichever format it came in. A list has MEMBER before each."""
    if isinstance(series.dtype, pl.List | pl.Array):
        members = series.cast(pl.List(pl.String))
        if series.dtype.inner.is_float():
            members = members.list.eval(pl.element().str.strip_suffix(".0"))
        return (MEMBER + members.list.join(MEMBER)).replace(MEMBER, None).alias(series.name)
    if series.dtype.is_float():
        return series.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return (series.dt.to_string() if series.dtype.is_temporal() else series).cast(pl.String)


def read_column(cells: pl.Series, kept: Kind) -> Column:
    """The cells in the kind that the catalog has `kept` of this column so far, or in a wider one."""
    if cells.null_count() == len(cells):
        return blank(kept, len(cells))
    if kept == "time" or (kept == "blank" and _holds_times(cells)):
        seconds = _seconds(cells)
        if kept == "time" or seconds.count():
            return Column("time", _floats(seconds))
        kept = "raw"
    if kept == "raw" or (kept == "blank" and _holds_links(cells)):
        return _texts("raw", kept_text(cells).str.strip_chars(MEMBER + " ").str.head(RAW_CHARACTERS))
    may_be_numbers = kept in ("blank", "number")
    values = typed(cells) if may_be_numbers and not is_identifier(cells.name) else kept_text(cells)
    if values.dtype.is_numeric() or (kept == "number" and not values.count()):
        return Column("number", _floats(values))
    if may_be_numbers and sources(PRICE, [cells.name]):
        amounts = prices(cells)
        if kept == "number" or 2 * amounts.count() >= cells.count():
            return Column("number", _floats(amounts))
    return _text_column(cells, values, kept)


def unreadable(cells: pl.Series, read: Column) -> pl.Series:
    """The cells that said something, and were no number or time like the rest of their column."""
    lost = cells.filter(read.blanks()).drop_nulls() if read.is_numeric else cells.clear()
    return without_markers(kept_text(lost).str.strip_chars()).drop_nulls() if len(lost) else lost


def prices(cells: pl.Series) -> pl.Series:
    """Amounts in whatever currencies, and null for other cells."""
    if cells.dtype.is_numeric():
        return cells.cast(pl.Float64).fill_nan(None)
    text = kept_text(cells).str.replace_all(r"^\s*[A-Z]{0,3}\p{Sc}?\s*|\s*(\p{Sc}|[A-Z]{3})\s*$", "")
    text = text.str.extract(r"^(\d[\d.,'’\s]*([eE][-+]?\d+)?)$")
    with suppress(BandwoodError):
        if (amounts := typed(text)).dtype.is_numeric():
            return amounts.cast(pl.Float64)
    return text.cast(pl.Float64, strict=False)


def as_series(name: str, column: Column) -> pl.Series:
    """A kept column in the form that features are made from."""
    if column.kind == "vector":
        vectors, blanks = pl.Series(name, column.cells), pl.Series(column.blanks())
        return pl.select(pl.when(~blanks).then(vectors)).to_series() if blanks.any() else vectors
    if column.is_numeric:
        return pl.Series(name, column.cells, nan_to_null=True)
    cells = column.cells.tolist()
    if name == CATEGORIES:
        cells = list(map(cache(lambda cell: SEPARATOR.join(main_path(cell)) or None), cells))
        return pl.Series(name, cells, pl.String)
    text = pl.Series(name, cells, pl.String)
    return text.str.replace_all(MEMBER, "|").str.head(TEXT_CHARACTERS) if column.kind == "list" else text


def _floats(values: pl.Series) -> np.ndarray:
    return np.array(values.cast(pl.Float64, strict=False).to_numpy(), np.float64)


def _texts(kind: Kind, text: pl.Series) -> Column:
    return Column(kind, texts([*in_turns(text.replace("", None))]))


def _holds_times(cells: pl.Series) -> bool:
    if cells.dtype != pl.String:
        return cells.dtype.is_temporal()
    try:
        return time_parser(cells.drop_nulls().head(100)) is not None
    except BandwoodError:  # they are times, be the day or the month first
        return True


def _seconds(cells: pl.Series) -> pl.Series:
    """Null throughout where it is not clear whether the day or the month comes first."""
    if cells.dtype in (pl.Datetime, pl.Date):
        return cells.dt.epoch("us") / 1e6
    text = kept_text(cells)
    with suppress(BandwoodError):
        if parse := time_parser(text, to_utc=True):
            return parse(text).dt.epoch("us") / 1e6
    return text.cast(pl.Float64, strict=False)


def _holds_links(cells: pl.Series) -> bool:
    if cells.dtype != pl.String:
        return False
    is_named = sources(URL, [cells.name]) or sources(IMAGE, [cells.name])
    return bool(is_named) or uselessness(cells.drop_nulls().head(100).unique()) == "a URL"


def _text_column(cells: pl.Series, values: pl.Series, kept: Kind) -> Column:
    text = kept_text(cells).str.strip_chars(" \t\r\n\xa0")
    if cells.dtype.is_nested():
        return _texts("list", text.str.slice(1, RAW_CHARACTERS))
    if kept == "list" or _holds_lists(text, values):
        commas = _WITH_COMMAS.fullmatch(name_key(cells.name)) is not None
        members = cache(lambda cell: cell and _members(cell, commas))
        return Column("list", texts(list(map(members, text.replace("", None)))))
    if values.dtype == pl.Boolean or kept == "flag":
        is_flag = without_markers(text).str.to_lowercase().is_in([*FLAGS, "0", "1"]).all()
        if is_flag and kept != "number":
            return _texts("flag", text)
    if text.str.contains_any(["<", "&", MEMBER]).any():
        text = text.str.replace_all("&amp;", "&").str.replace_all(f"{_MARKUP}|{MEMBER}", " ")
    return _texts("text", text.str.strip_chars().str.head(TEXT_CHARACTERS))


def _holds_lists(text: pl.Series, values: pl.Series) -> bool:
    if _WITH_COMMAS.fullmatch(name_key(text.name)):
        return True
    sample = text.drop_nulls().gather_every(text.count() // 1000 + 1)
    if values.dtype == pl.List(pl.Float64):
        return not sample.str.contains(".", literal=True).any()  # those are vectors
    if values.dtype.is_nested() and sample.str.len_chars().sum() < 100 * len(sample):
        return True
    return 10 * sample.str.contains(_LISTS).sum() >= len(sample) or text.str.starts_with('["').any()


def _members(cell: str, commas: bool) -> str | None:
    members = as_list(cell)
    if members is None:
        marks = "|,;" if re.fullmatch(_CODES, cell) else "|," if commas else "|"
        members = split_members(cell.strip("[]") if re.fullmatch(r"\[\d+\]", cell) else cell, marks)
    return MEMBER.join(as_path(members))[:RAW_CHARACTERS] or None
