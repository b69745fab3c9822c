"""What each part of the default policy is worth: the scores without it, as a Markdown table."""

import argparse
import contextlib
from functools import partial
from unittest.mock import patch

import numpy as np

from bandwood import Recommender
from bandwood.policies import Adaptive
from bandwood.policies.adaptive import fitting
from bandwood.policies.adaptive.exploration import bonus, tail
from bandwood.policies.adaptive.model import posterior
from benchmarks.arena import news, rough
from benchmarks.arena.peers import best_peer
from benchmarks.arena.run import Bandwood
from benchmarks.arena.worlds import WORLDS, parse_with_seeds

# The policy's settings, and a change to its code.
UNCHANGED = contextlib.nullcontext()
PARTS = {
    "nothing": ({}, UNCHANGED),
    "clusters": ({"tree": False}, UNCHANGED),
    "ball": ({"ball": False}, UNCHANGED),
    "shared": ({"shared": False}, UNCHANGED),
    "priors": ({"learn_priors": False}, UNCHANGED),
    "unusual": ({}, patch.object(posterior, "_unusualness", lambda *_: 1.0)),
    "rebalancing": ({}, patch.object(fitting, "rebalance", lambda *_: None)),
    "bonus": ({}, patch.object(bonus, "OPTIMISM", 0.0)),
    "tail": ({}, patch.object(tail, "BUDGET", 0.0)),
    "change": ({}, patch.object(fitting, "DRIFT", fitting.DRIFT._replace(leap=0.0))),
}


def scorer(name):
    """A function of a policy and a seed: an arena world's advantage, or a news or rough traffic score."""
    if name in news.BASE_LOGIT:
        return lambda policy, seed: news.play(partial(Recommender, policy=policy), name, seed)
    if name not in WORLDS:
        return lambda policy, seed: getattr(rough, name)(rough.Site(seed, policy=policy))
    world = WORLDS[name]()
    peer = best_peer(world)[1]
    return lambda policy, seed: world.advantage(world.play(Bandwood(world, seed, policy=policy), seed), peer)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("worlds", nargs="*", default=[*WORLDS, "news", "no_trouble", "real_change"])
    parser.add_argument("--without", nargs="+", choices=PARTS, default=list(PARTS))
    args, seeds = parse_with_seeds(parser)
    scorers = [scorer(name) for name in args.worlds]
    print("| Without |", " | ".join(args.worlds), "|\n" + "|---" * (len(scorers) + 1) + "|")
    for part in args.without:
        settings, change = PARTS[part]
        with change:
            means = [np.mean([score(Adaptive(**settings), seed) for seed in seeds]) for score in scorers]
        print(f"| {part} |", " | ".join(f"{mean:.2f}" for mean in means), "|", flush=True)
