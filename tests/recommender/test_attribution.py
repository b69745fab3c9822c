"""Events reward the lists that showed their items, and later purchases are credited to them."""

import numpy as np
import pytest

from bandwood import BandwoodError, Recommender
from bandwood.recommender import open_decisions, spill
from bandwood.recommender.conversions import _DELAYS, CLICKS, share_by_age
from bandwood.recommender.ledger import Listener
from bandwood.storage import model_file
from tests.recommender.shops import Clock, products

HOUR, DAY = 3600, 86_400


class Credits(Listener, list):
    def credited(self, credit):
        self.append((credit.decision, credit.kind, credit.value))


def new_shop(**options):
    return Recommender(products(10), policy="uniform", seed=0, clock=Clock(1.8e9), **options)


def listen(shop):
    shop.ledger.listeners.append(credits := Credits())
    return credits


def show(shop, user="ann", **options):
    shop.clock.now += 1
    return shop.recommend(among=["p1"], user=user, **options).id


def reward_of(shop, decision):
    return shop.ledger.open.get(decision).rewards[0]


def do(shop, kind, user="ann", **more):
    shop.observe({"user": user, "item": "p1", "kind": kind, **more})


@pytest.mark.parametrize(
    ("kind", "reward"),
    [("view", 1), ("click", 1), ("cart", 1), ("purchase", 1), ("impression", None), ("refund", None)],
)
def test_an_event_rewards_the_latest_list_of_each_placement(kind, reward):
    shop = new_shop()
    earlier, home, basket = (show(shop, placement=name) for name in ("home", "home", "basket"))
    others = show(shop, user="bob"), show(shop, user=None)
    do(shop, kind)
    assert [reward_of(shop, each) for each in (home, basket)] == [reward, reward]
    assert [reward_of(shop, each) for each in (earlier, *others)] == [None] * 3


def test_an_event_from_before_the_list_rewards_nothing_unless_its_time_was_only_rounded():
    shop = new_shop()
    shop.clock.now += 0.5
    decision = show(shop)
    do(shop, "view", time=shop.clock.now - 0.25)
    assert reward_of(shop, decision) is None
    do(shop, "view", time=int(shop.clock.now))
    assert reward_of(shop, decision) == 1


def test_a_view_is_no_rating():
    shop = new_shop(reward_range=(1, 5), unrewarded="ignore")
    decision = show(shop)
    do(shop, "view")
    assert reward_of(shop, decision) is None


def test_a_late_purchase_is_credited_once_to_the_last_clicked_list_also_after_a_restart():
    shop = new_shop()
    first, last, unclicked = (show(shop, placement=name) for name in "abc")
    shop.reward(last, "p1"), shop.reward(first, "p1")
    shop.clock.now += 3 * DAY
    assert shop.reward(unclicked, "p1") == "late"
    shop = Recommender.from_bytes(shop.to_bytes(), clock=shop.clock)
    credits = listen(shop)
    do(shop, "cart")
    for _ in range(2):
        do(shop, "purchase", order="A1", value=30)
    shop.clock.now += 20 * DAY
    do(shop, "purchase", order="A2", value=99)
    do(shop, "refund", order="A1", value=30)
    assert credits == [(last, "cart", 0), (last, "purchase", 30), (last, "refund", -30)]


def test_a_visitor_who_logs_in_brings_lists_and_clicks_along():
    shop = new_shop()
    credits, clicked = listen(shop), show(shop, user="cookie")
    shop.finish(clicked, {"p1": 1})
    waiting = shop.recommend(among=["p2"], user="cookie").id
    shop.merge_users("cookie", "ann")
    do(shop, "purchase", value=5)
    shop.observe({"user": "ann", "item": "p2"})
    assert (credits, reward_of(shop, waiting)) == ([(clicked, "purchase", 5)], 1)


def test_an_erased_user_leaves_no_trace_in_the_saved_model():
    shop = new_shop()
    shop.finish(show(shop, user="ann@example.org"), {"p1": 1})
    show(shop, user="ann@example.org")
    do(shop, "view", user="ann@example.org")
    shop.forget_user("ann@example.org")
    assert (shop.pending, len(shop.ledger.clicks)) == (0, 0)
    assert b"ann@example" not in shop.to_bytes()


def test_decisions_past_the_memory_limit_still_take_rewards_in_order(monkeypatch):
    monkeypatch.setattr(open_decisions, "MEMORY", 5000)
    shop = new_shop()
    decisions = [show(shop, user=f"u{n}") for n in range(100)]
    assert len(shop.ledger.open._newest) < 10
    assert [shop.reward(decisions[0], "p1") for _ in range(2)] == ["recorded", "duplicate"]
    shop.merge_users("u1", "ann")
    do(shop, "click")
    assert shop.discard(decisions[2]) == "discarded"
    shop = Recommender.from_bytes(shop.to_bytes(), clock=shop.clock)
    assert shop.overdue(np.inf) == decisions[:2] + decisions[3:]
    assert (shop.flush(), shop.learner.total) == (99, 2)


def test_while_paused_nothing_is_learned_but_histories_go_on():
    shop = new_shop()
    shop.configure(paused=True)
    shop.finish(show(shop), {"p1": 1})
    do(shop, "purchase")
    with pytest.raises(BandwoodError, match="paused"):
        shop.learn([{}], ["p1"], [1])
    assert shop.events_learned == 0
    assert "p1" not in shop.recommend(k=10, user="ann", exclude_seen="purchase").items


def test_a_refund_takes_its_purchase_out_of_what_a_click_is_worth_also_after_saving():
    shop = new_shop()
    shop.finish(show(shop), {"p1": 1})
    do(shop, "purchase", value=30)
    for purchases, spend in (1, 20), (1, 10), (0, 0):
        shop = Recommender.from_bytes(shop.to_bytes(), clock=shop.clock)
        do(shop, "refund", value=10)
        conversions = shop.model.conversions
        assert conversions.totals[shop.catalog.find("p1"), CLICKS:].tolist() == [
            1,
            purchases,
            purchases,
            spend,
        ]
        assert conversions.delays.sum() == purchases


def test_the_delay_of_purchases_is_estimated_without_counting_young_clicks_as_refusals():
    rng = np.random.default_rng(0)
    ages, delays = 12 * HOUR * rng.random(200_000), rng.exponential(2 * HOUR, 200_000)
    bought = (rng.random(200_000) < 0.2) & (delays < ages)
    shares = share_by_age(ages, np.histogram(delays[bought], _DELAYS)[0])
    assert bought.mean() < 0.17
    assert bought.sum() / shares.sum() == pytest.approx(0.2, abs=0.01)


@pytest.mark.parametrize(("objective", "best"), [("clicks", "p0"), ("purchases", "p1"), ("revenue", "p2")])
def test_each_objective_finds_its_own_best_item(objective, best):
    clicks, purchases, prices = [0.5, 0.3, 0.2], [0.05, 0.8, 0.4], [10, 10, 100]
    rng, clock, coming = np.random.default_rng(0), Clock(1.8e9), {}
    shop = Recommender(["p0", "p1", "p2"], objective=objective, seed=0, clock=clock)
    for visit in range(1500):
        clock.now += 300
        shop.observe(coming.pop(visit, []))
        decision = shop.recommend(user=f"u{visit}")
        item = int(decision.items[0][1])
        if rng.random() < clicks[item]:
            shop.reward(decision.id, decision.items[0])
            if rng.random() < purchases[item]:
                bought = {"user": f"u{visit}", "item": f"p{item}", "kind": "purchase", "value": prices[item]}
                coming[visit + 36] = [bought]
    assert shop.probability(None, best, user="new") > 0.8


@pytest.mark.parametrize("field", ["userId", "email", "customer.id"])
def test_erasure_reaches_the_labels_that_a_click_log_brought(field):
    shop = Recommender(products(10), seed=0)
    users = ["ann@example.org", "bob", "cookie-9"] * 30
    shop.learn([{field: user, "shelf": "bob"} for user in users], ["p1"] * 90, [1, 0, 0] * 30)
    shop.merge_users("cookie-9", "ann@example.org")
    assert b"ann@example" in shop.to_bytes()
    shop.forget_user("ann@example.org")
    assert b"ann@example" not in shop.to_bytes() and b"cookie-9" not in shop.to_bytes()
    shop.forget_user("bob")
    assert shop.encoder.known() == {"shelf": (None, ["bob"])}
    shop.learn([{field: "cy"}] * 200, ["p2"] * 200, [1, 0] * 100)
    assert shop.encoder.known()[field][1] == ["cy"]


def test_a_copy_of_the_state_keeps_the_open_decisions_as_they_were(monkeypatch):
    monkeypatch.setattr(open_decisions, "MEMORY", 5000)
    monkeypatch.setattr(spill, "ROWS_AT_ONCE", 7)
    shop = new_shop()
    decisions = [show(shop, user=f"u{n}") for n in range(100)]
    shop.discard(decisions[40])
    before, state = shop.to_bytes(), shop.state()
    for decision in decisions[:30] + decisions[60:]:
        shop.reward(decision, "p1")
        shop.finish(decision)
        show(shop, user="newcomer")
    assert model_file.to_bytes(state) == before
    shop.flush()
    assert model_file.to_bytes(state) == before
