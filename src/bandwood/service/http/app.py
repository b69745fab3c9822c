"""The ASGI application: the routes, the answers to errors, and the metrics."""

import asyncio
import logging
from functools import cache
from time import perf_counter
from typing import Any

from litestar import Litestar, Request, Response
from litestar.datastructures import State
from litestar.exceptions import HTTPException
from litestar.handlers import HTTPRouteHandler

from bandwood.errors import BandwoodError, UnknownDecision, UnknownItem
from bandwood.service.dashboard import routes as dashboard
from bandwood.service.http import catalog, decisions, openapi, operations, questions, visitors
from bandwood.service.http.access import Refused, Role
from bandwood.service.http.messages import Problem
from bandwood.service.http.routing import route
from bandwood.service.service import Service
from bandwood.service.stores import StoreUnavailable
from bandwood.service.writing.committer import Overloaded
from bandwood.service.writing.settlement import IdInUse

log = logging.getLogger("bandwood")

STATUSES = {UnknownDecision: 404, UnknownItem: 404, IdInUse: 409, Overloaded: 503, StoreUnavailable: 503}
ERROR_HEADERS = {
    401: {"www-authenticate": 'Basic realm="bandwood", charset="UTF-8"'},
    503: {"retry-after": "1"},
}
# A browser sends a GET for another site's script or image tag, and must not keep or misread the answer.
GET_HEADERS = ((b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff"))


@route("GET", "/openapi.json", Role.ANYONE)
async def openapi_document() -> dict[str, Any]:
    """This document."""
    return await asyncio.to_thread(_document)


_PARTS = (decisions, visitors, questions, catalog, operations, dashboard)
ROUTES = [each for part in _PARTS for each in vars(part).values() if isinstance(each, HTTPRouteHandler)]
ROUTES.append(openapi_document)
_document = cache(lambda: openapi.document(ROUTES))


class App:
    """Litestar, with HEAD for every GET and a measure of every answer, the router's refusals included."""

    def __init__(self, service: Service) -> None:
        self._metrics = service.metrics
        self._litestar = Litestar(
            ROUTES,
            state=State({"service": service}),
            exception_handlers={BandwoodError: _refusal, HTTPException: _misdirected, Exception: _fault},
            openapi_config=None,
            logging_config=None,
        )

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        started, is_read = perf_counter(), scope["method"] in ("GET", "HEAD")
        # Routing comes before decoding, so that the %2F of an id does not separate segments.
        scope = scope | {"method": "GET" if is_read else scope["method"], "path": scope["raw_path"].decode()}

        def measured(message: Any) -> Any:
            if message["type"] == "http.response.start":
                if is_read:
                    message["headers"] = [*message["headers"], *GET_HEADERS]
                template = scope.get("path_template", "other")
                self._metrics.answered(template, message["status"], perf_counter() - started)
            return send(message)

        await self._litestar(scope, receive, measured)


def _refusal(_: Request[Any, Any, Any], error: BandwoodError) -> Response[Problem]:
    status = error.status if isinstance(error, Refused) else STATUSES.get(type(error), 422)
    headers = {"bandwood-error": type(error).__name__, **ERROR_HEADERS.get(status, {})}  # for `Client`
    return Response(Problem(str(error)), status_code=status, headers=headers)


def _misdirected(call: Request[Any, Any, Any], error: HTTPException) -> Response[Problem]:
    """Litestar's own refusals: of a path, a method or a parameter."""
    status, headers, message = error.status_code, error.headers or {}, error.detail
    if status == 404:
        message = "There is no such route; /openapi.json lists them."
    elif status == 405:
        methods = sorted(set(headers["allow"].split(", ")) - {"OPTIONS"})
        headers, message = {"allow": ", ".join(methods)}, f"Use {' or '.join(methods)} for this route."
    elif isinstance(error.extra, list):
        status, message = 422, " ".join("{key}: {message}.".format(**each) for each in error.extra)
    return Response(Problem(message), status_code=status, headers=headers)


def _fault(call: Request[Any, Any, Any], error: Exception) -> Response[Problem]:
    log.error("%s %s failed.", call.method, call.scope.get("path_template"), exc_info=error)
    return Response(Problem("The server failed; its log has the cause."), status_code=500)
