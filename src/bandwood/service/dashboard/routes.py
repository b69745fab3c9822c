"""The dashboard's page, and the routes that give it its figures."""

import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from litestar import MediaType, Response
from litestar.params import FromPath, FromQuery

from bandwood.report.page import render
from bandwood.service.dashboard import browsing, reasons
from bandwood.service.dashboard import summary as overview
from bandwood.service.http.access import Refused, Role
from bandwood.service.http.routing import Call, route
from bandwood.service.totals.timeline import STEPS_KEPT

T = TypeVar("T")

FOLDER = Path(__file__).parent
MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css"}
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
    if (path := _static_files().get(file.strip("/"))) is None:
        raise Refused(404, "The dashboard has no such file.")
    return Response(
        path.read_bytes(), media_type=MEDIA_TYPES[path.suffix], headers={"cache-control": "no-cache"}
    )


@cache
def _static_files() -> dict[str, Path]:
    folder = FOLDER / "static"
    return {
        path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.suffix in MEDIA_TYPES
    }


@route("GET", "/v1/summary/{seconds:str}", errors=(404,))
async def summary(
    request: Call, seconds: FromPath[str], placement: FromQuery[str | None] = None
) -> overview.Summary:
    """The dashboard's figures for the last 120 times that many seconds, in one placement or all."""
    period = STEPS_KEPT * _number(
        seconds, 1, "There is no such period; give a number of seconds, such as 60."
    )
    return overview.summary(request.service, period, placement, time.time())


@route("GET", "/v1/tree/{node:str}", errors=(404,))
async def tree(
    request: Call, node: FromPath[str], path: FromQuery[list[str] | None] = None
) -> browsing.Branch:
    """The traffic of a cluster's children. The root is 0, and `path` leads further down."""
    start = _number(node, 0, "There is no such cluster; start from 0.")
    return await _read(request, browsing.branch, start, path or [], time.time())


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


def _number(text: str, least: int, complaint: str) -> int:
    if not (text.isdecimal() and len(text) < 12 and int(text) >= least):
        raise Refused(404, complaint)
    return int(text)


async def _read(request: Call, view: Callable[..., T], *arguments: Any) -> T:
    """In a thread, since it can take a while on a large catalog."""
    return await request.service.shared.read(view, request.service.replica, *arguments)


ROUTES = (page, static, summary, tree, search, item_details, choices)
