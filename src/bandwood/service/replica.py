"""A replica's state, which is a function of the log up to its position."""

import asyncio
import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

from bandwood.arrays import State
from bandwood.recommender import Recommender, events
from bandwood.recommender.trainer import Refit
from bandwood.service.records import Record, Resumed, Started
from bandwood.service.tally import Tally

QUICK = events.Decided | events.Feedback | events.Observed


@dataclass
class Replica:
    recommender: Recommender  # with no clock, so that only the log finishes decisions
    tally: Tally = field(default_factory=Tally)
    identity: str = field(default_factory=lambda: secrets.token_hex(16))  # the log's
    position: int = 0
    anchor: float = field(default_factory=time.time)  # the time of the record at `position`
    latest: float = 0.0  # the latest time of any record
    forgotten: int = 0

    def __post_init__(self) -> None:
        self.latest = max(self.latest, self.anchor)
        ledger = self.recommender.ledger
        ledger.ids.most_closed = 0  # the log settles late feedback
        self.tally.model = self.recommender.model
        ledger.listeners.append(self.tally)

    @property
    def open_decisions(self) -> int:
        return len(self.recommender.ledger.open)

    def apply(self, records: Sequence[Record]) -> int:
        """Apply some of the next records, stopping when a refit falls due. Returns how many."""
        engine, done = self.recommender.engine, 0
        for record in records:
            if done and not isinstance(record, QUICK):
                break
            if isinstance(record, Resumed):
                engine.ledger.postpone(record.time - self.latest)
            elif not isinstance(record, Started):
                engine.status_of(record)  # if a race has made it invalid, every replica passes over it alike
            if isinstance(record, events.Expired):
                self.forgotten = max(self.forgotten, record.learned)
            self.position, self.anchor, self.latest = (
                self.position + 1,
                record.time,
                max(self.latest, record.time),
            )
            done += 1
        engine.trainer.learn_backlog()
        return done

    def install(self, plan: Refit) -> None:
        self.recommender.install(plan)
        self.recommender.engine.trainer.learn_backlog()

    def model_state(self) -> State:
        """A copy of the model, as the library would save it."""
        return self.recommender.state() | {"stopped": self.latest}

    def state(self) -> State:
        """A copy of everything: a saved model, with the rest among its notes."""
        state = self.model_state()
        own = {
            name: getattr(self, name) for name in ("identity", "position", "anchor", "latest", "forgotten")
        }
        state["notes"]["replica"] = own | {"tally": self.tally.state()}
        return state

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        recommender = Recommender.from_bytes(data, clock=None)
        own = recommender.notes.pop("replica")
        return cls(recommender, Tally.restore(own.pop("tally")), **own)


@dataclass
class Shared:
    """Requests are chosen, and most records applied, on the event loop. Work in a thread takes a lock."""

    replica: Replica
    # Held to apply records, and by threads that read the state. Choosing goes on regardless.
    still: asyncio.Lock = field(default_factory=asyncio.Lock)
    # Held by a thread that changes the state, and by whatever must not see it half changed.
    whole: asyncio.Lock = field(default_factory=asyncio.Lock)
    chosen: int = 0  # requests so far
