"""The random part of a choice: near ties share the draws, and a few draws go to any item."""

from bandwood.arrays import Doubles, Floats
from bandwood.compiled import inner_kernel
from bandwood.policies.adaptive.model.algebra import dot

SOFTNESS = 0.02  # the share of its variance by which an item may trail the best and still be drawn
# Beyond a near tie, a log weight is this low and then falls by one for each TEMPERATURE of the gap.
NO_TIE, TEMPERATURE = 10.0, 0.02
BLIND_EVENTS = 20  # while it has seen about this few, the policy mostly picks at random


@inner_kernel
def maillard_weights(bounds: Doubles, variances: Doubles) -> None:
    """Replace upper bounds by log weights: about how likely each is to be the best (Bian and Jun 2022).

    Those with no chance of it go by their bounds, or a list's later slots would go to the least known items.
    """
    best = -1e300
    for bound in bounds:
        best = max(best, bound)
    for index in range(len(bounds)):
        gap = best - bounds[index]
        bounds[index] = -min(gap * gap / (2 * SOFTNESS * variances[index] + 1e-5), NO_TIE + gap / TEMPERATURE)


def blind_share(events: int) -> float:
    return 1 / (1 + events / BLIND_EVENTS) ** 2


@inner_kernel
def request_seed(clock: float, features: Floats) -> int:
    """It varies from request to request, yet is no random draw, so probabilities stay exact."""
    return int(clock * 7_919_003 + dot(features, features) * 1e8) & 0xFFFFFFF


@inner_kernel
def hashed_uniform(seed: int, number: int) -> float:
    """From 0 to 1."""
    mixed = (seed + number) * 0x9E3779B1 & 0xFFFFFFFF
    return ((mixed ^ mixed >> 15) * 0x2C1B3C6D >> 12 & 0xFFFF) / 0x10000
