"""The decisions that wait for their rewards, oldest first, in bounded memory.

At thousands of requests a second, a wait of ten minutes holds millions. The oldest go to a temporary file.
"""

import os
import sqlite3
from collections import OrderedDict
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct

from bandwood.errors import BandwoodError
from bandwood.recommender.events import Terms, Trial

MEMORY = 2**26  # bytes


class OpenDecision(Struct, frozen=True, array_like=True, gc=False):
    """Frozen, so that a copy of the state can share it. The order of the fields is part of the model file."""

    id: str
    time: float
    waiting_since: float  # on the ledger's clock, which stands still while no feedback can be taken
    context: bytes  # flattened, as MessagePack
    items: tuple[str, ...]
    rewards: tuple[float | None, ...]
    user: str | None
    placement: str
    trial: Trial | None
    terms: Terms | None

    def earned(self) -> dict[str, float]:
        """The items that have a reward."""
        pairs = zip(self.items, self.rewards, strict=True)
        return {item: reward for item, reward in pairs if reward is not None}


_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(OpenDecision).decode


class OpenDecisions:
    def __init__(self) -> None:
        self._newest: OrderedDict[str, OpenDecision] = OrderedDict()
        self._by_user: dict[str, dict[str, None]] = {}  # the ids of each user's decisions in memory
        self._bytes = 0
        self._file: sqlite3.Connection | None = None
        self._in_file, self._process = 0, 0

    def __len__(self) -> int:
        return len(self._newest) + self._in_file

    def __iter__(self) -> Iterator[OpenDecision]:
        if self._in_file:
            yield from (_decode(body) for (body,) in self._run("SELECT body FROM open ORDER BY rowid"))
        yield from self._newest.values()

    def oldest(self) -> OpenDecision | None:
        return next(iter(self if self._in_file else self._newest.values()), None)

    def get(self, decision: str) -> OpenDecision | None:
        found = self._newest.get(decision)
        if found is None and self._in_file:
            row = self._run("SELECT body FROM open WHERE id = ?", _key(decision)).fetchone()
            return _decode(row[0]) if row else None
        return found

    def has_any(self, user: str) -> bool:
        return user in self._by_user or bool(self._in_file and self.of_user(user))

    def of_user(self, user: str) -> list[OpenDecision]:
        rows = self._run("SELECT body FROM open WHERE user = ?", user) if self._in_file else ()
        found = [_decode(body) for (body,) in rows] + [self._newest[i] for i in self._by_user.get(user, ())]
        return sorted(found, key=lambda decision: decision.time)

    def add(self, decision: OpenDecision) -> None:
        self._newest[decision.id] = decision
        self._index(decision)
        if self._bytes > MEMORY:
            self._spill()

    def replace(self, decision: OpenDecision) -> None:
        """Keeps its place in the queue."""
        if old := self._newest.get(decision.id):
            self._newest[decision.id] = decision
            if old.user != decision.user:
                self._unindex(old)
                self._index(decision)
        else:
            self._run("UPDATE open SET body = ?, user = ? WHERE id = ?", *_row(decision))

    def remove(self, decision: str) -> None:
        if found := self._newest.pop(decision, None):
            self._unindex(found)
        else:
            self._run("DELETE FROM open WHERE id = ?", _key(decision))
            self._in_file -= 1

    def _index(self, decision: OpenDecision) -> None:
        self._bytes += _size(decision)
        if decision.user is not None:
            self._by_user.setdefault(decision.user, {})[decision.id] = None

    def _unindex(self, decision: OpenDecision) -> None:
        self._bytes -= _size(decision)
        if decision.user is not None:
            del self._by_user[decision.user][decision.id]
            if not self._by_user[decision.user]:
                del self._by_user[decision.user]

    def _spill(self) -> None:
        if not self._in_file:
            # With no name, SQLite makes a private file that goes when the process does.
            self._file, self._process = sqlite3.connect("", check_same_thread=False), os.getpid()
            self._file.executescript(
                """PRAGMA journal_mode = OFF; PRAGMA secure_delete = ON;
                CREATE TABLE open (body BLOB, user TEXT, id BLOB UNIQUE);
                CREATE INDEX by_user ON open (user) WHERE user IS NOT NULL"""
            )
        while self._bytes > MEMORY:
            oldest = next(iter(self._newest.values()))
            self._run("INSERT INTO open VALUES (?, ?, ?)", *_row(oldest))
            self.remove(oldest.id)
            self._in_file += 1

    def _run(self, sql: str, *values: Any) -> sqlite3.Cursor:
        if self._file is None or self._process != os.getpid():
            raise BandwoodError("a fork cannot share this many open decisions; call flush() before forking")
        return self._file.execute(sql, values)


def _size(decision: OpenDecision) -> int:
    """Roughly, with its place in the tables."""
    return 500 + len(decision.context) + 80 * len(decision.items)


def _row(decision: OpenDecision) -> tuple[bytes, str | None, bytes]:
    return _encode(decision), decision.user, _key(decision.id)


def _key(decision: str) -> bytes:
    return decision.encode(errors="surrogatepass")
