"""Real behaviour, cut into a history and the requests that follow it. See README.md beside this file."""

import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

DATA = Path(os.environ.get("STREAMS_DATA") or Path(__file__).parent / "data")
K = 10
HISTORY = 0.7  # the share of the events that comes before the first request
GAINS = 1 / np.log2(2 + np.arange(K))


@dataclass(frozen=True)
class Request:
    seen: int  # how many events have happened
    placement: str
    user: str
    given: tuple[str, ...]  # what the visitor is looking at, or has in the basket
    wanted: frozenset[str]  # what they really took next; hidden from recommenders

    def ndcg(self, shown: list[str]) -> float:
        assert len(set(shown)) == len(shown) <= K and not set(shown) & set(self.given)
        return (
            sum(gain for gain, item in zip(GAINS, shown, strict=False) if item in self.wanted)
            / GAINS[: len(self.wanted)].sum()
        )


@dataclass(frozen=True)
class Stream:
    name: str
    items: pl.DataFrame
    events: pl.DataFrame  # time, user, item, and perhaps order
    kind: str
    requests: list[Request]

    def scores(self, lists: list[list[str]]) -> dict[str, dict[str, float]]:
        """For each placement, the mean NDCG@10 and the mean number of wanted items in a list."""
        rows = [
            (f"{self.name}/{request.placement}", request.ndcg(shown), len(request.wanted.intersection(shown)))
            for request, shown in zip(self.requests, lists, strict=True)
        ]
        means = (
            pl.DataFrame(rows, {"task": str, "ndcg": float, "hits": float}, orient="row")
            .group_by("task")
            .mean()
        )
        return {task: {"ndcg": ndcg, "hits": hits} for task, ndcg, hits in means.sort("task").iter_rows()}


def orders(name: str, items: pl.DataFrame, events: pl.DataFrame) -> Stream:
    """Before each order the home page asks; with one to three of its lines given, the basket does."""
    requests = []
    grouped = events.with_row_index().group_by("order", maintain_order=True)
    for number, (_, seen, user, lines) in enumerate(
        grouped.agg(pl.first("index", "user"), "item").iter_rows()
    ):
        if seen >= HISTORY * len(events):
            requests.append(Request(seen, "home", user, (), frozenset(lines)))
            if (size := 1 + number % 3) < len(lines):
                requests.append(Request(seen, "basket", user, tuple(lines[:size]), frozenset(lines[size:])))
    return Stream(name, items, events, "purchase", requests)


def views(name: str, items: pl.DataFrame, events: pl.DataFrame) -> Stream:
    """Each item's page asks, and the visitor's next item is wanted."""
    following = events.with_columns(following=pl.col("item").shift(-1).over("user")).with_row_index()
    rows = following.filter(pl.col("index") >= HISTORY * len(events), pl.col("following") != pl.col("item"))
    requests = [
        Request(index + 1, "next", user, (item,), frozenset([wanted]))
        for index, user, item, wanted in rows.select("index", "user", "item", "following").iter_rows()
    ]
    return Stream(name, items, events, "view", requests)


def leave_one_out(name: str, items: pl.DataFrame, events: pl.DataFrame) -> Stream:
    """The papers' protocol: each user's last item is wanted, and the one before is given, not learned."""
    history = events.filter(pl.int_range(pl.len()).reverse().over("user") >= 2)
    ends = events.group_by("user", maintain_order=True).agg(pl.col("item").tail(2))
    requests = [
        Request(len(history), "next", user, (given,), frozenset([last]))
        for user, (given, last) in ends.iter_rows()
    ]
    return Stream(name, items, history, "purchase", requests)


def stored(cut, name: str, tuning: bool = False) -> Stream:
    """For `tuning`, the history is cut again, so that no request that is reported is played."""
    stream = cut(name, *(pl.read_parquet(DATA / f"{name}-{part}.parquet") for part in ("items", "events")))
    return cut(name, stream.items, stream.events[: stream.requests[0].seen]) if tuning else stream


STREAMS = {
    name: partial(stored, cut, name)
    for name, cut in {
        "giftshop": orders,
        "supermarket": orders,
        "clickstream": views,
        "films": views,
        "beauty": leave_one_out,
        "toys": leave_one_out,
    }.items()
}
