"""The interface of a store, and the SQL that is the same in each."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from itertools import chain
from time import sleep
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias, cast

from bandwood.errors import BandwoodError
from bandwood.recommender.events import Decided, Discarded, Finished
from bandwood.service.records import FORMAT, Record, Started, decode_lines, encode

Rows: TypeAlias = list[tuple[Any, ...]]

PAGE = 512
PAUSE = 0.001
# A decision has each step at most once. Its rewards have no step, and nulls are never equal.
STEPS: dict[type, int] = {Decided: 0, Finished: 1, Discarded: 1}
TABLES = (
    "CREATE TABLE bandwood_log (format INTEGER NOT NULL, identity TEXT NOT NULL, source TEXT NOT NULL)",
    """CREATE TABLE bandwood_events (
        position {integer} PRIMARY KEY, time DOUBLE PRECISION NOT NULL, decision {key}, step SMALLINT,
        body TEXT NOT NULL, UNIQUE (decision, step))""",
    """CREATE TABLE bandwood_snapshots (
        name TEXT PRIMARY KEY, position BIGINT NOT NULL, time DOUBLE PRECISION NOT NULL, checksum TEXT)""",
    "CREATE TABLE bandwood_parts (snapshot TEXT, part INTEGER, data {bytes}, PRIMARY KEY (snapshot, part))",
)


class StoreUnavailable(BandwoodError):
    """The store could not be read or written just now."""


class Page(NamedTuple):
    """The records that follow a position."""

    records: list[Record]
    anchor: float | None  # the time of the record at that position, if the log has one
    head: int  # the last position in the log


class Snapshot(NamedTuple):
    name: str
    position: int
    time: float
    checksum: str | None  # None until it has been written and read back


class Store(ABC):
    """One log, whose positions have no gaps, and its snapshots. Any thread may call any method.

    Records come back joined into one value, because every further row makes the calling thread queue for
    the GIL again, behind a busy event loop.
    """

    name: str  # for messages: never holds a password
    types: ClassVar[dict[str, str]]
    joined: ClassVar[str]  # SQL that joins `body` into lines, in order of position
    listed: ClassVar[str]  # SQL that follows a column to test it against a list

    @abstractmethod
    def locked(self) -> AbstractContextManager[None]:
        """Keep all other writers out. Meant for some reads and then one `append`, durable on leaving."""

    @abstractmethod
    def append(self, records: Sequence[Record]) -> int:
        """Add all of the records or none, while `locked`. Returns the position of the last."""

    @abstractmethod
    def scrub(self) -> bool:
        """Let go of the copies of deleted rows that the database still holds. False if that must wait."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _query(self, sql: str, *values: Any) -> Rows:
        """Run a statement on the connection for reading, which never holds up a commit."""

    @abstractmethod
    def _execute(self, sql: str, *values: Any) -> Rows:
        """Run a statement on the connection for writing."""

    @abstractmethod
    def _transaction(self) -> AbstractContextManager[None]:
        """Several statements as one commit, with no other such transaction running."""

    @abstractmethod
    def _unchanging(self) -> AbstractContextManager[None]:
        """Every `_query` sees the store as the first one did."""

    @abstractmethod
    def _has_tables(self) -> bool: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def exists(self) -> bool:
        """Whether a log has been started here."""
        if not self._has_tables():
            return False
        [(found,)] = self._query("SELECT format FROM bandwood_log")
        if found > FORMAT:
            raise BandwoodError(
                f"{self.name} holds a log of format {found}, and this release reads up to format {FORMAT}. "
                "Upgrade bandwood."
            )
        return True

    def create(self, *, identity: str, source: str, start: Snapshot, parts: Iterable[bytes]) -> None:
        """Start a log from a model, all at once, unless another replica just has."""
        with self._transaction():
            if self._has_tables():
                return
            with self._creating():
                self._execute("INSERT INTO bandwood_log VALUES (?, ?, ?)", FORMAT, identity, source)
                body = encode(Started(start.time)).decode()
                self._execute("INSERT INTO bandwood_events VALUES (0, ?, NULL, NULL, ?)", start.time, body)
                self.add_snapshot(start, parts)

    def copy_to(self, target: "Store") -> int:
        """Fill an empty store with this one as it is at one moment. Returns the last position."""
        with self._unchanging(), target._transaction(), target._creating():
            target._insert("bandwood_log", self._query("SELECT * FROM bandwood_log"))
            position, sql = -1, "SELECT * FROM bandwood_events WHERE position > ? ORDER BY position LIMIT ?"
            while rows := self._query(sql, position, PAGE):
                target._insert("bandwood_events", rows)
                position = rows[-1][0]
            for snapshot in self.snapshots():
                target.add_snapshot(snapshot, self.snapshot_parts(snapshot.name))
        return position

    @contextmanager
    def _creating(self) -> Iterator[None]:
        """Make the tables, which the body fills."""
        for table in TABLES:
            self._execute(table.format_map(self.types))
        yield

    def _insert(self, table: str, rows: Rows) -> None:
        marks = ",".join([f"({','.join('?' * len(rows[0]))})"] * len(rows))
        self._execute(f"INSERT INTO {table} VALUES {marks}", *chain(*rows))

    def identity(self) -> str:
        return str(self._query("SELECT identity FROM bandwood_log")[0][0])

    def source(self) -> str:
        """The fingerprint of the file that was last given at start-up."""
        return str(self._query("SELECT source FROM bandwood_log")[0][0])

    def set_source(self, source: str) -> None:
        self._execute("UPDATE bandwood_log SET source = ?", source)

    def first(self) -> int:
        """The earliest position that has not been trimmed."""
        return int(self._query("SELECT min(position) FROM bandwood_events")[0][0])

    def read(self, after: int, limit: int = PAGE) -> Page:
        """A page ends at a record that is about no decision, since that one may hold a whole catalog."""
        [(lines, anchor, head)] = self._query(
            f"""SELECT (
                SELECT {self.joined} FROM (
                    SELECT position, body FROM bandwood_events WHERE position > ? AND position <= (
                        SELECT min(CASE WHEN decision IS NULL THEN position ELSE ? END)
                        FROM bandwood_events WHERE position > ? AND position <= ?)
                    ORDER BY position) AS page),
                (SELECT time FROM bandwood_events WHERE position = ?),
                (SELECT max(position) FROM bandwood_events)""",
            *(after, after + limit, after, after + limit, after),
        )
        return Page(decode_lines(lines), anchor, head)

    def about(self, decisions: Collection[str]) -> list[Record]:
        """The records of some decisions, in order."""
        if not decisions:
            return []
        found = f"SELECT position, body FROM bandwood_events WHERE decision {self.listed} ORDER BY position"
        [(lines,)] = self._execute(f"SELECT {self.joined} FROM ({found}) AS found", list(decisions))
        return decode_lines(lines)

    def ended(self, decisions: Collection[str]) -> set[str]:
        """Those of the decisions that have been finished or discarded."""
        if not decisions:
            return set()
        sql = f"SELECT decision FROM bandwood_events WHERE decision {self.listed} AND step = 1"
        return {decision for (decision,) in self._execute(sql, list(decisions))}

    def first_decision_since(self, time: float) -> Decided | None:
        sql = "SELECT body FROM bandwood_events WHERE time >= ? AND step = 0 ORDER BY position LIMIT 1"
        rows = self._query(sql, time)
        return cast(Decided, decode_lines(rows[0][0])[0]) if rows else None

    def trim(self, *, before: int, older_than: float) -> bool:
        """Delete up to a page of old records from the start of the log. Returns whether there were any."""
        first = self.first()
        end = min(before, first + PAGE)
        sql = "SELECT min(position) FROM bandwood_events WHERE position < ? AND time >= ?"
        [(young,)] = self._query(sql, end, older_than)
        end = end if young is None else young
        if end > first:
            self._execute_at_leisure("DELETE FROM bandwood_events WHERE position < ?", end)
        return end > first

    def snapshots(self) -> list[Snapshot]:
        """Newest first."""
        sql = (
            "SELECT name, position, time, checksum FROM bandwood_snapshots ORDER BY position DESC, time DESC"
        )
        return [Snapshot(*row) for row in self._query(sql)]

    def add_snapshot(self, snapshot: Snapshot, parts: Iterable[bytes]) -> None:
        """Each part is a commit of its own, so that requests are committed in between."""
        self._execute("INSERT INTO bandwood_snapshots VALUES (?, ?, ?, ?)", *snapshot)
        for number, data in enumerate(parts):
            # Another replica may have dropped the snapshot as outdated meanwhile.
            sql = "INSERT INTO bandwood_parts SELECT name, ?, ? FROM bandwood_snapshots WHERE name = ?"
            self._execute_at_leisure(sql, number, data, snapshot.name)

    def set_checksum(self, name: str, checksum: str | None) -> None:
        self._execute("UPDATE bandwood_snapshots SET checksum = ? WHERE name = ?", checksum, name)

    def snapshot_parts(self, name: str) -> Iterable[bytes]:
        for number in self._part_numbers(name):
            sql = "SELECT data FROM bandwood_parts WHERE snapshot = ? AND part = ?"
            yield from (data for (data,) in self._query(sql, name, number))

    def drop_snapshot(self, name: str) -> None:
        self.set_checksum(name, None)
        for number in self._part_numbers(name):
            self._execute_at_leisure(
                "DELETE FROM bandwood_parts WHERE snapshot = ? AND part = ?", name, number
            )
        self._execute("DELETE FROM bandwood_snapshots WHERE name = ?", name)

    def _execute_at_leisure(self, sql: str, *values: Any) -> None:
        """Leave the connection to requests for a moment afterwards: its lock has no queue."""
        self._execute(sql, *values)
        sleep(PAUSE)

    def _part_numbers(self, name: str) -> list[int]:
        sql = "SELECT part FROM bandwood_parts WHERE snapshot = ? ORDER BY part"
        return [number for (number,) in self._query(sql, name)]


def as_rows(records: Sequence[Record]) -> list[tuple[float, str | None, int | None, str]]:
    """Time, decision, step and body."""
    return [
        (record.time, _decision(record), STEPS.get(type(record)), encode(record).decode())
        for record in records
    ]


def _decision(record: Record) -> str | None:
    return record.id if isinstance(record, Decided) else getattr(record, "decision", None)
