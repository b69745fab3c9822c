"""Carries what was learned over to new features, new priors or a new tree, without the events.

A Gaussian posterior is its prior times the evidence. The evidence is taken out, written in the new weights,
and multiplied by the new prior.
"""

import numpy as np

from bandwood.arrays import Doubles, Floats, Ints, Records
from bandwood.catalog.layers import outline
from bandwood.catalog.tree import ITEM, NO_NODE, Tree
from bandwood.policies.adaptive.model.posterior import MOST_BLOCKS, NO_BLOCK, NO_LEVEL, Posterior, Shared

KEPT_BLOCKS = MOST_BLOCKS * 3 // 4  # the rest is for nodes that have yet to earn one


def weight_map(old: Floats, new: Floats) -> Doubles:
    """Given the same rows in two sets of features, the map from new weights to old that predict the same."""
    before, after = old.astype(float), new.astype(float)
    ridge = 1e-6 * max(len(before), 1) * np.eye(before.shape[1])
    return np.linalg.solve(before.T @ before + ridge, before.T @ after)


def carry(
    old: Posterior, new: Posterior, moved: Ints, by_context: Doubles, by_item: Doubles, power: Floats
) -> None:
    """Fill an untrained posterior from an old one. `moved[old]` is a node's new number, or NO_NODE."""
    new.slots[:] = old.slots
    new.totals[["information", "rate"]] = old.totals[["information", "rate"]]
    new.totals["clock"] = new.nodes["aged"] = old.totals["clock"]
    sources = np.flatnonzero((moved != NO_NODE) & (old.nodes["squared_error"][: len(moved)] > 0))
    sources = sources[new.nodes["level"][moved[sources]] != NO_LEVEL]
    _carry_constants(old.nodes[sources], new.nodes, moved[sources])
    _carry_shared(old.shared, new.shared, by_context, by_item)
    full = sources[old.nodes["block"][sources] != NO_BLOCK]
    full = full[
        np.argsort(-old.nodes["squared_error"][full] * _recency(old, full), kind="stable")[:KEPT_BLOCKS]
    ]
    _carry_blocks(old, new, full, moved[full], by_context, power)


def keep_item_means(old_tree: Tree, old: Posterior, tree: Tree, new: Posterior, moved: Ints) -> None:
    """An item's offset is relative to its clusters and features. Where those changed, make up for it."""
    sources = np.flatnonzero((old_tree.kind == ITEM) & (moved != NO_NODE))
    targets = moved[sources]
    lost = _inherited(old_tree, old)[sources] - _inherited(tree, new)[targets]
    new.nodes["mean"][targets] += lost * (1 - new.nodes["variance"][targets] / new.nodes["prior"][targets])
    full = new.nodes[new.nodes["block"] != NO_BLOCK]
    full = full[full["squared_error"] > 0]
    new.blocks.mean[full["block"], 0] = full["mean"]


def _recency(posterior: Posterior, nodes: Ints) -> Doubles:
    return np.asarray(((1 + posterior.nodes["aged"][nodes]) / (1 + posterior.totals["clock"])) ** 4)


def _inherited(tree: Tree, posterior: Posterior) -> Doubles:
    """For each node, the mean log-odds in an average context that come from its clusters and its features."""
    depth, total, shared = outline(tree).depth, np.zeros(len(tree.kind)), posterior.shared
    for layer in range(1, depth.max() + 1):
        nodes = np.flatnonzero(depth == layer)
        total[nodes] = total[tree.parent[nodes]] + posterior.nodes["mean"][tree.parent[nodes]]
    constant = shared.features == 0
    return np.asarray(total + tree.centre[:, shared.axes[constant]] @ shared.mean[constant])


def _carry_constants(before: Records, nodes: Records, targets: Ints) -> None:
    variance = before["variance"].astype(float)
    after = 1 / (np.maximum(1 / variance - 1 / before["prior"], 0) + 1 / nodes["prior"][targets])
    nodes["mean"][targets], nodes["variance"][targets] = before["mean"] * after / variance, after
    for name in "squared_error", "exposure", "aged":
        nodes[name][targets] = before[name]


def _carry_blocks(
    old: Posterior, new: Posterior, sources: Ints, targets: Ints, to_old: Doubles, power: Floats
) -> None:
    blocks, count = old.nodes["block"][sources], len(sources)
    priors = _block_priors(old, sources), _block_priors(new, targets)
    mean, covariance = _reweighed(old.blocks.mean[blocks], old.blocks.covariance[blocks], *priors, to_old)
    new.blocks.mean[:count], new.blocks.covariance[:count], new.totals["blocks"] = mean, covariance, count
    nodes, variances = new.nodes, covariance.diagonal(axis1=1, axis2=2)
    nodes["block"][targets], nodes["mean"][targets], nodes["variance"][targets] = (
        range(count),
        mean[:, 0],
        variances[:, 0],
    )
    nodes["context_effect"][targets] = np.sqrt(mean[:, 1:] ** 2 @ power[1:])
    nodes["context_variance"][targets] = variances[:, 1:] @ power[1:]


def _block_priors(posterior: Posterior, nodes: Ints) -> Floats:
    records = posterior.nodes[nodes]
    return np.asarray(np.c_[records["prior"], posterior.blocks.prior[records["level"], 1:]])


def _carry_shared(old: Shared, new: Shared, by_context: Doubles, by_item: Doubles) -> None:
    if len(old.mean) and len(new.mean):
        by_pair = by_context[np.ix_(old.features, new.features)] * by_item[np.ix_(old.axes, new.axes)]
        new.mean[:], new.covariance[:] = _reweighed(old.mean, old.covariance, old.prior, new.prior, by_pair)


def _reweighed(
    mean: Floats, covariance: Floats, old_prior: Floats, new_prior: Floats, to_old: Doubles
) -> tuple[Doubles, Doubles]:
    """For one Gaussian, or a stack of them."""
    old_eye, new_eye = np.eye(old_prior.shape[-1]), np.eye(new_prior.shape[-1])
    old_variances = old_prior.astype(float)[..., None]
    # A step towards the prior keeps rounding from making a covariance singular.
    precision = np.linalg.inv(covariance * (1 - 1e-5) + 1e-5 * old_variances * old_eye)
    evidence = to_old.T @ (precision - old_eye / old_variances) @ to_old
    result = np.linalg.inv(evidence + new_eye / new_prior.astype(float)[..., None])
    result = (result + result.swapaxes(-1, -2)) / 2
    return (result @ (to_old.T @ (precision @ mean[..., None])))[..., 0], result
