"""The time of each feature through Python, the client and the command line, by the size of the shop.

python -m benchmarks.service.features [--items 100000 1000000]

A shop has as many views as items, from a tenth as many users, and its log has a tenth as many decisions.
"""

import argparse
import subprocess
from functools import partial

from bandwood import Client
from benchmarks.service.common import Timings, fitted_model, print_by_size, views
from benchmarks.service.load import load
from tests.service.servers import BANDWOOD, Process

REPEATS = 9
RATE = 4000  # decisions a second, to fill the log


def call_each(shop, timed):
    """`shop` is a recommender or a client."""
    for number in range(REPEATS):
        user, item, cheap = f"u{number}", f"p{number}", {"price": {"$lt": 5 + number}}
        timed("observe an event", shop.observe, {"user": user, "item": item})
        ask = partial(shop.recommend, k=10, user=user)
        timed("a personal list", ask)
        timed("with a new `where`", ask, where=cheap)
        timed("with `exclude_seen`", ask, exclude_seen=True)
        timed("with a pin", ask, pin={item: 1})
        timed("with a new boost", ask, boost=[{"where": cheap, "by": 2}])
        timed("with a basket of 50", ask, given=[f"p{number + 9 * line}" for line in range(50)])
        timed("a list of 100", ask, k=100)
        timed("explain", shop.explain, None, item, user=user)
        timed("merge two users", shop.merge_users, f"u{100 + number}", user)
        timed("erase a user", shop.forget_user, user)


def measure(folder, items):
    timed, path = Timings(), folder / "model.bandwood"

    def command(name, *arguments):
        run = partial(subprocess.run, cwd=folder, check=True, capture_output=True)
        timed(f"`{name}`", run, [*BANDWOOD, *name.split(), *map(str, arguments)])

    shop = fitted_model(path, items=items)
    timed("Python: observe the views", shop.observe, views(items, items // 10))
    shop.save(path)
    call_each(shop, lambda name, *rest, **options: timed(f"Python: {name}", *rest, **options))
    command("recommend --user", "u20", path, "--where", '{"price": {"$lt": 20}}')
    command("users --forget", "u20", path)
    with Process(folder / "errors.txt", path, "--wait=2") as server, Client(server.ready().url) as client:
        client.recommend(user="u21")
        load(server.client.base_url.port, seconds=items / 10 / RATE, rate=RATE)
        client.flush()
        command("unlearn --user", "u21", "--url", server.url)
        command("export", "-o", "log.parquet")
        command("backup", "-o", "copy.db")
        call_each(client, lambda name, *rest, **options: timed(f"Client: {name}", *rest, **options))
    return timed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--items", type=int, nargs="+", default=[100_000, 1_000_000])
    print_by_size(measure, parser.parse_args().items)
