"""Steps that need all events at once: what an order's lines share, time order, and responses to showings."""

import numpy as np
import polars as pl

from bandwood.arrays import Ints
from bandwood.observations.kinds import IMPRESSION, PURCHASE, REFUND

# What a visitor does with an item this soon after it was shown is a response to it.
RESPONSE_SECONDS = 1800

_ORDER = pl.col("order").to_physical()


def with_order_details(events: pl.DataFrame) -> pl.DataFrame:
    """Many exports give the customer, the time and the status only on an order's first line."""
    has_order = pl.col("order").is_not_null()
    for name in ("user", "time", "status", "cancelled"):
        if 0 < events[name].null_count() < events.height and events.select(has_order.any()).item():
            known = pl.col(name).first(ignore_nulls=True).over(_ORDER)
            events = events.with_columns(pl.coalesce(name, pl.when(has_order).then(known)))
    is_reversed = (pl.col("kind") == PURCHASE) & (pl.col("status") | pl.col("cancelled"))
    refund = pl.lit(REFUND, events["kind"].dtype)
    events = events.with_columns(kind=pl.when(is_reversed).then(refund).otherwise("kind"))
    if events["is_credit"].any():
        purchases = events.select(_ORDER.filter(pl.col("kind") == PURCHASE).unique()).to_series()
        is_own_number = pl.col("is_credit") & ~_ORDER.is_in(purchases.implode())
        line = pl.concat_str(pl.when(is_own_number).then("order"), "item", separator=" ")
        events = events.with_columns(
            order=pl.when(~is_own_number).then("order"),
            id=pl.coalesce("id", line.cast(events["id"].dtype)),
        )
    return events.drop("status", "cancelled", "is_credit")


def in_time_order(events: pl.DataFrame) -> pl.DataFrame:
    """Ties stay as they were. An order's purchases move up to its first, and take its time."""
    if not events["time"].is_sorted():
        events = events.sort("time", maintain_order=True)
    if events["order"].null_count() == events.height:
        return events
    firsts = _first_lines(events)
    events = events.with_columns(pl.col("time").gather(firsts))
    return events if (firsts[1:] >= firsts[:-1]).all() else events[np.argsort(firsts, kind="stable")]


def responded(events: pl.DataFrame, *, has_times: bool) -> pl.Series:
    """For each event, whether it is an impression that its user then acted on."""
    user, item = pl.col("user").to_physical().cast(pl.Int64).fill_null(-1), pl.col("item").to_physical()
    rows = events.select(user, item, "time", "kind").with_row_index("row")
    shown = rows.filter(pl.col("kind") == IMPRESSION).with_columns(shown="row", shown_at="time")
    acts = rows.filter(~pl.col("kind").is_in([IMPRESSION, REFUND])).join_asof(
        shown, on="row", by=["user", "item"], check_sortedness=False
    )
    is_response = (pl.col("time") - pl.col("shown_at") <= RESPONSE_SECONDS).fill_null(False)
    answered = acts.filter(is_response)["shown"]
    if has_times:
        # Some trackers date a click by its impression, and name the visitor in another way.
        instants = shown.group_by("item", "time").agg(pl.col("shown").last())
        others = acts.filter(~is_response).select("item", "time").join(instants, on=["item", "time"])
        answered = pl.concat([answered, others["shown"]])
    return pl.repeat(False, events.height, eager=True).scatter(answered, True)


def _first_lines(events: pl.DataFrame) -> Ints:
    """For a purchase with an order, the row of that order's first purchase; for another event, its own."""
    firsts = np.arange(events.height, dtype=np.int32)
    rows = (
        events.select(pl.arg_where((pl.col("kind") == PURCHASE) & _ORDER.is_not_null()))
        .to_series()
        .to_numpy()
    )
    orders = events["order"].to_physical().fill_null(0).to_numpy()[rows]
    first_of_order = np.full(orders.max(initial=0) + 1, events.height, np.int32)
    np.minimum.at(first_of_order, orders, firsts[rows])
    firsts[rows] = first_of_order[orders]
    return firsts
