"""Each item's neighbours: a hash table that doubles up to a limit, and then replaces its weakest links."""

import numpy as np

from bandwood.arrays import Ints, Records
from bandwood.behaviour.tables import FEW_LINKS, MAX_ALL_LINKS, MAX_LINKS, Tables, as_int
from bandwood.compiled import inner_kernel, kernel, shared_kernel

BUCKET = 8  # the places in which one neighbour may lie
# After so many events of an item, a new link counts twice as much as its first did. "Together" forgets
# sooner than "after" and "before", so that the network can see both what is recent and what lasts.
AGEING, QUICK_AGEING = 60.0, 8.0
PRIOR_COUNT = 5.0  # keeps the links of an item with few events from counting in full


@inner_kernel
def link_shares(count: float) -> tuple[np.float32, np.float32]:
    """The factors that turn an item's links into shares of its events: after and before, and together."""
    lasting, quick = count * (1 + count / (2 * AGEING)), count * (1 + count / (2 * QUICK_AGEING))
    return np.float32(1 / (lasting + PRIOR_COUNT)), np.float32(1 / (quick + PRIOR_COUNT))


@shared_kernel
def strengthen(
    tables: Tables, item: int, neighbour: int, after: float, before: float, together: float
) -> None:
    """Add to a link, or with negative weights take away from it."""
    owner, links = tables.items[item], tables.links
    adding = after + before + together > 0
    place = _place(links, owner, neighbour) if owner.size else -1
    if place < 0 or links[place].item != neighbour:
        if not adding:
            return
        if place < 0 or (links[place].item and _may_grow(tables, owner)):
            _double(tables, owner)
            place = _place(links, owner, neighbour)
        _set(links[place], neighbour, 0.0, 0.0, 0.0)
    # Scaling new weights up is the same as fading the old ones, and touches only one link.
    link, scale = links[place], 1 + owner.count / AGEING
    link.after = max(link.after + scale * after, 0.0)
    link.before = max(link.before + scale * before, 0.0)
    link.together = max(link.together + (1 + owner.count / QUICK_AGEING) * together, 0.0)


@inner_kernel
def peek(tables: Tables, item: int, neighbour: int) -> int:
    """Read where a link would lie. Reads with no branch between them wait for memory together."""
    owner = tables.items[item]
    first = owner.start + _bucket(neighbour, max(owner.size, BUCKET))
    return int(tables.links[first].item + tables.links[first + BUCKET - 1].item)


@inner_kernel
def _bucket(neighbour: int, size: int) -> int:
    return (neighbour * 0x9E3779B1 >> 16) & (size - BUCKET)


@inner_kernel
def _place(links: Records, owner: Records, neighbour: int) -> int:
    """Where the neighbour is, or else the weakest place of its bucket."""
    first: int = owner.start + _bucket(neighbour, owner.size)
    weakest, least = first, 1e30
    for place in range(first, first + BUCKET):
        link = links[place]
        if link.item == neighbour or link.item == 0:
            return place
        if _strength(link) < least:
            weakest, least = place, _strength(link)
    return weakest


@inner_kernel
def _may_grow(tables: Tables, owner: Records) -> bool:
    limit = MAX_LINKS if tables.totals[0].links < MAX_ALL_LINKS else FEW_LINKS
    return bool(owner.size < min(limit, 32 * owner.events))


@shared_kernel
def _double(tables: Tables, owner: Records) -> None:
    totals, links, start, size = tables.totals[0], tables.links, owner.start, owner.size
    owner.start, owner.size = totals.links_end, max(2 * size, 2 * BUCKET)
    totals.links_end += owner.size
    totals.links += owner.size - size
    for old in range(start, start + size):
        if links[old].item:
            place = owner.start + _bucket(links[old].item, owner.size)
            while links[place].item:
                place += 1
            links[place] = links[old]


@inner_kernel
def _set(link: Records, item: int, after: float, before: float, together: float) -> None:
    link.item, link.after, link.before, link.together = item, after, before, together


@kernel
def renumber(old: Records, new: Records, items: Records, moved: Ints) -> None:
    """Copy the links to an empty pool, with each neighbour's new number and so in its new bucket."""
    for owner in items:
        for place in range(owner.start, owner.start + owner.size):
            link = old[place]
            if link.item and moved[link.item] > 0:
                neighbour = as_int(moved[link.item])
                rival = new[_place(new, owner, neighbour)]
                if _strength(link) > _strength(rival):
                    _set(rival, neighbour, link.after, link.before, link.together)


@inner_kernel
def _strength(link: Records) -> float:
    return float(link.after + link.before + 0.3 * link.together)
