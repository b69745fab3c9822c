"""The upper bound: an item that is little known is ranked as if it were better than it seems."""

import math

from bandwood.arrays import Records
from bandwood.compiled import inner_kernel

OPTIMISM = 0.35
# The information still to come is taken to be this share of that so far, with a head start.
HORIZON, HEAD_START = 0.12, 200.0
CONTEXT_REACH = 0.04  # what is learned about one context helps in this share of them
# What the inherited variances count for. A try of one item tells of its whole cluster.
CLUSTER_WORTH, SHARED_WORTH = 2.0, 0.4


def optimism_for(items: int) -> float:
    """A small catalog can afford to make sure of every item."""
    return OPTIMISM * (1 + 3 / math.sqrt(items + 36))


@inner_kernel
def bonus(optimism: float, information: float, variance: float, context_variance: float) -> float:
    """Like a Gittins index, it grows with what the events to come could tell and use."""
    horizon = HORIZON * (information + HEAD_START)
    gain = math.log(1 + horizon * (variance + CONTEXT_REACH * context_variance))
    return optimism * math.sqrt((variance + context_variance) * gain)


@inner_kernel
def item_bonus(optimism: float, information: float, node: Records, variance: float) -> float:
    """`variance` is that of the item's offset in this context. It is divided as it is on average."""
    constant = variance * node["variance"] / (node["variance"] + node["context_variance"])
    return bonus(optimism, information, constant, variance - constant)
