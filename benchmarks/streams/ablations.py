"""What each signal is worth in behaviour's own ranking, on the tuning part of the streams.

One network for each signal learns and ranks without it. They all get the same candidates.
"""

import sys

import numpy as np
from streams import STREAMS, K, Stream

from bandwood.behaviour import Behaviour, asking, features, workspace
from bandwood.behaviour.network import CandidateNetwork, forward
from bandwood.catalog.catalog import Catalog
from bandwood.observations import Observations

w, f = workspace, features
SIGNALS = {
    "links": range(w.LATEST, w.USERS_NEXT),
    "links of the best candidates": [w.SECOND_AFTER, w.SECOND_BESIDE],
    "similar users": [w.USERS_NEXT, w.USERS_NEAR],
    "habits": range(f.HABITS + 1, f.TOKENS),  # the first, whether the user has had the item, stays
    "tokens": [w.SAME_TOKEN, *range(f.TOKENS, f.LIKENESS)],
    "the tree and likeness": [w.ALIKE, *range(f.LIKENESS, f.REQUEST)],
    "popularity": [w.POPULAR, *range(f.POPULARITY, f.HABITS)],
    "the kind of request": [f.REQUEST, *range(f.GIVEN + 1, w.FEATURES - 1)],
}


def score(network, rows):
    layers, limits = network.parameters["average"], network.parameters["limits"]
    return forward(layers, np.log(rows).clip(*limits))[0]


class Networks(CandidateNetwork):
    """Stands in for the network, and trains the others beside it."""

    def __init__(self):
        super().__init__(1)
        self.others = {signal: CandidateNetwork(1) for signal in SIGNALS}

    def learn(self, rows, *rest):
        for signal, other in self.others.items():
            other.learn(self.without(signal, rows), *rest)
        super().learn(rows, *rest)

    def without(self, signal, rows):
        rows = rows.copy()
        rows[:, list(SIGNALS[signal])] = f.FLOOR
        weights = self.parameters["mixture"][int(rows[0, f.GIVEN] > 1), (rows[:, f.HABITS] > 1).astype(int)]
        rows[:, f.ROUGH] = ((rows[:, : w.EVIDENCE] - f.FLOOR).clip(0) * weights).sum(axis=1) + 1e-6
        return rows

    def all_scores(self, rows):
        scores = {signal: score(other, self.without(signal, rows)) for signal, other in self.others.items()}
        return scores | {"the network": rows[:, f.ROUGH], "nothing": score(self, rows)}


def play(stream: Stream) -> dict[str, list[list[str]]]:
    catalog, events, count = Catalog.build(stream.items, seed=1), stream.events, len(stream.events)
    behaviour, has_orders, blank = Behaviour(catalog, 1), "order" in events.columns, [None] * count
    behaviour._network = networks = Networks()
    items, times = events["item"].to_list(), events["time"].to_list()
    orders = events["order"].to_list() if has_orders else blank
    columns = items, events["user"].to_list(), [stream.kind] * count, times, orders, blank, blank
    leaves, seen, lists = catalog.find_all(items), 0, {}
    for request in stream.requests:
        if request.seen > seen:
            new, seen = slice(seen, request.seen), request.seen
            batch = Observations(*(column[new] for column in columns))
            behaviour.observe(batch, leaves[new], ahead=len(batch))
        row, given = behaviour._users.find(request.user), catalog.find_all(request.given)
        question = w.Question(row, given, float(times[seen if has_orders else seen - 1]))
        found, rows = asking.examine(behaviour._tables, behaviour._goods, networks.parameters, question)
        for signal, scores in networks.all_scores(rows).items():
            lists.setdefault(signal, []).append(catalog.ids[found[np.argsort(-scores)[:K]]].tolist())
    return lists


if __name__ == "__main__":
    for name in sys.argv[1:] or STREAMS:
        stream = STREAMS[name](tuning=True)
        scores = {signal: stream.scores(lists) for signal, lists in play(stream).items()}
        for task, whole in scores.pop("nothing").items():
            changes = (
                f"{signal} {each[task]['ndcg'] / whole['ndcg'] - 1:+.1%}" for signal, each in scores.items()
            )
            print(f"{task}: NDCG@10 {whole['ndcg']:.4f}. Without", ", ".join(changes), flush=True)
