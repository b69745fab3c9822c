"""Read a column of embeddings."""

import numpy as np
import polars as pl

from bandwood.catalog.cells import kept_text
from bandwood.catalog.rows import Column
from bandwood.errors import BandwoodError
from bandwood.tables.values import read_vectors, without_markers

MAX_EMBEDDING_WIDTH = 4_096


def read_embeddings(column: pl.Series, ids: pl.Series, kept: Column | None) -> Column | None:
    """Vectors of one length, which is that of those `kept`. None if no item has had one."""

    def refuse(rows: pl.Series, fault: str, cure: str = "Correct it, or drop it with --ignore") -> None:
        if rows.any():
            item = ids[rows.arg_true()[0]]
            raise BandwoodError(f"Column {column.name!r} of item {item!r} {fault}. {cure}.")

    column = column if column.dtype.is_nested() else without_markers(kept_text(column))
    vectors = _vectors(column)
    refuse(vectors.is_null() & column.is_not_null(), "is not a list of numbers such as [0.1, 0.2]")
    lengths = vectors.list.len() if isinstance(vectors.dtype, pl.List) else vectors.arr.len()
    widths = lengths.filter(lengths > 0)
    if widths.is_empty():
        return kept and kept.emptied(len(ids))
    width = kept.cells.shape[1] if kept else int(widths.mode().sort()[0])
    refuse(lengths > MAX_EMBEDDING_WIDTH, f"has over {MAX_EMBEDDING_WIDTH:,} numbers", "Shorten it")
    refuse((lengths > 0) & (lengths != width), f"does not have {width} numbers like the others")
    if isinstance(vectors.dtype, pl.List) and len(widths) < len(vectors):
        vectors = pl.select(pl.when(lengths > 0).then(vectors)).to_series()
    cells = vectors.cast(pl.Array(pl.Float32, width)).to_numpy()
    finite = pl.Series(np.isfinite(cells).all(axis=1))
    refuse(vectors.is_not_null() & ~finite, "holds a missing or infinite number")
    return Column("vector", cells)


def _vectors(column: pl.Series) -> pl.Series:
    """Lists or arrays of numbers, and null where a cell is none."""
    if isinstance(column.dtype, pl.List | pl.Array) and column.dtype.inner.is_numeric():
        return column
    text = column.cast(pl.List(pl.String)).list.join(" ") if column.dtype.is_nested() else column
    return read_vectors(text.str.replace_all("|", " ", literal=True))
