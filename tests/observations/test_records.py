from datetime import UTC, date, datetime
from decimal import Decimal
from uuid import UUID

import msgspec
import numpy as np
import pytest

from bandwood.errors import BandwoodError
from bandwood.observations import Observations, parse_events, usual_kind

NOW = 1_700_000_000.0


def one(**event):
    return parse_events([event], NOW)


def test_an_item_alone_is_a_view_now():
    assert one(item="tent") == Observations(["tent"], [None], ["view"], [NOW], [None], [None], [None])


def test_a_line_of_an_order_is_a_purchase_unless_it_says_otherwise():
    assert one(item="tent", order=7).kind == ["purchase"]
    assert one(item="tent", order=7, kind="cart").kind == ["cart"]


def test_a_uuid_is_its_text():
    assert one(item="tent", user=UUID(int=1)).user == [str(UUID(int=1))]


def test_numbers_of_any_type_become_plain_values():
    batch = one(item=np.int64(7), user=17850.0, order=np.str_("a"), id=float("nan"), value=Decimal("2.50"))
    assert (batch.item, batch.user, batch.order, batch.id, batch.value) == (
        ["7"],
        ["17850"],
        ["a"],
        [None],
        [2.5],
    )
    assert msgspec.json.decode(msgspec.json.encode(batch), type=Observations) == batch


@pytest.mark.parametrize(
    "time",
    [
        1_600_041_600,
        1_600_041_600_000,
        1_600_041_600_000_000,
        "2020-09-14",
        "2020-09-14T02:00:00+02:00",
        date(2020, 9, 14),
        datetime(2020, 9, 14),
        datetime(2020, 9, 14, tzinfo=UTC),
    ],
)
def test_each_way_to_write_a_time(time):
    assert one(item="tent", time=time).time == [1_600_041_600]


def test_a_clock_that_runs_ahead_cannot_date_an_event_in_the_future():
    now = 4e9
    assert parse_events([{"item": "tent", "time": now + 7200}], now).time == [now]


@pytest.mark.parametrize(
    ("word", "kind"),
    [("add_to_cart", "cart"), ("Order Completed", "purchase"), ("VIEW", "view"), ("Wishlist", "Wishlist")],
)
def test_the_words_of_analytics_tools(word, kind):
    assert one(item="tent", kind=word).kind == [usual_kind(word)] == [kind]


def test_events_are_put_in_time_order_with_each_order_together():
    events = [("c", "A", 12), ("a", "A", 10), ("b", "B", 11), ("z", None, 5)]
    batch = parse_events([{"item": item, "order": order, "time": time} for item, order, time in events], NOW)
    assert (batch.item, batch.time) == (["z", "a", "c", "b"], [5, 10, 10, 11])


def test_a_refund_may_be_written_as_a_negative_amount():
    assert one(item="tent", kind="refund", value=-20).value == [20]


@pytest.mark.parametrize(
    ("event", "cause"),
    [
        ({"user": "u"}, "no item"),
        ({"item": ""}, "no item"),
        ({"item": "a", "usr": "u"}, "unknown field 'usr'"),
        ({"item": ["a"]}, "its item"),
        ({"item": 1.5}, "its item"),
        ({"item": 10**5000}, "its item"),
        ({"item": "a", "user": True}, "its user"),
        ({"item": "a", "user": "u" * 1001}, "1,000 characters"),
        ({"item": "a", "user": "\ud800"}, "its user"),
        ({"item": "a", "user": "u\0"}, "its user"),
        ({"item": "a", "kind": 3}, "its kind"),
        ({"item": "a", "time": "yesterday"}, "its time"),
        ({"item": "a", "time": float("nan")}, "its time"),
        ({"item": "a", "time": 10**400}, "its time"),
        ({"item": "a", "time": -1}, "its time"),
        ({"item": "a", "time": "2999-01-01"}, "a year ahead"),
        ({"item": "a", "value": float("inf")}, "its value"),
        ({"item": "a", "value": -3}, "its value"),
        ({"item": "a", "value": "3"}, "its value"),
        ("tent", "an object"),
    ],
)
def test_a_bad_event_is_named_with_its_cause(event, cause):
    with pytest.raises(BandwoodError, match=f"^Event 2 .*{cause}") as error:
        parse_events([{"item": "fine"}, event], NOW)
    assert len(str(error.value)) < 200
