"""A recommender's own settings, checked."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from bandwood.errors import BandwoodError, brief
from bandwood.recommender.inputs import as_float, whole_number

WAIT = 600.0
MAX_PENDING = 250_000


@dataclass
class Settings:
    seed: int
    reward_range: tuple[float, float]
    wait: float
    unrewarded: str
    per_cluster: int | None
    max_pending: int

    def __post_init__(self) -> None:
        self.seed = whole_number("seed", self.seed, 0)
        if self.seed >= 2**63:
            raise BandwoodError("the seed is too large; give one below 2**63")
        self.reward_range = _checked_range(self.reward_range)
        if not as_float(self.wait) >= 0:
            raise BandwoodError(f"wait is {brief(self.wait)}; give a number of seconds, 0 or more")
        self.wait = as_float(self.wait)
        if self.unrewarded not in ("lowest", "ignore"):
            raise BandwoodError(f'unrewarded is {brief(self.unrewarded)}; use "lowest" or "ignore"')
        if self.per_cluster is not None:
            self.per_cluster = whole_number("per_cluster", self.per_cluster, 1)
        self.max_pending = whole_number("max_pending", self.max_pending, 1)


def _checked_range(given: Any) -> tuple[float, float]:
    ends = [as_float(end) for end in given] if isinstance(given, Iterable) else []
    if len(ends) != 2 or not 0 < ends[1] - ends[0] < math.inf:
        raise BandwoodError(
            f"reward_range is {brief(given)}; give the lowest and highest reward, as in (0, 1)"
        )
    return ends[0], ends[1]
