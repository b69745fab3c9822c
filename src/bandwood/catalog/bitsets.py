"""Sets of items as bits, and the kernels that make them from a sorted column.

Sorted by a column, the items that pass a comparison are a run. A set is kept for each of 64 beginnings of
that order, so any run is the difference of two kept sets, corrected for the few items at either end.
"""

import numpy as np

from bandwood.arrays import Flags, Ints, Longs
from bandwood.catalog.allowed import Words, bit_count
from bandwood.compiled import inner_kernel, kernel

CHECKPOINTS = 64


def packed(flags: Flags) -> Words:
    """There is always a spare bit at the end, so that the place after the last item can be looked up."""
    words = np.zeros(len(flags) // 64 + 1, "<u8")
    words.view(np.uint8)[: (len(flags) + 7) // 8] = np.packbits(flags, bitorder="little")
    return words


def has_bits(words: Words, places: Ints) -> Flags:
    return np.asarray(words[places >> 6] >> (places & 63).astype(np.uint64) & np.uint64(1), bool)


@kernel
def checkpoints(places: Ints, words: int) -> Words:
    """Row i has the bits that the first i steps of `places` flip."""
    step = len(places) // CHECKPOINTS + 1
    sets = np.zeros((CHECKPOINTS + 1, words), np.uint64)
    for row in range(CHECKPOINTS):
        for word in range(words):
            sets[row + 1, word] = sets[row, word]
        _flip(sets[row + 1], places, row * step, (row + 1) * step)
    return sets


@kernel
def union_of_runs(places: Ints, sets: Words, bounds: Longs, distinct: bool) -> Words:
    """The places from `bounds[0]` to `bounds[1]`, and so on. `distinct` says that no run has one twice."""
    step = len(places) // CHECKPOINTS + 1
    union, run = np.zeros(sets.shape[1], np.uint64), np.empty(sets.shape[1], np.uint64)
    for pair in range(0, len(bounds), 2):
        start, stop = bounds[pair], bounds[pair + 1]
        if not distinct or stop - start <= step:
            for place in places[start:stop]:
                union[place >> 6] |= np.uint64(1) << np.uint64(place & 63)
            continue
        low, high = (start + step // 2) // step, (stop + step // 2) // step
        for word in range(len(run)):
            run[word] = sets[low, word] ^ sets[high, word]
        _flip(run, places, start, low * step)
        _flip(run, places, stop, high * step)
        for word in range(len(run)):
            union[word] |= run[word]
    return union


@kernel
def counted(bits: Words, available: Words) -> Words:
    """The bits that are in both, each word beside the number of those before it."""
    words, before = np.empty((len(bits), 2), np.uint64), 0
    for word in range(len(bits)):
        both = bits[word] & available[word]
        words[word, 0], words[word, 1] = both, before
        before += bit_count(both)
    return words


@inner_kernel
def _flip(bits: Words, places: Ints, one: int, other: int) -> None:
    for place in places[min(one, other) : max(one, other)]:
        bits[place >> 6] ^= np.uint64(1) << np.uint64(place & 63)
