"""The arrays in which events are counted. Zero means empty throughout: node 0 is the root, never an item."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray

from bandwood.arrays import Floats, Ints, Records
from bandwood.compiled import inner_kernel

# As `Catalog.tokens`: by leaf, rarest first. A token's last four bits are its rarity, and the rest a hash.
Tokens: TypeAlias = NDArray[np.uint32]

# Kernels are compiled anew for each width of integer, and for each constant. This makes all of them one type.
as_int = cast(Callable[[Any], int], np.int64)

HOUR, DAY = 3600, 86_400
VISIT = 1800  # seconds without an event that end a visit

MAX_HISTORY = 2048  # events of one user
MAX_LINKS = 256  # neighbours of one item
MAX_ALL_LINKS, FEW_LINKS = 24_000_000, 64  # once the items have so many between them, none grows past few
VISITORS = 16  # the latest users of an item, among whom similar users are sought
RARE_TOKENS = 3  # of an item, which remember that it was taken
TOKEN_ROWS = 16_384

# Popularity fades on a clock that counts events, so that it suits busy and quiet sites alike.
LIFETIMES = (500.0, 4_000.0, 32_000.0, 256_000.0)
TRENDING = 2  # the lifetime by which popular candidates are found

# The kinds that have a meaning here. A site's own kinds get the numbers that follow.
KINDS = ("view", "cart", "purchase", "refund", "impression")
VIEW, CART, PURCHASE, REFUND, IMPRESSION = range(5)

# An event on its way into the tables. `user` is a row of `Tables.users`, `item` a leaf, and `order` a short
# hash or 0. `value` is NaN if it is unknown.
_HAPPENING = [("item", "i4"), ("time", "u4"), ("value", "f4"), ("order", "u2"), ("kind", "u2")]
EVENT = np.dtype([*_HAPPENING, ("user", "i4")])

# One event of a history. `weight` is what it added to the counts, and `value` is less any refunds.
ENTRY = np.dtype([*_HAPPENING, ("weight", "f4")])

# How often a neighbour came after an item, before it, and near it: above all in the same order or hour.
LINK = np.dtype([("item", "i4"), ("after", "f4"), ("before", "f4"), ("together", "f4")])

# The items last taken that have a token, as a ring.
TAKERS = np.dtype([("events", "i8"), ("items", "i4", 30)])

# A user's history is `entries[start : start + size]`, oldest first, and may grow in place up to `room`.
USER = np.dtype(
    [
        ("key", "i8"),  # a hash of the id
        ("start", "i4"),
        ("size", "i4"),
        ("room", "i4"),
        ("dropped", "i4"),  # entries that have left the start of the history
        ("pace", "f4"),  # events in about the last day
        ("last", "u4"),  # the time of the latest event
    ]
)

# An item's neighbours are the hash table `links[start : start + size]`.
ITEM = np.dtype(
    [
        ("first_tick", "f8"),
        ("last_tick", "f8"),
        ("start", "i4"),
        ("size", "i4"),
        ("events", "i4"),
        ("count", "f4"),  # the sum of the events' weights
        ("trends", "f4", len(LIFETIMES)),  # the same, faded up to `last_tick`
        ("repeats", "f4"),  # the part of `count` from users who had had the item before
        ("purchases", "f4"),  # the part of `count` from purchases
        ("added", "i8"),  # when the item joined the catalog, if that was after the first event
    ]
)

TOTALS = np.dtype(
    [
        ("events", "i8"),
        ("steps", "i8"),  # orders, and events that are in none
        ("tick", "f8"),  # the sum of all events' weights
        ("time", "i8"),  # of the latest event
        ("added", "i8"),  # the latest of the items' times of joining
        ("entries", "i8"),  # in all histories
        ("links", "i8"),
        ("entries_end", "i8"),  # where the free part of each pool starts
        ("links_end", "i8"),
    ]
)


class Tables(NamedTuple):
    totals: Records  # one record
    items: Records  # by node
    visitors: Ints  # (nodes, VISITORS, 2): a ring of users, and the event's number in each one's history
    peaks: Floats  # by node: the highest peak of popularity at or below it
    takers: Records  # by `takers_of` a token
    users: Records
    entries: Records
    links: Records


def empty_tables(nodes: int) -> Tables:
    return Tables(
        totals=np.zeros(1, TOTALS),
        items=np.zeros(nodes, ITEM),
        visitors=np.zeros((nodes, VISITORS, 2), np.int32),
        peaks=np.zeros(nodes, np.float32),
        takers=np.zeros(TOKEN_ROWS, TAKERS),
        users=np.zeros(1, USER),  # row 0 is nobody
        entries=np.zeros(0, ENTRY),
        links=np.zeros(0, LINK),
    )


@inner_kernel
def takers_of(token: int) -> int:
    return (as_int(token) >> 4) % TOKEN_ROWS
