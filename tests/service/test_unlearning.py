"""Erasing a user, unlearning a period or a user, and pausing."""

import itertools
import time

import polars as pl
import pytest

from bandwood import BandwoodError, Recommender
from bandwood.recommender import events
from bandwood.recommender.request import Request
from bandwood.service.export import export_log
from bandwood.service.state import snapshots
from bandwood.service.state.replay import replay
from bandwood.service.state.replica import Replica
from bandwood.service.stores import open_store
from bandwood.service.stores.backup import back_up
from bandwood.service.stores.records import as_row
from bandwood.service.upkeep import unlearning
from bandwood.service.upkeep.sweep import sweep
from tests.service.servers import IDS, eventually, on_a_thread, run, stored_bytes

DAY = 86_400


def visit(client, user, item, **more):
    """One list with a click, which comes as an event."""
    client.recommend(user=user, among=[item], **more)
    client.observe(user, item)
    client.ok("flush")


def learned(client):
    return client.model().learner.state()["events"]


def exported(client, folder):
    """The users of the rows, and of the events."""
    export_log(client.service.store, folder / "log.csv")
    return [
        pl.read_csv(folder / name)[column].to_list()
        for name, column in (("log.csv", "user_id"), ("log.events.csv", "user"))
    ]


def test_an_erased_user_leaves_lists_and_exports_at_once_and_then_the_store(address, tmp_path, monkeypatch):
    """With a real worker process, and with the user in the starting model and an older snapshot."""
    model = Recommender(IDS, policy="uniform", clock=None)
    model.observe({"user": "secret-old", "item": "p9"})
    model.merge_users("secret-old", "secret-account")
    with open_store(address) as store:
        snapshots.start_log(store, Replica(model), "")
    with on_a_thread(address) as client:
        visit(client, "secret-cookie", "p1", id="secret-id", context={"email": "secret-context"})
        client.ok(
            "events",
            events=[
                {"user": user, "item": "p2", "order": f"{user}-order"} for user in ("bob", "secret-cookie")
            ],
        )
    with on_a_thread(address) as client:
        client.ok("merge", old="secret-cookie", new="secret-account")
        visit(client, "bob", "p3")
        client.recommend(user="secret-account")
        assert client.seen("secret-account") == {"p1", "p2", "p9"}
        with monkeypatch.context() as held_up:
            held_up.setattr(client.service.store, "is_free", lambda: False)
            assert client.delete("/v1/users/secret-cookie").status_code == 200
            assert (
                not client.seen("secret-account") and client.get("/v1/decisions/secret-id").status_code == 404
            )
            assert exported(client, tmp_path) == [["bob"], ["bob", "bob"]] and b"secret" in stored_bytes(
                address
            )
        eventually(lambda: b"secret" not in stored_bytes(address))
        kept = list(snapshots.each_sound(client.service.store, before=1e9))
        assert kept[-1][0].position == 0
        for _, replica in kept:  # which hold users' ids as hashes
            assert not any(
                len(replica.recommender.behaviour.seen(f"secret-{id}")) for id in ("old", "account", "cookie")
            )
            ledger = replica.recommender.ledger  # which a snapshot compresses
            assert "secret" not in repr([*ledger.open, *ledger.clicks])
        assert client.seen("bob") == {"p2", "p3"} and learned(client) == 2
        visit(client, "secret-account", "p5")  # who has come back, as a newcomer
        assert exported(client, tmp_path)[0] == ["bob", "secret-account"]


def test_a_replica_that_missed_an_erasure_still_forgets(postgres, worker_on_a_thread):
    address = postgres.new_database()
    with on_a_thread(address) as first, on_a_thread(address) as second:
        first.observe("ann", "p1")
        eventually(lambda: second.seen("ann"))
        with second.service.store._reader.use():  # its reading of the log is held up
            first.delete("/v1/users/ann")
            eventually(lambda: not any(first.service.store.find(events.UserForgotten)))
        eventually(lambda: not second.seen("ann"))


def test_a_period_is_unlearned_on_every_replica_and_can_be_undone(postgres, tmp_path, worker_on_a_thread):
    address = postgres.new_database()
    with on_a_thread(address, policy="adaptive") as client, on_a_thread(address) as other:
        visit(client, "ann", "p1")
        since = time.time()
        visit(client, "bot", "p2")
        client.ok("items", items=["new"])
        until = time.time()
        visit(client, "bob", "p3")
        before = client.model()
        done = client.ok("unlearn", since=since, until=until)
        assert (done["decisions"], done["events"]) == (1, 1)
        assert [client.seen(user) for user in ("ann", "bot", "bob")] == [{"p1"}, set(), {"p3"}]
        assert client.metric("events_learned") == 2 and "new" in client.model().catalog.leaf
        assert exported(client, tmp_path) == [["ann", "bob"]] * 2
        eventually(lambda: other.get("/v1/model").content == client.get("/v1/model").content)
        assert client.ok("unlearn/undo", id=done["id"])["undone"]
        assert client.model().to_bytes() == before.to_bytes()
        assert client.call("unlearn/undo", id=done["id"]).status_code == 422


def test_the_commands_unlearn_a_user_and_never_bring_back_an_erased_one(tmp_path, worker_on_a_thread):
    with on_a_thread(tmp_path / "log.db") as client:
        url = f"--url={client.base_url}"
        for user, item in ("bot-1", "p1"), ("ann", "p2"), ("bob", "p3"), ("bot", "p4"):
            visit(client, user, item)
        client.ok("merge", old="bot-1", new="bot")
        client.delete("/v1/users/ann")
        said = run("unlearn", "--user=bot", url).stderr
        assert "2 decisions and 2 events" in said and "in force" in run("unlearn", "--list", url).stdout
        assert [client.seen(user) for user in ("ann", "bot", "bob")] == [set(), set(), {"p3"}]
    with on_a_thread(tmp_path / "log.db") as client:
        url = f"--url={client.base_url}"
        assert not client.seen("bot")
        run(*said.split("bandwood ")[-1].split(), url)
        assert [client.seen(user) for user in ("ann", "bot", "bob")] == [set(), {"p1", "p4"}, {"p3"}]
        for given, message in [
            (["--since=31d"], "reaches back to"),
            (["--since=1h", "--until=2h"], "before it ends"),
            (["--since=2999-01-01"], "in the past"),
            (["--user=ann"], "nothing of the user 'ann'"),
            (["--until=1h"], "Say what"),
            (["--undo=1"], "no unlearning 1"),
            (["--user=bot", "--list"], "one of"),
        ]:
            with pytest.raises(BandwoodError, match=message):
                run("unlearn", *given, url)


def test_a_pause_stops_learning_but_not_histories_and_outlasts_a_restart(tmp_path):
    with on_a_thread(tmp_path / "log.db") as client:
        run("pause", f"--url={client.base_url}")
    with on_a_thread(tmp_path / "log.db") as client:
        visit(client, "ann", "p1")
        assert (client.seen("ann"), learned(client), client.metric("paused")) == ({"p1"}, 0, 1)
        run("resume", f"--url={client.base_url}")
        visit(client, "ann", "p2")
        assert learned(client) == 1


@pytest.fixture
def forty_days(address):
    """A store with some snapshots, and one decision a day, whose user is named for its age in days."""
    now = time.time()
    with open_store(address) as store:
        replica = Replica(Recommender(IDS, policy="uniform", clock=None), anchor=now - 41 * DAY)
        snapshots.start_log(store, replica, "")
        for age in range(40, 0, -1):
            when = now - age * DAY + 3600
            decided = events.Decided(f"d{age}", when, Request(user=f"aged-{age}!"), ["p1"], [1.0], [None])
            append(store, decided, events.Finished(decided.id, time=when))
            if age % 8 == 1:
                replay(store, replica)
                snapshots.add(store, replica, when)
        yield store


def append(store, *records):
    with store.locked():
        return store.append([*map(as_row, records)])


def unlearn(store, reach, since=None, until=None, users=()):
    """Returns its number, and how many decisions the model has then learned."""
    position = append(
        store,
        unlearning.plan(
            store, reach, since and time.time() - since * DAY, until and time.time() - until * DAY, [*users]
        ),
    )
    unlearning.rebuild(store, position, 30 * DAY)
    return position, snapshots.restore(store).recommender.events_learned


def test_unlearning_reaches_back_thirty_days_and_one_builds_on_another(forty_days):
    with pytest.raises(BandwoodError, match="reaches back"):
        unlearn(forty_days, 30 * DAY, since=30.01)
    with pytest.raises(BandwoodError, match="nothing of the user"):
        unlearn(forty_days, 30 * DAY, users=["aged-31!"])
    first, count = unlearn(forty_days, 30 * DAY, since=30, until=20)
    assert count == 30
    assert unlearn(forty_days, 30 * DAY, users=["aged-3!"])[1] == 29  # from a snapshot that the first renewed
    unlearning.rebuild(forty_days, append(forty_days, unlearning.plan_undo(forty_days, first)[0]), 30 * DAY)
    assert snapshots.restore(forty_days).recommender.events_learned == 39


def test_all_that_retention_leaves_can_be_unlearned(forty_days, address, tmp_path):
    old, _ = unlearn(forty_days, 30 * DAY, users=["aged-15!"])
    sweep(forty_days, time.time() - 12 * DAY, 600, 39)
    forty_days.scrub()
    assert (
        b"aged-13!" not in stored_bytes(address) and export_log(forty_days, tmp_path / "log.csv").rows == 12
    )
    with pytest.raises(BandwoodError, match="retention has deleted"):
        unlearning.plan_undo(forty_days, old)
    with pytest.raises(BandwoodError, match="reaches back"):
        unlearn(forty_days, 12 * DAY, since=12.01)
    assert unlearn(forty_days, 12 * DAY, since=12)[1] == 27


@pytest.mark.parametrize("address", ["sqlite"], indirect=True)
def test_upkeep_that_is_killed_between_writes_is_finished_by_the_next(forty_days, tmp_path):
    now = time.time()
    append(forty_days, events.UsersMerged("aged-2!", "aged-4!", now), events.UserForgotten("aged-4!", now))
    position = append(forty_days, unlearning.plan(forty_days, 30 * DAY, None, None, ["aged-10!"]))

    def upkeep(store):
        unlearning.rebuild(store, position, 30 * DAY)
        sweep(store, now - 20 * DAY, 600, 37)

    def copy_and_execute(*statement, execute=forty_days.execute):
        back_up(forty_days, str(tmp_path / f"killed-{next(numbers)}.db"))
        return execute(*statement)

    numbers, forty_days.execute = itertools.count(), copy_and_execute
    upkeep(forty_days)
    assert next(numbers) > 30
    for path in sorted(tmp_path.glob("killed-*.db"))[::3]:
        with open_store(str(path)) as store:
            upkeep(store)
            assert snapshots.restore(store).recommender.events_learned == 37
        left = stored_bytes(path)
        assert [age for age in range(1, 41) if b"aged-%d!" % age in left] == [1, 3, *range(5, 21)]
