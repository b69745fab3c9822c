"""Tastes change, so the posterior drifts back towards the prior while the clock runs."""

import math
from typing import NamedTuple

from bandwood.arrays import Floats, Records
from bandwood.catalog.tree import ROOT
from bandwood.compiled import inner_kernel, shared_kernel
from bandwood.policies.adaptive.model.algebra import add
from bandwood.policies.adaptive.model.posterior import NO_BLOCK, Posterior

# A smaller step would be lost to rounding in float32, and is not worth a pass over a covariance.
SMALLEST_STEP = 2e-4
SLOT_DRIFT = 0.01  # a page's layout changes more slowly than tastes


class Drift(NamedTuple):
    rate: float = 6e-7  # the share of each prior variance that an event renews
    leap: float = 1_200_000.0  # how far a change in tastes moves the clock
    fading: float = 0.0  # the rate at which evidence loses weight: log 2 over the half-life, or 0


@inner_kernel
def age(posterior: Posterior, drift: Drift, number: int) -> None:
    """Apply a node's drift. The shared model goes with the root."""
    share = _staleness(posterior, drift, posterior.nodes[number])
    if share >= SMALLEST_STEP:
        _renew(posterior, number, share, drift.fading > 0)


@inner_kernel
def _staleness(posterior: Posterior, drift: Drift, node: Records) -> float:
    """The share of the way back to its prior that a node has drifted since it was last aged."""
    elapsed = posterior.totals[0]["clock"] - node["aged"]
    share = elapsed * drift.rate / (1 + elapsed * drift.rate)
    if drift.fading:
        # For the constant this is exactly what scaling down the evidence comes to.
        left, lost = node["variance"] / node["prior"], 1 - math.exp(-elapsed * drift.fading)
        share = max(share, left * lost / max(1 - lost * (1 - left), 1e-9))
    return float(min(share, 1.0))


@shared_kernel
def _renew(posterior: Posterior, number: int, share: float, fading: bool) -> None:
    node, blocks, shared = posterior.nodes[number], posterior.blocks, posterior.shared
    # Drift keeps the variance of the whole, so the mean shrinks half as fast. Fading evidence does not.
    shrink = share if fading else share / 2
    node["aged"] = posterior.totals[0]["clock"]
    if number == ROOT:
        _decay(shared.mean, shared.covariance, shared.prior, share, shrink)
        for slot in posterior.slots[1:-1]:
            slot[1] = min(slot[1] + SLOT_DRIFT * share, 1.0)
        if not fading:
            # Back at its wide prior, the root would swing at every small error of its children.
            share, shrink = share * node["variance"] / node["prior"], 0.0
    node["standalone"] += (share - shrink) * node["mean"] - share * node["standalone"]
    node["mean"] *= 1 - shrink
    node["exposure"] *= 1 - share
    node["variance"] += share * (node["prior"] - node["variance"])
    if node["block"] != NO_BLOCK:
        block = node["block"]
        add(blocks.standalone[block], -share, blocks.standalone[block])
        add(blocks.standalone[block], share - shrink, blocks.mean[block])
        _decay(blocks.mean[block], blocks.covariance[block], blocks.prior[node["level"]], share, shrink)
        blocks.covariance[block, 0, 0] = node["variance"]


@shared_kernel
def _decay(mean: Floats, covariance: Floats, prior: Floats, share: float, shrink: float) -> None:
    add(mean, -shrink, mean)
    for row in range(len(mean)):
        add(covariance[row], -share, covariance[row])
        covariance[row, row] += share * prior[row]
