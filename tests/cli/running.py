import io
import sys
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple
from unittest.mock import patch

from bandwood.cli import main


class Result(NamedTuple):
    status: int
    output: str
    messages: str


def bandwood(*arguments):
    """Run the command in this process, which saves importing everything again."""
    output, messages = io.StringIO(), io.StringIO()
    with (
        patch.object(sys, "argv", ["bandwood", *map(str, arguments)]),
        redirect_stdout(output),
        redirect_stderr(messages),
    ):
        try:
            main()
        except SystemExit as ending:
            return Result(ending.code, output.getvalue(), messages.getvalue())
    raise AssertionError("main always exits")


def succeeding(*arguments):
    result = bandwood(*arguments)
    assert result.status == 0, result.messages
    return result
