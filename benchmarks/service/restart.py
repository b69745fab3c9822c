"""The time from starting `bandwood serve` on a long log to its first answer, after SIGTERM and after kill -9.

python -m benchmarks.service.restart --events 10000000
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np

from bandwood import Recommender
from bandwood.service.settings import REACH
from bandwood.service.state import snapshots
from bandwood.service.state.replay import replay
from bandwood.service.state.replica import Replica
from bandwood.service.stores import open_store
from bandwood.storage import model_file
from benchmarks.service.common import BATCH, append, fitted_model, traffic_records
from benchmarks.service.load import contexts, load
from tests.service.servers import Process


def write_log(folder, events, items):
    """The model really chooses and learns all of it; only HTTP is left out."""
    fitted_model(folder / "model.bandwood", items=items, events=0)
    replica = Replica(Recommender.load(folder / "model.bandwood", clock=None))
    visitors, rng = contexts(BATCH), np.random.default_rng(0)
    with open_store(str(folder / "bandwood.db")) as store:
        snapshots.start_log(store, replica, "")
        while replica.position < events:
            append(store, traffic_records(replica.recommender, visitors, rng, replica.position))
            replay(store, replica)
        data = model_file.to_bytes(replica.state())
        snapshots.add_newest(store, replica.position, data, REACH)
    size = (folder / "bandwood.db").stat().st_size
    print(f"{replica.position:,} records; store {size / 1e6:,.0f} MB, snapshot {len(data) / 1e6:,.0f} MB")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--events", type=int, default=300_000)
    parser.add_argument("--items", type=int, default=100_000)
    parser.add_argument("--folder", default=".", help="on the disk to be measured")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=given.folder) as name:
        folder = Path(name).resolve()
        write_log(folder, given.events, given.items)
        with Process(folder / "errors.txt", "--wait=2") as server:
            server.ready().stop()  # compile whatever only the server uses
        after = "SIGTERM"
        # Killed at several points between two snapshots, flat out.
        for seconds in (4, 8, 12, 16, 0):
            started = time.perf_counter()
            with Process(folder / "errors.txt") as server:
                client = server.ready().client
                client.recommend()
                taken, position = time.perf_counter() - started, client.metric("log_position")
                replayed = position - int(
                    server.said.partition("position ")[2].partition(".")[0].replace(",", "")
                )
                print(
                    f"after {after}: {taken:.1f} s, replaying {replayed:,.0f} of {position:,.0f} records",
                    flush=True,
                )
                load(client.base_url.port, seconds=seconds)
                after = "kill -9"


if __name__ == "__main__":
    main()
