"""The default policy's learner: the calls of the policy protocol, and when to refit."""

import threading
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from bandwood.arrays import Doubles, Floats, Ints, State
from bandwood.catalog.allowed import NO_ITEMS, Allowed, allow
from bandwood.catalog.tree import Tree
from bandwood.compiled import with_fixed_types
from bandwood.policies.adaptive import belief as beliefs
from bandwood.policies.adaptive import saving, update
from bandwood.policies.adaptive.belief import Belief
from bandwood.policies.adaptive.choose import Desk, Offers, most_entries, new_desk, offer
from bandwood.policies.adaptive.model import SLOTS
from bandwood.policies.adaptive.temper import boldness
from bandwood.policies.menu import Menu

if TYPE_CHECKING:
    from bandwood.policies.adaptive.policy import Adaptive

FIRST_REFIT = 64
LONGEST_GAP = 131_072
LONGEST_REPLAY = 10_000
NEW_COLUMN_WAIT = 4096  # the most events that a new column of the context waits to be used
BLIND_EVENTS = 20  # while it has seen about this few, the policy mostly picks at random


@dataclass
class Schedule:
    """Event counts."""

    seed: int
    planned: int = FIRST_REFIT  # refits come at doubling counts
    due: int = FIRST_REFIT  # sooner if the context has gained columns
    erased: int = 0


class AdaptiveLearner:
    def __init__(self, belief: Belief, schedule: Schedule) -> None:
        self.schedule = schedule
        # Edits of the catalog replace arrays, but with others of the same types.
        self._offer_kernel, self._learn_kernel = with_fixed_types(offer), with_fixed_types(update.learn)
        self._hold(belief)

    @classmethod
    def start(cls, policy: "Adaptive", tree: Tree, seed: int) -> Self:
        return cls(beliefs.blank(policy, tree, seed), Schedule(int(seed)))

    @classmethod
    def restore(cls, policy: "Adaptive", tree: Tree, state: State) -> Self:
        return cls(saving.restore(policy, tree, state), Schedule(**state["schedule"]))

    def state(self) -> State:
        return saving.state(self.belief) | {"schedule": asdict(self.schedule)}

    def menu(self, contexts: Floats, allowed: Allowed) -> Menu:
        belief, (daring, bold) = self.belief, boldness(self._mind.temper, self.belief.model)
        starts, items, values = self._offer(contexts, allowed, NO_ITEMS, daring)
        log_weights, bold_log_weights, scores = values[:, : starts[-1]]
        spread = max(float(belief.policy.spread), 1 / (1 + belief.recent.end / BLIND_EVENTS) ** 2)
        return Menu(starts, items[: starts[-1]], log_weights, scores, spread, bold_log_weights, bold)

    def expect(self, contexts: Floats, items: Ints) -> Doubles:
        asked = np.ascontiguousarray(items, np.int32)
        scores: Doubles = self._offer(contexts, self._everything, asked, 0.0).values[2]
        return scores

    def explain(self, context: Floats, item: int) -> dict[str, float]:
        """The model's terms add up in log-odds, so its payoff is divided among them in proportion."""
        self.expect(context, np.array([item], np.int32))
        found = self._desk().appraisals[0]
        base = float(np.exp(-np.logaddexp(0, -found["every_item"])))
        terms = {"its clusters": found["clusters"], "its features": found["shared"], "itself": found["own"]}
        total = sum(terms.values())
        lifted = float(np.exp(-np.logaddexp(0, -found["every_item"] - total)))
        slope = (lifted - base) / total if abs(total) > 1e-6 else base * (1 - base)
        # Doubt raises a small expected payoff, and lowers a large one, for all terms alike.
        scale = found["modelled"] / max(lifted, 1e-300)
        parts = {"all items": scale * base} | {name: scale * slope * term for name, term in terms.items()}
        parts["similar contexts"] = found["score"] - found["modelled"]
        return {name: float(part) for name, part in parts.items()}

    def log_odds(self, context: Floats, items: Ints) -> tuple[Doubles, Doubles]:
        """The mean and variance of each item's log-odds in the top slot. `context` is one row."""
        contexts = np.repeat(np.atleast_2d(context), len(items), axis=0)
        means, variances, _ = self._offer(contexts, self._everything, np.asarray(items, np.int32), 0.0).values
        return means[: len(items)], variances[: len(items)]

    def learn(
        self, contexts: Floats, items: Ints, payoffs: Doubles, positions: Ints, offsets: Doubles | None = None
    ) -> None:
        """`offsets` are known terms of the events' log-odds."""
        belief, schedule = self.belief, self.schedule
        if contexts.shape[1] > len(belief.scaling.centre):
            schedule.due = min(schedule.due, belief.recent.end + self._new_column_wait())
        slots = np.minimum(positions, SLOTS - 1, dtype=np.int32)
        events = update.Events(np.ascontiguousarray(items, np.int32), slots, np.empty((len(items), 5)))
        events.outcomes[:, update.OFFSET] = 0 if offsets is None else offsets
        events.outcomes[:, update.PAYOFF] = payoffs
        self._learn_kernel(belief.tree, self._mind, self._lessons, belief.see(contexts), events, False)
        belief.recent.append(contexts, events)

    def follow(self, tree: Tree, changed: Ints) -> None:
        self._hold(beliefs.followed(self.belief, tree, changed))

    def forget(self, keep: int) -> None:
        before = self.belief.recent.end - keep
        if before > self.schedule.erased:
            self.schedule.erased = before
            self._hold(beliefs.without_contexts(self.belief, before))

    def until_refit(self) -> int:
        return max(self.schedule.due - self.belief.recent.end, 0)

    def refitted(self) -> Self:
        events, planned = self.belief.recent.end, self.schedule.planned
        rng = np.random.default_rng([self.schedule.seed, events])
        belief = beliefs.refitted(self.belief, events >= planned and self._can_replay(), rng)
        if events >= planned:
            planned = events + min(events, LONGEST_GAP)
        return type(self)(belief, replace(self.schedule, planned=planned, due=planned))

    def regrown(self, tree: Tree, moved: Ints) -> Self:
        return type(self)(
            beliefs.regrown(self.belief, tree, moved, self._can_replay()), replace(self.schedule)
        )

    def _can_replay(self) -> bool:
        return self.belief.recent.first == 0 and self.belief.recent.end <= LONGEST_REPLAY

    def _new_column_wait(self) -> int:
        return min(max(self.belief.recent.end, FIRST_REFIT), NEW_COLUMN_WAIT)

    def _hold(self, belief: Belief) -> None:
        self.belief, self._lessons, self._threads = belief, belief.lessons(), threading.local()
        self._mind, self._everything = belief.mind(), allow(belief.tree)

    def _desk(self) -> Desk:
        if not hasattr(self._threads, "desk"):
            self._threads.desk = new_desk(self._mind)
        desk: Desk = self._threads.desk
        return desk

    def _offer(self, contexts: Floats, allowed: Allowed, asked: Ints, daring: float) -> Offers:
        most = len(asked) or len(contexts) * most_entries(self._mind.temper)
        out = Offers(np.empty(len(contexts) + 1, np.int64), np.empty(most, np.int32), np.empty((3, most)))
        seen = self.belief.see(contexts)
        self._offer_kernel(self.belief.tree, allowed, self._mind, self._desk(), seen, asked, daring, out)
        return out
