"""Copy a store, which may be in use, to a file or to an empty database."""

from pathlib import Path

from bandwood.errors import BandwoodError
from bandwood.service.stores import Store, open_store
from bandwood.storage.files import as_path, replacing


def back_up(store: Store, address: str) -> int:
    """Returns the last position that was copied. An earlier backup stays until the new one is whole."""
    if "://" in address:
        return _copy(store, address)
    target = as_path(address).resolve()
    _refuse_to_overwrite(target)
    with replacing(target) as draft:
        try:
            return _copy(store, str(draft))
        finally:
            Path(f"{draft}-lock").unlink(missing_ok=True)


def _copy(store: Store, address: str) -> int:
    with open_store(address) as target:
        if target.exists():
            raise BandwoodError(f"{target.name} already holds a log. Give an empty database.")
        return store.copy_to(target)


def _refuse_to_overwrite(target: Path) -> None:
    if Path(f"{target}-wal").exists():
        raise BandwoodError(f"{target} is in use, or was not shut down cleanly. Give another --output.")
    if target.is_file():
        try:
            open_store(str(target), read_only=True).close()
        except BandwoodError:
            raise BandwoodError(f"{target} is not an earlier backup. Give another --output.") from None
