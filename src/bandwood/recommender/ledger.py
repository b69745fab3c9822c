"""The life of a decision: it opens, takes rewards until its wait is over, and is then learned once.

A user's events reward the lists that showed the item, and later purchases are credited to them.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import Any

from msgspec.structs import replace

from bandwood.arrays import Flags, Ints
from bandwood.errors import BandwoodError, ItemNotShown, UnknownDecision, brief
from bandwood.observations import Observations
from bandwood.recommender.clicks import Click, Clicks, Credit, has_followed
from bandwood.recommender.decision_ids import DecisionIds
from bandwood.recommender.events import Decided, Discarded, Feedback, Finished, Rewarded
from bandwood.recommender.inputs import as_id, as_reward
from bandwood.recommender.open_decisions import OpenDecision, OpenDecisions
from bandwood.recommender.settings import Settings

REWARDING_KINDS = frozenset({"view", "click", "cart", "purchase"})
CREDITED_KINDS = frozenset({"cart", "purchase", "refund"})
CLICK = 1.0


class Listener:
    """Is told what happens to decisions and users. Users are named by their accounts."""

    def opened(self, decision: OpenDecision) -> None: ...

    def rewarded(self, before: OpenDecision, after: OpenDecision, time: float) -> None: ...

    def closed(self, decision: OpenDecision, learned: bool) -> None: ...

    def late(self, event: Feedback) -> None: ...

    def observed(self, batch: Observations, leaves: Ints, fresh: Flags, time: float) -> None:
        """Only here are users named as they were sent."""

    def credited(self, credit: Credit) -> None: ...

    def clicked(self, before: Click | None, after: Click) -> None:
        """A user's click is new, or has a new purchase or refund."""

    def merged(self, old: str, new: str) -> None: ...

    def forgotten(self, user: str) -> None: ...

    def expired(self, before: float) -> None: ...

    def renumbered(self, moved: Ints) -> None:
        """The tree was rebuilt."""


class Ledger:
    """It never reads a clock, and a call that raises has changed nothing."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.listeners: list[Listener] = []
        self.open, self.ids, self.clicks = OpenDecisions(), DecisionIds(), Clicks(self._clicked)
        self.downtime = 0.0  # seconds in which no feedback could be taken; they are not counted as waiting
        self.finished_early = 0  # decisions, because too many were open

    def knows(self, decision: str) -> bool:
        return decision in self.ids or self.open.get(decision) is not None

    def begin(self, event: Decided, context: bytes = b"", account: str | None = None) -> None:
        """Open a decision whose id is new."""
        decision = OpenDecision(
            id=event.id,
            time=event.time,
            waiting_since=event.time - self.downtime,
            context=context,
            items=tuple(event.items),
            rewards=(None,) * len(event.items),
            user=account or event.request.user,
            placement=event.request.placement,
            trial=event.trial,
            terms=event.terms,
        )
        self.open.add(decision)
        for listener in self.listeners:
            listener.opened(decision)

    def apply(self, event: Feedback) -> str:
        decision, rewards = self.check(event)
        if decision is None:
            for listener in self.listeners:
                listener.late(event)
            return "late"
        after = self._reward(decision, rewards, event.time) if rewards else decision
        if type(event) is Rewarded:
            return "duplicate" if after is decision else "recorded"
        self._close(after, learned=type(event) is Finished)
        return "learned" if type(event) is Finished else "discarded"

    def check(self, event: Feedback) -> tuple[OpenDecision | None, list[tuple[str, float]]]:
        """The decision that some feedback names, or None if that has closed, and the rewards in it."""
        if not isinstance(event.decision, str):
            raise UnknownDecision(f"a decision's id is text, not {brief(event.decision)}; pass decision.id")
        decision = self.open.get(event.decision)
        if decision is None and event.decision not in self.ids:
            raise UnknownDecision(
                f"decision {brief(event.decision)} is unknown; use an id that recommend gave"
            )
        rewards = [
            (as_id(item), as_reward(value, self.settings.reward_range)) for item, value in _pairs(event)
        ]
        if decision is not None and rewards:
            check_shown(decision.id, decision.items, (item for item, _ in rewards))
        return decision, rewards

    def is_about(self, user: str) -> bool:
        """Whether an event of this user could reward or credit anything."""
        return self.clicks.has_any(user) or self.open.has_any(user)

    def attribute(self, user: str, item: str, kind: str, time: float, value: float) -> None:
        """Join one new event of a user to the lists that showed the item."""
        (low, high), window = self.settings.reward_range, self.settings.window
        if kind in REWARDING_KINDS:
            for decision in self._latest_showing(user, item, time):
                if low < min(CLICK, high):  # on a scale of stars, a click is no rating
                    self._reward(decision, [(item, min(CLICK, high))], time)
                else:
                    self._note_click(decision, item)
        if kind in CREDITED_KINDS and (credit := self.clicks.credit(user, item, kind, time, value, window)):
            for listener in self.listeners:
                listener.credited(credit)

    def merge(self, old: str, new: str) -> None:
        for decision in self.open.of_user(old):
            self.open.replace(replace(decision, user=new))
        self.clicks.merge(old, new)
        for listener in self.listeners:
            listener.merged(old, new)

    def forget(self, user: str) -> None:
        for decision in self.open.of_user(user):
            self._close(decision, learned=False)
        self.clicks.forget(user)
        for listener in self.listeners:
            listener.forgotten(user)

    def expire(self, before: float) -> None:
        self.clicks.expire(before)
        for listener in self.listeners:
            listener.expired(before)

    def deadline(self, decision: OpenDecision) -> float:
        return decision.waiting_since + self.downtime + self.settings.wait

    def next_deadline(self) -> float:
        oldest = self.open.oldest()
        return math.inf if oldest is None else self.deadline(oldest)

    def overdue(self, now: float, limit: int | None = None) -> list[OpenDecision]:
        """The decisions to finish, oldest first: those whose wait is over, and any past `max_pending`."""
        found: list[OpenDecision] = []
        excess = len(self.open) - self.settings.max_pending
        for decision in islice(self.open, limit):
            if self.deadline(decision) > now and len(found) >= excess:
                break
            found.append(decision)
        return found

    def postpone(self, seconds: float) -> None:
        """Give every open decision this much longer, to make up for time spent stopped."""
        self.downtime += max(seconds, 0.0)

    def _latest_showing(self, user: str, item: str, time: float) -> list[OpenDecision]:
        latest = {
            decision.placement: decision
            for decision in self.open.of_user(user)
            if item in decision.items
            and has_followed(time, decision.time)
            and time <= self.deadline(decision)
        }
        return sorted(latest.values(), key=lambda decision: decision.time)

    def _reward(self, before: OpenDecision, rewards: list[tuple[str, float]], time: float) -> OpenDecision:
        """The highest reward for each item counts. Returns `before` itself if none is news."""
        highest = list(before.rewards)
        for item, value in rewards:
            slot = before.items.index(item)
            highest[slot] = value if (earlier := highest[slot]) is None else max(earlier, value)
            if value > self.settings.reward_range[0]:
                self._note_click(before, item)
        if tuple(highest) == before.rewards:
            return before
        after = replace(before, rewards=tuple(highest))
        self.open.replace(after)
        for listener in self.listeners:
            listener.rewarded(before, after, time)
        return after

    def _note_click(self, decision: OpenDecision, item: str) -> None:
        if decision.user is not None:
            self.clicks.add(
                Click(decision.user, item, decision.id, decision.time, decision.placement, decision.trial)
            )

    def _close(self, decision: OpenDecision, *, learned: bool) -> None:
        self.open.remove(decision.id)
        self.ids.close(decision.id)
        for listener in self.listeners:
            listener.closed(decision, learned)

    def _clicked(self, before: Click | None, after: Click) -> None:
        for listener in self.listeners:
            listener.clicked(before, after)


def check_shown(decision: str, shown: Sequence[str], items: Iterable[str]) -> None:
    for item in items:
        if item not in shown:
            raise ItemNotShown(
                f"item {brief(item)} was not shown in decision {brief(decision)}; name one of its items"
            )


def _pairs(event: Feedback) -> Iterable[tuple[Any, Any]]:
    if isinstance(event, Rewarded):
        return [(event.item, event.value)]
    if isinstance(event, Discarded) or event.rewards is None:
        return ()
    if type(event.rewards) is not dict and not isinstance(event.rewards, Mapping):
        raise BandwoodError(f"rewards is {brief(event.rewards)}; give a dict of items and their rewards")
    return event.rewards.items()
