"""How the cells of each role are read and checked."""

import polars as pl

from bandwood.observations import batch
from bandwood.observations.kinds import usual_kind
from bandwood.tables.cells import numbers_of, seconds_of
from bandwood.tables.checks import Reader
from bandwood.tables.frames import as_text
from bandwood.tables.numbers import Parser
from bandwood.tables.values import as_ids, null_where, unguarded, without_markers

_IDS = ("item", "user", "visitor", "order", "id")
_NUMBERS = (
    *("value", "price", "amount", "quantity", "refunded", "refunded quantity"),
    *("rating", "clicked", "purchased", "position"),
)
_NO_ID = ["", "(not set)"]
_NO_USER = ["NULL", "null", "\\N", "NaN", "nan", "None", "<NA>", "NA", "N/A", "n/a", "#N/A", "Guest", "guest"]


def cell_readers(
    sample: pl.DataFrame, roles: dict[str, str], time_format: str | None, now: float
) -> dict[str, Reader]:
    # `bandwood export` writes just these columns, and each of its ids is meant as it stands.
    is_literal = set(sample.columns) == set(batch.FIELDS)
    as_meant = unguarded if is_literal and sample["time"].dtype == pl.String else as_text
    latest = batch.present(now) + batch.MAX_DAYS_AHEAD * 86_400

    def reader(role: str, cells: pl.Series) -> Reader:
        if role in _IDS and is_literal:
            return _text_reader(role, cells, lambda ids: as_meant(as_ids(ids)).replace("", None))
        if role in _IDS:
            return _text_reader(role, cells, _id_parser(cells, role, roles))
        if role == "kind":
            return _text_reader(role, cells, lambda words: _kinds(as_meant(as_text(words))))
        if role == "time":
            return _number_reader(role, cells, seconds_of(cells, time_format), 0, latest)
        if role == "clock":
            return _number_reader(role, cells, _seconds_of_day, -latest, latest)._replace(
                expected="a time of day"
            )
        if role in _NUMBERS:
            return _number_reader(role, cells, numbers_of(cells), -batch.MAX_VALUE, batch.MAX_VALUE)
        if role == "shown":
            return Reader(cells.name, _members, _has_long_member, "a list of ids")
        return Reader(cells.name, as_text)

    return {role: reader(role, sample[name]) for role, name in roles.items()}


def _text_reader(role: str, sample: pl.Series, parse: Parser) -> Reader:
    limit = batch.MAX_KIND_CHARACTERS if role == "kind" else batch.MAX_ID_CHARACTERS

    def is_bad(_: pl.Series, texts: pl.Series) -> pl.Series:
        return (texts.str.len_chars() > limit) | texts.str.contains("\0", literal=True)

    return Reader(sample.name, parse, is_bad, batch.EXPECTED.get(role, batch.EXPECTED["user"]))


def _number_reader(role: str, sample: pl.Series, parse: Parser, low: float, high: float) -> Reader:
    def is_bad(cells: pl.Series, numbers: pl.Series) -> pl.Series:
        bad = ~numbers.is_between(low, high).fill_null(False) & cells.is_not_null()
        return bad & without_markers(as_text(cells)).is_not_null() if bad.any() else bad

    return Reader(sample.name, parse, is_bad, batch.EXPECTED.get(role, "a number"))


def _id_parser(sample: pl.Series, role: str, roles: dict[str, str]) -> Parser:
    gaps = _NO_ID if role == "item" else _NO_ID + _NO_USER
    if role == "user" and {"status", "order"} <= roles.keys():
        gaps = [*gaps, "0"]  # a guest in WooCommerce
    # pandas writes 17850 as 17850.0 once a column has gaps, and files get joined to others.
    texts = as_ids(sample).drop_nulls()
    are_floats = (
        texts.str.ends_with(".0").any() and (texts.str.contains(r"^\d+(\.0)?$") | texts.is_in(gaps)).all()
    )

    def parse(cells: pl.Series) -> pl.Series:
        ids = as_ids(cells).str.strip_suffix(".0") if are_floats else as_ids(cells)
        return null_where(ids, ids.is_in(gaps))

    return parse


def _kinds(words: pl.Series) -> pl.Series:
    return words.replace({word: usual_kind(word) or None for word in words.unique().drop_nulls()})


def _seconds_of_day(cells: pl.Series) -> pl.Series:
    times = "1970-01-01 " + as_text(cells)
    return seconds_of(times)(times)


def _members(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_nested():
        return cells.cast(pl.List(pl.String))
    members = as_text(cells).str.extract_all(r"""[^|,\[\]"'\s][^|,\[\]"']*""")
    return members.list.eval(pl.element().str.strip_chars())


def _has_long_member(_: pl.Series, lists: pl.Series) -> pl.Series:
    return lists.list.eval(pl.element().str.len_chars()).list.max() > batch.MAX_ID_CHARACTERS
