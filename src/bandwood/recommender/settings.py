"""A recommender's own settings, checked."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from bandwood.errors import BandwoodError, brief
from bandwood.recommender.inputs import as_float, whole_number

WAIT = 600.0
WINDOW = 7 * 86_400.0
MAX_PENDING = 10_000_000
OBJECTIVES = ("clicks", "purchases", "revenue")


@dataclass
class Settings:
    seed: int
    reward_range: tuple[float, float]
    wait: float
    unrewarded: str
    per_cluster: int | None
    max_pending: int
    objective: str
    window: float
    paused: bool = False

    def __post_init__(self) -> None:
        self.seed = whole_number("seed", self.seed, 0)
        self.reward_range = _checked_range(self.reward_range)
        self.wait, self.window = _seconds("wait", self.wait), _seconds("window", self.window)
        if self.unrewarded not in ("lowest", "ignore"):
            raise BandwoodError(f'unrewarded is {brief(self.unrewarded)}; use "lowest" or "ignore"')
        if self.per_cluster is not None:
            self.per_cluster = whole_number("per_cluster", self.per_cluster, 1)
        self.max_pending = whole_number("max_pending", self.max_pending, 1)
        for name in ("seed", "per_cluster", "max_pending"):
            if (getattr(self, name) or 0) >= 2**63:  # it could not be saved
                raise BandwoodError(f"the {name} is too large; give one below 2**63")
        if self.objective not in OBJECTIVES:
            raise BandwoodError(f"objective is {brief(self.objective)}; use one of: {', '.join(OBJECTIVES)}")
        if not isinstance(self.paused, bool):
            raise BandwoodError(f"paused is {brief(self.paused)}; give True or False")

    @property
    def has_ratings(self) -> bool:
        """Whether a reward says how much an item pleased, and not whether it was taken, as behaviour does."""
        return self.unrewarded == "ignore"


def as_holdout(share: Any) -> float:
    if not 0 <= as_float(share) < 1:
        raise BandwoodError(f"the holdout is {brief(share)}; give a share below 1, such as 0.05")
    return as_float(share)


def _seconds(name: str, given: Any) -> float:
    if not as_float(given) >= 0:
        raise BandwoodError(f"{name} is {brief(given)}; give a number of seconds, 0 or more")
    return as_float(given)


def _checked_range(given: Any) -> tuple[float, float]:
    ends = [as_float(end) for end in given] if isinstance(given, Iterable) else []
    if len(ends) != 2 or not 0 < ends[1] - ends[0] < math.inf:
        raise BandwoodError(
            f"reward_range is {brief(given)}; give the lowest and highest reward, as in (0, 1)"
        )
    return ends[0], ends[1]
