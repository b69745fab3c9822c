"""The dashboard's page, and the routes that give it its figures."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeVar

from litestar import MediaType, Response
from litestar.params import FromPath, FromQuery, PathParameter

from bandwood.report.page import render
from bandwood.service.dashboard import browsing, reasons
from bandwood.service.dashboard import summary as overview
from bandwood.service.http.access import Refused, Role
from bandwood.service.http.routing import Call, route
from bandwood.service.totals.timeline import STEPS_KEPT

T = TypeVar("T")
Seconds = Annotated[int, PathParameter(ge=1, lt=10**11)]
Node = Annotated[int, PathParameter(ge=0, lt=2**31)]

FOLDER = Path(__file__).parent
MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css"}
STATIC_FILES = {
    path.relative_to(FOLDER / "static").as_posix(): path
    for path in FOLDER.glob("static/**/*")
    if path.suffix in MEDIA_TYPES
}
# The page may run only its own scripts and call only its server. It shows images only when asked to.
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src data: https: http:; "
    "connect-src 'self'; frame-ancestors 'none'; base-uri 'none'; form-action 'none'"
)


@route("GET", "/", media_type=MediaType.HTML)
async def page() -> Response[str]:
    """The dashboard."""
    return Response(
        render(FOLDER / "dashboard.html", title="bandwood"), headers={"content-security-policy": POLICY}
    )


@route("GET", "/static/{file:path}", Role.ANYONE, include_in_schema=False)
async def static(file: FromPath[str]) -> Response[bytes]:
    """The page's scripts and styles."""
    if (path := STATIC_FILES.get(file.strip("/"))) is None:
        raise Refused(404, "The dashboard has no such file.")
    return Response(path.read_bytes(), media_type=MEDIA_TYPES[path.suffix])


@route("GET", "/v1/summary/{seconds:str}")
async def summary(
    request: Call, seconds: Seconds, placement: FromQuery[str | None] = None
) -> overview.Summary:
    """The dashboard's figures for the last 120 times that many seconds, in one placement or all."""
    service = request.service
    return await service.shared.read(overview.summary, service, STEPS_KEPT * seconds, placement, time.time())


@route("GET", "/v1/tree/{node:str}")
async def tree(request: Call, node: Node, path: FromQuery[list[str] | None] = None) -> browsing.Branch:
    """The traffic of a cluster's children. The root is 0, and `path` leads further down."""
    return await _read(request, browsing.branch, node, path or [], time.time())


@route("GET", "/v1/dashboard/search")
async def search(request: Call, q: FromQuery[str]) -> browsing.Found:
    """The categories and items that match some words, with their traffic."""
    return await _read(request, browsing.search, q[:200], time.time())


@route("GET", "/v1/dashboard/item", errors=(404,))
async def item_details(request: Call, id: FromQuery[str]) -> browsing.ItemDetails:
    """An item's traffic, its place in the tree, and what goes with it."""
    return await _read(request, browsing.item_details, id, time.time())


@route("GET", "/v1/dashboard/choices")
async def choices(request: Call) -> reasons.KnownValues:
    """Placements, users and context values that the model knows."""
    return await _read(request, reasons.choices)


async def _read(request: Call, view: Callable[..., T], *arguments: Any) -> T:
    """In a thread, since it can take a while on a large catalog."""
    return await request.service.shared.read(view, request.service.replica, *arguments)
