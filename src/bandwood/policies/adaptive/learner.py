"""The default policy's learner: the calls of the policy protocol, and when to refit."""

import threading
from dataclasses import replace
from typing import Self

import numpy as np

from bandwood.arrays import Doubles, Floats, Ints, Longs, State
from bandwood.catalog.allowed import EVERYTHING, Allowed
from bandwood.catalog.tree import ROOT, Tree
from bandwood.compiled import with_fixed_types
from bandwood.policies.adaptive import fitting, outage, saving, training
from bandwood.policies.adaptive.exploration.sampling import blind_share
from bandwood.policies.adaptive.exploration.tail import tail_shares
from bandwood.policies.adaptive.fitting import NO_USERS, Fitted
from bandwood.policies.adaptive.history import EVENT, WINDOW
from bandwood.policies.adaptive.model.likelihood import expected_payoff, sigmoid
from bandwood.policies.adaptive.model.payoffs import PayoffScale
from bandwood.policies.adaptive.model.placements import UNPLACED, Placed
from bandwood.policies.adaptive.model.posterior import SLOTS
from bandwood.policies.adaptive.scoring import (
    BOTH,
    GIVEN,
    MENU,
    MOST_CANDIDATES,
    SCORE,
    TAIL_WEIGHT,
    VARIANCE,
    WEIGHT,
    Scored,
    Workspace,
    new_workspace,
    score,
)
from bandwood.policies.menu import Menu

CHECK_EVERY = 4096  # events, for contexts or payoffs that call for a refit before the planned one

_score, _train = with_fixed_types(score), with_fixed_types(training.train)


class AdaptiveLearner:
    def __init__(self, fitted: Fitted) -> None:
        self._hold(fitted)

    def __deepcopy__(self, _: object) -> Self:
        return type(self)(fitting.copied(self.fitted))

    @property
    def holding_back(self) -> bool:
        """Whether it has stopped learning because few payoffs come, as when a tracker is broken."""
        return outage.is_on(self.fitted.outage.totals[0])

    @property
    def payoff_scale(self) -> PayoffScale:
        """Log-odds and offsets are those of payoffs on this scale."""
        return self.fitted.payoff_scale

    def state(self) -> State:
        return dict(saving.stored(self.fitted))

    def menu(self, contexts: Floats, allowed: Allowed) -> Menu:
        fitted, most = self.fitted, len(contexts) * MOST_CANDIDATES
        out = Scored(np.zeros(len(contexts) + 1, np.int64), np.empty(most, np.int32), np.empty((4, most)))
        requests, draws = tail_shares(float(fitted.guard.traffic["paid"][0]), int(fitted.tree.size[ROOT]))
        self._score(allowed, contexts, MENU, requests, out)
        spread = max(
            float(fitted.settings.spread), blind_share(fitted.events), outage.probing_share(fitted.outage)
        )
        items, values = out.items[: out.starts[-1]], out.values[:, : out.starts[-1]]
        scores = fitted.payoff_scale.restored(values[SCORE])
        return Menu(out.starts, items, values[WEIGHT], scores, spread, values[TAIL_WEIGHT], draws)

    def expect(self, contexts: Floats, items: Ints) -> Doubles:
        return self.payoff_scale.restored(self._values(contexts, np.arange(len(items) + 1), items)[SCORE])

    def log_odds(self, context: Floats, items: Ints) -> tuple[Doubles, Doubles]:
        """The mean and variance of each item's log-odds in the top slot. `context` is one row."""
        values = self._values(np.atleast_2d(context), np.array([0, len(items)]), items)
        return values[WEIGHT], values[VARIANCE]

    def shortlist(self, context: Floats, allowed: Allowed, items: Ints) -> tuple[Ints, Doubles, Doubles]:
        """The items and then the search's other finds, with what `log_odds` gives for them."""
        room, starts = len(items) + MOST_CANDIDATES, np.array([0, len(items)])
        out = Scored(starts, np.empty(room, np.int32), np.empty((3, room)))
        out.items[: len(items)] = items
        self._score(allowed, context[None], BOTH, 0.0, out)
        return out.items[: starts[1]], out.values[WEIGHT, : starts[1]], out.values[VARIANCE, : starts[1]]

    def explain(self, context: Floats, item: int) -> dict[str, float]:
        """The model's terms add up in log-odds, so its payoff is divided among them in proportion."""
        _, variance, expected = self._values(context, np.arange(2), np.array([item]))[:, 0]
        found = self._workspace().prediction[0]
        terms = {"its clusters": found["clusters"], "its features": found["shared"], "itself": found["own"]}
        total = sum(terms.values())
        base, lifted = (sigmoid(max(found["every_item"] + lift, -700)) for lift in (0, total))
        slope = (lifted - base) / total if abs(total) > 1e-6 else base * (1 - base)
        # Variance raises a small expected payoff, and lowers a large one, for all terms alike.
        modelled = expected_payoff(found["every_item"] + total, variance)
        low, unit = self.payoff_scale.low, self.payoff_scale.unit or 1.0
        scale = unit * modelled / lifted
        named = {"all items": low + scale * base} | {
            name: scale * slope * term for name, term in terms.items()
        }
        named["similar contexts"] = unit * round(expected - modelled, 12)
        return {name: float(part) for name, part in named.items()}

    def learn(
        self,
        contexts: Floats,
        items: Ints,
        payoffs: Doubles,
        positions: Ints,
        offsets: Doubles | None = None,
        users: Longs | None = None,
        table: Placed = UNPLACED,
    ) -> None:
        """`offsets` are known terms of the log-odds, and `table` has the placements that give others.

        `users` are hashes, with 0 for an unknown one.
        """
        fitted, events = self.fitted, np.zeros(len(items), EVENT)
        if not fitted.payoff_scale.unit and payoffs.any():
            fitted.payoff_scale = PayoffScale(unit=float(payoffs[payoffs > 0][0]))
        events["number"] = np.arange(fitted.events, fitted.events + len(items))
        events["item"], events["slot"] = items, np.minimum(positions, SLOTS - 1)
        events["payoff"] = fitted.payoff_scale.normalised(payoffs)
        if offsets is not None:
            events["offset"] = offsets
        contexts = np.ascontiguousarray(contexts)
        users = NO_USERS if users is None else np.ascontiguousarray(users, np.int64)
        weight = fitted.payoff_scale.weight
        _train(
            fitted.tree,
            fitted.parts,
            fitted.guard,
            fitted.outage,
            self._scratch,
            contexts,
            events,
            users,
            table,
            weight,
            training.LEARN,
        )
        events["payoff"] = payoffs
        fitted.history.parts.append((contexts.copy(), events))
        fitted.events += len(items)
        if fitted.events >= fitted.due:
            fitted.history.tidy()
            if fitted.events < fitted.planned and not fitting.needs_refit(fitted):
                fitted.due = min(fitted.events + CHECK_EVERY, fitted.planned)
            fitted.checked = fitted.events

    def follow(self, tree: Tree, changed: Ints) -> None:
        self._hold(fitting.followed(self.fitted, tree, changed))

    def forget(self, keep: int) -> None:
        if (before := self.fitted.events - keep) > self.fitted.erased:
            self._hold(fitting.without_contexts(self.fitted, before))

    def clear_columns(self, columns: Ints) -> None:
        """Forget these columns of the context, which are about to mean something else."""
        self._hold(fitting.without_columns(self.fitted, columns))

    def until_refit(self) -> int:
        return max(self.fitted.due - self.fitted.events, 0)

    def refitted(self) -> Self:
        events, planned = self.fitted.events, self.fitted.planned
        if events >= planned:
            planned = events + min(events, 2 * WINDOW)
        due = min(events + CHECK_EVERY, planned)
        return type(self)(replace(fitting.refitted(self.fitted), planned=planned, due=due))

    def regrown(self, tree: Tree, moved: Ints) -> Self:
        return type(self)(fitting.regrown(self.fitted, tree, moved))

    def _hold(self, fitted: Fitted) -> None:
        self.fitted, self._scratch, self._threads = (
            fitted,
            training.new_scratch(fitted.parts),
            threading.local(),
        )

    def _workspace(self) -> Workspace:
        if not hasattr(self._threads, "workspace"):
            self._threads.workspace = new_workspace(self.fitted.parts)
        workspace: Workspace = self._threads.workspace
        return workspace

    def _values(self, contexts: Floats, starts: Longs, items: Ints) -> Doubles:
        out = Scored(starts, np.ascontiguousarray(items, np.int32), np.empty((3, len(items))))
        self._score(EVERYTHING, contexts, GIVEN, 0.0, out)
        return out.values

    def _score(self, allowed: Allowed, contexts: Floats, mode: int, tail_share: float, out: Scored) -> None:
        fitted, contexts = self.fitted, np.ascontiguousarray(contexts)
        _score(fitted.tree, allowed, fitted.parts, self._workspace(), contexts, mode, tail_share, out)
