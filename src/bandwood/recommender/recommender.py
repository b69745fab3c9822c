"""The calls that users make. Each takes the lock, reads the clock, and goes to the ranker or the engine."""

import logging
import secrets
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from operator import attrgetter
from typing import Any, Self, TypeAlias, Unpack

import numpy as np

from bandwood.arrays import Memory, State
from bandwood.behaviour import Behaviour
from bandwood.catalog import Catalog, ItemColumns
from bandwood.context.encoder import Encoder
from bandwood.errors import BandwoodError
from bandwood.observations import read_observations
from bandwood.policies import DEFAULT_POLICY, Policy, as_policy
from bandwood.policies.protocol import Learner
from bandwood.recommender import batches, events, saving
from bandwood.recommender.engine import Engine
from bandwood.recommender.inputs import as_id, as_ids, as_list, as_name, whole_number
from bandwood.recommender.model import Model, seeds
from bandwood.recommender.ranker import Ranker
from bandwood.recommender.request import MAX_SLOTS, Options
from bandwood.recommender.settings import MAX_PENDING, WAIT, WINDOW, Settings, as_holdout
from bandwood.recommender.trainer import Refit
from bandwood.recommender.watchdog import Watchdog
from bandwood.results import Choice, Decision, Explanation, Receipt, Recommendations
from bandwood.storage import model_file
from bandwood.storage.files import FilePath

# With None for a clock, no decision finishes until the caller says so.
Clock: TypeAlias = Callable[[], float] | None
Rng: TypeAlias = np.random.Generator | None
Pickled: TypeAlias = tuple[State, Clock, Policy | None, dict[str, Any]]  # the last is for `configure`

_log = logging.getLogger("bandwood")


def _view(path: str) -> Any:
    """A read-only attribute that stands for one of a part's."""
    return property(attrgetter(path))


class Recommender:
    """Recommends items, and learns from what people do and from rewards. Threads may share one.

    items: a file's path, a pandas or Polars frame, a list of dicts, or a list of ids.
    policy: a name from `bandwood.policies.POLICIES`, or an instance such as `OLCR(depth=4)`.
    objective: what lists should earn: "clicks", "purchases" or "revenue".
    wait: the seconds after which a decision is learned with the rewards that it has.
    window: the seconds for which a purchase is credited to the list on which its item was clicked.
    unrewarded: a shown item with no reward counts as the "lowest" of `reward_range`, or "ignore" it.
    per_cluster: the most items that a list takes from one cluster while others have any left.
    kinds: the kinds of context fields that would be guessed wrongly, as in `{"zip": "label"}`.
    columns: which columns of `items` are which, as in `ItemColumns(id="sku")`.
    max_pending: the most decisions that stay open; past it the oldest are finished early.
    holdout: the share of users who get `fallback` or random items, to compare with. It is not saved.
    threads: for large batches; all cores if None.
    clock: gives the time in seconds. With None, decisions finish only when the caller says so.
    """

    catalog: Catalog = _view("model.catalog")
    encoder: Encoder = _view("model.encoder")
    policy: Policy = _view("model.policy")
    learner: Learner = _view("model.learner")
    behaviour: Behaviour = _view("model.behaviour")
    notes: dict[str, Any] = _view("model.notes")
    events_learned: int = _view("model.events_learned")
    settings: Settings = _view("model.settings")
    wait: float = _view("model.settings.wait")
    unrewarded: str = _view("model.settings.unrewarded")
    reward_range: tuple[float, float] = _view("model.settings.reward_range")
    finished_early: int = _view("ledger.finished_early")
    refit_due: bool = _view("engine.trainer.refit_due")

    def __init__(
        self,
        items: Any,
        *,
        policy: str | Policy = DEFAULT_POLICY,
        objective: str = "clicks",
        seed: int | None = None,
        wait: float = WAIT,
        window: float = WINDOW,
        reward_range: tuple[float, float] = (0, 1),
        unrewarded: str = "lowest",
        per_cluster: int | None = None,
        kinds: Mapping[str, str] | None = None,
        columns: ItemColumns | None = None,
        max_pending: int = MAX_PENDING,
        holdout: float = 0.0,
        threads: int | None = None,
        clock: Clock = time.time,
    ) -> None:
        seed = secrets.randbits(32) if seed is None else seed
        settings = Settings(seed, reward_range, wait, unrewarded, per_cluster, max_pending, objective, window)
        engine = Engine(Model.start(items, columns, as_policy(policy), settings, Encoder(kinds)))
        engine.use_settings(settings)
        self._start(engine, np.random.default_rng(seeds(seed)[2]), clock)
        self.configure(threads=threads, holdout=holdout)

    def _start(self, engine: Engine, rng: np.random.Generator, clock: Clock) -> None:
        if not (clock is None or callable(clock)):
            raise BandwoodError("clock must be a function that returns seconds, such as time.time")
        self.engine, self.model, self.ledger = engine, engine.model, engine.ledger
        self.ranker, self._watchdog = Ranker(engine.model), Watchdog(engine)
        self.clock, self._rng = clock, rng
        self._lock, self._saving = threading.RLock(), threading.Lock()

    def __repr__(self) -> str:
        return (
            f"<Recommender: {self.policy.name}, {len(self.catalog):,} items, "
            f"{self.events_learned:,} events learned, {len(self.ledger.open):,} pending>"
        )

    # Choosing

    def recommend(
        self, context: Any = None, k: int = 1, *, fields: Any = None, **options: Unpack[Options]
    ) -> Decision:
        """Open a decision: `k` distinct allowed items, or all that are allowed if they are fewer."""
        with self._lock:
            now = self._catch_up()
            request, row = self.ranker.parse(context, k, options)
            columns = None if fields is None else self.catalog.check_fields(as_list(fields))
            trial = self.ranker.trial(request, self._rng)
            chosen = self.ranker.choose(request, row, now, self._rng, trial).row(0)
            event = events.Decided(self.ledger.ids.new(), now, request, *chosen, trial)
            self.engine.open(event, request.context)
            self._watchdog.check(now)
            shown = None if columns is None else self.catalog.display(event.items, columns)
            return Decision(event.id, event.items, event.probabilities, event.scores, event.held_out, shown)

    def recommend_many(self, contexts: Any = None, k: int = 1, **options: Unpack[Options]) -> Recommendations:
        """A list for each row of an array, a frame or a list, and each of many users. Opens no decisions."""
        with self._lock:
            self._catch_up()
            return self.choose_many(contexts, k, **options)

    def choose(
        self, context: Any = None, k: int = 1, *, rng: Rng = None, **options: Unpack[Options]
    ) -> Choice:
        """What `recommend` would give, without opening a decision."""
        with self._lock:
            request, row = self.ranker.parse(context, k, options)
            trial = self.ranker.trial(request, None)
            return Choice(*self.ranker.choose(request, row, self._now(), rng or self._rng, trial).row(0)[:3])

    def choose_many(
        self, contexts: Any = None, k: int = 1, *, rng: Rng = None, **options: Unpack[Options]
    ) -> Recommendations:
        """What `recommend_many` would give, without first finishing overdue decisions."""
        with self._lock:
            return batches.choose_many(self.ranker, contexts, k, dict(options), self._now(), rng or self._rng)

    def probability(self, context: Any, item: Any, *, after: Any = (), **options: Unpack[Options]) -> float:
        """The chance that `item` fills the next slot once the items in `after` fill the earlier ones."""
        with self._lock:
            now = self._catch_up()
            request, row = self.ranker.parse(context, MAX_SLOTS, options)
            return self.ranker.probability(request, row, now, as_id(item), as_ids(after))

    def explain(self, context: Any, item: Any, **options: Unpack[Options]) -> Explanation:
        """The item's clusters, the parts of its score, and its reasons in words."""
        with self._lock:
            now = self._catch_up()
            return self.ranker.explain(*self.ranker.parse(context, MAX_SLOTS, options), now, as_id(item))

    def item(self, id: Any) -> dict[str, Any]:
        """The item's columns."""
        with self._lock:
            return self.catalog.item(as_id(id))

    # Learning

    def observe(self, source: Any, /) -> Receipt:
        """Learn what people did, from a file, a frame, a list of dicts or one dict."""
        with self._lock:
            now = self._catch_up()
            return self.engine.observe_all(read_observations(source, now, catalog=self.catalog), now)

    def reward(self, decision_id: str, item: Any, value: float = 1.0) -> str:
        """Record a payoff; the highest for each item counts. Returns "recorded", "duplicate" or "late"."""
        return self._apply_now(events.Rewarded(decision_id, item, value))

    def finish(self, decision_id: str, rewards: dict[Any, float] | None = None) -> str:
        """Learn a decision now, with any further `{item: reward}`. Returns "learned" or "late"."""
        return self._apply_now(events.Finished(decision_id, rewards))

    def discard(self, decision_id: str) -> str:
        """Learn nothing from a list that was never displayed. Returns "discarded" or "late"."""
        return self._apply_now(events.Discarded(decision_id))

    @property
    def pending(self) -> int:
        """The number of open decisions."""
        with self._lock:
            self._catch_up()
            return len(self.ledger.open)

    def flush(self) -> int:
        """Finish every open decision now, and return how many there were."""
        with self._lock:
            return self.engine.finish_overdue(np.inf)

    def learn(self, contexts: Any, items: Any, rewards: Any, *, positions: Any = None) -> int:
        """Learn finished events in order, and return how many. Positions count from 0, the top slot."""
        with self._lock:
            self._catch_up()
            if self.settings.paused:
                raise BandwoodError("learning is paused; call configure(paused=False) first")
            showings = batches.checked_showings(self.model, contexts, items, rewards, positions)
            self.engine.learn(*showings)
            return len(showings[1])

    # Users, items and settings

    def merge_users(self, old: Any, new: Any) -> None:
        """A visitor has logged in: what `old` did counts as `new`'s, and `old` means `new` from now on."""
        self._apply_now(events.UsersMerged(as_name("user", old), as_name("user", new)))

    def forget_user(self, user: Any) -> None:
        """Erase a user. Anonymous counts stay."""
        self._apply_now(events.UserForgotten(as_name("user", user)))

    def forget(self, learned: int) -> None:
        """Erase the contexts that the policy has kept of the first `learned` events."""
        self._apply_now(events.Expired(learned))

    def add_items(self, items: Any) -> None:
        """Add items, or update those whose ids are known."""
        self._apply_now(events.ItemsAdded(items))

    def remove_items(self, ids: Any) -> None:
        self._apply_now(events.ItemsRemoved(as_ids(ids)))

    def set_available(self, ids: Any, available: bool) -> None:
        """Stop or resume recommending items. What was learned about them is kept."""
        self._apply_now(events.AvailabilitySet(as_ids(ids), available))

    def sync_items(self, items: Any, *, force: bool = False) -> None:
        """Make the catalog these items and no others. Only with `force` may that drop most of it."""
        self._apply_now(events.ItemsSynced(items, force))

    def configure(self, **settings: Any) -> None:
        """Change the settings on which nothing learned depends, and log the change."""
        with self._lock:
            threads = settings.pop("threads", self.ranker.threads)
            threads = None if threads is None else whole_number("threads", threads, 1)
            holdout = as_holdout(settings.pop("holdout", self.ranker.holdout))
            if change := self.model.settings_change(settings):
                for name in change.changes():
                    before = getattr(self.settings, name)
                    _log.warning("%s changed from %r to %r", name, before, settings[name])
                self.apply(change)
            self.ranker.threads, self.ranker.holdout = threads, holdout

    # Events, for a server that stores each change before it counts

    def check(self, event: events.Event) -> None:
        """Raise what `apply` would, and change nothing."""
        with self._lock:
            self.engine.check(event)

    def apply(self, event: events.Event) -> str:
        """Make one change and return its status."""
        with self._lock:
            status = self.engine.apply(event)
            self.engine.catch_up()
            return status

    def apply_many(self, changes: Iterable[events.Event]) -> list[str]:
        """As `apply` for each, with "unknown" or "refused" for an error. Stops as soon as a refit is due."""
        statuses = []
        with self._lock:
            for event in changes:
                if self.refit_due:
                    break
                statuses.append(self.engine.status_of(event))
                self.engine.trainer.learn_backlog()
        return statuses

    def overdue(self, now: float, *, limit: int | None = None) -> list[str]:
        """The decisions to finish, oldest first: those whose wait is over, and any past `max_pending`."""
        with self._lock:
            return [decision.id for decision in self.ledger.overdue(now, limit)]

    def plan_refit(self) -> Refit:
        """Only reads, and takes no lock: others may choose meanwhile, but must not apply events."""
        return self.engine.trainer.plan_refit()

    def install(self, plan: Refit) -> None:
        with self._lock:
            self.engine.install(plan)

    # Saving

    def save(self, path: FilePath) -> None:
        """Write one file, atomically. Other threads wait only while the state is copied."""
        with self._saving:  # or an older state could land on top of a newer one
            model_file.write(self.__getstate__()[0], path)

    @classmethod
    def load(cls, path: FilePath, *, clock: Clock = time.time, **settings: Any) -> Self:
        """Open a saved model. Any `settings` go to `configure`."""
        return cls.__new__(cls).__setstate__((model_file.read(path), clock, None, settings))

    def state(self) -> State:
        """A copy of everything. It takes no lock: others may choose meanwhile, but must not apply events."""
        return saving.copied(saving.stored(self.engine, self._rng))

    def frozen(self, memory: Memory) -> Callable[[], State]:
        """As `state`, for a server: its slow part is left to the function that this returns."""
        return saving.frozen(self.engine, self._rng, memory)

    def to_bytes(self) -> bytes:
        """The saved file's content, less the time of saving."""
        with self._lock:
            return model_file.to_bytes(dict(saving.stored(self.engine, self._rng)))

    @classmethod
    def from_bytes(cls, content: bytes, *, clock: Clock = time.time) -> Self:
        return cls.__new__(cls).__setstate__((model_file.from_bytes(content), clock, None, {}))

    def __getstate__(self) -> Pickled:
        with self._lock:
            now, unsaved = self._catch_up(), {"threads": self.ranker.threads, "holdout": self.ranker.holdout}
            return self.state() | {"stopped": now}, self.clock, self.policy, unsaved

    def __setstate__(self, pickled: Pickled) -> Self:
        state, clock, policy, settings = pickled
        self._start(*saving.restored(state, policy), clock)
        if clock is not None and "stopped" in state:
            self.ledger.postpone(clock() - state["stopped"])
        self.configure(**settings)
        return self

    def _now(self) -> float:
        return float((self.clock or time.time)())

    def _catch_up(self) -> float:
        """Finish the decisions whose wait is over, and return the time."""
        now = self._now()
        if self.clock is not None and self.ledger.next_deadline() <= now:
            self.engine.finish_overdue(now)
        return now

    def _apply_now(self, event: events.Event) -> str:
        with self._lock:
            event.time = self._catch_up()
            return self.apply(event)
