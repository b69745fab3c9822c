"""What each row of an export means: an event of some kind, or a line to leave out."""

from collections.abc import Collection

import polars as pl

from bandwood.observations.kinds import CLICK, IMPRESSION, LIKE, PURCHASE, REFUND, VIEW

NO_ITEM = "Rows with no item"
FEES = "Postage, fee and discount lines"
ADJUSTMENTS = "Lines with neither a price nor a customer"
LOW_RATINGS = "Low ratings"
NO_RESPONSE = "Rows with no click or purchase"

# A rating is high from this share of the top of its scale: 4 stars of 5, or 8 points of 10.
_HIGH_RATING = 0.75
_SCALES = (1, 5, 10, 20, 100)

# The whole name must be made of these words, since a baby carriage and a delivery van are products.
_FEE = (
    "postage|carriage|shipping|delivery|freight|handling|p&p|discount|coupon|tax|vat|tip|gratuity|adjustment"
)
_BESIDE_FEE = (
    "and|&|next|day|express|standard|free|flat|rate|international|dotcom|sales|order|packing|packaging|"
    "costs?|insurance|protection|manual"
)
_IS_FEE = (
    rf"(?i)^\W*((({_BESIDE_FEE})[\W_]+)*({_FEE})([\W_]+({_FEE}|{_BESIDE_FEE}))*"
    r"|(\w+[\W_]+){0,2}(fees?|surcharge|commission)|(bank|service|packing|" + _FEE + r")[\W_]+charges?"
    r"|post|manual|samples|adjust bad debt)\W*$"
)
IS_CANCELLED = (
    r"(?i)^(wc-|(order|payment|fully)[ _])?(cancell?ed|refunded|returned|restocked|void(ed)?|expired|failed"
    r"|incomplete|declined|rejected|trash|(checkout-|auto-)?draft)([ _]by[ _].*)?$"
)
# The roles that may call a purchase off. The first three may be given on an order's first line alone.
OF_ORDER = ["status", "further status", "cancelled"]
CALLING_OFF = [*OF_ORDER, "line status", "returned", "refunded quantity", "refunded"]
_IS_NOT_SET = r"(?i)^(0[-0.: ]*|false|f|no|n|null|none|nan|nat|n/?a|\\N|-)$"


def least_high_rating(ratings: pl.Series) -> float:
    highest = ratings.drop_nulls().to_numpy().max(initial=0)
    return _HIGH_RATING * float(next((top for top in _SCALES if top >= highest), highest))


def as_events(
    lines: pl.DataFrame, roles: Collection[str], high_rating: float, *, is_export: bool
) -> pl.DataFrame:
    """Adds `left_out`: why a line is no event. The columns OF_ORDER become true if it was called off."""
    texts = ["user", "visitor", "kind", "order", "id", "title", *OF_ORDER, "line status", "returned"]
    numbers = ["time", "value", "price", "amount", "quantity", "refunded quantity"]
    lines = lines.with_columns(
        pl.lit(None, pl.String if name in texts else pl.Float64).alias(name)
        for name in texts + numbers
        if name not in roles
    )
    kind = pl.coalesce("kind", _default_kind(roles))
    value = pl.coalesce("value", pl.col("price") * pl.col("quantity").fill_null(1), "amount")
    is_returned = (kind == PURCHASE) & ((pl.col("quantity") <= 0) | (value < 0))
    went_back = (kind == PURCHASE) & pl.any_horizontal(
        pl.col("line status").str.contains(IS_CANCELLED),
        ~pl.col("returned").str.contains(_IS_NOT_SET),
        pl.col("refunded quantity").abs() >= pl.col("quantity").fill_null(1),
    )
    return lines.with_columns(
        pl.col("status", "further status").str.contains(IS_CANCELLED),
        time=pl.col("time") + (pl.col("clock").fill_null(0) if "clock" in roles else 0),
        user=pl.coalesce("user", "visitor"),
        kind=pl.when(is_returned | went_back).then(pl.lit(REFUND)).otherwise(kind),
        value=value.abs(),
        cancelled=~pl.col("cancelled").str.contains(_IS_NOT_SET),
        # A credit note has a number of its own, which no purchase shares.
        is_credit=(is_returned & pl.col("quantity").ne_missing(0)).fill_null(False),
        left_out=_reason_to_leave_out(lines, roles, kind, high_rating, is_export),
    )


def with_impressions(events: pl.DataFrame) -> pl.DataFrame:
    """Each row that lists what was `shown` with it comes after an impression of each of those items."""
    rows = events.with_row_index()
    impressions = (
        rows.explode("shown")
        .drop_nulls("shown")
        .with_columns(item="shown", kind=pl.lit(IMPRESSION), order=None, value=None)
        .with_columns(id=pl.concat_str("id", "item", separator=" shown "))
    )
    both = pl.concat([impressions.drop("shown"), rows.drop("shown")], how="vertical_relaxed")
    return both.sort("index", maintain_order=True).drop("index", "position", strict=False)


def _default_kind(roles: Collection[str]) -> pl.Expr:
    if "rating" in roles:
        return pl.lit(LIKE)
    if "clicked" in roles or "shown" in roles:
        return pl.lit(CLICK)
    if "kind" not in roles and {"quantity", "price", "amount", "purchased"} & {*roles}:
        return pl.lit(PURCHASE)
    return pl.when(pl.col("order").is_null()).then(pl.lit(VIEW)).otherwise(pl.lit(PURCHASE))


def _reason_to_leave_out(
    lines: pl.DataFrame, roles: Collection[str], kind: pl.Expr, high_rating: float, is_export: bool
) -> pl.Expr:
    reasons = {NO_ITEM: pl.col("item").is_null()}
    if is_export:
        name = pl.coalesce("title", "item")
        names = lines.select(name.unique()).to_series()
        is_fee = name.is_in(names.filter(names.str.contains(_IS_FEE)).implode())
        reasons = {FEES: is_fee & kind.is_in([PURCHASE, REFUND]), **reasons}
    if {"user", "price", "quantity"} <= set(roles) and "kind" not in roles and "status" not in roles:
        reasons[ADJUSTMENTS] = (pl.col("price") == 0) & pl.col("user").is_null()
    if "rating" in roles:
        reasons[LOW_RATINGS] = pl.col("rating").fill_null(0) < high_rating
    elif outcome := next((role for role in ("clicked", "purchased") if role in roles), None):
        reasons[NO_RESPONSE] = pl.col(outcome).fill_null(0) <= 0
    return pl.coalesce(pl.when(applies).then(pl.lit(reason)) for reason, applies in reasons.items())
