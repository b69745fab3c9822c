"""What each signal is worth: behaviour's own ranking without it, on the tuning part of the streams."""

import argparse
from unittest import mock

import numpy as np
from streams import STREAMS, K, Stream

from bandwood.behaviour import Behaviour, features, ranker, workspace
from bandwood.catalog.allowed import EVERYTHING
from bandwood.catalog.catalog import Catalog
from bandwood.observations import Observations

w, f = workspace, features
SIGNALS = {
    "nothing": [],
    "links": range(w.LATEST, w.USERS_NEXT),
    "links of the best candidates": [w.SECOND_AFTER, w.SECOND_BESIDE],
    "similar users": [w.USERS_NEXT, w.USERS_NEAR],
    "habits": range(f.HABITS + 1, f.TOKENS),  # the first, whether the user has had the item, stays
    "tokens": [w.SAME_TOKEN, *range(f.TOKENS, f.LIKENESS)],
    "the tree and likeness": [w.ALIKE, *range(f.LIKENESS, f.REQUEST)],
    "popularity": [w.POPULAR, *range(f.POPULARITY, f.HABITS)],
    "the kind of request": [f.REQUEST, *range(f.GIVEN + 1, w.FEATURES - 1)],
    "the network": [],
}


class Blinkered(Behaviour):
    """Hides some features from the ranker, and some evidence from the rough score."""

    hidden: list[int]

    def _ask(self, *request):
        self._ranker.mixture[..., [column for column in self.hidden if column < w.EVIDENCE]] = 0
        items, rows = super()._ask(*request)
        rows[:, self.hidden] = f.FLOOR
        return items, rows


def play(stream: Stream, catalog: Catalog, hidden: list[int]) -> list[list[str]]:
    behaviour, events, count = Blinkered(catalog, 1), stream.events, len(stream.events)
    behaviour.hidden, has_orders, blank = hidden, "order" in events.columns, [None] * count
    items, times = events["item"].to_list(), events["time"].to_list()
    orders = events["order"].to_list() if has_orders else blank
    columns = items, events["user"].to_list(), [stream.kind] * count, times, orders, blank, blank
    leaves, seen, lists = catalog.find_all(items), 0, []
    for request in stream.requests:
        if request.seen > seen:
            new, seen = slice(seen, request.seen), request.seen
            batch = Observations(*(column[new] for column in columns))
            behaviour.observe(batch, leaves[new], ahead=len(batch))
        now = times[seen if has_orders else seen - 1]
        found = behaviour.suggest(request.user, catalog.find_all(request.given), now, EVERYTHING)
        lists.append(catalog.ids[found.items[:K]].tolist())
    return lists


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("signals", nargs="*", default=list(SIGNALS))
    streams = [load(tuning=True) for load in STREAMS.values()]
    catalogs = [Catalog.build(stream.items, seed=1) for stream in streams]
    for signal in parser.parse_args().signals:
        scores = {}
        with mock.patch.object(ranker, "RATE", 0.0 if signal == "the network" else ranker.RATE):
            for stream, catalog in zip(streams, catalogs, strict=True):
                scores |= stream.scores(play(stream, catalog, list(SIGNALS[signal])))
        ndcgs = {task: score["ndcg"] for task, score in scores.items()}
        cells = ", ".join(f"{task} {ndcg:.4f}" for task, ndcg in ndcgs.items())
        print(f"without {signal}: {np.exp(np.mean(np.log(list(ndcgs.values())))):.4f} | {cells}", flush=True)
