"""The side of a recommender that writes: it teaches the policy finished decisions, and refits it."""

from collections import deque
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from bandwood import blas
from bandwood.arrays import Doubles, Floats, Ints
from bandwood.behaviour import Behaviour
from bandwood.behaviour.users import key_of
from bandwood.catalog import Catalog
from bandwood.errors import BandwoodError
from bandwood.policies.protocol import Learner
from bandwood.recommender.fingerprints import note_events
from bandwood.recommender.ledger import Listener
from bandwood.recommender.model import Model, with_placement
from bandwood.recommender.open_decisions import OpenDecision
from bandwood.recommender.request import DEFAULT_PLACEMENT

_MOST_AT_ONCE = 4096  # shown items
_unpack = msgspec.msgpack.Decoder().decode


@dataclass(frozen=True)
class Refit:
    """What a refit has made. `moved[old]` is a node's new number; None if the tree is kept."""

    catalog: Catalog
    learner: Learner
    behaviour: Behaviour
    moved: Ints | None
    version: int


class Lesson(msgspec.Struct, gc=False):
    """A finished decision, ready for the policy. The lists have an entry for each item that counts."""

    context: Floats
    items: list[int]
    payoffs: list[float]
    slots: list[int]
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
            self._learn_run(len(self.backlog) - keep)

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
        with blas.one_thread():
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

    def _learn_run(self, most: int) -> None:
        """Call the policy once for a run of plain decisions. Any other decision ends the run."""
        model, run = self.model, list[Lesson]()
        room, revision = min(model.learner.until_refit(), _MOST_AT_ONCE), model.encoder.revision
        for _ in range(most):
            decision = self.backlog.popleft()
            if (lesson := self._lesson(decision)) is None:
                continue
            is_blended = decision.terms is not None or decision.placement != DEFAULT_PLACEMENT
            if model.encoder.revision != revision or (is_blended and model.adaptive):
                self._teach(run)
                self.clear_reused_columns()
                return self._teach([lesson], decision if is_blended else None)
            run.append(lesson)
            if (room := room - len(lesson.items)) <= 0:
                break
        return self._teach(run)

    def _lesson(self, decision: OpenDecision) -> Lesson | None:
        settings, leaf, rewards = self.model.settings, self.model.catalog.leaf, decision.rewards
        (low, high), keep_all = settings.reward_range, not settings.has_ratings
        slots = [
            slot
            for slot, item in enumerate(decision.items)
            if item in leaf and (keep_all or rewards[slot] is not None)
        ]
        if not slots:
            return None
        context = with_placement(_unpack(decision.context), decision.placement)
        return Lesson(
            self.model.encoder.learn_one(context),
            [leaf[decision.items[slot]] for slot in slots],
            [0.0 if (reward := rewards[slot]) is None else (reward - low) / (high - low) for slot in slots],
            slots,
            0 if decision.user is None else key_of(decision.user),
        )

    def _teach(self, lessons: list[Lesson], blended: OpenDecision | None = None) -> None:
        if not lessons:
            return
        learner, known, sizes = self.model.adaptive, dict[str, Any](), [len(each.items) for each in lessons]
        contexts = np.array([each.context for each in lessons]).repeat(sizes, axis=0)
        items = np.array([item for each in lessons for item in each.items], np.int32)
        payoffs = np.array([payoff for each in lessons for payoff in each.payoffs])
        slots = np.array([slot for each in lessons for slot in each.slots], np.int32)
        if learner and any(users := [each.user for each in lessons]):
            known["users"] = np.array(users).repeat(sizes)
        if learner and blended:
            # The policy learns only what the placement and behaviour leave unexplained, slots included.
            placements, name = self.model.placements, blended.placement
            terms = None if self.model.settings.has_ratings else blended.terms
            log_odds, _ = learner.log_odds(contexts[0], items)
            scaled = learner.payoff_scale.normalised(payoffs)
            placement, known["offsets"] = placements[name].updated(slots, terms, log_odds, scaled)
            if not learner.holding_back:
                placements.renew(name, placement)
            slots.fill(0)
        self.learn(contexts, items, payoffs, slots, **known)
