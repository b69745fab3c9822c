"""How a route is declared, and what its handler is given."""

import inspect
import re
from collections.abc import Awaitable, Callable
from http import HTTPStatus
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, get_type_hints
from urllib.parse import unquote

import litestar
from litestar.datastructures import State
from litestar.handlers import HTTPRouteHandler
from litestar.openapi import ResponseSpec
from litestar.serialization import encode_json
from litestar.types import ASGIApp, Method

from bandwood.recommender import Recommender
from bandwood.service import pacing
from bandwood.service.http import bodies
from bandwood.service.http.access import Role, admit
from bandwood.service.http.messages import Problem
from bandwood.service.service import Service

Found = TypeVar("Found")

_PLAIN = ["request", "data", "return"]  # the annotations of a handler that takes a message and returns one


class Declared(NamedTuple):
    """Who may call a route, and the type and the most bytes of its body."""

    role: Role
    message: Any
    limit: int


class Call(litestar.Request[None, None, State]):
    """An HTTP request that was admitted. A handler takes it as `request`, and its checked body as `data`."""

    def __init__(self, scope: Any, receive: Any, send: Any) -> None:
        super().__init__(scope, receive, send)
        self.service: Service = scope["litestar_app"].state["service"]
        self.declared: Declared = scope["route_handler"].opt["declared"]
        self._sent_headers: dict[bytes, bytes] = dict(scope["headers"])
        self._content: bytes | None = None
        # Not one of Litestar's guards, for each of which it copies the whole route.
        keys, needed = self.service.settings.keys, self.declared.role
        self.role = admit(keys, needed, scope["method"], scope["path"], self._sent_headers)

    @property
    def recommender(self) -> Recommender:
        """To read, between one `await` and the next. It changes only on the event loop."""
        return self.service.replica.recommender

    @property
    def id_in_path(self) -> str:
        """All that follows the path's second segment. The router would tidy the slashes of an id."""
        return unquote(re.sub(rb"^(/+[^/]+){2}/", b"", self.scope["raw_path"]))

    async def content(self) -> bytes:
        if self._content is None:
            self._content = await bodies.read(self.receive, self._sent_headers, self.declared.limit)
        return self._content

    async def body(self) -> bytes:
        """For Litestar, which would refuse an empty body though every field is optional."""
        return await self.content() or b"{}"

    async def json(self) -> Any:
        # Litestar's own conversion is slower, and would take the text "5" for a number.
        return bodies.decode(await self.body(), self.declared.message)

    async def read_file(self, reader: Callable[[Path], Found]) -> Found:
        """Give the body to a reader of files, in a thread."""
        return await pacing.in_background(bodies.as_file, await self.content(), reader)


def route(
    method: Method,
    path: str,
    role: Role = Role.ADMIN,
    *,
    errors: tuple[int, ...] = (),
    limit: int = bodies.MEGABYTE,
    request_class: type[Call] = Call,
    **options: Any,
) -> Callable[[Callable[..., Awaitable[Any]]], HTTPRouteHandler]:
    """Make a function a route for the holders of a key. Its types and docstring go into `/openapi.json`.

    `errors` are the statuses beyond those that any route can give, and `options` are Litestar's.
    """

    def declare(handler: Callable[..., Awaitable[Any]]) -> HTTPRouteHandler:
        types = get_type_hints(handler)
        body, is_plain = types.get("data"), request_class is Call and list(types) == _PLAIN
        statuses = {400, 403, 422, 503, *errors, *((401,) if role else ()), *((413, 415) if body else ())}
        return litestar.route(
            path,
            http_method=method,
            status_code=200,
            opt={"declared": Declared(role, body, limit)},
            operation_id=handler.__name__,
            summary=inspect.getdoc(handler),
            description=f"Needs the {role.name.lower()} key, if the server has keys." if role else None,
            security=[{"key": []}] if role else None,
            responses={status: _problem(status) for status in sorted(statuses)},
            request_class=request_class,
            middleware=[lambda app: _answering(handler)] if is_plain else [],
            **options,
        )(handler)

    return declare


def _answering(handler: Callable[..., Awaitable[Any]]) -> ASGIApp:
    """Such a handler has nothing to inject, and Litestar's way of doing so costs about 20 µs."""

    async def answer(scope: Any, receive: Any, send: Any) -> None:
        call = Call(scope, receive, send)
        body = encode_json(await handler(call, await call.json()))
        headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": body})

    return answer


def _problem(status: int) -> ResponseSpec:
    return ResponseSpec(Problem, generate_examples=False, description=HTTPStatus(status).phrase)
