"""The part of a recommender that applies events. It never reads the clock or the random stream."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import msgspec

from bandwood.arrays import Ints
from bandwood.context.encoder import Flat
from bandwood.errors import BandwoodError, ItemNotShown, UnknownDecision, brief
from bandwood.recommender import events
from bandwood.recommender.decisions import Decisions, OpenDecision
from bandwood.recommender.events import Event
from bandwood.recommender.inputs import as_float, as_id, as_ids, as_reward
from bandwood.recommender.learning import Trainer
from bandwood.recommender.settings import Settings


class Applier(Trainer):
    decisions: Decisions
    _has_finished = False  # in this process
    _stop = False  # the last event has made a refit due

    def check(self, event: Event) -> None:
        """Raise what `apply` would, and change nothing."""
        with self._lock:
            match event:
                case events.Decided():
                    self._checked_decision(event)
                case events.Rewarded():
                    self._with_rewards(event.decision, [(event.item, event.value)])
                case events.Finished():
                    self._with_rewards(event.decision, _pairs(event.rewards))
                case events.Discarded():
                    self.decisions.find(event.decision)
                case events.ItemsAdded() | events.ItemsSynced():
                    self.catalog.check(event.items, whole=isinstance(event, events.ItemsSynced))
                case events.ItemsRemoved() | events.AvailabilitySet():
                    _checked_ids(event)
                case _:
                    self._changed_settings(event)

    def apply(self, event: Event, *, refit: bool = True) -> str:
        """Make one change and return its status. With `refit=False` the caller looks after `refit_due`."""
        with self._lock:
            status = self._apply(event)
            self._learn_gathered()
            if refit and self._stop:
                self._refit_if_due()
            return status

    def apply_many(self, events: Iterable[Event], *, refit: bool = False) -> list[str]:
        """The same as `apply` for each, but quicker, and with a status in place of an error.

        That is "unknown" for a decision that is not remembered, and otherwise "refused". With `refit=False`
        it stops as soon as a refit is due, so the result may be shorter than `events`.
        """
        statuses: list[str] = []
        with self._lock:
            self._stop = self.refit_due
            try:
                for event in events:
                    if self._stop and not self._ready(refit):
                        break
                    statuses.append(self._status(event))
            finally:
                self._learn_gathered()
            if self._stop:
                self._ready(refit)
        return statuses

    def overdue(self, now: float, *, limit: int | None = None) -> list[str]:
        """The decisions to finish, oldest first: those whose wait is over, and any past `max_pending`."""
        with self._lock:
            excess = len(self.decisions.open) - self.settings.max_pending
            return self.decisions.oldest(until=now - self.settings.wait, at_least=excess, at_most=limit)

    def postpone(self, seconds: float) -> None:
        """Give every open decision this much longer, to make up for time spent stopped."""
        with self._lock:
            self.decisions.postpone(max(seconds, 0.0))

    def _finish_all(self, decisions: list[str]) -> int:
        return len(self.apply_many(map(events.Finished, decisions), refit=True))

    def _ready(self, refit: bool) -> bool:
        self._learn_gathered()
        if refit:
            self._refit_if_due()
        return refit or not self.refit_due

    def _status(self, event: Event) -> str:
        try:
            return self._apply(event)
        except UnknownDecision:
            return "unknown"
        except BandwoodError:
            return "refused"

    def _apply(self, event: Event) -> str:
        self._stop = False
        match event:
            case events.Finished():
                return self._finish(event)
            case events.Decided():
                flat, items = self._checked_decision(event)
                if self.decisions.knows(event.id):
                    return "duplicate"
                self._open(event.id, float(event.time), flat, items)
                return "opened"
            case events.Rewarded():
                return self._reward(event)
            case events.Discarded():
                if self.decisions.find(event.decision) is None:
                    return "late"
                self.decisions.close(event.decision)
                return "discarded"
            case (
                events.ItemsAdded() | events.ItemsSynced() | events.ItemsRemoved() | events.AvailabilitySet()
            ):
                self._learn_gathered()
                self._follow(self._edit(event))
            case _:
                self.settings = self._changed_settings(event)
        return "applied"

    def _checked_decision(self, event: events.Decided) -> tuple[Flat, list[str]]:
        items = as_ids(event.items)
        if not isinstance(event.id, str) or not math.isfinite(as_float(event.time)):
            raise BandwoodError("a decision needs text for its id and a number of seconds for its time")
        if len(set(items)) < len(items):
            raise BandwoodError(f"decision {brief(event.id)} lists an item twice; list each once")
        return self.encoder.flatten(event.context, any_length=True), items

    def _open(self, decision: str, time: float, flat: Flat, items: list[str]) -> None:
        context = msgspec.msgpack.encode(flat)
        self.decisions.open[decision] = OpenDecision(time, context, tuple(items), (None,) * len(items))

    def _reward(self, event: events.Rewarded) -> str:
        rewarded = self._with_rewards(event.decision, [(event.item, event.value)])
        if rewarded is None:
            return "late"
        if rewarded == self.decisions.open[event.decision]:
            return "duplicate"
        self.decisions.open[event.decision] = rewarded
        return "recorded"

    def _finish(self, event: events.Finished) -> str:
        rewarded = self._with_rewards(event.decision, _pairs(event.rewards))
        if rewarded is None:
            return "late"
        self.decisions.close(event.decision)
        self._stop, self._has_finished = self._gather(rewarded), True
        return "learned"

    def _with_rewards(self, decision: str, pairs: list[tuple[Any, Any]]) -> OpenDecision | None:
        """A copy of the decision with the highest reward so far for each item, or None if it has closed."""
        found = self.decisions.find(decision)
        given = [(as_id(item), as_reward(value, self.settings.reward_range)) for item, value in pairs]
        if found is None or not given:
            return found
        rewards = list(found.rewards)
        for item, value in given:
            if item not in found.items:
                raise ItemNotShown(
                    f"item {brief(item)} was not shown in decision {brief(decision)}; name one of its items"
                )
            slot = found.items.index(item)
            rewards[slot] = value if (before := rewards[slot]) is None else max(before, value)
        return OpenDecision(found.time, found.context, found.items, tuple(rewards))

    def _edit(
        self, event: events.ItemsAdded | events.ItemsSynced | events.ItemsRemoved | events.AvailabilitySet
    ) -> Ints:
        match event:
            case events.ItemsAdded():
                return self.catalog.add(event.items)
            case events.ItemsSynced():
                return self.catalog.sync(event.items)
            case events.ItemsRemoved():
                return self.catalog.remove(_checked_ids(event))
        return self.catalog.set_available(_checked_ids(event), bool(event.available))

    def _follow(self, changed: Ints) -> None:
        self.learner.follow(self.catalog.tree, changed)
        self._locate()
        self._version += 1
        self._stop = self.refit_due

    def _locate(self) -> None:
        """A policy whose settings name items is told their leaves."""
        if hasattr(self.learner, "locate"):
            self.learner.locate(self.catalog.leaf)

    def _changed_settings(self, event: events.SettingsChanged) -> Settings:
        if not isinstance(event, events.SettingsChanged):
            raise BandwoodError(f"{brief(event)} is not an event; use one from bandwood.recommender.events")
        changes = {
            name: value for name, value in msgspec.structs.asdict(event).items() if value is not msgspec.UNSET
        }
        return replace(self.settings, **changes)


def _pairs(rewards: Any) -> list[tuple[Any, Any]]:
    if rewards is None:
        return []
    if type(rewards) is not dict and not isinstance(rewards, Mapping):
        raise BandwoodError(f"rewards is {brief(rewards)}; give a dict of items and their rewards")
    return list(rewards.items())


def _checked_ids(event: events.ItemsRemoved | events.AvailabilitySet) -> list[str]:
    if isinstance(event, events.AvailabilitySet) and event.available not in (True, False):
        raise BandwoodError(f"available is {brief(event.available)}; give True or False")
    return as_ids(event.ids)
