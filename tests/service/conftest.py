import asyncio
import itertools
import os
from contextlib import ExitStack

import pytest

from bandwood.service.stores import open_store
from bandwood.service.upkeep.worker import Worker
from tests.service.postgres import Postgres, find_programs
from tests.service.servers import IDS, Process, on_a_thread


def missing(program):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{program} is not installed")


@pytest.fixture(scope="session")
def postgres():
    if not find_programs():
        missing("PostgreSQL")
    with Postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def address(request, tmp_path):
    """Where an empty store of each kind is."""
    if request.param == "sqlite":
        return str(tmp_path / "log.db")
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
def client(tmp_path):
    with on_a_thread(tmp_path / "log.db") as client:
        yield client


@pytest.fixture
def catalog(tmp_path):
    path = tmp_path / "items.csv"
    path.write_text("\n".join(["id", *IDS]))
    return path


@pytest.fixture
def serve(tmp_path):
    """Starts processes, and kills those that are left at the end."""
    numbers = itertools.count()
    with ExitStack() as stack:

        def start(*arguments, **options):
            return stack.enter_context(
                Process(tmp_path / f"errors-{next(numbers)}.txt", *arguments, **options)
            )

        yield start


@pytest.fixture
def worker_on_a_thread(monkeypatch):
    """Saves the second that a worker process takes to start."""

    def work(address, job, arguments):
        with open_store(address) as store:
            return job(store, *arguments)

    async def run(worker, job, *arguments):
        if (store := worker._store).has_one_writer:
            return await asyncio.to_thread(job, store, *arguments)
        return await asyncio.to_thread(work, store.address, job, arguments)

    monkeypatch.setattr(Worker, "run", run)
