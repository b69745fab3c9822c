"""Polars' threads do not survive a fork, and its next call in the child waits for them for ever."""

import os
import re
from contextlib import suppress
from pathlib import Path

from bandwood.errors import BandwoodError

_THREADS = Path("/proc/self/task")
_POLARS_THREAD = re.compile(r"polars-\d|tokio|async-executor")
_started_before_fork = _lost = False


def polars_runs() -> bool:
    return not _lost


def require_polars() -> None:
    """Raise if Polars would hang in this process."""
    if _lost:
        raise BandwoodError(
            "Files and frames cannot be read in a process that was forked after Polars had started. "
            "Read them before the fork, or start the process with multiprocessing.get_context('spawn')."
        )


def _before_fork() -> None:
    global _started_before_fork
    _started_before_fork |= not _THREADS.is_dir()  # where threads cannot be listed, assume the worst
    for name in _THREADS.glob("*/comm"):
        with suppress(OSError):  # the thread has ended
            _started_before_fork |= bool(_POLARS_THREAD.match(name.read_text(errors="replace")))


def _in_child() -> None:
    global _lost
    _lost = _started_before_fork


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=_in_child)
