"""Puts payoffs on the scale of those that really come, so that the declared range does not matter."""

from typing import NamedTuple

from bandwood.arrays import Doubles

MOST_WEIGHT = 10.0  # in events like a click
TOLERANCE = 1.5  # a scale is kept until it is wrong by this factor


class PayoffScale(NamedTuple):
    """The model sees a payoff of `low` as 0, and one of `low + unit` as 1."""

    low: float = 0.0
    unit: float = 0.0  # 0 until something has paid
    weight: float = 1.0  # a graded payoff is less noisy than a click of the same mean, and counts for more

    def normalised(self, payoffs: Doubles) -> Doubles:
        return (payoffs - self.low) / (self.unit or 1.0)

    def restored(self, expected: Doubles) -> Doubles:
        return expected if self.unit in (0, 1) and not self.low else self.low + self.unit * expected


def fit_payoff_scale(payoffs: Doubles, old: PayoffScale, *, afresh: bool) -> PayoffScale:
    """Unless the model is to be learned `afresh`, the old scale stays while it is nearly right."""
    if not len(payoffs) or payoffs.min() == payoffs.max():
        return old
    low = float(payoffs.min() if afresh else min(payoffs.min(), old.low))
    paid = payoffs[payoffs > low] - low
    unit = float(min(paid.max(), MOST_WEIGHT * paid.mean()))
    if (
        not afresh
        and old.low - low < old.unit * (TOLERANCE - 1)
        and 1 / TOLERANCE < old.unit / unit < TOLERANCE
    ):
        low, unit = old.low, old.unit
    seen = ((payoffs - low) / unit).clip(0, 1)
    noise = seen.mean() * (1 - seen.mean())
    return PayoffScale(
        low, unit, round(float(noise / max(seen.var(), noise / MOST_WEIGHT, 1e-300)), 2) or 1.0
    )
