"""The prediction of one event, and the update by its payoff.

The payoff is replaced by the Gaussian observation that moves the prediction's mean and variance as it does
(assumed density filtering). Along the item's path that observation is absorbed exactly: each node takes its
part, and hands its parent what is left to explain (Hong et al. 2022, in steps of rank one). So an item that
is shown a million times still tells its cluster no more than what one item can.
"""

import math
from typing import NamedTuple

import numpy as np

from bandwood.arrays import Doubles, Floats, Ints, Records, aligned_zeros
from bandwood.catalog.tree import NO_NODE, Tree
from bandwood.compiled import inner_kernel, shared_kernel
from bandwood.policies.adaptive.model.algebra import add, dot, fill, int64, multiply
from bandwood.policies.adaptive.model.drift import Drift, age
from bandwood.policies.adaptive.model.posterior import (
    INTERCEPT,
    MOST_BLOCKS,
    NO_BLOCK,
    NO_LEVEL,
    ONE_ITEM,
    Posterior,
)

LONGEST_PATH = 64
EARNED_BY_ITEM, EARNED_BY_CLUSTER = 0.5, 0.03


class Gains(NamedTuple):
    """What `predict` leaves for `update`. A gain is a Gaussian's covariance times its features."""

    path: Ints  # the nodes that have an offset, from the item up
    nodes: Floats  # their gains
    above: Doubles  # for each, the variance of the prediction that is due to what it inherits
    shared: Floats
    pairs: Floats  # the shared model's features
    left: Floats  # the features, less what the nodes so far have absorbed
    inherited: Floats  # what the node settled last inherits, over its prior variances


def new_gains(posterior: Posterior) -> Gains:
    path, above = np.zeros(LONGEST_PATH, np.int32), np.zeros(LONGEST_PATH)
    size, pairs = len(posterior.blocks.power), len(posterior.shared.mean)
    vectors = map(aligned_zeros, (pairs, pairs, size, size))
    return Gains(path, aligned_zeros((LONGEST_PATH, size)), above, *vectors)


@inner_kernel
def predict(
    tree: Tree, posterior: Posterior, drift: Drift, features: Floats, event: Records, gains: Gains
) -> tuple[float, float, int]:
    """The mean and variance of an event's log-odds, and the length of its path.

    First its nodes drift, and may earn blocks.
    """
    shared, slots, left, number = posterior.shared, posterior.slots, gains.left, int64(event["item"])
    mean = event["offset"] + slots[INTERCEPT, 0] + slots[event["slot"], 0]
    noise, variance, length = slots[INTERCEPT, 1] + slots[event["slot"], 1], 0.0, 0
    for feature in range(len(left)):
        left[feature] = features[feature]
    while number != NO_NODE and length < LONGEST_PATH:
        node, centre = posterior.nodes[number], tree.centre[number]
        if node["level"] != NO_LEVEL:
            age(posterior, drift, number)
            _offer_block(posterior, node, event["payoff"] > 0)
            own_mean, own_variance = _absorb(posterior, node, left, gains.nodes[length])
            mean, variance = mean + own_mean, variance + own_variance
            noise += node["context_variance"] * (node["block"] == NO_BLOCK)
            if not length:
                for pair in range(len(gains.pairs)):
                    gains.pairs[pair] = left[shared.features[pair]] * centre[shared.axes[pair]]
            gains.path[length], gains.above[length], length = number, -variance, length + 1
        number = tree.parent[number]
    multiply(shared.covariance, gains.pairs, gains.shared)
    through_features = max(dot(gains.shared, gains.pairs), 0.0)
    for place in range(length):
        gains.above[place] += variance + through_features * (place == 0)
    variance += through_features
    return mean + dot(shared.mean, gains.pairs), variance + noise, length


@inner_kernel
def update(
    tree: Tree, posterior: Posterior, gains: Gains, length: int, slot: int, slope: float, curvature: float
) -> None:
    """`slope` and `curvature` describe the log evidence at the predicted mean."""
    blocks, shared, slots = posterior.blocks, posterior.shared, posterior.slots
    for row in int64(slot), int64(INTERCEPT):
        slots[row, 0] += slots[row, 1] * slope
        slots[row, 1] -= slots[row, 1] * slots[row, 1] * curvature
    add(shared.mean, slope, gains.shared)
    _narrow(shared.covariance, gains.shared, curvature)
    for place in range(length - 1, -1, -1):
        node, gain = posterior.nodes[gains.path[place]], gains.nodes[place]
        settle(tree, posterior, int64(gains.path[place]), gains.inherited)
        # A node's covariance is given what it inherits, so the variance of that is no noise to it.
        given = curvature / (1 - curvature * gains.above[place])
        if node["block"] == NO_BLOCK:
            node["mean"] += gain[0] * slope
            node["standalone"] += gain[0] * (slope + given * gain[0] * gains.inherited[0])
            node["variance"] -= gain[0] * gain[0] * given
        else:
            add(blocks.mean[node["block"]], slope, gain)
            add(blocks.standalone[node["block"]], slope + given * dot(gain, gains.inherited), gain)
            _narrow(blocks.covariance[node["block"]], gain, given)
            summarise(posterior, node)


@shared_kernel
def settle(tree: Tree, posterior: Posterior, number: int, inherited: Floats) -> None:
    """Bring the mean of a node's offset in line with what it now inherits.

    Where its own events leave no doubt, it makes up for every change in its clusters and the shared model.
    """
    blocks, shared, node = posterior.blocks, posterior.shared, posterior.nodes[number]
    block, centre, above = node["block"], tree.centre[number], tree.parent[number]
    fill(inherited, 0.0)
    if node["level"] == ONE_ITEM:
        inherited[0] = dot(centre, shared.mean[: len(shared.axis_variances)])
        for pair in range(len(shared.axis_variances), len(shared.mean) * (block != NO_BLOCK)):
            inherited[shared.features[pair]] += shared.mean[pair] * centre[shared.axes[pair]]
    while above != NO_NODE:
        if block == NO_BLOCK or posterior.nodes[above]["block"] == NO_BLOCK:
            inherited[0] += posterior.nodes[above]["mean"]
        else:
            add(inherited, 1.0, blocks.mean[posterior.nodes[above]["block"]])
        above = tree.parent[above]
    constant = inherited[0] / node["prior"]
    if block == NO_BLOCK:
        made_up, inherited[0] = inherited[0] - node["variance"] * constant, constant
        if math.isnan(node["standalone"]):
            node["standalone"] = node["mean"] + made_up
        node["mean"] = node["standalone"] - made_up
        return
    mean, standalone, prior = blocks.mean[block], blocks.standalone[block], blocks.prior[node["level"]]
    for feature in range(len(mean)):
        mean[feature] = standalone[feature] - inherited[feature]
    for feature in range(len(mean)):
        inherited[feature] /= prior[feature]
    inherited[0] = constant
    for feature in range(len(mean)):
        mean[feature] += dot(blocks.covariance[block, feature], inherited)
    node["mean"] = mean[0]


@inner_kernel
def summarise(posterior: Posterior, node: Records) -> None:
    """Copy to a node what the search needs to know of its block."""
    blocks, effect, variance = posterior.blocks, np.float32(0), np.float32(0)
    mean, covariance = blocks.mean[node["block"]], blocks.covariance[node["block"]]
    for feature in range(1, len(mean)):
        effect += mean[feature] * mean[feature] * blocks.power[feature]
        variance += covariance[feature, feature] * blocks.power[feature]
    node["mean"], node["standalone"] = mean[0], blocks.standalone[node["block"], 0]
    node["variance"] = max(covariance[0, 0], 1e-9)
    node["context_effect"], node["context_variance"] = math.sqrt(effect), max(variance, 0.0)


@inner_kernel
def _absorb(posterior: Posterior, node: Records, left: Floats, gain: Floats) -> tuple[float, float]:
    """A node's part of the mean and variance. It leaves in `left` the features for what it inherits."""
    blocks = posterior.blocks
    if node["block"] == NO_BLOCK:
        gain[0] = node["variance"] * left[0]
        mean, variance = node["standalone"] * left[0], gain[0] * left[0]
    else:
        multiply(blocks.covariance[node["block"]], left, gain)
        mean, variance = dot(blocks.standalone[node["block"]], left), dot(gain, left)
        prior = blocks.prior[node["level"]]
        for feature in range(len(left)):
            left[feature] = gain[feature] / prior[feature]
    left[0] = gain[0] / node["prior"]
    return mean, max(variance, 0.0)


@shared_kernel
def _narrow(covariance: Floats, gain: Floats, curvature: float) -> None:
    for row in range(len(gain)):
        add(covariance[row], -curvature * gain[row], gain)


@inner_kernel
def _offer_block(posterior: Posterior, node: Records, pays: bool) -> None:
    """A node earns one when its squared errors, times the variance that it would explain, are enough."""
    totals, blocks = posterior.totals[0], posterior.blocks
    needed = EARNED_BY_ITEM if node["level"] == ONE_ITEM else EARNED_BY_CLUSTER
    earned = (node["squared_error"] + pays + 0.05) * node["context_variance"] > needed
    if node["block"] == NO_BLOCK and earned and totals["blocks"] < MOST_BLOCKS:
        node["block"] = block = totals["blocks"]
        totals["blocks"] += 1
        for feature in range(blocks.mean.shape[1]):
            fill(blocks.covariance[block, feature], 0.0)
            blocks.covariance[block, feature, feature] = blocks.prior[node["level"], feature]
        blocks.mean[block, 0], blocks.standalone[block, 0] = node["mean"], node["standalone"]
        blocks.covariance[block, 0, 0] = node["variance"]
