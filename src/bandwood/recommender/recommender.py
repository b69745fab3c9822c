"""The calls that users make. Each reads the clock, turns into events, and applies them at once."""

import logging
import secrets
import time
import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import msgspec
import numpy as np

from bandwood.catalog import Catalog, ItemColumns
from bandwood.context.encoder import Encoder
from bandwood.errors import BandwoodError
from bandwood.policies import DEFAULT_POLICY, Policy, as_policy
from bandwood.recommender import events
from bandwood.recommender.decisions import Decisions
from bandwood.recommender.inputs import as_ids, whole_number
from bandwood.recommender.saving import Clock, Saver
from bandwood.recommender.settings import MAX_PENDING, WAIT, Settings
from bandwood.results import Decision, Explanation, Recommendations
from bandwood.storage import model_file
from bandwood.storage.files import FilePath

_log = logging.getLogger("bandwood")
# With this many open and none learned, the caller may be a loop that never calls `finish`.
_SUSPICIOUS_PENDING = 2000


class Recommender(Saver):
    """Recommends items for a context, and learns from the rewards that come back. Threads may share one.

    items: a file's path, a pandas or Polars frame, a list of dicts, or a list of ids.
    policy: a name from `bandwood.policies.POLICIES`, or an instance such as `OLCR(depth=4)`.
    wait: the seconds after which a decision is learned with the rewards that it has.
    unrewarded: a shown item with no reward counts as the "lowest" of `reward_range`, or "ignore" it.
    per_cluster: the most items that a list takes from one cluster while others have any left.
    kinds: the kinds of context fields that would be guessed wrongly, as in `{"zip": "label"}`.
    columns: which columns of `items` are which, as in `ItemColumns(id="sku")`.
    max_pending: the most decisions that stay open; past it the oldest are finished early.
    threads: for large batches; all cores if None.
    clock: gives the time in seconds. With None, decisions finish only when the caller says so.
    """

    _warned: frozenset[str] = frozenset()

    def __init__(
        self,
        items: Any,
        *,
        policy: str | Policy = DEFAULT_POLICY,
        seed: int | None = None,
        wait: float = WAIT,
        reward_range: tuple[float, float] = (0, 1),
        unrewarded: str = "lowest",
        per_cluster: int | None = None,
        kinds: Mapping[str, str] | None = None,
        columns: ItemColumns | None = None,
        max_pending: int = MAX_PENDING,
        threads: int | None = None,
        clock: Clock = time.time,
    ) -> None:
        self._start(clock, None if threads is None else whole_number("threads", threads, 1))
        seed = secrets.randbits(32) if seed is None else seed
        self.settings = Settings(seed, reward_range, wait, unrewarded, per_cluster, max_pending)
        self.policy, self.encoder, self.decisions = as_policy(policy), Encoder(kinds), Decisions()
        # Apart from one another, and from a simulation that uses the same seed for its visitors.
        tree_seed, learner_seed, draw_seed = np.random.SeedSequence(seed).generate_state(3).tolist()
        self.catalog = _as_catalog(items, columns, self.policy.branching, tree_seed >> 1)
        self.learner = self.policy.start(self.catalog.tree, learner_seed >> 1)
        self._locate()
        self._rng = np.random.default_rng(draw_seed)
        self.events_learned, self.finished_early, self.notes = 0, 0, {}

    @classmethod
    def load(cls, path: FilePath, *, clock: Clock = time.time, **settings: Any) -> Self:
        """Open a saved model. Any `settings` go to `configure`."""
        recommender = cls.__new__(cls)
        recommender._restore(model_file.read(path), clock)
        recommender.configure(**settings)
        return recommender

    def __repr__(self) -> str:
        return (
            f"<Recommender: {self.policy.name}, {len(self.catalog):,} items, "
            f"{self.events_learned:,} events learned, {len(self.decisions.open):,} pending>"
        )

    @property
    def wait(self) -> float:
        return self.settings.wait

    @property
    def unrewarded(self) -> str:
        return self.settings.unrewarded

    @property
    def pending(self) -> int:
        """The number of open decisions."""
        with self._lock:
            self._catch_up()
            return len(self.decisions.open)

    def recommend(
        self, context: Any = None, k: int = 1, *, exclude: Any = (), among: Any = None, category: Any = None
    ) -> Decision:
        """Open a decision: `k` distinct allowed items, or all that are allowed if they are fewer."""
        with self._lock:
            now = self._catch_up()
            flat = self.encoder.flatten(context)
            allowed = self.allowed(exclude=exclude, among=among, category=category)
            items, probabilities, scores = self._choose(flat, k, allowed, None)
            decision = Decision(self.decisions.new_id(), items, probabilities, scores)
            self._open(decision.id, now, flat, items)
            self._watch_pending(now)
            return decision

    def recommend_many(
        self, contexts: Any, k: int = 1, *, exclude: Any = (), among: Any = None, category: Any = None
    ) -> Recommendations:
        """A list for each row of a 2-D array, a frame or a list of dicts. Opens no decisions."""
        with self._lock:
            self._catch_up()
            return self.choose_many(contexts, k, exclude=exclude, among=among, category=category)

    def reward(self, decision_id: str, item: Any, value: float = 1.0) -> str:
        """Record a payoff; the highest for each item counts. Returns "recorded", "duplicate" or "late"."""
        return self._now(events.Rewarded(decision_id, item, value))

    def finish(self, decision_id: str, rewards: dict[Any, float] | None = None) -> str:
        """Learn a decision now, with any further `{item: reward}`. Returns "learned" or "late"."""
        return self._now(events.Finished(decision_id, rewards))

    def discard(self, decision_id: str) -> str:
        """Learn nothing from a list that was never displayed. Returns "discarded" or "late"."""
        return self._now(events.Discarded(decision_id))

    def flush(self) -> int:
        """Finish every open decision now, and return how many there were."""
        with self._lock:
            return self._finish_all(list(self.decisions.open))

    def learn(self, contexts: Any, items: Any, rewards: Any, *, positions: Any = None) -> int:
        """Learn finished events in order, and return how many. Positions count from 0, the top slot."""
        with self._lock:
            self._catch_up()
            return self._learn_batch(contexts, items, rewards, positions)

    def probability(
        self,
        context: Any,
        item: Any,
        *,
        after: Any = (),
        exclude: Any = (),
        among: Any = None,
        category: Any = None,
    ) -> float:
        """The chance that `item` fills the next slot once the items in `after` fill the earlier ones."""
        with self._lock:
            self._catch_up()
            allowed = self.allowed(exclude=exclude, among=among, category=category)
            return self._probability(context, item, after, allowed)

    def explain(self, context: Any, item: Any) -> Explanation:
        """The item's clusters, and the parts of its score."""
        with self._lock:
            self._catch_up()
            return self._explain(context, item)

    def add_items(self, items: Any) -> None:
        """Add items, or update those whose ids are known."""
        self._now(events.ItemsAdded(items))

    def remove_items(self, ids: Any) -> None:
        self._now(events.ItemsRemoved(as_ids(ids)))

    def set_available(self, ids: Any, available: bool) -> None:
        """Stop or resume recommending items. What was learned about them is kept."""
        self._now(events.AvailabilitySet(as_ids(ids), available))

    def sync_items(self, items: Any) -> None:
        """Make the catalog these items and no others."""
        self._now(events.ItemsSynced(items))

    def configure(self, **settings: Any) -> None:
        """Change `wait`, `unrewarded`, `per_cluster`, `max_pending` or `threads`, and log the change."""
        with self._lock:
            threads = settings.pop("threads", self.threads)
            threads = None if threads is None else whole_number("threads", threads, 1)
            if change := self.check_settings(**settings):
                before = self.settings
                self.apply(change)
                for name in msgspec.to_builtins(change).keys() & settings.keys():
                    _log.warning("%s changed from %r to %r", name, getattr(before, name), settings[name])
            self.threads = threads

    def check_settings(self, **given: Any) -> events.SettingsChanged | None:
        """The event that brings in these settings, or None if they hold already. Changes nothing."""
        stored = vars(self.settings) | {"policy": self.policy, "kinds": self.encoder.kinds}
        for name in sorted(given.keys() - stored.keys()):
            raise BandwoodError(f"{name} is not a setting; use one of: {', '.join(stored)}")
        wanted = vars(
            replace(self.settings, **{name: given[name] for name in given.keys() & vars(self.settings)})
        )
        wanted["kinds"] = Encoder(given.get("kinds", self.encoder.kinds)).kinds
        policy = given.get("policy", self.policy)
        wanted["policy"] = self.policy if policy == self.policy.name else as_policy(policy)
        changes = {name: wanted[name] for name in given if wanted[name] != stored[name]}
        for name in sorted(changes.keys() - events.SettingsChanged.__struct_fields__):
            raise BandwoodError(
                f"the model has {name}={stored[name]!r}, which cannot change to {changes[name]!r}; "
                "leave the setting out, or start a new model"
            )
        return events.SettingsChanged(**changes) if changes else None

    def _now(self, event: events.Event) -> str:
        with self._lock:
            self._catch_up()
            return self.apply(event)

    def _watch_pending(self, now: float) -> None:
        pending = len(self.decisions.open)
        if pending > self.settings.max_pending:
            self.finished_early += self._finish_all(self.overdue(now))
            self._warn_once(
                f"more than {self.settings.max_pending:,} decisions are open, so the oldest are finished "
                "before their wait is over; raise max_pending, shorten wait, or call finish sooner"
            )
        elif pending == _SUSPICIOUS_PENDING and not self._has_finished:
            self._warn_once(
                f"{pending:,} decisions are open and none has been learned yet; each is learned after "
                f"wait={self.wait:g} seconds, or at once if you call finish(decision.id) or flush()"
            )

    def _warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned |= {message}
            warnings.warn(message, stacklevel=4)


def _as_catalog(items: Any, columns: ItemColumns | None, branching: int, seed: int) -> Catalog:
    if not isinstance(columns, ItemColumns | None):
        raise BandwoodError('columns must be an ItemColumns, as in columns=ItemColumns(id="sku")')
    return Catalog.build(items, columns=columns or ItemColumns(), branching=branching, seed=seed)
