"""Routes that ask the model what it would do and why. They open no decision and change nothing."""

import time

import numpy as np
from litestar.params import JSONBody

from bandwood.arrays import Floats
from bandwood.errors import BandwoodError
from bandwood.recommender import batches
from bandwood.recommender.inputs import as_id, as_ids
from bandwood.recommender.ranker import Ranker
from bandwood.recommender.request import MAX_SLOTS, Request
from bandwood.results import Explanation, Recommendations
from bandwood.service import pacing
from bandwood.service.dashboard import reasons
from bandwood.service.http import messages
from bandwood.service.http.bodies import MEGABYTE
from bandwood.service.http.routing import Call, route

CHOOSE_LIMIT = 32 * MEGABYTE
MOST_SLOTS_CHOSEN = 1_000_000
SLOTS_AT_ONCE = 500  # users' events wait for one such part


@route("POST", "/v1/explain")
async def explain(request: Call, data: JSONBody[messages.Explain]) -> reasons.Reasons:
    """Choose items and say why."""
    asked = data.request(data.k)
    return await request.service.shared.read(lambda: reasons.reasons(request.recommender, asked))


@route("POST", "/v1/explain/item", errors=(404,))
async def explain_item(request: Call, data: JSONBody[messages.AboutItem]) -> Explanation:
    """One item's clusters, the parts of its score, and its reasons in words."""
    ranker, item = _ranker(request), as_id(data.item)
    return await request.service.shared.read(
        lambda: ranker.explain(*_encoded(ranker, data), time.time(), item)
    )


@route("POST", "/v1/probability")
async def probability(request: Call, data: JSONBody[messages.AboutSlot]) -> messages.Probability:
    """The chance that an item fills the next slot."""
    ranker, item, after = _ranker(request), as_id(data.item), as_ids(data.after)
    return await request.service.shared.read(
        lambda: messages.Probability(ranker.probability(*_encoded(ranker, data), time.time(), item, after))
    )


@route("POST", "/v1/choose", limit=CHOOSE_LIMIT)
async def choose(request: Call, data: JSONBody[messages.Choose]) -> messages.ListBatch:
    """Many lists at once, as for a newsletter."""
    users, contexts = data.user if isinstance(data.user, list) else None, data.contexts
    if users is not None:
        contexts = [None] * len(users) if contexts is None else contexts
        batches.check_one_each(users, contexts)
    if len(contexts or ()) * data.k > MOST_SLOTS_CHOSEN:
        raise BandwoodError(f"These lists have over {MOST_SLOTS_CHOSEN:,} slots in all; ask for fewer.")
    # All at once, so that an error names its row.
    await pacing.in_background(request.recommender.model.encoder.check, contexts)
    assert contexts is not None  # the check refuses that
    parts, step, rng = [], max(SLOTS_AT_ONCE // max(data.k, 10), 1), np.random.default_rng()

    def choose_part(rows: slice) -> Recommendations:
        options = data.options() | {"user": data.user if users is None else users[rows]}
        return batches.choose_many(_ranker(request), contexts[rows], data.k, options, time.time(), rng)

    for start in range(0, max(len(contexts), 1), step):
        parts.append(await request.service.shared.read(choose_part, slice(start, start + step)))
    return await pacing.in_background(_list_batch, parts)


def _list_batch(parts: list[Recommendations]) -> messages.ListBatch:
    found = batches.stacked(parts)
    columns = found.items, found.probabilities, found.scores
    return messages.ListBatch(*([row.tolist() for row in column] for column in columns))


def _ranker(call: Call) -> Ranker:
    """With this replica's holdout, and one thread so that pages keep the other cores."""
    return Ranker(call.recommender.model, threads=1, holdout=call.service.settings.holdout)


def _encoded(ranker: Ranker, query: messages.Query) -> tuple[Request, Floats]:
    asked = query.request(MAX_SLOTS)
    return asked, ranker.encode([ranker.model.encoder.flatten(asked.context)], asked.placement)
