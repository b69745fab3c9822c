"""Keeps linear algebra on one thread.

BLAS's threads spin while they wait for each other. On a busy machine a small factorisation then takes a
hundred times as long, and crowds out requests. Its rounding would also depend on the number of cores.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_pools = cache(ThreadpoolController)  # finding them takes longer than an early refit
# The limit is the whole process's, so the first to enter sets it and the last to leave lifts it.
_lock, _limit, _entered = threading.Lock(), ExitStack(), 0


@contextmanager
def one_thread() -> Iterator[None]:
    global _entered
    with _lock:
        if not _entered:
            _limit.enter_context(_pools().limit(limits=1, user_api="blas"))
        _entered += 1
    try:
        yield
    finally:
        with _lock:
            _entered -= 1
            if not _entered:
                _limit.close()
