"""`bandwood unlearn`."""

import time
from contextlib import suppress
from datetime import datetime
from typing import Annotated, Any

from typer import BadParameter, Option

from bandwood.cli.serve import DEFAULT_URL, AdminKey, ServiceUrl, seconds
from bandwood.cli.terminal import note, print_table
from bandwood.errors import BandwoodError


def moment(text: str) -> float:
    with suppress(ValueError, OverflowError, OSError):
        return datetime.fromisoformat(text).timestamp()
    with suppress(BadParameter):
        if not text.strip()[-1:].isdigit():  # a bare number could be an age or a time
            return time.time() - seconds(text)
    raise BadParameter("give how long ago, such as 90m or 2d, or a time, such as 2027-03-01T14:30")


def command(
    *,
    since: Annotated[
        float | None, Option(parser=moment, metavar="WHEN", help="From 2h ago, or from 2027-03-01T14:30.")
    ] = None,
    until: Annotated[
        float | None, Option(parser=moment, metavar="WHEN", help="The period's end (now).")
    ] = None,
    user: Annotated[str | None, Option(metavar="ID", help="Only what this user did.")] = None,
    undo: Annotated[int | None, Option(metavar="NUMBER", help="Learn again what was unlearned.")] = None,
    show: Annotated[bool, Option("--list", help="Show what has been unlearned.")] = False,
    url: ServiceUrl = DEFAULT_URL,
    admin_key: AdminKey = None,
) -> None:
    """Make a running service unlearn a period or a user, and keep all else."""
    from bandwood.client import Client

    if ((since, until, user) != (None, None, None)) + (undo is not None) + show != 1:
        raise BandwoodError("Give one of: --since or --user to unlearn, --undo NUMBER, or --list.")
    with Client(url, key=admin_key) as client:
        if show:
            header = ["Number", "Since", "Until", "User", "Covers", "State"]
            print_table(header, map(_row, client.unlearnings()))
        elif undo is not None:
            note(f"Learned {_amount(client.undo_unlearning(undo))} again.")
        else:
            done = client.unlearn(since=since, until=until, user=user)
            note(f"Unlearned {_amount(done)}, from {_local(done['since'])} to {_local(done['until'])}.")
            note(f"To undo it: bandwood unlearn --undo {done['id']}")


def _row(unlearning: dict[str, Any]) -> list[object]:
    period = (_local(unlearning[end]) for end in ("since", "until"))
    state = "undone" if unlearning["undone"] else "in force"
    return [unlearning["id"], *period, unlearning["user"] or "", _amount(unlearning), state]


def _amount(unlearning: dict[str, Any]) -> str:
    counts = {noun: unlearning[noun + "s"] for noun in ("decision", "event")}
    return " and ".join(f"{count:,} {noun}{'s' * (count != 1)}" for noun, count in counts.items())


def _local(when: float) -> str:
    return datetime.fromtimestamp(when).astimezone().isoformat(timespec="seconds")
