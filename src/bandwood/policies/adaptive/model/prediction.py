"""The log-odds of many items in one context. Nothing here changes the posterior."""

from typing import NamedTuple

import numpy as np

from bandwood.arrays import Floats, Records
from bandwood.catalog.tree import ROOT, Tree
from bandwood.compiled import inner_kernel
from bandwood.policies.adaptive.model.algebra import add, dot, fill, multiply
from bandwood.policies.adaptive.model.drift import Drift, staleness
from bandwood.policies.adaptive.model.posterior import INTERCEPT, MOST_BLOCKS, NO_BLOCK, Posterior

PREDICTION = np.dtype(
    [
        ("every_item", "f8"),  # parts of the mean
        ("clusters", "f8"),
        ("shared", "f8"),
        ("own", "f8"),
        ("own_variance", "f8"),  # parts of the variance
        ("cluster_variance", "f8"),
        ("shared_variance", "f8"),
    ]
)


class ContextCache(NamedTuple):
    """What is worked out once for a context, whatever the item."""

    features: Floats
    weights: Floats  # what the shared model gives each item feature here
    shared_rows: Floats  # (item features, pairs): the covariance of those weights with the shared model's
    block_variances: Floats  # negative until asked for
    pairs: Floats
    gain: Floats


def new_context_cache(posterior: Posterior, features: Floats) -> ContextCache:
    """`features` is where each context's will be."""
    axes, pairs = len(posterior.shared.axis_variances), len(posterior.shared.mean)
    shapes = axes, (axes, pairs), MOST_BLOCKS, pairs, len(features)
    return ContextCache(features, *(np.zeros(shape, np.float32) for shape in shapes))


@inner_kernel
def prepare(posterior: Posterior, cache: ContextCache) -> None:
    shared, features = posterior.shared, cache.features
    fill(cache.block_variances[: posterior.totals[0]["blocks"]], -1.0)
    fill(cache.weights, 0.0)
    for axis in range(len(cache.weights)):
        fill(cache.shared_rows[axis], 0.0)
    for pair in range(len(shared.mean)):
        axis, feature = shared.axes[pair], features[shared.features[pair]]
        cache.weights[axis] += feature * shared.mean[pair]
        add(cache.shared_rows[axis], np.float64(feature), shared.covariance[pair])


@inner_kernel
def offset_mean(posterior: Posterior, node: Records, cache: ContextCache) -> float:
    block = node["block"]
    return float(node["mean"] if block == NO_BLOCK else dot(posterior.blocks.mean[block], cache.features))


@inner_kernel
def offset_variance(posterior: Posterior, drift: Drift, node: Records, cache: ContextCache) -> float:
    """With what has drifted in since the node's last event."""
    block, variance = node["block"], node["variance"] + node["context_variance"]
    if block != NO_BLOCK:
        if cache.block_variances[block] < 0:
            multiply(posterior.blocks.covariance[block], cache.features, cache.gain)
            cache.block_variances[block] = max(dot(cache.gain, cache.features), 0.0)
        variance = cache.block_variances[block]
    return float(variance + staleness(posterior, drift, node) * (node["prior"] - node["variance"]))


@inner_kernel
def predict_item(
    tree: Tree, posterior: Posterior, drift: Drift, item: int, cache: ContextCache, out: Records
) -> tuple[float, float]:
    """The mean and variance in the top slot. Their parts go to `out`."""
    nodes, shared, centre = posterior.nodes, posterior.shared, tree.centre[item]
    base = posterior.slots[INTERCEPT, 0] + posterior.slots[0, 0]
    out["every_item"] = base + offset_mean(posterior, nodes[ROOT], cache)
    out["own"], out["shared"] = offset_mean(posterior, nodes[item], cache), dot(centre, cache.weights)
    out["own_variance"] = offset_variance(posterior, drift, nodes[item], cache)
    out["clusters"] = out["cluster_variance"] = variance = 0.0
    above = tree.parent[item]
    while above > ROOT:
        out["clusters"] += offset_mean(posterior, nodes[above], cache)
        out["cluster_variance"] += offset_variance(posterior, drift, nodes[above], cache)
        above = tree.parent[above]
    for pair in range(len(cache.pairs)):
        cache.pairs[pair] = cache.features[shared.features[pair]] * centre[shared.axes[pair]]
    for axis in range(len(cache.weights)):
        variance += centre[axis] * dot(cache.shared_rows[axis], cache.pairs)
    out["shared_variance"] = max(variance, 0.0)
    mean = out["every_item"] + out["clusters"] + out["shared"] + out["own"]
    return mean, out["own_variance"] + out["cluster_variance"] + out["shared_variance"]
