"""RecTools' SASRec on the streams of views, with full softmax and five refits. Needs `rectools[torch]`."""

import json
import sys

import pandas as pd
from peers import RUNS, Past
from rectools.dataset import Dataset
from rectools.models import SASRecModel
from streams import STREAMS, K

REFITS = 5
SIZES = {"clickstream": (8, 15), "films": (30, 25)}  # items of history, and epochs


def dataset(sequences) -> Dataset:
    rows = [
        (user, item, 1, place) for user, items in enumerate(sequences) for place, item in enumerate(items)
    ]
    frame = pd.DataFrame(rows, columns=["user_id", "item_id", "weight", "datetime"])
    return Dataset.construct(frame.assign(datetime=pd.to_datetime(frame["datetime"], unit="D")))


def play(name: str) -> dict:
    stream, (length, epochs) = STREAMS[name](), SIZES[name]
    past, lists, size = Past(stream), [], -(-len(stream.requests) // REFITS)
    for batch in (stream.requests[start : start + size] for start in range(0, len(stream.requests), size)):
        histories = [past.item[rows[rows < batch[0].seen]] for rows in past.rows.values()]
        pieces = [
            items[start : start + length + 1]
            for items in histories
            for start in range(0, len(items) - 1, length)
        ]
        model = SASRecModel(
            n_blocks=1,
            n_heads=1,
            n_factors=64,
            session_max_len=length,
            dropout_rate=0.3,
            loss="softmax",
            lr=0.003,
            batch_size=64,
            epochs=epochs,
        ).fit(dataset(pieces))
        asked = [
            past.item[rows[rows < request.seen]] for request in batch for rows in [past.rows[request.user]]
        ]
        recent = dataset(items[-length:] for items in asked)
        ranked = model.recommend(
            range(len(batch)), recent, 300, filter_viewed=False, on_unsupported_targets="ignore"
        )
        found = ranked.groupby("user_id")["item_id"].agg(list)
        for place, items in enumerate(asked):
            hidden = set(items if name == "films" else items[-1:])
            lists.append([past.ids[item] for item in found.get(place, []) if item not in hidden][:K])
    ((task, scores),) = stream.scores(lists).items()
    return {
        "task": task,
        "peer": "rectools_sasrec",
        **scores,
        "settings": {"length": length, "epochs": epochs},
    }


if __name__ == "__main__":
    for name in sys.argv[1:] or SIZES:
        line = json.dumps(play(name))
        print(line, flush=True)
        with RUNS.open("a") as file:
            file.write(line + "\n")
