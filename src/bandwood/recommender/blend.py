"""Rank one request's candidates by behaviour, the policy, the placement, the objective and boosts together.

    log-odds of a click = the placement's rate + its weight × behaviour's affinity + the policy's log-odds
    worth               = chance of a click × value of a click × boosts

The candidates and their weights depend only on the model and the request, so probabilities stay exact.
"""

import math
from itertools import accumulate
from typing import cast

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, log_expit, logit

from bandwood.arrays import Doubles, Floats, Ints
from bandwood.catalog.allowed import NO_ITEMS, Allowed, count_anywhere, holds, nth_item
from bandwood.catalog.tree import Tree
from bandwood.compiled import kernel, lean_kernel
from bandwood.policies.menu import SLOTS_PER_MENU, Menu
from bandwood.recommender.affinities import NO_AFFINITIES, Affinities, affinities_of
from bandwood.recommender.model import Model
from bandwood.recommender.placements import AFFINITY, DISCOUNT, RATE
from bandwood.recommender.request import Request

TEMPERATURE = 0.05  # an item that is worth this share less is drawn e times less often
# Standard deviations of the policy's log-odds that count towards an item's worth. Where behaviour ranks, they
# start at FIRST_OPTIMISM, and grow with the root of the placement's clicks for each item in the catalog.
OPTIMISM, FIRST_OPTIMISM, MOST_OPTIMISM = 1.0, 0.15, 3.0
UNKNOWN_VARIANCE = 8.0  # of the affinity of an item with no events, in multiples of the policy's variance
MOST_TRIED = 32  # of behaviour's candidates, of the items that have earned most, or of one cluster
SLOTS_PER_BLEND = 16  # its menus are longer than a policy's own
ANCHORS = 8  # the policy's log-odds are discounted towards their mean over behaviour's first few items


class Blend:
    """Stands in for the policy's learner while one request's lists are drawn."""

    def __init__(self, model: Model, request: Request, given: Ints, now: float, allowed: Allowed) -> None:
        self._model, self._request, self._given, self._now = model, request, given, now
        self._placement, self._allowed = model.placements[request.placement], allowed
        self.is_personal = model.is_personal(given)
        self._only_clicks = model.settings.objective == "clicks" and not request.boost
        self._reranks = self.is_personal or not self._only_clicks
        self.slots_per_menu = SLOTS_PER_BLEND if self._reranks else SLOTS_PER_MENU
        for rule in request.boost:  # a bad one must raise before anything is drawn
            model.catalog.matches(rule.where, NO_ITEMS)
        self._first = self.affinities = self._suggest(allowed, NO_AFFINITIES)

    def menu(self, contexts: Floats, allowed: Allowed) -> Menu:
        if not self._reranks:  # a placement alone changes the scores, and not the order
            menu = self._model.learner.menu(contexts, allowed)
            return menu._replace(scores=np.full(len(menu.scores), np.nan))
        affinities = self._first
        if allowed is not self._allowed:
            affinities = self._suggest(allowed, self._first)
            self.affinities = self.affinities.extended(affinities)
        rows = [
            self._weigh(*self._shortlist(context, allowed, items), affinities)
            for context, items in zip(contexts, self._nominees(contexts, allowed, affinities), strict=True)
        ]
        starts = np.array([0, *accumulate(len(items) for items, _, _ in rows)])
        items, log_weights, scores = (
            rows[0] if len(rows) == 1 else map(np.concatenate, zip(*rows, strict=True))
        )
        # Optimism explores here. An untrained policy's own random picks would waste what behaviour knows.
        spread = getattr(self._model.policy, "spread", None)
        if spread is None:
            spread = self._model.learner.menu(contexts[:1], allowed).spread
        return Menu(starts, items, log_weights, scores, float(spread))

    def expect(self, contexts: Floats, items: Ints) -> Doubles:
        if not self.is_personal:
            return self._with_rate(self._model.learner.expect(contexts, items))
        scores = np.empty(len(items))
        for row, context in enumerate(contexts):
            anchored = np.append(self._first.items[:ANCHORS], items[row]).astype(np.int32)
            scores[row] = self._weigh(anchored, *self._posterior(context, anchored), self.affinities)[2][-1]
        return scores

    def explain(self, context: Floats, item: int) -> dict[str, float]:
        parts = self._model.learner.explain(context, item)
        # The policy's parts leave out the placement's rate, which scales them all alike.
        impersonal = float(self._with_rate(sum(parts.values())))
        parts = {name: part * impersonal / (sum(parts.values()) or 1) for name, part in parts.items()}
        if self.is_personal:
            parts["behaviour"] = float(self.expect(context, np.array([item]))[0]) - impersonal
        return parts

    def _suggest(self, allowed: Allowed, first: Affinities) -> Affinities:
        if not self.is_personal:
            return NO_AFFINITIES
        return affinities_of(
            self._model.behaviour.suggest(self._request.user, self._given, self._now, allowed), first
        )

    def _nominees(self, contexts: Floats, allowed: Allowed, affinities: Affinities) -> list[Ints]:
        """For each context, the candidates that do not come from the policy's own shortlist."""
        if self._only_clicks:
            return [affinities.items[:MOST_TRIED]] * len(contexts)
        model, shared = self._model, [affinities.items]
        if model.settings.objective != "clicks":
            shared.append(_first_allowed(model.catalog.tree, allowed, model.conversions.leaders))
        # The policy also searches among the items that each boost favours, or they might not be found.
        favoured = (rule.where if rule.by > 1 else {"$nor": [rule.where]} for rule in self._request.boost)
        scopes = [model.catalog.narrowed(allowed, where) for where in favoured]
        return [
            _distinct(*shared, *(self._shortlist(context, scope, NO_ITEMS)[0] for scope in scopes))
            for context in contexts
        ]

    def _shortlist(self, context: Floats, allowed: Allowed, items: Ints) -> tuple[Ints, Doubles, Doubles]:
        """These items and then the policy's own, with the mean and variance of its log-odds for each."""
        tree, found = self._model.catalog.tree, []
        nodes = self._model.learner.menu(context[None], allowed).nodes
        if self._model.takes_offsets:
            items = _distinct(items, nodes)
            return items, *self._posterior(context, items)
        for node in nodes.tolist():  # a baseline's may be clusters, for which some of their items stand
            start = allowed.top if holds(tree, node, allowed.top) else node
            inside = count_anywhere(tree, allowed, node)
            ranks = range(0, inside, inside // MOST_TRIED + 1)
            found += [nth_item(tree, allowed, start, rank) for rank in ranks]
        items = _distinct(items, np.array(found, np.int32))
        return items, *self._posterior(context, items)

    def _weigh(
        self, items: Ints, log_odds: Doubles, variances: Doubles, affinities: Affinities
    ) -> tuple[Ints, Doubles, Doubles]:
        """The items, their log weights in the draw, and their chances of a click."""
        model, weights = self._model, self._placement.weights
        if self.is_personal:
            anchors, known = min(len(affinities.items), ANCHORS), model.behaviour.counts[items]
            _personalise(log_odds, variances, anchors, affinities.of(items), known, weights)
        log_odds += weights[RATE]
        log_worth = log_odds + self._optimism() * np.sqrt(variances)
        if not self._only_clicks:  # otherwise the odds give the same order, and keep likely items apart
            log_worth = log_expit(log_worth) + self._log_factors(items)
        scale = getattr(model.learner, "payoff_scale", None)  # what the learner's log-odds are of
        return items, log_worth / TEMPERATURE, scale.restored(expit(log_odds)) if scale else expit(log_odds)

    def _with_rate(self, payoffs: ArrayLike) -> Doubles:
        return np.asarray(expit(_logit(payoffs) + self._placement.weights[RATE]))

    def _optimism(self) -> float:
        """On day one behaviour ranks almost alone. As feedback mounts, an untried item's turn comes."""
        if not self.is_personal:
            return OPTIMISM
        clicks = self._placement.clicks / (len(self._model.catalog) or 1)
        return min(FIRST_OPTIMISM * math.sqrt(1 + 50 * clicks), MOST_OPTIMISM)

    def _log_factors(self, items: Ints) -> Doubles:
        model, factors = self._model, np.zeros(len(items))
        if model.settings.objective != "clicks":
            factors += model.conversions.log_value(items, model.catalog, model.settings.objective)
        for rule in self._request.boost:
            factors += math.log(rule.by) * model.catalog.matches(rule.where, items)
        return factors

    def _posterior(self, context: Floats, items: Ints) -> tuple[Doubles, Doubles]:
        """The mean and variance of the policy's log-odds for items in one context."""
        if hasattr(learner := self._model.learner, "log_odds"):
            return cast(tuple[Doubles, Doubles], learner.log_odds(context, items))
        return _logit(learner.expect(np.repeat(context[None], len(items), axis=0), items)), np.zeros(
            len(items)
        )


def _distinct(*parts: Ints) -> Ints:
    return np.array(list(dict.fromkeys(np.concatenate(parts).tolist())), np.int32)


def _logit(payoffs: ArrayLike) -> Doubles:
    return np.asarray(logit(np.clip(payoffs, 1e-12, 1 - 1e-12)))


@lean_kernel
def _personalise(
    log_odds: Doubles, variances: Doubles, anchors: int, affinities: Doubles, events: Ints, weights: Doubles
) -> None:
    """Discount the policy's say, and add behaviour's, which is a guess for an item with few events."""
    anchor, discount = 0.0, weights[DISCOUNT] if anchors else 0.0
    for place in range(anchors):
        anchor += log_odds[place] / anchors
    for place in range(len(log_odds)):
        log_odds[place] += discount * (anchor - log_odds[place]) + weights[AFFINITY] * affinities[place]
        variances[place] *= (1 - discount) ** 2 * (1 + UNKNOWN_VARIANCE / (1 + events[place]))


@kernel
def _first_allowed(tree: Tree, allowed: Allowed, items: Ints) -> Ints:
    found, count = np.empty(MOST_TRIED, np.int32), 0
    for item in items:
        if count < MOST_TRIED and count_anywhere(tree, allowed, item):
            found[count] = item
            count += 1
    return found[:count]
