"""The one place where a file or a frame becomes a table."""

from bandwood.tables.cells import numbers_of, seconds_of
from bandwood.tables.columns import ColumnRole, find_column, is_identifier, name_key, uselessness
from bandwood.tables.reader import Source, read_batches, read_table
from bandwood.tables.values import as_ids, typed

__all__ = [
    "ColumnRole",
    "Source",
    "as_ids",
    "find_column",
    "is_identifier",
    "name_key",
    "numbers_of",
    "read_batches",
    "read_table",
    "seconds_of",
    "typed",
    "uselessness",
]
