"""Routes for what visitors do, and for who they are."""

import time

from litestar.params import JSONBody

from bandwood.observations import parse_events, read_observations
from bandwood.recommender.events import UsersMerged
from bandwood.recommender.inputs import as_name
from bandwood.results import Receipt
from bandwood.service import pacing
from bandwood.service.http import messages
from bandwood.service.http.access import Role
from bandwood.service.http.bodies import FILE_LIMIT, MEGABYTE
from bandwood.service.http.messages import Done
from bandwood.service.http.openapi import FileOperation
from bandwood.service.http.routing import Call, route

EVENTS_LIMIT = 32 * MEGABYTE
# Checking this many events takes about as long as handing them to a thread.
FEW_EVENTS = 100


@route("POST", "/v1/events", Role.CLIENT, limit=EVENTS_LIMIT)
async def observe(request: Call, data: JSONBody[messages.EventBatch]) -> Receipt:
    """Learn what visitors did. An event also rewards the open decisions that showed its item to its user."""
    if len(data.events) <= FEW_EVENTS:
        batch = parse_events(data.events, time.time())
    else:
        batch = await pacing.in_background(parse_events, data.events, time.time())
    return await request.service.observe(batch) if len(batch) else Receipt(0, 0, 0)


@route("POST", "/v1/events/import", errors=(413, 415), limit=FILE_LIMIT, operation_class=FileOperation)
async def import_events(request: Call) -> Receipt:
    """Learn from a file of orders or events. What an earlier file held counts once."""
    catalog, receipt = request.recommender.catalog, Receipt(0, 0, 0)
    source = await request.read_file(lambda path: read_observations(path, time.time(), catalog=catalog))
    batches = iter(source.batches())
    while (batch := await pacing.in_background(next, batches, None)) is not None:
        receipt += await request.service.observe(batch)
    return receipt


@route("POST", "/v1/merge", Role.CLIENT)
async def merge_users(request: Call, data: JSONBody[messages.Merge]) -> Done:
    """What `old` did counts as `new`'s, and `old` means `new` from now on."""
    await request.service.change(UsersMerged(as_name("user", data.old), as_name("user", data.new)))
    return Done()


@route("DELETE", "/v1/users/{id:path}")
async def forget_user(request: Call) -> Done:
    """Erase a user, known or not."""
    await request.service.forget_user(as_name("user", request.id_in_path))
    return Done()
