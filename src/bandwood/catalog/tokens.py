"""Words and labels as vectors, such that those which occur in the same items point the same way."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self
from zlib import crc32

import numpy as np
import polars as pl
from numpy.typing import NDArray

from bandwood.arrays import Floats, Ints
from bandwood.catalog.paths import SEPARATOR, beginnings
from bandwood.tables.values import without_markers

VOCABULARY = 8192
POWER_STEPS = 2
RARE_TOKENS = 8  # that are kept for each item

# Titles are short, so these would otherwise be what many of them have most in common.
_ENGLISH = "an and are as at be by for from in into is it its of on or that the this to was with you your"
FILLERS = f"{_ENGLISH} das de del der des die du el en et la le les und".split()

_WORD = r"\p{Han}|[\w&&\P{Han}]{2,}"
_LABEL = r"""[^|,;\[\]"'\s](?:[^|,;\[\]"]*[^|,;\[\]"'\s])?"""


def tokens(text: pl.Series, kind: str) -> pl.Series:
    """Each cell's words for the kind "text", its path's beginnings for "category", and else its labels."""
    if kind == "category":
        paths = {path: beginnings(path.split(SEPARATOR)) for path in text.drop_nulls().unique().to_list()}
        lists = pl.Series(list(paths.values()), dtype=pl.List(pl.String))
        return lists.gather(text.cast(pl.Enum(list(paths))).to_physical())
    return without_markers(text).str.to_lowercase().str.extract_all(_WORD if kind == "text" else _LABEL)


@dataclass(frozen=True)
class TokenVectors:
    """Latent semantic analysis of one column. A cell is the sum of its tokens' vectors, at length 1."""

    column: str
    kind: str
    vocabulary: list[str]
    vectors: Floats
    rarities: Ints  # for each token, log2 of how many items there are to one that has it; 0 if not known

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
        vectors = (rarity * _topics(weighted, width, rng)).astype(np.float32)
        rarities = np.log2(len(text) / counts["count"].to_numpy()).round().clip(1, 15).astype(np.int32)
        return cls(text.name, kind, vocabulary, vectors, rarities)

    @cached_property
    def known(self) -> set[str]:
        return set(self.vocabulary)

    @cached_property
    def _numbering(self) -> pl.Enum:
        return pl.Enum(self.vocabulary)

    @cached_property
    def codes(self) -> NDArray[np.uint32]:
        """For each token, 28 bits of a hash of it and its column, and then 4 of its rarity."""
        hashes = np.array([crc32(f"{self.column}={token}".encode()) for token in self.vocabulary], np.uint32)
        return np.where(self.rarities > 0, hashes << 4 | self.rarities.astype(np.uint32), 0)

    def occurrences(self, text: pl.Series) -> Any:
        return _occurrences(tokens(text, self.kind), self._numbering)

    def encode(self, text: pl.Series) -> Floats:
        return self.sums(self.occurrences(text))

    def sums(self, occurrences: Any) -> Floats:
        """Zeros for a cell with no known token."""
        sums: Floats = occurrences @ self.vectors
        sums /= np.linalg.norm(sums, axis=1, keepdims=True) + np.float32(1e-30)
        return sums


def rarest(found: list[tuple[TokenVectors, Any]], items: int) -> NDArray[np.uint32]:
    """The codes of each item's rarest tokens, given each column's occurrences. Zeros fill a short row."""
    keys = [np.zeros(0, np.int64)]
    for block, occurrences in found:
        codes = block.codes.astype(np.int64)
        by_rarity = (15 - (codes & 15)) << 32 | codes
        owners = np.repeat(np.arange(items), np.diff(occurrences.indptr))
        keys.append(owners << 36 | by_rarity[occurrences.indices])
    ordered = np.sort(np.concatenate(keys))
    rows = ordered >> 36
    ranks = np.arange(len(rows)) - np.searchsorted(rows, np.arange(items))[rows]
    kept, rare = ranks < RARE_TOKENS, np.zeros((items, RARE_TOKENS), np.uint32)
    rare[rows[kept], ranks[kept]] = ordered[kept] & 0xFFFFFFFF
    return rare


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
