"""What the search needs to know of a node without opening it, kept up to date from its children."""

import math
from typing import NamedTuple

import numpy as np

from bandwood.arrays import Floats, Ints, Records
from bandwood.catalog.tree import ITEM, NO_NODE, Tree
from bandwood.compiled import inner_kernel, lean_kernel, shared_kernel
from bandwood.policies.adaptive.exploration.bonus import item_bonus
from bandwood.policies.adaptive.exploration.tail import NOT_IN_TAIL, tail_bonus
from bandwood.policies.adaptive.model.algebra import dot, fill, int64
from bandwood.policies.adaptive.model.drift import Drift, staleness
from bandwood.policies.adaptive.model.posterior import Posterior

SLACK = 1.5  # standard deviations by which a context may favour the best item of a cluster

BOUND = np.dtype(
    [
        ("excess", "f4"),  # by how much the upper bound of its best item passes the node's own mean
        ("tail_excess", "f4"),  # the same with the tail bonus
        ("radius", "f4"),  # the root mean square distance of its items' features from its own
    ]
)


class Bounds(NamedTuple):
    nodes: Records
    weights: Floats  # what the shared model gives each item feature in an average context


def new_bounds(posterior: Posterior) -> Bounds:
    return Bounds(np.zeros(len(posterior.nodes), BOUND), np.zeros_like(posterior.shared.axis_variances))


@lean_kernel
def refresh_all(
    tree: Tree,
    posterior: Posterior,
    drift: Drift,
    optimism: float,
    bounds: Bounds,
    nodes: Ints,
    climb: bool,
) -> None:
    """Bring these nodes up to date in order, and with `climb`, all above each."""
    for node in nodes:
        refresh(tree, posterior, drift, optimism, bounds, int64(node), climb)


@shared_kernel
def refresh(
    tree: Tree,
    posterior: Posterior,
    drift: Drift,
    optimism: float,
    bounds: Bounds,
    number: int,
    climb: bool,
) -> None:
    """Without a context the bounds are exact, until the shared model moves on."""
    shared, information = posterior.shared, posterior.totals[0]["information"]
    fill(bounds.weights, 0.0)
    for pair in range(len(shared.mean)):
        if shared.features[pair] == 0:
            bounds.weights[shared.axes[pair]] = shared.mean[pair]
    while number != NO_NODE:
        node, bound = posterior.nodes[number], bounds.nodes[number]
        if tree.kind[number] == ITEM:
            drifted = staleness(posterior, drift, node) * (node["prior"] - node["variance"])
            variance = node["variance"] + node["context_variance"] + drifted
            bound["excess"] = item_bonus(optimism, information, node, variance)
            bound["tail_excess"] = bound["excess"] + tail_bonus(node)
        else:
            _from_children(tree, posterior, bounds, number)
        number = tree.parent[number] if climb else NO_NODE


@inner_kernel
def _from_children(tree: Tree, posterior: Posterior, bounds: Bounds, number: int) -> None:
    centre, child = tree.centre[number], tree.first_child[number]
    best, with_tail, squares = NOT_IN_TAIL, NOT_IN_TAIL, 0.0
    while child != NO_NODE:
        if tree.size[child]:
            node, bound, own = posterior.nodes[child], bounds.nodes[child], tree.centre[child]
            mean = node["mean"] + SLACK * node["context_effect"] + dot(own, bounds.weights)
            best = max(best, mean + bound["excess"])
            with_tail = max(with_tail, mean + bound["tail_excess"])
            apart = dot(own, own) - 2 * dot(own, centre) + dot(centre, centre)
            squares += tree.size[child] * (bound["radius"] * bound["radius"] + max(apart, 0.0))
        child = tree.next_sibling[child]
    bounds.nodes[number]["excess"] = best - dot(centre, bounds.weights)
    bounds.nodes[number]["tail_excess"] = with_tail - dot(centre, bounds.weights)
    bounds.nodes[number]["radius"] = math.sqrt(squares / max(tree.size[number], 1))
