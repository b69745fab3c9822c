"""Polars hangs in a process forked after it had started, so there a new interpreter does its work."""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable, KeysView
from typing import Any, TypeVar

from bandwood.errors import BandwoodError
from bandwood.tables.forks import polars_runs, require_polars

Result = TypeVar("Result")


def with_polars(function: Callable[..., Result], *arguments: Any) -> Result:
    """Call a function that changes nothing, and whose result holds no frame."""
    if any(type(argument).__module__.startswith("polars") for argument in arguments):
        require_polars()
    if polars_runs():
        return function(*arguments)
    call = pickle.dumps((function, [list(a) if isinstance(a, KeysView) else a for a in arguments]))
    # With one thread the linear algebra rounds as it does in a refit.
    settings = {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-c", f"from {__name__} import _answer; _answer()"]
    answer = subprocess.run(
        command, input=call, stdout=subprocess.PIPE, env=os.environ | settings, check=True
    )
    result: Result = pickle.loads(answer.stdout)
    if isinstance(result, BandwoodError):
        raise result
    return result


def _answer() -> None:
    function, arguments = pickle.load(sys.stdin.buffer)
    try:
        result = function(*arguments)
    except BandwoodError as error:
        result = error
    pickle.dump(result, sys.stdout.buffer)
