"""Bring what an earlier release stored up to today's format. Migrations work on plain dicts and arrays."""

from collections.abc import Callable

from bandwood.arrays import State
from bandwood.storage.migrations import adaptive_1, catalog_1, context_1, log_1, model_1, tally_1
from bandwood.storage.schema import FORMAT

# For each format, the steps that take a whole model's state to the next, in order.
_STEPS: dict[int, list[Callable[[State], State]]] = {
    1: [
        model_1.upgrade,
        adaptive_1.upgrade,
        catalog_1.upgrade,
        context_1.upgrade,
        tally_1.upgrade,
        log_1.upgrade_snapshot,
    ],
}


def upgraded(state: State, version: int) -> State:
    for older in range(version, FORMAT):
        for step in _STEPS[older]:
            state = step(state)
    return state
