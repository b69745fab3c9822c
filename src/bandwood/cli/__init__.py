"""The `bandwood` command. Each subcommand is the function `command` in the module of its name."""

import sys
from collections.abc import Callable
from functools import wraps
from importlib import import_module
from inspect import Signature, signature
from io import TextIOWrapper
from typing import Annotated, Any

import typer

from bandwood.cli.terminal import printable
from bandwood.errors import BandwoodError

COMMANDS = [
    *("demo", "fit", "recommend", "inspect", "backtest", "evaluate", "users"),
    *("serve", "export", "backup", "unlearn", "pause", "resume", "paper"),
]


def main() -> None:
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, TextIOWrapper):  # redirected output on Windows has few characters
            stream.reconfigure(errors="backslashreplace")
    try:
        _application()(prog_name="bandwood")
    except BandwoodError as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}." if error.filename else str(error))


def _fail(message: str) -> None:
    print(f"error: {printable(message)}", file=sys.stderr)
    raise SystemExit(2)


def _application() -> typer.Typer:
    application = typer.Typer(
        no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
    )
    application.callback()(_common_options)
    for name in COMMANDS:
        command = import_module(f"bandwood.cli.{name}").command
        application.command(name, short_help=command.__doc__.partition("\n")[0])(_for_typer(command))
    return application


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("bandwood"))
        raise typer.Exit


def _common_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """A recommender that learns online from orders, views and clicks."""


def _for_typer(command: Callable[..., None]) -> Callable[..., None]:
    """With an option for each field of its parameter `columns`, and a notice if it has to compile."""
    parameters = dict(signature(command).parameters)
    group = parameters.pop("columns").annotation if "columns" in parameters else None
    fields = dict(signature(group).parameters) if group else {}

    @wraps(command)
    def run(**options: Any) -> None:
        from bandwood.cli.compiling import announce_compilation

        if group:
            options["columns"] = group(**{name: options.pop(name) for name in fields})
        with announce_compilation():
            command(**options)

    run.__signature__ = Signature([*parameters.values(), *fields.values()])  # type: ignore[attr-defined]
    return run
