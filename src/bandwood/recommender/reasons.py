"""Why an item suits a request, in words."""

from collections.abc import Sequence

import numpy as np

from bandwood.arrays import Ints
from bandwood.catalog.tree import NO_NODE
from bandwood.recommender.model import Model
from bandwood.recommender.pins import Pin
from bandwood.recommender.request import Request


def reasons(model: Model, request: Request, pins: Sequence[Pin], given: Ints, leaf: int) -> list[str]:
    found = [f"pinned to slot {pin.slot}" for pin in pins if pin.leaf == leaf]
    if model.is_personal(given):
        words, other = model.behaviour.reason(request.user, given, leaf)
        if words:
            found.append(words if other == NO_NODE else f"{words} {model.catalog.name(other)}")
    leaves = np.array([leaf], np.int32)
    boosts = [rule for rule in request.boost if model.catalog.matches(rule.where, leaves)[0]]
    return found + [f"boosted by a factor of {rule.by:g}" for rule in boosts]
