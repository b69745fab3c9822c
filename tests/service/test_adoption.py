"""A replica that only serves, beside the leader. test_faults.py kills the leader."""

import asyncio
import math
import time
from contextlib import contextmanager

import numpy as np
import pytest

from bandwood import Recommender
from bandwood.policies import POLICIES
from bandwood.service.settings import ServiceSettings
from bandwood.service.state import follower, snapshots
from bandwood.service.state.replica import Replica
from bandwood.service.upkeep import adoption
from bandwood.storage import model_file
from tests.service.servers import IDS, eventually, on_a_thread


@contextmanager
def replicas(postgres, above):
    address, settings = postgres.new_database(), ServiceSettings(serve_only_above=above)
    with on_a_thread(address, policy="adaptive", settings=settings) as leader:
        assert leader.service.store.lead()
        with on_a_thread(address, settings=settings) as other:
            yield leader, other
            kept = leader.service.store.snapshots()
        if other.service.replica.serves_only:  # its state is not the log's, so it leaves no last snapshot
            assert leader.service.store.snapshots() == kept


def teach(client, item, times=30):
    for _ in range(times):
        decision, shown = client.recommend(k=2, among=[item, "p0"])
        client.ok("finish", decision=decision, rewards={item: 1} if item in shown else {})
    client.ok("flush")


def copy_of(leader):
    """A snapshot to add later, as when it takes long to write."""
    replica = Replica.from_bytes(model_file.to_bytes(leader.service.replica.state()))
    return lambda: snapshots.add(leader.service.store, replica, time.time())


def score(client, item):
    return client.ok("explain/item", item=item)["score"]


def test_it_adopts_the_policy_and_keeps_the_edits_and_events_that_came_since(postgres):
    with replicas(postgres, 0) as (leader, other):
        eventually(lambda: other.metric("serves_only"))
        teach(other, "p7")
        leader.until_learned(60)
        leader.ok("flush")
        publish = copy_of(leader)
        leader.ok("items", items=["new"])
        other.ok("items/remove", ids=["p1"])
        other.observe("ann", "p2")
        assert (other.metric("events_learned"), other.seen("ann")) == (0, {"p1", "p2"})
        publish()
        other.until_learned(60)
        leader.ok("flush")
        assert set(other.recommend(k=50)[1]) == {*IDS, "new"} - {"p1"} and other.seen("ann") == {"p1", "p2"}
        assert score(other, "p7") == pytest.approx(score(leader, "p7")) and score(other, "p7") > 0.5
        assert (other.metric("refits"), leader.metric("serves_only")) == (0, 0)


def test_it_passes_over_a_snapshot_from_before_the_tree_was_rebuilt(postgres):
    with replicas(postgres, 0) as (leader, other):
        eventually(lambda: other.metric("serves_only"))
        teach(leader, "p7", 5)
        publish = copy_of(leader)
        other.ok("items", items=[f"new{number}" for number in range(30)])
        publish()
        time.sleep(1)
        assert (other.metric("refits"), other.metric("events_learned")) == (1, 0)
        teach(leader, "new3", 5)
        copy_of(leader)()
        other.until_learned(20)
        assert score(other, "new3") == pytest.approx(score(leader, "new3"))


def test_it_adopts_no_policy_for_a_rebuilt_tree_while_it_keeps_the_stale_one(
    postgres, monkeypatch, worker_on_a_thread
):
    monkeypatch.setattr(follower, "LARGE_CATALOG", 30)
    with replicas(postgres, 0) as (leader, other):
        eventually(lambda: other.metric("serves_only"))
        with monkeypatch.context() as slow:
            slow.setattr(other.service._upkeep, "rebuild", lambda _: asyncio.sleep(0))
            leader.ok("items", items=[f"new{number}" for number in range(30)])
            eventually(lambda: not leader.service.replica.outdated_at)
            teach(leader, "new3", 5)
            copy_of(leader)()
            time.sleep(1.5)
            assert other.metric("events_learned") == 0
        other.until_learned(10)
        assert score(other, "new3") == pytest.approx(score(leader, "new3"))


def test_it_passes_over_a_snapshot_from_before_an_erasure(postgres):
    with replicas(postgres, 0) as (leader, other):
        eventually(lambda: other.metric("serves_only"))
        teach(leader, "p7", 5)
        publish = copy_of(leader)
        leader.service._upkeep._next_sweep = math.inf  # which would write a newer one
        other.delete("/v1/users/ann").raise_for_status()
        publish()
        time.sleep(1.5)
        assert other.metric("events_learned") == 0
        leader.ok("flush")
        copy_of(leader)()
        other.until_learned(10)


def test_it_learns_for_itself_in_light_traffic_or_when_the_leader_is_silent(postgres, monkeypatch):
    monkeypatch.setattr(adoption, "RATE_MEMORY", 0.3)
    with replicas(postgres, 5) as (leader, other):

        def serves_only_in_traffic():
            teach(leader, "p7", 1)
            return other.metric("serves_only")

        eventually(serves_only_in_traffic)
        with monkeypatch.context() as impatient:
            impatient.setattr(adoption, "LONGEST_SILENCE", 0)
            eventually(lambda: not serves_only_in_traffic())
        eventually(serves_only_in_traffic)
        teach(leader, "p7", 5)
        eventually(lambda: not other.metric("serves_only"))
        assert other.get("/v1/model").content == leader.get("/v1/model").content


@pytest.mark.parametrize("policy", POLICIES)
def test_every_policy_can_be_brought_up_to_a_tree_that_was_edited_many_times(policy):
    rng = np.random.default_rng(0)
    items = [{"id": f"p{n}", "category": f"c{n % 5}", "price": n} for n in range(200)]
    model, contexts = Recommender(items, policy=policy, seed=0), [{"x": x} for x in rng.random(99).tolist()]
    model.learn(contexts, model.recommend_many(contexts).items[:, 0], rng.integers(2, size=99))
    theirs = adoption._model_in(model.to_bytes(), model.policy)
    model.add_items([{"id": "brief", "category": "brief"}, {"id": "new", "category": "new"}])
    model.add_items([{"id": "p1", "category": "c3"}])
    model.remove_items(["brief", *(f"p{n}" for n in range(0, 200, 5))])
    model.set_available(["p2"], False)
    adoption._bring_up_to_date(theirs, model.catalog.tree)
    leaves = np.array([*model.catalog.leaf.values()], np.int32)
    rows = model.encoder.encode([{"x": 0.5}] * len(leaves))
    assert theirs.learner.expect(rows, leaves) == pytest.approx(model.learner.expect(rows, leaves), rel=1e-4)
    model.model.learner = theirs.learner
    assert set(model.recommend(k=200).items) == model.catalog.leaf.keys() - {"p2"}
