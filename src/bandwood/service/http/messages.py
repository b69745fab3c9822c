"""The bodies of requests and answers. Their docstrings and limits go into the OpenAPI document."""

from typing import Annotated, Any, TypeAlias

from msgspec import Meta, Struct

from bandwood.errors import BandwoodError
from bandwood.recommender.request import Request, parse_request
from bandwood.service.settlement import State, Status

DEEPEST = 32
MOST_ITEMS = 1000
MOST_EXPLAINED = 50

ItemId: TypeAlias = str | int
DecisionId: TypeAlias = Annotated[str, Meta(min_length=1, max_length=200, pattern=r"^[^\x00]*$")]


def ids(given: list[ItemId]) -> list[str]:
    return list(map(str, given))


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


class Query(Body):
    """Who is asking, and which items may be given."""

    context: dict[str, Any] | None = None
    k: Annotated[int, Meta(ge=1, le=MOST_ITEMS)] = 1
    exclude: list[ItemId] | None = None
    among: list[ItemId] | None = None
    category: str | None = None

    def request(self, fallback: list[ItemId] | None = None) -> Request:
        check_nesting(self.context or {})
        return parse_request(
            self.context,
            self.k,
            exclude=self.exclude,
            among=self.among,
            category=self.category,
            fallback=fallback,
        )


class Recommend(Query):
    """An `id` of your own makes retries safe. The holdout gets `fallback` in place of random items."""

    id: DecisionId | None = None
    fallback: list[ItemId] | None = None


class Explain(Query):
    """A request to try out."""

    k: Annotated[int, Meta(ge=1, le=MOST_EXPLAINED)] = 1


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


class Items(Body):
    """Rows with the catalog's columns, or bare ids."""

    items: list[dict[str, Any] | ItemId]


class Removal(Body):
    """Items that are gone for good."""

    ids: list[ItemId]


class Availability(Body):
    """What was learned about an unavailable item is kept."""

    ids: list[ItemId]
    available: bool


class Pick(Struct, gc=False):
    """`probability` is the chance that it had of this slot. `score` is its expected reward."""

    id: str
    probability: float
    score: float | None


class Recommendation(Struct, omit_defaults=True, gc=False):
    """Feedback names this `id`."""

    id: str
    items: list[Pick]
    holdout: bool = False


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


class Health(Struct):
    """How far this replica has read the log, and how many seconds it is behind."""

    log_position: int
    lag: float


class Problem(Struct):
    """The cause and the cure, in one line."""

    error: str
