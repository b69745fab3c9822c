"""The catalog's columns as callers see them: by the export's names, and by names that fit any export."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from bandwood.arrays import Ints
from bandwood.catalog.columns import ItemColumns
from bandwood.catalog.indexes import as_number
from bandwood.catalog.paths import written
from bandwood.catalog.roles import (
    CATEGORIES,
    DATE,
    EMBEDDING,
    ID,
    IMAGE,
    PRICE,
    ROLE_NAMES,
    TITLE,
    URL,
    VARIANTS,
)
from bandwood.catalog.rows import MEMBER, Kind, Rows
from bandwood.errors import BandwoodError, brief
from bandwood.tables import name_key
from bandwood.tables.columns import listed

# Every catalog answers to these, with None for what it lacks.
USUAL = {"id": ID, "title": TITLE, "category": CATEGORIES, "price": PRICE, "url": URL, "image": IMAGE}
_FURTHER = {"categories": CATEGORIES, "variants": VARIANTS, "date": DATE, "embedding": EMBEDDING}


class Fields:
    """Holds until the catalog's columns or their kinds change."""

    def __init__(self, rows: Rows, found: ItemColumns) -> None:
        self._rows = rows
        self.own = [name for name in rows.columns if name not in ROLE_NAMES]
        present = {name for name in rows.columns if rows.sources.get(name, True)}
        renamed = {found.id: ID, found.title: TITLE, found.embedding: EMBEDDING}
        renamed |= dict.fromkeys(found.levels, CATEGORIES)
        roles = {
            field: name for field, name in (USUAL | _FURTHER | renamed).items() if field and name in present
        }
        self._names = roles | {name: name for name in self.own}
        self._names |= {field: USUAL[field] for field in ("price", "url", "image") if field in roles}
        self._by_key = {name_key(field): name for field, name in self._names.items()}

    def column(self, field: str) -> str:
        """The stored column that a name stands for, in any letter case."""
        name = self._names.get(field) or self._by_key.get(name_key(field))
        if name is None:
            raise BandwoodError(
                f"The catalog has no column {brief(field)}. It has {listed(list(self._names))}."
            )
        return name

    def comparable(self, field: str) -> tuple[str, Kind]:
        name = self.column(field)
        if name == EMBEDDING:
            raise BandwoodError(f"where cannot compare the embedding {brief(field)}. Use another column.")
        return name, self._rows.columns[name].kind

    def displayed(self, field: str) -> str | None:
        """As `column`, but None for a usual field that this catalog lacks."""
        is_lacking = field in USUAL and field not in self._names and field not in self._by_key
        return None if is_lacking else self.column(field)

    def values(self, field: str, leaves: Ints) -> list[Any]:
        """Cells as JSON can hold them."""
        if (name := self.displayed(field)) is None:
            return [None] * len(leaves)
        kind, cells = self._rows.columns[name]
        values = cells.take(leaves, axis=0).tolist()
        if name == CATEGORIES:
            paths = [cell and written(cell) for cell in values]
            return paths if name_key(field) == "categories" else [path and path[0] for path in paths]
        return list(map(_PLAIN[kind], values)) if kind in _PLAIN else list(values)

    def rows(self, fields: Sequence[str], leaves: Ints) -> list[dict[str, Any]]:
        rows: list[dict[str, Any]] = [{} for _ in range(len(leaves))]
        for field in fields:
            for row, value in zip(rows, self.values(field, leaves), strict=True):
                row[field] = value
        return rows

    def with_words(self, words: list[str]) -> Iterator[int]:
        """The leaves with all these lower-case words in their title, then in their id, then in a category."""
        for name in filter(self._rows.columns.__contains__, [TITLE, ID, CATEGORIES] if words else []):
            for leaf, cell in enumerate(self._rows.columns[name].cells):
                if cell and words[0] in (text := cell.casefold()) and all(word in text for word in words):
                    yield leaf

    def whole(self, leaf: Ints) -> dict[str, Any]:
        """All that is known of one item, but for its embedding."""
        further = [
            f for f in ("categories", "variants", "date") if f in self._names and self.values(f, leaf)[0]
        ]
        return self.rows([*USUAL, *further, *self.own], leaf)[0]


def _number(value: float) -> float | None:
    if not math.isfinite(value):
        return None
    return int(value) if value.is_integer() and abs(value) < 2**53 else value


def _time(seconds: float) -> str | None:
    with suppress(ValueError, OverflowError, OSError):
        return datetime.fromtimestamp(seconds, UTC).isoformat().replace("+00:00", "Z")
    return None


_PLAIN: dict[Kind, Any] = {
    "number": _number,
    "time": _time,
    "flag": lambda cell: {1.0: True, 0.0: False}.get(as_number(cell)),
    "list": lambda cell: cell and cell.split(MEMBER),
    "vector": lambda numbers: None if math.isnan(numbers[0]) else numbers,
}
