"""Say how a table of events was read, and what was left out."""

from collections import Counter

import polars as pl

from bandwood.observations.kinds import REFUND
from bandwood.observations.lines import FEES
from bandwood.tables import ColumnRole
from bandwood.tables.columns import listed, name_words
from bandwood.tables.frames import as_text

NO_USERS = "No column names a user or an order, so these events show only what is popular."
LIKE_REWARD = "may say which rows paid off"

_FEES_NAMED = 4
_OUTCOMES = {"score", "grade", "vote", "outcome", "response", "feedback"}
_NOTES = {
    "user": "the site must send these same ids as user",
    "visitor": "stands in where there is no user",
    "shown": "the items that were on the page",
}


class LeftOut:
    """Counts of rows by the reason for leaving them out, and a detail for some reasons."""

    def __init__(self, details: dict[str, str]) -> None:
        self.counts: Counter[str] = Counter()
        self._details = details

    def add(self, reason: str, count: int, detail: str = "") -> None:
        self.counts[reason] += count
        self._details.setdefault(reason, detail)

    def add_lines(self, lines: pl.DataFrame) -> None:
        """Those that have a reason in `left_out`."""
        names = pl.coalesce("title", "item").drop_nulls().unique(maintain_order=True).head(_FEES_NAMED)
        groups = lines.drop_nulls("left_out").group_by("left_out", maintain_order=True).agg(pl.len(), names)
        for reason, count, examples in groups.iter_rows():
            self.add(reason, count, f"such as {listed(examples)}" if reason == FEES else "")

    def remarks(self) -> list[str]:
        return [
            f"{reason}, left out: {count:,}" + (f" ({detail})." if (detail := self._details[reason]) else ".")
            for reason, count in self.counts.items()
        ]


def remarks_on(events: pl.DataFrame, roles: dict[str, str], undated: int) -> list[str]:
    refunds, guests = events.select(
        (pl.col("kind") == REFUND).sum(),
        pl.col("order").filter(pl.col("user").is_null()).drop_nulls().n_unique(),
    ).row(0)
    counts = {
        "Cancelled and refunded lines, which count as no purchase": refunds,
        "Guests' orders, each of which counts as a visit of its own": guests,
        "Rows with no time, taken to be from now": undated if "time" in roles else 0,
    }
    remarks = [f"{label}: {count:,}." for label, count in counts.items() if count]
    return remarks if roles.keys() & {"user", "visitor", "order"} else [NO_USERS, *remarks]


def column_roles(sample: pl.DataFrame, roles: dict[str, str], context: list[str]) -> list[ColumnRole]:
    if "user" not in roles:
        roles = {"user" if role == "visitor" else role: name for role, name in roles.items()}
    used = [ColumnRole(name, role, _NOTES.get(role, "")) for role, name in roles.items()]
    is_bare = not roles.keys() & {"kind", "order", "shown", "quantity", "rating", "clicked", "purchased"}
    others = [name for name in sample.columns if name not in roles.values()]
    return used + [
        ColumnRole(name, "context")
        if name in context
        else ColumnRole(name, "ignored", LIKE_REWARD if is_bare and _is_like_reward(sample[name]) else "")
        for name in others
    ]


def _is_like_reward(cells: pl.Series) -> bool:
    if not _OUTCOMES.isdisjoint(name_words(cells.name)) and cells.n_unique() > 1:
        return True
    texts = as_text(cells.head(10_000)).drop_nulls().str.to_lowercase()
    is_nothing = texts.str.contains(r"^(0|0\.0+|false|no)$")
    return (
        is_nothing.any()
        and not is_nothing.all()
        and texts.str.contains(r"^([\d.]+|true|false|yes|no)$").all()
    )
