"""Tail exploration: a share of the draws goes to little-tried items, because a few of them are best-sellers.

Popularity has a heavier tail than a Gaussian, so the upper bound alone would give up on them too soon.
"""

import math

from bandwood.arrays import Records
from bandwood.compiled import inner_kernel

NOT_IN_TAIL = -1e4
DEVIATIONS = 3.0  # of the prior, by which an untried item might pass its mean
STAKE = 0.8  # the exposure that costs an item one in log-odds
BUDGET = 70.0  # the share has halved once this much has been paid
LEAST_DRAWS = 0.15  # fewer requests look for such items once a smaller share of their draws would do


@inner_kernel
def tail_bonus(node: Records) -> float:
    """Each show lowers it, so that many items get a few tries."""
    left = DEVIATIONS * math.sqrt(min(node["prior"], 4.0)) - node["exposure"] / STAKE
    return float(left if left > 0 else NOT_IN_TAIL)


def tail_shares(paid: float, items: int) -> tuple[float, float]:
    """The share of requests that look for little-tried items, and of their draws that go to those."""
    budget = min(BUDGET, items)
    share = budget / (budget + paid + 1)
    return share / max(share, LEAST_DRAWS), max(share, LEAST_DRAWS)
