"""The OpenAPI document, which Litestar derives from the routes' types."""

import inspect
from collections.abc import Sequence
from typing import Any

from litestar import Litestar
from litestar.handlers import HTTPRouteHandler
from litestar.openapi import OpenAPIConfig
from litestar.openapi.spec import Components, OpenAPIMediaType, Operation, RequestBody, SecurityScheme

from bandwood.service.http import messages
from bandwood.service.http.bodies import FILE_TYPES


class FileOperation(Operation):
    """One whose body may be a file."""

    def __init__(self, *, request_body: RequestBody | None, **others: Any) -> None:
        files = {media_type: OpenAPIMediaType() for media_type in FILE_TYPES}
        content = (request_body.content if request_body else {}) | files
        super().__init__(request_body=RequestBody(content, required=True), **others)


def document(routes: Sequence[HTTPRouteHandler]) -> dict[str, Any]:
    config = OpenAPIConfig(
        title="bandwood",
        version="1",
        description="Recommendations that learn from what people do.",
        components=Components(security_schemes={"key": SecurityScheme("http", scheme="bearer")}),
    )
    # Not the application that serves, which would gain pages that need no key and load scripts from afar.
    found = Litestar(routes, openapi_config=config, logging_config=None).openapi_schema.to_schema()
    for name, schema in found["components"]["schemas"].items():
        if message := getattr(messages, name, None):
            _describe(schema, message)
    for operation in (each for methods in found["paths"].values() for each in methods.values()):
        for parameter in operation.get("parameters", ()):
            parameter["schema"].pop("format", None)  # an id that may hold slashes is no "uri"
    return found


def _describe(schema: dict[str, Any], message: type) -> None:
    schema["description"] = inspect.getdoc(message)
    if issubclass(message, messages.Body):
        schema["additionalProperties"] = False
        # openapi-typescript would make the caller send every field that has a default.
        for field in schema["properties"].values():
            if "default" in field:
                field["description"] = f"If left out: {field.pop('default')}."
