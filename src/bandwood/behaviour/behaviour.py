"""What people do, and the items that it suggests for a request."""

import copy
from collections.abc import Callable, Iterable
from typing import Self

import numpy as np

from bandwood.arrays import Flags, Ints, Longs, Memory, Records, grown
from bandwood.behaviour import asking, saving, upkeep
from bandwood.behaviour.asking import Suggestions
from bandwood.behaviour.counting import count_events, is_full, step_end
from bandwood.behaviour.intake import Intake
from bandwood.behaviour.network import CandidateNetwork
from bandwood.behaviour.newcomers import promote
from bandwood.behaviour.questions import question_rate, questions_for
from bandwood.behaviour.reasons import Reason, neighbours, reason
from bandwood.behaviour.tables import DAY, Tables, empty_tables
from bandwood.behaviour.users import DONE, SHOWN, Users, key_of
from bandwood.behaviour.workspace import Goods, Question
from bandwood.catalog.allowed import Allowed
from bandwood.catalog.catalog import Catalog
from bandwood.catalog.tree import NO_NODE, UNUSED
from bandwood.compiled import with_fixed_types
from bandwood.observations.batch import Observations
from bandwood.storage.schema.behaviour import StoredBehaviour

LARGE_IMPORT = 10_000  # events

_count_events, _step_end = with_fixed_types(count_events), with_fixed_types(step_end)


class Behaviour:
    """Any number of threads may read at once, but none while another changes it."""

    def __init__(self, catalog: Catalog, seed: int) -> None:
        self._hold(catalog)
        self._tables = empty_tables(len(catalog.tree.kind))
        self._users, self._intake = Users(self._tables.users), Intake()
        self._network, self._questions = CandidateNetwork(seed), 0
        self._promote(np.flatnonzero(catalog.dates > 0))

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
        now = float(min(now, max(self.latest, self._newest) + DAY))
        question = Question(self._users.find(user), np.ascontiguousarray(given, np.int32), now, allowed)
        return asking.suggest(self._tables, self._goods, self._network.parameters, question)

    def seen(self, user: str | None, kinds: Iterable[str] | None = None) -> Ints:
        """The items in a user's history, or only those of some kinds. Impressions count only if named."""
        entries = self._history(user)
        if kinds is not None:
            entries = np.concatenate([entries, self._history(user, SHOWN)])
            entries = entries[np.isin(entries["kind"], [self._intake.kinds.get(kind, -1) for kind in kinds])]
        return np.unique(entries["item"])

    def reason(self, user: str | None, given: Ints, item: int) -> Reason:
        return reason(self._tables, self._goods.tree, self._history(user), given, item)

    def neighbours(self, leaf: int, n: int) -> Ints:
        """The items that most often go with one, for their popularity, best first."""
        return neighbours(self._tables, self._goods.tree, leaf)[0][:n]

    def account(self, user: str) -> str:
        """The id that a user goes by after merges."""
        return self._users.account(user)

    def aliases(self, user: str) -> list[str]:
        """The user's account, and then every id that was merged into it."""
        return self._users.aliases(user)

    def _history(self, user: str | None, space: int = DONE) -> Records:
        return upkeep.history(self._tables, self._users.find(user, space))

    # Events

    def observe(self, batch: Observations, leaves: Ints, *, learn: bool = True, ahead: int = 0) -> Flags:
        """Count the events, and return which are new. With `learn` off, they only extend histories.

        An event of an unknown item, with the leaf NO_NODE, is new once and is not counted. `ahead` is how
        many events of an import are left, these included, so that training can be spread over them all.
        """
        events, fresh = self._intake.admit(batch, leaves, self._rows(self._users.keys_of(batch)))
        events = events.compress(fresh & (leaves != NO_NODE))
        place, asked, expected = 0, -1, self.events + ahead
        parents, tokens = self._goods.tree.parent, self._goods.tokens
        while place < len(events):
            rate = self._question_rate(expected) if learn else 0.0
            place = _count_events(self._tables, parents, tokens, events, place, asked, rate, learn)
            if place < len(events) and is_full(self._tables):
                self._tables = upkeep.with_room(self._tables)
            elif place < len(events):
                self._practise(events[place : _step_end(events, place)], ahead >= LARGE_IMPORT)
                asked = place
        while len(crowd := self._users.too_many(self._tables)):
            self._release(crowd)
        return fresh

    def _rows(self, keys: list[int]) -> Ints:
        rows = self._users.admit(keys)
        if self._users.end > len(self._tables.users):
            self._tables = self._tables._replace(users=grown(self._tables.users, self._users.end))
        self._tables.users["key"][rows] = keys
        return rows

    def _question_rate(self, expected: int) -> float:
        events, steps = self.events + 1, int(self._tables.totals["steps"][0]) + 1
        return question_rate(self._questions, self._network.examples, max(expected, events) * steps / events)

    def _practise(self, step: Records, importing: bool) -> None:
        history, parameters = upkeep.history(self._tables, step[0]["user"]), self._network.parameters
        for question, wanted in questions_for(step, history, self._questions):
            items, features = asking.examine(self._tables, self._goods, parameters, question, wanted)
            if len(items):
                hits = (wanted[:, None] == items).any(axis=0)
                self._network.learn(features, hits / len(wanted) ** 0.5, importing)
        self._questions += 1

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
        self._users.drop_idle_aliases()

    def _release(self, rows: Longs) -> None:
        self._users.release(upkeep.clear_users(self._tables, rows))

    # The catalog

    def follow(self, catalog: Catalog, changed: Ints) -> None:
        """Take up an edit of the catalog, which changed these leaves."""
        self._tables = upkeep.with_nodes(self._tables, len(catalog.tree.kind))
        added = changed[changed >= self._next_node]  # the tree uses no number twice
        self._hold(catalog)
        if len(added):
            self._tables.items["added"][added] = self._tables.totals["added"] = self.latest
        self._promote(added[catalog.dates[added] > 0])

    def _hold(self, catalog: Catalog) -> None:
        self._goods = Goods(catalog.tree, catalog.tokens, catalog.dates)
        self._newest = float(np.fmax.reduce(catalog.dates, initial=0))
        self._next_node = int(np.flatnonzero(catalog.tree.kind != UNUSED).max(initial=0)) + 1

    def _promote(self, dated: Ints | Longs) -> None:
        promote(self._tables, dated, self._newest - self._goods.dates[dated])
        upkeep.repair_peaks(self._tables, self._goods.tree)

    def regrown(self, catalog: Catalog, moved: Ints) -> Self:
        """A model for a rebuilt catalog, which takes this one's place. This one may be read until then."""
        new = copy.copy(self)
        new._hold(catalog)
        new._tables = upkeep.renumbered(self._tables, catalog.tree, moved)
        return new

    # Saving

    @property
    def size(self) -> int:
        """The bytes that a copy takes."""
        tables = sum(array.nbytes for array in upkeep.in_use(self._tables))
        return tables + self._intake.size + self._network.size

    def frozen(self, memory: Memory) -> Callable[[], StoredBehaviour]:
        """A quick copy of the arrays as they lie, and the slower step that makes a state of it."""
        tables, intake = memory.copy_fields(upkeep.in_use(self._tables)), self._intake.copy(memory)
        return self._stored(tables, intake, memory)

    def state(self) -> StoredBehaviour:
        """A copy."""
        return self._stored(self._tables, self._intake, Memory())()

    def _stored(self, tables: Tables, intake: Intake, memory: Memory) -> Callable[[], StoredBehaviour]:
        seed, accounts, questions = self._network.seed, self._users.accounts.copy(), self._questions
        network = self._network.state(memory) if self._network.examples else None
        return lambda: {
            "seed": seed,
            "tables": saving.stored(tables),
            "accounts": [list(pair) for pair in accounts.items()],
            "older_marks": intake.older_marks(),
            "newer_marks": intake.newer_marks(),
            "kinds": list(intake.kinds),
            "questions": questions,
            "network": network,
        }

    @classmethod
    def restore(cls, catalog: Catalog, state: StoredBehaviour) -> Self:
        self = cls(catalog, state["seed"])
        self._tables = saving.restored(state["tables"], len(catalog.tree.kind))
        self._users = Users(self._tables.users, state["accounts"])
        self._intake = Intake(state["kinds"], state["older_marks"], state["newer_marks"])
        self._questions = state["questions"]
        if state["network"]:
            self._network.restore(state["network"])
        return self
