"""Hashes of cells that may be stored. Polars' own change between its versions."""

import zlib
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

Hashes: TypeAlias = NDArray[np.uint64]


def mix(hashes: Hashes) -> Hashes:
    """The finaliser of SplitMix64."""
    hashes = hashes + np.uint64(0x9E3779B97F4A7C15)
    hashes = (hashes ^ (hashes >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    hashes = (hashes ^ (hashes >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return hashes ^ (hashes >> np.uint64(31))


def column_hashes(values: pl.Series) -> Hashes:
    if values.dtype == pl.String:
        return mapped(values.fill_null(""), lambda text: zlib.crc32(text.encode()))
    numbers = values.to_physical().cast(pl.Float32).fill_nan(None).fill_null(np.inf).to_numpy()
    return mix(numbers.view(np.uint32).astype(np.uint64))


def mapped(texts: pl.Series, hashed: Callable[[str], int]) -> Hashes:
    distinct = texts.unique()
    hashes = texts.replace_strict(distinct, list(map(hashed, distinct.to_list())), return_dtype=pl.UInt64)
    return np.asarray(hashes.to_numpy(), np.uint64)
