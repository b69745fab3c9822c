"""The model's lift over a holdout, with an interval that stays valid however often someone looks at it.

A group's total is taken as a scaled Poisson count, whose scale is its variance over its mean. Given both
totals, the model's part of them is then binomial, and Wilson's interval for that part gives one for the
lift. In place of 1.96 stands the boundary of Robbins's normal mixture, which makes it a confidence sequence.
"""

import math
from typing import Literal, NamedTuple

import msgspec

# The chance of ever being wrong, shared among clicks, purchases and revenue.
ALPHA = 0.05 / 3
# The mixture's prior on the log of the ratio has a spread of 0.2. This changes the power, not the validity.
PRIOR_PRECISION = 25.0
# With fewer in a group, its variance is a guess.
FEWEST_VISITORS = 10


class Moments(NamedTuple):
    """Sums over independent sets of visitors, each of n visitors whose outcomes add up to y."""

    n: float
    y: float
    nn: float
    ny: float
    yy: float

    @property
    def mean(self) -> float:
        return self.y / self.n if self.n else 0.0

    @property
    def dispersion(self) -> float:
        """The variance of one visitor's outcome, over its mean."""
        squares = self.yy - 2 * self.mean * self.ny + self.mean * self.mean * self.nn
        return squares / self.y if self.y > 0 else 0.0

    def joined(self, other: "Moments") -> "Moments":
        return Moments(*(ours + theirs for ours, theirs in zip(self, other, strict=True)))


class Lift(msgspec.Struct):
    """The model's outcome per visitor over the holdout's, less 1. Null stands for no bound."""

    verdict: Literal["better", "worse", "too early"]
    value: float | None
    low: float
    high: float | None


def lift(model: Moments, holdout: Moments) -> Lift | None:
    """None while there is nothing to compare."""
    both = model.joined(holdout)
    # A small group that has not yet had its rare large order looks steadier than it is, so take the largest.
    scale = max(model.dispersion, holdout.dispersion, both.dispersion)
    if min(model.n, holdout.n) < FEWEST_VISITORS or not 1e-9 < scale < math.inf:
        return None
    count, even = both.y / scale, model.n / both.n
    low, high = _wilson(model.y / both.y, count, _boundary(count * even * (1 - even)))

    def lift_at(part: float) -> float | None:
        return part / (1 - part) * holdout.n / model.n - 1 if part < 1 - 1e-12 else None

    return Lift(
        verdict="better" if low > even else "worse" if high < even else "too early",
        value=lift_at(model.y / both.y),
        low=lift_at(low) or 0.0,
        high=lift_at(high),
    )


def _boundary(information: float) -> float:
    """How many standard errors an estimate strays with chance ALPHA, at any time at all."""
    ratio = information / PRIOR_PRECISION
    return math.sqrt((1 + 1 / ratio) * math.log((1 + ratio) / ALPHA**2))


def _wilson(part: float, count: float, z: float) -> tuple[float, float]:
    centre = part * count + z**2 / 2
    margin = z * math.sqrt(part * (1 - part) * count + z**2 / 4)
    return (centre - margin) / (count + z**2), (centre + margin) / (count + z**2)
