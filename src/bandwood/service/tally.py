"""Totals for the dashboard. Like the model they follow from the log, so they cover every replica."""

from collections.abc import Mapping
from itertools import repeat
from typing import Self

import msgspec
import numpy as np

from bandwood.arrays import Doubles, Ints, State, grown
from bandwood.catalog.tree import NO_NODE, ROOT
from bandwood.recommender.events import Trial
from bandwood.recommender.ledger import Listener
from bandwood.recommender.model import Model
from bandwood.recommender.open_decisions import OpenDecision
from bandwood.service.lift import Group

# The timelines' seconds per step, each a multiple of the first.
STEPS = (5, 60, 900, 43_200)
STEPS_KEPT = 120
# Silence is suspect once this many rewards would usually have come. Chance does that once in 160,000 times.
SUSPECT_REWARDS = 12


class Step(msgspec.Struct, array_like=True, gc=False):
    """The decisions made in one step of a timeline."""

    decisions: int = 0
    rewarded: int = 0
    held: int = 0
    held_rewarded: int = 0


class Totals(msgspec.Struct):
    since: float | None = None  # the time of the first decision
    decisions: int = 0
    rewarded: int = 0
    timelines: dict[int, dict[int, Step]] = msgspec.field(
        default_factory=lambda: {step: {} for step in STEPS}
    )
    trials: dict[str, tuple[Group, Group]] = {}  # by baseline: the model's decisions, and those held out
    last_reward: float | None = None
    since_reward: int = 0  # decisions
    suspect_since: float | None = None


class Tally(Listener):
    """A decision counts from when it is served, and its rewards count at the time of the decision.

    A payoff here is a reward less the bottom of the reward range.
    """

    model: Model

    def __init__(self, totals: Totals | None = None) -> None:
        self.totals = totals or Totals()
        self.shown: Doubles = np.zeros(1)  # by leaf
        self.payoff: Doubles = np.zeros(1)

    def opened(self, decision: OpenDecision) -> None:
        self._count(decision, 1)
        self.totals.since = self.totals.since or decision.time
        self.totals.since_reward += 1
        self._watch_for_silence(decision.time)

    def rewarded(self, before: OpenDecision, after: OpenDecision, time: float) -> None:
        self._count(before, -1)
        self._count(after, 1)
        self.totals.last_reward, self.totals.since_reward, self.totals.suspect_since = time, 0, None

    def closed(self, decision: OpenDecision, learned: bool) -> None:
        if not learned:
            self._count(decision, -1)

    def _count(self, decision: OpenDecision, sign: int) -> None:
        lowest = self.model.settings.reward_range[0]
        payoffs = [0.0 if reward is None else reward - lowest for reward in decision.rewards]
        self._count_decisions(sign, decision.time, decision.trial, sum(payoffs))
        self._count_items(
            list(decision.items), self.model.catalog.leaf, sign, [sign * each for each in payoffs]
        )

    def _count_decisions(self, count: int, time: float, trial: Trial | None, payoff: float) -> None:
        rewarded = count * (payoff > 0)
        self.totals.decisions += count
        self.totals.rewarded += rewarded
        for seconds, timeline in self.totals.timelines.items():
            number = int(time // seconds)
            if number not in timeline:
                for old in [old for old in timeline if old <= number - STEPS_KEPT]:
                    del timeline[old]
                timeline[number] = Step()
            step = timeline[number]
            step.decisions += count
            step.rewarded += rewarded
            if trial and trial.held:
                step.held += count
                step.held_rewarded += rewarded
        if trial:
            group = self.totals.trials.setdefault(trial.baseline, (Group(), Group()))[trial.held]
            group.add(count, 1 / (trial.share if trial.held else 1 - trial.share), payoff)

    def _count_items(
        self, items: list[str], leaf: Mapping[str, int], shown: float, payoffs: float | list[float]
    ) -> None:
        """Items that have since been removed are counted at the root, which nobody reads."""
        leaves = list(map(leaf.get, items, repeat(ROOT)))
        length = max(leaves, default=ROOT) + 1
        self.shown, self.payoff = grown(self.shown, length), grown(self.payoff, length)
        at = np.array(leaves, np.intp)
        np.add.at(self.shown, at, float(shown))
        np.add.at(self.payoff, at, payoffs)

    def _watch_for_silence(self, now: float) -> None:
        totals = self.totals
        # Before there is a history, one decision in thirty is taken to be rewarded.
        usual_rate = (totals.rewarded + 1) / (max(totals.decisions - totals.since_reward, 0) + 30)
        if totals.suspect_since is None and totals.since_reward * usual_rate >= SUSPECT_REWARDS:
            totals.suspect_since = now

    def rewards_have_stopped(self, now: float, wait: float) -> bool:
        """Clicks trail their decisions, so a burst of traffic gets a moment before it counts as silence."""
        return self.totals.suspect_since is not None and now - self.totals.suspect_since > min(wait, 120)

    def renumbered(self, moved: Ints) -> None:
        """Follow a rebuild of the tree."""
        kept = np.flatnonzero(moved[: len(self.shown)] != NO_NODE)
        self.shown = np.bincount(moved[kept], self.shown[kept]).astype(float)
        self.payoff = np.bincount(moved[kept], self.payoff[kept]).astype(float)

    def state(self) -> State:
        totals = msgspec.json.encode(self.totals).decode()
        return {"totals": totals, "shown": self.shown.copy(), "payoff": self.payoff.copy()}

    @classmethod
    def restore(cls, state: State) -> Self:
        tally = cls(msgspec.json.decode(state["totals"], type=Totals))
        tally.shown, tally.payoff = state["shown"], state["payoff"]
        return tally
