"""Carries what was learned over to new features, new priors or a new tree, without the events.

A Gaussian posterior is its prior times the evidence. The evidence is taken out, written in the new weights,
and multiplied by the new prior.
"""

import numpy as np

from bandwood.arrays import Doubles, Floats, Ints, Records
from bandwood.catalog.tree import NO_NODE
from bandwood.policies.adaptive.model.posterior import MOST_BLOCKS, NO_BLOCK, NO_LEVEL, Posterior, Shared

KEPT_BLOCKS = MOST_BLOCKS * 3 // 4  # the rest is for nodes that have yet to earn one


def weight_map(old: Floats, new: Floats) -> Doubles:
    """Given the same rows in two sets of features, the map from new weights to old that predict the same."""
    before, after = old.astype(float), new.astype(float)
    ridge = 1e-6 * max(len(before), 1) * np.eye(before.shape[1])
    return np.linalg.solve(before.T @ before + ridge, before.T @ after)


def carry(old: Posterior, new: Posterior, moved: Ints, by_context: Doubles, by_item: Doubles) -> None:
    """Fill an untrained posterior from an old one. `moved[old]` is a node's new number, or NO_NODE."""
    new.slots[:] = old.slots
    new.totals[["information", "rate"]] = old.totals[["information", "rate"]]
    new.totals["clock"] = new.nodes["aged"] = old.totals["clock"]
    sources = np.flatnonzero((moved != NO_NODE) & (old.nodes["variance"] < old.nodes["prior"])[: len(moved)])
    # A cluster that has learned keeps its offset, even where a new one would get none.
    kept = sources[new.nodes["level"][moved[sources]] == NO_LEVEL]
    for name in "level", "prior", "context_variance":
        new.nodes[name][moved[kept]] = old.nodes[name][kept]
    _carry_constants(old.nodes[sources], new.nodes, moved[sources])
    _carry_shared(old.shared, new.shared, by_context, by_item)
    full = sources[old.nodes["block"][sources] != NO_BLOCK]
    full = full[np.argsort(-old.nodes["squared_error"][full], kind="stable")[:KEPT_BLOCKS]]
    _carry_blocks(old, new, full, moved[full], by_context)


def _carry_constants(before: Records, nodes: Records, targets: Ints) -> None:
    variance = before["variance"].astype(float)
    after = 1 / (np.maximum(1 / variance - 1 / before["prior"], 0) + 1 / nodes["prior"][targets])
    nodes["variance"][targets] = after
    for name in "mean", "standalone":
        nodes[name][targets] = before[name] * after / variance
    nodes["squared_error"][targets] = before["squared_error"] / 2  # so blocks go to the nodes in recent use
    for name in "exposure", "aged":
        nodes[name][targets] = before[name]


def _carry_blocks(old: Posterior, new: Posterior, sources: Ints, targets: Ints, to_old: Doubles) -> None:
    blocks, count = old.nodes["block"][sources], len(sources)
    priors = _block_priors(old, sources), _block_priors(new, targets)
    mean, covariance = _reweighed(
        old.blocks.standalone[blocks], old.blocks.covariance[blocks], *priors, to_old
    )
    new.blocks.standalone[:count], new.blocks.covariance[:count], new.totals["blocks"] = (
        mean,
        covariance,
        count,
    )
    new.nodes["block"][targets], new.nodes["variance"][targets] = range(count), covariance[:, 0, 0]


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
