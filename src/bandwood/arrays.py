"""Array types, and the shape of saved state."""

import math
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

Floats: TypeAlias = NDArray[np.float32]
Doubles: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int32]
Longs: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]
Shape: TypeAlias = int | tuple[int, ...]
Records: TypeAlias = Any  # a structured array, or one record of it
Fields = TypeVar("Fields", bound=tuple[Any, ...])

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


def aligned_zeros(shape: Shape, dtype: DTypeLike = np.float32) -> NDArray[Any]:
    return _aligned(np.zeros, shape, np.dtype(dtype))


def aligned_empty(shape: Shape) -> Floats:
    return _aligned(np.empty, shape, np.dtype(np.float32))


def aligned_copy(array: NDArray[Any]) -> Floats:
    copy = aligned_empty(array.shape)
    copy[...] = array
    return copy


class Memory:
    """Makes aligned copies. The first `size` bytes are claimed at once, which takes longer than copying."""

    def __init__(self, size: int = 0) -> None:
        self._free = np.ones(size, np.uint8)

    def copy(self, array: NDArray[Any]) -> NDArray[Any]:
        copy = _aligned(self._take, array.shape, array.dtype)
        plain = f"V{array.itemsize}"  # NumPy would copy records a field at a time
        copy.view(plain)[...] = array.view(plain)
        return copy

    def copy_fields(self, fields: Fields) -> Fields:
        """A NamedTuple with a copy of each of its arrays."""
        return type(fields)(*(self.copy(each) if isinstance(each, np.ndarray) else each for each in fields))

    def _take(self, size: int, dtype: DTypeLike) -> NDArray[Any]:
        if size > len(self._free):
            return np.empty(size, dtype)
        taken, self._free = self._free[:size], self._free[size:]
        return taken


def _aligned(allocate: Callable[..., NDArray[Any]], shape: Shape, dtype: np.dtype[Any]) -> NDArray[Any]:
    """It starts at a pair of cache lines. NumPy's own arrays do not, which halves the speed of wide loads."""
    size = shape if isinstance(shape, int) else math.prod(shape)
    memory = allocate(size * dtype.itemsize + 128, np.uint8)
    return np.frombuffer(memory.data, dtype, size, -memory.ctypes.data % 128).reshape(shape)
