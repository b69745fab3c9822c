"""The part of a recommender that turns it into plain data and back."""

import copy
import dataclasses
import json
import threading
import time
from collections.abc import Callable
from typing import Any, Self, TypeAlias

import numpy as np

from bandwood.arrays import State
from bandwood.catalog import Catalog
from bandwood.context.encoder import Encoder
from bandwood.errors import BandwoodError
from bandwood.policies import POLICIES, Policy
from bandwood.recommender.applying import Applier
from bandwood.recommender.decisions import Decisions
from bandwood.recommender.settings import Settings
from bandwood.storage import model_file
from bandwood.storage.files import FilePath

# With None for a clock, no decision finishes until the caller says so.
Clock: TypeAlias = Callable[[], float] | None


class Saver(Applier):
    clock: Clock
    finished_early: int
    _saving: threading.Lock

    def state(self) -> State:
        """A copy of everything, which `model_file.to_bytes` can write out in another thread."""
        with self._lock:
            return self.state_while_still()

    def state_while_still(self) -> State:
        """`state` without the lock: others may choose with their own `rng`, but must not apply events."""
        state: State = _copied(self._shared_state())
        return state

    def to_bytes(self) -> bytes:
        """The saved file's content, less the time of saving."""
        with self._lock:
            return model_file.to_bytes(self._shared_state())

    @classmethod
    def from_bytes(cls, content: bytes, *, clock: Clock = time.time) -> Self:
        recommender = cls.__new__(cls)
        recommender._restore(model_file.from_bytes(content), clock)
        return recommender

    def save(self, path: FilePath) -> None:
        """Write one file, atomically. Other threads wait only while the state is copied."""
        with self._saving:  # or an older state could land on top of a newer one
            model_file.write(self._stopped_state(), path)

    def __getstate__(self) -> tuple[State, Clock, Policy, int | None]:
        return self._stopped_state(), self.clock, self.policy, self.threads

    def __setstate__(self, pickled: tuple[State, Clock, Policy, int | None]) -> None:
        state, clock, policy, threads = pickled
        self._restore(state, clock, policy)
        self.threads = threads

    def _catch_up(self) -> float:
        """Finish the decisions whose wait is over, and return the time."""
        if self.clock is None:
            return time.time()
        now = float(self.clock())
        oldest = next(iter(self.decisions.open.values()), None)
        if oldest is not None and oldest.time <= now - self.settings.wait:
            self._finish_all(self.overdue(now))
        return now

    def _stopped_state(self) -> State:
        with self._lock:
            now = self._catch_up()
            return self.state() | {"stopped": now}

    def _shared_state(self) -> State:
        settings = dataclasses.asdict(self.policy)  # type: ignore[call-overload]
        return {
            "settings": dataclasses.asdict(self.settings),
            "policy": {"name": self.policy.name, "settings": settings},
            "catalog": self.catalog.state(),
            "encoder": self.encoder.state(),
            "learner": self.learner.state(),
            "decisions": self.decisions.state(),
            "random": json.dumps(self._rng.bit_generator.state),  # its numbers are too long for MessagePack
            "events_learned": self.events_learned,
            "finished_early": self.finished_early,
            "notes": copy.deepcopy(self.notes),
        }

    def _restore(self, state: State, clock: Clock, policy: Policy | None = None) -> None:
        self._start(clock, threads=None)
        self.settings = Settings(**state["settings"])
        self.policy = policy or _stored_policy(**state["policy"])
        self.catalog = Catalog.restore(state["catalog"])
        self.encoder = Encoder.restore(state["encoder"])
        self.learner = self.policy.restore(self.catalog.tree, state["learner"])
        self.decisions = Decisions.restore(state["decisions"])
        self._rng = np.random.default_rng(0)
        self._rng.bit_generator.state = json.loads(state["random"])
        self.events_learned, self.finished_early = state["events_learned"], state["finished_early"]
        self.notes = state["notes"]
        if clock is not None and "stopped" in state:
            self.postpone(clock() - state["stopped"])

    def _start(self, clock: Clock, threads: int | None) -> None:
        """Set up what belongs to this process and is not saved."""
        if not (clock is None or callable(clock)):
            raise BandwoodError("clock must be a function that returns seconds, such as time.time")
        self.clock, self.threads = clock, threads
        self._lock, self._saving = threading.RLock(), threading.Lock()


def _stored_policy(name: str, settings: dict[str, Any]) -> Policy:
    if name not in POLICIES:
        raise BandwoodError(f"the model uses the policy {name!r}; add it to bandwood.policies.POLICIES first")
    return POLICIES[name](**settings)


def _copied(value: Any) -> Any:
    """What lists hold is shared: it is replaced, and never changed in place."""
    if isinstance(value, dict):
        return {key: _copied(inner) for key, inner in value.items()}
    return value.copy() if isinstance(value, np.ndarray | list) else value
