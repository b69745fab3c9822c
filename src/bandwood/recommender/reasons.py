"""Why an item suits a request, in words."""

from collections.abc import Sequence

from bandwood.arrays import Ints
from bandwood.recommender.model import Model
from bandwood.recommender.pins import Pin
from bandwood.recommender.request import Request


def reasons(model: Model, request: Request, pins: Sequence[Pin], given: Ints, leaf: int) -> list[str]:
    return [f"pinned to slot {pin.slot}" for pin in pins if pin.leaf == leaf]
