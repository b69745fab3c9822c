"""Settle requests against what the log already says about their decisions."""

import math
from collections.abc import Iterable
from typing import Literal, TypeAlias

import msgspec

from bandwood.errors import BandwoodError, ItemNotShown, UnknownDecision, brief
from bandwood.service.records import Discarded, Finished, Record, Request, Rewarded, Served, Standing

State: TypeAlias = Literal["open", "learned", "discarded"]
Status: TypeAlias = Literal["recorded", "learned", "discarded", "duplicate", "late"]


class IdInUse(BandwoodError):
    """A request repeats an earlier one's id, but is not the same."""


class Decision(msgspec.Struct, gc=False):
    """A decision and what has become of it."""

    served: Served
    rewards: dict[str, float] = {}
    state: State = "open"

    def standing(self) -> Standing:
        return Standing(self.served.time, self.served.items, dict(self.rewards), self.served.trial)

    def higher(self, rewards: dict[str, float]) -> dict[str, float]:
        """Those of the rewards that are news."""
        for item in rewards:
            if item not in self.served.items:
                raise ItemNotShown(
                    f"Item {brief(item)} was not in decision {brief(self.served.decision)}; "
                    "name one of its items."
                )
        return {item: value for item, value in rewards.items() if value > self.rewards.get(item, -math.inf)}


def follow(decisions: dict[str, Decision], record: Record) -> None:
    """Bring `decisions` up to date with one record. Feedback for one that is not there is passed over."""
    if isinstance(record, Served):
        decisions[record.decision] = Decision(record)
    elif isinstance(record, Rewarded | Finished | Discarded) and (decision := decisions.get(record.decision)):
        if isinstance(record, Rewarded):
            decision.rewards[record.item] = record.value
        elif isinstance(record, Finished):
            decision.rewards |= record.rewards
            decision.state = "learned"
        else:
            decision.state = "discarded"


class Ledger:
    """One batch's view of the log, taken while no other replica can write. `added` is what it must append."""

    def __init__(self, history: Iterable[Record], now: float = 0.0, unrewarded: float | None = 0.0) -> None:
        self.added: list[Record] = []
        self._now, self._unrewarded = now, unrewarded
        self._decisions: dict[str, Decision] = {}
        for record in history:
            follow(self._decisions, record)

    def add(self, record: Record) -> None:
        self.added.append(record)
        follow(self._decisions, record)

    def find(self, decision_id: str) -> Decision:
        if decision_id not in self._decisions:
            raise UnknownDecision(
                f"There is no decision {brief(decision_id)}; use the id that recommend returned."
            )
        return self._decisions[decision_id]

    def serve(self, decision_id: str, request: Request, choice: Served | Exception) -> Served:
        """The stored answer if this is a retry, even one that could not be answered afresh."""
        if earlier := self._decisions.get(decision_id):
            if _canonical(earlier.served.request) != _canonical(request):
                raise IdInUse(f"The id {brief(decision_id)} was used for a different request; send a new id.")
            return earlier.served
        if isinstance(choice, Exception):
            raise choice
        self.add(choice)
        return choice

    def reward(self, decision_id: str, item: str, value: float) -> Status:
        decision = self.find(decision_id)
        is_news = decision.higher({item: value})
        if decision.state != "open":
            return "late"
        if not is_news:
            return "duplicate"
        self.add(Rewarded(self._now, decision_id, item, value, decision.standing()))
        return "recorded"

    def finish(self, decision_id: str, rewards: dict[str, float]) -> Status:
        decision = self.find(decision_id)
        news = decision.higher(rewards)
        if decision.state != "open":
            return "late"
        self.add(
            Finished(self._now, decision_id, self._unrewarded, news, decision.standing() if news else None)
        )
        return "learned"

    def discard(self, decision_id: str) -> Status:
        decision = self.find(decision_id)
        if decision.state != "open":
            return "late"
        self.add(Discarded(self._now, decision_id, decision.standing()))
        return "discarded"

    def expire(self, decision_ids: Iterable[str]) -> None:
        """Finish decisions that had not ended before this batch."""
        for decision_id in decision_ids:
            if decision_id not in self._decisions or self._decisions[decision_id].state == "open":
                self.add(Finished(self._now, decision_id, self._unrewarded))


def _canonical(request: Request) -> bytes:
    return msgspec.json.encode(request, order="sorted")
