"""The median time of each route on an idle server, and of saving, loading and exporting, by catalog size.

python -m benchmarks.service.routes [--items 10000 1000000]
"""

import argparse
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from bandwood import Recommender
from benchmarks.service.common import fitted_model
from benchmarks.service.load import contexts, load
from tests.service.servers import BANDWOOD, Process

PAGES = "/", "/v1/summary/5", "/v1/tree/0", "/metrics", "/healthz", "/openapi.json"


def measure(folder, items):
    times = defaultdict(list)

    def timed(name, call, *arguments, **options):
        started = time.perf_counter()
        result = call(*arguments, **options)
        times[name].append(1000 * (time.perf_counter() - started))
        return result.raise_for_status() if hasattr(result, "raise_for_status") else result

    model = folder / "model.bandwood"
    timed("`save`", fitted_model(model, items=items).save, model)
    timed("`load`", Recommender.load, model)
    wide, some = {"taste": [0.5] * 400}, [f"p{number}" for number in range(1000)]
    with Process(folder / "errors.txt", model, "--wait=2") as server:
        client = server.ready().client
        for number, context in enumerate(contexts(9)):
            decision, shown = timed("recommend", client.recommend, context=context, k=5)
            timed("recommend, 400 numbers", client.recommend, context=wide, k=5)
            timed("recommend among 1,000", client.recommend, context=context, k=5, among=some)
            timed("recommend in a category", client.recommend, context=context, k=5, category="d1")
            user = f"u{number}"
            timed("an event", client.observe, user, shown[0])
            timed("recommend for a user", client.recommend, k=5, user=user, fields=["title"])
            timed("recommend with `where`", client.recommend, k=5, where={"price": {"$lt": 5 + number}})
            timed("reward", client.reward, decision, shown[0])
            timed("finish", client.ok, "finish", decision=decision)
            timed("a stored decision", client.decision, decision)
            timed("explain", client.ok, "explain", context=context, k=5)
            new = {"id": f"new{number}", "category": "d1 > c10", "embedding": [0.1] * 16}
            timed("add an item", client.ok, "items", items=[new])
            timed("set availability", client.ok, "items/availability", ids=[new["id"]], available=False)
            timed("remove an item", client.ok, "items/remove", ids=[new["id"]])
            for page in PAGES:
                timed(f"`{page}`", client.get, page)
        timed("`/v1/model`", client.get, "/v1/model")
        load(client.base_url.port, seconds=5, rate=2000)
        client.until_learned(145_000)
        timed("unlearn a user, 10,000 decisions", client.ok, "unlearn", user="u0")
        timed("erase a user", client.delete, "/v1/users/u1")
        export = [*BANDWOOD, "export", "-o", "log.parquet"]
        timed(
            "`export`, 10,000 decisions", subprocess.run, export, cwd=folder, check=True, capture_output=True
        )
    return {name: statistics.median(each) for name, each in times.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--items", type=int, nargs="+", default=[10_000, 1_000_000])
    sizes, columns = parser.parse_args().items, []
    for items in sizes:
        with tempfile.TemporaryDirectory() as folder:
            columns.append(measure(Path(folder), items))
    print("| Milliseconds |", " | ".join(f"{items:,} items" for items in sizes), "|")
    print("|---" * (len(sizes) + 1) + "|")
    for name in columns[0]:
        print(f"| {name} |", " | ".join(f"{column[name]:,.1f}" for column in columns), "|")


if __name__ == "__main__":
    main()
