"""The side of a recommender that writes: it teaches the policy finished decisions, and refits it."""

from collections import deque
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bandwood import blas
from bandwood.arrays import Doubles, Floats, Ints
from bandwood.behaviour import Behaviour
from bandwood.catalog import Catalog
from bandwood.errors import BandwoodError
from bandwood.policies.adaptive.model.placements import placed
from bandwood.policies.protocol import Learner
from bandwood.recommender.fingerprints import note_events
from bandwood.recommender.ledger import Listener
from bandwood.recommender.lessons import Lesson, lesson_of, showings
from bandwood.recommender.model import Model
from bandwood.recommender.open_decisions import OpenDecision
from bandwood.recommender.placements import Placements

_MOST_AT_ONCE = 4096  # shown items


@dataclass(frozen=True)
class Refit:
    """What a refit has made. `moved[old]` is a node's new number; None if the tree is kept."""

    catalog: Catalog
    learner: Learner
    behaviour: Behaviour
    moved: Ints | None
    version: int


class Trainer(Listener):
    """Finished decisions queue in `backlog`, so that others can open and close while a refit is planned."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.backlog: deque[OpenDecision] = deque()
        self.keeps_tree = False  # however stale it is, because another copy of the model is being rebuilt
        self._version = 0  # counts changes to what a refit reads, to tell a stale one

    def closed(self, decision: OpenDecision, learned: bool) -> None:
        if learned and not self.model.settings.paused:
            self.backlog.append(decision)

    @property
    def refit_due(self) -> bool:
        return self.model.learner.until_refit() <= 0 or self._rebuild_due

    @property
    def _rebuild_due(self) -> bool:
        return self.model.catalog.stale and not self.keeps_tree

    def learn_backlog(self, limit: int | None = None) -> None:
        """Learn up to `limit` finished decisions, and stop early if a refit falls due."""
        keep = 0 if limit is None else max(len(self.backlog) - limit, 0)
        while len(self.backlog) > keep and not self.refit_due:
            self._learn_run(len(self.backlog) - keep)

    def copy(self, decisions: Iterable[OpenDecision]) -> "Trainer":
        """One with this backlog, and its own copy of all that learning changes. Only reads."""
        model, tree = self.model, self.model.catalog.tree
        shared = {id(each): each for each in (model.policy, tree, *tree)}
        learner, encoder = deepcopy(model.learner, shared), deepcopy(model.encoder)
        placements, notes = Placements(model.placements), dict(model.notes)
        copy = Trainer(replace(model, learner=learner, encoder=encoder, placements=placements, notes=notes))
        copy.backlog.extend(decisions)
        copy.keeps_tree = self.keeps_tree
        return copy

    def take_over(self, copy: "Trainer", given: int) -> None:
        """Go on from a copy that was given the first so many decisions of the backlog."""
        for _ in range(given - len(copy.backlog)):
            self.backlog.popleft()
        self.model.adopt(copy.model)
        self._version += 1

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
            if self._rebuild_due:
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
        """Call the policy once for a run of decisions. A new column or a new placement ends the run."""
        model, run = self.model, list[Lesson]()
        room, revision = min(model.learner.until_refit(), _MOST_AT_ONCE), model.encoder.revision
        for _ in range(most):
            if (lesson := lesson_of(self.backlog.popleft(), model)) is None:
                continue
            is_newly_placed = lesson.placement is not None and lesson.placement not in model.placements
            if model.encoder.revision != revision or is_newly_placed:
                self._teach(run)
                self.clear_reused_columns()
                return self._teach([lesson])
            run.append(lesson)
            if (room := room - len(lesson.items)) <= 0:
                break
        return self._teach(run)

    def _teach(self, lessons: list[Lesson]) -> None:
        if not lessons:
            return
        model, known, sizes = self.model, dict[str, Any](), [len(each.items) for each in lessons]
        contexts = np.array([each.context for each in lessons]).repeat(sizes, axis=0)
        items = np.array([item for each in lessons for item in each.items], np.int32)
        payoffs = np.array([payoff for each in lessons for payoff in each.payoffs])
        # A placement explains its own slots.
        slots = np.array([0 if each.placement else slot for each in lessons for slot in each.slots], np.int32)
        if model.adaptive and any(users := [each.user for each in lessons]):
            known["users"] = np.array(users).repeat(sizes)
        if names := list({each.placement: None for each in lessons if each.placement}):
            known["table"] = placed(showings(lessons, names), [model.placements[name] for name in names])
        self.learn(contexts, items, payoffs, slots, **known)
        if names:
            model.placements.renew(names, known["table"])
