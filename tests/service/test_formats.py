"""Every released format of the log still opens. Each sample was made by SQLite's backup of a live store."""

import gzip

import polars as pl
import pytest

from bandwood.service.export import export_log
from tests.service.servers import on_a_thread
from tests.service.write_format_fixture import FOLDER


@pytest.mark.parametrize("version", [1])
def test_a_stored_log_resumes(version, tmp_path):
    (tmp_path / "log.db").write_bytes(gzip.decompress((FOLDER / f"log-{version}.db.gz").read_bytes()))
    with on_a_thread(tmp_path / "log.db") as client:
        model = client.model()
        assert (model.events_learned, model.pending, model.wait) == (2, 1, 900)
        assert client.decision("discarded")["status"] == "discarded"
        assert client.reward("open", "p3") == "recorded"
        assert set(client.recommend(k=10)[1]) == {"p1", "p2", "p3", "new"}
        export_log(client.service.store, tmp_path / "log.parquet")
    assert dict(pl.read_parquet(tmp_path / "log.parquet")["item_id", "reward"].rows()) == {"p1": 0.5, "p2": 1}
