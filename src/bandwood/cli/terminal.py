"""Print users' text without letting it act as markup or as terminal codes."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def printable(text: object) -> str:
    """`text` on one line, with no control characters."""
    return _CONTROL_CHARACTERS.sub(" ", str(text))


def note(text: str) -> None:
    """Write one line of commentary to standard error."""
    _write_commentary(printable(text) + "\n")


def _write_commentary(text: str) -> None:
    with suppress(BrokenPipeError):  # the work goes on after a reader such as `head` has seen enough
        sys.stderr.write(text)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], *, stderr: bool = False) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False)
    for name in header:
        table.add_column(Text(printable(name)), overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    console = Console(stderr=stderr)
    with console.capture() as captured:
        console.print(table)
    (_write_commentary if stderr else sys.stdout.write)(re.sub(r"(?m) +$", "", captured.get()))


@contextmanager
def progress_bar(description: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """A bar on standard error, if that is a terminal. Yields a function that advances it by some steps."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task(description, total=total)
        yield lambda steps: progress.advance(task, steps)
