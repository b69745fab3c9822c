"""Where the log is kept."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bandwood.errors import BandwoodError
from bandwood.service.stores.base import Snapshot, Store, StoreUnavailable
from bandwood.service.stores.sqlite import SqliteStore

__all__ = ["Snapshot", "Store", "StoreUnavailable", "is_missing_file", "open_store", "read_store"]


def is_missing_file(address: str) -> bool:
    return "://" not in address and not Path(address).expanduser().exists()


def open_store(address: str, *, read_only: bool = False) -> Store:
    """The store at a file path or a `postgresql://` address. It may not hold a log yet."""
    if "://" not in address:
        return SqliteStore(address, read_only=read_only)
    if not address.startswith(("postgresql://", "postgres://")):
        scheme = address.partition("://")[0]
        raise BandwoodError(f"A store cannot be at {scheme}://. Give a file path or a postgresql:// address.")
    try:
        from bandwood.service.stores.postgres import PostgresStore
    except ImportError as error:
        raise BandwoodError("PostgreSQL needs its driver: pip install 'psycopg[binary]'.") from error
    return PostgresStore(address, read_only=read_only)


@contextmanager
def read_store(address: str) -> Iterator[Store]:
    """A store that holds a log, beside any server that is using it."""
    with open_store(address, read_only=True) as store:
        if not store.exists():
            raise BandwoodError(
                f"{store.name} holds no log. Give the --store that `bandwood serve` was given."
            )
        yield store
