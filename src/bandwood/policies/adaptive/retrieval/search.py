"""Finds the few items worth scoring, in time that grows with the depth of the tree and not with its size."""

import math
from typing import NamedTuple

import numpy as np

from bandwood.arrays import Records
from bandwood.catalog.allowed import Allowed, count, count_anywhere
from bandwood.catalog.tree import ITEM, NO_NODE, ROOT, Tree
from bandwood.compiled import inner_kernel
from bandwood.policies.adaptive.exploration.bonus import bonus
from bandwood.policies.adaptive.exploration.sampling import hashed_uniform
from bandwood.policies.adaptive.exploration.tail import NOT_IN_TAIL
from bandwood.policies.adaptive.model.algebra import dot, int64
from bandwood.policies.adaptive.model.ball import SAME, WIDE, Ball, Tallies
from bandwood.policies.adaptive.model.posterior import SIMILAR_ITEMS
from bandwood.policies.adaptive.model.prediction import ContextCache, offset_mean, offset_variance
from bandwood.policies.adaptive.retrieval.parts import Parts

BEAM = 12  # clusters kept at each depth, and items at the end
FROM_BALL = 8
TIE = 0.01  # breaks ties differently for each request

FOUND = np.dtype([("node", "i4"), ("rank", "f4"), ("mean", "f4"), ("variance", "f4")])


class Shortlists(NamedTuple):
    """Each is in order of falling rank."""

    items: Records
    beam: Records
    next_beam: Records


def new_shortlists() -> Shortlists:
    return Shortlists(*np.zeros((3, BEAM + FROM_BALL), FOUND))


@inner_kernel
def search(
    tree: Tree,
    allowed: Allowed,
    parts: Parts,
    cache: ContextCache,
    tallies: Tallies,
    seed: int,
    tail: bool,
    out: Shortlists,
) -> int:
    """Put the candidates in `out.items`, and return their number. With `tail`, they are little-tried items.

    A beam of clusters descends the tree by the upper bounds of their best items.
    """
    posterior, best = parts.posterior, out.items[:BEAM]
    filtered = allowed.listed or allowed.top != ROOT or count(tree, allowed, ROOT) < tree.size[ROOT]
    # The tail's order varies between requests, so that many items get a try before any payoff is in.
    slack, jitter = _context_pull(parts, cache), 1.0 if tail else TIE
    beam, following, items, clusters = out.beam[:BEAM], out.next_beam[:BEAM], 0, 1
    beam[0]["node"], beam[0]["mean"], beam[0]["variance"] = allowed.top, 0, 0
    while clusters:
        opened, clusters = clusters, 0
        for cluster in beam[:opened]:
            if items == BEAM and cluster["rank"] < best[-1]["rank"]:
                break
            variance, child = np.float64(cluster["variance"]), tree.first_child[cluster["node"]]
            if cluster["node"] != allowed.top:
                node = posterior.nodes[cluster["node"]]
                # Clusters of similar items are many and matter less, so their average variance will do.
                average = node["variance"] + node["context_variance"]
                variance += (
                    average if node["level"] == SIMILAR_ITEMS else offset_variance(posterior, node, cache)
                )
            inherited = bonus(tree, posterior, variance, variance * tree.size[cluster["node"]])
            while child != NO_NODE:
                bound = parts.bounds[child]
                excess = bound["tail_excess"] if tail else bound["excess"]
                if (
                    tree.size[child]
                    and excess > NOT_IN_TAIL / 2
                    and (not filtered or count(tree, allowed, child))
                ):
                    mean = cluster["mean"] + offset_mean(posterior, posterior.nodes[child], cache)
                    rank = mean + inherited + excess + dot(tree.centre[child], cache.weights)
                    rank += jitter * hashed_uniform(seed, int64(child))
                    if tree.kind[child] == ITEM:
                        items = _keep(
                            best, items, child, rank - _refusal(parts.ball, tallies, child), mean, variance
                        )
                    else:
                        clusters = _keep(
                            following, clusters, child, rank + slack * bound["radius"], mean, variance
                        )
                child = tree.next_sibling[child]
        beam, following = following, beam
    return items if tail else items + _from_ball(tree, allowed, filtered, tallies, out.items, items)


@inner_kernel
def _from_ball(
    tree: Tree, allowed: Allowed, filtered: bool, tallies: Tallies, items: Records, found: int
) -> int:
    """Add the items that paid best in the ball, whatever their clusters look like."""
    winners = 0
    for row in range(1, tallies.items[0] + 1):
        item, sums = tallies.items[row], tallies.sums[row]
        rank = (sums[2 * WIDE + 1] + sums[2 * SAME + 1]) / (1.0 + sums[2 * WIDE] + sums[2 * SAME])
        wanted = rank > 0 and tree.size[item] > 0 and tree.kind[item] == ITEM
        for place in range(found * wanted):
            wanted &= items[place]["node"] != item
        if wanted and (not filtered or count_anywhere(tree, allowed, item)):
            winners = _keep(items[found : found + FROM_BALL], winners, item, rank, 0.0, 0.0)
    return winners


@inner_kernel
def _context_pull(parts: Parts, cache: ContextCache) -> float:
    """The standard deviation over the catalog of what this context changes in the shared model."""
    squares = 0.0
    for axis in range(len(cache.weights)):
        change = cache.weights[axis] - parts.posterior.shared.mean[axis]
        squares += change * change * parts.posterior.shared.axis_variances[axis]
    return math.sqrt(squares)


@inner_kernel
def _refusal(ball: Ball, tallies: Tallies, item: int) -> float:
    """Roughly what an item loses in log-odds for having never paid in this very context."""
    sums = tallies.sums[tallies.rows[item]]
    if sums[2 * SAME + 1] or not sums[2 * SAME]:
        return 0.0
    return math.log(1 + 0.1 * ball.strengths[SAME] * sums[2 * SAME])


@inner_kernel
def _keep(best: Records, size: int, node: int, rank: float, mean: float, variance: float) -> int:
    """Offer a node to a list of the highest ranks, and return the list's new size."""
    if size == len(best) and rank <= best[size - 1]["rank"]:
        return size
    place = min(size, len(best) - 1)
    while place and best[place - 1]["rank"] < rank:
        best[place] = best[place - 1]
        place -= 1
    found = best[place]
    found["node"], found["rank"], found["mean"], found["variance"] = node, rank, mean, variance
    return min(size + 1, len(best))
