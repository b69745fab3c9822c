"""Logs of totals, where a row stands for many showings: `impressions` beside `clicks`."""

from collections.abc import Iterable, Iterator
from typing import Literal

import numpy as np
import polars as pl

from bandwood.tables.columns import name_words
from bandwood.tables.spool import Spool

# Beyond this, every row's showings are thinned by one factor: the rates stay, and the fit ends in minutes.
MOST_SHOWINGS = 5_000_000
_FRAME_ROWS = 100_000
_COUNTED = ("click", "conver", "purchase", "order", "like", "success", "bought")


def total_kind(reward: str) -> Literal["count", "rate", "amount"]:
    words = name_words(reward)
    if not {"ctr", "cvr", "rate"}.isdisjoint(words):
        return "rate"
    return "count" if any(word.startswith(_COUNTED) for word in words) else "amount"


def as_showings(frames: Iterable[pl.DataFrame], reward: str, remarks: list[str]) -> Iterator[pl.DataFrame]:
    """A row for each showing. Clicks go to as many of them, and an amount of money is shared out evenly."""
    totals = Spool()
    for frame in frames:
        totals.append(frame)
    if not totals.rows:
        return
    showings = sum(float(frame["showings"].sum()) for frame in totals)
    kind = total_kind(reward)
    share, random = min(MOST_SHOWINGS / max(showings, 1), 1), np.random.default_rng(0)
    remarks.append(
        f"These are totals: {totals.rows:,} rows stand for {showings:,.0f} showings."
        + f" {share:.2%} of each row's are learned." * (share < 1)
    )
    for frame in totals:
        counts, total = frame["showings"].to_numpy(), frame["reward"].to_numpy()
        mean = total if kind == "rate" else total / np.maximum(counts, 1)
        counts = np.floor(counts * share + random.random(len(counts))).astype(np.int64)
        ends = np.cumsum(counts)
        # Rounded at random, so that rates of less than one click in a row's showings are kept on average.
        clicks = np.floor(np.round(mean * counts, 6) + random.random(len(counts)))
        for start in range(0, ends[-1], _FRAME_ROWS):
            shown = np.arange(start, min(start + _FRAME_ROWS, ends[-1]))
            rows = np.searchsorted(ends, shown, "right")
            rewards = mean[rows] if kind == "amount" else (ends[rows] - shown <= clicks[rows]) * 1.0
            yield frame[rows].with_columns(reward=rewards).drop("showings")
