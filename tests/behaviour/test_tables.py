"""What is counted and kept: repeats, refunds, merges, erasure, limits, rebuilds and saving."""

import math
from collections import defaultdict

import numpy as np
import pytest

from bandwood.behaviour import Behaviour, intake, users
from bandwood.behaviour.counting import NEGLIGIBLE, WINDOW
from bandwood.behaviour.links import AGEING, QUICK_AGEING
from bandwood.behaviour.tables import MAX_HISTORY, MAX_LINKS
from bandwood.storage.model_file import from_bytes, to_bytes
from tests.behaviour.shop import DAY, ITEMS, START, Shop, baskets, order, views, walks


def links_of(shop):
    tables, ids = shop.behaviour._tables, shop.catalog.ids
    return {
        (ids[leaf], ids[link["item"]]): [link["after"], link["before"], link["together"]]
        for leaf, item in enumerate(tables.items)
        for link in tables.links[item["start"] : item["start"] + item["size"]]
        if link["item"]
    }


def naive_links(events):
    histories, counts, links = defaultdict(list), defaultdict(float), defaultdict(lambda: np.zeros(3))
    ageing = np.array([AGEING, AGEING, QUICK_AGEING])
    for event in events:
        past, item = histories[event["user"]], event["item"]
        same = [old for old in past if (old["item"], old["kind"]) == (item, event["kind"])]
        today = sum(event["time"] - old["time"] < DAY for old in same)
        weight = (2 if event["kind"] == "purchase" else 1) / (1 + today**2) / math.sqrt(1 + len(same))
        counts[item] += weight
        for gap, old in enumerate(past[::-1][:WINDOW], 1):
            one_order = "order" in event and old.get("order") == event["order"]
            joint = weight * min(2 * old["weight"], 1) * (min(weight, old["weight"]) > NEGLIGIBLE)
            follows = 0 if one_order else joint / gap**1.3
            together = joint * (0.25 if one_order or event["time"] - old["time"] < 3600 else 0.08)
            if (other := old["item"]) != item:
                links[other, item] += np.array([follows, 0, together]) * (1 + counts[other] / ageing)
                links[item, other] += np.array([0, follows, together]) * (1 + counts[item] / ageing)
        past.append(event | {"weight": weight})
    return links


def test_links_match_a_naive_count():
    shop, rng, events = Shop(), np.random.default_rng(0), []
    for number in range(300):
        user, time = f"u{rng.integers(12)}", START + 1500 * number
        items = rng.choice(ITEMS[:9], 3, replace=False).tolist()
        events += views(user, items, time) if number % 3 else order(user, number, items, time)
    shop.observe(events)
    links, expected = links_of(shop), naive_links(events)
    assert links.keys() == expected.keys()
    np.testing.assert_allclose([links[pair] for pair in expected], list(expected.values()), rtol=1e-4)


def test_repeats_count_once_and_an_unknown_item_is_learned_once_it_is_known():
    shop = Shop()
    events = [*order("ann", "o1", ["i1", "i2", "later"]), {"user": "ann", "item": "i1", "id": "e1"}]
    assert sum(shop.observe(events + events)) == 4
    assert shop.behaviour.events == 3
    before = to_bytes(shop.behaviour.state())
    assert not any(shop.observe(events))
    assert to_bytes(shop.behaviour.state()) == before
    shop.add(["later"])
    assert sum(shop.observe(events)) == 1
    assert shop.seen("ann") == {"i1", "i2", "later"}


@pytest.mark.parametrize(
    ("buyer", "refund"),
    [
        ("ann", {"user": "ann"}),
        ("ann", {"user": "ann", "order": "o1"}),
        ("ann", {"order": "o1"}),
        (None, {"order": "o1"}),
    ],
)
def test_a_refund_reverses_its_purchase(buyer, refund):
    shop = Shop()
    shop.observe(order(buyer, "o1", ["i1", "i2", "i3"]))
    shop.observe([{"user": "ann", "item": "i2", "kind": "refund", "order": "another"}])
    assert set(shop.neighbours("i1")) == {"i2", "i3"}
    shop.observe([{"item": "i2", "kind": "refund"} | refund])
    assert (shop.neighbours("i1"), shop.neighbours("i2"), shop.neighbours("i3")) == (["i3"], [], ["i1"])
    assert shop.behaviour.counts[shop.catalog.find("i2")] == 0
    assert "i2" not in shop.seen(buyer)


def test_kinds_are_kept_apart_and_impressions_are_no_taste():
    shop = Shop()
    for item, kind in enumerate(["view", "purchase", "wished", "impression"]):
        shop.observe(views("ann", [ITEMS[item]], kind=kind))
    assert shop.seen("ann") == {"i0", "i1", "i2"}
    assert shop.seen("ann", ["wished", "impression", "unheard of"]) == {"i2", "i3"}
    assert shop.behaviour.counts[shop.catalog.find("i3")] == 0
    assert shop.neighbours("i3") == []


def test_events_that_are_not_learned_only_extend_histories():
    shop = Shop()
    shop.observe(views("ann", ["i1", "i2"]), learn=False)
    assert shop.seen("ann") == {"i1", "i2"}
    assert not shop.behaviour.counts.any()
    assert links_of(shop) == {}


def test_a_merged_id_means_its_account_until_someone_else_logs_in():
    shop = Shop()
    shop.observe(views("cookie", ["i1"]) + views("ann", ["i2"]) + views("bob", ["i3"]))
    shop.behaviour.merge("cookie", "ann")
    shop.behaviour.merge("ann", "cookie")
    shop.observe(views("cookie", ["i4"]))
    assert shop.seen("ann") == shop.seen("cookie") == {"i1", "i2", "i4"}
    shop.behaviour.merge("cookie", "bob")
    assert (shop.seen("ann"), shop.seen("cookie")) == ({"i1", "i2", "i4"}, {"i3"})
    shop.behaviour.merge("bob", "robert")
    assert shop.behaviour.aliases("cookie") == ["robert", "bob", "cookie"]
    assert shop.seen("cookie") == {"i3"}


def test_an_erased_user_leaves_no_id_or_history():
    shop = Shop()
    shop.observe(order("secret-cookie", "secret-order", ["i1", "i2"]) + views("secret-ann", ["i3"]))
    shop.observe(views("secret-ann", ["i4"], kind="impression"))
    shop.behaviour.merge("secret-cookie", "secret-ann")
    shop.behaviour.forget_user("secret-cookie")
    state = shop.behaviour.state()
    assert b"secret" not in to_bytes(state)
    assert len(state["tables"]["entries"]) == 0
    assert shop.chances("secret-ann") == shop.chances("stranger")


def test_every_row_that_a_visitor_had_is_there_after_erasure_and_saving():
    shop = Shop()
    shop.observe(views("ann", ["i1"]) + views("bob", ["i1"]))
    shop.behaviour.forget_user("bob")
    tables = Behaviour.restore(shop.catalog, shop.behaviour.state())._tables
    assert tables.visitors[..., 0].max() < len(tables.users)


def test_retention_drops_old_events_and_idle_users():
    shop = Shop()
    shop.observe(views("ann", ["i1"], START + 9 * DAY))
    shop.observe(views("ann", ["i2"]) + views("old-cookie", ["i3"]))  # late, and older
    shop.behaviour.merge("old-cookie", "old-bob")
    shop.behaviour.expire(START + DAY)
    assert (shop.seen("ann"), shop.seen("old-bob")) == ({"i1"}, set())
    assert b"old-" not in to_bytes(shop.behaviour.state())


def test_memory_is_bounded(monkeypatch):
    monkeypatch.setattr(users, "MAX_USERS", 50)
    monkeypatch.setattr(intake, "GENERATION", 300)
    items = [f"i{n}" for n in range(MAX_HISTORY + 500)]
    shop = Shop(items)
    for first in range(1, 1000, 50):
        shop.observe(
            [e for n in range(first, first + 50) for e in order(f"u{n}", n, ["i0", items[n]], START + n)]
        )
    state = shop.behaviour.state()
    assert len(state["tables"]["users"]) <= 101
    assert len(state["older_marks"]) + len(state["newer_marks"]) <= 600
    assert (shop.seen("u1000"), shop.seen("u1")) == ({"i0", "i1000"}, set())
    assert len(shop.neighbours("i0")) <= MAX_LINKS
    shop.observe(views("ann", items, START + DAY))
    assert shop.seen("ann") == set(items[-MAX_HISTORY:])


def test_a_rebuilt_tree_keeps_what_was_learned():
    shop = Shop()
    shop.observe(baskets(300) + views("ann", ["i4", "i9", "i6"]))
    links = {pair: weights for pair, weights in links_of(shop).items() if "i9" not in pair}
    shop.behaviour.follow(shop.catalog, shop.catalog.remove(["i9"]))
    assert "i9" not in shop.chances("ann", given=["i8"])
    shop.add([f"new{n}" for n in range(300)])
    shop.rebuild()
    assert links_of(shop).items() <= links.items()
    assert len(links_of(shop)) > 0.95 * len(links)
    assert shop.seen("ann") == {"i4", "i6"}
    shop.observe(baskets(50, seed=1, start=START + 3 * DAY))
    assert shop.top(1, given=["i4"]) == ["i5"]


def test_neither_batches_nor_saving_change_the_result():
    events = walks(120) + baskets(200, start=START + DAY)
    whole, pieces = Shop(), Shop()
    whole.observe(events)
    for first in range(0, len(events), 150):
        pieces.observe(events[first : first + 150])
        pieces.behaviour = Behaviour.restore(pieces.catalog, from_bytes(to_bytes(pieces.behaviour.state())))
    assert to_bytes(pieces.behaviour.state()) == to_bytes(whole.behaviour.state())
    assert pieces.chances("u3", ["i1"]) == whole.chances("u3", ["i1"])


def test_a_model_with_no_events_saves_almost_nothing():
    assert len(to_bytes(Shop().behaviour.state())) < 10_000


def test_a_refund_of_a_part_leaves_the_purchase_until_nearly_all_is_refunded():
    shop, line = Shop(), {"user": "ann", "item": "i2"}
    shop.observe([event | {"value": 30} for event in order("ann", "o1", ["i1", "i2"])])
    for left in ({"i1", "i2"}, {"i1", "i2"}, {"i1"}):
        shop.observe([line | {"kind": "refund", "value": 9.99}])
        assert shop.seen("ann") == left
    assert shop.neighbours("i1") == []


def test_an_item_that_has_left_the_catalog_leaves_no_gap_among_the_suggestions():
    shop = Shop([{"id": item, "brand": f"brand {number % 20}"} for number, item in enumerate(ITEMS)])
    shop.observe([{"item": "i21"}] * 30)
    shop.behaviour.follow(shop.catalog, shop.catalog.remove(["i21"]))
    shop.rebuild()
    assert shop.chances(given=["i1"]).keys() <= set(ITEMS)
