"""Run slow work on the store in a process of its own, where it takes no interpreter time from requests."""

import asyncio
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

from bandwood.errors import BandwoodError
from bandwood.service.stores import Store, StoreUnavailable, open_store

NICENESS = 10


async def in_worker(store: Store, job: Callable[..., Any], *arguments: Any) -> Any:
    """Return `job(store, *arguments)`. Cancelling kills it, so a job must be safe to stop anywhere."""
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("spawn").Process(
        target=_work, args=(theirs, store.address, store.has_one_writer, job, arguments), daemon=True
    )
    with theirs:
        process.start()
    try:
        return await asyncio.to_thread(_attend, ours, store)
    finally:
        process.kill()
        await asyncio.to_thread(process.join)


def _attend(pipe: Connection, store: Store) -> Any:
    """Run the statements that the worker sends, until it sends its result."""
    with pipe:
        try:
            while (message := pipe.recv())[0] == "execute":
                pipe.send(store.at_leisure(*message[1]))
        except (EOFError, OSError):
            raise StoreUnavailable(
                "The worker process ended early. Check that there is memory for it."
            ) from None
    if message[0] == "raise":
        raise message[1]
    return message[1]


def _work(
    pipe: Connection, address: str, has_one_writer: bool, job: Callable[..., Any], arguments: tuple[Any, ...]
) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the server
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    if hasattr(os, "nice"):
        os.nice(NICENESS)
    try:
        with open_store(address, read_only=has_one_writer) as store:
            if has_one_writer:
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
