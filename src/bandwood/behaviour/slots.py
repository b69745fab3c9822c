"""Small tools for the kernels that gather candidates."""

import numpy as np

from bandwood.arrays import Floats, Ints, Records
from bandwood.compiled import inner_kernel, sum_kernel


@inner_kernel
def slot_for(work: Records, slots: Ints, item: int) -> int:
    """The item's row of evidence, which is made if need be. It has no branch, which would be unpredictable."""
    slot = np.int64(slots[item])
    new = slot == 0
    work.found += new
    slot += new * work.found
    slots[item], work.items[slot] = slot, item
    return int(slot)


@inner_kernel
def rank(ranked: Records, start: int, end: int, limit: int, key: float, value: int) -> int:
    """Insert into `ranked[start:end]`, highest key first, dropping what passes `limit`. Return the new end."""
    place = end
    while place > start and ranked[place - 1].key < key:
        ranked[place] = ranked[place - 1]
        place -= 1
    ranked[place].key, ranked[place].value = key, value
    return min(end + 1, limit)


@sum_kernel
def distance(one: Floats, row: int, other: Floats, other_row: int) -> float:
    """The squared distance between two rows."""
    total = np.float32(0)
    for column in range(one.shape[1]):
        gap = one[row, column] - other[other_row, column]
        total += gap * gap
    return float(total)
