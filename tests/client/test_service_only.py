"""Calls and settings that only a service has."""

import time
from datetime import UTC, datetime

import pytest

from bandwood import BandwoodError, Client, Recommender
from bandwood.service.settings import ServiceSettings
from tests.service.servers import PATIENCE, on_a_thread


def test_a_period_is_unlearned_and_learned_again(tmp_path):
    with on_a_thread(tmp_path / "log.db") as server, Client(str(server.base_url), timeout=PATIENCE) as client:
        client.observe({"user": 1, "item": "p1"})
        since = time.time()
        client.observe([{"user": 7, "item": "p2"}, {"user": 7, "item": "p3"}])
        done = client.unlearn(since=datetime.fromtimestamp(since, UTC).replace(tzinfo=None))
        assert (done["events"], done["since"]) == (2, pytest.approx(since, abs=1e-3))
        assert Recommender.from_bytes(client.to_bytes()).behaviour.events == 1
        assert client.undo_unlearning(done["id"])["undone"]
        assert Recommender.from_bytes(client.to_bytes()).behaviour.events == 3
        assert client.unlearnings() == [done | {"undone": True}]
        with pytest.raises(BandwoodError, match="nothing of the user '9'"):
            client.unlearn(user=9)
        with pytest.raises(BandwoodError, match="what to unlearn"):
            client.unlearn()


def test_a_held_out_user_gets_the_fallback_in_every_call(tmp_path):
    with on_a_thread(tmp_path / "log.db", seed=0, settings=ServiceSettings(holdout=0.5)) as server:
        client, users = Client(str(server.base_url), timeout=PATIENCE), list(range(12))
        decisions = [client.recommend(k=2, user=user, fallback=["p4", "p5"]) for user in users]
        held = [decision.holdout for decision in decisions]
        assert any(held) and not all(held)
        assert {tuple(each.items) for each in decisions if each.holdout} == {("p4", "p5")}
        assert [client.probability(None, "p4", user=user, fallback=["p4"]) == 1 for user in users] == held
        assert (client.recommend_many(user=users, fallback=["p4"]).probabilities[:, 0] == 1).tolist() == held
