"""What the visitors in and out of the holdout have done, in bounded memory and with no user's id.

A visitor's outcomes are added to one of a few buckets, picked by a hash. Buckets are independent as
visitors are, so their spread gives the variance. Of each visitor only the hash and the groups are kept.
"""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Self

import msgspec
import numpy as np

from bandwood.arrays import Doubles
from bandwood.recommender.events import Trial
from bandwood.service.totals.lift import Moments
from bandwood.storage.schema import tally as stored

BUCKETS = 256
VISITORS, PAYOFF, PURCHASES, REVENUE = range(4)
# Beyond this the longest absent are dropped, from both groups alike, and count as new if they return.
MOST_VISITORS = 500_000
# Purchases count until this long after an experiment's last list.
FOLLOW_UP_SECONDS = 7 * 86_400
_NO_LISTS = stored.AnonymousSums(lists=0, payoff=0.0, squares=0.0)


@dataclass
class Group:
    buckets: Doubles = field(default_factory=lambda: np.zeros((BUCKETS, 4)))
    # A list with no user stands for a visitor of its own, whose purchases cannot be known.
    anonymous: stored.AnonymousSums = field(default_factory=_NO_LISTS.copy)

    def moments(self, outcome: int) -> Moments:
        n, y = self.buckets[:, VISITORS], self.buckets[:, outcome]
        known = Moments(*map(float, (n.sum(), max(y.sum(), 0), n @ n, n @ y, y @ y)))
        if outcome != PAYOFF:
            return known
        lists, payoff = self.anonymous["lists"], max(self.anonymous["payoff"], 0)
        return known.joined(Moments(lists, payoff, lists, payoff, self.anonymous["squares"]))


@dataclass
class Experiment:
    """The model against one baseline, with one share held out. Without a placement it covers them all."""

    placement: str | None
    baseline: str
    share: float
    start: float
    end: float
    groups: tuple[Group, Group] = field(default_factory=lambda: (Group(), Group()))  # model, holdout


class Visitor(msgspec.Struct, gc=False):
    seen: float
    groups: int = 0  # two bits for each experiment: 1 in the model's group, 2 in the holdout

    def group_in(self, experiment: int) -> int:
        """0 for the model's, 1 for the holdout, and -1 for neither."""
        return (self.groups >> 2 * experiment & 3) - 1

    def join(self, experiment: int, group: int) -> bool:
        """A visitor stays in the first group, so that none is ever in both. Returns whether this is it."""
        is_first = self.group_in(experiment) < 0
        self.groups |= is_first << 2 * experiment + group
        return is_first


class Experiments:
    def __init__(self) -> None:
        self.all: list[Experiment] = []
        self._numbers: dict[tuple[str | None, str, float], int] = {}
        self._visitors: dict[int, Visitor] = {}  # by hash, the longest absent first

    def count_list(self, placement: str, trial: Trial, user: str | None, time: float, lists: int) -> None:
        """`lists` is -1 to take one back, which leaves a known visitor counted."""
        numbers = self._numbers_of(placement, trial, time)
        if user is None:
            for number in numbers:
                self.all[number].groups[trial.held].anonymous["lists"] += lists
        elif lists > 0:
            key = _hash(user)
            visitor = self._seen(key, time)
            for number in numbers:
                if visitor.join(number, trial.held):
                    self.all[number].groups[trial.held].buckets[key % BUCKETS, VISITORS] += 1

    def count_payoff(
        self, placement: str, trial: Trial, user: str | None, time: float, change: tuple[float, float]
    ) -> None:
        """`change` is a list's payoff before and after."""
        before, after = change
        for number in self._numbers_of(placement, trial, time):
            groups = self.all[number].groups
            if user is None:
                groups[trial.held].anonymous["payoff"] += after - before
                groups[trial.held].anonymous["squares"] += after * after - before * before
            else:
                key = _hash(user)
                joined = self._visitors[key].group_in(number) if key in self._visitors else -1
                groups[trial.held if joined < 0 else joined].buckets[key % BUCKETS, PAYOFF] += after - before

    def count_purchase(self, user: str, time: float, purchases: int, revenue: float) -> None:
        """Both figures are negative for a refund."""
        if (key := _hash(user)) not in self._visitors:
            return
        for number, group in self._groups_of(self._visitors[key]):
            experiment = self.all[number]
            if experiment.start <= time <= experiment.end + FOLLOW_UP_SECONDS:
                experiment.groups[group].buckets[key % BUCKETS, PURCHASES:] += purchases, revenue

    def merge(self, old: str, new: str) -> None:
        """An account takes the visit's groups where it has none, so that a purchase after a login counts."""
        if visitor := self._visitors.pop(_hash(old), None):
            account = self._seen(_hash(new), visitor.seen)
            for number, group in self._groups_of(visitor):
                account.join(number, group)

    def forget(self, user: str) -> None:
        self._visitors.pop(_hash(user), None)

    def expire(self, before: float) -> None:
        for key in [key for key, visitor in self._visitors.items() if visitor.seen < before]:
            del self._visitors[key]

    def _numbers_of(self, placement: str, trial: Trial, time: float) -> list[int]:
        numbers = []
        for scope in (placement, None):
            key = scope, trial.baseline, trial.share
            number = self._numbers.setdefault(key, len(self.all))
            if number == len(self.all):
                self.all.append(Experiment(*key, time, time))
            self.all[number].end = max(self.all[number].end, time)
            numbers.append(number)
        return numbers

    def _seen(self, key: int, time: float) -> Visitor:
        """Always a new record, since a copy of the state may share the old one."""
        old = self._visitors.pop(key, Visitor(time))
        self._visitors[key] = visitor = Visitor(max(old.seen, time), old.groups)
        if len(self._visitors) > MOST_VISITORS:
            for absent in list(islice(self._visitors, MOST_VISITORS // 50)):
                del self._visitors[absent]
        return visitor

    def _groups_of(self, visitor: Visitor) -> Iterator[tuple[int, int]]:
        for number in range(len(self.all)):
            if (group := visitor.group_in(number)) >= 0:
                yield number, group

    def frozen(self) -> Callable[[], stored.StoredExperiments]:
        """A quick copy, and the slower step that makes a state of it."""
        visitors, width = self._visitors.copy(), len(self.all) // 4 + 1
        experiments = [_stored(experiment) for experiment in self.all]
        buckets = np.array([[group.buckets for group in each.groups] for each in self.all])

        def finish() -> stored.StoredExperiments:
            # Generators, so that other threads get the GIL meanwhile.
            groups = b"".join(visitor.groups.to_bytes(width) for visitor in visitors.values())
            return {
                "experiments": experiments,
                "buckets": buckets,
                "visitor_hashes": np.fromiter((key for key in visitors), np.int64),
                "visitor_times": np.fromiter((visitor.seen for visitor in visitors.values()), float),
                "visitor_groups": np.frombuffer(groups, np.uint8).reshape(-1, width),
            }

        return finish

    @classmethod
    def restore(cls, state: stored.StoredExperiments) -> Self:
        self = cls()
        for each, buckets in zip(state["experiments"], state["buckets"], strict=True):
            key = each["placement"], each["baseline"], each["share"]
            model, holdout = map(Group, buckets.copy(), each["anonymous"])
            self._numbers[key] = len(self.all)
            self.all.append(Experiment(*key, each["start"], each["end"], (model, holdout)))
        visitors = map(Visitor, state["visitor_times"].tolist(), map(int.from_bytes, state["visitor_groups"]))
        self._visitors = dict(zip(state["visitor_hashes"].tolist(), visitors, strict=True))
        return self


def _stored(experiment: Experiment) -> stored.StoredExperiment:
    return {
        "placement": experiment.placement,
        "baseline": experiment.baseline,
        "share": experiment.share,
        "start": experiment.start,
        "end": experiment.end,
        "anonymous": [group.anonymous.copy() for group in experiment.groups],
    }


def _hash(user: str) -> int:
    digest = hashlib.blake2b(user.encode(), digest_size=8, person=b"experiments").digest()
    return int.from_bytes(digest, signed=True)
