"""Routes for those who run the service."""

from datetime import UTC, datetime

from litestar import Response
from litestar.params import JSONBody
from msgspec import UNSET, convert
from msgspec.structs import asdict

from bandwood.recommender import Recommender
from bandwood.recommender.events import SettingsChanged
from bandwood.recommender.inputs import as_name
from bandwood.service.http import messages
from bandwood.service.http.access import Role
from bandwood.service.http.messages import Health
from bandwood.service.http.routing import Call, route
from bandwood.service.upkeep.unlearning import Unlearning


@route("GET", "/v1/model", media_type="application/octet-stream")
async def model(request: Call) -> Response[bytes]:
    """The model as a file for `Recommender.load`. The header `bandwood-log-position` says how far it goes."""
    position, file = await request.service.model_file()
    return Response(file, headers={"bandwood-log-position": str(position)})


@route("GET", "/healthz", Role.ANYONE)
async def alive(request: Call) -> Health:
    """The process is answering."""
    return Health(request.service.replica.position, request.service.follower.lag)


@route("GET", "/readyz", Role.ANYONE)
async def ready(request: Call) -> Health:
    """The replica is compiled and caught up, and its store works."""
    service = request.service
    service.check_ready()
    return Health(service.replica.position, service.follower.lag)


@route("GET", "/metrics", Role.CLIENT, media_type="text/plain; version=0.0.4")
async def metrics(request: Call) -> bytes:
    """Prometheus metrics."""
    return request.service.metrics.text()


@route("GET", "/v1/settings")
async def settings(request: Call) -> messages.CurrentSettings:
    """The model's settings."""
    await request.service.follower.catch_up()
    return _settings(request.recommender)


@route("POST", "/v1/settings")
async def configure(request: Call, data: JSONBody[messages.NewSettings]) -> messages.CurrentSettings:
    """Change settings on every replica. While `paused`, lists and histories go on but nothing is learned."""
    if data.wait is not UNSET:
        request.service.settings.check_retention(data.wait)
    await request.service.change(SettingsChanged(**asdict(data)))
    return _settings(request.recommender)


def _settings(recommender: Recommender) -> messages.CurrentSettings:
    return convert(vars(recommender.settings) | {"pending": recommender.pending}, messages.CurrentSettings)


@route("POST", "/v1/flush")
async def flush(request: Call) -> messages.Flushed:
    """Finish every open decision now."""
    return messages.Flushed(await request.service.flush())


@route("POST", "/v1/unlearn")
async def unlearn(request: Call, data: JSONBody[messages.Unlearn]) -> Unlearning:
    """Unlearn a period or a user, and keep all else. Answers once the model is rebuilt."""
    user = None if data.user is None else as_name("user", data.user)
    return await request.service.unlearn(_seconds(data.since), _seconds(data.until), user)


def _seconds(time: float | datetime | None) -> float | None:
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp() if isinstance(time, datetime) else time


@route("POST", "/v1/unlearn/undo")
async def undo_unlearning(request: Call, data: JSONBody[messages.Undo]) -> Unlearning:
    """Learn again what was unlearned."""
    return await request.service.undo_unlearning(data.id)


@route("GET", "/v1/unlearn")
async def unlearnings(request: Call) -> list[Unlearning]:
    """What has been unlearned, oldest first."""
    return await request.service.unlearnings()
