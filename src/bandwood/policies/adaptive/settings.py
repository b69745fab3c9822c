"""What a user can set."""

import math
from dataclasses import dataclass
from numbers import Real

from bandwood.errors import BandwoodError


@dataclass(frozen=True, kw_only=True)
class AdaptiveSettings:
    spread: float = 0.0005
    half_life: float | None = None
    tree: bool = True
    ball: bool = True
    shared: bool = True
    learn_priors: bool = True

    def __post_init__(self) -> None:
        if not (isinstance(self.spread, Real) and 0 <= self.spread <= 1):
            raise BandwoodError(f"spread is {self.spread!r}; give a share from 0 to 1, such as 0.01")
        life = self.half_life
        if life is not None and not (isinstance(life, Real) and 1 <= life < math.inf):
            raise BandwoodError(f"half_life is {life!r}; give a number of events from 1 up, such as 50000")
        for switch in "tree", "ball", "shared", "learn_priors":
            if not isinstance(getattr(self, switch), bool):
                raise BandwoodError(f"{switch} is {getattr(self, switch)!r}; give true or false")
