"""One payoff against a Gaussian over its log-odds, by quadrature."""

import math

import numpy as np

from bandwood.compiled import inner_kernel, shared_kernel

GRID = np.linspace(-4.5, 4.5, 19)  # in standard deviations
DENSITY = np.exp(-(GRID**2) / 2) / np.exp(-(GRID**2) / 2).sum()
GRID_VARIANCE = float(DENSITY @ GRID**2)
SUREST = 1e-7  # no probability comes closer to 0 or 1


@inner_kernel
def bounded(probability: float) -> float:
    return min(max(probability, SUREST), 1 - SUREST)


@inner_kernel
def sigmoid(log_odds: float) -> float:
    return bounded(1 / (1 + math.exp(-log_odds)))


@inner_kernel
def logit(probability: float) -> float:
    return math.log(probability / (1 - probability))


@shared_kernel
def match_moments(mean: float, variance: float, payoff: float) -> tuple[float, float, float]:
    """The expected payoff, and the slope and curvature (negated) of this payoff's log evidence in `mean`.

    The likelihood of a payoff y at probability p is p^y (1 - p)^(1 - y), which also suits graded payoffs.
    """
    # The limits keep the odds on the grid from overflowing.
    deviation = math.sqrt(max(variance, SUREST))
    shrink = min(1.0, 40 / deviation)
    lowest = min(max(mean * shrink, -100.0), 100.0) + deviation * shrink * GRID[0]
    step = deviation * shrink * (GRID[1] - GRID[0])
    # Along an even grid the odds form a geometric series, which saves an exponential at each point.
    odds, odds_step = math.exp(lowest), math.exp(step)
    power, power_step = math.exp(payoff * lowest), math.exp(payoff * step)
    expected = evidence = first = second = 0.0
    for point in range(len(GRID)):
        miss = DENSITY[point] / (1 + odds)
        expected += miss * odds
        evidence += miss * power
        first += miss * power * GRID[point]
        second += miss * power * GRID[point] * GRID[point]
        odds, power = odds * odds_step, power * power_step
    shift = first / evidence
    narrowing = min(max(GRID_VARIANCE - second / evidence + shift * shift, 0.0), 0.95)
    return bounded(expected), shift / deviation, narrowing / (deviation * deviation)


@inner_kernel
def expected_payoff(mean: float, variance: float) -> float:
    return match_moments(mean, variance, 0.0)[0]


@inner_kernel
def weighted_moments(mean: float, variance: float, payoff: float, weight: float) -> tuple[float, float]:
    """The slope and curvature for a payoff that counts `weight` times. At most one counts in each step."""
    shift, left = 0.0, variance
    while weight > 0:
        _, slope, curvature = match_moments(mean + shift, left, payoff)
        step = min(weight, 1.0) * left
        shift, left, weight = shift + step * slope, left - step * left * curvature, weight - 1
    return shift / variance, (variance - left) / (variance * variance)
