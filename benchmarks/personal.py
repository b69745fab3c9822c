"""Personal lists: speed and memory beside implicit's ALS, each measured in this one run by the wall clock.

Needs the `peers` extra. With no argument it measures 100,000 items and 2 million events. `million` repeats
that at 1,000,000 items and users, and `memory` learns 10 million events in a process that does nothing else.
`values` times the estimate of what each item's click is worth, with 500,000 clicks remembered.
"""

import argparse
import resource
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from bandwood import Recommender
from bandwood.recommender.events import Decided, Finished
from bandwood.recommender.request import Request

AISLE = 200  # items
VISIT = 5  # events
REQUESTS = 2000
START = 1_700_000_000
# ALS has two pools of threads, which can get in each other's way.
ALS_THREADS = {
    "as installed": None,
    "one thread": 1,
    "one for BLAS": {"blas": 1},
    "one for OpenMP": {"openmp": 1},
}


def catalog(items):
    rng, numbers = np.random.default_rng(0), pl.int_range(items, eager=True)
    return pl.DataFrame(
        {
            "id": numbers.cast(str),
            "category": (numbers // (50 * AISLE)).cast(str) + " > aisle " + (numbers // AISLE).cast(str),
            "brand": "brand " + pl.Series(rng.integers(items // 100, size=items)).cast(str),
            "price": rng.uniform(1, 100, items).round(2),
        }
    )


def events(items, users, count, first=0):
    """Visits to one of a user's three aisles. Some aisles, and some items in each, are far more popular."""
    rng = np.random.default_rng(first)
    visitors = rng.integers(users, size=count // VISIT)
    favourites = (items // AISLE * np.random.default_rng(1).random((users, 3)) ** 2).astype(int)
    aisles = favourites[visitors, rng.integers(3, size=len(visitors))].repeat(VISIT)
    taken = aisles * AISLE + (AISLE * rng.random(count) ** 3).astype(int)
    return pl.DataFrame(
        {"user": visitors.repeat(VISIT), "item": taken, "time": START + first + np.arange(count)}
    )


def median_us(ask, askers):
    spent = []
    for user in askers:
        start = time.perf_counter()
        ask(user)
        spent.append(time.perf_counter() - start)
    return 1e6 * float(np.median(spent))


def compile_all():
    small = Recommender(catalog(1000), seed=1)
    small.observe(events(1000, 100, 2000))
    small.recommend(k=10, user="1", where={"price": {"$lt": 50}})


def ours(items, log, askers):
    shop = Recommender(catalog(items), seed=1, clock=lambda: START + len(log))
    start = time.perf_counter()
    shop.observe(log)
    fit = time.perf_counter() - start
    print(f"bandwood learns {len(log):,} events in {fit:.1f} s, {len(log) / fit:,.0f} a second")
    plain = median_us(lambda user: shop.recommend(k=10, user=str(user)), askers)
    print(f"recommend(user, k=10) at {items:,} items: {plain:.0f} us")
    for name, limit in (
        ("most", lambda user: 50 + user % 4999 / 100),
        ("few", lambda user: 1 + user % 97 / 100),
    ):

        def ask(user, limit=limit):
            shop.recommend(k=10, user=str(user), where={"price": {"$lt": limit(user)}})

        filtered = median_us(ask, askers)
        print(f"  with a new where that {name} pass: {filtered:.0f} us, {filtered / plain:.2f}x")
    for user in askers:
        decision = shop.recommend(k=10, user=str(user))
        shop.finish(decision.id, {decision.items[user % 10]: 1} if user % 3 == 0 else None)
    taught = median_us(lambda user: shop.recommend(k=10, user=str(user)), askers)
    print(f"  after feedback on {len(askers):,} lists: {taught:.0f} us")
    single = median_us(lambda user: shop.observe({"user": user, "item": user % items}), askers)
    print(f"observe(one event): {single:.0f} us")
    return fit, plain


def als(items, log, askers):
    from implicit.als import AlternatingLeastSquares
    from scipy.sparse import csr_matrix

    places = log["user"].to_numpy(), log["item"].to_numpy()
    matrix = csr_matrix((np.ones(len(log), np.float32), places), (places[0].max() + 1, items))
    with threadpool_limits(1, "blas"):  # as implicit advises; it has threads of its own
        model, start = AlternatingLeastSquares(64, random_state=0), time.perf_counter()
        model.fit(matrix, show_progress=False)
        fit = time.perf_counter() - start

    def request_us(threads):
        with threadpool_limits(threads):
            return median_us(
                lambda user: model.recommend(user, matrix[user], 10, recalculate_user=True), askers
            )

    return fit, {name: request_us(threads) for name, threads in ALS_THREADS.items()}


def compare(items, users):
    log = events(items, users, 2_000_000)
    askers = log["user"].sample(REQUESTS, seed=0).to_list()
    fit, request = ours(items, log, askers)
    their_fit, their_requests = als(items, log, askers[:300])
    print(f"ALS fits in {their_fit:.1f} s; bandwood takes {fit / their_fit:.2f}x that")
    for threads, theirs in their_requests.items():
        print(f"ALS recommends in {theirs:.0f} us ({threads}); bandwood is {theirs / request:.1f}x faster")


def memory(items=100_000, users=1_000_000, piece=1_000_000):
    shop, spent = Recommender(catalog(items), seed=1), 0.0
    for first in range(0, 10 * piece, piece):
        log, start = events(items, users, piece, first), time.perf_counter()
        shop.observe(log)
        spent += time.perf_counter() - start
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        print(f"{first + piece:>10,} events: {spent:5.1f} s, at most {peak:.2f} GiB so far", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        shop.save(path := Path(folder, "shop.bandwood"))
        print(f"the saved model has {path.stat().st_size / 2**20:.0f} MiB")


def values(items=100_000, users=50_000):
    shop, rng = Recommender(catalog(items), seed=1, policy="uniform", clock=None), np.random.default_rng(0)
    for user in map(str, range(users)):
        shown = rng.choice(items, 10, replace=False).astype(str).tolist()
        shop.apply(Decided(user, START + int(user), Request(user=user), shown))
        shop.apply(Finished(user, dict.fromkeys(shown, 1)))
        shop.observe({"user": user, "item": shown[0], "kind": "purchase", "time": START + int(user) + 900})
    start = time.perf_counter()
    shop.configure(objective="revenue")
    print(f"an estimate of {items:,} items' values takes {1000 * (time.perf_counter() - start):.0f} ms")


if __name__ == "__main__":
    parts = {
        "usual": lambda: compare(100_000, 100_000),
        "million": lambda: compare(1_000_000, 1_000_000),
        "memory": memory,
        "values": values,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=parts, default="usual")
    part = parts[parser.parse_args().part]
    warnings.simplefilter("ignore")  # about the decisions left open
    compile_all()
    part()
