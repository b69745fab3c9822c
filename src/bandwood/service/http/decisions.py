"""Routes that choose items and take feedback."""

from typing import Any

import msgspec
from litestar.params import JSONBody

from bandwood.recommender.events import Decided
from bandwood.recommender.request import Request
from bandwood.service.http import messages
from bandwood.service.http.access import Role
from bandwood.service.http.disclosure import check_disclosure
from bandwood.service.http.messages import Outcome, Pick, Recommendation, StoredDecision
from bandwood.service.http.routing import Call, route


@route("POST", "/v1/recommend", Role.CLIENT, errors=(409,))
async def recommend(request: Call, data: JSONBody[messages.Recommend]) -> Recommendation:
    """Choose items and open a decision. A repeated id gets the stored answer."""
    asked, fields = data.request(data.k), data.fields
    if request.role < Role.ADMIN and (fields or asked.filter.where or asked.boost):
        check_disclosure(
            request.recommender.catalog, request.service.settings.client_fields, asked, fields or ()
        )
    if fields:
        request.recommender.catalog.check_fields(fields)
    decided = await request.service.recommend(asked, data.id)
    picks = _picks(decided)
    if fields is not None:
        for pick, row in zip(picks, request.recommender.catalog.display(decided.items, fields), strict=True):
            pick.fields = row
    return Recommendation(decided.id, picks, decided.held_out)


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
    decided = decision.decided
    return StoredDecision(
        id=decided.id,
        status=decision.state,
        time=decided.time,
        request=_as_sent(decided.request),
        items=_picks(decided),
        rewards=decision.rewards,
        holdout=decided.held_out,
        log_position=decided.position,
    )


def _as_sent(request: Request) -> dict[str, Any]:
    sent: dict[str, Any] = msgspec.to_builtins(request)
    sent |= sent.pop("filter", {})
    if len(sent.get("category", ())) == 1:
        [sent["category"]] = sent["category"]
    return sent


def _picks(decided: Decided) -> list[Pick]:
    return list(map(Pick, decided.items, decided.probabilities, decided.scores))
