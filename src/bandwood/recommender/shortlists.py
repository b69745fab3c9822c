"""The items that a blend weighs beside behaviour's, and what any policy makes of them in log-odds."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from bandwood.arrays import Doubles, Floats, Ints
from bandwood.catalog.allowed import NO_ITEMS, Allowed, count_anywhere, count_under, holds, nth_item
from bandwood.catalog.tree import Tree
from bandwood.compiled import brief_kernel, with_fixed_types
from bandwood.recommender.model import Model
from bandwood.recommender.request import Boost

MOST_TRIED = 32  # of behaviour's candidates, of the items that have earned most, or of one cluster


def shortlist(model: Model, context: Floats, allowed: Allowed, items: Ints) -> tuple[Ints, Doubles, Doubles]:
    """These items and then the policy's own, with the mean and variance of its log-odds for each."""
    if learner := model.adaptive:
        return learner.shortlist(context, allowed, items)
    tree, found = model.catalog.tree, []
    # A baseline's menu may hold clusters, for each of which some of its items stand.
    for node in model.learner.menu(context[None], allowed).nodes.tolist():
        start = allowed.top if holds(tree, node, allowed.top) else node
        inside = count_under(tree, allowed, node)
        found += [nth_item(tree, allowed, start, rank) for rank in range(0, inside, inside // MOST_TRIED + 1)]
    items = _distinct(items, np.array(found, np.int32))
    expected = model.learner.expect(context[None].repeat(len(items), axis=0), items)
    return items, logit(expected), np.zeros(len(items))


def with_valuable(
    model: Model, contexts: Floats, allowed: Allowed, boosts: Sequence[Boost], items: Ints
) -> list[Ints]:
    """For each context, these items and those that the objective or a boost may lift above them."""
    if model.settings.objective != "clicks":
        leaders = first_allowed(model.catalog.tree, allowed, model.conversions.leaders, MOST_TRIED)
        items = np.concatenate([items, leaders])
    favoured = (rule.where if rule.by > 1 else {"$nor": [rule.where]} for rule in boosts)
    scopes = [model.catalog.narrowed(allowed, where) for where in favoured]
    return [
        _distinct(items, *(shortlist(model, context, scope, NO_ITEMS)[0] for scope in scopes))
        for context in contexts
    ]


def first_allowed(tree: Tree, allowed: Allowed, items: Ints, most: int) -> Ints:
    found = np.empty(most, np.int32)
    return found[: _first_allowed(tree, allowed, items, found)]


def logit(payoffs: ArrayLike) -> Doubles:
    inside = np.clip(payoffs, 1e-12, 1 - 1e-12)
    return np.asarray(np.log(inside / (1 - inside)))


def _distinct(*parts: Ints) -> Ints:
    return np.array(list(dict.fromkeys(np.concatenate(parts).tolist())), np.int32)


@with_fixed_types
@brief_kernel
def _first_allowed(tree: Tree, allowed: Allowed, items: Ints, found: Ints) -> int:
    count = 0
    for item in items:
        if count < len(found) and count_anywhere(tree, allowed, item):
            found[count] = item
            count += 1
    return count
