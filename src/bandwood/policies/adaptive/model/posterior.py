"""The posterior over log-odds of payoff: a sum of Gaussian terms.

Each node of the tree adds an offset to the items under it. A node starts with a mean and variance for the
constant of its offset only. It earns a block, with a full covariance over all features, once it has enough
to learn. The shared model has weights on pairs of a context feature and an item feature. Slots add too.

A node *inherits* the offsets of the nodes above it, and an item also the shared model's term.
"""

from typing import NamedTuple

import numpy as np

from bandwood.arrays import Doubles, Floats, Ints, Records, aligned_copy, aligned_empty, aligned_zeros
from bandwood.catalog.tree import CATEGORY, ITEM, NO_NODE, ROOT, SIMILAR, UNUSED, Tree

NO_BLOCK = -1
MOST_BLOCKS = 2048
MOST_PAIRS = 128
UNUSUAL = 0.012  # the share of items whose prior is widened for their features
SLOTS = 32  # slots further down count as the last of these
INTERCEPT = SLOTS  # the row of `slots` that every event has
FIRST_INTERCEPT = -2.0

# The nodes of a level share their prior. Some clusters have no level, and no offset.
NO_LEVEL = -1
EVERY_ITEM, ONE_ITEM, TOP_CATEGORY, SUBCATEGORY, SIMILAR_ITEMS, SHARED = range(6)

NODE = np.dtype(
    [
        ("level", "i4"),
        ("block", "i4"),
        ("prior", "f4"),  # the variance of the offset's constant before any event
        ("mean", "f4"),  # of that constant
        ("standalone", "f4"),  # its mean if the node inherited nothing; NaN to have it follow from the mean
        ("variance", "f4"),  # given what it inherits
        ("context_effect", "f4"),  # the root mean square of the rest of the offset, over contexts
        ("context_variance", "f4"),  # its variance in an average context
        ("squared_error", "f4"),  # summed over the node's events
        ("exposure", "f4"),  # for an item: what its slots would have paid with an average choice
        ("aged", "f8"),  # the clock when it last drifted
    ]
)
TOTALS = np.dtype(
    [
        ("nodes", "i8"),  # how many of the tree's nodes have their priors
        ("blocks", "i8"),
        ("clock", "f8"),  # events learned, and a leap for each change in tastes
        ("information", "f8"),  # the sum of p (1 - p), for expected payoffs p
        ("rate", "f8"),  # the recent mean of p
    ]
)


class Blocks(NamedTuple):
    mean: Floats  # (MOST_BLOCKS, features)
    standalone: Floats
    covariance: Floats
    prior: Floats  # (levels, features): variances
    context_prior: Floats  # per level: a node's context_variance before any event
    power: Floats  # each feature's mean square


class Shared(NamedTuple):
    mean: Floats
    covariance: Floats
    prior: Floats
    features: Ints  # each pair's context feature
    axes: Ints  # and its item feature
    axis_variances: Floats  # of the item features over the catalog; none without a shared model


class Posterior(NamedTuple):
    nodes: Records
    totals: Records  # one record
    slots: Doubles  # (SLOTS + 1, 2): means and variances
    blocks: Blocks
    shared: Shared


def untrained(nodes: int, prior: Floats, power: Floats, axis_variances: Floats) -> Posterior:
    """Room for so many nodes, which `add_nodes` then gives their priors."""
    slots = np.tile([0.0, 1.0], (SLOTS + 1, 1))
    slots[0], slots[INTERCEPT] = 0, (FIRST_INTERCEPT, 0)
    blocks, shared = empty_blocks(prior, power), _shared(prior[SHARED], power, axis_variances, nodes)
    return Posterior(np.zeros(nodes, NODE), np.zeros(1, TOTALS), slots, blocks, shared)


def empty_blocks(prior: Floats, power: Floats) -> Blocks:
    """The system only hands out the memory that comes to be used."""
    shape = MOST_BLOCKS, len(power)
    context_prior = prior[:, 1:] @ power[1:]
    means, covariances = (aligned_zeros(shape), aligned_zeros(shape)), aligned_empty((*shape, len(power)))
    return Blocks(*means, covariances, prior, context_prior, power)


def add_nodes(posterior: Posterior, tree: Tree, *, clusters: bool) -> Ints:
    """Give the nodes that are new their priors, and return them. Without `clusters`, only items get one."""
    totals, known = posterior.totals[0], int(posterior.totals[0]["nodes"])
    used = (tree.kind[known:] != UNUSED) | (tree.parent[known:] != NO_NODE)
    added = np.arange(known, known + np.flatnonzero(used).max(initial=-1) + 1, dtype=np.int32)
    levels = _levels(tree, added)
    levels[(levels > ONE_ITEM) & (not clusters)] = NO_LEVEL
    records = np.zeros(len(added), NODE)
    records["level"], records["block"], records["aged"] = levels, NO_BLOCK, totals["clock"]
    width = np.where(levels == ONE_ITEM, _unusualness(tree, posterior.shared, added), levels != NO_LEVEL)
    records["prior"] = records["variance"] = posterior.blocks.prior[levels, 0] * width
    records["context_variance"] = posterior.blocks.context_prior[levels] * (levels != NO_LEVEL)
    posterior.nodes[added], totals["nodes"] = records, known + len(added)
    return added


def axis_variances_of(tree: Tree) -> Floats:
    return np.asarray(
        np.square(tree.centre[tree.kind == ITEM]).sum(axis=0) / max((tree.kind == ITEM).sum(), 1), np.float32
    )


def _levels(tree: Tree, nodes: Ints) -> Ints:
    kinds = tree.kind[nodes]
    is_item = (kinds == ITEM) | (kinds == UNUSED)  # or one since removed
    # Below the first division by likeness, the shared model does better than further offsets.
    is_similar = (kinds == SIMILAR) & (tree.kind[tree.parent[nodes]] != SIMILAR)
    choices = [nodes == ROOT, is_item, kinds == CATEGORY, is_similar]
    levels = np.select(choices, [EVERY_ITEM, ONE_ITEM, TOP_CATEGORY, SIMILAR_ITEMS], NO_LEVEL)
    categories = np.flatnonzero(levels == TOP_CATEGORY)
    above = tree.parent[nodes[categories]]
    while (climbing := (above > ROOT) & (tree.kind[above] != CATEGORY)).any():
        above[climbing] = tree.parent[above[climbing]]
    levels[categories[above > ROOT]] = SUBCATEGORY
    return levels.astype(np.int32)


def _unusualness(tree: Tree, shared: Shared, items: Ints) -> Floats:
    """The few items with the most unusual features are cheap to try, and may be unusual in payoff too."""
    distances = np.square(tree.centre[items, : len(shared.axis_variances)]) @ _whitening(
        shared.axis_variances
    )
    ranks = distances.argsort()[::-1].argsort() + 1
    return np.asarray((UNUSUAL * len(items) * (distances > 1) / ranks).clip(1, 9))


def _whitening(axis_variances: Floats) -> Floats:
    """Weights that give all item features the same variance, adding up to 1."""
    weights = 1 / np.maximum(axis_variances, 0.01 * axis_variances.max(initial=1e-9))
    return np.asarray(weights / max(weights @ axis_variances, 1e-9), np.float32)


def _shared(prior: Floats, power: Floats, axis_variances: Floats, nodes: int) -> Shared:
    """On the pairs that could explain the most. The first pair each item feature with the constant."""
    worth = np.outer((prior * power)[1:], axis_variances**0.25).ravel()
    count = len(axis_variances)
    best = np.argsort(-worth, kind="stable")[: max(min(MOST_PAIRS, 4 * nodes) - count, 0)]
    chosen = np.r_[:count, count + np.sort(best)].astype(np.int32)
    features, axes = np.divmod(chosen, np.int32(max(count, 1)))
    variances = prior[features] * _whitening(axis_variances)[axes]
    mean, covariance = aligned_zeros(len(chosen)), aligned_copy(np.diag(variances))
    return Shared(mean, covariance, variances, features, axes, axis_variances)
