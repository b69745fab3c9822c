"""The part of a recommender that hands finished events to its learner, and refits it when due."""

import warnings
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import msgspec
import numpy as np
from threadpoolctl import ThreadpoolController

from bandwood.arrays import Doubles, Floats, Ints
from bandwood.catalog import Catalog
from bandwood.catalog.tree import NO_NODE
from bandwood.context.encoder import Checked
from bandwood.errors import BandwoodError, brief
from bandwood.policies.protocol import Learner
from bandwood.recommender.choosing import Chooser
from bandwood.recommender.decisions import OpenDecision
from bandwood.recommender.inputs import as_list, as_positions, as_rewards, leaves_of
from bandwood.recommender.milestones import note_events

_MOST_WAITING = 4096
_thread_pools = cache(ThreadpoolController)  # finding them takes longer than an early refit


@dataclass(frozen=True)
class Plan:
    """What a refit has made. `moved[old]` is a node's new number; None if the tree is kept."""

    catalog: Catalog
    learner: Learner
    moved: Ints | None
    version: int


@dataclass
class _Waiting:
    """Events of finished decisions, gathered so that the learner is called once for them all."""

    room: int  # events until a refit is due
    rows: list[Floats] = field(default_factory=list)
    items: list[int] = field(default_factory=list)
    payoffs: list[float] = field(default_factory=list)
    positions: list[int] = field(default_factory=list)


class Trainer(Chooser):
    events_learned: int
    notes: dict[str, Any]
    _version = 0  # counts changes to the learner and catalog, to tell a stale plan
    _waiting: _Waiting | None = None

    @property
    def refit_due(self) -> bool:
        return self.learner.until_refit() <= 0 or self.catalog.stale

    def plan_refit(self) -> Plan:
        """Only reads, and takes no lock: others may choose meanwhile, but must not apply events."""
        version, catalog, learner, moved = self._version, self.catalog, self.learner, None
        # On more threads the linear algebra would crowd out requests, and round by the number of cores.
        with _thread_pools().limit(limits=1, user_api="blas"):
            if catalog.stale:
                catalog, moved = catalog.rebuilt()
                learner = learner.regrown(catalog.tree, moved)
            if learner.until_refit() <= 0:
                learner = learner.refitted()
        return Plan(catalog, learner, moved, version)

    def install(self, plan: Plan) -> None:
        with self._lock:
            if plan.version != self._version:
                raise BandwoodError("the model changed after this refit was planned; plan it again")
            self.catalog, self.learner = plan.catalog, plan.learner
            self._version += 1

    def forget(self, learned: int) -> None:
        """Erase the contexts that the policy has kept of the first `learned` events."""
        with self._lock:
            self.learner.forget(max(self.events_learned - learned, 0))
            self._version += 1

    def _refit_if_due(self) -> None:
        if self.refit_due:
            self.install(self.plan_refit())

    def _gather(self, decision: OpenDecision) -> bool:
        """Queue a finished decision's events for `_learn_gathered`, and say whether a refit is now due."""
        (low, high), leaf = self.settings.reward_range, self.catalog.leaf
        keep_all = self.settings.unrewarded == "lowest"
        slots = [
            (position, leaf[item], 0.0 if reward is None else (reward - low) / (high - low))
            for position, (item, reward) in enumerate(zip(decision.items, decision.rewards, strict=True))
            if item in leaf and (keep_all or reward is not None)
        ]
        if not slots:
            return False
        row = self.encoder.learn_one(msgspec.msgpack.decode(decision.context))
        if self._waiting and (
            len(row) != len(self._waiting.rows[0]) or len(self._waiting.rows) > _MOST_WAITING
        ):
            self._learn_gathered()
        waiting = self._waiting = self._waiting or _Waiting(self.learner.until_refit())
        for position, item, payoff in slots:
            waiting.rows.append(row)
            waiting.items.append(item)
            waiting.payoffs.append(payoff)
            waiting.positions.append(position)
        return len(waiting.rows) >= waiting.room

    def _learn_gathered(self) -> None:
        waiting, self._waiting = self._waiting, None
        if waiting:
            items, positions = np.array(waiting.items, np.int32), np.array(waiting.positions, np.int32)
            self._teach(np.array(waiting.rows), items, np.array(waiting.payoffs), positions)

    def _teach(self, rows: Floats, items: Ints, payoffs: Doubles, positions: Ints) -> None:
        self.learner.learn(rows, items, payoffs, positions)
        note_events(self.notes, self.events_learned, self.catalog.ids, items, payoffs)
        self.events_learned += len(items)
        self._version += 1

    def _learn_batch(self, contexts: Any, items: Any, rewards: Any, positions: Any) -> int:
        checked, leaves, payoffs, places = self._checked_batch(contexts, items, rewards, positions)
        done = 0
        self._refit_if_due()
        for rows in self.encoder.learn(checked):
            while len(rows):
                length = min(len(rows), max(self.learner.until_refit(), 1))
                part = slice(done, done + length)
                self._teach(rows[:length], leaves[part], payoffs[part], places[part])
                self._refit_if_due()
                rows, done = rows[length:], done + length
        return done

    def _checked_batch(
        self, contexts: Any, items: Any, rewards: Any, positions: Any
    ) -> tuple[Checked, Ints, Doubles, Ints]:
        items, (low, high) = as_list(items), self.settings.reward_range
        checked = self.encoder.check(np.zeros((len(items), 0)) if contexts is None else contexts)
        leaves = leaves_of(self.catalog.leaf, items)
        payoffs = (as_rewards(rewards, (low, high)) - low) / (high - low)
        places = np.zeros(len(items), np.int32) if positions is None else as_positions(positions)
        for name, column in ("contexts", checked), ("rewards", payoffs), ("positions", places):
            if len(column) != len(items):
                raise BandwoodError(
                    f"there are {len(items):,} items but {len(column):,} {name}; give one each"
                )
        if not len(leaves) or leaves.min() != NO_NODE:
            return checked, leaves, payoffs, places
        known = np.flatnonzero(leaves != NO_NODE)
        example = brief(items[leaves.argmin()])
        if not len(known):
            raise BandwoodError(f"none of the items, such as {example}, is in the catalog; check the ids")
        skipped = len(items) - len(known)
        warnings.warn(
            f"skipped {skipped:,} events of items not in the catalog, such as {example}", stacklevel=4
        )
        kept = [checked[row] for row in known] if isinstance(checked, list) else checked[known]
        return kept, leaves[known], payoffs[known], places[known]
