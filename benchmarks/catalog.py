"""Time catalog builds, edits, saving and rebuilds.

    python benchmarks/catalog.py [--items 1000000] [--grocery data/grocery/products.parquet]

The large build comes first, so that the peak memory after it is its own, input included.
"""

import argparse
import resource
import statistics
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl

from bandwood.catalog import Catalog
from bandwood.storage import model_file

GROCERY = Path(__file__).parents[1] / "data/grocery/products.parquet"
WORDS = np.array([f"word{number}" for number in range(5000)])


def embedded(count, start=0):
    """32 numbers an item, around 200 centres."""
    rng = np.random.default_rng(start)
    points = rng.standard_normal((count, 32), np.float32)
    points += 2 * np.random.default_rng(0).standard_normal((200, 32), np.float32)[rng.integers(0, 200, count)]
    return pl.DataFrame({"id": pl.arange(start, start + count, eager=True), "embedding": points})


def described(count, start=0):
    """A shop's export: title, category path, brand and price."""
    rng = np.random.default_rng(start)
    aisle = rng.integers(0, 400, count)
    words = [pl.Series(WORDS).gather((12 * aisle + rng.zipf(1.5, count)) % len(WORDS)) for _ in range(4)]
    return pl.select(
        id=pl.arange(start, start + count),
        title=pl.concat_str(words, separator=" "),
        category=pl.format("department {} > aisle {}", pl.Series(aisle // 20), pl.Series(aisle)),
        brand=pl.format("brand{}", pl.Series(rng.zipf(1.3, count) % 3000)),
        price=rng.lognormal(3, 1, count).round(2),
    )


def timed(clock, work, *arguments, **options):
    start = clock()
    result = work(*arguments, **options)
    return clock() - start, result


def report(name, seconds):
    print(f"{name:<62}{seconds * 1000:>12,.1f} ms", flush=True)


def builds(clock, items, grocery):
    rows = embedded(items)
    report(f"build, {items:,} embeddings", timed(clock, Catalog.build, rows)[0])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print(f"{'peak memory of the process so far':<62}{peak:>12,.0f} MB")
    report(f"build, {items:,} embeddings, binary", timed(clock, Catalog.build, rows, branching=2)[0])
    if grocery.exists():
        report("build, grocery products", timed(clock, Catalog.build, grocery)[0])
    for make in (embedded, described):
        dicts = make(2000).to_dicts()
        times = [timed(clock, Catalog.build, dicts)[0] for _ in range(5)]
        report(f"build, 2,000 dicts, {make.__name__}", statistics.median(times))


def edits(clock, make, items):
    """Small edits are medians: the first one after a build also copies the arrays, to make room."""
    name, rows = f"{items:,} {make.__name__}", make(items)
    seconds, catalog = timed(clock, Catalog.build, rows)
    report(f"{name}: build", seconds)
    report(f"{name}: sync, nothing changed", timed(clock, catalog.sync, rows)[0])
    seconds, content = timed(clock, lambda: model_file.to_bytes(catalog.state()))
    report(f"{name}: save ({len(content) / 2**20:,.0f} MB)", seconds)
    report(f"{name}: restore", timed(clock, lambda: Catalog.restore(model_file.from_bytes(content)))[0])
    for count in (1, 200):
        batches = [make(count, start=items + count * number).to_dicts() for number in range(15)]
        times = [timed(clock, catalog.add, batch)[0] for batch in batches]
        report(f"{name}: add {count} (slowest {max(times) * 1000:,.0f} ms)", statistics.median(times))
        times = [timed(clock, catalog.remove, [row["id"] for row in batch])[0] for batch in batches]
        report(f"{name}: remove {count}", statistics.median(times))
    report(f"{name}: rebuild", timed(clock, catalog.rebuilt)[0])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--items", type=int, default=1_000_000)
    parser.add_argument("--grocery", type=Path, default=GROCERY)
    parser.add_argument("--cpu", action="store_true", help="count CPU time, for a busy machine")
    options = parser.parse_args()
    clock = time.process_time if options.cpu else time.perf_counter
    warm = Catalog.build(described(200))  # compiles the kernels
    warm.add(described(50, start=200))
    warm.remove([0])
    warm.rebuilt()
    builds(clock, options.items, options.grocery)
    for items in (options.items // 100, options.items // 10, options.items):
        for make in (embedded, described):
            edits(clock, make, items)


if __name__ == "__main__":
    main()
