"""The log in PostgreSQL, shared by any number of replicas."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar

import psycopg
from psycopg.conninfo import conninfo_to_dict

from bandwood.errors import BandwoodError
from bandwood.service.stores.base import Rows, Store, StoreUnavailable
from bandwood.service.stores.records import Row
from bandwood.storage.migrations import log_1

# A replica that freezes while it holds the log is cut off, before those that wait for it give up.
# One whose machine vanishes loses its locks in half a minute.
SESSION = """
    SET idle_in_transaction_session_timeout = '5s';
    SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 2;
    SET lock_timeout = '15s';
    SET default_transaction_isolation = 'read committed';
    SET enable_seqscan = off;
    SET jit = off;
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'
"""
CONNECTION = {"connect_timeout": 5, "tcp_user_timeout": 20_000, "keepalives_idle": 10}
CREATION_LOCK = int.from_bytes(b"bandwood")
UPKEEP_LOCK, LEADER_LOCK = CREATION_LOCK + 1, CREATION_LOCK + 2


class Link:
    """A connection for one thread at a time, made anew after any failure."""

    def __init__(self, options: dict[str, Any], name: str) -> None:
        self._options, self._name = options, name
        self._lock = threading.RLock()
        self._connection: psycopg.Connection[tuple[Any, ...]] | None = None

    @contextmanager
    def use(self) -> Iterator[psycopg.Connection[tuple[Any, ...]]]:
        with self._lock:
            try:
                if self._connection is None or self._connection.closed:
                    self._connection = psycopg.connect(**self._options, autocommit=True)
                    self._connection.execute(SESSION)
                yield self._connection
            except psycopg.Error as error:
                self.close()  # the server may have become a standby, so look for the primary again
                reason = str(error).partition("\n")[0]
                raise StoreUnavailable(
                    f"The store {self._name} failed: {reason}. Check PostgreSQL."
                ) from error

    def run(self, sql: str, values: Sequence[Any]) -> Rows:
        with self.use() as connection:
            cursor = connection.execute(sql.replace("?", "%b"), values, binary=True)
            return cursor.fetchall() if cursor.rownumber is not None else []

    def close(self) -> None:
        with self._lock:
            if self._connection is not None:
                self._connection.close()


class PostgresStore(Store):
    """Positions come from a counter row, not a sequence.

    A sequence hands out numbers before their transactions commit, so a reader could pass a position that is
    still to appear. The counter stays locked until the commit, and so positions appear in order.
    """

    has_one_writer = False
    upgrades = (log_1.POSTGRES_UPGRADE,)
    types: ClassVar = {"integer": "BIGINT", "key": 'TEXT COLLATE "C"', "bytes": "BYTEA"}
    joined = "string_agg(body, chr(10) ORDER BY position)"
    listed = "= ANY(?::text[])"

    def __init__(self, address: str, *, read_only: bool = False) -> None:
        try:
            options = CONNECTION | conninfo_to_dict(address) | {"client_encoding": "utf8"}
        except psycopg.Error:
            # The driver's message would quote the password.
            raise BandwoodError(
                "The store's address is malformed. Write it as postgresql://user:password@host:port/database."
            ) from None
        if not read_only:
            options["target_session_attrs"] = "read-write"  # of several hosts, never a standby
        self.name = f"postgresql://{options.get('host', '')}/{options.get('dbname', '')}"
        self.address, self.read_only = address, read_only
        self._reader, self._writer = Link(options, self.name), Link(options, self.name)
        if not read_only:
            self._refuse_narrow_encoding()

    def _refuse_narrow_encoding(self) -> None:
        [(encoding,)] = self._query("SELECT current_setting('server_encoding')")
        if encoding not in ("UTF8", "SQL_ASCII"):
            self.close()
            raise BandwoodError(
                f"The database {self.name} is encoded in {encoding}, which cannot hold every character. "
                "Create one with ENCODING 'UTF8'; `bandwood backup` copies a log into it."
            )

    @contextmanager
    def exclusive(self) -> Iterator[bool]:
        """The lock goes with the connection, and so with a process that dies."""
        [(is_ours,)] = self._query("SELECT pg_try_advisory_lock(?::bigint)", UPKEEP_LOCK)
        try:
            yield is_ours
        finally:
            if is_ours:
                self._query("SELECT pg_advisory_unlock(?::bigint)", UPKEEP_LOCK)

    def lead(self) -> bool:
        return bool(self._query("SELECT pg_try_advisory_lock(?::bigint)", LEADER_LOCK)[0][0])

    def close(self) -> None:
        self._reader.close()
        self._writer.close()

    @contextmanager
    def locked(self) -> Iterator[None]:
        with self._writer.use() as connection, connection.transaction():
            connection.execute("SELECT FROM bandwood_head FOR UPDATE")
            yield

    def append(self, rows: Sequence[Row]) -> int:
        [(head,)] = self.execute(
            """WITH counted AS (UPDATE bandwood_head SET head = head + ? RETURNING head),
            added AS (
                INSERT INTO bandwood_events SELECT head - ? + place, time, decision, step, body
                FROM counted, unnest(?::float8[], ?::text[], ?::smallint[], ?::text[])
                WITH ORDINALITY AS batch (time, decision, step, body, place))
            SELECT head FROM counted""",
            *(len(rows), len(rows), *map(list, zip(*rows, strict=True))),
        )
        return int(head)

    def _query(self, sql: str, *values: Any) -> Rows:
        return self._reader.run(sql, values)

    def execute(self, sql: str, *values: Any) -> Rows:
        return self._writer.run(sql, values)

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._writer.use() as connection, connection.transaction():
            connection.execute("SET LOCAL lock_timeout = 0")
            connection.execute("SET LOCAL idle_in_transaction_session_timeout = '1min'")
            self.execute("SELECT pg_advisory_xact_lock(?::bigint)", CREATION_LOCK)
            yield

    @contextmanager
    def _unchanging(self) -> Iterator[None]:
        with self._reader.use() as connection, connection.transaction():
            connection.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            connection.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
            yield

    @contextmanager
    def _creating(self) -> Iterator[None]:
        with super()._creating():
            self.execute("ALTER TABLE bandwood_parts ALTER data SET STORAGE EXTERNAL")
            yield
        self.execute("CREATE TABLE bandwood_head AS SELECT max(position) AS head FROM bandwood_events")

    def _has_tables(self) -> bool:
        return bool(self._query("SELECT to_regclass('bandwood_log') IS NOT NULL")[0][0])
