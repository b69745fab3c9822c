"""Write the sample log of the current format: `python -m tests.service.write_format_fixture`.

Once a format is released its file must stay as it is, so that every later release is tested against it.
"""

import gzip
import tempfile
import time
from pathlib import Path

from bandwood.policies import DEFAULT_POLICY
from bandwood.recommender.events import Expired
from bandwood.service.stores import read_store
from bandwood.service.stores.backup import back_up
from bandwood.service.stores.records import FORMAT, as_row
from tests.service.servers import on_a_thread
from tests.service.test_formats import FOLDER

ITEMS = [{"id": f"p{n}", "title": f"Item {n}", "category": "Home" if n < 3 else "Sport"} for n in range(6)]


def fill(client):
    """Records of many kinds, all after the only snapshot, so that opening the log replays them."""
    client.recommend(id="clicked", k=2, among=["p1", "p2"], context={"device": "phone", "basket": 31.5})
    client.reward("clicked", "p1", 0.5)
    client.ok("finish", decision="clicked", rewards={"p2": 1})
    client.recommend(id="discarded", category="Home", fallback=["p0"], user="ann", pin={"p0": 0})
    client.ok("discard", decision="discarded")
    client.observe("cookie", "p1", kind="purchase", order="7", value=12.5)
    client.ok("merge", old="cookie", new="ann")
    client.put("/v1/items", content="id\np0\np1\np2\np3\np4", headers={"content-type": "text/csv"})
    client.ok("items", items=[{"id": "new", "category": "Sport"}])
    client.ok("items/remove", ids=["p0"])
    client.ok("items/availability", ids=["p4"], available=False)
    client.recommend(id="open", among=["p3"], exclude=["p1"])
    client.ok("settings", wait=900)
    with client.service.store.locked():
        client.service.store.append([as_row(Expired(1, 0.0, time.time()))])


def main():
    with tempfile.TemporaryDirectory() as folder:
        log, copy = Path(folder, "log.db"), Path(folder, "copy.db")
        with on_a_thread(log, ITEMS, policy=DEFAULT_POLICY, seed=0) as client:
            fill(client)
            with read_store(str(log)) as store:
                back_up(store, str(copy))
        (FOLDER / f"log-{FORMAT}.db.gz").write_bytes(gzip.compress(copy.read_bytes(), mtime=0))


if __name__ == "__main__":
    main()
