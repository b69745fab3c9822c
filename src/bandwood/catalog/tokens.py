"""Words and labels as vectors, such that those which occur in the same items point the same way."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from bandwood.arrays import Floats
from bandwood.catalog.paths import SEPARATOR
from bandwood.tables.values import without_markers

VOCABULARY = 8192
POWER_STEPS = 2

# Titles are short, so these would otherwise be what many of them have most in common.
_ENGLISH = "an and are as at be by for from in into is it its of on or that the this to was with you your"
FILLERS = f"{_ENGLISH} das de del der des die du el en et la le les und".split()

_WORD = r"\p{Han}|[\w&&\P{Han}]{2,}"
_LABEL = r"""[^|,;\[\]"'\s](?:[^|,;\[\]"]*[^|,;\[\]"'\s])?"""


def tokens(text: pl.Series, kind: str) -> pl.Series:
    """Each cell's words for the kind "text", its path's beginnings for "category", and else its labels."""
    if kind == "category":
        paths = {path: _beginnings(path) for path in text.drop_nulls().unique().to_list()}
        lists = pl.Series(list(paths.values()), dtype=pl.List(pl.String))
        return lists.gather(text.cast(pl.Enum(list(paths))).to_physical())
    return without_markers(text).str.to_lowercase().str.extract_all(_WORD if kind == "text" else _LABEL)


def _beginnings(path: str) -> list[str]:
    levels = path.split(SEPARATOR)
    return [SEPARATOR.join(levels[: length + 1]) for length in range(len(levels))]


@dataclass(frozen=True)
class TokenVectors:
    """Latent semantic analysis of one column. A cell is the sum of its tokens' vectors, at length 1."""

    column: str
    kind: str
    vocabulary: list[str]
    vectors: Floats

    @classmethod
    def fit(cls, text: pl.Series, kind: str, width: int, rng: np.random.Generator) -> Self | None:
        """None if no token tells some items from the others."""
        lists = tokens(text, kind)
        counts = lists.list.unique().explode().drop_nulls().alias("token").value_counts()
        counts = counts.filter(pl.col("count").is_between(2, len(text) - 1))
        counts = counts.filter(~pl.col("token").is_in(FILLERS)) if kind == "text" else counts
        counts = counts.sort("count", "token", descending=[True, False]).head(VOCABULARY)
        if counts.is_empty():
            return None
        rarity = np.log1p(len(text) / counts["count"].to_numpy())[:, None]
        vocabulary = counts["token"].to_list()
        occurs = _occurrences(lists, pl.Enum(vocabulary))
        weighted = occurs.multiply(rarity.T).multiply(1 / np.sqrt(occurs @ rarity**2 + 1e-12)).tocsr()
        return cls(text.name, kind, vocabulary, (rarity * _topics(weighted, width, rng)).astype(np.float32))

    @cached_property
    def known(self) -> set[str]:
        return set(self.vocabulary)

    @cached_property
    def _numbering(self) -> pl.Enum:
        return pl.Enum(self.vocabulary)

    def encode(self, text: pl.Series) -> Floats:
        """Zeros for a cell with no known token."""
        sums: Floats = _occurrences(tokens(text, self.kind), self._numbering) @ self.vectors
        sums /= np.linalg.norm(sums, axis=1, keepdims=True) + np.float32(1e-30)
        return sums


def _occurrences(lists: pl.Series, numbering: pl.Enum) -> Any:
    """A sparse matrix with a 1 where a cell holds a token."""
    from scipy.sparse import csr_array

    pairs = lists.alias("token").to_frame().with_row_index().explode("token")
    pairs = pairs.with_columns(pl.col("token").cast(numbering, strict=False).to_physical()).drop_nulls()
    places = pairs["index"].to_numpy(), pairs["token"].to_numpy()
    matrix = csr_array((np.ones(len(pairs), np.float32), places), (len(lists), len(numbering.categories)))
    matrix.data[:] = 1
    return matrix


def _topics(cells: Any, width: int, rng: np.random.Generator) -> Any:
    """Orthonormal axes that keep most of the cells' length.

    A few steps from a random start leave rare tokens distinct directions, where exact axes would erase them.
    """
    if cells.shape[1] <= width:
        return np.eye(cells.shape[1])
    axes = rng.standard_normal((cells.shape[1], width))
    for _ in range(POWER_STEPS):
        axes = np.linalg.qr(cells.T @ (cells @ axes))[0]
    return axes
