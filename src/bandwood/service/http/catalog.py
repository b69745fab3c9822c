"""Routes that read and change the catalog."""

from typing import Any

import msgspec
from litestar.params import FromQuery, JSONBody
from msgspec.structs import replace

from bandwood.catalog.tree import ROOT
from bandwood.errors import BandwoodError
from bandwood.recommender import events
from bandwood.recommender.inputs import as_ids
from bandwood.service import pacing
from bandwood.service.http import messages
from bandwood.service.http.bodies import FILE_LIMIT, FILE_TYPES, decode
from bandwood.service.http.messages import CatalogSize
from bandwood.service.http.openapi import FileOperation
from bandwood.service.http.routing import Call, route
from bandwood.service.service import Service
from bandwood.tables import read_table

_ROW = msgspec.json.Decoder(messages.Row)


class ItemsCall(Call):
    """A call whose items come as a file if its Content-Type says so, and otherwise as JSON."""

    async def json(self) -> Any:
        kind = self.declared.message
        if self.content_type[0].lower() in FILE_TYPES:
            return kind(await self.read_file(read_table))
        body = await self.body()
        if b"{" not in body:
            raise BandwoodError('Send {"items": [...]}, or a file with its Content-Type, such as text/csv.')
        return await pacing.in_background(_decode_items, body, kind)


def _decode_items(data: bytes, kind: type[messages.ItemBatch]) -> messages.ItemBatch:
    """Row by row, since one call for a whole catalog would hold the GIL, and with it every request."""
    try:
        others = msgspec.json.decode(data, type=dict[str, msgspec.Raw])
        rows = [_ROW.decode(row) for row in msgspec.json.decode(others.pop("items"), type=list[msgspec.Raw])]
        message = replace(decode(msgspec.json.encode(others | {"items": []}), kind), items=rows)
    except (msgspec.DecodeError, ValueError, KeyError, RecursionError):
        message = decode(data, kind)  # reads NaN, or says what is wrong
    messages.check_nesting(message.items)
    return message


async def item(request: Call) -> dict[str, Any]:
    """An item's columns."""
    return request.recommender.catalog.item(request.id_in_path)


any_item = route("GET", "/v1/items/{id:path}", errors=(404,))(item)
# The router would not look further for items that are named like a route.
item_named_remove = route("GET", "/v1/items/remove", include_in_schema=False)(item)
item_named_availability = route("GET", "/v1/items/availability", include_in_schema=False)(item)


@route("POST", "/v1/items", limit=FILE_LIMIT, request_class=ItemsCall, operation_class=FileOperation)
async def add_items(request: Call, data: JSONBody[messages.ItemBatch]) -> CatalogSize:
    """Add items, or update those whose ids are known."""
    return await _change(request.service, events.ItemsAdded(data.items))


@route("PUT", "/v1/items", limit=FILE_LIMIT, request_class=ItemsCall, operation_class=FileOperation)
async def sync_items(
    request: Call, data: JSONBody[messages.WholeCatalog], force: FromQuery[bool] = False
) -> CatalogSize:
    """Make the catalog these items and no others. With a file, `force` goes in the query."""
    return await _change(request.service, events.ItemsSynced(data.items, force or data.force))


@route("POST", "/v1/items/remove", limit=FILE_LIMIT)
async def remove_items(request: Call, data: JSONBody[messages.Removal]) -> CatalogSize:
    """Remove items. Unknown ids are passed over."""
    return await _change(request.service, events.ItemsRemoved(as_ids(data.ids)))


@route("POST", "/v1/items/availability", limit=FILE_LIMIT)
async def set_available(request: Call, data: JSONBody[messages.Availability]) -> CatalogSize:
    """Stop or resume recommending items. Unknown ids are passed over."""
    return await _change(request.service, events.AvailabilitySet(as_ids(data.ids), data.available))


async def _change(service: Service, event: events.Event) -> CatalogSize:
    await service.change(event)
    catalog = service.replica.recommender.catalog
    return CatalogSize(len(catalog), int(catalog.tree.size[ROOT]))
