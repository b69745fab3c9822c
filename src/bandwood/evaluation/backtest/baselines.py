"""What a shop could build in a day: best-sellers, buy again and bought together.

Each knows every event up to the request, fills a short list with best-sellers, and has several settings.
"""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from bandwood.arrays import Doubles, Longs
from bandwood.evaluation.backtest.questions import HeldOutRequest

BEST_SELLERS, BUY_AGAIN, TOGETHER = "best-sellers", "buy again", "bought together"

# How many times a sale's weight halves over the span of the events, or over 100 of a customer's own.
_HALVINGS = (0, 8, 64, 512)
_OWN_HALVINGS = (0.01, 1, 20)
# The power of an item's sales by which its pairs are divided: 0 counts them, and 0.5 gives the cosine.
_DAMPINGS = (0.0, 0.25, 0.5)
_QUERY_ITEMS, _BASKETS_PER_ITEM, _BEST_SELLERS_KEPT = 20, 5000, 500
_HISTORY_KEPT = 2000  # events of one user; a shop may book all its walk-in sales to one account
# Outside an order, an item is together with this many that its visitor took before.
_WINDOW = 2


class Baselines:
    def __init__(self, taken: pl.DataFrame, nodes: int, k: int) -> None:
        self._k, self._known = k, 0
        self._rows, self._leaves = taken["row"].to_numpy(), taken["leaf"].to_numpy()
        self._users = taken["user"]
        self._sales = np.zeros((len(_HALVINGS), nodes))
        self._leaders = [np.zeros(0, np.int64) for _ in _HALVINGS]  # the best-sellers by each row of sales
        self._histories: dict[str | None, deque[int]] = defaultdict(lambda: deque(maxlen=_HISTORY_KEPT))
        self._ends, self._baskets = _baskets(taken, nodes)
        self._baskets_of = self._baskets.tocsc()
        self._basket_weights = np.diff(self._baskets.indptr) ** -0.5

    def lists(self, question: HeldOutRequest) -> Iterator[tuple[str, list[int]]]:
        """A list for each method and setting, in a fixed order. Questions must come in time order."""
        self._catch_up(question.known)
        history = [] if question.user is None else list(self._histories[question.user])
        sellers = [leaders.tolist() for leaders in self._leaders]
        together = self._together(question, history)
        for left_out in (set(question.given), {*question.given, *history}):
            yield from ((BEST_SELLERS, self._list(ranked, left_out)) for ranked in sellers)
            yield from ((TOGETHER, self._list(chain(ranked, sellers[1]), left_out)) for ranked in together)
        for ranked in self._own(history):
            yield BUY_AGAIN, self._list(chain(ranked, sellers[1]), set(question.given))

    def _catch_up(self, known: int) -> None:
        new = slice(self._known, int(np.searchsorted(self._rows, known)))
        ages = 1 - np.arange(new.start, new.stop) / len(self._rows)
        for row, (sales, halvings) in enumerate(zip(self._sales, _HALVINGS, strict=True)):
            np.add.at(sales, self._leaves[new], 0.5 ** (halvings * ages))
            # These sums only grow, so no item joins the leaders unless it has just sold.
            rivals = np.union1d(self._leaders[row], self._leaves[new])
            self._leaders[row] = _best(rivals, sales[rivals], _BEST_SELLERS_KEPT)
        for user, leaf in zip(self._users[new], self._leaves[new].tolist(), strict=True):
            self._histories[user].append(leaf)
        self._known = new.stop

    def _own(self, history: list[int]) -> Iterator[list[int]]:
        items, places = np.unique(np.array(history, np.int64), return_inverse=True)
        ages = np.arange(len(history))[::-1] / 100
        for halvings in _OWN_HALVINGS:
            yield items[np.argsort(-np.bincount(places, 0.5 ** (halvings * ages)))].tolist()

    def _together(self, question: HeldOutRequest, history: list[int]) -> list[list[int]]:
        """By the baskets that hold the given items, or else the visitor's latest."""
        complete, holders = np.searchsorted(self._ends, question.known), self._baskets_of
        found, weights = [np.zeros(0, np.int64)], [np.zeros(0)]
        for item in question.given or history[-_QUERY_ITEMS:]:
            baskets = holders.indices[holders.indptr[item] : holders.indptr[item + 1]]
            found.append(baskets := baskets[: np.searchsorted(baskets, complete)][-_BASKETS_PER_ITEM:])
            weights.append(self._basket_weights[baskets] / np.sqrt(max(len(baskets), 1)))
        pairs = np.concatenate(weights) @ self._baskets[np.concatenate(found)]
        count, items = self._k + len(question.given) + len(history), np.flatnonzero(pairs > 0)
        pairs, sales = pairs[items], self._sales[0, items] + 1
        return [_best(items, pairs / sales**damping, count).tolist() for damping in _DAMPINGS]

    def _list(self, ranked: Iterable[int], left_out: set[int]) -> list[int]:
        chosen: dict[int, None] = {}
        for item in ranked:
            if item not in left_out:
                chosen[item] = None
                if len(chosen) == self._k:
                    break
        return list(chosen)


def _best(items: Longs, scores: Doubles, count: int) -> Longs:
    top = np.sort(np.argpartition(-scores, count)[:count]) if len(items) > count else np.arange(len(items))
    return items[top[np.argsort(-scores[top], kind="stable")]]


def _baskets(taken: pl.DataFrame, nodes: int) -> tuple[Longs, csr_array]:
    """The row at which each basket is complete, in order, and a matrix of baskets by items."""
    lines = taken.drop_nulls("basket").select("leaf", end=pl.col("row").max().over("basket"))
    steps = taken.drop_nulls("visitor").with_columns(
        pl.col("leaf").shift(back).over("visitor").alias(f"{back} back") for back in range(_WINDOW + 1)
    )
    steps = steps.filter(pl.col("basket").is_null())
    windows = [steps.select(leaf=f"{back} back", end="row") for back in range(_WINDOW + 1)]
    members = pl.concat([lines, *windows]).drop_nulls().unique()
    ends, baskets = np.unique(members["end"].to_numpy(), return_inverse=True)
    return ends, csr_array(
        (np.ones(members.height), (baskets, members["leaf"].to_numpy())), (len(ends), nodes)
    )
