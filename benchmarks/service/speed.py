"""Throughput and tail latency of `bandwood serve`, beside an empty Starlette route and the disk's sync time.

python -m benchmarks.service.speed [--seconds 6] [--items 100000]

Every commit is synced, every decision is learned, and 5% get a reward. The load comes from this machine.
"""

import argparse
import io
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl

from benchmarks.service.common import catalog, fitted_model, sync_milliseconds, views, watching_lag
from benchmarks.service.load import K, contexts, load, post
from tests.service.postgres import free_port
from tests.service.servers import Client, Process, eventually

USERS = 5000


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def empty_route_rate(seconds):
    port = free_port()
    options = [f"--port={port}", "--log-level=warning", "--no-access-log"]
    with subprocess.Popen(
        [sys.executable, "-m", "uvicorn", "benchmarks.service.empty_route:app", *options]
    ) as server:
        try:
            eventually(lambda: is_listening(port))
            return load(port, seconds=seconds).rate
        finally:
            server.terminate()


def measure(name, client, empty, **how):
    counted = ("refits", "snapshots_total")
    before = [client.metric(metric) for metric in counted]
    with watching_lag(client) as lags:
        result = load(client.base_url.port, **how)
    refits, snapshots = (client.metric(metric) - was for metric, was in zip(counted, before, strict=True))
    times = " | ".join(f"{result.milliseconds(percentile):.1f}" for percentile in (50, 99, 100))
    print(
        f"| {name} | {result.rate:,.0f} | {result.rate / empty:.2f} | {times} | {max(lags):.1f} "
        f"| {refits:.0f} | {snapshots:.0f} | {result.errors} |",
        flush=True,
    )
    return result.rate


def send_file(url, method, route, table):
    """Returns a function that sends it, so that it is not written while the load is timed."""
    table.write_parquet(file := io.BytesIO())

    def send(delay=0.0):
        time.sleep(delay)
        with Client(url) as client:
            headers = {"content-type": "application/vnd.apache.parquet"}
            client.request(
                method, f"/v1/{route}", content=file.getvalue(), headers=headers
            ).raise_for_status()

    return send


def measure_contexts(server, empty, items, seconds):
    client, port = server.client, server.client.base_url.port
    new_prices = send_file(server.url, "PUT", "items", catalog(items).with_columns(pl.col("price") * 1.1))
    load(port, seconds=3)  # until decisions finish as fast as they open
    rate = measure("Context only, flat out", client, empty, seconds=seconds) / 2
    load(port, seconds=3, rate=rate)
    measure("At half that rate", client, empty, seconds=seconds, rate=rate)
    with ThreadPoolExecutor() as pool:
        sync = pool.submit(new_prices, delay=1)
        measure("The same, and a sync that changes every price", client, empty, seconds=seconds, rate=rate)
        sync.result()


def measure_users(server, empty, items, seconds):
    client, table = server.client, views(items, USERS)
    send_file(server.url, "POST", "events/import", table)()
    lists = [
        post("recommend", context=context, k=K, user=f"u{user}", fields=["title", "price"])
        for user, context in enumerate(contexts(USERS))
    ]
    load(client.base_url.port, seconds=3, requests=lists)
    rate = measure("A user and `fields`, flat out", client, empty, seconds=seconds, requests=lists) / 2
    mixed = lists + [post("events", events=[each]) for each in table["user", "item"][::90].to_dicts()]
    load(client.base_url.port, seconds=2, rate=rate, requests=mixed)
    how = {"client": client, "empty": empty, "requests": mixed}
    measure("At half that rate, a tenth of it events", seconds=seconds, rate=rate, **how)
    new_items = send_file(server.url, "POST", "items", catalog(items * 8 // 5)[items:])
    with ThreadPoolExecutor() as pool:
        edit = pool.submit(new_items, delay=1)
        measure("At a quarter, through a rebuild of the tree", seconds=7 * seconds, rate=rate / 2, **how)
        edit.result()
    if "rebuilt for log position" not in server.said:
        print("\nThe rebuild outlasted the load, so the last row misses its end. Give more --seconds.")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=6, help="for each row")
    parser.add_argument("--items", type=int, default=100_000)
    parser.add_argument("--folder", default=".", help="on the disk to be measured")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=given.folder) as name:
        folder = Path(name).resolve()
        fitted_model(folder / "model.bandwood", items=given.items, events=50_000)
        print("A sync of the disk: median {:.2f} ms, p99 {:.2f} ms.".format(*sync_milliseconds(folder)))
        empty = empty_route_rate(given.seconds / 2)
        print(f"An empty route: {empty:,.0f} requests a second.\n")
        print("| Load | Requests a second | Of the empty route | Median ms | p99 ms | Slowest ms ", end="")
        print("| Longest lag, s | Refits | Snapshots | Errors |\n" + "|---" * 10 + "|")
        arguments = "model.bandwood", "--wait=2", "--snapshot-every=25000"
        with Process(folder / "errors.txt", *arguments) as server:
            measure_contexts(server.ready(), empty, given.items, given.seconds)
            measure_users(server, empty, given.items, given.seconds)


if __name__ == "__main__":
    main()
