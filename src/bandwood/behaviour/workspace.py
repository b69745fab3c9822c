"""The memory in which one request is worked out, and small tools for the kernels that fill it.

It is a single record, which is cheap to hand to a kernel. A request spends much of its time waiting for
memory, and reads that no branch depends on wait together. So kernels first `fetch` what they will need: they
read a number from each cache line, and leave the sum in `fetched` so that the compiler keeps the reads.
"""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bandwood.arrays import Doubles, Floats, Ints, Records
from bandwood.behaviour.tables import MAX_HISTORY, MAX_LINKS, Tokens
from bandwood.catalog.allowed import EVERYTHING, Allowed
from bandwood.catalog.tree import Tree
from bandwood.compiled import inner_kernel, sum_kernel

Indices: TypeAlias = NDArray[np.uint16]  # by node: its column of evidence in the workspace, or 0

CANDIDATES = 96
MAX_GIVEN = 64  # the latest of a request's given items that are read
SOURCES = 24  # the latest items of a request, whose neighbours are read
MAX_PAST = MAX_HISTORY + MAX_GIVEN
MAX_FOUND = MAX_PAST + 2 * SOURCES * MAX_LINKS  # more than all sources of candidates can give
GRADES = 4096  # of rough scores: the exponent of a float32, and the next four bits

# The kinds of evidence that make an item a candidate.
LATEST = 0  # three kinds: the links after, before and together, of the latest step's items
RECENT = 3  # the same three, of the items just before that step
BROAD, STRONG = 6, 7  # any link, of all the sources: sums that favour many links, and strong ones
SECOND_AFTER, SECOND_BESIDE = 8, 9  # links of the best candidates so far
USERS_NEXT, USERS_NEAR = 10, 11  # what similar users took after a shared item, and around it
OWN, SAME_TOKEN, ALIKE, POPULAR = 12, 13, 14, 15
EVIDENCE = 16
FEATURES = 64  # a multiple of 4

PAST = np.dtype([("item", "i4"), ("step", "i4"), ("ago", "f4"), ("kind", "i4")])
RANKED = np.dtype([("key", "f4"), ("value", "i4")])

# A candidate's part in the user's history.
_TALLIES = ("times", "bought", "carted", "with_given", "in_small_steps", "same_hour", "same_weekday")
_FADING = ("by_months", "by_days", "by_steps", "by_last_steps")
HABIT = np.dtype(
    [(name, "f4") for name in (*_TALLIES, *_FADING, "last_step", "first_step", "last_ago", "first_ago")]
)

# How much of the request's history has a token.
INTEREST = np.dtype([("latest", "f4"), ("recent", "f4"), ("times", "f4"), ("today", "f4")])

WORKSPACE = np.dtype(
    [
        # The candidates, a column each. These rows come first, so that they start at cache lines.
        ("features", "f4", (FEATURES, CANDIDATES)),
        ("logarithms", "f4", (FEATURES, CANDIDATES)),
        ("unit", "f4", CANDIDATES),  # of the network's hidden layer
        ("scores", "f4", CANDIDATES),
        ("candidates", "i4", CANDIDATES),
        # The request's history, latest first. Given items come first, and are its step 0.
        ("past", PAST, MAX_PAST),
        ("length", "i8"),
        ("given", "i8"),
        ("in_latest", "i8"),  # the items of step 0
        ("now", "f8"),
        # Items get indices as they are found, from 1 on: first the given ones, then the user's other own.
        ("found", "i8"),
        ("own_end", "i8"),
        ("items", "i4", MAX_FOUND),
        ("evidence", "f4", (EVIDENCE, MAX_FOUND)),
        ("rough", "f4", MAX_FOUND),
        # Room for the work of one kernel.
        ("ranked", RANKED, 4 * CANDIDATES),
        ("tally", RANKED, 512),
        ("first_of_grade", "u2", GRADES),
        ("next_of_grade", "u2", MAX_FOUND),
        ("fetched", "f8"),
        ("rows", "i4", MAX_PAST + 1),  # by the index of an own item
        ("habits", HABIT, CANDIDATES),
        ("no_habit", HABIT, (1,)),  # always zero
        ("interests", INTEREST, 4096),
    ]
)


class Goods(NamedTuple):
    """What behaviour reads of the catalog."""

    tree: Tree
    tokens: Tokens
    dates: Doubles


class Question(NamedTuple):
    user: int  # a row of the tables
    given: Ints  # contiguous, latest last
    now: float
    allowed: Allowed = EVERYTHING


@inner_kernel
def index_of(work: Records, indices: Indices, item: int) -> int:
    """The item's column of evidence, which is made if need be. A branch here would be unpredictable."""
    node = np.uint32(item)
    new = indices[node] == 0
    work.found += new
    index = np.uint16(indices[node] + new * work.found)
    indices[node], work.items[index] = index, item
    return index  # type: ignore[return-value]


@inner_kernel
def span(start: int, end: int) -> range:
    """A range of unsigned numbers, which as indices skip Numba's check for negative ones."""
    return range(np.uint64(start), np.uint64(end))


@inner_kernel
def rank(ranked: Records, start: int, end: int, limit: int, key: float, value: int) -> int:
    """Insert into `ranked[start:end]`, highest key first. Return the new end, which is at most `limit`."""
    place = end
    while place > start and ranked[place - 1].key < key:
        ranked[place] = ranked[place - 1]
        place -= 1
    ranked[place].key, ranked[place].value = key, value
    return min(end + 1, limit)


@sum_kernel
def distance(centres: Floats, one: int, other: int) -> float:
    """The squared distance between two nodes' features. Two items taken at random lie about 2 apart."""
    total = np.float32(0)
    for column in range(centres.shape[1]):
        gap = centres[one, column] - centres[other, column]
        total += gap * gap
    return float(total)
