"""Time filters, and measure how long a sync keeps requests waiting.

    python -m benchmarks.filters [--items 100000 1000000] [--cpu]

Every request has its own `where`, so nothing is gained from having seen one before.
"""

import argparse
import statistics
import threading
import time

import numpy as np
import polars as pl

from bandwood import Recommender
from bandwood.catalog.filters import Filter
from benchmarks.catalog import described, timed

COUNTRIES = pl.Series(["DE|FR", "DE", "US|CA", "FR|US|DE", "GB"])
WHERES = {
    "a price": lambda n: {"price": {"$lt": 10 + n / 10}},
    "a price range and a country": lambda n: {"price": {"$gt": n / 50, "$lt": 10 + n / 10}, "ships_to": "DE"},
    "five brands, or a category": lambda n: {
        "$or": [
            {"brand": {"$in": [f"brand{n + more}" for more in range(5)]}},
            {"category": f"department {n % 20}"},
        ]
    },
    "one item in a thousand": lambda n: {"price": {"$gt": 440 + n / 100}},
}


def median_microseconds(clock, work, arguments):
    work(arguments[0])
    return 1e6 * statistics.median(timed(clock, work, argument)[0] for argument in arguments)


def requests(clock, shop):
    def recommend(where):
        shop.recommend({"device": "phone"}, k=10, where=where)

    print(f"{'microseconds':<32}{'filter':>10}{'recommend':>12}")
    print(f"{'no filter':<32}{'':>10}{median_microseconds(clock, recommend, [None] * 300):>12.0f}")
    for name, make in WHERES.items():
        wheres = [make(number) for number in range(300)]
        alone = median_microseconds(clock, shop.catalog.allowed, [Filter(where=where) for where in wheres])
        print(f"{name:<32}{alone:>10.0f}{median_microseconds(clock, recommend, wheres):>12.0f}")


def after_edits(clock, shop):
    where = Filter(where=WHERES["a price range and a country"](100))
    for name, item in [("a new price", lambda n: n), ("a new item", lambda n: f"new{n}")]:
        times = []
        for number in range(5):
            shop.add_items([{"id": item(number), "price": 1.5}])
            times.append(timed(clock, shop.catalog.allowed, where)[0])
        print(f"the first filter after {name}: {1000 * statistics.median(times):.1f} ms")


def sync(clock, catalog, name, export):
    """A reader stands for the requests: its longest wait is how long the sync held the interpreter."""
    prepared, longest = [], 0.0
    worker = threading.Thread(
        target=lambda: prepared.extend(timed(clock, catalog.prepare, export, whole=True))
    )
    worker.start()
    while worker.is_alive():
        longest = max(longest, timed(clock, time.sleep, 0.001)[0])
    seconds = timed(clock, catalog.commit, prepared[1])[0]
    print(
        f"sync, {name}: prepared in {1000 * prepared[0]:,.0f} ms, during which a reader waited up to "
        f"{1000 * longest:.0f} ms; committed in {1000 * seconds:.1f} ms"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--items", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--cpu", action="store_true", help="count CPU time, for a busy machine")
    options = parser.parse_args()
    clock = time.process_time if options.cpu else time.perf_counter
    for items in options.items:
        print(f"\n{items:,} items")
        rows = described(items).with_columns(ships_to=COUNTRIES.gather(np.arange(items) % len(COUNTRIES)))
        shop = Recommender(rows, seed=0)
        requests(clock, shop)
        after_edits(clock, shop)
        shop.sync_items(rows)
        repriced = pl.col("price") + (pl.col("id") % 100 == 0)
        sync(clock, shop.catalog, "nothing changed", rows)
        sync(clock, shop.catalog, "1% of prices changed", rows.with_columns(repriced))
        sync(clock, shop.catalog, "all prices changed", rows.with_columns(pl.col("price") * 1.02))


if __name__ == "__main__":
    main()
