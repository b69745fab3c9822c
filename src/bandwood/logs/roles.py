"""Which column of a log is the item, the reward, the probability, the position and the time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain, product

import polars as pl

from bandwood.errors import BandwoodError
from bandwood.logs.totals import Totals, find_totals
from bandwood.tables import find_column, name_key
from bandwood.tables.columns import as_names, has_clocks, listed, mostly, name_words, named_column

ONLY_CLICKS = (
    "From clicks alone one can learn what was popular, but not what visitors prefer, because what they "
    "passed over is missing. Add a row with reward 0 for each item that was shown and not clicked, or take "
    "these rows as events, with fit --events or backtest."
)
# The columns of `bandwood export` that have no other role.
EXPORT_EXTRAS = (
    *("decision_id", "holdout", "user_id", "placement", "given", "exclude", "among", "category_filter"),
    *("where", "exclude_seen", "keep_unknown", "pin", "boost", "purchases", "revenue"),
)

# Usual names, surest first: a later group counts only if no column has a name of an earlier one.
_KINDS_OF_ITEM = ["item", "product", "article", "movie", "book", "video", "content", "story", "track", "ad"]
_EPOCHS = [
    "".join(parts)
    for parts in product(
        ["", "event", "unix"], ["timestamp", "time", "ts", "epoch"], ["", "ms", "s", "utc", "unix"]
    )
]
_USUAL_NAMES = {
    "item": [
        ["sku", "handle", *(f"{kind}_id" for kind in _KINDS_OF_ITEM)],
        [*_KINDS_OF_ITEM, "action", "arm"],
        ["id"],
    ],
    "reward": [
        ["click", "clicked", "is_click", "is_clicked", "reward", "rating", "payoff"],
        ["clicks", "purchase", "purchased", "bought", "conversion", "converted", "revenue", "stars", "liked"],
    ],
    "probability": [
        ["propensity_score", "pscore", "propensity", "probability", "prob", "slot_probability", "action_prob"]
    ],
    "position": [["position"], ["pos", "slot", "rank"]],
    "time": [
        ["timestamp", "datetime", "event_time", "shown_at"],
        ["time", "ts", "created_at"],
        ["date"],
        _EPOCHS,
    ],
}
# Less of these is better, and the model would seek more.
_COSTS = {"cost", "costs", "loss", "regret", "penalty", "latency", "bounce", "bounced", "churn", "churned"}
# Below this, a number named "time" is an hour or a duration, not an epoch or a spreadsheet's date.
_LEAST_TIME = 20_000


class NoRewards(BandwoodError):
    """The log has no column of rewards, or only clicks. It may still be read as events."""


@dataclass(frozen=True, kw_only=True)
class LogColumns:
    """Names of a log's columns. Those left out are recognised by their usual names.

    `context` limits the context to the columns named. `time_format` is a strftime pattern.
    `item_features` describe the item, for `Log.catalog`.
    """

    item: str | None = None
    reward: str | None = None
    probability: str | None = None
    position: str | None = None
    time: str | None = None
    time_format: str | None = None
    context: Sequence[str] | None = None
    ignore: Sequence[str] = ()
    item_features: Sequence[str] = ()

    def __post_init__(self) -> None:
        for option in "ignore", "context":
            if isinstance(getattr(self, option), str):
                object.__setattr__(self, option, [getattr(self, option)])


@dataclass(frozen=True)
class MainColumns:
    item: str
    reward: str
    probability: str | None
    position: str | None
    time: str | None
    # The time of day, where it stands apart from the date.
    clock: str | None
    totals: Totals | None
    extras: tuple[str, ...]


def named_columns(sample: pl.DataFrame, names: Sequence[str] | None, option: str) -> list[str]:
    """The columns that the user named, in any letter case. A field of a context object needs no prefix."""
    spelt = (f"context.{name}" if f"context.{name}" in sample.columns else name for name in as_names(names))
    return [named_column(sample.columns, name, option) for name in spelt]


def find_main_columns(sample: pl.DataFrame, given: LogColumns, catalog_id: str | None) -> MainColumns:
    named = {
        option: named_columns(sample, getattr(given, option), f"--{option}")
        for option in ("ignore", "context", *_USUAL_NAMES)
    }
    free = [name for name in sample.columns if name not in chain(*named.values())]

    def find(role: str, fits: Callable[[pl.Series], bool] = lambda _: True) -> str | None:
        if named[role]:
            return named[role][0]
        groups = _USUAL_NAMES[role]
        if role == "item" and catalog_id and name_key(catalog_id) != "id":
            groups = [[catalog_id], *groups]
        usable = free + named["context"] if role == "time" else free  # the time may be context as well
        for names in groups:
            keys = set(map(name_key, names))
            fitting = [name for name in usable if name_key(name) not in keys or fits(sample[name])]
            if found := find_column(fitting, names, f"log's {role}", f"--{role}"):
                return found
        return None

    item, reward = find("item"), find("reward")
    totals = None if reward and is_rating(reward) else find_totals(sample, free, reward)
    reward = _checked_reward(sample, totals.reward if totals else reward, item)
    if item is None:
        raise BandwoodError(
            f"The log has no column of items. Name one of {listed(sample.columns)} with --item."
        )
    probability, position = (
        find("probability", lambda cells: cells.count() > 0),
        find("position", _has_digits),
    )
    time = find("time", lambda cells: _has_times(cells, given.time_format))
    clock = next((name for name in free if name_key(name) == "time" and has_clocks(sample[name])), None)
    is_export = probability == "slot_probability" and "decision_id" in sample.columns
    extras = tuple(name for name in EXPORT_EXTRAS if is_export and name in sample.columns)
    has_date = time is not None and name_key(time) == "date"
    return MainColumns(item, reward, probability, position, time, clock if has_date else None, totals, extras)


def _checked_reward(sample: pl.DataFrame, reward: str | None, item: str | None) -> str:
    costs = [name for name in sample.columns if not _COSTS.isdisjoint(name_words(name))]
    is_bandit_log = name_key(item or "") in ("action", "arm")
    if reward in costs or (reward is None and costs and is_bandit_log):
        cost = reward or costs[0]
        raise BandwoodError(
            f"Less of {cost!r} is better, and a model seeks more of its reward. "
            f"Give a column in which more is better, such as 1 - {cost}, and name it reward."
        )
    if reward is None:
        others = [name for name in sample.columns if name not in costs]
        raise NoRewards(
            f"The log has no column of rewards. Name one of {listed(others)} with --reward. "
            f"Or is each row a click? {ONLY_CLICKS}"
        )
    return reward


def is_rating(name: str) -> bool:
    return not {"rating", "stars"}.isdisjoint(name_words(name))


def _has_digits(cells: pl.Series) -> bool:
    return mostly(cells, r"^\d")


def _has_times(cells: pl.Series, time_format: str | None) -> bool:
    if not _has_digits(cells) and not mostly(cells, r"\d{4}"):
        return False
    if name_key(cells.name) == "timestamp" or cells.dtype in (pl.Datetime, pl.Date):
        return True
    if has_clocks(cells):
        return False
    if time_format or (cells.dtype == pl.String and mostly(cells, r"\d[-/. ]\w+[-/. ,]+\d|\w+ \d+, \d")):
        return True
    numbers = cells.cast(pl.String).str.replace(",", ".").cast(pl.Float64, strict=False)
    return (numbers >= _LEAST_TIME).sum() * 2 > len(cells)
