"""The questions that the paper's experiment is asked, and the settings and published figures they need."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bandwood.arrays import Doubles
from bandwood.policies import CACF, DEFAULT_POLICY, OLCR, UCB1, Hybrid, LinUCB, Policy, as_policy
from bandwood.simulation.experiment import PaperExperiment, Regret
from bandwood.simulation.worlds import TreeWorld

# Table III of the paper, by the number of clusters: regret at T = 100,000, and OLCR's gain in percent.
PUBLISHED = {
    64: {"UCB1": 8387, "CACF": 3944, "Hybrid-ε": 3129, "OLCR": 1632},
    16: {"UCB1": 7422, "CACF": 6134, "Hybrid-ε": 4385, "OLCR": 1362},
}
PUBLISHED_GAIN = {64: {"UCB1": 81, "CACF": 59, "Hybrid-ε": 48}, 16: {"UCB1": 82, "CACF": 78, "Hybrid-ε": 69}}

# The winners of benchmarks/tune_paper.py, which plays other seeds than those reported.
TUNED: dict[int, dict[str, Policy]] = {
    64: {
        "UCB1": UCB1(depth=6, bonus=0.27),
        "CACF": CACF(depth=6, neighbours=4000, prior=0.5),
        "Hybrid-ε": Hybrid(depth=6, epsilon=0.012, radius=0.55, prior=2),
        "LinUCB": LinUCB(depth=6, alpha=0.6, ridge=0.3),
        "OLCR": OLCR(depth=6, alpha=0.82, beta=0.35, A=0.004),
    },
    16: {
        "UCB1": UCB1(depth=4, bonus=0.12),
        "CACF": CACF(depth=4, neighbours=1400, prior=2.5),
        "Hybrid-ε": Hybrid(depth=4, epsilon=0.05, radius=0.55, prior=2),
        "LinUCB": LinUCB(depth=4, alpha=0.3, ridge=0.3),
        "OLCR": OLCR(depth=4, alpha=0.76, beta=0.35, A=0.002),
    },
}
SWEPT_DEPTHS = range(1, TreeWorld.DEPTH + 1)
# The settings with the lowest exponent in Theorem 1's bound.
THEOREM = OLCR(depth=4, alpha=3 / (TreeWorld.WIDTH + 3), beta=2 / (TreeWorld.WIDTH + 3))
GROWTH_FACTOR = 10


class Regrets(NamedTuple):
    tuned: dict[int, dict[str, Regret]]  # laid out like TUNED
    default: Regret  # of the default policy, which is given no setting


def compare(experiment: PaperExperiment) -> Regrets:
    """Table III and Figure 3."""
    policies = [policy for by_name in TUNED.values() for policy in by_name.values()]
    default, *regrets = experiment.regrets([as_policy(DEFAULT_POLICY), *policies])
    tuned = {clusters: {name: regrets.pop(0) for name in by_name} for clusters, by_name in TUNED.items()}
    return Regrets(tuned, default)


def sweep_depth(experiment: PaperExperiment) -> dict[int, Regret]:
    """Section 2.2's trade-off: deeper clusters are more specific, and take longer to learn."""
    regrets = experiment.regrets([OLCR(depth=depth) for depth in SWEPT_DEPTHS])
    return dict(zip(SWEPT_DEPTHS, regrets, strict=True))


def follow_growth(experiment: PaperExperiment) -> Regret:
    """A longer run, with Theorem 1's settings."""
    return replace(experiment, rounds=GROWTH_FACTOR * experiment.rounds).regrets([THEOREM])[0]


def count_policies(*, sweep: bool, growth: bool) -> int:
    return 1 + sum(map(len, TUNED.values())) + sweep * len(SWEPT_DEPTHS) + growth


def gain(ours: Regret, theirs: Regret) -> Doubles:
    """For each seed, the share of their final regret that we avoid."""
    return 1 - ours.to_cluster[:, -1] / theirs.to_cluster[:, -1]


def growth_exponents(regret: Regret) -> Doubles:
    """For each seed, the slope of log regret against log T over the last nine tenths of the run."""
    late = regret.rounds * GROWTH_FACTOR >= regret.rounds[-1]
    return np.asarray(np.polyfit(np.log(regret.rounds[late]), np.log(regret.to_cluster[:, late].T), 1)[0])


def bound_exponent(alpha: float, beta: float, width: int) -> float:
    """The highest power of T in Theorem 1's bound."""
    return max(1 - (alpha - beta), 1 - beta / 2, (width - 1 + alpha) / width)
