"""The `where` of a request: a condition on the catalog's columns, spelt as in MongoDB."""

import math
import operator
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, date, datetime
from functools import reduce
from typing import Any, TypeAlias

import numpy as np

from bandwood.catalog.allowed import Words
from bandwood.catalog.fields import Fields
from bandwood.catalog.indexes import Indexes, as_number
from bandwood.catalog.paths import SEPARATOR, parse_path
from bandwood.catalog.roles import CATEGORIES
from bandwood.catalog.rows import Kind
from bandwood.errors import BandwoodError, brief

Where: TypeAlias = dict[str, Any]

MAX_CONDITIONS = 200
MAX_DEPTH = 10
MAX_VALUES = 10_000
MAX_CHARACTERS = 2_000  # in a column's name or a value

_JOINS = ("$and", "$or", "$nor")
_RANGES = ("$lt", "$lte", "$gt", "$gte")
_OPERATORS = ("$eq", "$ne", *_RANGES, "$in", "$nin")
_EXAMPLE = '{"price": {"$lt": 50}}'


def parse_where(where: Any) -> Where:
    """A checked copy that holds only what JSON can. Its columns are checked when it is applied."""
    return _Parser().clauses(where, 1)


class _Parser:
    conditions = values = 0

    def clauses(self, where: Any, depth: int) -> Where:
        if type(where) is not dict and not isinstance(where, Mapping):
            raise BandwoodError(
                f"where holds {brief(where)} in place of a condition. Give a dict such as {_EXAMPLE}."
            )
        self.conditions += len(where) or 1
        if self.conditions > MAX_CONDITIONS or depth > MAX_DEPTH:
            raise BandwoodError(
                f"where has over {MAX_CONDITIONS} conditions or {MAX_DEPTH} levels. Use $in for many values."
            )
        return {name: self._clause(name, given, depth) for name, given in where.items()}

    def _clause(self, name: Any, given: Any, depth: int) -> Any:
        if name in _JOINS:
            if not isinstance(given, list | tuple) or not given:
                raise BandwoodError(f"{name} in where needs a list of conditions, such as [{_EXAMPLE}].")
            return [self.clauses(part, depth + 1) for part in given]
        if not isinstance(self._value(name, name), str) or name.startswith("$"):
            raise BandwoodError(
                f"where has {brief(name)} in place of a column. Give a column's name, $and or $or."
            )
        if not isinstance(given, Mapping):
            return self._value(name, given)
        if not given:
            raise BandwoodError(f"where has no condition for {brief(name)}. Give one, as in {_EXAMPLE}.")
        return {how: self._operand(name, how, operand) for how, operand in given.items()}

    def _operand(self, name: str, how: Any, given: Any) -> Any:
        if how not in _OPERATORS:
            raise BandwoodError(f"where has no operator {brief(how)}. Use one of {', '.join(_OPERATORS)}.")
        if how not in ("$in", "$nin"):
            return self._value(name, given)
        if not isinstance(given, list | tuple | set | frozenset) and getattr(given, "ndim", None) != 1:
            raise BandwoodError(
                f"{how} for {brief(name)} in where has {brief(given)}. Give a list of values."
            )
        values = [self._value(name, value) for value in given]
        return sorted(values, key=repr) if isinstance(given, set | frozenset) else values

    def _value(self, name: Any, value: Any) -> Any:
        self.values += 1
        if self.values > MAX_VALUES + MAX_CONDITIONS:
            raise BandwoodError(f"where has over {MAX_VALUES:,} values. Put them in a column of the catalog.")
        if isinstance(value, np.generic):
            value = str(value) if isinstance(value, np.datetime64) else value.item()
        if isinstance(value, str) and len(value) <= MAX_CHARACTERS:
            with suppress(UnicodeEncodeError):
                return value.encode().decode()
        elif (
            value is None
            or (isinstance(value, int) and abs(value) < 2**63)
            or (isinstance(value, float) and math.isfinite(value))
        ):
            return value
        elif isinstance(value, date):
            return value.isoformat()
        raise BandwoodError(
            f"where has {brief(value)} for {brief(name)}. Give a finite number, text of up to "
            f"{MAX_CHARACTERS:,} characters, true, false or null; or $in for several."
        )


def evaluate(where: Where, fields: Fields, indexes: Indexes) -> Words:
    """The items that pass a parsed `where`, available or not."""
    sets = list(_sets(where, fields, indexes))
    return reduce(operator.iand, sets) if sets else indexes.every_item()


def _sets(where: Where, fields: Fields, indexes: Indexes) -> Iterator[Words]:
    for field, given in where.items():
        if field in _JOINS:
            parts = (evaluate(part, fields, indexes) for part in given)
            joined = reduce(operator.iand if field == "$and" else operator.ior, parts)
            yield ~joined if field == "$nor" else joined
            continue
        name, kind = fields.comparable(field)
        for how, operand in given.items() if isinstance(given, dict) else [("$eq", given)]:
            if how in _RANGES:
                yield indexes.between(name, *_bounds(how, _number(operand, field, kind)))
            else:
                found = _equal(indexes, field, name, kind, operand if how in ("$in", "$nin") else [operand])
                yield ~found if how in ("$ne", "$nin") else found


def _bounds(how: str, limit: float) -> tuple[float, float]:
    if how in ("$lt", "$lte"):
        return -math.inf, limit if how == "$lte" else math.nextafter(limit, -math.inf)
    return limit if how == "$gte" else math.nextafter(limit, math.inf), math.inf


def _equal(indexes: Indexes, field: str, name: str, kind: Kind, values: list[Any]) -> Words:
    if kind in ("number", "time", "flag"):
        return indexes.equal((name, True), [v if v is None else _number(v, field, kind) for v in values])
    # In a column of text, 7 is the text "7", so long ids lose no digit. True and 7.5 have several spellings.
    words = [v if v is None else str(v) for v in values if not isinstance(v, bool | float)]
    if name == CATEGORIES:
        words += [SEPARATOR.join(parse_path(word)) for word in words if word]
    found = indexes.equal((name, False), words)
    numbers = [value for value in values if isinstance(value, bool | float)]
    return found | indexes.equal((name, True), numbers) if numbers else found


def _number(value: Any, field: str, kind: Kind) -> float:
    number = value if isinstance(value, int | float) else as_number(value)
    if isinstance(value, str) and kind in ("time", "blank"):
        with suppress(ValueError, OverflowError):
            time = datetime.fromisoformat(value)
            return time.replace(tzinfo=time.tzinfo or UTC).timestamp()
        number = math.nan if kind == "time" else number
    if math.isnan(number):
        wanted = {"time": "a date such as '2024-01-31'", "flag": "true or false"}.get(kind, "a number")
        raise BandwoodError(f"where compares {brief(field)} with {brief(value)}. Give {wanted}.")
    return float(number)
