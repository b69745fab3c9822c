"""The interface of a store, and the SQL that is the same in each."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from itertools import chain
from time import perf_counter
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias, TypeVar

from bandwood.errors import BandwoodError
from bandwood.recommender.events import Decided
from bandwood.service import pacing
from bandwood.service.stores.records import (
    ENDS,
    FORMAT,
    OPENS,
    STEPS,
    UNREADABLE,
    Blank,
    Record,
    Row,
    Started,
    as_row,
    decoder,
    from_row,
)

Rows: TypeAlias = list[tuple[Any, ...]]
Kind = TypeVar("Kind")

PAGE = 512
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
    address: str
    read_only: bool
    has_one_writer: ClassVar[bool]  # only one process may write to it
    upgrades: ClassVar[tuple[str, ...]] = ()  # SQL that brings the tables up to date, and may be repeated
    types: ClassVar[dict[str, str]]
    joined: ClassVar[str]  # SQL that joins `body` into lines, in order of position
    listed: ClassVar[str]  # SQL that follows a column to test it against a list

    @abstractmethod
    def locked(self) -> AbstractContextManager[Any]:
        """Keep all other writers out. Meant for some reads and then one `append`, durable on leaving."""

    @abstractmethod
    def append(self, rows: Sequence[Row]) -> int:
        """Add all of the rows or none, while `locked`. Returns the position of the last."""

    def exclusive(self) -> AbstractContextManager[bool]:
        """The right to replace snapshots and rewrite records. Gives False if another process has it."""
        return nullcontext(True)

    def lead(self) -> bool:
        """Whether this replica is the leader. It becomes so if there is none, and stays so while it lives."""
        return True

    def scrub(self) -> bool:
        """Let go of the copies of deleted rows that the database still holds. False if that must wait."""
        return True

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _query(self, sql: str, *values: Any) -> Rows:
        """Run a statement on the connection for reading, which never holds up a commit."""

    @abstractmethod
    def execute(self, sql: str, *values: Any) -> Rows:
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

    def upgrade(self) -> None:
        """Give the log today's format number, which earlier releases refuse. Its rows stay as they are."""
        if self._query("SELECT format FROM bandwood_log") != [(FORMAT,)]:
            with self._transaction():
                for statement in self.upgrades:
                    self.execute(statement)
                self.execute("UPDATE bandwood_log SET format = ?", FORMAT)

    def is_free(self) -> bool:
        """Whether `exclusive` could be had just now."""
        with self.exclusive() as is_ours:
            return is_ours

    def create(self, *, identity: str, source: str, start: Snapshot, parts: Iterable[bytes]) -> None:
        """Start a log from a model, all at once, unless another replica just has."""
        with self._transaction():
            if self._has_tables():
                return
            with self._creating():
                self._insert("bandwood_log", [(FORMAT, identity, source)])
                self._insert("bandwood_events", [(0, *as_row(Started(start.time)))])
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
            self.execute(table.format_map(self.types))
        yield

    def _insert(self, table: str, rows: Rows) -> None:
        self.execute(f"INSERT INTO {table} VALUES {marks(rows)}", *chain(*rows))

    def identity(self) -> str:
        return str(self._query("SELECT identity FROM bandwood_log")[0][0])

    def source(self) -> str:
        """The fingerprint of the file that was last given at start-up."""
        return str(self._query("SELECT source FROM bandwood_log")[0][0])

    def set_source(self, source: str) -> None:
        self.execute("UPDATE bandwood_log SET source = ?", source)

    def first(self) -> int:
        """The earliest position that has not been trimmed."""
        return int(self._query("SELECT min(position) FROM bandwood_events")[0][0])

    def head(self) -> int:
        return int(self._query("SELECT max(position) FROM bandwood_events")[0][0])

    def read(self, after: int, limit: int = PAGE) -> Page:
        """A page ends at a record with neither a decision nor a step, since that one may be large."""
        [(lines, count, anchor, head)] = self._query(
            f"""SELECT {self.joined}, count(*),
                (SELECT time FROM bandwood_events WHERE position = ?),
                (SELECT max(position) FROM bandwood_events)
            FROM (
                SELECT position, body FROM bandwood_events WHERE position > ? AND position <= (
                    SELECT min(CASE WHEN decision IS NULL AND step IS NULL THEN position ELSE ? END)
                    FROM bandwood_events WHERE position > ? AND position <= ?)
                ORDER BY position) AS page""",
            *(after, after, after + limit, after, after + limit),
        )
        with suppress(*UNREADABLE):
            if len(found := decoder.decode_lines(lines or "")) == count:
                return Page(found, anchor, head)
        # Some are of an earlier format, or damaged.
        rows = self._select("position > ? AND position <= ?", after, after + count)
        return Page([record for _, record in rows], anchor, head)

    def records(self, after: int, until: int | None = None) -> Iterator[tuple[int, Record]]:
        """The records after a position, with their own, up to `until` or to where the log now ends."""
        until = self.head() if until is None else until
        while after < until:
            page = self.read(after, min(until - after, PAGE))
            if not page.records or (page.anchor is None and self.first() > after + 1):
                raise StoreUnavailable("The log was trimmed while it was being read. Try again.")
            yield from enumerate(page.records, after + 1)
            after += len(page.records)

    def find(self, kind: type[Kind]) -> Iterator[tuple[int, Kind]]:
        """The records of a kind that is about no decision, in order, with their positions."""
        found = self._select("decision IS NULL AND step = ?", STEPS[kind])
        return ((position, record) for position, record in found if isinstance(record, kind))

    def about(self, decisions: Collection[str], *, locked: bool = False) -> list[Record]:
        """The records of some decisions, in order."""
        # No id holds a NUL, and PostgreSQL cannot even look for one.
        if not (ids := [decision for decision in decisions if "\0" not in decision]):
            return []
        return [record for _, record in self._select(f"decision {self.listed}", ids, locked=locked)]

    def _select(self, condition: str, *values: Any, locked: bool = False) -> list[tuple[int, Record]]:
        sql = f"SELECT * FROM bandwood_events WHERE {condition} ORDER BY position"
        rows = (self.execute if locked else self._query)(sql, *values)
        return [(position, from_row(position, Row(*row))) for position, *row in rows]

    def ended(self, decisions: Collection[str]) -> set[str]:
        """Those of the decisions that have been finished or discarded."""
        sql = f"SELECT decision FROM bandwood_events WHERE decision {self.listed} AND step = {ENDS}"
        return {decision for (decision,) in self.execute(sql, list(decisions))}

    def first_decision_since(self, time: float) -> Decided | None:
        first = "SELECT position FROM bandwood_events WHERE time >= ? AND step = ? ORDER BY position LIMIT 1"
        found = self._select(f"position = ({first})", time, OPENS)
        return next((record for _, record in found if isinstance(record, Decided)), None)

    def last_before(self, time: float) -> int:
        """The position up to which all records are older than a time."""
        young = self._query(
            "SELECT position FROM bandwood_events WHERE time >= ? ORDER BY position LIMIT 1", time
        )
        return young[0][0] - 1 if young else self.head()

    def rewrite(self, changes: Sequence[tuple[int, Record]]) -> None:
        """Put records that are about no decision in the places of others, in the order given."""
        for start in range(0, len(changes), PAGE // 4):
            rows = [
                (position, *as_row(record)[2:]) for position, record in changes[start : start + PAGE // 4]
            ]
            self.at_leisure(
                f"""WITH given (position, step, body) AS (VALUES {marks(rows)})
                UPDATE bandwood_events SET decision = NULL, step = given.step, body = given.body
                FROM given WHERE bandwood_events.position = given.position""",
                *chain(*rows),
            )

    def trim(self, position: int) -> None:
        """Delete the records up to a position. The last leaves its time, which a snapshot there refers to."""
        for end in range(self.first() + PAGE, position + PAGE, PAGE):
            self.at_leisure("DELETE FROM bandwood_events WHERE position < ?", min(end, position))
        self.rewrite([(position, Blank(self.read(position, limit=0).anchor or 0.0))])

    def snapshots(self) -> list[Snapshot]:
        """Newest first."""
        sql = (
            "SELECT name, position, time, checksum FROM bandwood_snapshots ORDER BY position DESC, time DESC"
        )
        return [Snapshot(*row) for row in self._query(sql)]

    def add_snapshot(self, snapshot: Snapshot, parts: Iterable[bytes]) -> None:
        """Each part is a commit of its own, so that requests are committed in between."""
        self.execute("INSERT INTO bandwood_snapshots VALUES (?, ?, ?, ?)", *snapshot)
        for number, data in enumerate(parts):
            # Another replica may have dropped the snapshot as outdated meanwhile.
            sql = "INSERT INTO bandwood_parts SELECT name, ?, ? FROM bandwood_snapshots WHERE name = ?"
            self.at_leisure(sql, number, data, snapshot.name)

    def set_checksum(self, name: str, checksum: str | None) -> None:
        self.execute("UPDATE bandwood_snapshots SET checksum = ? WHERE name = ?", checksum, name)

    def snapshot_parts(self, name: str) -> Iterable[bytes]:
        for number in self._part_numbers(name):
            sql = "SELECT data FROM bandwood_parts WHERE snapshot = ? AND part = ?"
            yield from (data for (data,) in self._query(sql, name, number))

    def drop_snapshot(self, name: str) -> None:
        self.set_checksum(name, None)
        for number in self._part_numbers(name):
            self.at_leisure("DELETE FROM bandwood_parts WHERE snapshot = ? AND part = ?", name, number)
        self.execute("DELETE FROM bandwood_snapshots WHERE name = ?", name)

    def at_leisure(self, sql: str, *values: Any) -> Rows:
        """Leave the connection to requests for a moment afterwards: its lock has no queue."""
        started = perf_counter()
        rows = self.execute(sql, *values)
        pacing.rest(started)
        return rows

    def _part_numbers(self, name: str) -> list[int]:
        sql = "SELECT part FROM bandwood_parts WHERE snapshot = ? ORDER BY part"
        return [number for (number,) in self._query(sql, name)]


def marks(rows: Sequence[Sequence[Any]]) -> str:
    """The placeholders that follow VALUES."""
    return ",".join([f"({','.join('?' * len(rows[0]))})"] * len(rows))
