"""The upper bound: an item that is little known is ranked as if it were better than it seems."""

import math

from bandwood.catalog.tree import ROOT, Tree
from bandwood.compiled import inner_kernel
from bandwood.policies.adaptive.model.posterior import Posterior

OPTIMISM = 0.6
HORIZON = 6.0  # the traffic to come, as a multiple of that so far


@inner_kernel
def bonus(tree: Tree, posterior: Posterior, variance: float, breadth: float) -> float:
    """It grows with the traffic there is for each item, as in MOSS (Audibert and Bubeck 2009).

    `breadth` is the variance with each part counted once for every item that shares it, since one try
    tells of them all.
    """
    traffic = 1 + HORIZON * posterior.totals[0]["information"] / max(tree.size[ROOT], 1)
    return OPTIMISM * math.sqrt(variance * math.log(1 + traffic * breadth))
