"""A replica's state, which is a function of the log up to its position."""

import logging
import secrets
import sqlite3
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Self

from bandwood.arrays import Memory, State
from bandwood.errors import BandwoodError, UnknownDecision
from bandwood.recommender import Recommender, events
from bandwood.recommender.trainer import Trainer
from bandwood.results import Receipt
from bandwood.service.state.uploads import Uploads
from bandwood.service.stores import records
from bandwood.service.stores.records import Record
from bandwood.service.totals.tally import Tally
from bandwood.storage.schema.replica import StoredReplica

log = logging.getLogger("bandwood")

# These are this machine's trouble and not the record's, and other replicas will not have met them.
_LOCAL_FAULTS = (MemoryError, OSError, sqlite3.Error)


@dataclass
class Replica:
    recommender: Recommender  # with no clock, so that only the log finishes decisions
    tally: Tally = field(default_factory=Tally)
    identity: str = field(default_factory=lambda: secrets.token_hex(16))  # the log's
    position: int = 0
    anchor: float = field(default_factory=time.time)  # the time of the record at `position`
    latest: float = 0.0  # the latest time of any record
    expired_at: float = 0.0  # when retention was last applied
    set_aside: int = 0  # records that could not be read or applied
    uploads: Uploads = field(default_factory=Uploads)
    # The position of a record that has changed the past or left a large tree stale, or 0. The state must
    # then give way to a snapshot from that position or later.
    outdated_at: int = 0
    erased_at: int = 0  # the position of the last record that erased something, if it was since loading
    serves_only: bool = False  # its policy is another replica's, so this state must not be kept as a snapshot

    def __post_init__(self) -> None:
        self.latest = max(self.latest, self.anchor)
        ledger = self.recommender.ledger
        ledger.ids.most_closed = 0  # the log settles late feedback
        self.tally.model = self.recommender.model
        ledger.listeners.append(self.tally)

    @property
    def open_decisions(self) -> int:
        return len(self.recommender.ledger.open)

    def apply(self, record: Record) -> Receipt | None:
        """Apply the next record. A finished decision only joins the trainer's backlog."""
        self.position += 1
        try:
            return self._apply(record)
        except UnknownDecision:
            if type(record) is events.Rewarded:
                self.tally.late(record)
        except BandwoodError as error:  # a race has made it invalid, and every replica passes over it alike
            log.warning("The record at log position %d no longer applies: %s", self.position, error)
        except _LOCAL_FAULTS:
            raise
        except Exception:
            log.exception("The record at log position %d cannot be applied, and is set aside.", self.position)
            self.set_aside += 1
        finally:
            self.anchor, self.latest = record.time, max(self.latest, record.time)
        return None

    def _apply(self, record: Record) -> Receipt | None:
        engine = self.recommender.engine
        match record:
            case events.Decided() | events.Finished() | events.Rewarded():  # first, since most are
                engine.apply(record)
            case events.Observed():
                return engine.observe(record)
            case events.ItemsAdded() | events.ItemsSynced():
                engine.apply(self.uploads.take(record))
            case events.Expired():
                engine.apply(record)
                self.expired_at, self.erased_at = record.time, self.position
            case events.UserForgotten():
                engine.apply(record)
                self.erased_at = self.position
            case records.Resumed():
                engine.ledger.postpone(record.time - self.latest)
            case records.Piece():
                self.uploads.add(record)
            case records.Unlearned() | records.UnlearningUndone() | records.Erased():
                self.outdated_at = self.position
            case records.Unreadable():
                self.set_aside += 1
            case records.Started() | records.Blank():
                pass
            case _:
                engine.apply(record)
        return None

    def stop_learning(self) -> None:
        engine = self.recommender.engine
        engine.ledger.listeners.remove(engine.trainer)
        self.serves_only = True

    def keep_tree(self) -> None:
        """Go on with a stale tree, until a worker has replayed the log and so rebuilt it."""
        trainer = self.recommender.engine.trainer
        if not trainer.keeps_tree:
            trainer.keeps_tree, self.outdated_at = True, self.position

    def memory(self) -> Memory:
        """Enough for `frozen`, with some to spare for what comes in the meantime."""
        return Memory((self.recommender.behaviour.size + self.tally.size) * 21 // 20)

    def frozen(self, memory: Memory) -> Callable[[], State]:
        """In two steps, a copy of everything: a saved model, with the rest among its notes."""
        model, tally, origin = self.recommender.frozen(memory), self.tally.frozen(memory), self._origin()
        own = partial(
            StoredReplica,
            identity=self.identity,
            position=self.position,
            anchor=self.anchor,
            latest=self.latest,
            expired_at=self.expired_at,
            set_aside=self.set_aside,
            uploads=self.uploads.state(),
        )

        def finish() -> State:
            state = model() | origin
            state["notes"]["replica"] = own(tally=tally())
            return state

        return finish

    def state(self) -> State:
        return self.frozen(Memory())()

    def model_state(self) -> State:
        """A copy of the model, as the library would save it."""
        return self.recommender.state() | self._origin()

    def _origin(self) -> State:
        return {"stopped": self.latest, "exported_from": self.identity}

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        recommender = Recommender.from_bytes(data, clock=None)
        own: StoredReplica = recommender.notes.pop("replica")
        return cls(
            *(recommender, Tally.restore(own["tally"]), own["identity"], own["position"], own["anchor"]),
            *(own["latest"], own["expired_at"], own["set_aside"], Uploads(own["uploads"])),
        )


def learn_some(trainer: Trainer, limit: int | None = None) -> int:
    """Learn some of the backlog, until a refit is due. Returns how many decisions had to be set aside."""
    waiting = len(trainer.backlog)
    try:
        trainer.learn_backlog(limit)
    except Exception as error:
        if isinstance(error, _LOCAL_FAULTS) or len(trainer.backlog) == waiting:
            raise
        log.exception("%d decisions cannot be learned, and are set aside.", waiting - len(trainer.backlog))
        return waiting - len(trainer.backlog)
    return 0
