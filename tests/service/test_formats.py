"""Every released format of the log still opens. Each sample is a backup of a live store."""

import gzip
from pathlib import Path

import polars as pl
import psycopg
import pytest

from bandwood.service.export import export_log
from bandwood.service.stores import read_store
from bandwood.service.stores.backup import back_up
from bandwood.service.stores.records import FORMAT
from tests.service.servers import on_a_thread

FOLDER = Path(__file__).with_name("formats")


def restore(version, address, folder):
    (folder / "sample.db").write_bytes(gzip.decompress((FOLDER / f"log-{version}.db.gz").read_bytes()))
    with read_store(str(folder / "sample.db")) as sample:
        back_up(sample, address)
    if version == 1 and "://" in address:
        with psycopg.connect(address) as connection:
            connection.execute("ALTER TABLE bandwood_head RENAME TO bandwood_counter")


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_a_stored_log_exports_and_resumes(version, address, tmp_path):
    restore(version, address, tmp_path)
    with read_store(address) as store:
        export_log(store, tmp_path / "log.parquet")
        assert store.execute("SELECT format FROM bandwood_log") == [(version,)]
    assert dict(pl.read_parquet(tmp_path / "log.parquet")["item_id", "reward"].rows()) == {"p1": 0.5, "p2": 1}
    with on_a_thread(address) as client:
        model = client.model()
        assert (model.events_learned, model.pending, model.wait) == (2, 1, 900)
        assert client.decision("discarded")["status"] == "discarded"
        assert client.reward("open", "p3") == "recorded"
        assert set(client.recommend(k=10)[1]) == {"p1", "p2", "p3", "new"}
        assert client.service.store.execute("SELECT format FROM bandwood_log") == [(FORMAT,)]
        assert client.metric("records_set_aside") == 0


def test_a_replica_of_the_old_release_cannot_append_to_an_upgraded_log(postgres, tmp_path):
    restore(1, address := postgres.new_database(), tmp_path)
    with on_a_thread(address), psycopg.connect(address) as old, pytest.raises(psycopg.errors.UndefinedTable):
        old.execute("SELECT FROM bandwood_counter FOR UPDATE")  # how each of its commits starts


def test_a_log_that_took_an_unreadable_request_opens_and_exports(tmp_path, caplog):
    restore(1, address := str(tmp_path / "log.db"), tmp_path)
    with read_store(address) as store:
        store.execute("PRAGMA query_only = OFF")
        sql = "UPDATE bandwood_events SET body = replace(body, '31.5', ?) WHERE decision = 'clicked'"
        store.execute(sql, "-" + "9" * 4300)
    with on_a_thread(address) as client:
        assert client.metric("records_set_aside") == 1 and "cannot be read" in caplog.text
        assert client.call("recommend", id="clicked").status_code == 409
        client.ok("finish", decision="open")
        assert export_log(client.service.store, tmp_path / "log.csv").decisions == 1
