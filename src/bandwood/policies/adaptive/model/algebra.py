"""Products of small float32 vectors and matrices, as loops that the compiler vectorises."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np

from bandwood.arrays import Floats
from bandwood.compiled import inner_kernel, shared_kernel, sum_kernel

# A function is compiled again for each width of integer, and for each constant, that it is passed.
int64 = cast(Callable[[Any], int], np.int64)


@sum_kernel
def dot(left: Floats, right: Floats) -> float:
    """`left` may be the longer."""
    total = np.float32(0)
    for index in range(len(right)):
        total += left[index] * right[index]
    return total  # type: ignore[return-value]


@inner_kernel
def fill(vector: Floats, value: float) -> None:
    for index in range(len(vector)):
        vector[index] = value


@inner_kernel
def add(target: Floats, factor: float, vector: Floats) -> None:
    """target += factor * vector"""
    single = np.float32(factor)
    for index in range(len(target)):
        target[index] += single * vector[index]


@shared_kernel
def multiply(matrix: Floats, vector: Floats, out: Floats) -> None:
    """out = matrix @ vector"""
    for row in range(len(matrix)):
        out[row] = dot(vector, matrix[row])


@shared_kernel
def squared_distances(point: Floats, others: Floats, out: Floats) -> None:
    """From a point to the first `len(out)` columns of `others`."""
    fill(out, 0.0)
    for axis in range(len(others)):
        place, places = point[axis], others[axis]
        for other in range(len(out)):
            out[other] += (places[other] - place) * (places[other] - place)


@inner_kernel
def lowest(values: Floats) -> int:
    """The place of the least of values that are not negative. Their bits order them, and that vectorises."""
    least = np.int64(2**62)
    for index in range(len(values)):
        least = min(least, np.int64(np.float32(values[index]).view(np.int32)) << 16 | index)
    return int(least & 0xFFFF)
