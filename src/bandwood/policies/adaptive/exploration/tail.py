"""Tail exploration: a share of the draws goes to little-tried items, because a few of them are best-sellers.

Popularity has a heavier tail than a Gaussian, so the upper bound alone would give up on them too soon.
"""

import math

from bandwood.arrays import Records
from bandwood.compiled import inner_kernel
from bandwood.policies.adaptive.exploration.bonus import Exploration

NOT_IN_TAIL = -1e4
BUDGET, DECAY = 50.0, 0.8  # the share starts to fall once this much has been paid, and falls with this power
LEAST_DRAWS = 0.15  # fewer requests look for such items once a smaller share of their draws would do


@inner_kernel
def tail_bonus(exploration: Exploration, node: Records) -> float:
    """Each show lowers it, so that many items get a few tries."""
    if node["exposure"] > exploration.tried:
        return NOT_IN_TAIL
    return float(exploration.tail * math.sqrt(min(node["prior"], 4.0)) - node["exposure"] / exploration.stake)


def tail_shares(paid: float, items: int) -> tuple[float, float]:
    """The share of requests that look for little-tried items, and of their draws that go to those."""
    budget = min(BUDGET, items)
    share = (budget / (budget + paid + 1)) ** DECAY
    return share / max(share, LEAST_DRAWS), max(share, LEAST_DRAWS)
