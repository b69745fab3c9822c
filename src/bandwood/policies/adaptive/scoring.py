"""A request's way through the policy: retrieve candidates, score them, and weigh them for the draw."""

import math
from typing import NamedTuple

import numpy as np

from bandwood.arrays import Doubles, Floats, Ints, Longs, Records
from bandwood.catalog.allowed import Allowed
from bandwood.catalog.tree import NO_NODE, Tree
from bandwood.compiled import inner_kernel, kernel
from bandwood.policies.adaptive.exploration.bonus import bonus
from bandwood.policies.adaptive.exploration.sampling import hashed_uniform, maillard_weights, request_seed
from bandwood.policies.adaptive.model.algebra import int64
from bandwood.policies.adaptive.model.ball import Tallies, correct, gather, is_useful, new_tallies
from bandwood.policies.adaptive.model.features import Transformed, new_transformed, transform
from bandwood.policies.adaptive.model.likelihood import expected_payoff, logit, sigmoid
from bandwood.policies.adaptive.model.prediction import (
    PREDICTION,
    ContextCache,
    item_mean,
    item_variance,
    new_context_cache,
    prepare,
)
from bandwood.policies.adaptive.retrieval.parts import Parts
from bandwood.policies.adaptive.retrieval.search import (
    BEAM,
    EMPTY,
    FROM_BALL,
    NODE_BITS,
    Shortlists,
    new_shortlists,
    search,
)
from bandwood.policies.menu import TIER

# The rows of `Scored.values`. The weights are logarithms; outside a menu the first row holds mean log-odds.
WEIGHT, VARIANCE, SCORE, TAIL_WEIGHT = range(4)
# What to score: the search's finds for a menu, the given items, or those and then the finds.
MENU, GIVEN, BOTH = range(3)
LAST_RESORT = -1e15
MOST_CANDIDATES = 2 * BEAM + FROM_BALL


class Workspace(NamedTuple):
    """For one thread."""

    context: Transformed
    cache: ContextCache
    tallies: Tallies
    shortlists: Shortlists
    prediction: Records  # of the item scored last


class Scored(NamedTuple):
    """Context i has the items from `starts[i]` up to `starts[i + 1]`."""

    starts: Longs
    items: Ints
    values: Doubles


def new_workspace(parts: Parts) -> Workspace:
    context = new_transformed(parts.basis)
    cache = new_context_cache(parts.posterior, context.features)
    tallies = new_tallies(len(parts.posterior.nodes))
    return Workspace(context, cache, tallies, new_shortlists(), np.zeros(1, PREDICTION))


@kernel
def score(
    tree: Tree,
    allowed: Allowed,
    parts: Parts,
    work: Workspace,
    contexts: Floats,
    mode: int,
    tail_share: float,
    out: Scored,
) -> None:
    """A `tail_share` of the contexts also get little-tried items, after the others."""
    clock, values = parts.posterior.totals[0]["clock"], out.values
    probes = parts.probes * is_useful(parts.ball)
    for row in range(len(contexts)):
        transform(parts.basis, contexts[row], work.context, probes)
        prepare(parts.posterior, work.cache)
        gather(parts.ball, work.context, probes, int64(NO_NODE), clock, work.tallies)
        seed, start = request_seed(clock, work.context.features), out.starts[row]
        scored = stop = start if mode == MENU else out.starts[row + 1]
        for turn in range((mode != GIVEN) + (hashed_uniform(seed, int64(NO_NODE)) < tail_share)):
            search(tree, allowed, parts, work.cache, work.tallies, seed, turn == 1, work.shortlists)
            for finds in work.shortlists.items, work.shortlists.from_ball:
                stop = _append(finds, out, stop if turn else start, stop)
            scored = scored if turn else stop
        for entry in range(start, scored):
            found = score_item(tree, parts, work, int64(out.items[entry]), mode == MENU)
            values[WEIGHT, entry], values[VARIANCE, entry], values[SCORE, entry] = found
        if mode == MENU:
            _weigh(values, start, scored, stop)
        out.starts[row + 1] = stop


@inner_kernel
def _weigh(values: Doubles, start: int, scored: int, stop: int) -> None:
    """The items from `scored` on are the tail's. Each set stands in for the other once that has run out."""
    maillard_weights(values[WEIGHT, start:scored], values[VARIANCE, start:scored])
    for entry in range(start, scored):
        values[TAIL_WEIGHT, entry] = values[WEIGHT, entry] - TIER
    for entry in range(scored, stop):
        values[WEIGHT, entry], values[TAIL_WEIGHT, entry], values[SCORE, entry] = LAST_RESORT, 0, np.nan


@inner_kernel
def _append(finds: Longs, out: Scored, start: int, stop: int) -> int:
    """Add at `stop` the finds that are not among the items from `start` on, and return the new stop."""
    known = out.items[start:stop]
    for found in finds:
        if found == EMPTY:
            break
        out.items[stop], repeats = found & NODE_BITS, 0
        for item in known:
            repeats += item == found & NODE_BITS
        stop += not repeats
    return stop


@inner_kernel
def score_item(
    tree: Tree, parts: Parts, work: Workspace, item: int, optimistic: bool
) -> tuple[float, float, float]:
    """The mean log-odds or an upper bound on them, their variance, and the expected payoff."""
    posterior, sums = parts.posterior, work.tallies.sums[work.tallies.rows[item]]
    mean = item_mean(tree, posterior, item, work.cache, work.prediction[0])
    variance, breadth = item_variance(tree, posterior, item, work.cache)
    modelled = expected_payoff(mean, variance)
    expected, kept = correct(parts.ball, sums, modelled)
    if not optimistic:
        return mean + logit(expected) - logit(modelled) if kept < 1 else mean, variance, expected
    # One payoff can only be so good: under a large variance, what counts is how likely the item is to pay.
    flatten = 1 / math.sqrt(1 + variance)
    bound = (mean + bonus(tree, posterior, variance, breadth)) * flatten
    if kept < 1:
        hoped, kept = correct(parts.ball, sums, sigmoid(bound))
        bound = logit(hoped)
    return bound, variance * flatten * flatten * kept, expected
