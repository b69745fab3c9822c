"""Choose the settings for `bandwood paper`, on other seeds than it reports.

For each policy and K, nine settings play seed 100, and the best two also play seeds 101 and 102.
"""

import argparse
import itertools
from dataclasses import replace

import numpy as np

from bandwood.policies import CACF, OLCR, UCB1, Hybrid, LinUCB
from bandwood.simulation.experiment import PaperExperiment


def grid(**values):
    return [dict(zip(values, chosen, strict=True)) for chosen in itertools.product(*values.values())]


GRIDS = {
    UCB1: grid(bonus=(0.05, 0.08, 0.12, 0.18, 0.27, 0.4, 0.6, 0.9, 2**0.5)),
    CACF: grid(neighbours=(500, 1400, 4000), prior=(0.1, 0.5, 2.5)),
    Hybrid: grid(epsilon=(0.003, 0.012, 0.05), radius=(0.4, 0.55, 0.75), prior=(2,)),
    LinUCB: grid(alpha=(0.3, 0.6, 1.2), ridge=(0.3, 1, 3)),
    OLCR: grid(alpha=(0.7, 0.76, 0.82), beta=(0.35,), A=(0.002, 0.004, 0.01)),
}


def final_regrets(experiment, policies):
    return np.array([regret.to_cluster[:, -1] for regret in experiment.regrets(policies)])


def tune(experiment, policies):
    first = final_regrets(replace(experiment, seeds=[100]), policies)
    for policy, (regret,) in zip(policies, first, strict=True):
        print(f"  {regret:6.0f} {policy}")
    leaders = first[:, 0].argsort()[:2]
    more = final_regrets(replace(experiment, seeds=[101, 102]), [policies[place] for place in leaders])
    means = np.hstack((first[leaders], more)).mean(axis=1)
    print(
        f"best {policies[leaders[means.argmin()]]}: {means.min():.0f}, against {means.max():.0f}", flush=True
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("policies", nargs="*", default=[kind.name for kind in GRIDS])
    parser.add_argument("--rounds", type=int, default=100_000)
    parser.add_argument("--jobs", type=int, default=-1)
    args = parser.parse_args()
    experiment = PaperExperiment(rounds=args.rounds, jobs=args.jobs)
    for (kind, tries), depth in itertools.product(GRIDS.items(), (6, 4)):
        if kind.name in args.policies:
            tune(experiment, [kind(depth=depth, **settings) for settings in tries])
