"""What people do, and the items that it suggests for a request."""

import copy
from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np

from bandwood.arrays import Doubles, Flags, Floats, Ints, Records, State
from bandwood.behaviour import upkeep
from bandwood.behaviour.asking import ask
from bandwood.behaviour.counting import EVENT, count_events, is_full, same_step
from bandwood.behaviour.duplicates import Duplicates, hashed
from bandwood.behaviour.newcomers import Newcomers
from bandwood.behaviour.ranker import Ranker
from bandwood.behaviour.reasons import Reason, neighbours, reason
from bandwood.behaviour.tables import (
    DAY,
    IMPRESSION,
    KINDS,
    PURCHASE,
    REFUND,
    VIEW,
    Tables,
    empty_tables,
)
from bandwood.behaviour.users import DONE, GUEST, MAX_ENTRIES, MAX_USERS, SHOWN, Users, key_of
from bandwood.catalog.allowed import EVERYTHING, NO_ITEMS, Allowed
from bandwood.catalog.tree import NO_NODE, Tree
from bandwood.compiled import with_fixed_types
from bandwood.observations.batch import Observations

NO_DATES = np.zeros(0)
MAX_KINDS = 1000  # further kinds count as views
QUESTIONS = 15_000  # the share of steps that become examples halves with every so many
LEAST_RATE = 0.01

_count_events = with_fixed_types(count_events)


class Suggestions(NamedTuple):
    items: Ints  # best first
    log_probabilities: Floats  # of being the one, among these, that the user takes next


class Behaviour:
    """Any number of threads may read at once, but none while another changes it."""

    def __init__(self, tree: Tree, seed: int, dates: Doubles = NO_DATES) -> None:
        self._tree, self._dates = tree, dates
        self._tables = empty_tables(len(tree.kind))
        self._users = Users(self._tables.users)
        self._duplicates = Duplicates()
        self._kinds = {kind: number for number, kind in enumerate(KINDS)}
        self._ranker = Ranker(seed)
        self._questions = 0
        self._newcomers = Newcomers(self._tables, tree, dates)

    # Reading

    @property
    def events(self) -> int:
        return int(self._tables.totals["events"][0])

    @property
    def latest(self) -> float:
        """The time of the newest event that was counted, or 0."""
        return float(self._tables.totals["time"][0])

    @property
    def counts(self) -> Ints:
        """Events by leaf, impressions aside."""
        counts: Ints = self._tables.items["events"]
        return counts

    def suggest(self, user: str | None, given: Ints, now: float, allowed: Allowed) -> Suggestions:
        """The allowed items that the user is likeliest to take next. `given` is latest last."""
        # A model that has been told nothing for months still answers as on the day after its last event.
        now = min(now, max(self._tables.totals["time"][0], self._newcomers.newest) + DAY)
        given = np.ascontiguousarray(given, np.int32)
        items, features = self._ask(self._users.find(user), given, now, allowed)
        if not len(items):
            return Suggestions(NO_ITEMS, np.zeros(0, np.float32))
        scores = self._ranker.scores(features)
        order = (-scores).argsort(kind="stable")
        items, scores = self._newcomers.beside(items[order], scores[order], given, now, allowed)
        return Suggestions(items, scores - np.logaddexp.reduce(scores))

    def seen(self, user: str | None, kinds: Iterable[str] | None = None) -> Ints:
        """The items in a user's history, or only those of some kinds. Impressions count only if named."""
        entries = upkeep.history(self._tables, self._users.find(user))
        if kinds is not None:
            shown = upkeep.history(self._tables, self._users.find(user, SHOWN))
            entries = np.concatenate([entries, shown])
            entries = entries[np.isin(entries["kind"], [self._kinds.get(kind, -1) for kind in kinds])]
        return np.unique(entries["item"])

    def reason(self, user: str | None, given: Ints, item: int) -> Reason:
        past = upkeep.history(self._tables, self._users.find(user))
        return reason(self._tables, self._tree, past, given, item)

    def neighbours(self, leaf: int, n: int) -> Ints:
        """The items that most often go with one, for their popularity, best first."""
        return neighbours(self._tables, self._tree, leaf)[:n]

    def account(self, user: str) -> str:
        """The id that a user goes by after merges."""
        return self._users.account(user)

    def aliases(self, user: str) -> list[str]:
        """The user's account, and then every id that was merged into it."""
        return self._users.aliases(user)

    def _ask(self, row: int, given: Ints, now: float, allowed: Allowed) -> tuple[Ints, Floats]:
        mixture = self._ranker.mixture
        return ask(self._tables, self._tree, self._dates, mixture, row, given, float(now), allowed)

    # Events

    def observe(self, batch: Observations, leaves: Ints, *, learn: bool = True) -> Flags:
        """Count the events, and return which are new. With `learn` off, they only extend histories.

        An event of an unknown item, with the leaf NO_NODE, is new once and is not counted.
        """
        events, fresh = self._admit(batch, leaves)
        events = events[fresh & (leaves != NO_NODE)]
        place, asked = 0, -1
        while place < len(events):
            if is_full(self._tables):
                self._tables = upkeep.with_room(self._tables)
            rate = max(0.5 ** (self._questions / QUESTIONS), LEAST_RATE) if learn else 0.0
            place = _count_events(self._tables, self._tree.parent, events, place, asked, rate, learn)
            if place < len(events) and not is_full(self._tables):
                self._practise(events, place)
                asked = place
        self._evict()
        return fresh

    def _admit(self, batch: Observations, leaves: Ints) -> tuple[Records, Flags]:
        events = np.zeros(len(leaves), EVENT)
        kinds = [self._kinds.get(kind) or self._number(kind) for kind in batch.kind]
        events["item"], events["kind"], events["time"] = leaves, kinds, np.clip(batch.time, 0, 2**32 - 1)
        events["user"] = self._rows(self._keys(batch, kinds))
        ids, lines, unknown = hashed(batch.id), hashed(batch.order), leaves == NO_NODE
        # Purchases that one user makes at one moment are an order, even if they name none.
        orders = np.where(lines != 0, lines, events["time"] * (events["kind"] == PURCHASE))
        events["order"] = orders % 65_535 + (orders != 0)
        if lines.any():
            lines = np.where(lines != 0, lines * 31 + hashed(batch.item) + events["kind"], 0)
        # An unknown item's event gets other hashes, so that it can still be learned once the item is known.
        fresh = self._duplicates.admit(ids << unknown, lines << unknown, events["user"].copy())
        if REFUND in kinds:
            for place in np.flatnonzero((events["kind"] == REFUND) & (lines != 0)):
                buyer = self._duplicates.user_of(int(lines[place]) - REFUND + PURCHASE)
                if buyer < len(self._tables.users) and self._tables.users["key"][buyer]:
                    events["user"][place] = buyer
        return events, fresh

    def _number(self, kind: str) -> int:
        return self._kinds.setdefault(kind, len(self._kinds)) if len(self._kinds) < MAX_KINDS else VIEW

    def _keys(self, batch: Observations, kinds: list[int]) -> list[int]:
        accounts = self._users.accounts
        return [
            key_of(accounts.get(user, user), SHOWN if kind == IMPRESSION else DONE)
            if user is not None
            else key_of(order, GUEST)
            if order is not None and kind != IMPRESSION
            else 0
            for user, order, kind in zip(batch.user, batch.order, kinds, strict=True)
        ]

    def _rows(self, keys: list[int]) -> Ints:
        rows = self._users.admit(keys)
        if self._users.end > len(self._tables.users):
            self._tables = self._tables._replace(users=upkeep.extended(self._tables.users, self._users.end))
        self._tables.users["key"][rows] = np.array(keys, np.uint64)
        return rows

    def _practise(self, events: Records, place: int) -> None:
        """Ask for a step before it is counted, so that no feature has seen the answer."""
        first, end = events[place], place + 1
        while end < len(events) and same_step(first, events[end]):
            end += 1
        row, now, wanted = int(first["user"]), float(first["time"]), events["item"][place:end]
        past = upkeep.history(self._tables, row)
        turn = self._questions
        self._questions += 1
        if len(wanted) > 1:
            size = min(1 + turn % 3, len(wanted) - 1)
            self._try(row, wanted[:size].copy(), now, wanted[size:])
            self._try(row, NO_ITEMS, now, wanted)
        elif (
            len(past)
            and turn % 4
            and not (first["order"] and first["order"] != past[-1]["order"] and turn % 2)
        ):
            self._try(row, past["item"][-1:].copy(), float(past[-1]["time"]), wanted)
        elif len(past) or turn % 4 == 0:
            self._try(row, NO_ITEMS, now, wanted)

    def _try(self, row: int, given: Ints, now: float, wanted: Ints) -> None:
        items, features = self._ask(row, given, now, EVERYTHING)
        hits = items == wanted if len(wanted) == 1 else (items[:, None] == wanted).any(axis=1)
        if hits.any():
            self._ranker.learn(features, hits / len(wanted) ** 0.5)

    # Users

    def merge(self, old: str, new: str) -> None:
        """Give `old`'s history to `new`. If `old` was merged before, that account keeps what it got."""
        account = self.account(new)
        if account == self.account(old):
            return
        for space in (DONE, SHOWN):
            if source := self._users.rows.get(key_of(old, space)):
                target = int(self._rows([key_of(account, space)])[0])
                self._tables = upkeep.with_room(self._tables)
                upkeep.copy_history(self._tables, source, target)
                self._release(np.array([source]))
        self._users.join(old, account)

    def forget_user(self, user: str) -> None:
        """Erase a user's history and merged ids. What they added to the items' counts stays."""
        rows = np.array([self._users.find(user, space) for space in (DONE, SHOWN)])
        self._release(rows[rows != 0])
        for alias in self.aliases(user):
            self._users.part(alias)

    def expire(self, before: float) -> None:
        """Erase the events of histories before a time, and the users who then have none."""
        upkeep.drop_entries(self._tables, before)
        users = self._tables.users
        self._release(np.flatnonzero((users["size"] == 0) & (users["key"] != 0)))
        for alias in [alias for alias in self._users.accounts if not self._users.find(alias)]:
            self._users.part(alias)

    def _evict(self) -> None:
        """Past a limit, the tenth of the users who were last seen longest ago make way."""
        while len(self._users.rows) > MAX_USERS or self._tables.totals["entries"][0] > MAX_ENTRIES:
            rows = np.flatnonzero(self._tables.users["key"])
            oldest = np.argsort(self._tables.users["last"][rows], kind="stable")
            self._release(rows[oldest[: len(rows) // 10 + 1]])

    def _release(self, rows: Ints) -> None:
        self._users.release(upkeep.clear_users(self._tables, rows))

    # The catalog

    def follow(self, tree: Tree, changed: Ints, dates: Doubles = NO_DATES) -> None:
        """Take up an edit of the catalog, which changed these leaves."""
        tables, nodes = self._tables, len(tree.kind)
        if nodes > len(tables.items):
            by_node = {
                name: upkeep.extended(getattr(tables, name), nodes) for name in ("items", "visitors", "peaks")
            }
            self._tables = tables._replace(**by_node)
        self._tree, self._dates = tree, dates
        self._newcomers.follow(self._tables, tree, changed, dates)

    def regrown(self, tree: Tree, moved: Ints, dates: Doubles = NO_DATES) -> Self:
        """A model for a rebuilt tree, which takes this one's place. This one may be read until then."""
        new = copy.copy(self)
        new._tree, new._dates = tree, dates
        new._tables = upkeep.renumbered(self._tables, tree, moved)
        new._newcomers = Newcomers(new._tables, tree, dates)
        return new

    # Saving

    def state(self) -> State:
        tables = upkeep.compacted(self._tables)
        known = np.flatnonzero((tables.items["last_tick"] != 0) | (tables.items["added"] != 0))
        raised = np.flatnonzero(tables.peaks)
        older, newer = self._duplicates.marks()
        return {
            "totals": tables.totals,
            "leaves": known,
            "items": tables.items[known],
            "visitors": tables.visitors[known],
            "peak_nodes": raised,
            "peaks": tables.peaks[raised],
            "users": tables.users[: np.flatnonzero(tables.users["key"]).max(initial=0) + 1],
            "entries": tables.entries,
            "links": tables.links,
            "accounts": [list(pair) for pair in self._users.accounts.items()],
            "older_marks": older,
            "newer_marks": newer,
            "kinds": list(self._kinds),
            "questions": self._questions,
            "ranker": self._ranker.state(),
        }

    @classmethod
    def restore(cls, tree: Tree, state: State, dates: Doubles = NO_DATES) -> Self:
        self = cls(tree, 0, dates)
        tables = empty_tables(len(tree.kind))
        tables.items[state["leaves"]], tables.visitors[state["leaves"]] = state["items"], state["visitors"]
        tables.peaks[state["peak_nodes"]] = state["peaks"]
        self._tables = Tables(
            state["totals"].copy(),
            *tables[1:4],
            *(state[name].copy() for name in ("users", "entries", "links")),
        )
        self._users = Users(self._tables.users, state["accounts"])
        self._duplicates = Duplicates(state["older_marks"], state["newer_marks"])
        self._kinds = {kind: number for number, kind in enumerate(state["kinds"])}
        self._ranker, self._questions = Ranker.restore(state["ranker"]), state["questions"]
        self._newcomers = Newcomers(self._tables, tree, dates)
        return self
