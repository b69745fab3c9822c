"""Lists, rewards and events are answered during slow work, which changes nothing under them."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest

from bandwood import Recommender
from bandwood.catalog import Catalog
from bandwood.observations import read_observations
from bandwood.policies import POLICIES
from bandwood.policies.uniform import UniformLearner
from bandwood.recommender import batches, events, saving
from bandwood.recommender.request import Request
from bandwood.service import pacing
from bandwood.service.http import questions
from bandwood.service.state import follower
from bandwood.service.state.replica import Replica
from bandwood.storage import model_file
from tests.recommender.shops import liking, products, visitors
from tests.service.servers import eventually, on_a_thread
from tests.service.traffic import replayed_from_the_start

START = 1.8e9


@contextmanager
def held_up(monkeypatch, owner, name):
    """Calls of the function wait until the block ends. Yields a function that waits for the first."""
    started, may_end, original = threading.Event(), threading.Event(), getattr(owner, name)

    def slowly(*arguments, **options):
        started.set()
        assert may_end.wait(60)
        return original(*arguments, **options)

    monkeypatch.setattr(owner, name, slowly)
    try:
        yield lambda: eventually(started.is_set)
    finally:
        may_end.set()


def assert_answers(client):
    decision, [item] = client.recommend(user="bob")
    assert client.reward(decision, item) == "recorded"
    client.observe("ann", "p3")
    assert client.recommend(user="ann", among=["p3"], exclude_seen=True)[1] == []


def test_requests_go_on_while_the_policy_learns(client, monkeypatch):
    with held_up(monkeypatch, UniformLearner, "learn") as until_started:
        client.ok("finish", decision=client.recommend()[0])
        until_started()
        assert_answers(client)
        assert client.metric("events_learned") == 0
    client.until_learned(1)


def test_requests_go_on_while_a_copy_of_the_model_is_finished(client, monkeypatch):
    with ThreadPoolExecutor() as pool, held_up(monkeypatch, saving, "copied") as until_started:
        model = pool.submit(client.model)
        until_started()
        assert_answers(client)
    assert model.result().behaviour.events == model.result().pending == 0


def test_requests_go_on_while_a_large_tree_is_rebuilt_and_the_model_is_still_the_logs(
    address, monkeypatch, worker_on_a_thread
):
    monkeypatch.setattr(follower, "LARGE_CATALOG", 30)
    with on_a_thread(address, policy="adaptive") as client:
        with held_up(monkeypatch, Catalog, "rebuilt") as until_started:
            client.ok("items", items=[f"new{number}" for number in range(30)])
            until_started()
            client.ok("finish", decision=client.recommend(among=["new7"])[0], rewards={"new7": 1})
            client.ok("items/remove", ids=["new8"])
            assert_answers(client)
            client.ok("flush")
            assert client.metric("events_learned") == 2 and client.service.replica.recommender.catalog.stale
        eventually(lambda: not client.service.replica.recommender.catalog.stale)
        assert client.get("/v1/model").content == replayed_from_the_start(client.service.store)


def test_a_second_model_rests_between_records_while_it_catches_up(client, monkeypatch):
    rests, service = [], client.service
    for _ in range(5):
        client.recommend()
    client.ok("flush")
    monkeypatch.setattr(follower, "SLICE", 0)
    monkeypatch.setattr(pacing, "rest_due", lambda started: rests.append(started) or 0)
    monkeypatch.setattr(pacing, "rest", lambda started: None)
    first, service.replica.outdated_at = service.replica, -1  # any snapshot will do
    eventually(lambda: service.replica is not first)
    assert len(rests) >= 9 and client.metric("events_learned") == 5


def test_an_event_counts_between_the_parts_of_a_batch_of_lists(client, monkeypatch):
    monkeypatch.setattr(questions, "SLOTS_AT_ONCE", 1)
    asked, position = {"user": ["ann"] * 200, "k": 2, "among": ["p1", "p3"]}, client.service.store.head()
    with ThreadPoolExecutor() as pool, held_up(monkeypatch, batches, "choose_many") as until_started:
        lists = pool.submit(client.ok, "choose", **asked, exclude_seen=True)
        until_started()
        pool.submit(client.observe, "ann", "p3")
        eventually(lambda: client.service.store.head() > position)
    rows = lists.result()["items"]
    assert (len(rows), sorted(rows[0]), rows[-1]) == (200, ["p1", "p3"], ["p1", None])


def test_an_error_in_a_batch_of_lists_names_its_row(client):
    contexts = [[1, 2]] * 300 + [[1, 2, 3]]
    assert client.call("choose", contexts=contexts).json()["error"].startswith("row 300: ")
    assert "2 users but 301" in client.call("choose", contexts=contexts, user=["a", "b"]).json()["error"]
    assert client.ok("choose", contexts=[])["items"] == []


def traffic(shop, visits, first=0):
    """The events of visitors who get lists in two placements and buy from them. Nothing is applied."""
    chooser = Recommender.from_bytes(shop.to_bytes(), clock=lambda: START)
    for number, context in enumerate(visitors(visits, first), first):
        user, now = f"u{number % 17}", START + number
        request = Request(context, 3, user=user, placement=("home", "cart")[number % 2])
        row = chooser.ranker.encode([context], request.placement)
        lists = chooser.ranker.choose(request, row, now, np.random.default_rng(number), None)
        items = (chosen := lists.row(0))[0]
        yield events.Decided(f"d{number}", now, request, *chosen, events.Trial("random", 0.1, False))
        yield events.Finished(f"d{number}", {item: liking(context, item) for item in items}, now)
        [bought] = read_observations({"user": user, "item": items[0], "kind": "purchase"}, now).batches()
        yield events.Observed(bought, now)


def after_orders(policy):
    shop = Recommender(products(30), policy=policy, seed=0, clock=lambda: START)
    shop.observe([{"user": f"u{n % 17}", "item": f"p{n * n % 30}"} for n in range(200)])
    return Recommender.from_bytes(shop.to_bytes(), clock=None)


@pytest.mark.parametrize("policy", POLICIES)
def test_learning_in_copies_leaves_the_original_alone_and_ends_as_learning_one_by_one(policy):
    in_copies, one_by_one = after_orders(policy), after_orders(policy)
    trainer = in_copies.engine.trainer
    for number, event in enumerate(traffic(in_copies, 450)):
        one_by_one.apply(event)
        in_copies.engine.apply(event)
        while number % 150 == 149 and (trainer.backlog or trainer.refit_due):
            before, given = in_copies.state(), len(trainer.backlog)
            (copy := trainer.copy(trainer.backlog)).learn_backlog()
            assert model_file.to_bytes(in_copies.state()) == model_file.to_bytes(before)
            trainer.take_over(copy, given)
            if trainer.refit_due:
                in_copies.engine.install(trainer.plan_refit())
    assert in_copies.events_learned == 1350 and in_copies.to_bytes() == one_by_one.to_bytes()


def test_the_first_step_of_a_copy_holds_all_that_traffic_changes():
    replica = Replica(after_orders("adaptive"))
    for event in traffic(replica.recommender, 60):
        replica.apply(event)
    before, finish = model_file.to_bytes(replica.state()), replica.frozen(replica.memory())
    later = [*traffic(replica.recommender, 60, 60), events.UsersMerged("u1", "u2", START + 200)]
    for event in later:
        replica.apply(event)
    assert len(replica.recommender.ledger.clicks) and not replica.set_aside
    assert model_file.to_bytes(finish()) == before != model_file.to_bytes(replica.state())
