"""A temporary file for the open decisions that do not fit in memory, as encoded bodies, oldest first."""

import os
import sqlite3
from collections.abc import Iterator
from itertools import count
from typing import Any
from weakref import WeakSet

from bandwood.errors import BandwoodError

ROWS_AT_ONCE = 1024


class Spill:
    def __init__(self) -> None:
        # With no name, SQLite makes a private file that goes when the process does.
        self._file, self._process = sqlite3.connect("", check_same_thread=False), os.getpid()
        self._file.executescript(
            """PRAGMA journal_mode = OFF; PRAGMA secure_delete = ON;
            CREATE TABLE open (body BLOB, user TEXT, id BLOB UNIQUE);
            CREATE INDEX by_user ON open (user) WHERE user IS NOT NULL"""
        )
        self._numbers, self._views = count(1), WeakSet[View]()
        self.size = 0

    def __iter__(self) -> Iterator[bytes]:
        return (body for (body,) in self.run("SELECT body FROM open ORDER BY rowid"))

    def get(self, decision: str) -> bytes | None:
        row = self.run("SELECT body FROM open WHERE id = ?", _key(decision)).fetchone()
        return row[0] if row else None

    def of_user(self, user: str) -> list[bytes]:
        return [body for (body,) in self.run("SELECT body FROM open WHERE user = ?", user)]

    def add(self, decision: str, user: str | None, body: bytes) -> None:
        row = next(self._numbers), body, user, _key(decision)
        self.run("INSERT INTO open (rowid, body, user, id) VALUES (?, ?, ?, ?)", *row)
        self.size += 1

    def replace(self, decision: str, user: str | None, body: bytes) -> None:
        self._preserve(decision)
        self.run("UPDATE open SET body = ?, user = ? WHERE id = ?", body, user, _key(decision))

    def remove(self, decision: str) -> None:
        self._preserve(decision)
        self.run("DELETE FROM open WHERE id = ?", _key(decision))
        self.size -= 1

    def view(self) -> "View":
        [(first,)], [(last,)] = (self.run(f"SELECT {end}(rowid) FROM open") for end in ("min", "max"))
        self._views.add(view := View(self, range(first, last + 1)))
        return view

    def run(self, sql: str, *values: Any) -> sqlite3.Cursor:
        if self._process != os.getpid():
            raise BandwoodError("a fork cannot share this many open decisions; call flush() before forking")
        return self._file.execute(sql, values)

    def _preserve(self, decision: str) -> None:
        for view in self._views:
            for number, body in self.run("SELECT rowid, body FROM open WHERE id = ?", _key(decision)):
                view.changed.setdefault(number, body)


class View:
    """The bodies as they were when it was made. Another thread may read it while the file changes."""

    def __init__(self, spill: Spill, numbers: range) -> None:
        self._spill, self._numbers = spill, numbers
        self.changed: dict[int, bytes] = {}  # as they were before

    def __iter__(self) -> Iterator[bytes]:
        for start in range(0, len(self._numbers), ROWS_AT_ONCE):
            numbers = self._numbers[start : start + ROWS_AT_ONCE]
            sql = "SELECT rowid, body FROM open WHERE rowid BETWEEN ? AND ?"
            rows = dict(self._spill.run(sql, numbers[0], numbers[-1]).fetchall())
            yield from filter(None, (self.changed.get(number) or rows.get(number) for number in numbers))


def _key(decision: str) -> bytes:
    return decision.encode(errors="surrogatepass")
