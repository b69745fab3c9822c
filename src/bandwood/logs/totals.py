"""Logs of totals, where a row stands for many showings: `impressions` beside `clicks`."""

import re
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import polars as pl

from bandwood.tables import is_identifier, name_key
from bandwood.tables.cells import as_numbers
from bandwood.tables.columns import name_words
from bandwood.tables.spool import Spool

# Beyond this, every row's showings are thinned by one factor: the rates stay, and the fit ends in minutes.
MOST_SHOWINGS = 5_000_000
_FRAME_ROWS = 100_000
# A name is judged by its words, so that `Link clicks` and `n_shown` are understood.
_RESPONSES = ("click", "conver", "success", "purchase", "order", "like", "bought")  # beginnings, best first
_RATES = {"ctr", "cvr", "rate"}
# These are showings even beside a single click.
_SHOWINGS = re.compile(
    r"(n|num|total)?(impression|showing|show|display|exposure|trial)(s|count)|impr|imps|timesshown"
)
# These are showings only beside a count of clicks. Beside a single click they describe the visitor.
_PERHAPS_SHOWINGS = {
    *("impression", "impressions", "shown", "displayed", "served", "sends", "sent"),
    *("view", "views", "viewed", "pageviews"),
}
_GROUP_SIZES = {"n", "count", "freq", "frequency", "rows", "total"}
_NO_COUNTS = {"per", "cost", "share", "value", "time", "date", "position", "previous", "prev", "past", "last"}


# Whether a row's reward counts clicks, holds for each of its showings, or is money.
Measure: TypeAlias = Literal["count", "rate", "amount"]


class Totals(NamedTuple):
    reward: str
    showings: str
    measure: Measure


def find_totals(sample: pl.DataFrame, free: list[str], reward: str | None) -> Totals | None:
    """None if each row is one showing. `reward` is the column that was named, or has a usual name."""
    names = [name for name in free if _NO_COUNTS.isdisjoint(name_words(name)) and not is_identifier(name)]
    if (reward := reward or _likeliest_response(names)) is None:
        return None
    words, others = name_words(reward), [name for name in names if name != reward]
    is_response = any(word.startswith(_RESPONSES) for word in words)
    measure: Measure = "rate" if _RATES.intersection(words) else "count" if is_response else "amount"
    if showings := _find_showings(sample, others, reward, measure):
        return Totals(reward, showings, measure)
    sizes = (name for name in others if name_key(name) in _GROUP_SIZES)
    size = next((name for name in sizes if _is_grouped(sample.drop(name), reward)), None)
    return None if size is None else Totals(reward, size, "rate")


def _find_showings(sample: pl.DataFrame, names: list[str], reward: str, measure: Measure) -> str | None:
    sure = [name for name in names if _SHOWINGS.fullmatch(name_key(name))]
    likely = [
        n for n in names if name_key(n) in _GROUP_SIZES or _PERHAPS_SHOWINGS.intersection(name_words(n))
    ]
    if not sure + likely:
        return None
    rewards = as_numbers(sample[reward])
    is_total = measure == "rate" or (measure == "count" and (rewards > 1).any())
    for name in sure:
        showings = as_numbers(sample[name])
        # How often the visitor had seen the item before starts at 0.
        is_history = not is_total and not name_key(reward).endswith("s") and (showings == 0).any()
        if not is_history and 2 * showings.count() > sample[name].count():
            return name
    covering = (
        name for name in likely if (as_numbers(sample[name]) >= rewards).sum() > 0.9 * rewards.count()
    )
    return next(covering, None) if is_total else None


def _likeliest_response(names: list[str]) -> str | None:
    counts = (
        name
        for start in _RESPONSES[:4]
        for name in sorted(names, key=len)
        if any(word.startswith(start) for word in name_words(name)) and _RATES.isdisjoint(name_words(name))
    )
    return next(counts, None) or next((name for name in names if "ctr" in name_words(name)), None)


def _is_grouped(rows: pl.DataFrame, reward: str) -> bool:
    """Whether the rows are as GROUP BY leaves them: all different, and some only in their reward."""
    return rows.drop(reward).n_unique() < rows.n_unique() == rows.height


def as_showings(
    frames: Iterable[pl.DataFrame], measure: Measure, remarks: list[str]
) -> Iterator[pl.DataFrame]:
    """A row for each showing. Clicks go to as many of them, and an amount of money is shared out evenly."""
    totals = Spool()
    for frame in frames:
        totals.append(frame)
    if not totals.rows:
        return
    showings = sum(float(frame["showings"].sum()) for frame in totals)
    share, random = min(MOST_SHOWINGS / max(showings, 1), 1), np.random.default_rng(0)
    remarks.append(
        f"These are totals: {totals.rows:,} rows stand for {showings:,.0f} showings."
        + f" {share:.2%} of each row's are learned." * (share < 1)
    )
    for frame in totals:
        counts, total = frame["showings"].to_numpy(), frame["reward"].to_numpy()
        mean = total if measure == "rate" else total / np.maximum(counts, 1)
        counts = np.floor(counts * share + random.random(len(counts))).astype(np.int64)
        ends = np.cumsum(counts)
        # Rounded at random, so that rates of less than one click in a row's showings are kept on average.
        clicks = np.floor(np.round(mean * counts, 6) + random.random(len(counts)))
        for start in range(0, ends[-1], _FRAME_ROWS):
            shown = np.arange(start, min(start + _FRAME_ROWS, ends[-1]))
            rows = np.searchsorted(ends, shown, "right")
            rewards = mean[rows] if measure == "amount" else (ends[rows] - shown <= clicks[rows]) * 1.0
            yield frame[rows].with_columns(reward=rewards).drop("showings")
