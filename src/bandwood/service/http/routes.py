"""The routes."""

import asyncio
import tempfile
from pathlib import Path
from typing import Any

import msgspec

from bandwood.catalog.tree import ROOT
from bandwood.errors import BandwoodError
from bandwood.recommender import events
from bandwood.service import dashboard
from bandwood.service.dashboard import views
from bandwood.service.http import messages, openapi
from bandwood.service.http.access import Refused, Role
from bandwood.service.http.app import MEGABYTE, Response, Route
from bandwood.service.http.messages import CatalogSize, Health, Outcome, Pick, Recommendation, StoredDecision
from bandwood.service.records import Served
from bandwood.service.service import Service
from bandwood.service.tally import STEPS
from bandwood.storage import model_file
from bandwood.tables import read_table

CATALOG_LIMIT = 256 * MEGABYTE
# A replica that is further behind than this many seconds should get no traffic.
READY_LAG = 30.0


async def recommend(service: Service, body: messages.Recommend) -> Recommendation:
    """Choose items and open a decision. A repeated id gets the stored answer."""
    served = await service.recommend(body.request(body.fallback), body.id)
    return Recommendation(served.decision, _picks(served), served.held_out)


async def reward(service: Service, body: messages.Reward) -> Outcome:
    """Record a click or other payoff for an item of a decision."""
    return Outcome(await service.reward(body.decision, str(body.item), body.value))


async def finish(service: Service, body: messages.Finish) -> Outcome:
    """Learn a decision now, without waiting for further rewards."""
    return Outcome(await service.finish(body.decision, body.rewards or {}))


async def discard(service: Service, body: messages.Discard) -> Outcome:
    """Learn nothing from a decision."""
    return Outcome(await service.discard(body.decision))


async def stored_decision(service: Service, decision_id: str) -> StoredDecision:
    """A decision, its rewards, and whether it is open, learned or discarded."""
    decision = await service.decision(decision_id)
    served = decision.served
    return StoredDecision(
        *(served.decision, decision.state, served.time, served.request, _picks(served)),
        *(decision.rewards, served.held_out, served.seen),
    )


def _picks(served: Served) -> list[Pick]:
    return list(map(Pick, served.items, served.probabilities, served.scores))


async def add_items(service: Service, body: messages.Items | bytes) -> CatalogSize:
    """Add items, or update those whose ids are known."""
    return await _change(service, events.ItemsAdded(await _rows(body)))


async def sync_items(service: Service, body: messages.Items | bytes) -> CatalogSize:
    """Make the catalog these items and no others."""
    return await _change(service, events.ItemsSynced(await _rows(body)))


async def remove_items(service: Service, body: messages.Removal) -> CatalogSize:
    """Remove items. Unknown ids are passed over."""
    return await _change(service, events.ItemsRemoved(messages.ids(body.ids)))


async def set_available(service: Service, body: messages.Availability) -> CatalogSize:
    """Stop or resume recommending items. Unknown ids are passed over."""
    return await _change(service, events.AvailabilitySet(messages.ids(body.ids), body.available))


async def _rows(body: messages.Items | bytes) -> list[Any]:
    if not isinstance(body, messages.Items):
        return await asyncio.to_thread(_read_csv, body)
    await asyncio.to_thread(messages.check_nesting, body.items)
    return body.items


def _read_csv(data: bytes) -> list[dict[str, Any]]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "items.csv")
        path.write_bytes(data)
        try:
            return read_table(path).to_dicts()
        except BandwoodError as error:
            raise BandwoodError(str(error).replace(str(path), "The body")) from None


async def _change(service: Service, event: events.Event) -> CatalogSize:
    await service.change(event)
    catalog = service.replica.recommender.catalog
    return CatalogSize(len(catalog), int(catalog.tree.size[ROOT]))


async def explain(service: Service, body: messages.Explain) -> views.Reasons:
    """Choose items and say why, without opening a decision."""
    async with service.shared.whole:
        return views.reasons(service.replica.recommender, body.request())


async def model(service: Service) -> Response:
    """The model as a file for `Recommender.load`. The header `bandwood-log-position` says how far it goes."""
    async with service.shared.still:
        position, state = service.replica.position, await asyncio.to_thread(service.replica.model_state)
    return Response(
        await asyncio.to_thread(model_file.to_bytes, state), ((b"bandwood-log-position", b"%d" % position),)
    )


async def summary(service: Service, seconds: str) -> views.Summary:
    """The dashboard's totals, with a timeline in steps of 5, 60, 900 or 43200 seconds."""
    if seconds not in map(str, STEPS):
        raise Refused(404, f"There is no such timeline; use one of {STEPS}.")
    return views.summary(service, int(seconds))


async def tree(service: Service, node: str) -> views.Branch:
    """The traffic and payoff of a cluster's children. The root is 0."""
    if not (node.isdecimal() and len(node) < 12):
        raise Refused(404, "There is no such cluster; start from 0.")
    async with service.shared.still:
        return await asyncio.to_thread(views.branch, service.replica, int(node))


async def page(_: Service) -> Response:
    """The dashboard."""
    html, policy = dashboard.page()
    return Response(html.encode(), ((b"content-security-policy", policy.encode()),))


async def alive(service: Service) -> Health:
    """The process is answering."""
    return Health(service.replica.position, service.follower.lag)


async def ready(service: Service) -> Health:
    """The replica is compiled and caught up, and its store works."""
    if service.committer.failure:
        raise Refused(503, "The store cannot be used just now.")
    if service.follower.lag > READY_LAG:
        raise Refused(503, f"This replica is {service.follower.lag:.0f} seconds behind the log.")
    return await alive(service)


async def metrics(service: Service) -> Response:
    """Prometheus metrics."""
    return Response(service.metrics.text())


async def openapi_document(service: Service) -> Response:
    """This document."""
    return Response(msgspec.json.encode(openapi.document(ROUTES, keyed=service.settings.keys is not None)))


_WHOLE_CATALOG: dict[str, Any] = {"answer": CatalogSize, "limit": CATALOG_LIMIT}
ROUTES = (
    Route("POST", "/v1/recommend", Role.CLIENT, recommend, messages.Recommend, Recommendation, (409,)),
    Route("POST", "/v1/reward", Role.CLIENT, reward, messages.Reward, Outcome, (404,)),
    Route("POST", "/v1/finish", Role.CLIENT, finish, messages.Finish, Outcome, (404,)),
    Route("POST", "/v1/discard", Role.CLIENT, discard, messages.Discard, Outcome, (404,)),
    Route("GET", "/v1/decisions/{id}", Role.ADMIN, stored_decision, None, StoredDecision, (404,)),
    Route("POST", "/v1/items", Role.ADMIN, add_items, messages.Items, takes_csv=True, **_WHOLE_CATALOG),
    Route("PUT", "/v1/items", Role.ADMIN, sync_items, messages.Items, takes_csv=True, **_WHOLE_CATALOG),
    Route("POST", "/v1/items/remove", Role.ADMIN, remove_items, messages.Removal, **_WHOLE_CATALOG),
    Route(
        "POST", "/v1/items/availability", Role.ADMIN, set_available, messages.Availability, **_WHOLE_CATALOG
    ),
    Route("POST", "/v1/explain", Role.ADMIN, explain, messages.Explain, views.Reasons),
    Route("GET", "/v1/model", Role.ADMIN, model, None, "application/octet-stream"),
    Route("GET", "/v1/summary/{id}", Role.ADMIN, summary, None, views.Summary, (404,)),
    Route("GET", "/v1/tree/{id}", Role.ADMIN, tree, None, views.Branch, (404,)),
    Route("GET", "/", Role.ADMIN, page, None, "text/html; charset=utf-8"),
    Route("GET", "/healthz", Role.ANYONE, alive, None, Health),
    Route("GET", "/readyz", Role.ANYONE, ready, None, Health),
    Route("GET", "/metrics", Role.CLIENT, metrics, None, "text/plain; version=0.0.4; charset=utf-8"),
    Route("GET", "/openapi.json", Role.ANYONE, openapi_document),
)
