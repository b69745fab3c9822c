"""Where compiled code is kept between runs. A read-only, full or damaged cache costs time and nothing else.

Numba watches only a kernel's own file, so after a change to a helper or a constant elsewhere it would run
stale code. Here a kernel's folder is named by a hash of its module and of all that the module imports.
"""

import atexit
import hashlib
import os
import pickle
import re
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, Self

import numba

ROOM = 2**24  # bytes; more than the machine code of any one module
_SOURCES = Path(__file__).parents[1]
_IMPORT = re.compile(rb"^from (bandwood[\w.]*) import (\([^)]*|.*)", re.MULTILINE)


class Locator:
    """A cache locator, as in Numba's setting `NUMBA_CACHE_LOCATOR_CLASSES`."""

    def __init__(self, module: str) -> None:
        self._folder = str(folder_for(module))

    @classmethod
    def from_function(cls, function: Callable[..., Any], _: str) -> Self:
        return cls(function.__module__)

    def get_cache_path(self) -> str:
        return self._folder

    def ensure_cache_path(self) -> None:
        os.makedirs(self._folder, exist_ok=True)

    def get_source_stamp(self) -> None:
        """The folder's name is the stamp."""

    def get_disambiguator(self) -> str:
        return "kernel"


@cache
def folder_for(module: str) -> Path | None:
    """The module's own folder if it can be written, else a temporary copy of it, else None."""
    if not _source(module):
        return None
    home = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    folder = Path(os.path.expanduser(home), "bandwood", f"{module}-{_digest(module)}")
    with suppress(OSError):
        return _prepared(folder)
    with suppress(OSError):
        copy = Path(tempfile.mkdtemp(prefix="bandwood-"))
        owner = os.getpid()
        atexit.register(lambda: shutil.rmtree(copy, ignore_errors=True) if os.getpid() == owner else None)
        for file in folder.glob("*.nb?"):
            shutil.copyfile(file, copy / file.name)
        return _prepared(copy)
    return None


def _prepared(folder: Path) -> Path:
    """Raises OSError unless there is room to write. Drops the files that were cut short or overwritten."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=folder) as probe:
        probe.truncate(ROOM)
    if shutil.disk_usage(folder).free < ROOM:
        raise OSError("the disk is full")
    for file in folder.glob("*.nb?"):
        content = file.read_bytes()
        if not (content.startswith(pickle.PROTO) and content.endswith(pickle.STOP)):
            file.unlink(missing_ok=True)
    return folder


def _digest(module: str) -> str:
    found, waiting = {module}, [module]
    while waiting:
        waiting += (imported := _imports(waiting.pop()) - found)
        found |= imported
    sources = [numba.__version__.encode(), *map(_source, sorted(found))]
    return hashlib.sha256(b"".join(sources)).hexdigest()[:16]


@cache
def _imports(module: str) -> frozenset[str]:
    """An imported name may itself be a module."""
    names = [
        (package + name).decode()
        for package, listed in _IMPORT.findall(_source(module))
        for name in [b"", *(b"." + word for word in re.findall(rb"\w+", listed))]
    ]
    return frozenset(filter(_source, names))


@cache
def _source(module: str) -> bytes:
    path = _SOURCES.joinpath(*module.split("."))
    file = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    return file.read_bytes() if file.is_file() else b""
