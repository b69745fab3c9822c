"""The bodies of requests and answers. Their docstrings and limits go into the OpenAPI document."""

from datetime import datetime
from typing import Annotated, Any, Literal, NotRequired, TypeAlias, TypedDict

from msgspec import UNSET, Meta, Struct, UnsetType, json
from msgspec.structs import asdict

from bandwood.errors import BandwoodError
from bandwood.recommender.request import Request, parse_request
from bandwood.service.writing.settlement import State, Status

DEEPEST = 32
MOST_ITEMS = 1000
MOST_EXPLAINED = 50
MOST_FIELDS = 100
MOST_LISTS = 10_000
MOST_EVENTS = 100_000

ItemId: TypeAlias = str | int
Row: TypeAlias = dict[str, Any] | ItemId
UserId: TypeAlias = str | int
Context: TypeAlias = dict[str, Any] | list[float | None]
DecisionId: TypeAlias = Annotated[str, Meta(min_length=1, max_length=200, pattern=r"^[^\x00]*$")]


def check_nesting(outermost: Any) -> None:
    """The log must be able to read back all of a body, even the fields that the model ignores."""
    level = [outermost]
    for _ in range(DEEPEST):
        values = (each.values() if type(each) is dict else each for each in level)
        level = [inner for some in values for inner in some if type(inner) is dict or type(inner) is list]
        if not level:
            return
    raise BandwoodError("The body is nested too deeply; flatten it.")


class Body(Struct, forbid_unknown_fields=True, gc=False):
    """A misspelt field is refused: ignoring `exlude` would serve what it was meant to keep out."""


class BoostRule(Body):
    """Items that match `where` are worth `by` times as much."""

    where: dict[str, Any]
    by: float


class Rules(Body):
    """Which items may be given, and where the list goes. `parse_request` checks the values."""

    given: list[ItemId] | None = None
    placement: str | None = None
    exclude: list[ItemId] | None = None
    among: list[ItemId] | None = None
    keep_unknown: bool | None = None
    category: str | list[str] | None = None
    where: dict[str, Any] | None = None
    exclude_seen: bool | str | list[str] | None = None
    pin: dict[str, int] | None = None
    boost: list[BoostRule] | None = None
    fallback: list[ItemId] | None = None

    def options(self) -> dict[str, Any]:
        """Those that were sent, as `Recommender` takes them."""
        sent = {name: value for name in Rules.__struct_fields__ if (value := getattr(self, name)) is not None}
        return sent | {"boost": list(map(asdict, self.boost))} if self.boost else sent


class Query(Rules):
    """Who is asking."""

    context: Context | None = None
    user: UserId | None = None

    def request(self, k: int) -> Request:
        check_nesting(self.context or {})
        return parse_request(self.context or None, k, user=self.user, **self.options())


class Recommend(Query):
    """An `id` of your own makes retries safe. `fields` names columns to return with each item."""

    k: Annotated[int, Meta(ge=1, le=MOST_ITEMS)] = 1
    id: DecisionId | None = None
    fields: Annotated[list[str], Meta(max_length=MOST_FIELDS)] | None = None


class Explain(Query):
    """A request to try out."""

    k: Annotated[int, Meta(ge=1, le=MOST_EXPLAINED)] = 1


class AboutItem(Query, kw_only=True):
    """One item, for one request."""

    item: ItemId


class AboutSlot(AboutItem, kw_only=True):
    """One item, for the slot that follows those of the items in `after`."""

    after: Annotated[list[ItemId], Meta(max_length=MOST_ITEMS)] = []


class Choose(Rules):
    """A list for each context. `user` is one for them all, or one for each."""

    contexts: Annotated[list[Context | None], Meta(max_length=MOST_LISTS)] | None = None
    user: UserId | Annotated[list[UserId | None], Meta(max_length=MOST_LISTS)] | None = None
    k: Annotated[int, Meta(ge=1, le=MOST_ITEMS)] = 1


class Event(TypedDict):
    """Something that a visitor did. `kind` is view, click, cart, purchase, refund or a word of your own."""

    item: ItemId
    user: NotRequired[UserId | None]
    kind: NotRequired[str | None]
    time: NotRequired[float | str | None]
    order: NotRequired[str | int | None]
    value: NotRequired[float | None]
    id: NotRequired[str | int | None]


_OF_EVENTS = {"extra": {"items": json.schema(Event)["$defs"]["Event"]}}


class EventBatch(Body):
    """If one event is bad, none is learned."""

    # Only described as `Event`s here, since `parse_events` checks them and says which is bad.
    events: Annotated[list[Any], Meta(max_length=MOST_EVENTS, extra_json_schema=_OF_EVENTS)]


class Merge(Body):
    """The visitor `old` has logged in as `new`."""

    old: UserId
    new: UserId


class Reward(Body):
    """The highest value for each item counts."""

    decision: DecisionId
    item: ItemId
    value: float = 1.0


class Finish(Body):
    """`rewards` maps items to their last rewards."""

    decision: DecisionId
    rewards: dict[str, float] | None = None


class Discard(Body):
    """A decision whose items were never displayed."""

    decision: DecisionId


class ItemBatch(Body):
    """Rows with the catalog's columns, or bare ids."""

    items: list[Row]


class WholeCatalog(ItemBatch):
    """All the items. Only with `force` may they leave out most of the present ones."""

    force: bool = False


class Removal(Body):
    """Items that are gone for good."""

    ids: list[ItemId]


class Availability(Body):
    """What was learned about an unavailable item is kept."""

    ids: list[ItemId]
    available: bool


class NewSettings(Body):
    """Those that are left out stay as they are. `wait` and `window` are in seconds."""

    objective: Literal["clicks", "purchases", "revenue"] | UnsetType = UNSET
    paused: bool | UnsetType = UNSET
    wait: float | UnsetType = UNSET
    window: float | UnsetType = UNSET
    unrewarded: Literal["lowest", "ignore"] | UnsetType = UNSET
    per_cluster: int | UnsetType | None = UNSET
    max_pending: int | UnsetType = UNSET


class Unlearn(Body):
    """A period, a user, or both. A time is in seconds since 1970, or ISO text that is UTC unless it says."""

    since: float | datetime | None = None
    until: float | datetime | None = None
    user: UserId | None = None


class Undo(Body):
    """The `id` of an unlearning."""

    id: int


class Pick(Struct, omit_defaults=True, gc=False):
    """`probability` is the chance that it had of this slot. `score` is its expected reward."""

    id: str
    probability: float
    score: float | None
    fields: dict[str, Any] | None = None


class Recommendation(Struct, omit_defaults=True, gc=False):
    """Feedback names this `id`."""

    id: str
    items: list[Pick]
    holdout: bool = False


class ListBatch(Struct):
    """A row for each context, and a column for each slot. A short row ends in nulls."""

    items: list[list[str | None]]
    probabilities: list[list[float | None]]
    scores: list[list[float | None]]


class Probability(Struct):
    """The exact chance."""

    probability: float


class Outcome(Struct, gc=False):
    """Nothing changed if the status is `duplicate` or `late`."""

    status: Status


class StoredDecision(Struct):
    """`time` is in seconds since 1970. `log_position` is how far the replica that chose had read."""

    id: str
    status: State
    time: float
    request: dict[str, Any]
    items: list[Pick]
    rewards: dict[str, float]
    holdout: bool
    log_position: int


class CatalogSize(Struct):
    """The catalog after the change."""

    items: int
    available: int


class Done(Struct):
    """The change is in the log, and holds on the replica that answered."""

    status: Literal["done"] = "done"


class Flushed(Struct):
    """How many decisions were open."""

    finished: int


class CurrentSettings(Struct):
    """The model's settings, and how many decisions are `pending`."""

    objective: str
    paused: bool
    wait: float
    window: float
    unrewarded: str
    per_cluster: int | None
    max_pending: int
    reward_range: list[float]
    pending: int


class Health(Struct):
    """How far this replica has read the log, and how many seconds it is behind."""

    log_position: int
    lag: float


class Problem(Struct):
    """The cause and the cure, in one line."""

    error: str
