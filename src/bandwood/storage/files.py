"""Write a file that holds visitors' data: whole or not at all, and for its owner's eyes only."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeAlias

from bandwood.errors import BandwoodError

FilePath: TypeAlias = str | os.PathLike[str]


def as_path(path: Any) -> Path:
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise BandwoodError(f"this {type(path).__name__} is not a path; give a file's name")
    return Path(path).expanduser()


@contextmanager
def replacing(path: FilePath) -> Iterator[Path]:
    """Give an empty draft to write, which then takes the place of `path`. A new file has mode 0600."""
    target = as_path(path).resolve()  # replace what a link points to, and not the link
    if target.exists() and not target.is_file():
        raise BandwoodError(f"cannot save to {path}: it is not a file; give the name of one")
    draft = None
    try:
        descriptor, draft = tempfile.mkstemp(".tmp", f".{target.name[:100]}.", target.parent)
        os.close(descriptor)
        yield Path(draft)
        _sync(draft, os.O_RDWR)
        with suppress(FileNotFoundError):
            shutil.copymode(target, draft)
        os.replace(draft, target)
    except OSError as error:
        raise BandwoodError(
            f"cannot save to {path}: {error.strerror}; any earlier file is unchanged"
        ) from None
    finally:
        if draft:
            Path(draft).unlink(missing_ok=True)
    with suppress(OSError):  # not every system can sync a folder
        _sync(target.parent, os.O_RDONLY)


def _sync(path: FilePath, mode: int) -> None:
    descriptor = os.open(path, mode)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
