"""What the service's benchmarks share: a model that is not empty, and a log to go with it."""

import os
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl

from bandwood import Recommender
from bandwood.recommender.events import Decided, Finished, Rewarded
from bandwood.recommender.request import Request
from bandwood.service.stores.records import as_row
from benchmarks.service.load import REWARDED, K, contexts

BATCH = 2000


class Timings(dict):
    """Call it with a name, a function and its arguments. It keeps the milliseconds by name."""

    def __call__(self, name, call, *arguments, **options):
        started = time.perf_counter()
        result = call(*arguments, **options)
        self.setdefault(name, []).append(1000 * (time.perf_counter() - started))
        return result.raise_for_status() if hasattr(result, "raise_for_status") else result


def print_by_size(measure, sizes):
    """A table of medians. `measure` takes a folder and a number of items, and returns `Timings`."""
    columns = []
    for items in sizes:
        with tempfile.TemporaryDirectory() as folder:
            columns.append(measure(Path(folder), items))
    print("| Milliseconds |", " | ".join(f"{items:,} items" for items in sizes), "|")
    print("|---" * (len(sizes) + 1) + "|")
    for name in columns[0]:
        print(f"| {name} |", " | ".join(f"{np.median(column[name]):,.2f}" for column in columns), "|")


def catalog(items):
    """Items with titles, prices and 16-number embeddings, in 200 categories."""
    rng = np.random.default_rng(0)
    group = rng.integers(200, size=items)
    return pl.DataFrame(
        {
            "id": [f"p{number}" for number in range(items)],
            "title": [f"Item {number}" for number in range(items)],
            "price": rng.integers(100, 10_000, size=items) / 100,
            "category": [f"d{number // 10} > c{number}" for number in group],
            "embedding": rng.normal(size=(200, 16))[group] + rng.normal(size=(items, 16)),
        }
    )


def fitted_model(path, *, items, events=100_000, policy=None):
    """A model of that catalog after `events` shown items."""
    model = Recommender(catalog(items), seed=0, **({"policy": policy} if policy else {}))
    visitors, rng = contexts(BATCH), np.random.default_rng(0)
    for _ in range(events // BATCH):
        model.learn(visitors, model.recommend_many(visitors).items[:, 0], rng.random(BATCH) < REWARDED / K)
    model.save(path)
    return model


def views(items, users, each=10):
    """Each user looks at items of one category, the popular ones more often."""
    rng, table = np.random.default_rng(0), catalog(items)
    groups = table.group_by("category", maintain_order=True).agg("id")["id"].to_list()
    rows = [
        (f"u{user}", group[int(len(group) * share**3)])
        for user, group in enumerate(groups[number] for number in rng.integers(len(groups), size=users))
        for share in rng.random(each)
    ]
    return pl.DataFrame(rows, ["user", "item"], orient="row").with_columns(
        kind=pl.lit("view"), time=int(time.time()) - len(rows) + pl.int_range(len(rows))
    )


def traffic_records(model, visitors, rng, first):
    """The records of a decision for each visitor, as the service logs them, numbered from `first`."""
    now, chosen = time.time(), model.choose_many(visitors, K, rng=rng)
    columns = chosen.items.tolist(), chosen.probabilities.tolist(), chosen.scores.tolist()
    decided = [
        Decided(f"{first + row:032x}", now, Request(context, K), *picks)
        for row, (context, *picks) in enumerate(zip(visitors, *columns, strict=True))
    ]
    rewards = [Rewarded(one.id, one.items[0], 1.0, now) for one in decided if rng.random() < REWARDED]
    return decided + rewards + [Finished(one.id, time=now) for one in decided]


def append(store, records):
    with store.locked():
        store.append([*map(as_row, records)])


def sync_milliseconds(folder):
    """The median and the 99th percentile of the time to append a page to a file and sync it."""
    times = []
    with open(os.path.join(folder, "sync"), "wb", buffering=0) as file:
        for _ in range(500):
            started = time.perf_counter()
            file.write(bytes(4096))
            os.fsync(file.fileno())
            times.append(1000 * (time.perf_counter() - started))
    return np.percentile(times, [50, 99])


@contextmanager
def watching_lag(*clients):
    """Yields a list that fills with the learners' lag, ten times a second."""
    lags, stop = [], threading.Event()

    def watch():
        while not stop.wait(0.1):
            lags.extend(client.get("/healthz").json()["lag"] for client in clients)

    thread = threading.Thread(target=watch)
    thread.start()
    try:
        yield lags
    finally:
        stop.set()
        thread.join()
