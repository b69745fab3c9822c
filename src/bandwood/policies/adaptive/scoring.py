"""A request's way through the policy: retrieve candidates, score them, and weigh them for the draw."""

import math
from typing import NamedTuple

import numpy as np

from bandwood.arrays import Doubles, Floats, Ints, Longs, Records
from bandwood.catalog.allowed import Allowed
from bandwood.catalog.tree import NO_NODE, Tree
from bandwood.compiled import inner_kernel, lean_kernel
from bandwood.policies.adaptive.exploration.bonus import CLUSTER_WORTH, SHARED_WORTH, bonus, item_bonus
from bandwood.policies.adaptive.exploration.sampling import hashed_uniform, maillard_weights, request_seed
from bandwood.policies.adaptive.model.algebra import int64
from bandwood.policies.adaptive.model.ball import Tallies, correct, gather, is_useful, new_tallies
from bandwood.policies.adaptive.model.features import Transformed, new_transformed, transform
from bandwood.policies.adaptive.model.likelihood import logit, match_moments, sigmoid
from bandwood.policies.adaptive.model.prediction import (
    PREDICTION,
    ContextCache,
    new_context_cache,
    predict_item,
    prepare,
)
from bandwood.policies.adaptive.retrieval.parts import Parts
from bandwood.policies.adaptive.retrieval.search import BEAM, FROM_BALL, Shortlists, new_shortlists, search
from bandwood.policies.menu import TIER

# The rows of `Scored.values`. The weights are logarithms; for given items the first row holds mean log-odds.
WEIGHT, VARIANCE, SCORE, TAIL_WEIGHT = range(4)
GIVEN = -1.0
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
    cache, tallies = (
        new_context_cache(parts.posterior, context.features),
        new_tallies(len(parts.posterior.nodes)),
    )
    return Workspace(context, cache, tallies, new_shortlists(), np.zeros(1, PREDICTION))


@lean_kernel
def score(
    tree: Tree,
    allowed: Allowed,
    parts: Parts,
    work: Workspace,
    contexts: Floats,
    tail_share: float,
    out: Scored,
) -> None:
    """Make a menu for each context, a `tail_share` of them with tail items. Or score the GIVEN items."""
    given, clock, values = tail_share == GIVEN, parts.posterior.totals[0]["clock"], out.values
    # A ball that corrects nothing still brings candidates.
    probes = parts.probes if is_useful(parts.ball) else min(parts.probes, 1)
    for row in range(len(contexts)):
        transform(parts.basis, contexts[row], work.context)
        prepare(parts.posterior, work.cache)
        gather(
            parts.ball,
            work.context,
            probes,
            int64(NO_NODE),
            clock,
            work.tallies,
        )
        start = out.starts[row]
        stop = out.starts[row + 1] if given else _retrieve(tree, allowed, parts, work, tail_share, row, out)
        for entry in range(start, stop):
            found = _score_item(tree, parts, work, out.items[entry], given)
            values[WEIGHT, entry], values[VARIANCE, entry], values[SCORE, entry] = found
        if not given:
            maillard_weights(values[WEIGHT, start:stop], values[VARIANCE, start:stop])
            for entry in range(start, stop):
                values[TAIL_WEIGHT, entry] = values[WEIGHT, entry] - TIER


@inner_kernel
def _retrieve(
    tree: Tree, allowed: Allowed, parts: Parts, work: Workspace, tail_share: float, row: int, out: Scored
) -> int:
    """Add a context's candidates, and return where those to be scored stop. Any from the tail follow them."""
    seed = request_seed(parts.posterior.totals[0]["clock"], work.context.features)
    stop = end = out.starts[row]
    for turn in range(1 + (hashed_uniform(seed, int64(NO_NODE)) < tail_share)):
        count = search(tree, allowed, parts, work.cache, work.tallies, seed, turn == 1, work.shortlists)
        for found in work.shortlists.items[:count]:
            out.items[end], out.values[SCORE, end] = found["node"], np.nan
            out.values[WEIGHT, end], out.values[TAIL_WEIGHT, end] = LAST_RESORT, 0
            end += 1
        stop = stop if turn else end
    out.starts[row + 1] = end
    return int(stop)


@inner_kernel
def _score_item(
    tree: Tree, parts: Parts, work: Workspace, item: int, plain: bool
) -> tuple[float, float, float]:
    """An upper bound on the log-odds (if `plain`, their mean), their variance, and the expected payoff."""
    posterior, terms = parts.posterior, work.prediction[0]
    mean, variance = predict_item(tree, posterior, parts.drift, item, work.cache, terms)
    sums = work.tallies.sums[work.tallies.rows[item]]
    modelled = match_moments(mean, variance, 0.0)[0]
    expected, kept = correct(parts.ball, sums, modelled)
    if plain:
        return mean + logit(expected) - logit(modelled), variance, expected
    information = posterior.totals[0]["information"]
    inherited = CLUSTER_WORTH * terms["cluster_variance"] + SHARED_WORTH * terms["shared_variance"]
    mean += item_bonus(parts.optimism, information, posterior.nodes[item], terms["own_variance"])
    mean += bonus(parts.optimism, information, inherited, 0.0)
    # One payoff can only be so good: under a large variance, what counts is how likely the item is to pay.
    flatten = 1 / math.sqrt(1 + variance)
    bound = mean * flatten
    if kept < 1:
        optimistic, kept = correct(parts.ball, sums, sigmoid(bound))
        bound = logit(optimistic)
    return bound, variance * flatten * flatten * kept, expected
