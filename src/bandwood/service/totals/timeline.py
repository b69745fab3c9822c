"""Counts by time, at several resolutions, of which the finer reach less far back."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

from msgspec import Struct
from msgspec.structs import astuple

from bandwood.storage.schema import tally as stored

STEP_SECONDS = (5, 60, 900, 43_200)
STEPS_KEPT = 120
ALL_TIME = 10**12  # a step so long that there is only one


class Counts(Struct, gc=False):
    """What became of some lists. A payoff is a reward less the bottom of the reward range."""

    lists: float = 0
    rewarded: float = 0  # lists with some payoff
    shown: float = 0  # items
    payoff: float = 0
    rated: float = 0  # items that were given a reward, even the lowest
    ratings: float = 0  # the sum of those rewards
    purchases: float = 0
    revenue: float = 0


@dataclass
class Step:
    """`counts` is by placement and by whether the lists were held out. The rest counts arrivals."""

    counts: defaultdict[tuple[str, bool], Counts] = field(default_factory=lambda: defaultdict(Counts))
    events: Counter[str] = field(default_factory=Counter)  # by kind
    unknown: int = 0  # events whose item is not in the catalog
    late: int = 0  # rewards


def total(steps: Iterable[Step], placement: str | None, *held: bool) -> Counts:
    """Of the groups in `held`, in one placement or all."""
    found = []
    for step in steps:
        keys = step.counts if placement is None else [(placement, False), (placement, True)]
        found += [astuple(step.counts[key]) for key in keys if key[1] in held and key in step.counts]
    return Counts(*map(sum, zip(*found, strict=True)))


class Timeline:
    def __init__(self) -> None:
        # By the seconds in a step, and then by the number of steps since 1970.
        self.steps: dict[int, dict[int, Step]] = {seconds: {} for seconds in (*STEP_SECONDS, ALL_TIME)}
        self._last: tuple[float | None, list[Step]] = None, []  # what `at` found, by the finest step

    @property
    def all_time(self) -> Step:
        return self.steps[ALL_TIME].get(0) or Step()

    def at(self, time: float) -> list[Step]:
        """The steps that hold this time."""
        if time // STEP_SECONDS[0] != self._last[0]:
            found = [_step(steps, int(time // seconds)) for seconds, steps in self.steps.items()]
            self._last = time // STEP_SECONDS[0], found
        return self._last[1]

    def latest(self, seconds: float, first: float, now: float) -> tuple[int, dict[int, Step]]:
        """The finest steps that cover the last so many seconds, back to the time `first` at most.

        Returns their length, and the steps by their start. One that began before the period is left out.
        """
        for length in STEP_SECONDS:
            start, last = max(int((now - seconds) // length) + 1, int(first // length)), int(now // length)
            if last - start < STEPS_KEPT:
                break
        numbers = range(min(max(start, last - STEPS_KEPT + 1), last), last + 1)
        return length, {number * length: self.steps[length].get(number) or Step() for number in numbers}

    def state(self) -> list[stored.StoredStep]:
        return [
            {
                "seconds": seconds,
                "number": number,
                "counts": [(*key, astuple(counts)) for key, counts in step.counts.items()],
                "events": dict(step.events),
                "unknown": step.unknown,
                "late": step.late,
            }
            for seconds, steps in self.steps.items()
            for number, step in steps.items()
        ]

    @classmethod
    def restore(cls, state: list[stored.StoredStep]) -> Self:
        self = cls()
        for each in state:
            step = Step(events=Counter(each["events"]), unknown=each["unknown"], late=each["late"])
            step.counts.update({(name, held): Counts(*counts) for name, held, counts in each["counts"]})
            self.steps[each["seconds"]][each["number"]] = step
        return self


def _step(steps: dict[int, Step], number: int) -> Step:
    """A new one that is already too old to keep is dropped at once."""
    if number in steps:
        return steps[number]
    step = steps[number] = Step()
    oldest = max(steps) - STEPS_KEPT
    for old in [old for old in steps if old <= oldest]:
        del steps[old]
    return step
