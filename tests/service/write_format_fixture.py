"""Write the sample log of the current format: `python -m tests.service.write_format_fixture`.

Once a format is released its file must stay as it is, so that every later release is tested against it.
"""

import gzip
import tempfile
import time
from contextlib import closing
from pathlib import Path
from sqlite3 import connect

import msgspec

from bandwood.policies import DEFAULT_POLICY
from bandwood.recommender import events
from bandwood.service.records import FORMAT
from bandwood.service.settings import Settings
from tests.service.servers import on_a_thread

FOLDER = Path(__file__).with_name("formats")
ITEMS = [{"id": f"p{n}", "title": f"Item {n}", "category": "Home" if n < 3 else "Sport"} for n in range(6)]


def fill(client):
    """One of each kind of record, all after the only snapshot, so that opening the log replays them."""
    client.recommend(id="clicked", k=2, among=["p1", "p2"], context={"device": "phone", "basket": 31.5})
    client.reward("clicked", "p1", 0.5)
    client.ok("finish", decision="clicked", rewards={"p2": 1})
    client.ok("discard", decision=client.recommend(id="discarded", category="Home", fallback=["p0"])[0])
    client.put("/v1/items", json={"items": ITEMS[:5]})
    client.ok("items", items=[{"id": "new", "category": "Sport"}])
    client.ok("items/remove", ids=["p0"])
    client.ok("items/availability", ids=["p4"], available=False)
    client.recommend(id="open", among=["p3"], exclude=["p1"])
    now, store = time.time(), client.service.store
    with store.locked():
        store.append([Changed(now, msgspec.Raw(encode(events.SettingsChanged(wait=900)))), Forgotten(now, 1)])


def main():
    with tempfile.TemporaryDirectory() as folder:
        log, copy = Path(folder, "log.db"), Path(folder, "copy.db")
        with on_a_thread(
            log, ITEMS, policy=DEFAULT_POLICY, seed=0, settings=Settings(holdout=0.01)
        ) as client:
            fill(client)
            with closing(connect(log)) as database:
                database.execute("VACUUM INTO ?", [str(copy)])
        FOLDER.mkdir(exist_ok=True)
        (FOLDER / f"log-{FORMAT}.db.gz").write_bytes(gzip.compress(copy.read_bytes(), mtime=0))


if __name__ == "__main__":
    main()
