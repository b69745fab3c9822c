"""Every change to a recommender is one of these events. A model is a function of the events so far.

The service's log holds them as JSON, so their names are part of its format. Times are in seconds since 1970.
A docstring ends with the statuses that applying the event can give, where that is not just "applied".
"""

from typing import Any, Literal, TypeAlias

from msgspec import UNSET, Struct, UnsetType

from bandwood.observations import Observations
from bandwood.recommender.request import Request


class Trial(Struct, frozen=True, gc=False):
    """A decision's part in the comparison with a holdout."""

    baseline: Literal["random", "fallback"]
    share: float  # the chance that it had of being held out
    held: bool


class Terms(Struct, frozen=True, gc=False):
    """What behaviour and the policy made of each slot's item when the list was chosen, in log-odds."""

    affinities: list[float]
    policy: list[float] | None = None


class _Event(Struct, tag_field="type", tag=True, omit_defaults=True, gc=False):
    pass


class Decided(_Event):
    """A list was chosen, and now waits for rewards: "opened" or "duplicate"."""

    id: str
    time: float
    request: Request  # a bare context stands for a request with nothing else
    items: list[str]
    probabilities: list[float] = []
    scores: list[float | None] = []
    terms: Terms | None = None  # if behaviour had a say
    trial: Trial | None = None
    position: int = 0  # how far the replica that chose had read the log
    learned: int = 0  # the events that its policy had learned by then

    def __post_init__(self) -> None:
        if type(self.request) is not Request:
            self.request = Request(self.request, len(self.items) or 1)

    @property
    def held_out(self) -> bool:
        return self.trial is not None and self.trial.held


class Rewarded(_Event):
    """A shown item paid off: "recorded", "duplicate" (no higher than before) or "late"."""

    decision: str
    item: str
    value: float = 1.0
    time: float = 0.0


class Finished(_Event):
    """A decision is to be learned, with any last rewards: "learned" or "late"."""

    decision: str
    rewards: dict[str, float] | None = None
    time: float = 0.0
    unrewarded: float | None = 0.0  # for readers of the log: what an item with no reward counted as
    earned: dict[str, float] | None = None  # for them too: its rewards so far, with those from users' events


class Discarded(_Event):
    """A list was never displayed: "discarded" or "late"."""

    decision: str
    time: float = 0.0


class Observed(_Event):
    """People viewed, bought or returned items."""

    batch: Observations
    time: float = 0.0


class UsersMerged(_Event):
    """The visitor `old` turned out to be `new`."""

    old: str
    new: str
    time: float = 0.0


class UserForgotten(_Event):
    """A user's history, open decisions and clicks are erased."""

    user: str
    time: float = 0.0


class ItemsAdded(_Event):
    """Items are added or updated."""

    items: Any
    time: float = 0.0


class ItemsSynced(_Event):
    """The catalog becomes these items and no others. Only with `force` may that drop most of it."""

    items: Any
    force: bool = False
    time: float = 0.0


class ItemsRemoved(_Event):
    """Items leave the catalog, and what was learned about them is forgotten."""

    ids: list[str]
    time: float = 0.0


class AvailabilitySet(_Event):
    """Items may, or may not, be recommended."""

    ids: list[str]
    available: bool
    time: float = 0.0


class SettingsChanged(_Event):
    """The settings that are set here change."""

    wait: float | UnsetType = UNSET
    unrewarded: str | UnsetType = UNSET
    per_cluster: int | UnsetType | None = UNSET
    max_pending: int | UnsetType = UNSET
    objective: str | UnsetType = UNSET
    window: float | UnsetType = UNSET
    paused: bool | UnsetType = UNSET
    time: float = 0.0

    def changes(self) -> dict[str, Any]:
        values = {name: getattr(self, name) for name in self.__struct_fields__ if name != "time"}
        return {name: value for name, value in values.items() if value is not UNSET}


class Expired(_Event):
    """Retention: the contexts of the first `learned` events go, and so does what users did `before`."""

    learned: int
    before: float = 0.0
    time: float = 0.0


Feedback: TypeAlias = Rewarded | Finished | Discarded
CatalogEdit: TypeAlias = ItemsAdded | ItemsSynced | ItemsRemoved | AvailabilitySet
Event: TypeAlias = (
    Decided | Feedback | Observed | UsersMerged | UserForgotten | CatalogEdit | SettingsChanged | Expired
)
