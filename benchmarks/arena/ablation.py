"""What each part of the default policy is worth: the scores without it, as a Markdown table."""

import argparse
import math
import os
import tempfile
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np

from bandwood import Recommender
from bandwood.policies import Adaptive
from bandwood.policies.adaptive import fitting, guard, outage
from bandwood.policies.adaptive.exploration import bonus, sampling, tail
from bandwood.policies.adaptive.model import posterior
from benchmarks.arena import news, rough, rougher
from benchmarks.arena.peers import best_peer
from benchmarks.arena.run import Bandwood
from benchmarks.arena.worlds import WORLDS, parse_with_seeds

SETTINGS = {"nothing": None, "clusters": "tree", "ball": "ball", "shared": "shared", "priors": "learn_priors"}
CONSTANTS = {
    "unusual": (posterior, {"UNUSUAL": 0.0}),
    "bonus": (bonus, {"OPTIMISM": 0.0}),
    "tail": (tail, {"BUDGET": 0.0}),
    "ties": (sampling, {"SOFTNESS": 0.0}),
    "drift": (fitting, {"DRIFT": fitting.DRIFT._replace(rate=0.0)}),
    "guard": (guard, {"ALARM": math.inf}),
    "outage": (outage, {"ALARM": math.inf, "FALL_ALARM": math.inf}),
}
TRIALS = {trial.__name__: trial for trial in [*rough.TRIALS, rougher.lossy_tracker]}


def scorer(name, policy):
    """A function of a seed: an arena world's advantage, or a news or rough traffic score."""
    if name in news.BASE_LOGIT:
        return partial(news.play, partial(Recommender, policy=policy), name)
    if name not in WORLDS:
        return lambda seed: TRIALS[name](rough.BatchedSite(seed, policy=policy))
    world = WORLDS[name]()
    peer = best_peer(world)[1]
    return lambda seed: world.advantage(world.play(Bandwood(world, seed, policy=policy), seed), peer)


def print_row(part, names, seeds):
    """Each cell is a mean and its standard error."""
    warnings.simplefilter("ignore")
    if part in CONSTANTS:
        module, values = CONSTANTS[part]
        vars(module).update(values)
    policy = Adaptive(**{SETTINGS[part]: False} if SETTINGS.get(part) else {})
    runs = np.array([list(map(scorer(name, policy), seeds)) for name in names])
    cells = (f"{row.mean():.3f} ± {row.std() / np.sqrt(len(row)):.3f}" for row in runs)
    print(f"| {part} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("worlds", nargs="*", default=[*WORLDS, "news", *TRIALS])
    parser.add_argument("--without", nargs="+", choices=SETTINGS | CONSTANTS, default=SETTINGS | CONSTANTS)
    args, seeds = parse_with_seeds(parser)
    print("| Without |", " | ".join(args.worlds), "|\n" + "|---" * (len(args.worlds) + 1) + "|", flush=True)
    for part in args.without:
        # Kernels are compiled with their constants, so each row needs its own process and cache.
        with tempfile.TemporaryDirectory() as cache, ProcessPoolExecutor(1, get_context("spawn")) as process:
            os.environ["NUMBA_CACHE_DIR"] = cache
            process.submit(print_row, part, args.worlds, seeds).result()
