"""One suite for both stores, then what is particular to each."""

import sqlite3
import stat
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from bandwood.errors import BandwoodError
from bandwood.recommender.events import Decided, Discarded, Finished, ItemsRemoved, Rewarded, UserForgotten
from bandwood.recommender.request import Request
from bandwood.service.stores import StoreUnavailable, open_store, read_store, sqlite
from bandwood.service.stores import postgres as driver
from bandwood.service.stores.backup import back_up
from bandwood.service.stores.base import Snapshot
from bandwood.service.stores.records import Blank, Unreadable, as_row
from tests.service.postgres import Postgres


def served(decision, time=1.0, **context):
    return Decided(decision, time, Request(context), ["a"], [0.1], [None])


def start(store, identity="one"):
    store.create(identity=identity, source="file", start=Snapshot("start", 0, 0.5, "sum"), parts=[b"model"])
    return store


def append(store, *records):
    with store.locked():
        return store.append([*map(as_row, records)])


@pytest.fixture
def store(address):
    with open_store(address) as store:
        assert not store.exists()
        yield start(store)


def test_records_come_back_in_order_and_unchanged(store):
    records = [served("Käse/'\"?%s", text="line\nbreak \0 😀", big=2**63 + 1), served("007"), served("7")]
    assert append(store, *records) == 3
    assert store.read(0) == (records, 0.5, 3)
    assert store.read(1, limit=1) == (records[1:2], 1.0, 3)
    assert store.read(3) == ([], 1.0, 3)
    assert store.read(4) == ([], None, 3)


def test_a_page_ends_after_a_catalog_change(store):
    change = ItemsRemoved(["a"], 1.0)
    append(store, served("a"), change, served("b"))
    assert store.read(0).records == [served("a"), change]


@pytest.mark.parametrize("others", [1, 600])
@pytest.mark.parametrize("repeat", [served("a"), Discarded("a")])
def test_a_decision_starts_once_and_ends_once_and_a_batch_is_all_or_nothing(store, repeat, others):
    append(store, served("a"), Finished("a"))
    with pytest.raises(StoreUnavailable):
        append(store, *(served(f"new{number}") for number in range(others)), repeat)
    assert append(store, served("b")) == 3


def test_records_are_found_by_decision(store):
    rewards = [Rewarded("a", "a", value) for value in (0.2, 1.0)]
    append(store, served("a"), served("b"), *rewards, Finished("a"))
    assert store.about({"a", "unknown"}) == [served("a"), *rewards, Finished("a")]
    assert store.ended({"a", "b", "unknown"}) == {"a"}


def test_trimming_leaves_only_the_time_of_the_last_record_and_keeps_the_numbering(store):
    append(store, *(served(f"d{time}", float(time)) for time in range(1, 1101)))
    assert [store.last_before(time) for time in (0, 1050.5, 2000)] == [-1, 1050, 1100]
    store.trim(1050)
    assert list(store.records(store.first() - 1, 1051)) == [
        (1050, Blank(1050.0)),
        (1051, served("d1051", 1051.0)),
    ]
    assert store.first_decision_since(1060.5) == served("d1061", 1061.0)
    assert append(store, served("next")) == 1101
    with pytest.raises(StoreUnavailable, match="trimmed"):
        list(store.records(5))


def test_records_are_found_by_kind_and_can_be_rewritten(store):
    append(store, served("a"), UserForgotten("ann", 2.0))
    assert list(store.find(UserForgotten)) == [(2, UserForgotten("ann", 2.0))]
    store.rewrite([(1, Blank(1.0)), (2, Blank(2.0))])
    assert store.read(0).records == [Blank(1.0), Blank(2.0)]
    assert not store.about({"a"}) and not any(store.find(UserForgotten))


@pytest.mark.parametrize("body", ["", "{", '{"type":"Later","time":1}', '{"event":"served"}', "1\n2"])
def test_a_damaged_row_is_reported_and_the_others_are_read(store, body, caplog):
    append(store, served("a"), served("b"), Finished("b", time=3.0), served("c"))
    store.execute("UPDATE bandwood_events SET body = ? WHERE position IN (1, 3)", body)
    assert store.read(0).records == [Unreadable(1.0, "a"), served("b"), Discarded("b", 3.0), served("c")]
    assert "position 1 cannot be read" in caplog.text


def test_snapshots_are_listed_newest_first_and_can_be_dropped(store):
    store.add_snapshot(Snapshot("later", 5, 2.0, None), [b"\0\xff", b"end"])
    store.set_checksum("later", "right")
    assert store.snapshots() == [("later", 5, 2.0, "right"), ("start", 0, 0.5, "sum")]
    assert list(store.snapshot_parts("later")) == [b"\0\xff", b"end"]
    store.drop_snapshot("later")
    assert len(store.snapshots()) == 1 and not list(store.snapshot_parts("later"))


def test_a_log_is_started_once_and_can_be_read_while_in_use(store, address):
    start(store, identity="two")
    with open_store(address, read_only=True) as reader:
        assert reader.exists() and reader.identity() == "one"


def test_a_newer_format_is_refused(store):
    store.execute("UPDATE bandwood_log SET format = 99")
    with pytest.raises(BandwoodError, match=r"format 99.*Upgrade"):
        store.exists()


def test_sqlite_syncs_every_commit_and_is_private(tmp_path):
    with start(open_store(str(tmp_path / "log.db"))) as store:
        assert store.execute("PRAGMA synchronous") == [(2,)]  # FULL
        assert stat.S_IMODE((tmp_path / "log.db").stat().st_mode) == 0o600


def test_sqlite_refuses_a_second_writer_under_any_name(tmp_path):
    (tmp_path / "link.db").symlink_to(tmp_path / "log.db")
    with open_store(str(tmp_path / "log.db")), pytest.raises(BandwoodError, match="Another server"):
        open_store(str(tmp_path / "link.db"))
    open_store(str(tmp_path / "link.db")).close()


def test_other_files_are_refused_and_left_alone(tmp_path):
    (tmp_path / "items.csv").write_text("id\n" + "a\n" * 100)
    with closing(sqlite3.connect(tmp_path / "orders.db")) as database:
        database.execute("CREATE TABLE orders (id)")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for path in [*before, tmp_path, tmp_path / "no" / "folder.db"]:
        with pytest.raises(BandwoodError, match="--store"):
            open_store(str(path))
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    "form", ["postgresql://me:secret@127.0.0.1:{}/none", "postgresql://me:secret%zz@[{}"]
)
def test_messages_hold_no_password(postgres, form):
    with pytest.raises(BandwoodError) as raised, open_store(form.format(postgres.port)) as store:
        store.exists()
    assert "secret" not in str(raised.value)


def test_a_reader_misses_nothing_among_slow_concurrent_writers(postgres):
    address = postgres.new_database()

    def write(writer):
        with start(open_store(address), identity=str(writer)) as store:
            for number in range(15):
                with store.locked():
                    store.append([as_row(served(f"{writer}-{number}"))])
                    time.sleep(0.002 * (number % 3))

    seen = []
    with ThreadPoolExecutor() as pool, start(open_store(address)) as reader:
        writers = [pool.submit(write, writer) for writer in range(4)]
        while not all(writer.done() for writer in writers):
            seen += reader.read(len(seen)).records
            time.sleep(0.002)
        seen += reader.read(len(seen)).records
    assert len(seen) == len({record.id for record in seen}) == 60


def test_a_frozen_writer_is_cut_off(postgres, monkeypatch):
    monkeypatch.setattr(driver, "SESSION", driver.SESSION.replace("'5s'", "'200ms'"))
    address = postgres.new_database()
    with start(open_store(address)) as frozen, open_store(address) as other:
        with pytest.raises(StoreUnavailable), frozen.locked():
            frozen.append([as_row(served("lost"))])
            assert append(other, served("kept")) == 1
        assert append(frozen, served("after")) == 2


def test_a_replica_returns_to_the_primary_and_never_settles_on_a_standby(postgres):
    name = postgres.new_database().rpartition("/")[2]
    with Postgres(standby_of=postgres) as standby:
        address = f"postgresql://bandwood@127.0.0.1:{postgres.port},127.0.0.1:{standby.port}/{name}"
        with start(open_store(address)) as store:
            postgres.crash()
            try:
                for _ in range(3):  # the first finds its connection broken, and the others look for a new one
                    with pytest.raises(StoreUnavailable):
                        append(store, served("lost"))
            finally:
                postgres.start()
            assert append(store, served("kept")) == 1


def test_any_text_is_stored_whatever_encoding_the_address_asks_for(postgres):
    with start(open_store(postgres.new_database() + "?client_encoding=latin1")) as store:
        append(store, served("5 €"))
        assert store.about({"5 €"}) == [served("5 €")]


def test_a_database_that_cannot_hold_all_text_is_refused(postgres):
    with pytest.raises(BandwoodError, match=r"LATIN1.*UTF8"):
        open_store(postgres.new_database("ENCODING 'LATIN1' TEMPLATE template0"))


def test_scrubbing_does_not_wait_for_a_long_read(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite, "BUSY_SECONDS", 3600)
    with start(open_store(str(tmp_path / "log.db"))) as store:
        with closing(sqlite3.connect(tmp_path / "log.db")) as reader:
            reader.executescript("BEGIN; SELECT count(*) FROM bandwood_events")
            append(store, served("a"))
            assert not store.scrub()
        assert store.scrub() and (tmp_path / "log.db-wal").stat().st_size == 0


def test_a_backup_is_private_and_whole_and_can_be_made_again(store, address, tmp_path):
    (folder := tmp_path / "backups").mkdir()
    for count in (1, 600):
        head = append(store, *(served(f"{count}-{number}") for number in range(count)))
        with read_store(address) as source:
            assert back_up(source, str(folder / "copy.db")) == head
    assert [(path.name, stat.S_IMODE(path.stat().st_mode)) for path in folder.iterdir()] == [
        ("copy.db", 0o600)
    ]
    with open_store(str(folder / "copy.db")) as copy:
        assert copy.read(300) == store.read(300) and list(copy.snapshot_parts("start")) == [b"model"]


def test_a_backup_restores_into_an_empty_database_only(store, address, postgres):
    append(store, served("a"))
    target = postgres.new_database()
    with read_store(address) as source:
        back_up(source, target)
        with pytest.raises(BandwoodError, match="already holds a log"):
            back_up(source, target)
    with open_store(target) as copy:
        assert append(copy, served("b")) == 2 and copy.identity() == "one"


def test_a_backup_replaces_neither_a_store_in_use_nor_another_file(tmp_path):
    (tmp_path / "items.csv").write_text("id\n" + "a\n" * 100)
    with start(open_store(str(tmp_path / "log.db"))) as store:
        for name, message in ("log.db", "in use"), ("items.csv", "not an earlier backup"):
            with pytest.raises(BandwoodError, match=message):
                back_up(store, str(tmp_path / name))
