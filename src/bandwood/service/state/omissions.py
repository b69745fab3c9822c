"""Which records do not count: those that were unlearned, and those of erased users."""

import math
from collections import defaultdict
from collections.abc import Iterable
from itertools import compress
from typing import NamedTuple

from msgspec.structs import astuple, replace

from bandwood.observations import Observations
from bandwood.recommender import events
from bandwood.service.stores import Store
from bandwood.service.stores.records import Blank, Record, Unlearned, UnlearningUndone


class _Rule(NamedTuple):
    """Covers the records of a period that come before the position `end`."""

    since: float
    until: float
    end: int


class Omissions:
    """Goes through the log once, in order."""

    def __init__(self, unlearned: Iterable[tuple[int, Unlearned]] = (), erased: dict[str, int] | None = None):
        self._rules: dict[str | None, list[_Rule]] = defaultdict(list)  # by user; None for everyone
        for position, record in unlearned:
            for user in record.users or (None,):
                self._rules[user].append(_Rule(record.since, record.until, position))
        for user, position in (erased or {}).items():
            self._rules[user].append(_Rule(-math.inf, math.inf, position))
        self.decisions: set[str] = set()  # those left out so far
        self.events = 0

    def without(self, position: int, record: Record) -> Record:
        """The record itself if all of it counts, and otherwise what is left."""
        if not self._rules:
            return record
        match record:
            case events.Decided() if self._covers(record.request.user, position, record.time):
                self.decisions.add(record.id)
            case events.Rewarded() | events.Finished() | events.Discarded() if (
                record.decision in self.decisions
            ):
                pass
            case events.Rewarded() if self._covers(None, position, record.time):
                pass
            case events.Finished() if record.rewards and self._covers(None, position, record.time):
                return replace(record, rewards=None)
            case events.Observed():
                return self._observed(position, record)
            case _:
                return record
        return Blank(record.time)

    def _observed(self, position: int, record: events.Observed) -> Record:
        kept = [not self._covers(user, position, record.time) for user in record.batch.user]
        if all(kept):
            return record
        self.events += kept.count(False)
        batch = Observations(*(list(compress(column, kept)) for column in astuple(record.batch)))
        return replace(record, batch=batch) if len(batch) else Blank(record.time)

    def _covers(self, user: str | None, position: int, time: float) -> bool:
        rules = self._rules.get(None, []) + self._rules.get(user, [])
        return any(position < end and since <= time <= until for since, until, end in rules)


def omissions_of(store: Store) -> Omissions:
    unlearned, undone = unlearned_in(store)
    in_force = [(position, record) for position, record in unlearned if position not in undone]
    return Omissions(in_force, erased_users(store, store.find(events.UserForgotten)))


def unlearned_in(store: Store) -> tuple[list[tuple[int, Unlearned]], set[int]]:
    """Every unlearning with its position, and the positions of those that were undone."""
    undone = {record.unlearning for _, record in store.find(UnlearningUndone)}
    return list(store.find(Unlearned)), undone


def erased_users(store: Store, erasures: Iterable[tuple[int, events.UserForgotten]]) -> dict[str, int]:
    """Each erased id, and each that was ever merged into one, with the position of its last erasure."""
    erased = {record.user: position for position, record in erasures}
    for position, merge in reversed(list(store.find(events.UsersMerged)) if erased else []):
        if position < erased.get(merge.new, 0):
            erased[merge.old] = max(erased.get(merge.old, 0), erased[merge.new])
    return erased
