"""Planted answers, which the suggestions must find."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.behaviour.shop import DAY, ITEMS, START, Shop, baskets, order, views, walks

GOODS = [
    {"id": f"{colour}-{thing}", "title": f"{colour} {thing}"}
    for thing in ("teacup", "lantern", "blanket", "kettle", "doormat", "candle", "apron", "clock")
    for colour in ("green", "pink", "blue", "grey", "white", "black", "brown", "amber", "olive", "ivory")
]


@pytest.fixture(scope="module")
def grocer():
    shop = Shop()
    shop.observe(baskets(600))
    return shop


def test_an_item_brings_the_one_that_is_bought_with_it(grocer):
    assert [grocer.top(1, given=[ITEMS[n]]) for n in range(60)] == [[ITEMS[n ^ 1]] for n in range(60)]
    assert grocer.neighbours("i4", 1) == ["i5"]


def test_the_chances_fall_and_sum_to_one_without_the_given(grocer):
    chances = grocer.chances("u3", given=["i4", "i7", "i4"])
    assert sum(chances.values()) == pytest.approx(1, abs=1e-4)
    assert list(chances.values()) == sorted(chances.values(), reverse=True)
    assert not {"i4", "i7"} & set(chances)


def test_only_allowed_items_are_suggested_and_even_unrelated_ones(grocer):
    assert "i5" not in grocer.chances(given=["i4"], exclude=("i5",))
    assert set(grocer.chances(given=["i4"], among=("i4", "i190", "i191"))) == {"i190", "i191"}
    assert grocer.chances(given=["i4"], among=()) == {}


def test_threads_get_the_same_answers(grocer):
    requests = [(f"u{n}", [ITEMS[n]]) for n in range(200)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda request: grocer.chances(*request), requests))
    assert together == [grocer.chances(*request) for request in requests]


def test_an_old_model_answers_as_on_the_day_after_its_last_event(grocer):
    latest = grocer.behaviour.latest
    assert grocer.chances("u3", now=latest + 5000 * DAY) == grocer.chances("u3", now=latest + DAY)


def test_an_event_changes_the_very_next_list_and_direction_counts():
    shop = Shop()
    shop.observe(walks(500))
    for first in (10, 30):
        shop.observe(views("ann", ITEMS[first : first + 2], shop.behaviour.latest + 1))
        assert shop.top(1, "ann") == [ITEMS[first + 2]]


def test_a_given_item_that_was_just_observed_counts_once():
    shop = Shop()
    shop.observe(walks(100))
    now = shop.behaviour.latest
    shop.observe(views("ann", ["i3", "i4"], now) + views("bob", ["i3"], now), learn=False)
    assert shop.chances("ann", ["i4"]) == shop.chances("bob", ["i4"])


@pytest.mark.parametrize("again", [True, False])
def test_whether_people_buy_again_is_learned(again):
    shop, rng, events = Shop(), np.random.default_rng(0), []
    tastes = [rng.permutation(ITEMS[:40]) for _ in range(100)]
    for week in range(6):
        for user, taste in enumerate(tastes):
            lines = taste[:3] if again else taste[3 * week : 3 * week + 3]
            events += order(f"u{user}", f"{week}-{user}", lines.tolist(), START + 7 * DAY * week + user)
    shop.observe(events)
    own = [item in shop.seen(f"u{user}") for user in range(100) for item in shop.top(3, f"u{user}")]
    assert np.mean(own) == pytest.approx(float(again), abs=0.03)


def test_a_newcomer_gets_what_is_popular_now():
    shop, rng = Shop(), np.random.default_rng(0)
    for period, (hit, count) in enumerate([("i1", 4000), ("i2", 1500)]):
        items = np.where(rng.random(count) < 0.2, hit, rng.choice(ITEMS[10:], count)).tolist()
        shop.observe([{"user": f"{period}-{n}", "item": item} for n, item in enumerate(items)])
        assert shop.top(1, "stranger") == shop.top(1) == [hit]


def test_with_no_events_an_item_brings_its_likes():
    shop = Shop(GOODS)
    for item in ("green-teacup", "ivory-clock", "blue-apron"):
        assert all(set(like.split("-")) & set(item.split("-")) for like in shop.top(9, given=[item]))


def test_with_no_events_and_only_categories_an_item_brings_its_category():
    shop = Shop([{"id": f"{n % 20}-{n}", "category": f"Aisle {n % 20}"} for n in range(160)])
    assert all(item.startswith("3-") for item in shop.top(7, given=["3-3"]))


def test_with_no_events_recent_articles_come_before_old_ones():
    ages = np.random.default_rng(0).permutation(400)
    days = np.datetime64(START, "s") - ages * np.timedelta64(1, "D")
    articles = [
        {"id": f"{age}", "section": f"Section {age % 4}", "published_at": f"{day}Z"}
        for age, day in zip(ages, days, strict=True)
    ]
    suggested = [int(age) for age in Shop(articles).top(5, given=["201"])]
    assert all(age % 4 == 1 for age in suggested)
    assert np.median(suggested) < 100


def test_a_new_item_stands_beside_its_likes_until_it_has_events_of_its_own():
    shop, rng = Shop(GOODS), np.random.default_rng(0)
    for number in range(400):
        first = 10 * rng.integers(8)
        lines = [GOODS[first + n]["id"] for n in rng.choice(10, 3, replace=False)]
        shop.observe(order(f"u{number}", number, lines, START + number))
    shop.add([{"id": "new", "title": "pink teacup"}])
    assert "new" in shop.top(10, given=["pink-teacup"])
    assert "new" not in shop.top(9, given=["grey-clock"]) + shop.top(64, given=["new"])
    assert "new" not in shop.chances(given=["pink-teacup"], exclude=("new",))
    assert sum(item.endswith("teacup") for item in shop.top(5, given=["new"])) >= 3
    chance = shop.chances(given=["pink-teacup"])["new"]
    shop.observe([{"item": "new", "time": START + 400}] * 10)
    assert shop.chances(given=["pink-teacup"]).get("new", 0) < chance / 2


@pytest.mark.parametrize(
    "flood",
    [
        views("bot", ["i4", "i199"] * 10_000, START + 5 * DAY),
        views("bot", [item for other in ITEMS * 50 for item in (other, "i199")], START + 5 * DAY),
        views("bot", ITEMS * 100, START + 5 * DAY),
        order("wholesaler", "big", ITEMS, START + 5 * DAY),
    ],
    ids=["one pair", "one item beside all", "crawler", "wholesale"],
)
def test_one_user_cannot_bend_everyones_lists(flood):
    shop = Shop()
    shop.observe(baskets(600) + flood)
    assert [shop.top(1, given=[ITEMS[n]]) for n in range(60)] == [[ITEMS[n ^ 1]] for n in range(60)]
    assert "i199" not in shop.top(10)


def test_reasons(grocer):
    def reason(user, given, item):
        words, other = grocer.behaviour.reason(
            user, grocer.catalog.find_all(given), grocer.catalog.find(item)
        )
        return words, grocer.catalog.ids[other] if other >= 0 else None

    first = baskets(600)[0]
    assert reason(first["user"], [], first["item"]) == ("bought before", None)
    assert reason(None, ["i9", "i4"], "i5") == ("often bought with", "i4")
    assert reason(None, [], "i5") == ("popular", None)
    assert reason(None, [], "i150") == ("", None)


def test_an_item_that_is_in_every_basket_is_popular_and_not_often_bought_with_one():
    shop = Shop()
    for number in range(60):
        shop.observe(order(None, number, ["i0", ITEMS[2 + 2 * (number % 6)], ITEMS[3 + 2 * (number % 6)]]))
    given = shop.catalog.find_all(["i2"])
    words = [shop.behaviour.reason(None, given, shop.catalog.find(item)).words for item in ("i3", "i0")]
    assert words == ["often bought with", "popular"]
