"""The requests that a site would have made during the last part of its events, and their right answers."""

from typing import NamedTuple

import numpy as np
import polars as pl

from bandwood.observations.kinds import IMPRESSION, PURCHASE, REFUND

# For each placement, its name and what is asked there.
TASKS = {
    "home": ("Next order", "what a customer buys next, asked before the order"),
    "basket": ("Rest of the basket", "the other items of an order, given one to three of its lines"),
    "product": ("Next item", "the next other item that a visitor turns to, given the present one"),
}
MOST_GIVEN = 3


class HeldOutRequest(NamedTuple):
    known: int  # how many events have happened
    placement: str
    user: str | None
    visitor: int  # the same for all questions about one user, or one guest's order
    given: list[int]
    wanted: list[int]


def choices(events: pl.DataFrame, leaves: pl.Series) -> pl.DataFrame:
    """The events in which someone took an item of the catalog, with their `row` among all events."""
    user, order = (pl.col(name).to_physical().cast(pl.Int64) for name in ("user", "order"))
    rows = events.with_row_index("row").with_columns(leaf=leaves)
    return rows.filter(~pl.col("kind").is_in([IMPRESSION, REFUND]), pl.col("leaf") >= 0).select(
        "row",
        "user",
        "leaf",
        visitor=pl.coalesce(user, -1 - order),
        basket=pl.when(pl.col("kind") == PURCHASE).then(order),
    )


def questions(taken: pl.DataFrame, share: float, most: int, rng: np.random.Generator) -> list[HeldOutRequest]:
    """In time order, about the last `share` of the events. Past `most` of a kind, a random sample."""
    began = pl.when(pl.col("basket").is_null()).then("row").otherwise(pl.col("row").min().over("basket"))
    recent = taken.filter(began >= pl.col("row").quantile(1 - share, "higher")).drop_nulls("visitor")
    orders = (
        recent.drop_nulls("basket")
        .group_by("basket", maintain_order=True)
        .agg(pl.first("row", "user", "visitor"), lines=pl.col("leaf").unique(maintain_order=True))
    )
    lines, size = pl.col("lines"), pl.col("lines").list.len()
    given = 1 + pl.int_range(pl.len()) % pl.min_horizontal(MOST_GIVEN, size - 1)
    steps = recent.with_columns(following=pl.col("leaf").shift(-1).over("visitor"))
    asked = {
        "home": orders.drop_nulls("user").with_columns(given=lines.list.head(0), wanted=lines),
        "basket": orders.filter(size > 1).with_columns(
            given=lines.list.head(given), wanted=lines.list.slice(given)
        ),
        "product": steps.filter(
            pl.col("basket").is_null(), pl.col("following") != pl.col("leaf")
        ).with_columns(pl.col("row") + 1, given=pl.concat_list("leaf"), wanted=pl.concat_list("following")),
    }
    found = [
        HeldOutRequest(row, placement, *details)
        for placement, frame in asked.items()
        for row, *details in frame[np.sort(rng.permutation(frame.height)[:most])]
        .select("row", "user", "visitor", "given", "wanted")
        .iter_rows()
    ]
    return sorted(found, key=lambda question: question.known)
