"""One suite for `Recommender` and `Client`: the same calls give the same results and errors."""

import inspect
import math
from datetime import datetime
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pytest

from bandwood import BandwoodError, Client, ItemNotShown, Recommender, UnknownDecision, UnknownItem
from bandwood.results import Decision, Explanation, Receipt
from tests.service.servers import PATIENCE, on_a_thread

AISLES = ["Kitchen", "Garden", "Bath"]
ITEMS = [
    {"id": str(n), "title": f"Thing {n}", "category": AISLES[n % 3], "price": 10.0 + n, "brand": "ab"[n % 2]}
    for n in range(30)
]
ORDERS = [
    {"user": f"u{n}", "item": item, "kind": "purchase", "order": f"o{n}", "time": 1_700_000_000 + 3600 * n}
    for n in range(60)
    for item in (("1", "2"), ("3", "4"), ("5", "6"))[n % 3]
]


@pytest.fixture(params=["library", "client"])
def shop(request, tmp_path):
    if request.param == "library":
        yield Recommender(ITEMS, seed=0)
    else:
        with (
            on_a_thread(tmp_path / "log.db", ITEMS, policy="adaptive", seed=0) as server,
            Client(str(server.base_url), timeout=PATIENCE) as client,
        ):
            yield client


def allowed(shop, **options):
    return sorted(map(int, shop.recommend(k=100, **options).items))


def test_the_signatures_match():
    shared = [name for name in vars(Client).keys() & vars(Recommender).keys() if not name.startswith("_")]
    assert len(shared) >= 17
    for name in set(shared) - {"pending"}:
        ours, theirs = (inspect.signature(getattr(kind, name)).parameters for kind in (Client, Recommender))
        assert [(p.name, p.kind, p.default) for p in ours.values()] == [
            (p.name, p.kind, p.default) for p in theirs.values()
        ], name


def test_a_decision_takes_feedback_until_it_ends(shop):
    context = {"device": "phone", "at": datetime(2026, 5, 1, 9), "basket": Decimal("3.5"), "gap": math.nan}
    decision = shop.recommend(context | {"visits": np.int64(3), "taste": np.ones(2)}, np.int64(3))
    assert type(decision) is Decision and (decision.holdout, decision.fields, shop.pending) == (
        False,
        None,
        1,
    )
    first = decision.items[0]
    statuses = [shop.reward(decision.id, np.int64(first), value) for value in (0.5, np.float32(1), 1)]
    assert statuses == ["recorded", "recorded", "duplicate"]
    assert shop.finish(decision.id, {np.int64(decision.items[1]): 1}) == "learned"
    assert shop.reward(decision.id, first) == shop.discard(decision.id) == "late"
    assert shop.discard(shop.recommend([0.5, 1.5]).id) == "discarded"
    shop.recommend()
    assert (shop.flush(), shop.pending) == (1, 0)


def test_rules_take_lone_values_and_any_collection(shop):
    assert allowed(shop, among=np.arange(4), exclude="2") == [0, 1, 3]
    assert allowed(shop, among={1, 2, 3}, given=pd.Series([1]), category=("Kitchen", "Garden")) == [3]
    assert allowed(shop, where={"price": {"$lt": 16}, "brand": "a"}, category="Bath") == [2]
    assert set(shop.recommend(k=5, among=["1", "new"], keep_unknown=True).items) == {"1", "new"}
    pinned = shop.recommend(k=3, pin={np.int64(7): 1}, placement="home")
    assert (pinned.items[1], pinned.probabilities[1]) == ("7", 1)
    boost = {"where": {"price": 19}, "by": 50}
    assert shop.probability(None, 9, boost=boost) > shop.probability(None, 9)


def test_probabilities_explanations_and_fields_agree_with_the_list(shop):
    asked = {"user": UUID(int=7), "given": "1", "category": "Bath"}
    decision = shop.recommend({"device": "phone"}, 2, fields=["title", "brand"], **asked)
    first, second = decision.items
    chance = shop.probability({"device": "phone"}, second, after=first, **asked)
    assert chance == pytest.approx(decision.probabilities[1], rel=1e-3)
    assert decision.fields[0] == {"title": f"Thing {first}", "brand": shop.item(first)["brand"]}
    why = shop.explain({"device": "phone"}, first, **asked)
    assert type(why) is Explanation and (why.item, why.path[0]) == (first, "Bath")
    assert why.score == pytest.approx(sum(why.parts.values()))


def test_batches_come_back_as_arrays(shop):
    for contexts in (
        [{"a": 1}] * 4,
        pl.DataFrame({"a": range(4)}),
        pd.DataFrame({"a": range(4)}),
        np.ones((4, 2)),
    ):
        lists = shop.recommend_many(contexts, 3, among=[1, 2])
        assert lists.items.shape == lists.probabilities.shape == lists.scores.shape == (4, 2)
        assert set(lists.items.ravel()) == {"1", "2"} and lists.probabilities[:, 1] == pytest.approx(1)
    shop.observe({"user": "ann", "item": 1})
    lists = shop.recommend_many(k=2, user=np.array(["ann", "bo"]), among=[1, 2], exclude_seen=True)
    assert lists.items[0].tolist() == ["2", None] and math.isnan(lists.scores[0, 1])
    assert shop.pending == 0


def test_orders_are_learned_from_a_file_a_frame_or_dicts_and_count_once(shop, tmp_path):
    pl.DataFrame(ORDERS[:80]).write_csv(tmp_path / "orders.csv")
    assert shop.observe(tmp_path / "orders.csv") == Receipt(80, 0, 0)
    assert shop.observe(pd.DataFrame(ORDERS[:100])) == Receipt(20, 80, 0)
    assert shop.observe(iter([*ORDERS, {"item": "unheard of"}])) == Receipt(20, 100, 1)
    assert shop.observe([{"item": 9, "id": 0}] * 2 + [{"item": 9, "id": math.nan}]) == Receipt(2, 1, 0)
    assert shop.probability(None, "4", given=["3"]) > 0.5
    assert "Thing 3" in " ".join(shop.explain(None, "4", given=["3"]).reasons)


def test_a_users_history_follows_a_merge_and_ends_with_erasure(shop):
    shop.observe([{"user": "cookie", "item": 1, "kind": "purchase"}, {"user": "cookie", "item": 2}])
    shop.merge_users("cookie", "../ann@shop.example/")
    asked = {"user": "../ann@shop.example/", "among": [1, 2, 3]}
    assert allowed(shop, exclude_seen="purchase", **asked) == [2, 3]
    assert allowed(shop, exclude_seen=True, **asked) == [3]
    shop.forget_user(asked["user"])
    assert allowed(shop, exclude_seen=True, **asked) == [1, 2, 3]


def test_the_catalog_changes(shop, tmp_path):
    odd = ["remove", "availability", "..", "a//b/", "100% ?#", "Käse"]
    shop.add_items(pd.DataFrame({"id": odd, "title": odd, "category": "Odd", "price": [None, *range(5)]}))
    assert [shop.item(item)["title"] for item in odd] == odd
    shop.remove_items(odd)
    shop.set_available(0, False)
    assert allowed(shop) == list(range(1, 30))
    pl.DataFrame(ITEMS[:3]).write_csv(tmp_path / "cut.csv")
    with pytest.raises(BandwoodError, match="force"):
        shop.sync_items(tmp_path / "cut.csv")
    assert len(allowed(shop)) == 29
    shop.sync_items(str(tmp_path / "cut.csv"), force=True)
    assert allowed(shop) == [1, 2]


def test_settings_change(shop):
    shop.configure(per_cluster=1, objective="purchases", paused=True)
    settings = Recommender.from_bytes(shop.to_bytes()).settings
    assert (settings.per_cluster, settings.objective, settings.paused) == (1, "purchases", True)
    shop.configure(per_cluster=None)
    assert Recommender.from_bytes(shop.to_bytes()).settings.per_cluster is None


def test_bad_input_raises_the_same_kind_of_error_and_names_the_cause(shop):
    decision = shop.recommend(among=[1])
    for kind, named, call in [
        (UnknownDecision, "nobody", lambda: shop.reward("nobody", 1)),
        (ItemNotShown, "'2'", lambda: shop.reward(decision.id, 2)),
        (UnknownItem, "99", lambda: shop.item(99)),
        (UnknownItem, "99", lambda: shop.explain(None, 99)),
        (BandwoodError, "reward_range", lambda: shop.reward(decision.id, 1, 5)),
        (BandwoodError, "basket", lambda: shop.recommend({"basket": math.inf})),
        (BandwoodError, "k", lambda: shop.recommend(k=0)),
        (BandwoodError, "exlude", lambda: shop.recommend(exlude=[1])),
        (BandwoodError, "colour", lambda: shop.recommend(where={"colour": "red"})),
        (BandwoodError, "colour", lambda: shop.recommend(fields="colour")),
        (BandwoodError, "slot", lambda: shop.recommend(pin={1: 5})),
        (BandwoodError, "Event 2", lambda: shop.observe([{"user": "u", "item": 1}, {"user": "u"}])),
        (BandwoodError, "missing.csv", lambda: shop.observe("missing.csv")),
        (BandwoodError, "None", lambda: shop.forget_user(None)),
        (BandwoodError, "objective", lambda: shop.configure(objective="fame")),
        (BandwoodError, "seed", lambda: shop.configure(seed=5)),
    ]:
        with pytest.raises(BandwoodError, match=named) as raised:
            call()
        assert raised.type is kind, named
    assert shop.pending == 1 and allowed(shop, user="u", among=[1], exclude_seen=True) == [1]
