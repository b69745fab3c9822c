"""Routes that ask the model what it would do and why. They open no decision and change nothing."""

from typing import Any

import numpy as np
from litestar.params import JSONBody

from bandwood.errors import BandwoodError
from bandwood.recommender import Recommender
from bandwood.results import Explanation
from bandwood.service.dashboard import reasons
from bandwood.service.http import messages
from bandwood.service.http.bodies import MEGABYTE
from bandwood.service.http.routing import Call, route

CHOOSE_LIMIT = 32 * MEGABYTE
MOST_SLOTS_CHOSEN = 1_000_000


@route("POST", "/v1/explain")
async def explain(request: Call, data: JSONBody[messages.Explain]) -> reasons.Reasons:
    """Choose items and say why."""
    asked = data.request(data.k)
    return await request.read(lambda recommender: reasons.reasons(recommender, asked))


@route("POST", "/v1/explain/item", errors=(404,))
async def explain_item(request: Call, data: JSONBody[messages.AboutItem]) -> Explanation:
    """One item's clusters, the parts of its score, and its reasons in words."""
    options: Any = data.options() | {"user": data.user}
    return await request.read(lambda recommender: recommender.explain(data.context, data.item, **options))


@route("POST", "/v1/probability")
async def probability(request: Call, data: JSONBody[messages.AboutSlot]) -> messages.Probability:
    """The chance that an item fills the next slot."""
    options: Any = data.options() | {"user": data.user, "after": data.after}
    found = await request.read(
        lambda recommender: recommender.probability(data.context, data.item, **options)
    )
    return messages.Probability(found)


@route("POST", "/v1/choose", limit=CHOOSE_LIMIT)
async def choose(request: Call, data: JSONBody[messages.Choose]) -> messages.Lists:
    """Many lists at once, as for a newsletter."""
    count = len(data.contexts or (data.user if isinstance(data.user, list) else ()))
    if count * data.k > MOST_SLOTS_CHOSEN:
        raise BandwoodError(
            f"These lists have over {MOST_SLOTS_CHOSEN:,} slots in all; ask for fewer at once."
        )
    options: Any = data.options() | {"user": data.user}

    def lists(recommender: Recommender) -> messages.Lists:
        # The model's own random stream must stay as it is on every replica.
        found = recommender.choose_many(data.contexts, data.k, rng=np.random.default_rng(), **options)
        return messages.Lists(found.items.tolist(), found.probabilities.tolist(), found.scores.tolist())

    return await request.read(lists, slow=True)


ROUTES = (explain, explain_item, probability, choose)
