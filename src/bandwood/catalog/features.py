"""Item features: every useful column as numbers, reduced together to their principal components."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from bandwood import blas
from bandwood.arrays import Doubles, Floats
from bandwood.catalog.kinds import kind_of, numbers
from bandwood.catalog.roles import CATEGORIES, EMBEDDING, ID, TITLE
from bandwood.catalog.tokens import RARE_TOKENS, TokenVectors, rarest
from bandwood.tables import ColumnRole

DIMENSIONS = 32
SAMPLE = 20_000
TOKEN_WIDTHS = 1024  # shared between the columns of words and labels
PIECE = 2**21  # numbers that are worked on at once
RANK_VARIANCE = 1 / 12
FARTHEST = 1e3  # for an item added later; the catalog's own are about 1 from the origin


@dataclass(frozen=True)
class Ranks:
    """A column of quantities, each as its rank, so that neither units nor outliers matter."""

    column: str
    values: Doubles
    ranks: Doubles

    @classmethod
    def fit(cls, column: pl.Series) -> Self | None:
        ordered = np.sort(numbers(column))
        ordered = ordered[np.isfinite(ordered)]
        values = np.unique(np.r_[ordered[:: len(ordered) // 64 + 1], ordered[-1:]])
        ranks = np.searchsorted(ordered, values) + np.searchsorted(ordered, values, side="right")
        return cls(column.name, values, ranks / (2 * len(ordered))) if len(values) > 1 else None

    def encode(self, column: pl.Series) -> Doubles:
        return np.interp(numbers(column), self.values, self.ranks)[:, None]


@dataclass(frozen=True)
class Embedding:
    column: str
    spread: float  # the root of the vectors' total variance

    @classmethod
    def fit(cls, column: pl.Series) -> Self | None:
        vectors = column.drop_nulls().to_numpy()
        if len(vectors) < 2 or (vectors == vectors[0]).all():
            return None
        return cls(column.name, float(np.sqrt(vectors.var(axis=0, dtype=np.float64).sum())))

    def encode(self, column: pl.Series) -> Floats:
        return column.to_numpy()


Block = Embedding | Ranks | TokenVectors


class Encoded(NamedTuple):
    vectors: Floats
    tokens: NDArray[np.uint32]  # the rarest, such as a brand or a series, which the principal components lose


@dataclass(frozen=True)
class Features:
    """An item's features are (its columns as numbers - `mean`) @ `axes` - `shift`; a blank is the mean."""

    blocks: list[Block]
    mean: Doubles
    axes: Doubles
    shift: Doubles

    @classmethod
    @blas.one_thread()
    def fit(cls, rows: pl.DataFrame, seed: int) -> tuple[Self, Encoded, list[ColumnRole]]:
        """The encoding, the features of `rows`, and what became of each column. The rows must be shuffled."""
        blocks, roles = _blocks(rows, seed)
        draft = cls._of_sample(blocks, rows)
        encoded = draft._encode(rows, 1e18)
        features = encoded.vectors
        # The draft came from a sample; this turn makes the whole catalog's features centred and uncorrelated.
        shift = features.mean(axis=0, dtype=np.float64)
        variances, turn = _principal_axes(_pieces(features, shift), len(shift))
        turn /= np.sqrt(variances.sum() / len(rows)) or 1
        for piece in _slices(len(features), len(shift)):
            features[piece] = (features[piece] - shift) @ turn
        return replace(draft, axes=draft.axes @ turn, shift=shift @ turn), encoded, roles

    @classmethod
    def _of_sample(cls, blocks: list[Block], rows: pl.DataFrame) -> Self:
        """The main axes of a sample, once each column has its weight."""
        if not blocks:
            return cls([], np.zeros(0), np.zeros((0, 0)), np.zeros(0))
        means = [_mean(block, rows[block.column]) for block in blocks]
        mean, scale = np.concatenate(means), np.repeat(_weights(blocks), list(map(len, means)))
        draft = cls(blocks, mean, np.zeros((0, 0)), np.zeros(0))
        pieces = (piece * scale for _, piece, _ in draft._centred(rows.head(SAMPLE)))
        squares, axes = _principal_axes(pieces, len(mean))
        # A lone embedding keeps the directions that it has not used yet, for the items to come.
        alone = [block.column for block in blocks] == [EMBEDDING]
        used = len(mean) if alone else np.count_nonzero(squares > 1e-9 * (squares[0] + 1))
        axes = axes[:, : min(DIMENSIONS, used)]
        return replace(draft, axes=scale[:, None] * axes, shift=np.zeros(axes.shape[1]))

    def encode(self, rows: pl.DataFrame) -> Encoded:
        return self._encode(rows, FARTHEST)

    def _encode(self, rows: pl.DataFrame, limit: float) -> Encoded:
        vectors = np.zeros((len(rows), len(self.shift)), np.float32)
        tokens = np.zeros((len(rows), RARE_TOKENS), np.uint32)
        for piece, centred, found in self._centred(rows):
            vectors[piece] = np.clip(centred @ self.axes - self.shift, -limit, limit)
            tokens[piece] = rarest(found, len(centred))
        return Encoded(vectors, tokens)

    def _centred(self, rows: pl.DataFrame) -> Iterator[tuple[slice, Doubles, list[tuple[TokenVectors, Any]]]]:
        """Piece by piece, the columns as numbers, and where each column's tokens occur."""
        for piece in _slices(len(rows) if self.blocks else 0, len(self.mean)):
            parts: list[Floats | Doubles] = []
            found = []
            for block in self.blocks:
                cells = rows[block.column][piece]
                if isinstance(block, TokenVectors):
                    found.append((block, block.occurrences(cells)))
                    parts.append(block.sums(found[-1][1]))
                else:
                    parts.append(block.encode(cells))
            centred = np.concatenate(parts, axis=1, dtype=np.float64)
            centred -= self.mean
            centred[~np.isfinite(centred)] = 0
            yield piece, centred, found


def _mean(block: Block, column: pl.Series) -> Doubles:
    sample = column.head(SAMPLE) if isinstance(block, TokenVectors) else _filled_sample(column)
    return np.asarray(np.nanmean(block.encode(sample), axis=0, dtype=np.float64))


def _filled_sample(column: pl.Series) -> pl.Series:
    """The first rows, or for a column that is mostly blank, the first that are not."""
    sample = column.head(SAMPLE)
    return column.drop_nulls().head(SAMPLE) if sample.count() < 100 < len(column) else sample


def _blocks(rows: pl.DataFrame, seed: int) -> tuple[list[Block], list[ColumnRole]]:
    """The encodings of the columns that say something, the embedding first."""
    rng = np.random.default_rng(seed % 2**64)
    samples = {name: _filled_sample(rows[name]) for name in sorted(rows.columns) if name != ID}
    embedding, paths = samples.pop(EMBEDDING, None), samples.pop(CATEGORIES, None)
    roles = {name: kind_of(sample, is_title=name == TITLE) for name, sample in samples.items()}
    kinds = {name: role.role for name, role in roles.items() if role.role != "ignored"}
    width = min(TOKEN_WIDTHS // (1 + sum(kind != "number" for kind in kinds.values())) + 1, DIMENSIONS)
    blocks: list[Block | None] = [None if embedding is None else Embedding.fit(embedding)]
    for name, kind in kinds.items():
        sample = samples[name]
        blocks.append(Ranks.fit(sample) if kind == "number" else TokenVectors.fit(sample, kind, width, rng))
        if blocks[-1] is None:
            roles[name] = ColumnRole(name, "ignored", "nothing in it groups the items")
    # The tree already says all that categories alone could.
    if paths is not None and any(blocks):
        blocks.append(TokenVectors.fit(paths, "category", width, rng))
    return list(filter(None, blocks)), [roles[name] for name in rows.columns if name in roles]


def _weights(blocks: list[Block]) -> list[float]:
    """Factors that give each column its share of the variance.

    A column of words or labels has up to 1, and a number 1/4, or less so that numbers together have 1.
    An embedding has twice as much as all the rest.
    """
    quantities = sum(isinstance(block, Ranks) for block in blocks)
    share = 1 / max(4, quantities)
    rest = sum(isinstance(block, TokenVectors) for block in blocks) + quantities * share
    weights = [(share / RANK_VARIANCE) ** 0.5 if isinstance(block, Ranks) else 1.0 for block in blocks]
    if isinstance(blocks[0], Embedding):
        weights[0] = max(1, 2 * rest) ** 0.5 / blocks[0].spread
    return weights


def _slices(rows: int, width: int) -> Iterator[slice]:
    step = PIECE // max(width, 1)
    return (slice(start, start + step) for start in range(0, rows, step))


def _pieces(features: Floats, shift: Doubles) -> Iterator[Doubles]:
    return (features[piece] - shift for piece in _slices(*features.shape))


def _principal_axes(pieces: Iterator[Doubles], width: int) -> tuple[Doubles, Any]:
    """The sum of squares along each axis of some centred rows, largest first, and those axes as columns."""
    squares, axes = np.linalg.eigh(sum((piece.T @ piece for piece in pieces), np.zeros((width, width))))
    return squares[::-1], np.ascontiguousarray(axes[:, ::-1])
