"""Run slow work on the store in a process of its own, where it takes no interpreter time from requests."""

import asyncio
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from functools import partial
from multiprocessing.connection import Connection
from typing import Any, Self, TypeVar

from bandwood.errors import BandwoodError
from bandwood.service import pacing
from bandwood.service.stores import Store, StoreUnavailable, open_store

Result = TypeVar("Result")


class Worker:
    """It starts with its first job and is killed on leaving, so a job must be safe to stop anywhere."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._pipe, self._their_end = multiprocessing.Pipe()
        self._process = multiprocessing.get_context("spawn").Process(
            target=_work, args=(self._their_end, store.address, store.has_one_writer), daemon=True
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._process.pid:
            self._process.kill()
            await asyncio.to_thread(self._process.join)

    async def run(self, job: Callable[..., Result], *arguments: Any) -> Result:
        """Return `job(store, *arguments)`."""
        if not self._process.pid:
            with self._their_end:
                self._process.start()
        result: Result = await asyncio.to_thread(self._attend, job, arguments)
        return result

    def _attend(self, *job: Any) -> Any:
        """Run the statements that the worker sends, until it sends its result."""
        try:
            self._pipe.send(job)
            while (message := self._pipe.recv())[0] == "execute":
                self._pipe.send(self._store.at_leisure(*message[1]))
        except (EOFError, OSError):
            raise StoreUnavailable("The worker process ended early. Check that it has memory.") from None
        if message[0] == "raise":
            raise message[1]
        return message[1]


def _work(pipe: Connection, address: str, has_one_writer: bool) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the server
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    if hasattr(os, "nice"):
        os.nice(pacing.NICENESS)
    while True:
        job, arguments = pipe.recv()
        try:
            with open_store(address, read_only=has_one_writer) as store:
                if has_one_writer:  # it writes through the server
                    store.read_only = False
                    store.execute = partial(_execute_in_parent, pipe)  # type: ignore[method-assign]
                result = job(store, *arguments)
            pipe.send(("return", result))
        except BandwoodError as error:
            pipe.send(("raise", error))


def _execute_in_parent(pipe: Connection, *statement: Any) -> Any:
    pipe.send(("execute", statement))
    return pipe.recv()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
