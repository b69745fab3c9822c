"""Routes that choose items and take feedback."""

import msgspec
from litestar.params import JSONBody

from bandwood.recommender.events import Decided
from bandwood.service.dashboard import views
from bandwood.service.http import messages
from bandwood.service.http.access import Role
from bandwood.service.http.messages import Outcome, Pick, Recommendation, StoredDecision
from bandwood.service.http.routing import Call, route


@route("POST", "/v1/recommend", Role.CLIENT, errors=(409,))
async def recommend(request: Call, data: JSONBody[messages.Recommend]) -> Recommendation:
    """Choose items and open a decision. A repeated id gets the stored answer."""
    served = await request.service.recommend(data.request(data.fallback), data.id)
    return Recommendation(served.id, _picks(served), served.held_out)


@route("POST", "/v1/reward", Role.CLIENT, errors=(404,))
async def reward(request: Call, data: JSONBody[messages.Reward]) -> Outcome:
    """Record a click or other payoff for an item of a decision."""
    return Outcome(await request.service.reward(data.decision, str(data.item), data.value))


@route("POST", "/v1/finish", Role.CLIENT, errors=(404,))
async def finish(request: Call, data: JSONBody[messages.Finish]) -> Outcome:
    """Learn a decision now, without waiting for further rewards."""
    return Outcome(await request.service.finish(data.decision, data.rewards or {}))


@route("POST", "/v1/discard", Role.CLIENT, errors=(404,))
async def discard(request: Call, data: JSONBody[messages.Discard]) -> Outcome:
    """Learn nothing from a decision."""
    return Outcome(await request.service.discard(data.decision))


@route("GET", "/v1/decisions/{id:path}", errors=(404,))
async def stored_decision(request: Call) -> StoredDecision:
    """A decision, its rewards, and whether it is open, learned or discarded."""
    decision = await request.service.decision(request.id_in_path)
    served = decision.decided
    return StoredDecision(
        *(served.id, decision.state, served.time, msgspec.to_builtins(served.request), _picks(served)),
        *(decision.rewards, served.held_out, served.position),
    )


def _picks(served: Decided) -> list[Pick]:
    return list(map(Pick, served.items, served.probabilities, served.scores))


@route("POST", "/v1/explain")
async def explain(request: Call, data: JSONBody[messages.Explain]) -> views.Reasons:
    """Choose items and say why, without opening a decision."""
    async with request.service.shared.whole:
        return views.reasons(request.service.replica.recommender, data.request())


ROUTES = (recommend, reward, finish, discard, stored_decision, explain)
