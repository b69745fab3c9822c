"""Trying a request: what there is to choose from, and the picks with their reasons."""

import time
from collections.abc import Iterable
from itertools import islice

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple

from bandwood.catalog.tree import NO_NODE
from bandwood.errors import brief
from bandwood.recommender import Recommender
from bandwood.recommender.model import PLACEMENT_FIELD
from bandwood.recommender.request import DEFAULT_PLACEMENT, Request
from bandwood.service.dashboard.figures import Item, described
from bandwood.service.state import Replica
from bandwood.service.totals.tally import OTHER

MOST_CHOICES = 24
MOST_OFFERED = 12


class ContextField(Struct):
    name: str
    labels: list[str]


class KnownValues(Struct):
    """The users are some of those with an open decision."""

    placements: list[str]
    users: list[str]
    fields: list[ContextField]


class ExplainedItem(Item):
    """`parts` add up to `score`."""

    probability: float
    score: float
    path: list[str]
    parts: dict[str, float]
    reasons: list[str]


class Reasons(Struct):
    """A list as the model would draw it now, and what in the request it has not seen before."""

    items: list[ExplainedItem]
    unseen: list[str]


def choices(replica: Replica) -> KnownValues:
    recommender = replica.recommender
    users = {decision.user for decision in islice(recommender.ledger.open, 10 * MOST_CHOICES)}
    fields = [ContextField(name, sorted(labels)) for name, labels in _labels(recommender).items()]
    return KnownValues(
        placements=sorted(replica.tally.placements.keys() - {OTHER}),
        users=sorted(filter(None, users))[:MOST_CHOICES],
        fields=fields[:MOST_CHOICES],
    )


def reasons(recommender: Recommender, request: Request) -> Reasons:
    """Even for a user who is in the holdout, this is the model's list."""
    ranker, now = recommender.ranker, time.time()
    row = ranker.encode([recommender.encoder.flatten(request.context)], request.placement)
    # The model's own random stream must stay as it is on every replica.
    ids, probabilities, *_ = ranker.choose(request, row, now, np.random.default_rng()).row(0)
    chances, picks = dict(zip(ids, probabilities, strict=True)), []
    for item in described(recommender, [each for each in ids if each in recommender.catalog.leaf]):
        why = ranker.explain(request, row, now, item.id)
        explained = chances[item.id], why.score, why.path, why.parts, why.reasons
        picks.append(ExplainedItem(*astuple(item) + explained))
    return Reasons(picks, [*_unseen_context(recommender, request), *_unseen_names(recommender, request)])


def _labels(recommender: Recommender) -> dict[str, list[str]]:
    """By field of the context."""
    known = recommender.encoder.known()
    return {name: labels for name, (_, labels) in known.items() if name != PLACEMENT_FIELD}


def _unseen_context(recommender: Recommender, request: Request) -> Iterable[str]:
    known = _labels(recommender)
    for field, value in recommender.encoder.unseen(request.context)[:MOST_OFFERED]:
        if value is None:
            yield _remark(f"the field {brief(field)}", known)
        else:
            yield _remark(f"{brief(value)} as {brief(field)}", known.get(field, ()))


def _unseen_names(recommender: Recommender, request: Request) -> Iterable[str]:
    placements = recommender.encoder.known().get(PLACEMENT_FIELD, (None, []))[1]
    if request.placement not in (DEFAULT_PLACEMENT, *placements, *recommender.model.placements):
        yield _remark(f"the placement {brief(request.placement)}", placements)
    if request.user is not None and not len(recommender.behaviour.seen(request.user, None)):
        yield f"The user {brief(request.user)} has no history, and is treated as a newcomer."
    for item in request.given[:MOST_OFFERED]:
        if recommender.catalog.find(item) == NO_NODE:
            yield f"The item {brief(item)} is not in the catalog, and was passed over."


def _remark(what: str, known: Iterable[str]) -> str:
    offered = ", ".join(map(brief, sorted(known)[:MOST_OFFERED]))
    return f"The model has not learned {what}, so it changes nothing here." + (
        offered and f" It knows {offered}."
    )
