"""Keep out of the context whatever will not be known when a recommendation is asked for."""

from collections.abc import Collection

import polars as pl

from bandwood.tables import name_key
from bandwood.tables.columns import name_words

DESCRIBES_OUTCOME = "describes the outcome"
DESCRIBES_ITEM = "describes the item"

_OUTCOME_WORDS = {
    *("click", "clicks", "clicked", "reward", "payoff", "rating", "rated", "stars", "review", "liked"),
    *("purchase", "purchased", "bought", "ordered", "conversion", "converted", "revenue", "profit"),
    *("dwell", "watched", "bounced", "returned", "refunded", "outcome", "ctr", "cvr", "cpc", "cpm"),
}
_OUTCOME_NAMES = {
    *("addtocart", "addedtocart", "watchtime", "readtime", "timeonpage", "timespent", "scrolldepth"),
    *("quantity", "ordervalue", "orderid", "score", "label", "cost", "loss"),
}
_PAST_WORDS = {
    *("previous", "prev", "past", "prior", "last", "recent", "before", "since", "history", "lifetime"),
    *("avg", "average", "mean", "total", "count"),
}
_ITEM_WORDS = {"item", "product", "article", "movie"}
_ITEM_NAMES = {"title", "price", "sku"}
# These may just as well describe the page or the visitor.
_PERHAPS_ITEM_NAMES = {"name", "category", "brand", "genre", "genres", "author", "description", "embedding"}
# These follow the item only because the logged system always showed such visitors the same items.
_VISITOR_WORDS = {
    *("user", "visitor", "customer", "segment", "device", "platform", "browser", "os"),
    *("referrer", "channel", "page", "hour", "weekday"),
}
# A pattern counts once chance alone would have broken it this many times.
_EVIDENCE = 15
_FEWEST_CASES = 5


def leak(
    values: pl.Series, items: pl.Series, rewards: pl.Series, catalog_columns: Collection[str]
) -> str | None:
    """Why a column cannot be context, judged by its name and by a sample of rows; or None."""
    words, key = name_words(values.name), name_key(values.name)
    if _PAST_WORDS.isdisjoint(words):
        if key in _ITEM_NAMES or not _ITEM_WORDS.isdisjoint(words[:1]):
            return DESCRIBES_ITEM
        if key in _OUTCOME_NAMES or not _OUTCOME_WORDS.isdisjoint(words):
            return DESCRIBES_OUTCOME
    named_like_item = key in _PERHAPS_ITEM_NAMES or key in map(name_key, catalog_columns)
    if _VISITOR_WORDS.isdisjoint(words) and _follows_item(values, items, 0 if named_like_item else _EVIDENCE):
        return DESCRIBES_ITEM
    return DESCRIBES_OUTCOME if _follows_reward(values, rewards) else None


def _follows_item(values: pl.Series, items: pl.Series, evidence: int) -> bool:
    """Whether each item always comes with the same value."""
    if values.n_unique() > items.n_unique() + 1:
        return False
    pairs = pl.DataFrame({"item": items, "value": values.hash()}).filter(values.is_not_null())
    distinct_items = pairs["item"].n_unique()
    if pairs.is_empty() or pairs.n_unique() > distinct_items:
        return False
    shares = pairs["value"].unique_counts() / pairs.height
    return (pairs.height - distinct_items) * (1 - float((shares * shares).sum())) >= evidence


def _follows_reward(values: pl.Series, rewards: pl.Series) -> bool:
    """Whether the column is filled in only where there was a reward, as an order's value is."""
    is_quantity = values.dtype.is_numeric() or values.dtype == pl.Boolean
    filled = (values.cast(pl.Float64) != 0).fill_null(False) if is_quantity else values.is_not_null()
    unrewarded, rewarded = filled.filter(rewards == 0), filled.filter(rewards != 0)
    if unrewarded.any() or rewarded.sum() < _FEWEST_CASES:
        return False
    return rewarded.sum() / len(rewarded) * len(unrewarded) >= _EVIDENCE
