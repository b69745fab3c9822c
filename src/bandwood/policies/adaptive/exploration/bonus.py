"""The upper bound: an item that is little known is ranked as if it were better than it seems."""

import math
from typing import NamedTuple

from bandwood.arrays import Records
from bandwood.compiled import inner_kernel


class Exploration(NamedTuple):
    """The same for every catalog; what differs between them is in the learned variances."""

    optimism: float = 0.35  # scales every bonus
    horizon: float = 0.12  # the information still to come, as a share of that so far
    head_start: float = 200.0  # information that is sure to come, however little there has been
    context_reach: float = 0.04  # what is learned about one context helps in this share of them
    shared: float = 0.4  # the share of the shared model's variance that counts
    cluster: float = 1.5
    flat: float = 0.7
    softness: float = 0.005
    tail: float = 3.0
    stake: float = 0.35
    tried: float = 3.0
    jitter: float = 1.2
    slack: float = 1.5


@inner_kernel
def bonus(exploration: Exploration, information: float, variance: float, context_variance: float) -> float:
    """Like a Gittins index, it grows with what the events to come could tell and use."""
    horizon = exploration.horizon * (information + exploration.head_start)
    gain = math.log(1 + horizon * (variance + exploration.context_reach * context_variance))
    return exploration.optimism * math.sqrt((variance + context_variance) * gain)


@inner_kernel
def item_bonus(exploration: Exploration, information: float, node: Records, variance: float) -> float:
    """`variance` is that of the item's offset in this context. It is divided as it is on average."""
    constant = variance * node["variance"] / (node["variance"] + node["context_variance"])
    return bonus(exploration, information, constant, variance - constant)
