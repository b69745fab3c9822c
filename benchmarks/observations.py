"""How fast events are read and checked: one dict, a small frame, and a long order export.

python benchmarks/observations.py [ROWS]
"""

import resource
import sys
import time
import timeit

import numpy as np
import polars as pl

from bandwood.catalog import Catalog
from bandwood.observations import read_observations

NOW = 1_790_000_000.0


def order_lines(rows: int) -> pl.DataFrame:
    """Four lines to an order, 100,000 items, and a customer for every five orders."""
    rng, orders = np.random.default_rng(0), np.arange(rows) // 4
    users = rng.integers(0, rows // 20 + 1, rows // 4 + 1)[orders]
    lines = pl.DataFrame({"order_id": orders, "customer_id": users, "sku": rng.integers(0, 100_000, rows)})
    return lines.cast(pl.String).with_columns(time=pl.Series(1.7e9 + orders), quantity=1, price=9.5)


def microseconds(events: object) -> float:
    return min(timeit.repeat(lambda: read_observations(events, NOW).batches(), number=2000, repeat=5)) * 500


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def rate(rows: int, start: float) -> str:
    return f"{rows / (time.perf_counter() - start) / 1e6:.2f} million a second"


def main(rows: int) -> None:
    event = {"user": "u17", "item": "tent", "kind": "view"}
    print(f"one dict: {microseconds(event):.1f} µs")
    print(f"a frame of one row: {microseconds(pl.DataFrame([event])):.1f} µs")
    lines = order_lines(rows)
    catalog = Catalog.build([{"id": item} for item in range(100)], branching=8, seed=0)
    before, start = peak_megabytes(), time.perf_counter()
    source = read_observations(lines, NOW, catalog=catalog)
    print(f"{rows:,} order lines, read and checked: {rate(rows, start)}")
    events = sum(map(len, source.batches()))
    print(f"and also handed out in batches: {rate(events, start)}")
    print(f"peak memory: {peak_megabytes():,.0f} MB, of which the frame took {before:,.0f}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 10_000_000)
