"""Restarts, unsound snapshots, refits and retention."""

import struct
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from bandwood.catalog import Catalog
from bandwood.errors import BandwoodError
from bandwood.policies.uniform import UniformLearner
from bandwood.recommender.events import Expired
from bandwood.service.settings import ServiceSettings
from bandwood.service.state import snapshots, uploads
from bandwood.service.state.replay import replay
from bandwood.service.state.replica import Replica
from bandwood.service.stores import Snapshot, open_store
from bandwood.service.stores.records import as_row
from bandwood.service.upkeep.unlearning import rebuilt
from bandwood.storage import model_file
from tests.service.servers import IDS, eventually, on_a_thread, stored_bytes


def learn(client, decisions, **body):
    for _ in range(decisions):
        decision, [item] = client.recommend(**body)
        client.ok("finish", decision=decision, rewards={item: 1})


@pytest.fixture
def three_runs(address):
    """Each run leaves a snapshot, and seven records."""
    for _ in range(3):
        with on_a_thread(address) as client:
            learn(client, 3)
    return address


def test_the_start_and_two_snapshots_are_kept(three_runs):
    with open_store(three_runs) as store:
        assert [snapshot.position for snapshot in snapshots.verified(store)] == [21, 14, 0]
        assert snapshots.restore(store).position == 21


@pytest.mark.parametrize(
    ("harm", "complaint", "sound", "learned"),
    [
        ("UPDATE bandwood_parts SET data = substr(data, 2) WHERE snapshot = '{newest}'", "damaged", 14, 9),
        ("DELETE FROM bandwood_parts WHERE snapshot != 'start'", "damaged", 0, 9),
        ("DELETE FROM bandwood_events WHERE position > 17", "ahead of the log", 14, 7),
    ],
)
def test_the_state_is_rebuilt_from_an_earlier_snapshot(three_runs, harm, complaint, sound, learned, caplog):
    with open_store(three_runs) as store:
        store.execute(harm.format(newest=store.snapshots()[0].name))
        assert rebuilt(store).recommender.learner.state() == {"events": learned, "total": learned}
        assert snapshots.restore(store).position == snapshots.verified(store)[0].position == sound
    assert complaint in caplog.text


def test_another_logs_snapshots_are_refused(three_runs, caplog):
    with open_store(three_runs) as store, pytest.raises(BandwoodError, match="no sound snapshot"):
        store.execute("UPDATE bandwood_log SET identity = 'other'")
        snapshots.restore(store)
    assert "another log" in caplog.text


def test_a_replica_goes_back_with_a_log_that_was_restored_from_a_backup(postgres):
    address = postgres.new_database()
    with on_a_thread(address) as client, open_store(address) as store:
        learn(client, 5)
        client.until_learned(5)
        with store.locked():
            store.execute("DELETE FROM bandwood_events WHERE position > 5")
            store.execute("UPDATE bandwood_head SET head = 5")
        eventually(lambda: client.metric("events_learned") == 2)


def test_open_decisions_survive_a_stop_that_is_longer_than_the_wait(address):
    with on_a_thread(address, wait=1.5) as client:
        decision, [first, second] = client.recommend(k=2)
        assert client.reward(decision, first) == "recorded"
    time.sleep(1.5)
    with on_a_thread(address) as client:
        time.sleep(0.2)
        assert [client.reward(decision, item) for item in (first, second)] == ["duplicate", "recorded"]
        client.until_learned(2)
        assert client.model().learner.state() == {"events": 2, "total": 2}


def test_requests_and_events_go_on_during_a_refit(client, monkeypatch):
    started, may_end = threading.Event(), threading.Event()

    def refitted(learner):
        started.set()
        assert may_end.wait(60)
        return learner

    monkeypatch.setattr(
        UniformLearner, "until_refit", lambda self: 9 if may_end.is_set() else 1 - self.events
    )
    monkeypatch.setattr(UniformLearner, "refitted", refitted)
    learn(client, 1)
    assert started.wait(60)
    try:
        learn(client, 3)
        decision, [item] = client.recommend()
        assert client.reward(decision, item) == "recorded" and client.metric("events_learned") == 1
        client.observe("ann", "p3")
        assert client.seen("ann") == {"p3"}
    finally:
        may_end.set()
    client.until_learned(4)


def test_requests_and_events_go_on_while_a_sync_is_prepared(address, monkeypatch):
    started, may_end, prepare = threading.Event(), threading.Event(), Catalog.prepare

    def slowly(*arguments, **options):
        started.set()
        assert may_end.wait(60)
        return prepare(*arguments, **options)

    monkeypatch.setattr(Catalog, "prepare", slowly)
    monkeypatch.setattr(uploads, "PIECE_BYTES", 100)
    with on_a_thread(address) as client, ThreadPoolExecutor() as pool:
        table = "\n".join(["id", *IDS, "new"])
        sync = pool.submit(client.put, "/v1/items", content=table, headers={"content-type": "text/csv"})
        assert started.wait(60)
        try:
            client.observe("ann", "p3")
            assert client.seen("ann") == {"p3"} and client.recommend(among=["new"])[1] == []
        finally:
            may_end.set()
        assert sync.result().json()["items"] == 21
        # A snapshot between the pieces of the table carries those that came before it.
        store = client.service.store
        replica = snapshots.restore(store)
        replay(store, replica, store.head() - 2)
        replica = Replica.from_bytes(model_file.to_bytes(replica.state()))
        assert len(replica.recommender.catalog) == 20
        replay(store, replica)
        assert len(replica.recommender.catalog) == 21 and not replica.uploads.state()


def test_requests_go_on_while_the_policy_erases_contexts(client, monkeypatch):
    started, may_end = threading.Event(), threading.Event()
    monkeypatch.setattr(UniformLearner, "forget", lambda *_: (started.set(), may_end.wait(600)))
    with client.service.store.locked():
        client.service.store.append([as_row(Expired(0, 0.0, time.time()))])
    assert started.wait(60)
    try:
        assert client.post("/v1/recommend", timeout=30).status_code == 200
    finally:
        may_end.set()


def test_without_a_retention_nothing_is_trimmed(tmp_path):
    with on_a_thread(tmp_path / "log.db", settings=ServiceSettings(snapshot_every=2)) as client:
        for snapshots_written in (1, 2):
            learn(client, 1)
            eventually(lambda wanted=snapshots_written: client.metric("snapshots_total") >= wanted)
        assert client.service.store.first() == 0


@pytest.mark.parametrize("policy", ["adaptive", "olcr"])
def test_retention_reaches_the_log_the_model_and_the_snapshots(tmp_path, policy, worker_on_a_thread):
    secret, log = 1234567.875, tmp_path / "log.db"  # float32 holds it exactly
    forms = [b"1234567.875", np.float32(secret).tobytes(), struct.pack(">d", secret), b"ann@example"]

    def is_on_disk():
        files = stored_bytes(log)
        return any(form in files for form in forms)

    with on_a_thread(log, policy=policy, wait=0.3, settings=ServiceSettings(retention=1.5)) as client:
        old, _ = client.recommend(context={"income": secret})
        client.observe("ann@example.com", "p1")
        assert is_on_disk()
        eventually(lambda: not is_on_disk() and not client.seen("ann@example.com"))
        assert client.get(f"/v1/decisions/{old}").status_code == 404
        client.recommend(context={"income": 5})
    with on_a_thread(log) as client:
        client.until_learned(2)


def test_snapshots_are_kept_at_stages_as_far_back_as_unlearning_reaches():
    kept, day = [Snapshot("start", 0, 0.0, "sum")], 86_400
    for hour in range(1, 24 * 100):
        kept = [Snapshot(str(hour), hour, hour * 3600.0, "sum"), *kept]
        kept = sorted(snapshots.needed(kept, 30 * day, hour * 3600), key=lambda each: -each.position)
    ages = [100 - each.time / day for each in kept]
    assert len(kept) <= 14 and kept[-1].name == "start" and 30 <= ages[-2] <= 33
    assert max(np.diff(ages[:-1])) <= 3
