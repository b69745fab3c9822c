"""The log in one SQLite file, for one server."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar

from bandwood.errors import BandwoodError
from bandwood.service.stores.base import Rows, Store, StoreUnavailable
from bandwood.service.stores.records import Row, encode

ROWS_PER_STATEMENT = 256
BUSY_SECONDS = 5


class SqliteStore(Store):
    has_one_writer = True
    types: ClassVar = {"integer": "INTEGER", "key": "TEXT", "bytes": "BLOB"}
    joined = "group_concat(body, char(10))"
    listed = "IN (SELECT value FROM json_each(?))"

    def __init__(self, path: str, *, read_only: bool = False) -> None:
        self.name, self.address, self.read_only = path, path, read_only
        self._reading, self._writing = threading.Lock(), threading.RLock()
        try:
            with ExitStack() as self._opened:
                self._open(Path(path).expanduser().resolve(), read_only)
                self._opened = self._opened.pop_all()  # stay open, now that nothing has failed
        except (OSError, sqlite3.Error) as error:
            reason = getattr(error, "strerror", error)
            raise BandwoodError(f"Cannot open the store {path}: {reason}. Check --store.") from error

    def _open(self, path: Path, read_only: bool) -> None:
        if read_only:
            path.stat()
            self._reader = self._writer = self._connect(path)
            self._reader.execute("PRAGMA query_only = ON")
            self._refuse_foreign_file()
            return
        if not path.exists():
            path.touch(mode=0o600)  # it will hold visitors' contexts
        self._reader, self._writer = self._connect(path), self._connect(path)
        self._refuse_foreign_file()
        self._claim(path)
        self._writer.execute("PRAGMA journal_mode = WAL")
        # In WAL mode only FULL syncs each commit, which is what survives a power cut.
        self._writer.execute("PRAGMA synchronous = FULL")
        self._writer.execute("PRAGMA fullfsync = ON")
        self._writer.execute("PRAGMA wal_autocheckpoint = 256")  # pages; commits wait for a checkpoint
        self._writer.execute("PRAGMA secure_delete = ON")
        self._writer.execute(f"PRAGMA journal_size_limit = {2**26}")

    def _connect(self, path: Path, timeout: float = BUSY_SECONDS) -> sqlite3.Connection:
        connection = sqlite3.connect(
            path, timeout, isolation_level=None, check_same_thread=False, cached_statements=512
        )
        connection.text_factory = partial(str, errors="replace")  # a damaged row must not stop a read
        return self._opened.enter_context(closing(connection))

    def _refuse_foreign_file(self) -> None:
        if self._reader.execute("SELECT 1 FROM sqlite_master").fetchall() and not self._has_tables():
            raise BandwoodError(f"{self.name} is another program's database. Give --store a file of its own.")

    def _claim(self, path: Path) -> None:
        """Hold a lock on a file beside the store, which the system releases however this process ends."""
        lock = self._connect(path.with_name(path.name + "-lock"), timeout=0.5)
        try:
            lock.execute("PRAGMA journal_mode = OFF")
            lock.execute("BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            raise BandwoodError(
                f"Another server is using {self.name}. Stop it, or share a log through --store postgresql://..."
            ) from error

    def scrub(self) -> bool:
        with self._writing:
            # To wait for another program's long read would hold up every commit.
            self.execute("PRAGMA busy_timeout = 0")
            try:
                [(is_blocked, _, _)] = self.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            finally:
                self.execute(f"PRAGMA busy_timeout = {BUSY_SECONDS * 1000}")
        return not is_blocked

    def close(self) -> None:
        with self._writing, self._reading:
            self._opened.close()

    def locked(self) -> AbstractContextManager[Any]:
        return self._writing

    def append(self, rows: Sequence[Row]) -> int:
        with ExitStack() as stack:
            # A lone statement is its own transaction, and runs to the end of the sync without the GIL.
            if len(rows) > ROWS_PER_STATEMENT:
                stack.enter_context(self._transaction())
            for start in range(0, len(rows), ROWS_PER_STATEMENT):
                some = rows[start : start + ROWS_PER_STATEMENT]
                marks = ",".join(["(NULL,?,?,?,?)"] * len(some))
                with self._reporting():
                    cursor = self._writer.execute(
                        f"INSERT INTO bandwood_events VALUES {marks}", [*chain(*some)]
                    )
        return cursor.lastrowid or 0

    def _query(self, sql: str, *values: Any) -> Rows:
        with self._reading, self._reporting():
            return self._reader.execute(sql, _bound(values)).fetchall()

    def execute(self, sql: str, *values: Any) -> Rows:
        with self._writing, self._reporting():
            return self._writer.execute(sql, _bound(values)).fetchall()

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._writing, self._reporting(), self._writer:
            self._writer.execute("BEGIN IMMEDIATE")
            yield

    @contextmanager
    def _unchanging(self) -> Iterator[None]:
        self._query("BEGIN")
        with self._reader:
            yield

    def _has_tables(self) -> bool:
        return bool(self._query("SELECT 1 FROM sqlite_master WHERE name = 'bandwood_log'"))

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise StoreUnavailable(f"The store {self.name} failed: {error}. Check its disk.") from error


def _bound(values: Sequence[Any]) -> list[Any]:
    return [encode(value).decode() if isinstance(value, list) else value for value in values]
