"""A finished decision in the policy's terms."""

import math

import msgspec
import numpy as np

from bandwood.arrays import Floats, Records
from bandwood.behaviour.users import key_of
from bandwood.policies.adaptive.model.placements import SHOWING
from bandwood.recommender.events import Terms
from bandwood.recommender.model import Model, with_placement
from bandwood.recommender.open_decisions import OpenDecision
from bandwood.recommender.request import DEFAULT_PLACEMENT

_unpack = msgspec.msgpack.Decoder().decode


class Lesson(msgspec.Struct, gc=False):
    """The lists have an entry for each item that counts."""

    context: Floats
    items: list[int]
    payoffs: list[float]
    slots: list[int]
    user: int  # a hash, or 0
    placement: str | None  # None where the policy alone decided
    terms: Terms | None


def lesson_of(decision: OpenDecision, model: Model) -> Lesson | None:
    """The encoder learns its context. None if no item counts."""
    settings, leaf, rewards = model.settings, model.catalog.leaf, decision.rewards
    (low, high), keep_all = settings.reward_range, not settings.has_ratings
    slots = [
        slot
        for slot, item in enumerate(decision.items)
        if item in leaf and (keep_all or rewards[slot] is not None)
    ]
    if not slots:
        return None
    is_placed = decision.terms is not None or decision.placement != DEFAULT_PLACEMENT
    return Lesson(
        model.encoder.learn_one(with_placement(_unpack(decision.context), decision.placement)),
        [leaf[decision.items[slot]] for slot in slots],
        [0.0 if (reward := rewards[slot]) is None else (reward - low) / (high - low) for slot in slots],
        slots,
        0 if decision.user is None else key_of(decision.user),
        decision.placement if is_placed and model.adaptive else None,
        decision.terms if keep_all else None,
    )


def showings(lessons: list[Lesson], placements: list[str]) -> Records:
    rows, found = {name: row for row, name in enumerate(placements)}, []
    for lesson in lessons:
        terms, row = lesson.terms, rows.get(lesson.placement or "", 0)
        length = len(lesson.slots) if lesson.placement else 0
        for slot in lesson.slots:
            affinity = terms.affinities[slot] if terms else math.nan
            chosen = terms.policy[slot] if terms and terms.policy else math.nan
            found.append((length, row, slot, affinity, chosen, 0.0))
            length = 0
    return np.array(found, SHOWING)
