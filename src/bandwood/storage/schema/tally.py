"""The dashboard's totals, which a service keeps in its snapshots."""

from typing import TypedDict

import numpy as np
from numpy.typing import NDArray

from bandwood.arrays import Doubles, Longs


class StoredStep(TypedDict):
    seconds: int
    number: int  # of such steps since 1970
    # Placement, whether held out, and: lists, rewarded, shown, payoff, rated, ratings, purchases, revenue.
    counts: list[tuple[str, bool, tuple[float, ...]]]
    events: dict[str, int]
    unknown: int
    late: int


class StoredPlacementTotals(TypedDict):
    name: str
    lists: int
    rewarded: int
    since_reward: int
    last_reward: float | None
    suspect_since: float | None
    last_shown: Doubles  # by leaf


class AnonymousSums(TypedDict):
    lists: int
    payoff: float
    squares: float


class StoredExperiment(TypedDict):
    placement: str | None
    baseline: str
    share: float
    start: float
    end: float
    anonymous: list[AnonymousSums]  # the model's group, then the holdout


class StoredExperiments(TypedDict):
    experiments: list[StoredExperiment]
    buckets: Doubles  # by experiment, group and bucket: visitors, payoff, purchases, revenue
    visitor_hashes: Longs  # the longest absent first
    visitor_times: Doubles
    visitor_groups: NDArray[np.uint8]  # for each visitor a big-endian number, with two bits to an experiment


class StoredTally(TypedDict):
    since: float | None
    first_list: float | None
    graded: bool
    timeline: list[StoredStep]
    placements: list[StoredPlacementTotals]
    items: Doubles  # by leaf: shown, payoff, rated, ratings, purchases, revenue
    unknown_items: list[str]
    experiments: StoredExperiments
