"""Behaviour's say in a list: how many times likelier than its average candidate it finds each item."""

from typing import NamedTuple

import numpy as np

from bandwood.arrays import Doubles, Ints
from bandwood.behaviour import Suggestions
from bandwood.catalog.allowed import NO_ITEMS
from bandwood.compiled import brief_kernel, inner_kernel, with_fixed_types

MISTAKEN = 0.1  # the share of choices that ignore behaviour, which bounds how low it can put an item
OUTSIDER_GAP = 1.0  # how far an item that behaviour did not suggest is below the last that it did


class ByItem(NamedTuple):
    """A term of the log-odds, for some items. Affinities are best first."""

    items: Ints
    values: Doubles
    floor: float  # for any other item

    def of(self, items: Ints) -> Doubles:
        values = np.empty(len(items))
        _look_up(self, np.ascontiguousarray(items, np.int32), values)
        return values

    def extended(self, later: "ByItem") -> "ByItem":
        """An item that both have keeps its first value."""
        new = ~np.isin(later.items, self.items)
        items, values = np.r_[self.items, later.items[new]], np.r_[self.values, later.values[new]]
        return ByItem(items, values, later.floor)


NO_AFFINITIES = ByItem(NO_ITEMS, np.zeros(0), 0.0)


def affinities_of(suggestions: Suggestions, first: ByItem = NO_AFFINITIES) -> ByItem:
    """A long list asks again for the items that are left, and their scale is joined to the `first`."""
    items, chances = suggestions
    if not len(items):
        return NO_AFFINITIES._replace(floor=first.floor)
    scale = np.exp(first.of(items[:1])) / chances[0] if len(first.items) else len(items)
    values = np.log(scale * chances + MISTAKEN)
    return ByItem(items, values, float(values[-1]) - OUTSIDER_GAP)


@inner_kernel
def value_of(term: ByItem, item: int) -> float:
    for place in range(len(term.items)):
        if term.items[place] == item:
            return float(term.values[place])
    return term.floor


@with_fixed_types
@brief_kernel
def _look_up(term: ByItem, items: Ints, values: Doubles) -> None:
    for row in range(len(items)):
        values[row] = value_of(term, items[row])
