"""Routes that change the catalog."""

import asyncio
import tempfile
from pathlib import Path
from typing import Any

from litestar.openapi.spec import OpenAPIMediaType, Operation, RequestBody
from litestar.params import JSONBody

from bandwood.catalog.tree import ROOT
from bandwood.errors import BandwoodError
from bandwood.recommender import events
from bandwood.service.http import messages
from bandwood.service.http.bodies import MEGABYTE
from bandwood.service.http.messages import CatalogSize
from bandwood.service.http.routing import Call, route
from bandwood.service.service import Service
from bandwood.tables import read_table

CATALOG_LIMIT = 256 * MEGABYTE
FILE_SUFFIXES = {
    "text/csv": ".csv",
    "text/tab-separated-values": ".tsv",
    "application/x-ndjson": ".jsonl",
    "application/xml": ".xml",
    "text/xml": ".xml",
    "application/rss+xml": ".xml",
    "application/atom+xml": ".xml",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": ".xlsx",
    "application/vnd.apache.parquet": ".parquet",
}


class FileCall(Call):
    """A call whose items may also come as a file, of the kind that its Content-Type names."""

    async def json(self) -> Any:
        if suffix := FILE_SUFFIXES.get(self.content_type[0].lower()):
            return messages.Items(await asyncio.to_thread(_read_file, await self.body(), suffix))
        body = await super().json()
        await asyncio.to_thread(messages.check_nesting, body.items)
        return body


class FileOperation(Operation):
    """Lists those kinds of file in the OpenAPI document."""

    def __init__(self, *, request_body: RequestBody, **others: Any) -> None:
        request_body.content |= {media_type: OpenAPIMediaType() for media_type in FILE_SUFFIXES}
        super().__init__(request_body=request_body, **others)


def _read_file(data: bytes, suffix: str) -> list[Any]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "items").with_suffix(suffix)
        path.write_bytes(data)
        try:
            return read_table(path).to_dicts()
        except BandwoodError as error:
            raise BandwoodError(str(error).replace(str(path), "The body")) from None


@route("POST", "/v1/items", limit=CATALOG_LIMIT, request_class=FileCall, operation_class=FileOperation)
async def add_items(request: Call, data: JSONBody[messages.Items]) -> CatalogSize:
    """Add items, or update those whose ids are known."""
    return await _change(request.service, events.ItemsAdded(data.items))


@route("PUT", "/v1/items", limit=CATALOG_LIMIT, request_class=FileCall, operation_class=FileOperation)
async def sync_items(request: Call, data: JSONBody[messages.Items]) -> CatalogSize:
    """Make the catalog these items and no others."""
    return await _change(request.service, events.ItemsSynced(data.items))


@route("POST", "/v1/items/remove", limit=CATALOG_LIMIT)
async def remove_items(request: Call, data: JSONBody[messages.Removal]) -> CatalogSize:
    """Remove items. Unknown ids are passed over."""
    return await _change(request.service, events.ItemsRemoved(messages.ids(data.ids)))


@route("POST", "/v1/items/availability", limit=CATALOG_LIMIT)
async def set_available(request: Call, data: JSONBody[messages.Availability]) -> CatalogSize:
    """Stop or resume recommending items. Unknown ids are passed over."""
    return await _change(request.service, events.AvailabilitySet(messages.ids(data.ids), data.available))


async def _change(service: Service, event: events.Event) -> CatalogSize:
    await service.change(event)
    catalog = service.replica.recommender.catalog
    return CatalogSize(len(catalog), int(catalog.tree.size[ROOT]))


ROUTES = (add_items, sync_items, remove_items, set_available)
