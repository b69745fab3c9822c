"""Rank one request's candidates by behaviour, the policy, the placement, the objective and boosts together.

    log-odds of a click = the placement's rate + its weight × behaviour's affinity + the policy's log-odds
    worth               = chance of a click × value of a click × boosts

The candidates and their weights depend only on the model and the request, so probabilities stay exact.
"""

import math
from itertools import accumulate, islice, repeat
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, log_expit, logit

from bandwood.arrays import Doubles, Floats, Ints
from bandwood.behaviour import Suggestions
from bandwood.catalog.allowed import NO_ITEMS, Allowed, count_anywhere, holds, nth_item
from bandwood.catalog.tree import Tree
from bandwood.compiled import kernel, lean_kernel
from bandwood.policies.menu import SLOTS_PER_MENU, Menu
from bandwood.recommender.model import Model
from bandwood.recommender.placements import AFFINITY, DISCOUNT, RATE
from bandwood.recommender.request import Request

TEMPERATURE = 0.05  # an item that is worth this share less is drawn e times less often
# Standard deviations of the policy's log-odds that count towards an item's worth. Where behaviour ranks, they
# start at FIRST_OPTIMISM, and grow with the root of the placement's clicks for each item in the catalog.
OPTIMISM, FIRST_OPTIMISM, MOST_OPTIMISM = 1.0, 0.15, 3.0
UNKNOWN_VARIANCE = 8.0  # of the affinity of an item with no events, in multiples of the policy's variance
MISTAKEN = 0.1  # the share of choices that ignore behaviour, which bounds how low it can put an item
OUTSIDER_GAP = 1.0  # how far an item that behaviour did not suggest is below the last that it did
MOST_TRIED = 32  # of behaviour's candidates, of the items that have earned most, or of one cluster
ANCHORS = 8  # the policy's log-odds are discounted towards their mean over behaviour's first few items


class Affinities(NamedTuple):
    """How many times likelier than the average behaviour finds its candidates, as logarithms, best first."""

    of_item: dict[int, float]
    floor: float  # for any other item

    def of(self, items: list[int]) -> list[float]:
        return list(map(self.of_item.get, items, repeat(self.floor)))


NO_AFFINITIES = Affinities({}, 0.0)


def affinities_of(suggestions: Suggestions, first: Affinities = NO_AFFINITIES) -> Affinities:
    """A long list asks again for the items that are left, and their scale is joined to the `first`."""
    items: list[int] = suggestions.items.tolist()
    if not items:
        return Affinities({}, first.floor)
    logarithms = suggestions.log_probabilities
    shift = first.of(items[:1])[0] - logarithms[0] if first.of_item else math.log(len(items))
    values = np.logaddexp(logarithms + shift, math.log(MISTAKEN)).tolist()
    return Affinities(dict(zip(items, values, strict=True)), values[-1] - OUTSIDER_GAP)


class Blend:
    """Stands in for the policy's learner while one request's lists are drawn."""

    slots_per_menu = 16

    def __init__(self, model: Model, request: Request, given: Ints, now: float, allowed: Allowed) -> None:
        self._model, self._request, self._given, self._now = model, request, given, now
        self._placement, self._allowed = model.placements[request.placement].weights, allowed
        self.is_personal = model.takes_offsets and bool(model.behaviour.events or len(given))
        self._only_clicks = model.settings.objective == "clicks" and not request.boost
        self._reranks = self.is_personal or not self._only_clicks
        for rule in request.boost:  # a bad one must raise before anything is drawn
            model.catalog.matches(rule.where, NO_ITEMS)
        self._first = self.affinities = self._suggest(allowed, NO_AFFINITIES)
        if not self._reranks:
            self.slots_per_menu = SLOTS_PER_MENU

    def menu(self, contexts: Floats, allowed: Allowed) -> Menu:
        menus = [self._model.learner.menu(contexts, each) for each in self._scopes(allowed)]
        if not self._reranks:  # a placement alone changes the scores, and not the order
            return menus[0]._replace(scores=np.full(len(menus[0].scores), np.nan))
        affinities = self._first
        if allowed is not self._allowed:
            affinities = self._suggest(allowed, self._first)
            self.affinities = Affinities(affinities.of_item | self.affinities.of_item, affinities.floor)
        suggested = islice(affinities.of_item, MOST_TRIED if self._only_clicks else None)
        shared, rows = [*suggested, *self._leaders(allowed)], []
        for row, context in enumerate(contexts):
            found = [*shared, *(item for menu in menus for item in self._items(menu, row, allowed))]
            rows.append(self._weigh(context, [*dict.fromkeys(found)], affinities))
        starts = np.array([0, *accumulate(len(items) for items, _, _ in rows)])
        items, log_weights, scores = (
            rows[0] if len(rows) == 1 else map(np.concatenate, zip(*rows, strict=True))
        )
        # Optimism explores here. An untrained policy's own random picks would waste what behaviour knows.
        spread = getattr(self._model.policy, "spread", menus[0].spread)
        return Menu(starts, items, log_weights, scores, float(spread))

    def expect(self, contexts: Floats, items: Ints) -> Doubles:
        if not self.is_personal:
            return np.asarray(
                expit(_logit(self._model.learner.expect(contexts, items)) + self._placement[RATE])
            )
        anchors = [*islice(self._first.of_item, ANCHORS)]
        pairs = zip(contexts, items.tolist(), strict=True)
        return np.array([self._weigh(row, [*anchors, item], self.affinities)[2][-1] for row, item in pairs])

    def explain(self, context: Floats, item: int) -> dict[str, float]:
        parts = self._model.learner.explain(context, item)
        # The policy's parts leave out the placement's rate, which scales them all alike.
        impersonal = float(expit(_logit(sum(parts.values())) + self._placement[RATE]))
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

    def _scopes(self, allowed: Allowed) -> list[Allowed]:
        """The policy also searches among the items that each boost favours, or they might not be found."""
        favoured = (rule.where if rule.by > 1 else {"$nor": [rule.where]} for rule in self._request.boost)
        return [allowed, *(self._model.catalog.narrowed(allowed, where) for where in favoured)]

    def _leaders(self, allowed: Allowed) -> list[int]:
        if self._model.settings.objective == "clicks":
            return []
        return list(
            _first_allowed(self._model.catalog.tree, allowed, self._model.conversions.leaders).tolist()
        )

    def _items(self, menu: Menu, row: int, allowed: Allowed) -> list[int]:
        """A baseline's menu may hold clusters, for each of which some of its items stand."""
        tree, nodes = self._model.catalog.tree, menu.nodes[menu.starts[row] : menu.starts[row + 1]]
        if self._model.takes_offsets:
            return list(nodes.tolist())
        items = []
        for node in nodes.tolist():
            start, inside = (
                allowed.top if holds(tree, node, allowed.top) else node,
                count_anywhere(tree, allowed, node),
            )
            items += [
                nth_item(tree, allowed, start, rank) for rank in range(0, inside, inside // MOST_TRIED + 1)
            ]
        return items

    def _weigh(
        self, context: Floats, candidates: list[int], affinities: Affinities
    ) -> tuple[Ints, Doubles, Doubles]:
        """The items, their log weights in the draw, and their chances of a click."""
        model, items = self._model, np.array(candidates, np.int32)
        log_odds, variances = self._posterior(context, items)
        if self.is_personal:
            anchors, known = min(len(affinities.of_item), ANCHORS), model.behaviour.counts[items]
            _personalise(
                log_odds, variances, anchors, np.array(affinities.of(candidates)), known, self._placement
            )
        log_odds += self._placement[RATE]
        log_worth = log_odds + self._optimism() * np.sqrt(variances)
        if not self._only_clicks:  # otherwise the odds give the same order, and keep likely items apart
            log_worth = log_expit(log_worth) + self._log_factors(items)
        scale = getattr(model.learner, "payoff_scale", None)  # what the learner's log-odds are of
        return items, log_worth / TEMPERATURE, scale.restored(expit(log_odds)) if scale else expit(log_odds)

    def _optimism(self) -> float:
        """On day one behaviour ranks almost alone. As feedback mounts, an untried item's turn comes."""
        if not self.is_personal:
            return OPTIMISM
        clicks = self._model.placements[self._request.placement].clicks / (len(self._model.catalog) or 1)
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
