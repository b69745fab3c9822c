"""`kill -9` the server under load again and again, then audit its log against what it acknowledged.

python -m benchmarks.service.kills --rounds 50 [--postgres] [--retention]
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


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--postgres", action="store_true")
    parser.add_argument("--retention", action="store_true", help="kill it during sweeps too")
    given, traffic = parser.parse_args(), Traffic()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        store = stack.enter_context(Postgres()).new_database() if given.postgres else folder / "log.db"
        (folder / "items.csv").write_text("\n".join(["id", *(f"p{number}" for number in range(1000))]))
        # Frequent snapshots, so that some kills land in the middle of one.
        command = (folder / "errors.txt", "items.csv", f"--store={store}", "--wait=1", "--snapshot-every=200")
        retention = ["--retention=2"] if given.retention else []
        for _ in range(given.rounds):
            with Process(*command, *retention):  # killed as it starts; the first time, with no log yet
                time.sleep(random.uniform(0.5, 2.5))
            with Process(*command, *retention) as server, traffic.running(server.ready().url, visitors=16):
                traffic.wait_for(50)
                time.sleep(random.uniform(0, 5 if given.retention else 1.5))
                server.kill()
        with Process(*command) as server:
            client = server.ready().client
            traffic.audit_counts(client) if given.retention else traffic.audit(store, client)
    where = "in the model" if given.retention else "in the log, and the model equals a replay from the start"
    print(
        f"{2 * given.rounds} kills: all {len(traffic.decisions):,} acknowledged decisions, "
        f"{len(traffic.rewards):,} rewards and {len(traffic.events):,} events are {where}"
    )


if __name__ == "__main__":
    main()
