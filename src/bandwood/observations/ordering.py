"""Steps that need all events at once: what an order's lines share, time order, and responses to showings."""

import numpy as np
import polars as pl

from bandwood.arrays import Flags, Ints, Longs
from bandwood.observations.batch import FIELDS
from bandwood.observations.kinds import IMPRESSION, PURCHASE, REFUND
from bandwood.observations.lines import OF_ORDER

# What a visitor does with an item this soon after it was shown is a response to it.
RESPONSE_SECONDS = 1800

_LAST_SLOT = 1000
_ORDER = pl.col("order").to_physical()


def with_order_details(events: pl.DataFrame) -> pl.DataFrame:
    """Many exports give the customer, the time and the status only on an order's first line."""
    has_order = pl.col("order").is_not_null()
    for name in ("user", "time", *OF_ORDER):
        if 0 < events[name].null_count() < events.height and events.select(has_order.any()).item():
            known = pl.col(name).first(ignore_nulls=True).over(_ORDER)
            events = events.with_columns(pl.coalesce(name, pl.when(has_order).then(known)))
    is_called_off = pl.any_horizontal(*OF_ORDER, _is_refunded_line() if "refunded" in events else False)
    is_reversed = (pl.col("kind") == PURCHASE) & is_called_off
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
    return events.drop(*OF_ORDER, "refunded", "is_credit", strict=False)


def _is_refunded_line() -> pl.Expr:
    """A partly refunded order gives only the amount. It points to a line if just one cost that much."""
    amount = pl.coalesce("refunded", pl.col("refunded").first().over(_ORDER)).abs()
    matches = (amount > 0) & ((amount - pl.col("value")).abs() < 0.005)
    return matches & (matches.sum().over(_ORDER) == 1)


def in_time_order(events: pl.DataFrame) -> pl.DataFrame:
    """Ties stay as they were. An order's purchases move up to its first, and take its time."""
    if not events["time"].is_sorted():
        events = events.sort("time", maintain_order=True)
    if events["order"].null_count() == events.height:
        return events
    firsts = _first_lines(events)
    events = events.with_columns(pl.col("time").gather(firsts))
    return events if (firsts[1:] >= firsts[:-1]).all() else events[np.argsort(firsts, kind="stable")]


def with_responses(events: pl.DataFrame, *, has_times: bool) -> pl.DataFrame:
    """Adds `responded` and `position` if any impression had a response. If none had, only the fields stay."""
    has_impressions = events.select((pl.col("kind") == IMPRESSION).any()).item()
    if not has_impressions or not (responded := _responded(events, has_times)).any():
        return events.select(FIELDS)
    place = pl.col("position") if "position" in events else pl.lit(0)
    slot = (place - place.min().clip(0, 1)).fill_null(0).clip(0, _LAST_SLOT).cast(pl.Int32)
    return events.with_columns(responded=responded, position=slot)


def _responded(events: pl.DataFrame, has_times: bool) -> pl.Series:
    """For each event, whether it is an impression that its user then acted on."""
    is_shown, is_act = (
        events.select(condition).to_series().to_numpy()
        for condition in (pl.col("kind") == IMPRESSION, ~pl.col("kind").is_in([IMPRESSION, REFUND]))
    )
    users, items = ((events[name].to_physical() + 1).fill_null(0).to_numpy() for name in ("user", "item"))
    times, answered = events["time"].to_numpy(), np.zeros(events.height, bool)

    acts, shown = _latest_shown(np.lexsort((items, users)), is_shown, is_act)
    is_response = (users[acts] == users[shown]) & (items[acts] == items[shown])
    is_response &= times[acts] - times[shown] <= RESPONSE_SECONDS
    answered[shown[is_response]] = True
    if has_times:
        # Some trackers date a click by its impression, and name the visitor in another way.
        is_act = is_act.copy()
        is_act[acts[is_response]] = False
        acts, shown = _latest_shown(np.lexsort((is_act, items, times)), is_shown, is_act)
        answered[shown[(items[acts] == items[shown]) & (times[acts] == times[shown])]] = True
    return pl.Series(answered)


def _latest_shown(order: Longs, is_shown: Flags, is_act: Flags) -> tuple[Longs, Longs]:
    """The acts, and for each the last impression before it when the events are put in this order."""
    places = np.maximum.accumulate(np.where(is_shown[order], np.arange(len(order), dtype=np.int32), -1))
    wanted = is_act[order] & (places >= 0)
    return order[wanted], order[places[wanted]]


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
