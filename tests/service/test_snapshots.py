"""Restarts, unsound snapshots, refits and retention."""

import struct
import subprocess
import threading
import time

import numpy as np
import pytest

from bandwood.errors import BandwoodError
from bandwood.policies.uniform import UniformLearner
from bandwood.recommender.events import Decided
from bandwood.service import snapshots
from bandwood.service.settings import Settings
from bandwood.service.stores import open_store
from bandwood.service.unlearning import rebuilt
from tests.service.servers import eventually, on_a_thread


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


def test_requests_go_on_while_a_refit_holds_up_the_log(client, monkeypatch):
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
    finally:
        may_end.set()
    client.until_learned(4)


def test_without_a_retention_nothing_is_trimmed(tmp_path):
    with on_a_thread(tmp_path / "log.db", settings=Settings(snapshot_every=2)) as client:
        for snapshots_written in (1, 2):
            learn(client, 1)
            eventually(lambda wanted=snapshots_written: client.metric("snapshots_total") >= wanted)
        assert client.service.store.first() == 0


@pytest.mark.parametrize("policy", ["adaptive", "olcr"])
def test_retention_reaches_the_log_the_model_and_the_snapshots(tmp_path, policy):
    secret = 1234567.875  # float32 holds it exactly
    forms = [b"1234567.875", np.float32(secret).tobytes(), struct.pack(">d", secret)]

    def is_on_disk():
        # Another process reads, since closing a file here would drop SQLite's locks on it.
        files = subprocess.run(["cat", *tmp_path.glob("log.db*")], capture_output=True, check=True).stdout
        return any(form in files for form in forms)

    with on_a_thread(tmp_path / "log.db", policy=policy, wait=0.5, settings=Settings(retention=2)) as client:
        old, _ = client.recommend(context={"income": secret})
        client.until_learned(1)
        assert is_on_disk()
        eventually(lambda: not is_on_disk())
        assert client.get(f"/v1/decisions/{old}").status_code == 404
        young, _ = client.recommend(context={"income": 5})
        store = client.service.store
        assert [each.id for _, each in store.records(store.first()) if isinstance(each, Decided)] == [young]
        assert store.first() <= snapshots.verified(store)[1].position
    with on_a_thread(tmp_path / "log.db") as client:
        client.until_learned(2)
