"""Slow work gives way to requests.

A thread has no priority for the GIL. A request takes it some twenty times, and waits each time for any
thread that is busy. So while lists are being asked for, slow work runs in short turns with rests between.
"""

import asyncio
import math
import os
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from time import perf_counter, sleep
from typing import Any, TypeVar

Result = TypeVar("Result")

TURN = 0.0005  # seconds
REST = 3  # times as long as the work before it,
LONGEST_REST = 0.01  # but no longer than this, since a long turn is spent in a kernel, without the GIL
QUIET = 0.01  # with no request for this long, there is nobody to give way to
NICENESS = 10

_last_request, _hurries = -math.inf, 0


def note_request() -> None:
    global _last_request
    _last_request = perf_counter()


@contextmanager
def hurrying() -> Iterator[None]:
    """Nothing rests meanwhile, since the log is waiting for slow work, and users' events with it."""
    global _hurries
    _hurries += 1
    try:
        yield
    finally:
        _hurries -= 1


def rest_due(started: float) -> float:
    """The seconds to rest after work that began at this `perf_counter`."""
    is_in_the_way = _last_request > started - QUIET and not _hurries
    return min(REST * (perf_counter() - started), LONGEST_REST) if is_in_the_way else 0.0


def rest(started: float) -> None:
    if seconds := rest_due(started):
        sleep(seconds)


def background_threads(name: str, most: int | None = None) -> ThreadPoolExecutor:
    """Threads that give up their core to a request. Only Linux has a priority for each thread."""
    return ThreadPoolExecutor(most, name, partial(os.nice, NICENESS) if sys.platform == "linux" else None)


_threads = background_threads("background")


async def in_thread(function: Callable[..., Result], *arguments: Any) -> Result:
    """Call a slow function that does not rest, because it holds a lock or no GIL."""
    return await asyncio.wrap_future(_threads.submit(function, *arguments))


async def in_background(function: Callable[..., Result], *arguments: Any) -> Result:
    """Call a slow function in a thread. It may rest at any call, so it must not lock what requests need."""
    return await in_thread(_paced, function, *arguments)


def _paced(function: Callable[..., Result], *arguments: Any) -> Result:
    started = perf_counter()

    def at_each_call(*_: Any) -> None:
        nonlocal started
        if perf_counter() > started + TURN:
            rest(started)
            started = perf_counter()

    if _last_request > started - 10 * QUIET and not _hurries:  # the hook itself slows the work
        sys.setprofile(at_each_call)
    try:
        return function(*arguments)
    finally:
        sys.setprofile(None)
