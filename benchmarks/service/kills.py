"""`kill -9` the server under load again and again, then audit its log against what it acknowledged.

python -m benchmarks.service.kills --rounds 50 [--postgres] [--retention]

With PostgreSQL there are two replicas, of which one only serves, and the leader is killed first.
"""

import argparse
import random
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from tests.service.postgres import Postgres
from tests.service.servers import Process
from tests.service.traffic import Traffic


def kill_first_starts(errors, stores):
    """Each is killed near the time when it creates its log, and the next start must work."""
    seconds = 2.0
    for store in stores:
        with Process(errors, "items.csv", f"--store={store}"):
            time.sleep(random.uniform(0.5, 1) * seconds)
        started = time.monotonic()
        with Process(errors, "items.csv", f"--store={store}") as server:
            assert len(server.ready().client.recommend(k=3)[1]) == 3
            seconds = time.monotonic() - started


def kill_under_load(servers, traffic, longest):
    while servers:
        with traffic.running(*(server.url for server in servers), visitors=16):
            traffic.wait_for(50)
            time.sleep(random.uniform(0, longest))
            servers.sort(key=lambda server: server.client.metric("serves_only"))
            servers.pop(0).kill()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--postgres", action="store_true")
    parser.add_argument("--retention", action="store_true", help="kill it during sweeps too")
    given, traffic = parser.parse_args(), Traffic()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        postgres = stack.enter_context(Postgres()) if given.postgres else None
        store, *others = (
            postgres.new_database() if postgres else folder / f"{number}.db"
            for number in range(given.rounds + 1)
        )
        (folder / "items.csv").write_text("\n".join(["id", *(f"p{number}" for number in range(1000))]))
        errors = [folder / f"errors-{number}.txt" for number in range(2 if postgres else 1)]
        kill_first_starts(errors[0], others)
        # Frequent snapshots, so that some kills land in the middle of one.
        command = "items.csv", f"--store={store}", "--wait=1", "--snapshot-every=200", "--serve-only-above=0"
        retention = ["--retention=2"] if given.retention else []
        for _ in range(given.rounds):
            with Process(errors[0], *command, *retention):  # killed as it starts
                time.sleep(random.uniform(0.5, 2.5))
            servers = [stack.enter_context(Process(file, *command, *retention)) for file in errors]
            kill_under_load([server.ready() for server in servers], traffic, 5 if retention else 1.5)
        with Process(errors[0], *command) as server:
            client = server.ready().client
            traffic.audit_counts(client) if given.retention else traffic.audit(store, client)
    where = "in the model" if given.retention else "in the log, and the model equals a replay from the start"
    print(
        f"{(2 + len(errors)) * given.rounds} kills: all {len(traffic.decisions):,} acknowledged decisions, "
        f"{len(traffic.rewards):,} rewards and {len(traffic.events):,} events are {where}"
    )


if __name__ == "__main__":
    main()
