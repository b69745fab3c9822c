"""The median time of each route on an idle server, and of saving and loading, by catalog size.

python -m benchmarks.service.routes [--items 100000 1000000]
"""

import argparse

from bandwood import Recommender
from benchmarks.service.common import Timings, fitted_model, print_by_size
from benchmarks.service.load import contexts
from tests.service.servers import Process

PAGES = "/", "/v1/summary/5", "/v1/tree/0", "/metrics", "/healthz", "/openapi.json"


def measure(folder, items):
    timed, model = Timings(), folder / "model.bandwood"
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
    return timed


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--items", type=int, nargs="+", default=[100_000, 1_000_000])
    print_by_size(measure, parser.parse_args().items)


if __name__ == "__main__":
    main()
