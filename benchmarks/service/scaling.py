"""Where one PostgreSQL log stops scaling: how fast it can be written, learned and followed.

    python -m benchmarks.service.scaling [--seconds 5]

Each replica reads the whole log, the leader learns it, and commits queue for one counter.
"""

import argparse
import re
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from bandwood import Recommender
from bandwood.recommender.events import Finished
from bandwood.service.state import snapshots
from bandwood.service.state.replay import replay
from bandwood.service.state.replica import Replica
from bandwood.service.stores import open_store
from bandwood.service.stores.records import as_row
from benchmarks.service.common import BATCH, append, fitted_model, traffic_records, watching_lag
from benchmarks.service.load import contexts, load
from tests.service.postgres import Postgres
from tests.service.servers import Process


def new_log(postgres, model_path):
    address = postgres.new_database()
    with open_store(address) as store:
        snapshots.start_log(store, Replica(Recommender.load(model_path, clock=None)), "")
    return address


def write(address, served, name, batch, seconds):
    """Commit as a replica does, without choosing or learning. Returns decisions a second."""
    with open_store(address) as store:
        written, started = 0, time.perf_counter()
        while time.perf_counter() - started < seconds:
            ids = [f"{name}-{written + number:012}" for number in range(batch)]
            records = [
                *(replace(served, id=id) for id in ids),
                *(Finished(id, time=served.time) for id in ids),
            ]
            with store.locked():
                store.about(ids[:2], locked=True)
                store.append([*map(as_row, records)])
            written += batch
        return written / (time.perf_counter() - started)


def measure_writing(address, model, seconds):
    served = traffic_records(model, contexts(1), np.random.default_rng(0), 0)[0]
    with ProcessPoolExecutor(8, get_context("spawn")) as pool:
        list(pool.map(write, *zip(*[(address, served, f"warm{n}", 1, 2) for n in range(8)], strict=True)))
        for batch in (1, 64):
            for writers in (1, 2, 8):
                names = [f"{batch}-{writers}-{number}" for number in range(writers)]
                runs = [pool.submit(write, address, served, name, batch, seconds) for name in names]
                rate = sum(run.result() for run in runs)
                print(
                    f"writing, {writers} writers, {batch} decisions a commit: {rate:,.0f} decisions/s",
                    flush=True,
                )


def measure_learning(address, model, batches=25):
    visitors, rng = contexts(BATCH), np.random.default_rng(0)
    with open_store(address) as store:
        for number in range(batches):
            append(store, traffic_records(model, visitors, rng, number * BATCH))
        for name in ("learning", "reading the log without learning"):
            replica = snapshots.restore(store)
            if name != "learning":
                replica.stop_learning()
            started = time.perf_counter()
            replay(store, replica)
            print(f"{name}: {batches * BATCH / (time.perf_counter() - started):,.0f} decisions/s", flush=True)


def measure_following(address, folder, seconds, rate=2500):
    """What the traffic of other replicas costs one that has none itself, snapshots included."""
    with ExitStack() as stack:

        def start(name, above):
            arguments = f"--store={address}", "--wait=2", f"--serve-only-above={above}"
            return stack.enter_context(Process(folder / f"{name}.txt", *arguments)).ready().client

        def cpu_seconds(client):
            return float(re.search(r"^process_cpu_seconds_total (.+)", client.get("/metrics").text, re.M)[1])

        port = start("leader", 0).base_url.port
        others = {"learns": start("learns", 10**9), "only serves": start("serves", 0)}
        load(port, seconds=3, rate=rate)
        before = {name: cpu_seconds(client) for name, client in others.items()}
        decisions = len(load(port, seconds=seconds, rate=rate).latencies)
        for name, client in others.items():
            spent = 1e6 * (cpu_seconds(client) - before[name]) / decisions
            print(f"following, a replica that {name}: {spent:.0f} µs of CPU a decision", flush=True)


def measure_serving(address, folder, replicas, seconds):
    with ExitStack() as stack:
        commands = [
            (folder / f"errors-{number}.txt", f"--store={address}", "--wait=2") for number in range(replicas)
        ]
        clients = [stack.enter_context(Process(*command)).ready().client for command in commands]
        ports = [client.base_url.port for client in clients]
        load(*ports, seconds=3)
        with watching_lag(*clients) as lags:
            result = load(*ports, seconds=seconds)
    print(
        f"serving, {replicas} replicas: {result.rate:,.0f} requests/s, "
        f"{result.errors} errors, longest lag {max(lags):.2f} s"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=3)
    parser.add_argument("--items", type=int, default=100_000)
    parser.add_argument(
        "--replicas", type=int, nargs="+", default=[1, 2], help="each needs a core of its own"
    )
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, Postgres(syncs=True) as postgres:
        path = Path(name, "model.bandwood")
        model = fitted_model(path, items=given.items)
        measure_writing(new_log(postgres, path), model, given.seconds)
        measure_learning(new_log(postgres, path), model)
        measure_following(new_log(postgres, path), Path(name), 8 * given.seconds)
        for replicas in given.replicas:
            measure_serving(new_log(postgres, path), Path(name), replicas, 3 * given.seconds)


if __name__ == "__main__":
    main()
