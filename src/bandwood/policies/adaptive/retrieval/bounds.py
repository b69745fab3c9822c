"""What the search needs to know of a node without opening it, kept up to date from its children."""

import numpy as np

from bandwood.arrays import Floats, Ints
from bandwood.catalog.tree import ITEM, NO_NODE, Tree
from bandwood.compiled import inner_kernel, kernel, shared_kernel
from bandwood.policies.adaptive.exploration.bonus import bonus
from bandwood.policies.adaptive.exploration.tail import NOT_IN_TAIL, tail_bonus
from bandwood.policies.adaptive.model.algebra import dot, int64
from bandwood.policies.adaptive.model.drift import age
from bandwood.policies.adaptive.model.inference import settle, summarise
from bandwood.policies.adaptive.model.posterior import NO_BLOCK, NO_LEVEL
from bandwood.policies.adaptive.retrieval.parts import Parts

BOUND = np.dtype(
    [
        ("excess", "f4"),  # by how much the upper bound of its best item passes the node's own mean
        ("tail_excess", "f4"),  # the same with the tail bonus
    ]
)


@kernel
def refresh_all(tree: Tree, parts: Parts, nodes: Ints, climb: bool, inherited: Floats) -> None:
    """Bring these nodes up to date, and with `climb`, all above each. Else parents must come first."""
    for node in nodes[: len(nodes) * (not climb)]:
        catch_up(tree, parts, int64(node), inherited)
    for node in nodes[::-1]:
        refresh(tree, parts, int64(node), climb)


@inner_kernel
def catch_up(tree: Tree, parts: Parts, number: int, inherited: Floats) -> None:
    """Apply to a node all that has happened elsewhere since its last event."""
    node = parts.posterior.nodes[number]
    if node["level"] != NO_LEVEL and node["variance"] < node["prior"]:
        age(parts.posterior, parts.drift, number)
        settle(tree, parts.posterior, number, inherited)
        if node["block"] != NO_BLOCK:
            summarise(parts.posterior, node)


@shared_kernel
def refresh(tree: Tree, parts: Parts, number: int, climb: bool) -> None:
    """Without a context the bounds are exact, until the shared model moves on."""
    posterior = parts.posterior
    weights = posterior.shared.mean[: len(posterior.shared.axis_variances)]
    while number != NO_NODE:
        bound = parts.bounds[number]
        if tree.kind[number] == ITEM:
            node = posterior.nodes[number]
            variance = node["variance"] + node["context_variance"]
            bound["excess"] = bonus(tree, posterior, variance, variance)
            bound["tail_excess"] = bound["excess"] + tail_bonus(node)
        else:
            best, with_tail, child = NOT_IN_TAIL, NOT_IN_TAIL, tree.first_child[number]
            while child != NO_NODE:
                if tree.size[child]:
                    node = posterior.nodes[child]
                    mean = node["mean"] + node["context_effect"] + dot(tree.centre[child], weights)
                    best = max(best, mean + parts.bounds[child]["excess"])
                    with_tail = max(with_tail, mean + parts.bounds[child]["tail_excess"])
                child = tree.next_sibling[child]
            own = dot(tree.centre[number], weights)
            bound["excess"], bound["tail_excess"] = best - own, with_tail - own
        number = tree.parent[number] if climb else NO_NODE
