"""The prediction of one event, and the update by its payoff (assumed density filtering).

The payoff is replaced by the Gaussian observation that moves the prediction's mean and variance as it does.
Each term takes a Kalman step by that observation, with the other terms as noise.
"""

import math
from typing import NamedTuple

import numpy as np

from bandwood.arrays import Floats, Ints, Records
from bandwood.catalog.tree import NO_NODE, Tree
from bandwood.compiled import inner_kernel, shared_kernel
from bandwood.policies.adaptive.model.algebra import add, dot, int64, multiply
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
    """What `predict` leaves for `update`: for each Gaussian, its covariance times its features."""

    path: Ints  # the nodes that have an offset, from the item up, and then NO_NODE
    blocks: Floats  # in the same order
    pairs: Floats  # the shared model's features
    shared: Floats


def new_gains(posterior: Posterior) -> Gains:
    pairs, shared = np.zeros((2, len(posterior.shared.mean)), np.float32)
    blocks = np.zeros((LONGEST_PATH, posterior.blocks.mean.shape[1]), np.float32)
    return Gains(np.zeros(LONGEST_PATH + 1, np.int32), blocks, pairs, shared)


@inner_kernel
def predict(
    tree: Tree, posterior: Posterior, drift: Drift, features: Floats, event: Records, gains: Gains
) -> tuple[float, float]:
    """The mean and variance of an event's log-odds. First its nodes drift, and may earn blocks."""
    blocks, shared, slots = posterior.blocks, posterior.shared, posterior.slots
    centre = tree.centre[event["item"]]
    for pair in range(len(gains.pairs)):
        gains.pairs[pair] = features[shared.features[pair]] * centre[shared.axes[pair]]
    mean = event["offset"] + slots[INTERCEPT, 0] + slots[event["slot"], 0]
    variance = slots[INTERCEPT, 1] + slots[event["slot"], 1]
    number, length = int64(event["item"]), 0
    while number != NO_NODE and length < LONGEST_PATH:
        node = posterior.nodes[number]
        if node["level"] != NO_LEVEL:
            age(posterior, drift, number)
            _offer_block(posterior, node, event["payoff"] > 0)
            if node["block"] == NO_BLOCK:
                mean, variance = mean + node["mean"], variance + node["variance"] + node["context_variance"]
            else:
                multiply(blocks.covariance[node["block"]], features, gains.blocks[length])
                mean += dot(blocks.mean[node["block"]], features)
                variance += max(dot(gains.blocks[length], features), 0.0)
            gains.path[length], length = number, length + 1
        number = tree.parent[number]
    gains.path[length] = NO_NODE
    multiply(shared.covariance, gains.pairs, gains.shared)
    return mean + dot(shared.mean, gains.pairs), variance + max(dot(gains.shared, gains.pairs), 0.0)


@inner_kernel
def update(
    posterior: Posterior, power: Floats, gains: Gains, slot: int, slope: float, curvature: float, error: float
) -> None:
    """`slope` and `curvature` describe the log evidence at the predicted mean. `error` is squared."""
    blocks, slots = posterior.blocks, posterior.slots
    for row in int64(slot), int64(INTERCEPT):
        slots[row, 0] += slots[row, 1] * slope
        slots[row, 1] -= slots[row, 1] * slots[row, 1] * curvature
    _kalman_step(posterior.shared.mean, posterior.shared.covariance, gains.shared, slope, curvature)
    place = 0
    while gains.path[place] != NO_NODE:
        node = posterior.nodes[gains.path[place]]
        node["squared_error"] += error
        if node["block"] == NO_BLOCK:
            node["mean"] += node["variance"] * slope
            node["variance"] -= node["variance"] * node["variance"] * curvature
        else:
            mean, covariance = blocks.mean[node["block"]], blocks.covariance[node["block"]]
            _kalman_step(mean, covariance, gains.blocks[place], slope, curvature)
            _summarise(node, mean, covariance, power)
        place += 1


@shared_kernel
def _kalman_step(mean: Floats, covariance: Floats, gain: Floats, slope: float, curvature: float) -> None:
    add(mean, slope, gain)
    for row in range(len(gain)):
        add(covariance[row], -curvature * gain[row], gain)


@inner_kernel
def _summarise(node: Records, mean: Floats, covariance: Floats, power: Floats) -> None:
    effect = variance = 0.0
    for feature in range(1, len(mean)):
        effect += mean[feature] * mean[feature] * power[feature]
        variance += covariance[feature, feature] * power[feature]
    node["mean"], node["variance"] = mean[0], max(covariance[0, 0], 1e-9)
    node["context_effect"], node["context_variance"] = math.sqrt(effect), max(variance, 0.0)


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
            blocks.covariance[block, feature, feature] = blocks.prior[node["level"], feature]
        blocks.mean[block, 0], blocks.covariance[block, 0, 0] = node["mean"], node["variance"]
