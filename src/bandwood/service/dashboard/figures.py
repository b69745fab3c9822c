"""Counts as the page shows them, and an item as it names it."""

from collections.abc import Sequence
from typing import Any, Literal

from msgspec import Struct

from bandwood.recommender import Recommender
from bandwood.service.totals.timeline import Counts

MOST_LABELS = 4
LONGEST_LABEL = 40  # characters


class Figures(Struct):
    """`rate` is the share of lists with a payoff, and `mean` the mean reward of an item that was shown.

    `payoff` is the sum of the rewards, counted from the bottom of their range: with clicks, their number.
    """

    lists: int
    shown: int
    payoff: float
    rated: int
    purchases: int
    revenue: float
    rate: float | None
    mean: float | None


class Item(Struct):
    id: str
    title: str  # the id, if it has none
    about: str  # for an item with no title, some of its labels
    image: str | None
    price: float | None
    status: Literal["available", "unavailable"]


def figures(counts: Counts, recommender: Recommender) -> Figures:
    if recommender.unrewarded == "ignore":
        mean = ratio(counts.ratings, counts.rated)
    else:
        mean = ratio(counts.payoff + recommender.reward_range[0] * counts.shown, counts.shown)
    return Figures(
        lists=round(counts.lists),
        shown=round(counts.shown),
        payoff=round(counts.payoff, 6),
        rated=round(counts.rated),
        purchases=round(counts.purchases),
        revenue=round(counts.revenue, 6),
        rate=ratio(counts.rewarded, counts.lists),
        mean=mean,
    )


def ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole > 0 else None


def described(recommender: Recommender, ids: Sequence[str]) -> list[Item]:
    catalog = recommender.catalog
    return [
        Item(
            id=item,
            title=str(shown["title"] or item),
            about="" if shown["title"] else _labels(catalog.item(item)),
            image=str(shown["image"]) if shown["image"] else None,
            price=float(catalog.prices[catalog.leaf[item]]),  # JSON gives null for NaN
            status="available" if catalog.tree.size[catalog.leaf[item]] else "unavailable",
        )
        for item, shown in zip(ids, catalog.display(ids, ("title", "image")), strict=True)
    ]


def _labels(columns: dict[str, Any]) -> str:
    texts = (cell for name, cell in columns.items() if name != "id" and isinstance(cell, str))
    labels = dict.fromkeys(text for text in texts if len(text) <= LONGEST_LABEL and not text.isdigit())
    return " · ".join(list(labels)[-MOST_LABELS:])
