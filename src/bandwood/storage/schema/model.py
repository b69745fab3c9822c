"""A whole model. The catalog, the encoder, the learner and behaviour have schemas of their own."""

from collections.abc import Iterable
from typing import Any, NotRequired, TypedDict

from bandwood.arrays import Doubles, Ints, State
from bandwood.storage.pages import Page


class StoredSettings(TypedDict):
    seed: int
    reward_range: tuple[float, float]
    wait: float
    unrewarded: str
    per_cluster: int | None
    max_pending: int
    objective: str
    window: float
    paused: bool


class StoredPolicy(TypedDict):
    name: str
    settings: dict[str, Any]  # by their public names


class StoredLedger(TypedDict):
    """A page is a zlib stream of a MessagePack list of records, each a list.

    A decision: id, time, time less downtime, context, items, rewards, user, placement, trial, terms.
    A click: user, item, decision, time, placement, trial, delay until a purchase, revenue.
    """

    open: Iterable[Page]  # pages of decisions, oldest first
    backlog: Iterable[Page]  # pages of decisions that have finished, and are still to be learned
    clicks: Iterable[Page]  # pages of clicks
    closed: list[str]
    issued: dict[str, int]  # how many ids each run has made
    downtime: float
    latest: float


class StoredPlacement(TypedDict):
    weights: list[float]
    precision: list[list[float]]


class StoredConversions(TypedDict):
    totals: Doubles  # by leaf: shown, clicks, purchases, purchases with a value, value over price
    clicks: int
    recent: Doubles  # a ring of the latest clicks: leaf and time
    delays: Doubles  # purchases, by the time since their click
    log_values: Doubles
    leaders: Ints
    until_estimate: int


class StoredModel(TypedDict):
    settings: StoredSettings
    policy: StoredPolicy
    catalog: State
    encoder: State
    learner: State
    behaviour: State | None  # None from a release that had none
    placements: dict[str, StoredPlacement]
    conversions: StoredConversions | None  # None from a release that had none
    ledger: StoredLedger
    random: str  # the generator's state as JSON, since its numbers are too long for MessagePack
    events_learned: int
    finished_early: int
    notes: dict[str, Any]
    stopped: NotRequired[float]  # when it was saved
    exported_from: NotRequired[str]  # the identity of a service's log; loading and saving drops it
