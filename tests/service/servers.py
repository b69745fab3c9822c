"""Real `bandwood serve` processes, and the same service on a thread for tests that need many."""

import asyncio
import re
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import uvicorn
from typer.testing import CliRunner

from bandwood import Recommender, cli
from bandwood.service import server, startup
from bandwood.service.service import Service
from bandwood.service.settings import ServiceSettings
from bandwood.service.state import snapshots
from bandwood.service.state.replica import Replica
from bandwood.service.stores import open_store, read_store

BANDWOOD = [sys.executable, "-m", "bandwood"]
IDS = [f"p{number}" for number in range(20)]
PATIENCE = 120  # seconds: enough to compile on a busy machine


def eventually(condition):
    """The condition's first true value."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return value


class Client(httpx.Client):
    def __init__(self, url, key=None):
        headers = {"authorization": f"Bearer {key}"} if key else {}
        super().__init__(base_url=url, headers=headers, timeout=PATIENCE, trust_env=False, verify=False)

    def call(self, route, **body):
        return self.post(f"/v1/{route}", json=body)

    def ok(self, route, **body):
        response = self.call(route, **body)
        assert response.status_code == 200, response.text
        return response.json()

    def recommend(self, **body):
        """The decision's id and its items' ids."""
        answer = self.ok("recommend", **body)
        return answer["id"], [item["id"] for item in answer["items"]]

    def reward(self, decision, item, value=1):
        return self.ok("reward", decision=decision, item=item, value=value)["status"]

    def observe(self, user, *items, **more):
        return self.ok("events", events=[{"user": user, "item": item, **more} for item in items])

    def seen(self, user):
        """The items in a user's history, as the next list shows them."""
        return set(IDS) - {
            item["id"] for item in self.ok("explain", k=50, user=user, exclude_seen=True)["items"]
        }

    def decision(self, decision):
        return self.get(f"/v1/decisions/{decision}").json()

    def metric(self, name):
        return float(re.search(rf"^bandwood_{re.escape(name)} (\S+)", self.get("/metrics").text, re.M)[1])

    def model(self):
        return Recommender.from_bytes(self.get("/v1/model").content, clock=None)

    def routes(self):
        """The method and path of each operation in the OpenAPI document."""
        paths = self.get("/openapi.json").json()["paths"]
        return [(method.upper(), path) for path, operations in paths.items() for method in operations]

    def until_learned(self, events):
        eventually(lambda: self.metric("events_learned") >= events)


class Process:
    """One `bandwood serve`, with its standard error in a file."""

    def __init__(self, errors: Path, *arguments, env=None):
        self._errors = errors
        with errors.open("w") as file:
            command = [*BANDWOOD, "serve", "--port=0", *map(str, arguments)]
            self.process = subprocess.Popen(command, stderr=file, cwd=errors.parent, env=env)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    @property
    def said(self):
        return self._errors.read_text()

    def ready(self):
        def address():
            assert self.process.poll() is None, self.said
            return re.search(r"Serving on (\S+)/\n", self.said)

        self.url = eventually(address)[1]
        self.client = Client(self.url)
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        assert self.process.wait(PATIENCE) == 0, self.said


@contextmanager
def on_a_thread(address, items=IDS, *, settings=None, **model_settings):
    """A client of a replica in this process. `client.service` is the replica."""
    with open_store(str(address)) as store, server.reserve("127.0.0.1", 0) as listener:
        if not store.exists():
            model = Recommender(items, clock=None, **{"policy": "uniform"} | model_settings)
            snapshots.start_log(store, Replica(model), "")
        service = Service(store, startup.resume(startup.Start(), store), settings or ServiceSettings())
        web = uvicorn.Server(server.configuration(service))

        async def run():
            async with service.running():
                await web.serve([listener])

        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=lambda: asyncio.run(run()))
        thread.start()
        try:
            eventually(lambda: web.started or not thread.is_alive())
            with Client(url) as client:
                client.service = service
                yield client
        finally:
            web.should_exit = True
            thread.join()


def run(*arguments):
    """A command, in this process, which suits one that ends by itself."""
    return CliRunner().invoke(cli._application(), list(map(str, arguments)), catch_exceptions=False)


def stored_bytes(address):
    """All that a store holds: SQLite's files, or PostgreSQL's rows."""
    if "://" not in str(address):
        # Another process reads, since closing a file here would drop SQLite's locks on it.
        files = Path(address).parent.glob(Path(address).name + "*")
        return subprocess.run(["cat", *files], capture_output=True).stdout
    with read_store(address) as store:
        parts = [part for each in store.snapshots() for part in store.snapshot_parts(each.name)]
        return b"".join(parts) + repr(store.execute("SELECT * FROM bandwood_events")).encode()
