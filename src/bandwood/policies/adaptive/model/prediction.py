"""The log-odds of many items in one context. Nothing here changes the posterior."""

from typing import NamedTuple

import numpy as np

from bandwood.arrays import Floats, Records, aligned_zeros
from bandwood.catalog.tree import ROOT, Tree
from bandwood.compiled import inner_kernel
from bandwood.policies.adaptive.model.algebra import dot, fill, multiply
from bandwood.policies.adaptive.model.posterior import INTERCEPT, MOST_BLOCKS, NO_BLOCK, NO_LEVEL, Posterior

PREDICTION = np.dtype([("every_item", "f8"), ("clusters", "f8"), ("shared", "f8"), ("own", "f8")])


class ContextCache(NamedTuple):
    """What is worked out once for a context, whatever the item."""

    features: Floats
    weights: Floats  # what the shared model gives each item feature here
    block_variances: Floats  # negative until asked for
    gain: Floats


def new_context_cache(posterior: Posterior, features: Floats) -> ContextCache:
    """`features` is where each context's will be."""
    axes = len(posterior.shared.axis_variances)
    return ContextCache(features, *map(aligned_zeros, (axes, MOST_BLOCKS, len(features))))


@inner_kernel
def prepare(posterior: Posterior, cache: ContextCache) -> None:
    shared = posterior.shared
    fill(cache.block_variances[: posterior.totals[0]["blocks"]], -1.0)
    fill(cache.weights, 0.0)
    for pair in range(len(shared.mean)):
        cache.weights[shared.axes[pair]] += cache.features[shared.features[pair]] * shared.mean[pair]


@inner_kernel
def offset_mean(posterior: Posterior, node: Records, cache: ContextCache) -> float:
    block = node["block"]
    return float(node["mean"] if block == NO_BLOCK else dot(posterior.blocks.mean[block], cache.features))


@inner_kernel
def item_mean(tree: Tree, posterior: Posterior, item: int, cache: ContextCache, out: Records) -> float:
    """In the top slot. Its parts go to `out`."""
    nodes = posterior.nodes
    out["every_item"] = posterior.slots[INTERCEPT, 0] + offset_mean(posterior, nodes[ROOT], cache)
    out["own"], out["shared"] = (
        offset_mean(posterior, nodes[item], cache),
        dot(tree.centre[item], cache.weights),
    )
    out["clusters"], above = 0.0, tree.parent[item]
    while above > ROOT:
        out["clusters"] += offset_mean(posterior, nodes[above], cache)
        above = tree.parent[above]
    return float(out["every_item"] + out["clusters"] + out["shared"] + out["own"])


@inner_kernel
def item_variance(tree: Tree, posterior: Posterior, item: int, cache: ContextCache) -> tuple[float, float]:
    """The variance of an item's log-odds, and the same with each cluster's part times its size.

    The root's part and the shared model's are left out, since all events teach those.
    """
    variance, breadth, weight, number = 0.0, 0.0, 1.0, item
    while number > ROOT:
        node = posterior.nodes[number]
        if node["level"] != NO_LEVEL:
            own = offset_variance(posterior, node, cache)
            # The better a node is known, the less it matters what it inherits.
            unknown = min(own / (node["prior"] + posterior.blocks.context_prior[node["level"]]), 1.0)
            variance, breadth = variance + weight * own, breadth + weight * own * tree.size[number]
            weight *= unknown * unknown
        number = tree.parent[number]
    return variance, breadth


@inner_kernel
def offset_variance(posterior: Posterior, node: Records, cache: ContextCache) -> float:
    block = node["block"]
    if block == NO_BLOCK:
        return float(node["variance"] + node["context_variance"])
    if cache.block_variances[block] < 0:
        multiply(posterior.blocks.covariance[block], cache.features, cache.gain)
        cache.block_variances[block] = max(dot(cache.gain, cache.features), 0.0)
    return float(cache.block_variances[block])
