"""Rank one request's candidates by behaviour, the policy, the placement, the objective and boosts together.

    log-odds of a click = the placement's rate + its weight × behaviour's affinity + the policy's log-odds
    worth               = chance of a click × value of a click × boosts

The candidates and their weights depend only on the model and the request, so probabilities stay exact.
"""

import math
from itertools import accumulate
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from bandwood.arrays import Doubles, Floats, Ints
from bandwood.catalog.allowed import NO_ITEMS, Allowed
from bandwood.catalog.tree import NO_NODE
from bandwood.compiled import brief_kernel, with_fixed_types
from bandwood.policies.adaptive.model.placements import AFFINITY, DISCOUNT, RATE
from bandwood.policies.menu import SLOTS_PER_MENU, Menu
from bandwood.recommender.affinities import NO_AFFINITIES, ByItem, affinities_of, value_of
from bandwood.recommender.events import Terms
from bandwood.recommender.model import Model
from bandwood.recommender.request import DEFAULT_PLACEMENT, Request
from bandwood.recommender.shortlists import MOST_TRIED, first_allowed, logit, shortlist, with_valuable

TEMPERATURE = 0.03  # an item that is worth this share less is drawn e times less often
# Standard deviations of the policy's log-odds that count towards an item's worth. Where behaviour ranks, they
# start at FIRST_OPTIMISM, and grow with the root of the placement's clicks for each item in the catalog.
OPTIMISM, FIRST_OPTIMISM, MOST_OPTIMISM = 1.0, 0.15, 3.0
UNKNOWN_VARIANCE = 8.0  # of the affinity of an item with no events, in multiples of the policy's variance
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
        self._first = self._ask_behaviour(allowed, NO_AFFINITIES) if self.is_personal else NO_AFFINITIES
        self.affinities = self._first  # and those of any later menus
        self._policy_log_odds: dict[bytes, ByItem] = {}  # of the first menu for each context

    @classmethod
    def if_needed(
        cls, model: Model, request: Request, given: Ints, now: float, allowed: Allowed
    ) -> Self | None:
        is_placed = request.placement != DEFAULT_PLACEMENT and model.adaptive
        if request.boost or model.settings.objective != "clicks" or is_placed or model.is_personal(given):
            return cls(model, request, given, now, allowed)
        return None

    def terms(self, context: Floats, items: Ints) -> Terms:
        """What went into the log-odds of a list that was drawn for this context."""
        log_odds = self._policy_log_odds.get(context.tobytes())
        return Terms(self.affinities.of(items).tolist(), log_odds and log_odds.of(items).tolist())

    def menu(self, contexts: Floats, allowed: Allowed) -> Menu:
        if not self._reranks:  # a placement alone changes the scores, and not the order
            menu = self._model.learner.menu(contexts, allowed)
            return menu._replace(scores=np.full(len(menu.scores), np.nan))
        model, (suggested, affinities) = self._model, self._suggested(allowed)
        nominees = [suggested[:MOST_TRIED]] * len(contexts)
        if not self._only_clicks:
            nominees = with_valuable(model, contexts, allowed, self._request.boost, suggested)
        rows = []
        for row, nominated in enumerate(nominees):
            items, log_odds, variances = shortlist(model, contexts[row], allowed, nominated)
            if len(items):  # an item that the policy was not asked about is taken to be like the first
                said = ByItem(items, log_odds.copy(), float(log_odds[0]))
                self._policy_log_odds.setdefault(contexts[row].tobytes(), said)
            rows.append(self._weigh(items, log_odds, variances, affinities))
        starts = np.array([0, *accumulate(len(items) for items, _, _ in rows)])
        items, weights, scores = rows[0] if len(rows) == 1 else map(np.hstack, zip(*rows, strict=True))
        # Optimism explores here. An untrained policy's own random picks would waste what behaviour knows.
        spread = getattr(model.policy, "spread", None)
        if spread is None:
            spread = model.learner.menu(contexts[:1], allowed).spread
        return Menu(starts, items, weights, scores, float(spread))

    def expect(self, contexts: Floats, items: Ints) -> Doubles:
        if not (self.is_personal and (learner := self._model.adaptive)):
            return self._with_rate(self._model.learner.expect(contexts, items))
        scores = np.empty(len(items))
        for row, context in enumerate(contexts):
            anchored = np.append(self._first.items[:ANCHORS], items[row]).astype(np.int32)
            scores[row] = self._weigh(anchored, *learner.log_odds(context, anchored), self.affinities)[2][-1]
        return scores

    def explain(self, context: Floats, item: int) -> dict[str, float]:
        parts = self._model.learner.explain(context, item)
        # The policy's parts leave out the placement's rate, which scales them all alike.
        impersonal = float(self._with_rate(sum(parts.values())))
        parts = {name: part * impersonal / (sum(parts.values()) or 1) for name, part in parts.items()}
        if self.is_personal:
            parts["behaviour"] = float(self.expect(context, np.array([item]))[0]) - impersonal
        return parts

    def reasons(self, item: int) -> list[str]:
        """Why an item suits the request, in words."""
        catalog, request, found = self._model.catalog, self._request, []
        if (
            self.is_personal
            and (reason := self._model.behaviour.reason(request.user, self._given, item)).words
        ):
            found.append(reason.words + ("" if reason.other == NO_NODE else f" {catalog.name(reason.other)}"))
        boosts = [
            rule for rule in request.boost if catalog.matches(rule.where, np.array([item], np.int32))[0]
        ]
        return found + [f"boosted by a factor of {rule.by:g}" for rule in boosts]

    def _suggested(self, allowed: Allowed) -> tuple[Ints, ByItem]:
        """A list's later menus ask behaviour again only once few of its first suggestions are left."""
        first = self._first
        if allowed is self._allowed or not self.is_personal:
            return first.items, first
        left = first_allowed(self._model.catalog.tree, allowed, first.items, len(first.items))
        if len(left) >= MOST_TRIED:
            return left, first
        later = self._ask_behaviour(allowed, first)
        self.affinities = self.affinities.extended(later)
        return later.items, later

    def _ask_behaviour(self, allowed: Allowed, first: ByItem) -> ByItem:
        suggestions = self._model.behaviour.suggest(self._request.user, self._given, self._now, allowed)
        return affinities_of(suggestions, first)

    def _weigh(
        self, items: Ints, log_odds: Doubles, variances: Doubles, affinities: ByItem
    ) -> tuple[Ints, Doubles, Doubles]:
        """The items, their log weights in the draw, and their chances of a click."""
        model, weights = self._model, self._placement.weights
        if self.is_personal:
            _personalise(log_odds, variances, items, affinities, model.behaviour.counts[items], weights)
        log_odds += weights[RATE]
        log_worth = log_odds + self._optimism() * np.sqrt(variances)
        if not self._only_clicks:  # otherwise the odds give the same order, and keep likely items apart
            log_worth = _log_sigmoid(log_worth) + self._log_factors(items)
        if model.settings.has_ratings:  # behaviour has a say in the order, but not in the score
            log_odds -= weights[AFFINITY] * affinities.of(items)
        chances = np.exp(_log_sigmoid(log_odds))
        if learner := model.adaptive:
            chances = learner.payoff_scale.restored(chances)
        return items, log_worth / TEMPERATURE, chances

    def _with_rate(self, payoffs: ArrayLike) -> Doubles:
        return np.exp(_log_sigmoid(logit(payoffs) + self._placement.weights[RATE]))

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


def _log_sigmoid(log_odds: Doubles) -> Doubles:
    return -np.logaddexp(0, -log_odds)


@with_fixed_types
@brief_kernel
def _personalise(
    log_odds: Doubles, variances: Doubles, items: Ints, affinities: ByItem, events: Ints, weights: Doubles
) -> None:
    """Discount the policy's say, and add behaviour's, which is a guess for an item with few events."""
    anchors, anchor = min(len(affinities.items), len(items), ANCHORS), 0.0
    discount = weights[DISCOUNT] if anchors else 0.0
    for place in range(anchors):
        anchor += log_odds[place] / anchors
    for place in range(len(items)):
        say = weights[AFFINITY] * value_of(affinities, items[place])
        log_odds[place] += discount * (anchor - log_odds[place]) + say
        variances[place] *= (1 - discount) ** 2 * (1 + UNKNOWN_VARIANCE / (1 + events[place]))
