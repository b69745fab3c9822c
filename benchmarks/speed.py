"""The default policy's speed beside its peers', each measured in this one run by the wall clock.

Needs the `peers` extra. Unless a row says otherwise, a model has learned 100,000 of its own choices.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import polars as pl

from bandwood import Recommender

BATCH = 50
CONTEXT_SIZE = 8
EVENTS = 100_000


class World:
    """Items in aisles, and visitors whose taste is linear in their context. Click rates are a few percent."""

    def __init__(self, items, size=12, seed=0):
        self.rng = rng = np.random.default_rng(seed)
        aisles = rng.normal(size=(max(items // 20, 2), size)).astype(np.float32)
        self.features = aisles[rng.integers(len(aisles), size=items)]
        self.features += 0.5 * rng.standard_normal((items, size), np.float32)
        self.taste = 0.7 * rng.normal(size=(CONTEXT_SIZE, size)) / np.sqrt(CONTEXT_SIZE * size)
        self.quality = rng.normal(-4, 0.4, items)

    def catalog(self):
        return pl.DataFrame({"id": np.arange(len(self.features)), "embedding": self.features})

    def visitors(self, count):
        return self.rng.normal(size=(count, CONTEXT_SIZE))

    def clicks(self, contexts, items):
        log_odds = self.quality[items] + ((contexts @ self.taste) * self.features[items]).sum(axis=1)
        return (self.rng.random(len(items)) < 1 / (1 + np.exp(-log_odds))).astype(float)

    def play(self, learner, rounds, batch=BATCH):
        """Microseconds a round, leaving out the world's own time."""
        spent = 0.0
        for _ in range(rounds // batch):
            contexts, start = self.visitors(batch), time.perf_counter()
            items = learner.choose(contexts)
            spent += time.perf_counter() - start
            clicks, start = self.clicks(contexts, items), time.perf_counter()
            learner.learn(contexts, items, clicks)
            spent += time.perf_counter() - start
        return spent / rounds * 1e6


class Ours:
    def __init__(self, world):
        self.shop = Recommender(world.catalog(), seed=0)

    def choose(self, contexts):
        self.shown = self.shop.recommend_many(contexts).items[:, 0]
        return self.shown.astype(int)

    def learn(self, contexts, items, clicks):
        self.shop.learn(contexts, self.shown, clicks)


class VowpalWabbit:
    """At its best: items are parsed once, and it learns from the shown item alone."""

    def __init__(self, world):
        import vowpalwabbit as vw

        model = self.model = vw.Workspace("--cb_explore_adf -q UA -b 22 --quiet --epsilon 0.05 -l 0.1")
        self.parse = lambda line: vw.Example(model, line, labelType=vw.LabelType.CONTEXTUAL_BANDIT)
        self.lines = [f"|A id{item} {self.text(row)}" for item, row in enumerate(world.features)]
        self.items, self.rng = list(map(self.parse, self.lines)), np.random.default_rng(0)

    @staticmethod
    def text(row):
        return " ".join(f"f{index}:{value:.4f}" for index, value in enumerate(row))

    def choose(self, contexts):
        self.shared = [self.parse(f"shared |U one {self.text(row)}") for row in contexts]
        totals = np.cumsum([self.model.predict([shared, *self.items]) for shared in self.shared], axis=1)
        return (totals < self.rng.random((len(totals), 1)) * totals[:, -1:]).sum(axis=1)

    def learn(self, contexts, items, clicks):
        for shared, item, click in zip(self.shared, items, clicks, strict=True):
            self.model.learn([shared, self.parse(f"0:{-click}:1 {self.lines[item]}")])


def bayesian_bandits(world):
    """One linear model on context x item features, shared by all arms. Returns a call that picks an item."""
    from bayesianbandits import (
        Arm,
        FunctionArmFeaturizer,
        LipschitzContextualAgent,
        NormalRegressor,
        ThompsonSampling,
    )

    def crossed(contexts, items):
        return np.einsum("cd,im->cdmi", contexts, world.features[items]).reshape(
            len(contexts), -1, len(items)
        )

    arms = [Arm(item) for item in range(len(world.features))]
    learner = NormalRegressor(alpha=1, beta=1)
    agent = LipschitzContextualAgent(arms, ThompsonSampling(), FunctionArmFeaturizer(crossed), learner)
    context = world.visitors(1)
    agent.pull(context)
    agent.update(context, np.ones(1))
    return lambda: agent.pull(context)


def microseconds(call, seconds=1.0):
    """The median of five runs."""
    call()
    runs = []
    for _ in range(5):
        start, calls = time.perf_counter(), 0
        while (spent := time.perf_counter() - start) < seconds / 5:
            call()
            calls += 1
        runs.append(spent / calls * 1e6)
    return float(np.median(runs))


def taught(world, events=EVENTS, batch=1000):
    """A recommender that has learned from named fields, and an endless supply of such contexts."""
    shop, names = Recommender(world.catalog(), seed=0), [f"x{n}" for n in range(CONTEXT_SIZE)]
    for _ in range(events // batch):
        contexts = world.visitors(batch)
        frame = pl.DataFrame(contexts, schema=names, orient="row")
        shown = shop.recommend_many(frame).items[:, 0]
        shop.learn(frame, shown, world.clicks(contexts, shown.astype(int)))
    return shop, cycle(pl.DataFrame(world.visitors(5000), schema=names, orient="row").to_dicts())


def latency(shop, contexts, k=1, **filters):
    return microseconds(lambda: shop.recommend(next(contexts), k, **filters))


def row(work, ours, against="", ratio=""):
    print(f"| {work} | {ours} | {against} | {ratio} |", flush=True)


def rounds():
    for items in 7, 64, 2000:
        world = World(items)
        ours = world.play(Ours(world), EVENTS)
        theirs = world.play(VowpalWabbit(world), max(2_000_000 // items // 20, 2000))
        work = f"A round (choose, learn, refit), {items:,} items"
        row(work, f"{ours:.1f} µs", f"Vowpal Wabbit {theirs:,.0f} µs", f"{theirs / ours:.1f}× faster")


def calls():
    world = World(20_000)
    shop, contexts = taught(world)
    peer, context = VowpalWabbit(world), world.visitors(1)
    peers = (
        ("Vowpal Wabbit", lambda: peer.choose(context)),
        ("bayesianbandits", bayesian_bandits(world)),
    )
    for name, call in peers:
        # In turns, since a shared machine's speed drifts.
        ours, theirs = np.median([(latency(shop, contexts), microseconds(call)) for _ in range(3)], axis=0)
        work = "`recommend(dict)`, 20,000 items"
        row(work, f"{ours:.0f} µs", f"{name} {theirs:,.0f} µs", f"{theirs / ours:.0f}× faster")
    seen = list(shop.recommend(next(contexts), 100).items)
    longer = latency(shop, contexts, 5, exclude=seen)
    row(
        "k=5 with 100 exclusions",
        f"{longer:.0f} µs",
        f"k=1 {ours:.0f} µs",
        f"{longer / ours:.1f}×",
    )
    frame, took = pl.DataFrame([next(contexts) for _ in range(20_000)]), {}
    for threads in 1, 2:
        shop.configure(threads=threads)
        took[threads] = microseconds(lambda: shop.recommend_many(frame), 2) / len(frame)
    work, ratio = "`recommend_many` a row, two cores", f"{took[1] / took[2]:.2f}× faster"
    row(work, f"{took[2]:.1f} µs", f"one core {took[1]:.1f} µs", ratio)


def large_model(items, events):
    """Run in a process of its own, so that the peak of memory is this model's."""
    warnings.simplefilter("ignore")
    world, start = World(items, 32), time.perf_counter()
    Recommender(world.catalog(), seed=0)
    built = time.perf_counter() - start
    shop, contexts = taught(world, events)
    return built, latency(shop, contexts), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def catalog_size():
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        (_, small, _), (built, large, memory) = pool.map(large_model, (10_000, 1_000_000), (1_000_000,) * 2)
    against = f"10,000 items {small:.0f} µs"
    row(
        "`recommend`, 1,000,000 items and events",
        f"{large:.0f} µs",
        against,
        f"{large / small:.2f}×",
    )
    row("Build from 1,000,000 embeddings of 32 numbers", f"{built:.1f} s")
    row("Peak memory, 1,000,000 items and events", f"{memory:.2f} GB")


def history_size():
    young, old = (latency(*taught(World(20_000), events)) for events in (EVENTS, 10_000_000))
    against = f"100,000 events {young:.0f} µs"
    row("`recommend` after 10,000,000 events", f"{old:.0f} µs", against, f"{old / young:.2f}×")


def command_seconds(*arguments, **environment):
    start = time.perf_counter()
    command = [sys.executable, "-m", "bandwood", *map(str, arguments)]
    subprocess.run(command, check=True, capture_output=True, env=os.environ | environment)
    return time.perf_counter() - start


def commands():
    shop, contexts = taught(World(100_000))
    with tempfile.TemporaryDirectory() as folder:
        shop.save(model := Path(folder, "shop.bandwood"))
        recommend = "recommend", model, "--context", json.dumps(next(contexts))
        for work, arguments in ("--help", ["--help"]), ("recommend", recommend):
            took = min(command_seconds(*arguments) for _ in range(3))
            work = f"`bandwood {work}`" + (", 100,000 items" if work == "recommend" else "")
            row(work, f"{took:.2f} s")
        examples = Path(__file__).parents[1] / "examples"
        for option, file in ("--log", "clicks.csv"), ("--events", "orders.csv"):
            fit, cache = (
                ("fit", examples / "products.csv", option, examples / file, "-o", model),
                f"{folder}/{file}",
            )
            first, later = (
                sum(command_seconds(*each, NUMBA_CACHE_DIR=cache) for each in (fit, ("recommend", model)))
                for _ in range(2)
            )
            row(f"Compiling, on the first `fit {option}` and `recommend`", f"{first - later:.0f} s")


PARTS = {part.__name__: part for part in (rounds, calls, catalog_size, history_size, commands)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    names = parser.parse_args().parts
    warnings.simplefilter("ignore")  # about the decisions left open
    World(100).play(Ours(World(100)), 30_000)  # compiles
    print("| Work | bandwood | Against | Ratio |\n|---|---|---|---|")
    for name in names:
        PARTS[name]()
