"""Array types, and the shape of saved state."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float32]
Doubles: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int32]
Longs: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]
Records: TypeAlias = Any  # a structured array, or one record of it

# Values are numeric arrays, JSON values, or further such dicts.
State: TypeAlias = dict[str, Any]


def grown(array: NDArray[Any], length: int, fill: float = 0) -> NDArray[Any]:
    """`array` if it has `length` rows, else a copy with room to spare, so that appends stay cheap."""
    if len(array) >= length:
        return array
    larger = np.zeros((max(length, len(array) * 3 // 2), *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    if fill:  # zeros take no memory until they are used
        larger[len(array) :] = fill
    return larger


def aligned_zeros(length: int, dtype: np.dtype[Any]) -> NDArray[Any]:
    """Zeros that start at a pair of cache lines, which processors fetch together."""
    memory = np.zeros(length * dtype.itemsize + 128, np.uint8)
    return np.frombuffer(memory.data, dtype, length, -memory.ctypes.data % 128)
