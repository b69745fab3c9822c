"""Ids that were surely meant to match, and are spelt differently. Ids are text, so they get a message."""

import polars as pl

from bandwood.errors import BandwoodError


def refuse_float_ids(ids: pl.Series, known: pl.Series, place: str) -> None:
    if twins := _twins(ids, known, pl.col("id").str.replace(r"^(-?\d+)\.0+$", "$1")):
        raise BandwoodError(
            f"The log has the item {twins[0]!r} and {place} {twins[1]!r}: ids were saved as decimal numbers, "
            "as pandas does when some are missing. Export them as text or whole numbers."
        )


def other_spelling(ids: pl.Series, known: pl.Series) -> str:
    """A sentence to add to a message about unknown ids, if letter case or leading zeros are the cause."""
    twins = _twins(ids, known, pl.col("id").str.to_lowercase().str.strip_chars_start("0"))
    return " Ids must match exactly: the log has {!r} and the catalog {!r}.".format(*twins) if twins else ""


def _twins(ids: pl.Series, known: pl.Series, key: pl.Expr) -> tuple[str, ...] | None:
    left, right = (each.to_frame("id").with_columns(key=key) for each in (ids, known))
    pairs = left.join(right.unique("key", keep="first"), on="key").filter(pl.col("id") != pl.col("id_right"))
    return pairs.sort("id").select("id", "id_right").row(0) if pairs.height else None
