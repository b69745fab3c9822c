"""One `apply` for every event, which hands it to the ledger, the trainer, behaviour or the catalog.

It reads no clock and no random stream, and takes no lock. An event that is refused has changed nothing.
"""

import math
from copy import deepcopy
from dataclasses import replace

import msgspec
import numpy as np

from bandwood.arrays import Doubles, Flags, Ints
from bandwood.catalog.allowed import EVERYTHING, NO_ITEMS
from bandwood.catalog.tree import NO_NODE
from bandwood.context.encoder import Checked, Flat
from bandwood.errors import BandwoodError, UnknownDecision, brief
from bandwood.observations import Observations
from bandwood.observations.columns import names_people
from bandwood.observations.sources import EventSource
from bandwood.policies.adaptive.model.placements import AFFINITY
from bandwood.recommender import events
from bandwood.recommender.affinities import affinities_of
from bandwood.recommender.clicks import Click
from bandwood.recommender.events import Event
from bandwood.recommender.inputs import as_float, as_id, as_ids, as_name
from bandwood.recommender.ledger import Ledger, Listener
from bandwood.recommender.model import Model
from bandwood.recommender.open_decisions import OpenDecision
from bandwood.recommender.request import DEFAULT_PLACEMENT
from bandwood.recommender.settings import Settings
from bandwood.recommender.trainer import Refit, Trainer
from bandwood.results import Receipt

_FINISHED_AT_ONCE = 4096
_pack = msgspec.msgpack.Encoder().encode


class Engine(Listener):
    """Decisions, feedback and users' events may be applied while a refit of the policy is planned."""

    def __init__(self, model: Model) -> None:
        self.model, self.ledger, self.trainer = model, Ledger(model.settings), Trainer(model)
        self.ledger.listeners += [self.trainer, self]
        self.latest = 0.0  # the time of the latest decision or observation

    def check(self, event: Event) -> None:
        """Raise what `apply` would, and change nothing."""
        match event:
            case events.Decided():
                self._checked_context(event)
            case events.Rewarded() | events.Finished() | events.Discarded():
                self.ledger.check(self._of_products(event))
            case events.UsersMerged():
                as_name("user", event.old), as_name("user", event.new)
            case events.UserForgotten():
                as_name("user", event.user)
            case events.ItemsAdded():
                self.model.catalog.check(event.items)
            case events.ItemsSynced():
                self.model.catalog.check(event.items, whole=True, force=event.force)
            case events.ItemsRemoved() | events.AvailabilitySet():
                _checked_ids(event)
            case events.SettingsChanged():
                replace(self.model.settings, **event.changes())
            case events.Observed() | events.Expired():
                pass
            case _:
                raise BandwoodError(
                    f"{brief(event)} is not an event; use one from bandwood.recommender.events"
                )

    def apply(self, event: Event) -> str:
        """Make one change, and return its status. A finished decision only joins the trainer's backlog."""
        match event:
            case events.Rewarded() | events.Finished() | events.Discarded():
                return self.ledger.apply(self._of_products(event))
            case events.Decided():
                context = self._checked_context(event)
                if self.ledger.knows(event.id):
                    return "duplicate"
                self.open(event, context)
                return "opened"
            case events.Observed():
                self.observe(event)
            case events.UsersMerged():
                self._merge(as_name("user", event.old), as_name("user", event.new))
            case events.UserForgotten():
                self._forget(as_name("user", event.user))
            case (
                events.ItemsAdded() | events.ItemsSynced() | events.ItemsRemoved() | events.AvailabilitySet()
            ):
                self.catch_up()  # what was shown is learned as the catalog then was
                self.trainer.follow(self._edit(event))
            case events.Expired():
                self.catch_up()
                self.trainer.forget(event.learned)
                self.model.behaviour.expire(event.before)
                self.ledger.expire(event.before)
            case _:
                self.check(event)
                self.catch_up()
                self.use_settings(replace(self.model.settings, **event.changes()))
        return "applied"

    def status_of(self, event: Event) -> str:
        """As `apply`, but an error becomes the status "unknown" (no such decision) or "refused"."""
        try:
            return self.apply(event)
        except UnknownDecision:
            return "unknown"
        except BandwoodError:
            return "refused"

    def open(self, event: events.Decided, context: Flat) -> None:
        """Apply a decision whose id is new, and whose context has been checked."""
        user, self.latest = event.request.user, max(self.latest, event.time)
        self.ledger.begin(event, _pack(context), user and self.model.behaviour.account(user))

    def observe_all(self, source: EventSource, now: float) -> Receipt:
        """Learn what people did, and how they responded to the showings that the source lists."""
        receipt, new = Receipt(0, 0, 0), list[Flags]()
        for batch in source.batches():
            counts, is_new = self._observe(events.Observed(batch, now), source.rows - sum(map(len, new)))
            receipt += counts
            new.append(is_new)
        if not self.model.settings.paused and (shown := source.showings(new)):
            leaves = self.model.catalog.find_all(shown.items.to_list())
            self.learn(self.model.encoder.check(shown.contexts), leaves, shown.payoffs, shown.positions)
        return receipt

    def observe(self, event: events.Observed) -> Receipt:
        return self._observe(event)[0]

    def _observe(self, event: events.Observed, ahead: int = 0) -> tuple[Receipt, Flags]:
        """Also says which events were learned. `ahead` is how many of an import are left."""
        batch, model, self.latest = event.batch, self.model, max(self.latest, event.time)
        leaves = model.catalog.find_all(batch.item)
        fresh = model.behaviour.observe(batch, leaves, learn=not model.settings.paused, ahead=ahead)
        known = leaves != NO_NODE
        learned = fresh & known
        if len(self.ledger.open) or len(self.ledger.clicks):
            self._attribute(batch, leaves, learned)
        for listener in self.ledger.listeners:
            listener.observed(batch, leaves, fresh, event.time)
        new, usable = int(np.count_nonzero(learned)), int(np.count_nonzero(known))
        return Receipt(new, usable - new, len(batch) - usable), learned

    def use_settings(self, settings: Settings) -> None:
        self.model.settings = self.ledger.settings = settings
        self._estimate_values()

    def catch_up(self) -> None:
        """Learn the whole backlog, with any refits that fall due."""
        self.trainer.learn_backlog()
        while self.trainer.refit_due:
            self.install(self.trainer.plan_refit())
            self.trainer.learn_backlog()

    def finish_overdue(self, now: float) -> int:
        """Finish and learn the decisions whose wait is over, and any past `max_pending`. Returns how many."""
        finished = 0
        while overdue := self.ledger.overdue(now, _FINISHED_AT_ONCE):
            for decision in overdue:
                self.ledger.apply(events.Finished(decision.id))
            self.catch_up()
            finished += len(overdue)
        return finished

    def learn(self, contexts: Checked, items: Ints, payoffs: Doubles, positions: Ints) -> None:
        """Learn showings that were no decisions of ours, in order."""
        done = 0
        self.catch_up()
        offsets = self._stranger_offsets(items)
        for rows in self.model.encoder.learn(contexts):
            self.trainer.clear_reused_columns()
            while len(rows):
                length = min(len(rows), max(self.model.learner.until_refit(), 1))
                part = slice(done, done + length)
                known = {} if offsets is None else {"offsets": offsets[part]}
                self.trainer.learn(rows[:length], items[part], payoffs[part], positions[part], **known)
                self.catch_up()
                rows, done = rows[length:], done + length

    def install(self, refit: Refit) -> None:
        self.trainer.install(refit)
        if refit.moved is not None:
            self._estimate_values()
            for listener in self.ledger.listeners:
                listener.renumbered(refit.moved)

    def opened(self, decision: OpenDecision) -> None:
        if decision.user is not None and self.model.settings.objective != "clicks":
            self.model.conversions.count_shown(self.model.catalog.find_all(decision.items))

    def clicked(self, before: Click | None, after: Click) -> None:
        self.model.conversions.count_click(before, after, self.model.catalog)
        if self.model.conversions.until_estimate <= 0 and not self.model.settings.paused:
            self._estimate_values()

    def _attribute(self, batch: Observations, leaves: Ints, learned: Flags) -> None:
        accounts = {user: self.model.behaviour.account(user) for user in set(batch.user) if user is not None}
        watched = {user for user, account in accounts.items() if self.ledger.is_about(account)}
        for row in learned.nonzero()[0].tolist() if watched else ():
            if (user := batch.user[row]) in watched:
                item, value = self.model.catalog.ids[leaves[row]], batch.value[row] or 0.0
                self.ledger.attribute(accounts[user], item, batch.kind[row], batch.time[row], value)

    def _stranger_offsets(self, items: Ints) -> Doubles | None:
        """What behaviour adds for a stranger. If the policy learned it too, popularity would count twice."""
        model = self.model
        if not model.is_personal(NO_ITEMS) or model.settings.has_ratings:
            return None
        affinities = affinities_of(model.behaviour.suggest(None, NO_ITEMS, math.inf, EVERYTHING))
        weight = model.placements[DEFAULT_PLACEMENT].weights[AFFINITY]
        return np.asarray(weight * affinities.of(items))

    def _estimate_values(self) -> None:
        if (objective := self.model.settings.objective) != "clicks":
            self.model.conversions.estimate(self.model.catalog, objective, self.latest)

    def _checked_context(self, event: events.Decided) -> Flat:
        items = event.items = as_ids(event.items)
        if not isinstance(event.id, str) or not math.isfinite(as_float(event.time)):
            raise BandwoodError("a decision needs text for its id and a number of seconds for its time")
        if len(set(items)) < len(items):
            raise BandwoodError(f"decision {brief(event.id)} lists an item twice; list each once")
        if (terms := event.terms) and not len(items) == len(terms.affinities) == len(terms.policy or items):
            raise BandwoodError(f"decision {brief(event.id)} needs terms for each item, or none")
        return self.model.encoder.flatten(event.request.context, any_length=True)

    def _of_products(self, event: events.Feedback) -> events.Feedback:
        """The same feedback, with each variant's SKU replaced by its product."""
        if isinstance(event, events.Rewarded):
            return msgspec.structs.replace(event, item=self.model.product(as_id(event.item)))
        if isinstance(event, events.Finished) and event.rewards and isinstance(event.rewards, dict):
            rewards = {self.model.product(as_id(item)): value for item, value in event.rewards.items()}
            return msgspec.structs.replace(event, rewards=rewards)
        return event

    def _merge(self, old: str, new: str) -> None:
        behaviour = self.model.behaviour
        before = behaviour.account(old)
        behaviour.merge(old, new)
        if (after := behaviour.account(old)) != before:
            self.ledger.merge(before, after)

    def _forget(self, user: str) -> None:
        self.catch_up()  # the backlog may name the user
        self.ledger.forget(self.model.behaviour.account(user))
        # A click log's column of users became a field of the context.
        if fields := list(filter(names_people, self.model.encoder.fields)):
            self.model.encoder = deepcopy(self.model.encoder)  # a thread may be reading the original
            self.model.encoder.forget_labels(fields, self.model.behaviour.aliases(user))
        self.model.behaviour.forget_user(user)

    def _edit(self, event: events.CatalogEdit) -> Ints:
        catalog = self.model.catalog
        match event:
            case events.ItemsAdded():
                return catalog.add(event.items, now=event.time)
            case events.ItemsSynced():
                return catalog.sync(event.items, force=event.force, now=event.time)
            case events.ItemsRemoved():
                return catalog.remove(_checked_ids(event))
        return catalog.set_available(_checked_ids(event), bool(event.available))


def _checked_ids(event: events.ItemsRemoved | events.AvailabilitySet) -> list[str]:
    if isinstance(event, events.AvailabilitySet) and event.available not in (True, False):
        raise BandwoodError(f"available is {brief(event.available)}; give True or False")
    return as_ids(event.ids)
