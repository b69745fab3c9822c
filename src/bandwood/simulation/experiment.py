"""The paper's experiment: regret on a TreeWorld, with a world of its own for each seed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed
from scipy.special import stdtrit

from bandwood.arrays import Doubles, Longs
from bandwood.policies import Policy
from bandwood.recommender import Recommender
from bandwood.simulation.runner import play
from bandwood.simulation.worlds import TreeWorld, best_cluster

CHECKPOINTS = 100


class Regret(NamedTuple):
    """One policy's regret so far at each checkpoint, as arrays of (seeds, checkpoints)."""

    rounds: Longs  # the checkpoints
    to_cluster: Doubles  # against the best cluster at the policy's depth: the paper's R(T)
    to_item: Doubles  # against the best item


def mean_and_margin(by_seed: Doubles) -> tuple[Doubles, Doubles]:
    """A mean over seeds, and the half-width of its 95% interval."""
    seeds = len(by_seed)
    return by_seed.mean(axis=0), stdtrit(seeds - 1, 0.975) * by_seed.std(axis=0, ddof=1) / seeds**0.5


@dataclass(frozen=True, kw_only=True)
class PaperExperiment:
    seeds: Sequence[int] = range(1, 6)
    rounds: int = 100_000
    batch: int = 20
    jobs: int = -1  # processes, as joblib counts them
    advance: Callable[[int], None] = lambda runs: None  # told of each finished run

    def regrets(self, policies: Sequence[Policy]) -> list[Regret]:
        checkpoints = np.unique(-(-np.arange(1, CHECKPOINTS + 1) * self.rounds // CHECKPOINTS))
        for policy in policies:  # compile here, not once in every process
            _run(policy, 0, np.array([200]), 50)
        tasks = (
            delayed(_run)(policy, seed, checkpoints, self.batch) for policy in policies for seed in self.seeds
        )
        runs = []
        for run in Parallel(self.jobs, return_as="generator")(tasks):
            runs.append(run)
            self.advance(1)
        by_policy = np.reshape(runs, (len(policies), len(self.seeds), 2, -1))
        return [Regret(checkpoints, regrets[:, 0], regrets[:, 1]) for regrets in by_policy]


def _run(policy: Policy, seed: int, checkpoints: Longs, batch: int) -> Doubles:
    world, depth = TreeWorld(seed), getattr(policy, "depth", None)
    recommender = Recommender(world.items, policy=policy, seed=seed)
    depths = TreeWorld.DEPTH if depth is None else depth, TreeWorld.DEPTH
    regrets = [
        [best_cluster(means, depth) - earned[0] for depth in depths]
        for means, earned in play(world, [recommender], rounds=checkpoints[-1], batch=batch, seed=seed)
    ]
    return np.asarray(np.concatenate(regrets, axis=1).cumsum(axis=1)[:, checkpoints - 1])
