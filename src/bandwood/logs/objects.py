"""A log's column `context` of JSON objects. Each is read as the context of a request is, with no guessing."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import msgspec
import polars as pl

from bandwood.context.encoder.values import Flat, flatten, folded
from bandwood.errors import BandwoodError
from bandwood.logs.roles import LogColumns
from bandwood.tables import name_key
from bandwood.tables.documents import decode_json
from bandwood.tables.frames import as_text

# A file that was flattened has a column for each field, named like this.
FIELD_PREFIX = "context."
_MOST_NAMES = 100_000


class Objects:
    """`names` gathers the fields' names. The user may choose or ignore them as if they were columns."""

    def __init__(self, sample: pl.DataFrame, given: LogColumns) -> None:
        self._is_export = {"decision_id", "slot_probability"} <= set(sample.columns)
        self.column = _column_of_objects(sample, self._is_export)
        self.names: dict[str, None] = {}
        self._ignored: set[str] = set()
        self._chosen: set[str] | None = None
        if self.column and (given.ignore or given.context):
            self.parse(sample[self.column])
        known, self.names = set(map(folded, self.names)), {}
        self._ignored, ignore = _split(given.ignore, known, sample.columns)
        chosen, context = _split(given.context or (), known, sample.columns)
        if given.context is not None and "context" not in map(name_key, context):
            self._chosen = chosen
        self.other_columns = replace(given, ignore=ignore, context=None if given.context is None else context)

    def parse(self, cells: pl.Series) -> pl.Series:
        """Each context as `flatten` gives it, in JSON; null for a cell that holds none."""
        texts = as_text(cells).fill_null("{}")
        distinct = texts.unique(maintain_order=True)
        flats = map(self._flat, distinct.to_list())
        checked = [None if flat is None else msgspec.json.encode(flat).decode() for flat in flats]
        return texts.replace_strict(distinct, checked, return_dtype=pl.String)

    def _flat(self, text: str) -> Flat | None:
        try:
            flat = self._flatten(decode_json(text))
        except BandwoodError:
            return None
        if self._chosen is not None:
            flat = {name: value for name, value in flat.items() if folded(name) in self._chosen}
        if len(self.names) < _MOST_NAMES:
            self.names |= dict.fromkeys(flat)
        return flat

    def _flatten(self, context: Any) -> Flat:
        try:
            return flatten(context, self._ignored)
        except BandwoodError:
            if not self._is_export or not isinstance(context, dict):
                raise
        # The service took this context, so its `kinds` ignored the fields that cannot be read.
        flat: Flat = {}
        for name, value in context.items():
            with suppress(BandwoodError):
                flat |= flatten({name: value}, self._ignored)
        return flat


def _column_of_objects(sample: pl.DataFrame, is_export: bool) -> str | None:
    """In any log but an export, a column `context` may instead hold labels or vectors."""
    for cells in (column for column in sample if name_key(column.name) == "context"):
        has_objects = cells.dtype == pl.String and cells.str.contains(r'^\{\s*["}]').any()
        if has_objects or not cells.count() or is_export:
            return cells.name
    return None


def _split(names: Sequence[str], fields: set[str], columns: list[str]) -> tuple[set[str], list[str]]:
    """Those of the names that are fields, and the others."""
    as_fields = {name: folded(name.removeprefix(FIELD_PREFIX)) for name in names}
    found = {name for name, field in as_fields.items() if field in fields}
    return {as_fields[name] for name in found}, [
        name for name in names if name not in found or name in columns
    ]
