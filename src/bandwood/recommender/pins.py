"""Items whose slots are fixed: pins, ids in `among` that the catalog lacks, and a holdout's fallback."""

from collections.abc import Iterable
from itertools import count
from typing import NamedTuple

import numpy as np

from bandwood.arrays import Floats
from bandwood.catalog import Catalog
from bandwood.catalog.allowed import Allowed, count_under
from bandwood.catalog.tree import NO_NODE
from bandwood.policies.menu import Slates
from bandwood.policies.protocol import Scorer
from bandwood.recommender.request import Request


class Pin(NamedTuple):
    slot: int
    item: str
    leaf: int  # NO_NODE for an unknown id


def find_pins(request: Request, catalog: Catalog, allowed: Allowed) -> list[Pin]:
    """In the order of their slots. A pinned item that may not be shown gives up its slot."""
    wanted = sorted((slot, item) for item, slot in (request.pin or {}).items())
    pins = _showable(wanted, catalog, allowed)
    if request.filter.keep_unknown:
        taken, barred = {pin.slot for pin in pins.values()}, {*request.filter.exclude, *request.given}
        for place, item in enumerate(dict.fromkeys(request.filter.among or ())):
            if catalog.find(item) == NO_NODE and item not in barred:
                taken.add(slot := next(slot for slot in count(place) if slot not in taken))
                pins[item] = Pin(slot, item, NO_NODE)
    return sorted(pins.values())


def find_fallback(items: Iterable[str], catalog: Catalog, allowed: Allowed) -> list[Pin]:
    """The caller's own list obeys the same filters and stock as the model's."""
    return list(_showable(enumerate(items), catalog, allowed).values())


def lay_out(pins: list[Pin], free: int, k: int) -> list[Pin | None]:
    """The pin of each slot, or None for a slot that is drawn. Pins move up once the `free` items run out."""
    layout: list[Pin | None] = []
    for pin in pins:
        drawn = max(min(min(pin.slot, k) - len(layout), free), 0)
        layout += [*[None] * drawn, pin]
        free -= drawn
    return (layout + [None] * min(free, k - len(layout)))[:k]


def with_pins(drawn: Slates, layout: list[Pin | None], contexts: Floats, scorer: Scorer | None) -> Slates:
    shape, is_drawn = (len(contexts), len(layout)), [pin is None for pin in layout]
    whole = Slates(np.empty(shape, np.int32), np.ones(shape), np.full(shape, np.nan))
    whole.items[:, is_drawn], whole.probabilities[:, is_drawn], whole.scores[:, is_drawn] = drawn
    for slot, pin in enumerate(layout):
        if pin:
            whole.items[:, slot] = pin.leaf
            if scorer and pin.leaf != NO_NODE and len(contexts):
                whole.scores[:, slot] = scorer.expect(contexts, whole.items[:, slot].copy())
    return whole


def _showable(wanted: Iterable[tuple[int, str]], catalog: Catalog, allowed: Allowed) -> dict[str, Pin]:
    pins: dict[str, Pin] = {}
    for slot, item in wanted:
        if (leaf := catalog.find(item)) != NO_NODE and count_under(catalog.tree, allowed, leaf):
            pins.setdefault(catalog.ids[leaf], Pin(slot, catalog.ids[leaf], leaf))
    return pins
