"""Two replicas on one PostgreSQL log."""

import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from bandwood.service.writing import committer
from tests.service.servers import IDS, eventually, on_a_thread


@pytest.fixture
def pair(postgres):
    address = postgres.new_database()
    with on_a_thread(address, seed=0) as first, on_a_thread(address) as second:
        yield first, second


def test_a_reward_reaches_a_replica_that_has_not_read_its_decision(pair):
    first, second = pair
    with second.service.store._reader.use():  # its reading of the log is held up
        seen = second.service.replica.position
        decision, [item] = first.recommend()
        assert second.reward(decision, item) == "recorded"
        assert first.reward(decision, item) == "duplicate"
        assert (
            first.decision(second.recommend()[0])["log_position"] == seen == second.service.replica.position
        )
        eventually(lambda: second.metric("replica_lag_seconds") > 0.2)
    second.ok("finish", decision=decision)
    assert first.reward(decision, item, 0.5) == "late"
    for replica in pair:
        replica.until_learned(1)
        assert replica.model().learner.state() == {"events": 1, "total": 1.0}


def test_one_request_sent_to_both_gets_one_answer(pair):
    with ThreadPoolExecutor(2) as pool:
        for number in range(20):
            calls = [pool.submit(replica.ok, "recommend", id=f"d{number}", k=5) for replica in pair]
            assert calls[0].result() == calls[1].result()
    assert sum(replica.metric("decisions_total") for replica in pair) == 20


def test_the_log_settles_a_reward_against_a_finish(pair):
    first, second = pair
    recorded = 0
    with ThreadPoolExecutor(2) as pool:
        for _ in range(20):
            decision, [item] = first.recommend()
            finish = pool.submit(first.ok, "finish", decision=decision)
            recorded += pool.submit(second.reward, decision, item).result() == "recorded"
            finish.result()
    for replica in pair:
        replica.until_learned(20)
        assert replica.model().learner.state() == {"events": 20, "total": recorded}


def test_replicas_with_one_seed_draw_differently_and_share_catalog_changes(pair):
    first, second = pair
    assert first.recommend(k=20)[1] != second.recommend(k=20)[1]
    first.ok("items", items=["new"])
    eventually(lambda: second.recommend(among=["new"])[1] == ["new"])


def test_an_outage_of_the_store_does_not_count_towards_the_wait(postgres):
    with on_a_thread(postgres.new_database(), wait=2) as client:
        decision, [item] = client.recommend()
        postgres.crash()
        time.sleep(2)
        postgres.start()
        eventually(lambda: client.get("/readyz").status_code == 200)
        time.sleep(0.2)
        assert client.reward(decision, item) == "recorded"


def test_a_commit_that_hangs_gives_503_until_it_returns(postgres, monkeypatch):
    address = postgres.new_database()
    with on_a_thread(address) as client, psycopg.connect(address, autocommit=True) as admin:

        def wait_for(standby):
            admin.execute(f"ALTER SYSTEM SET synchronous_standby_names = '{standby}'")
            admin.execute("SELECT pg_reload_conf()")

        with monkeypatch.context() as impatient:
            impatient.setattr(committer, "LONGEST_COMMIT", 1.0)
            wait_for("missing")
            try:
                eventually(lambda: client.call("recommend").status_code == 503)
                assert client.call("events", events=[{"item": "p1"}]).status_code == 503
                assert [client.get(path).status_code for path in ("/healthz", "/readyz")] == [200, 503]
            finally:
                wait_for("")
        eventually(lambda: client.get("/readyz").status_code == 200)
        client.recommend()


def test_an_event_reaches_the_other_replica(pair):
    first, second = pair
    assert first.observe("ann", *IDS[:3], "unknown") == {"events": 3, "duplicates": 0, "unknown": 1}
    assert first.seen("ann") == set(IDS[:3])
    eventually(lambda: second.seen("ann") == set(IDS[:3]))
