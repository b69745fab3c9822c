"""Give a saved model the contexts that it was taught on. Without them it would be a different policy."""

from collections.abc import Sequence

import polars as pl

from bandwood.arrays import Floats
from bandwood.context.encoder import Encoder
from bandwood.context.encoder.frames import OBJECTS
from bandwood.context.encoder.values import UNNAMED
from bandwood.errors import BandwoodError
from bandwood.logs import Log
from bandwood.logs.leaks import DESCRIBES_ITEM, DESCRIBES_OUTCOME


def overlooked_columns(log: Log, encoders: Sequence[Encoder]) -> list[str]:
    """The columns that looked like no context, though a model reads them.

    A logger that always gives phones one item makes `device` look like a property of the item.
    """
    fields = {name.lower() for encoder in encoders for name in encoder.fields}
    doubted = [role.column for role in log.roles if role.reason in (DESCRIBES_ITEM, DESCRIBES_OUTCOME)]
    return [column for column in doubted if column.lower() in fields]


def missing_fields(log: Log, encoder: Encoder) -> list[str]:
    columns = {name.lower() for name in log.fields}
    return [name for name in encoder.fields if name.lower() not in columns and name != UNNAMED]


def encoded(encoder: Encoder, contexts: pl.DataFrame) -> Floats:
    """A model that was taught on arrays takes the log's columns in their order."""
    if list(encoder.fields) != [UNNAMED] or {UNNAMED, OBJECTS} & {*contexts.columns}:
        return encoder.encode(contexts)
    wanted = len(encoder.fields[UNNAMED].numbers)
    if contexts.width != wanted or not all(dtype.is_numeric() for dtype in contexts.dtypes):
        raise BandwoodError(
            f"The model was taught on arrays of {wanted} numbers, and the log's context is "
            f"{contexts.columns}. Name the {wanted} columns in order with --context."
        )
    return encoder.encode(contexts.to_numpy())
