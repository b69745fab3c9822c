"""The side of a recommender that writes: it teaches the policy finished decisions, and refits it."""

import threading
from collections import deque
from dataclasses import dataclass
from functools import cache
from hashlib import blake2b
from typing import Any, NamedTuple

import msgspec
import numpy as np
from threadpoolctl import ThreadpoolController

from bandwood.arrays import Doubles, Floats, Ints
from bandwood.behaviour import Behaviour
from bandwood.catalog import Catalog
from bandwood.errors import BandwoodError
from bandwood.policies.protocol import Learner
from bandwood.recommender.fingerprints import note_events
from bandwood.recommender.ledger import Listener
from bandwood.recommender.model import Model, with_placement
from bandwood.recommender.open_decisions import OpenDecision
from bandwood.recommender.placements import DISCOUNT, RATE, slot_features
from bandwood.recommender.request import DEFAULT_PLACEMENT

_MOST_AT_ONCE = 4096  # shown items
_thread_pools = cache(ThreadpoolController)  # finding them takes longer than an early refit
# The limit on threads is the whole process's, so two refits at once would restore each other's.
_refitting = threading.Lock()


@dataclass(frozen=True)
class Refit:
    """What a refit has made. `moved[old]` is a node's new number; None if the tree is kept."""

    catalog: Catalog
    learner: Learner
    behaviour: Behaviour
    moved: Ints | None
    version: int


class Showing(NamedTuple):
    """One shown item, ready for the policy."""

    context: Floats
    item: int
    payoff: float
    position: int
    user: int  # a hash, or 0


class Trainer(Listener):
    """Finished decisions queue in `backlog`, so that others can open and close while a refit is planned."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.backlog: deque[OpenDecision] = deque()
        self._version = 0  # counts changes to what a refit reads, to tell a stale one

    def closed(self, decision: OpenDecision, learned: bool) -> None:
        if learned and not self.model.settings.paused:
            self.backlog.append(decision)

    @property
    def refit_due(self) -> bool:
        return self.model.learner.until_refit() <= 0 or self.model.catalog.stale

    def learn_backlog(self, limit: int | None = None) -> None:
        """Learn up to `limit` finished decisions, and stop early if a refit falls due."""
        keep = 0 if limit is None else max(len(self.backlog) - limit, 0)
        while len(self.backlog) > keep and not self.refit_due:
            showings: list[Showing] = []
            room, revision = min(self.model.learner.until_refit(), _MOST_AT_ONCE), self.model.encoder.revision
            # The policy is called once for a run of plain decisions whose contexts change no column.
            while len(self.backlog) > keep and len(showings) < room:
                decision = self.backlog.popleft()
                new = self._showings(decision)
                if self.model.encoder.revision != revision or self._is_blended(decision):
                    self._teach(showings)
                    self.clear_reused_columns()
                    self._teach(new, decision)
                    showings, room = [], 0
                else:
                    showings += new
            self._teach(showings)

    def learn(self, contexts: Floats, items: Ints, payoffs: Doubles, slots: Ints, **known: Any) -> None:
        model = self.model
        model.learner.learn(contexts, items, payoffs, slots, **known)
        note_events(model.notes, model.events_learned, model.catalog.ids, items, payoffs)
        model.events_learned += len(items)
        self._version += 1

    def clear_reused_columns(self) -> None:
        """Before the first row in which columns have a new meaning, the policy forgets the old one."""
        reused = self.model.encoder.take_reused()
        if reused and hasattr(self.model.learner, "clear_columns"):
            self.model.learner.clear_columns(np.array(reused, np.int32))

    def follow(self, changed: Ints) -> None:
        """Take up an edit of the catalog."""
        model = self.model
        model.learner.follow(model.catalog.tree, changed)
        model.behaviour.follow(model.catalog, changed)
        model.locate_items()
        self._version += 1

    def forget(self, learned: int) -> None:
        """Erase the contexts that the policy has kept of the first `learned` events."""
        self.model.learner.forget(max(self.model.events_learned - learned, 0))
        self._version += 1

    def plan_refit(self) -> Refit:
        """Only reads. Others may choose meanwhile, and apply what leaves the policy and the tree alone."""
        version, moved = self._version, None
        catalog, learner, behaviour = self.model.catalog, self.model.learner, self.model.behaviour
        # On more threads the linear algebra would crowd out requests, and round by the number of cores.
        with _refitting, _thread_pools().limit(limits=1, user_api="blas"):
            if catalog.stale:
                catalog, moved = catalog.rebuilt()
                learner = learner.regrown(catalog.tree, moved)
                behaviour = behaviour.regrown(catalog, moved)
            if learner.until_refit() <= 0:
                learner = learner.refitted()
        return Refit(catalog, learner, behaviour, moved, version)

    def install(self, refit: Refit) -> None:
        if refit.version != self._version:
            raise BandwoodError("the model changed after this refit was planned; plan it again")
        model = self.model
        model.catalog, model.learner, model.behaviour = refit.catalog, refit.learner, refit.behaviour
        if refit.moved is not None:
            model.conversions = model.conversions.renumbered(refit.moved, len(refit.catalog.tree.kind))
        self._version += 1

    def _is_blended(self, decision: OpenDecision) -> bool:
        is_plain = decision.affinities is None and decision.placement == DEFAULT_PLACEMENT
        return not is_plain and self.model.takes_offsets

    def _showings(self, decision: OpenDecision) -> list[Showing]:
        settings, leaf = self.model.settings, self.model.catalog.leaf
        (low, high), keep_all = settings.reward_range, settings.unrewarded == "lowest"
        slots = [
            (leaf[item], 0.0 if reward is None else (reward - low) / (high - low), position)
            for position, (item, reward) in enumerate(zip(decision.items, decision.rewards, strict=True))
            if item in leaf and (keep_all or reward is not None)
        ]
        if not slots:
            return []
        context = with_placement(msgspec.msgpack.decode(decision.context), decision.placement)
        row, user = self.model.encoder.learn_one(context), _hashed(decision.user)
        return [Showing(row, *slot, user) for slot in slots]

    def _teach(self, showings: list[Showing], decision: OpenDecision | None = None) -> None:
        if not showings:
            return
        contexts, items, payoffs, positions, users = zip(*showings, strict=True)
        arrays = np.array(contexts), np.array(items, np.int32), np.array(payoffs)
        slots = np.array(positions, np.int32)
        known: dict[str, Any] = {"users": np.array(users)} if self.model.takes_offsets and any(users) else {}
        if decision and self._is_blended(decision):
            known["offsets"] = self._learn_placement(decision, *arrays, slots)
            slots = np.zeros_like(slots)  # the offsets hold this placement's own slot effects
        self.learn(*arrays, slots, **known)

    def _learn_placement(
        self, decision: OpenDecision, contexts: Floats, items: Ints, payoffs: Doubles, slots: Ints
    ) -> Doubles:
        """Returns what placement and behaviour add to each item's log-odds. The policy learns the rest."""
        learner: Any = self.model.learner
        placement = self.model.placements[decision.placement]
        log_odds = learner.log_odds(contexts[0], items)[0]
        features = slot_features(slots, decision.affinities, log_odds)
        if not learner.holding_back:
            payoffs = learner.payoff_scale.normalised(payoffs).clip(0, 1)
            renewed = placement.updated(features, log_odds + features @ placement.weights, payoffs)
            self.model.placements.renew(decision.placement, renewed)
        # The policy learns the rate too, from the placement's label. Correcting each other, they would drift.
        features[:, [RATE, DISCOUNT]] = 0
        return features @ placement.weights


def _hashed(user: str | None) -> int:
    return 0 if user is None else int.from_bytes(blake2b(user.encode(), digest_size=7).digest())
