"""Each item's neighbours: a hash table that doubles up to a limit, and then replaces its weakest links."""

from bandwood.arrays import Ints, Records
from bandwood.behaviour.tables import MAX_ALL_LINKS, MAX_LINKS, Tables, as_int
from bandwood.compiled import inner_kernel, lean_kernel, shared_kernel

BUCKET = 8  # the places in which one neighbour may lie
AGEING = 200.0  # after this many events of an item, a new link counts twice as much as its first did


@inner_kernel
def link_mass(count: float) -> float:
    """The sum of the scales that `strengthen` has used for an item, by which its links are divided."""
    return count * (1 + count / (2 * AGEING))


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
    link.together = max(link.together + scale * together, 0.0)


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
    return bool(owner.size < min(MAX_LINKS, 32 * owner.events) and tables.totals[0].links < MAX_ALL_LINKS)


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


@lean_kernel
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
    return float(link.after + link.before + link.together)
