"""Settle requests against what the log already says about their decisions."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, TypeAlias, cast

import msgspec

from bandwood.errors import BandwoodError, UnknownDecision, brief
from bandwood.recommender.events import Decided, Discarded, Feedback, Finished, Rewarded, UserForgotten
from bandwood.recommender.ledger import Ledger, Listener, check_shown
from bandwood.recommender.open_decisions import OpenDecision
from bandwood.recommender.request import Request
from bandwood.recommender.settings import Settings
from bandwood.service.stores import Store
from bandwood.service.stores.records import Record, Row, as_row, decision_of
from bandwood.service.writing.choosing import Ask

State: TypeAlias = Literal["open", "learned", "discarded"]
Status: TypeAlias = Literal["recorded", "learned", "discarded", "duplicate", "late"]


class IdInUse(BandwoodError):
    """A request repeats an earlier one's id, but is not the same."""


@dataclass
class Standing:
    """A decision and what has become of it."""

    decided: Decided
    rewards: dict[str, float] = field(default_factory=dict)
    state: State = "open"

    def add_rewards(self, rewards: dict[str, float]) -> None:
        self.rewards |= {item: max(value, self.rewards.get(item, value)) for item, value in rewards.items()}


class Settlement(Listener):
    """A ledger of the few decisions that one batch is about. `added` is what the batch must append."""

    def __init__(self, history: Iterable[Record], settings: Settings, now: float = 0.0) -> None:
        self.added: list[Row] = []
        self._now, self._settings = now, settings
        self._unrewarded = settings.reward_range[0] if settings.unrewarded == "lowest" else None
        self.standings: dict[str, Standing] = {}
        self._expired: set[str] = set()
        self._taken: set[str | None] = set()  # ids that have records, though perhaps no longer a decision
        for record in history:
            self._taken.add(decision_of(record))
            self.follow(record)

    @cached_property
    def _ledger(self) -> Ledger:
        """Most batches need none, and each leaves a cycle for the garbage collector."""
        ledger = Ledger(self._settings)
        ledger.listeners.append(self)
        return ledger

    def follow(self, record: Record) -> None:
        """Feedback for a decision that is not here is passed over."""
        if isinstance(record, Decided):
            self.standings[record.id] = Standing(record)
            self._ledger.begin(record)
        elif isinstance(record, Rewarded | Finished | Discarded) and record.decision in self.standings:
            self._ledger.apply(record)
            if isinstance(record, Finished) and record.earned:
                self.standings[record.decision].add_rewards(record.earned)

    def rewarded(self, before: OpenDecision, after: OpenDecision, time: float) -> None:
        self.standings[after.id].rewards = after.earned()

    def closed(self, decision: OpenDecision, learned: bool) -> None:
        self.standings[decision.id].state = "learned" if learned else "discarded"

    def add(self, *records: Record) -> int:
        """All or none. Returns how many rows the batch has up to the last of them."""
        self.added += [as_row(record) for record in records]
        return len(self.added)

    def find(self, decision_id: str) -> Standing:
        if decision_id not in self.standings:
            raise UnknownDecision(
                f"There is no decision {brief(decision_id)}; use the id that recommend returned."
            )
        return self.standings[decision_id]

    def serve(self, ask: Ask) -> Decided:
        """A retry gets the stored answer, even if it would now be refused."""
        earlier = self.standings.get(ask.id)
        if earlier and _canonical(earlier.decided.request) == _canonical(ask.request):
            return earlier.decided
        if earlier or ask.id in self._taken:
            raise IdInUse(f"The id {brief(ask.id)} was used for a different request; send a new id.")
        if isinstance(ask.choice, Exception):
            raise ask.choice
        self.add(ask.choice)
        if ask.may_be_retry:  # and so may come again in this batch
            self.follow(ask.choice)
        return ask.choice

    def reward(self, decision_id: str, item: str, value: float) -> Status:
        return self._settle(Rewarded(decision_id, item, value, self._now), [item])

    def finish(self, decision_id: str, rewards: dict[str, float], so_far: OpenDecision | None) -> Status:
        return self._settle(self._finished(decision_id, rewards, so_far), rewards)

    def discard(self, decision_id: str) -> Status:
        return self._settle(Discarded(decision_id, self._now), [])

    def expire(self, decisions: Iterable[OpenDecision]) -> None:
        """Finish decisions that had not ended before this batch."""
        for decision in decisions:
            standing = self.standings.get(decision.id)
            if decision.id not in self._expired and (standing is None or standing.state == "open"):
                self.add(event := self._finished(decision.id, {}, decision))
                self._expired.add(decision.id)
                if standing:
                    self.follow(event)

    def _finished(self, decision_id: str, rewards: dict[str, float], so_far: OpenDecision | None) -> Finished:
        earned = so_far.earned() if so_far and so_far.user is not None else None
        return Finished(decision_id, rewards or None, self._now, self._unrewarded, earned or None)

    def _settle(self, event: Feedback, items: Iterable[str]) -> Status:
        check_shown(event.decision, self.find(event.decision).decided.items, items)  # even once it has closed
        row, status = as_row(event), self._ledger.apply(event)
        # A late reward changes no model, but the dashboard counts it.
        if status != "duplicate" and (status != "late" or type(event) is Rewarded):
            self.added.append(row)
        return cast(Status, status)


def stored_history(store: Store, decision_id: str) -> list[Record]:
    """The records of a decision. An erased user's has none, even before the store has been swept."""
    history = store.about([decision_id])
    if history and isinstance(decided := history[0], Decided):
        for _, erasure in store.find(UserForgotten) if decided.request.user else ():
            if erasure.user == decided.request.user and erasure.time > decided.time:
                return []
    return history


def _canonical(request: Request) -> bytes:
    return msgspec.json.encode(request, order="sorted")
