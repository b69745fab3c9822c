"""Read and check the cells of each role. How a column is written is judged once, from a sample."""

import polars as pl

from bandwood.errors import brief
from bandwood.observations.batch import (
    EXPECTED,
    FIELDS,
    MAX_DAYS_AHEAD,
    MAX_ID_CHARACTERS,
    MAX_KIND_CHARACTERS,
    MAX_VALUE,
    present,
)
from bandwood.observations.kinds import usual_kind
from bandwood.observations.times import seconds_of_day, seconds_parser
from bandwood.tables import as_ids, numbers_of
from bandwood.tables.delimited import OVERFLOW
from bandwood.tables.frames import as_text
from bandwood.tables.numbers import Parser
from bandwood.tables.values import without_markers

_IDS = ("item", "user", "visitor", "order", "id")
_NUMBERS = (
    *("value", "price", "amount", "quantity", "refunded", "refunded quantity"),
    *("rating", "clicked", "purchased", "position"),
)
_NO_ID = ["", "(not set)"]
_NO_USER = ["NULL", "null", "\\N", "NaN", "nan", "None", "<NA>", "NA", "N/A", "n/a", "#N/A", "Guest", "guest"]
# `bandwood export` puts an apostrophe before text that a spreadsheet would run as a formula.
_GUARD = r"^'([-+=@'\t\r])"


class CellReader:
    def __init__(self, sample: pl.DataFrame, roles: dict[str, str], time_format: str | None, now: float):
        self._roles = roles
        self._latest = present(now) + MAX_DAYS_AHEAD * 86_400
        # `bandwood export` writes just these columns, and each of its ids is meant as it stands.
        self._is_literal = set(sample.columns) == set(FIELDS)
        self._is_guarded = self._is_literal and sample["time"].dtype == pl.String
        self._parsers = {role: self._parser(role, sample[name], time_format) for role, name in roles.items()}

    def read(self, frame: pl.DataFrame) -> tuple[pl.DataFrame, pl.Series, str]:
        """A column for each role, which rows are bad, and what is wrong with the first of them."""
        values, faults = {}, []
        bad = frame[OVERFLOW].is_not_null() if OVERFLOW in frame else pl.repeat(False, len(frame), eager=True)
        if bad.any():
            faults.append((bad.arg_max(), "has more cells than the header"))
        for role, name in self._roles.items():
            cells = frame[name]
            values[role] = self._parsers[role](cells)
            if (wrong := self._wrong(role, cells, values[role])).any():
                row, expected = (
                    wrong.arg_true()[0],
                    EXPECTED.get(role, "a time of day" if role == "clock" else "a number"),
                )
                faults.append((row, f"has {brief(cells[row])} in column {name!r}, which must be {expected}"))
                bad |= wrong
        return pl.DataFrame(values), bad, min(faults)[1] if faults else ""

    def _parser(self, role: str, sample: pl.Series, time_format: str | None) -> Parser:
        if role in _IDS:
            return self._id_parser(sample, role)
        if role in _NUMBERS:
            numbers = numbers_of(sample)
            return lambda cells: numbers(cells).fill_nan(None)
        if role == "time":
            return seconds_parser(sample, time_format)
        if role == "clock":
            return seconds_of_day
        if role == "kind":
            return lambda cells: _kinds(self._unguarded(as_text(cells)))
        return _members if role == "shown" else as_text

    def _id_parser(self, sample: pl.Series, role: str) -> Parser:
        gaps = [""] if self._is_literal else _NO_ID if role == "item" else _NO_ID + _NO_USER
        if role == "user" and {"status", "order"} <= self._roles.keys():
            gaps = [*gaps, "0"]  # a guest in WooCommerce
        # pandas writes 17850 as 17850.0 once a column has gaps, and files get joined to others.
        texts = as_ids(sample).drop_nulls()
        are_floats = (
            not self._is_literal
            and texts.str.ends_with(".0").any()
            and (texts.str.contains(r"^\d+(\.0)?$") | texts.is_in(gaps)).all()
        )

        def parse(cells: pl.Series) -> pl.Series:
            ids = as_ids(cells).str.strip_suffix(".0") if are_floats else self._unguarded(as_ids(cells))
            return ids.set(is_gap, None) if (is_gap := ids.is_in(gaps).fill_null(False)).any() else ids

        return parse

    def _unguarded(self, texts: pl.Series) -> pl.Series:
        return texts.str.replace(_GUARD, "$1") if self._is_guarded else texts

    def _wrong(self, role: str, cells: pl.Series, values: pl.Series) -> pl.Series:
        if role in (*_NUMBERS, "time", "clock"):
            low, high = (0, self._latest) if role == "time" else (-MAX_VALUE, MAX_VALUE)
            wrong = ~values.is_between(low, high).fill_null(False) & cells.is_not_null()
            return wrong & without_markers(as_text(cells)).is_not_null() if wrong.any() else wrong
        if role in _IDS or role == "kind":
            limit = MAX_KIND_CHARACTERS if role == "kind" else MAX_ID_CHARACTERS
            return ((values.str.len_chars() > limit) | values.str.contains("\0", literal=True)).fill_null(
                False
            )
        if role == "shown":
            return (values.list.eval(pl.element().str.len_chars()).list.max() > MAX_ID_CHARACTERS).fill_null(
                False
            )
        return pl.Series([False])


def _kinds(words: pl.Series) -> pl.Series:
    return words.replace({word: usual_kind(word) or None for word in words.unique().drop_nulls()})


def _members(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_nested():
        return cells.cast(pl.List(pl.String))
    members = as_text(cells).str.extract_all(r"""[^|,\[\]"'\s][^|,\[\]"']*""")
    return members.list.eval(pl.element().str.strip_chars())
