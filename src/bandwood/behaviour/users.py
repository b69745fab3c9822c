"""Which row of the tables holds a user's history. Ids are kept as hashes, unless they were merged."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from xxhash import xxh3_64_intdigest

from bandwood.arrays import Ints, Longs, Records
from bandwood.behaviour.tables import Tables
from bandwood.observations.batch import Observations
from bandwood.observations.kinds import IMPRESSION, REFUND

MAX_USERS = 2_000_000
MAX_ENTRIES = 20_000_000  # in all histories together
MAX_ALIASES = 500_000

# A user has a history of what they did, and one of what they were shown. A guest's order has its own.
DONE, SHOWN, GUEST = range(3)


def key_of(name: str, space: int = DONE) -> int:
    return xxh3_64_intdigest(name.encode(errors="replace"), space) >> 1


def _guest_key(order: str | None, kind: str) -> int:
    return 0 if order is None or kind in (IMPRESSION, REFUND) else key_of(order, GUEST)


class Users:
    def __init__(self, records: Records, accounts: Iterable[Any] = ()) -> None:
        """`records` is `Tables.users`, in which a free row has the key 0."""
        used = np.flatnonzero(records["key"])
        self.rows = dict(zip(records["key"][used].tolist(), used.tolist(), strict=True))
        self.end = int(used.max(initial=0)) + 1
        self._free: list[int] = np.flatnonzero(records["key"][: self.end] == 0)[:0:-1].tolist()
        self.accounts: dict[str, str] = dict(accounts)  # the id that each merged id now means, oldest first
        self._aliases: dict[str, list[str]] = {}
        for alias, account in self.accounts.items():
            self._aliases.setdefault(account, []).append(alias)

    def account(self, user: str) -> str:
        return self.accounts.get(user, user)

    def aliases(self, user: str) -> list[str]:
        account = self.account(user)
        return [account, *self._aliases.get(account, ())]

    def find(self, user: str | None, space: int = DONE) -> int:
        """The user's row, or 0."""
        return 0 if user is None else self.rows.get(key_of(self.account(user), space), 0)

    def keys_of(self, batch: Observations) -> list[int]:
        """The key of each event's history, or 0 if it has none."""
        account = self.accounts.get
        return [
            _guest_key(order, kind)
            if user is None
            else key_of(account(user, user), SHOWN if kind == IMPRESSION else DONE)
            for user, order, kind in zip(batch.user, batch.order, batch.kind, strict=True)
        ]

    def admit(self, keys: list[int]) -> Ints:
        """The row of each key. New keys get the lowest free rows, and the key 0 gets row 0."""
        find = self.rows.get
        return np.array([find(key) or self._add(key) for key in keys], np.int32)

    def _add(self, key: int) -> int:
        if not key:
            return 0
        self.rows[key] = row = self._free.pop() if self._free else self.end
        self.end = max(self.end, row + 1)
        return row

    def too_many(self, tables: Tables) -> Longs:
        """Past a limit, the rows of the tenth of the users who were last seen longest ago."""
        if len(self.rows) <= MAX_USERS and tables.totals["entries"][0] <= MAX_ENTRIES:
            return np.zeros(0, np.int64)
        rows = np.flatnonzero(tables.users["key"])
        return rows[np.argsort(tables.users["last"][rows], kind="stable")[: len(rows) // 10 + 1]]

    def release(self, keys: list[int]) -> None:
        self._free += [self.rows.pop(key) for key in keys]
        self._free.sort(reverse=True)

    def join(self, old: str, account: str) -> None:
        """Make `old`, and any ids that meant it, mean `account`."""
        for alias in [old, *self._aliases.get(old, ())]:
            self.part(alias)
            self.accounts[alias] = account
            self._aliases.setdefault(account, []).append(alias)
        while len(self.accounts) > MAX_ALIASES:
            self.part(next(iter(self.accounts)))

    def drop_idle_aliases(self) -> None:
        for account in [account for account in self._aliases if key_of(account) not in self.rows]:
            for alias in self._aliases.pop(account):
                del self.accounts[alias]

    def part(self, alias: str) -> None:
        """Make an id mean itself again."""
        if (account := self.accounts.pop(alias, None)) is not None:
            self._aliases[account].remove(alias)
            if not self._aliases[account]:
                del self._aliases[account]
