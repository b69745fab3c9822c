"""Items whose slots are fixed: pins, and the ids in `among` that the catalog does not know yet."""

from itertools import count
from typing import NamedTuple

from bandwood.catalog import Catalog
from bandwood.catalog.allowed import Allowed, count_anywhere
from bandwood.catalog.tree import NO_NODE
from bandwood.recommender.request import Request


class Pin(NamedTuple):
    slot: int
    item: str
    leaf: int  # NO_NODE for an unknown id


def find_pins(request: Request, catalog: Catalog, allowed: Allowed) -> list[Pin]:
    """In the order of their slots. A pinned item that may not be shown gives up its slot."""
    pins: dict[str, Pin] = {}
    for item, slot in sorted((request.pin or {}).items(), key=lambda pair: pair[1]):
        leaf = catalog.find(item)
        if leaf != NO_NODE and count_anywhere(catalog.tree, allowed, leaf):
            pins.setdefault(catalog.ids[leaf], Pin(slot, catalog.ids[leaf], leaf))
    if request.filter.keep_unknown:
        taken, barred = {pin.slot for pin in pins.values()}, {*request.filter.exclude, *request.given}
        for place, item in enumerate(dict.fromkeys(request.filter.among or ())):
            if catalog.find(item) == NO_NODE and item not in barred:
                taken.add(slot := next(slot for slot in count(place) if slot not in taken))
                pins[item] = Pin(slot, item, NO_NODE)
    return sorted(pins.values())


def lay_out(pins: list[Pin], free: int, k: int) -> list[Pin | None]:
    """The pin of each slot, or None for a slot that is drawn. Pins move up once the `free` items run out."""
    layout: list[Pin | None] = []
    for pin in pins:
        drawn = max(min(min(pin.slot, k) - len(layout), free), 0)
        layout += [*[None] * drawn, pin]
        free -= drawn
    return (layout + [None] * min(free, k - len(layout)))[:k]
