"""Settle requests against what the log already says about their decisions."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, TypeAlias, cast

import msgspec

from bandwood.errors import BandwoodError, UnknownDecision, brief
from bandwood.recommender.events import Decided, Discarded, Feedback, Finished, Rewarded
from bandwood.recommender.ledger import Ledger, Listener, check_shown
from bandwood.recommender.open_decisions import OpenDecision
from bandwood.recommender.request import Request
from bandwood.recommender.settings import Settings
from bandwood.service.records import Record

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


class Settlement(Listener):
    """A ledger of the few decisions that one batch is about. `added` is what the batch must append."""

    def __init__(self, history: Iterable[Record], settings: Settings, now: float = 0.0) -> None:
        self.added: list[Record] = []
        self._now, self._ledger = now, Ledger(settings)
        self._unrewarded = settings.reward_range[0] if settings.unrewarded == "lowest" else None
        self._ledger.listeners.append(self)
        self.standings: dict[str, Standing] = {}
        for record in history:
            self.follow(record)

    def follow(self, record: Record) -> None:
        """Feedback for a decision that is not here is passed over."""
        if isinstance(record, Decided):
            self.standings[record.id] = Standing(record)
            self._ledger.begin(record)
        elif isinstance(record, Rewarded | Finished | Discarded) and record.decision in self.standings:
            self._ledger.apply(record)

    def rewarded(self, before: OpenDecision, after: OpenDecision, time: float) -> None:
        pairs = zip(after.items, after.rewards, strict=True)
        self.standings[after.id].rewards = {item: reward for item, reward in pairs if reward is not None}

    def closed(self, decision: OpenDecision, learned: bool) -> None:
        self.standings[decision.id].state = "learned" if learned else "discarded"

    def add(self, record: Record) -> None:
        self.added.append(record)

    def find(self, decision_id: str) -> Standing:
        if decision_id not in self.standings:
            raise UnknownDecision(
                f"There is no decision {brief(decision_id)}; use the id that recommend returned."
            )
        return self.standings[decision_id]

    def serve(self, decision_id: str, request: Request, choice: Decided | Exception) -> Decided:
        """The stored answer if this is a retry, even one that could not be answered afresh."""
        if earlier := self.standings.get(decision_id):
            if _canonical(earlier.decided.request) != _canonical(request):
                raise IdInUse(f"The id {brief(decision_id)} was used for a different request; send a new id.")
            return earlier.decided
        if isinstance(choice, Exception):
            raise choice
        self.add(choice)
        self.follow(choice)
        return choice

    def reward(self, decision_id: str, item: str, value: float) -> Status:
        return self._settle(Rewarded(decision_id, item, value, self._now), [item])

    def finish(self, decision_id: str, rewards: dict[str, float]) -> Status:
        return self._settle(Finished(decision_id, rewards or None, self._now, self._unrewarded), rewards)

    def discard(self, decision_id: str) -> Status:
        return self._settle(Discarded(decision_id, self._now), [])

    def expire(self, decision_ids: Iterable[str]) -> None:
        """Finish decisions that had not ended before this batch."""
        for decision_id in decision_ids:
            if decision_id not in self.standings or self.standings[decision_id].state == "open":
                self.add(event := Finished(decision_id, None, self._now, self._unrewarded))
                self.follow(event)

    def _settle(self, event: Feedback, items: Iterable[str]) -> Status:
        check_shown(event.decision, self.find(event.decision).decided.items, items)  # even once it has closed
        status = self._ledger.apply(event)
        if status not in ("duplicate", "late"):
            self.add(event)
        return cast(Status, status)


def _canonical(request: Request) -> bytes:
    return msgspec.json.encode(request, order="sorted")
