"""Time and peak memory of the commands on files of many shapes.

    python -m benchmarks.files [--scale 10] [WORD ...]

A word chooses the rows that have it, as in `fit` or `xlsx`. Each command first runs on a few rows, so that
compilation is not measured.
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ITEMS, LINES = 20_000, 200_000
CATALOGS = ["items.csv", "items.jsonl", "items.xlsx", "long-texts.csv", "100-columns.csv", "20-variants.csv"]
ORDERS = ["orders.csv", "orders.jsonl", "orders.xlsx", "orders.parquet", "huge-orders.csv"]
COMMANDS = [
    *(f"inspect {name}" for name in CATALOGS),
    *(f"fit items.csv --events {name} -o shop.bandwood" for name in ORDERS),
    "backtest orders.csv --catalog items.csv",
]


def table(name, items, lines):
    import numpy as np
    import polars as pl

    from benchmarks.catalog import WORDS, described

    rng, products = np.random.default_rng(0), described(items)

    def words(choices):
        return pl.Series(WORDS).gather(rng.integers(0, choices, items))

    match Path(name).stem:
        case "items":
            return products
        case "long-texts":
            return products.with_columns(text=pl.concat_str([words(5000) for _ in range(300)], separator=" "))
        case "100-columns":
            return products.with_columns(words(30).alias(f"attribute {number}") for number in range(96))
        case "20-variants":
            variants = products.join(pl.DataFrame({"size": range(20)}), how="cross")
            return variants.with_columns(sku=pl.format("{}-{}", "id", "size"), stock=pl.col("size") % 3)
    orders = pl.Series(np.arange(lines) // (4 if name.startswith("orders") else 500))
    return pl.select(
        order_id=orders,
        order_date=pl.from_epoch(1_700_000_000 + 60 * orders).dt.to_string("%Y-%m-%d %H:%M:%S"),
        customer_id=pl.Series(rng.integers(0, lines // 20, lines)).gather(orders),
        sku=(items * rng.random(lines) ** 3).astype(int),
        name=pl.lit('Frying pan, 12"'),
        quantity=1,
        price=9.5,
    )


def write(folder, names, items, lines):
    import openpyxl

    for name in names:
        rows, path = table(name, items, lines), Path(folder, name)
        if path.suffix == ".xlsx":
            book = openpyxl.Workbook(write_only=True)
            sheet = book.create_sheet()
            for row in [rows.columns, *rows.head(1_000_000).rows()]:  # about all that a sheet holds
                sheet.append(row)
            book.save(path)
        else:
            {".csv": rows.write_csv, ".jsonl": rows.write_ndjson, ".parquet": rows.write_parquet}[
                path.suffix
            ](path)


def measure(command, items, lines):
    """Wall-clock seconds, CPU seconds and peak bytes."""
    with tempfile.TemporaryDirectory() as folder:
        # A child's peak memory starts from its parent's, so this process stays small.
        names = set(command.split()) & {*CATALOGS, *ORDERS}
        writer = multiprocessing.Process(target=write, args=(folder, names, items, lines))
        writer.start()
        writer.join()
        start, quiet = time.perf_counter(), subprocess.DEVNULL
        arguments = [sys.executable, "-m", "bandwood", *command.split()]
        _, status, usage = os.wait4(
            subprocess.Popen(arguments, cwd=folder, stdout=quiet, stderr=quiet).pid, 0
        )
    if status:
        sys.exit(f"{command} failed.")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--scale", type=int, default=1)
    options = parser.parse_args()
    items, lines = options.scale * ITEMS, options.scale * LINES
    print(f"{items:,} items, {lines:,} order lines")
    for command in COMMANDS:
        if any(word in command for word in options.words or [""]):
            measure(command, 200, 2000)
            seconds, cpu_seconds, peak = measure(command, items, lines)
            print(f"{command:<60}{seconds:7.1f} s{cpu_seconds:7.1f} s of CPU{peak / 1e9:6.2f} GB", flush=True)
