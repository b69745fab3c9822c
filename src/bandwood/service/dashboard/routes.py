"""The dashboard's page, and the routes that give it its figures."""

import asyncio

from litestar import MediaType, Response
from litestar.params import FromPath

from bandwood.service import dashboard
from bandwood.service.dashboard import views
from bandwood.service.http.access import Refused
from bandwood.service.http.routing import Call, route
from bandwood.service.tally import STEPS


@route("GET", "/", media_type=MediaType.HTML)
async def page() -> Response[str]:
    """The dashboard."""
    html, policy = dashboard.page()
    return Response(html, headers={"content-security-policy": policy})


@route("GET", "/v1/summary/{seconds:str}", errors=(404,))
async def summary(request: Call, seconds: FromPath[str]) -> views.Summary:
    """The dashboard's totals, with a timeline in steps of 5, 60, 900 or 43200 seconds."""
    if seconds not in map(str, STEPS):
        raise Refused(404, f"There is no such timeline; use one of {STEPS}.")
    return views.summary(request.service, int(seconds))


@route("GET", "/v1/tree/{node:str}", errors=(404,))
async def tree(request: Call, node: FromPath[str]) -> views.Branch:
    """The traffic and payoff of a cluster's children. The root is 0."""
    if not (node.isdecimal() and len(node) < 12):
        raise Refused(404, "There is no such cluster; start from 0.")
    async with request.service.shared.still:
        return await asyncio.to_thread(views.branch, request.service.replica, int(node))


ROUTES = (page, summary, tree)
