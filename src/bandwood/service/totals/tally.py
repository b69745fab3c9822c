"""Totals for the dashboard. Like the model they follow from the log, so they cover every replica."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import repeat
from typing import Any, Self, cast

import numpy as np

from bandwood.arrays import Doubles, Flags, Ints, Memory, grown
from bandwood.catalog.tree import NO_NODE, ROOT
from bandwood.observations import Observations
from bandwood.observations.kinds import CART, PURCHASE, REFUND
from bandwood.recommender.clicks import Credit
from bandwood.recommender.events import Feedback, Finished, Rewarded
from bandwood.recommender.ledger import Listener
from bandwood.recommender.model import Model
from bandwood.recommender.open_decisions import OpenDecision
from bandwood.service.totals.experiments import Experiments
from bandwood.service.totals.timeline import Counts, Timeline
from bandwood.storage.schema import tally as stored

# Placements, and kinds of event, beyond this many are counted together.
MOST_NAMES, OTHER = 100, "(other)"
UNKNOWN_ITEMS_KEPT = 3
# Silence is suspect once this many rewards would usually have come. Chance does that once in 160,000 times.
SUSPECT_REWARDS = 12
# The columns of `Tally.items`, which are those of Counts from `shown` on.
SHOWN, PAYOFF, RATED, RATINGS, PURCHASES, REVENUE = range(6)


@dataclass
class Activity:
    """Whether a placement's lists still get rewards, and when it last showed each item. Stored by name."""

    lists: int = 0
    rewarded: int = 0
    since_reward: int = 0  # lists
    last_reward: float | None = None
    suspect_since: float | None = None
    last_shown: Doubles = field(default_factory=lambda: np.zeros(1))  # by leaf

    def note_list(self, time: float) -> None:
        self.lists += 1
        self.since_reward += 1
        # Before there is a history, one list in thirty is taken to be rewarded.
        usual_rate = (self.rewarded + 1) / (self.lists - self.since_reward + 30)
        if self.suspect_since is None and self.since_reward * usual_rate >= SUSPECT_REWARDS:
            self.suspect_since = time

    def note_reward(self, time: float, is_first_of_list: bool) -> None:
        self.rewarded += is_first_of_list
        self.last_reward, self.since_reward, self.suspect_since = time, 0, None

    def rewards_have_stopped(self, now: float, wait: float) -> bool:
        """Clicks trail their lists, so a burst of traffic gets a moment before it counts as silence."""
        return self.suspect_since is not None and now - self.suspect_since > min(wait, 120)


class Tally(Listener):
    """Listens to a recommender's ledger. Rewards and purchases count at the time of their list."""

    model: Model  # given by the replica

    def __init__(self) -> None:
        self.since: float | None = None  # the time of the first list or event
        self.first_list: float | None = None
        self.graded = False  # some reward has been neither 0 nor 1
        self.timeline, self.experiments = Timeline(), Experiments()
        self.placements: dict[str, Activity] = {}
        self.items: Doubles = np.zeros((1, 6))  # by leaf; the root has the items that have left the tree
        self.unknown_items: list[str] = []  # the latest

    @property
    def lists(self) -> int:
        return sum(activity.lists for activity in self.placements.values())

    def opened(self, decision: OpenDecision) -> None:
        self.since, self.first_list = self.since or decision.time, self.first_list or decision.time
        activity = self.placements[self._placement(decision.placement)]
        activity.note_list(decision.time)
        leaves = self._count_list(decision, 1)
        activity.last_shown = last_shown = grown(activity.last_shown, len(self.items))
        for leaf in leaves:
            last_shown[leaf] = decision.time

    def rewarded(self, before: OpenDecision, after: OpenDecision, time: float) -> None:
        self._count_rewards(after, before.rewards, after.rewards)
        is_first = all(reward is None for reward in before.rewards)
        self.placements[self._placement(after.placement)].note_reward(time, is_first)
        self.graded |= any(reward not in (None, 0, 1) for reward in after.rewards)

    def closed(self, decision: OpenDecision, learned: bool) -> None:
        if not learned:
            self._count_list(decision, -1)
            self._count_rewards(decision, decision.rewards, (None,) * len(decision.items))

    def late(self, event: Feedback) -> None:
        rewards = len(event.rewards or ()) if isinstance(event, Finished) else isinstance(event, Rewarded)
        for step in self.timeline.at(event.time):
            step.late += rewards

    def observed(self, batch: Observations, leaves: Ints, fresh: Flags, time: float) -> None:
        self.since = self.since or time
        unknown = np.flatnonzero(leaves == NO_NODE)
        latest = [batch.item[at][:100] for at in unknown[-UNKNOWN_ITEMS_KEPT:]]
        self.unknown_items = list(dict.fromkeys(latest + self.unknown_items))[:UNKNOWN_ITEMS_KEPT]
        known_kinds = self.timeline.all_time.events
        has_room = len(known_kinds.keys() | batch.kind) <= MOST_NAMES
        kinds = [kind if has_room or kind in known_kinds else OTHER for kind in batch.kind]
        for step in self.timeline.at(time):
            step.events.update(kinds)
            step.unknown += len(unknown)
        for at in np.flatnonzero(fresh).tolist() if self.experiments.all else ():
            if (user := batch.user[at]) is not None and batch.kind[at] in (PURCHASE, REFUND):
                sign, account = -1 if batch.kind[at] == REFUND else 1, self.model.behaviour.account(user)
                self.experiments.count_purchase(account, batch.time[at], sign, sign * (batch.value[at] or 0))

    def credited(self, credit: Credit) -> None:
        if credit.kind != CART:
            purchases, [leaf] = -1 if credit.kind == REFUND else 1, self._leaves((credit.item,))
            self.items[leaf, PURCHASES:] += purchases, credit.value
            for counts in self._counts(credit):
                counts.purchases += purchases
                counts.revenue += credit.value

    def merged(self, old: str, new: str) -> None:
        self.experiments.merge(old, new)

    def forgotten(self, user: str) -> None:
        self.experiments.forget(user)

    def expired(self, before: float) -> None:
        self.experiments.expire(before)

    def rewards_have_stopped(self, now: float, wait: float) -> bool:
        """In any placement."""
        return any(activity.rewards_have_stopped(now, wait) for activity in self.placements.values())

    def renumbered(self, moved: Ints) -> None:
        targets = np.maximum(moved, ROOT)
        items = np.zeros((targets.max() + 1, 6))
        np.add.at(items, targets, grown(self.items, len(moved))[: len(moved)])
        self.items = items
        for activity in self.placements.values():
            times, activity.last_shown = grown(activity.last_shown, len(moved)), np.zeros(len(items))
            activity.last_shown[targets] = times[: len(moved)]

    def _count_list(self, decision: OpenDecision, sign: int) -> list[int]:
        """Returns its leaves. Every request passes here, and for a few items loops are quicker than NumPy."""
        leaves, shown = self._leaves(decision.items), self.items.data
        for leaf in leaves:
            shown[leaf, SHOWN] += sign
        for counts in self._counts(decision):
            counts.lists += sign
            counts.shown += sign * len(leaves)
        if decision.trial:
            placement = self._placement(decision.placement)
            self.experiments.count_list(placement, decision.trial, decision.user, decision.time, sign)
        return leaves

    def _count_rewards(
        self, decision: OpenDecision, before: tuple[float | None, ...], after: tuple[float | None, ...]
    ) -> None:
        lowest, totals = self.model.settings.reward_range[0], self._counts(decision)
        for leaf, old, new in zip(self._leaves(decision.items), before, after, strict=True):
            if old != new:
                rated, ratings = (new is not None) - (old is not None), (new or 0) - (old or 0)
                payoff = ratings - rated * lowest
                self.items[leaf, PAYOFF:PURCHASES] += payoff, rated, ratings
                for counts in totals:
                    counts.payoff += payoff
                    counts.rated += rated
                    counts.ratings += ratings
        payoffs = _payoff(before, lowest), _payoff(after, lowest)
        for counts in totals:
            counts.rewarded += (payoffs[1] > 0) - (payoffs[0] > 0)
        if decision.trial:
            placement = self._placement(decision.placement)
            self.experiments.count_payoff(placement, decision.trial, decision.user, decision.time, payoffs)

    def _counts(self, origin: OpenDecision | Credit) -> list[Counts]:
        """Those that a list counts in, one for each length of step."""
        key = self._placement(origin.placement), origin.trial is not None and origin.trial.held
        return [step.counts[key] for step in self.timeline.at(origin.time)]

    def _placement(self, name: str) -> str:
        """The name that it is counted under."""
        if name not in self.placements:
            name = name if len(self.placements) < MOST_NAMES else OTHER
            self.placements.setdefault(name, Activity())
        return name

    def _leaves(self, items: tuple[str, ...]) -> list[int]:
        """Also makes room for them in `items`."""
        catalog = self.model.catalog
        self.items = grown(self.items, len(catalog.tree.kind))
        return list(map(catalog.leaf.get, items, repeat(ROOT)))

    @property
    def size(self) -> int:
        """The bytes of its arrays."""
        return self.items.nbytes + sum(each.last_shown.nbytes for each in self.placements.values())

    def frozen(self, memory: Memory) -> Callable[[], stored.StoredTally]:
        """A quick copy, and the slower step that makes a state of it."""
        placements = [
            {"name": name, **vars(each), "last_shown": memory.copy(each.last_shown)}
            for name, each in self.placements.items()
        ]
        experiments = self.experiments.frozen()
        state: Any = {
            "since": self.since,
            "first_list": self.first_list,
            "graded": self.graded,
            "timeline": self.timeline.state(),
            "placements": placements,
            "items": memory.copy(self.items),
            "unknown_items": list(self.unknown_items),
        }
        return lambda: state | {"experiments": experiments()}

    @classmethod
    def restore(cls, state: stored.StoredTally) -> Self:
        self = cls()
        self.since, self.first_list, self.graded = state["since"], state["first_list"], state["graded"]
        self.items, self.unknown_items = state["items"], state["unknown_items"]
        self.timeline = Timeline.restore(state["timeline"])
        self.experiments = Experiments.restore(state["experiments"])
        for each in cast(Any, state["placements"]):
            name = each.pop("name")
            self.placements[name] = Activity(**each)
        return self


def _payoff(rewards: tuple[float | None, ...], lowest: float) -> float:
    return sum(reward - lowest for reward in rewards if reward is not None)
