"""Undoes the main error of updating the terms as if they were independent.

A few items get most of the events, and the shared model then takes the credit that is theirs.
"""

import numpy as np

from bandwood.arrays import Longs, Records
from bandwood.catalog.tree import ROOT, Tree
from bandwood.policies.adaptive.model.posterior import INTERCEPT, NO_BLOCK, ONE_ITEM, Posterior

ITEMS_PER_WEIGHT = 20  # with fewer, the fit is noisier than what it corrects


def rebalance(tree: Tree, posterior: Posterior) -> None:
    """Fit the intercept and the item features' own weights again, with each item as one observation.

    What they gain, the items lose, so the prediction for an item that is well known stays as it is.
    """
    nodes, shared = posterior.nodes, posterior.shared
    items = np.flatnonzero((nodes["level"] == ONE_ITEM) & (nodes["squared_error"] > 0))
    tried, pairs = nodes[items], np.flatnonzero(shared.features == 0)
    # While nothing at all has paid, the fault is not with the items that happened to be shown.
    if (tried["mean"] > 0).any() and not 0 < ITEMS_PER_WEIGHT * len(pairs) <= len(items):
        return
    known = 1 - tried["variance"] / tried["prior"]
    design = np.c_[np.ones(len(items)), tree.centre[items][:, shared.axes[pairs]]]
    precision = np.r_[1, 1 / shared.prior[pairs]]
    slope = design.T @ (tried["mean"] / tried["prior"]) - precision * np.r_[0, shared.mean[pairs]]
    shift = np.linalg.solve(design.T * (known / tried["prior"]) @ design + np.diag(precision), slope)
    posterior.slots[INTERCEPT, 0] += shift[0]
    shared.mean[pairs] += shift[1:]
    nodes["mean"][items] -= known * (design @ shift)
    full = items[tried["block"] != NO_BLOCK]
    posterior.blocks.mean[nodes["block"][full], 0] = nodes["mean"][full]


def too_small(tree: Tree, posterior: Posterior) -> bool:
    """Whether the catalog has too few items for its features ever to be rebalanced."""
    return bool(tree.size[ROOT] < ITEMS_PER_WEIGHT * np.count_nonzero(posterior.shared.features == 0))


def shuffled_lists(events: Records, rng: np.random.Generator) -> Longs:
    """The order in which such a catalog's events are replayed. A list stays together, as it has one context.

    In the policy's own order, a lucky item is shown until it disappoints. The intercept sinks with each
    disappointment, and the other items look worse than they are. A random order errs the other way, towards
    trying them, which costs little where they are few.
    """
    lists = np.cumsum(events["slot"] == 0)
    return np.argsort(rng.random(len(events) + 1)[lists], kind="stable")
