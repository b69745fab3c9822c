"""The arrays in which events are counted. Zero means empty throughout: node 0 is the root, never an item."""

from typing import NamedTuple

import numpy as np

from bandwood.arrays import Floats, Ints, Records

HOUR, DAY = 3600, 86_400
VISIT = 1800  # seconds without an event that end a visit

MAX_HISTORY = 1024  # events of one user
MAX_LINKS = 256  # neighbours of one item
MAX_ALL_LINKS = 24_000_000  # once the items have so many between them, none gets more room
VISITORS = 16  # the latest users of an item, among whom similar users are sought

# Popularity fades on a clock that counts events, so that it suits busy and quiet sites alike.
LIFETIMES = (500.0, 4_000.0, 32_000.0, 256_000.0)
TRENDING = 2  # the lifetime by which popular candidates are found

# The kinds that have a meaning here. A site's own kinds get the numbers that follow.
KINDS = ("view", "cart", "purchase", "refund", "impression")
VIEW, CART, PURCHASE, REFUND, IMPRESSION = range(5)

# One event of a history. `order` is a short hash, or 0; `weight` is what the event added to the counts.
ENTRY = np.dtype([("item", "i4"), ("time", "u4"), ("weight", "f4"), ("order", "u2"), ("kind", "u2")])

# How often a neighbour came after an item, before it, and in the same order or hour.
LINK = np.dtype([("item", "i4"), ("after", "f4"), ("before", "f4"), ("together", "f4")])

# A user's history is `entries[start : start + size]`, oldest first, and may grow in place up to `room`.
USER = np.dtype(
    [
        ("key", "u8"),  # a hash of the id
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
        ("last_time", "u4"),
        ("added", "u4"),  # when the item joined the catalog, if that was after the first event
    ]
)

TOTALS = np.dtype(
    [
        ("events", "i8"),
        ("tick", "f8"),  # the sum of all events' weights
        ("time", "i8"),  # of the latest event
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
    peaks: Floats  # by node: the highest `counting.peak` of an item at or below it
    users: Records
    entries: Records
    links: Records


def empty_tables(nodes: int) -> Tables:
    return Tables(
        totals=np.zeros(1, TOTALS),
        items=np.zeros(nodes, ITEM),
        visitors=np.zeros((nodes, VISITORS, 2), np.int32),
        peaks=np.zeros(nodes, np.float32),
        users=np.zeros(1, USER),  # row 0 is nobody
        entries=np.zeros(0, ENTRY),
        links=np.zeros(0, LINK),
    )


def packed(pool: Records, owners: Records, spare: int = 0) -> tuple[Records, Ints]:
    """The owners' parts of a pool with no gaps between them and `spare` room after, and their new starts."""
    sizes = owners["size"]
    ends = np.cumsum(sizes)
    starts = (ends - sizes).astype(np.int32)
    new = np.zeros(int(sizes.sum()) + spare, pool.dtype)
    for first in range(0, len(owners), 4096):  # in pieces, to need little more memory than the pools
        some = slice(first, first + 4096)
        begin, end = starts[first], ends[some][-1]
        shifts = np.repeat(owners["start"][some] - starts[some], sizes[some])
        pool.take(np.arange(begin, end) + shifts, out=new[begin:end], mode="clip")
    return new, starts
