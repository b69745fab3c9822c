"""Finds the few items worth scoring, in time that grows with the depth of the tree and not with its size."""

import math
from typing import NamedTuple

import numpy as np

from bandwood.arrays import Longs
from bandwood.catalog.allowed import Allowed, count, count_anywhere
from bandwood.catalog.tree import ITEM, NO_NODE, ROOT, Tree
from bandwood.compiled import inner_kernel
from bandwood.policies.adaptive.exploration.bonus import bonus
from bandwood.policies.adaptive.exploration.sampling import hashed_uniform
from bandwood.policies.adaptive.exploration.tail import NOT_IN_TAIL
from bandwood.policies.adaptive.model.algebra import dot, int64
from bandwood.policies.adaptive.model.ball import SAME, WIDE, Ball, Tallies
from bandwood.policies.adaptive.model.posterior import Posterior
from bandwood.policies.adaptive.model.prediction import ContextCache, offset_mean, offset_variance
from bandwood.policies.adaptive.retrieval.parts import Parts

BEAM = 12  # clusters kept at each depth, and items at the end
FROM_BALL = 8
TIE = 0.01  # breaks ties differently for each request

# A shortlist's entry has a rank in its high half and a node in its low half, so it sorts as one number.
EMPTY, NODE_BITS = -(2**63), 2**32 - 1


class Shortlists(NamedTuple):
    """Each is in order of falling rank, with its empty entries last."""

    items: Longs
    from_ball: Longs
    beam: Longs
    next_beam: Longs


def new_shortlists() -> Shortlists:
    return Shortlists(*(np.full(size, EMPTY) for size in (BEAM, FROM_BALL, BEAM, BEAM)))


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
) -> None:
    """A beam of clusters descends the tree by the upper bounds of their best items.

    With `tail`, it finds little-tried items.
    """
    posterior, beam, following = parts.posterior, out.beam, out.next_beam
    filtered = allowed.listed or allowed.top != ROOT or count(tree, allowed, ROOT) < tree.size[ROOT]
    # The tail's order varies between requests, so that many items get a try before any payoff is in.
    jitter = 1.0 if tail else TIE
    for shortlist in out:
        _clear(shortlist)
    beam[0] = allowed.top
    while beam[0] != EMPTY:
        for entry in beam:
            if entry <= out.items[BEAM - 1]:
                break
            cluster = entry & NODE_BITS
            inherited = _inherited(tree, posterior, cache, cluster, int64(allowed.top))
            child = tree.first_child[cluster]
            while child != NO_NODE:
                bound = parts.bounds[child]
                excess = bound["tail_excess"] if tail else bound["excess"]
                is_wanted = tree.size[child] and excess > NOT_IN_TAIL / 2
                if is_wanted and (not filtered or count(tree, allowed, int64(child))):
                    rank = inherited + excess + offset_mean(posterior, posterior.nodes[child], cache)
                    rank += dot(tree.centre[child], cache.weights) + jitter * hashed_uniform(
                        seed, int64(child)
                    )
                    if tree.kind[child] == ITEM:
                        _offer(out.items, child, rank - _refusal(parts.ball, tallies, child))
                    else:
                        _offer(following, child, rank)
                child = tree.next_sibling[child]
        _clear(beam)
        beam, following = following, beam
    if not tail:
        _from_ball(tree, allowed, filtered, tallies, out)


@inner_kernel
def _inherited(tree: Tree, posterior: Posterior, cache: ContextCache, cluster: int, top: int) -> float:
    """The upper bound of what a cluster and those above it add to its items."""
    mean, variance, number = 0.0, 0.0, cluster
    while number != top:
        node = posterior.nodes[number]
        mean += offset_mean(posterior, node, cache)
        variance += offset_variance(posterior, node, cache)
        number = int64(tree.parent[number])
    return mean + bonus(tree, posterior, variance, variance * tree.size[cluster])


@inner_kernel
def _from_ball(tree: Tree, allowed: Allowed, filtered: bool, tallies: Tallies, out: Shortlists) -> None:
    """The other items that paid best in the ball, whatever their clusters look like."""
    for row in range(1, tallies.items[0] + 1):
        item, sums = tallies.items[row], tallies.sums[row]
        rank = (sums[2 * WIDE + 1] + sums[2 * SAME + 1]) / (1.0 + sums[2 * WIDE] + sums[2 * SAME])
        wanted = rank > 0 and tree.size[item] > 0 and tree.kind[item] == ITEM
        for place in range(BEAM * wanted):
            wanted &= out.items[place] & NODE_BITS != item
        if wanted and (not filtered or count_anywhere(tree, allowed, int64(item))):
            _offer(out.from_ball, item, rank)


@inner_kernel
def _refusal(ball: Ball, tallies: Tallies, item: int) -> float:
    """Roughly what an item loses in log-odds for having never paid in this very context."""
    sums = tallies.sums[tallies.rows[item] if tallies.items[0] else 0]
    if sums[2 * SAME + 1] or not sums[2 * SAME]:
        return 0.0
    return math.log(1 + 0.1 * ball.strengths[SAME] * sums[2 * SAME])


@inner_kernel
def _offer(shortlist: Longs, node: int, rank: float) -> None:
    """The loop has no branch that depends on the ranks, since the processor would guess it wrong."""
    entry = int(rank * 2**18) << 32 | node
    if entry > shortlist[len(shortlist) - 1]:
        for place in range(len(shortlist)):
            shortlist[place], entry = max(shortlist[place], entry), min(shortlist[place], entry)


@inner_kernel
def _clear(shortlist: Longs) -> None:
    for place in range(len(shortlist)):
        shortlist[place] = EMPTY
