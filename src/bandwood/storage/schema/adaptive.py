"""The default policy's learner. docs/method.md explains the terms."""

from typing import TypedDict

from bandwood.arrays import Doubles, Floats, Ints, Longs


class StoredBasis(TypedDict):
    centre: Floats  # per column of the context
    factor: Floats
    to_linear: Floats  # (linear features, columns)
    to_point: Floats  # (size of a point, linear features)
    landmarks: Floats  # (size of a point, landmarks)
    sharpness: float
    to_radial: Floats  # (radial features, landmarks)
    mean: Floats  # per feature
    power: Floats


class StoredNodes(TypedDict):
    level: Ints
    block: Ints
    prior: Floats
    mean: Floats
    standalone: Floats
    variance: Floats
    context_effect: Floats
    context_variance: Floats
    squared_error: Floats
    exposure: Floats
    aged: Doubles


class StoredGaussians(TypedDict):
    mean: Floats
    covariance: Floats
    prior: Floats


class StoredBlocks(StoredGaussians):
    """One for each block in use, but a prior for each level."""

    standalone: Floats


class StoredPosterior(TypedDict):
    nodes: StoredNodes
    known_nodes: int
    clock: float
    information: float
    rate: float
    slots: Doubles  # means and variances; the last row is the intercept's
    blocks: StoredBlocks
    shared: StoredGaussians
    pair_features: Ints  # the first pairs are those of the constant, one for each axis
    pair_axes: Ints
    axis_variances: Floats


class StoredBall(TypedDict):
    written: Longs  # per cell
    radii: Floats
    strengths: Doubles
    fits: Doubles
    points: Floats  # from here on, per entry in use, cell after cell
    item: Ints
    shows: Floats
    wins: Floats
    clock: Floats


class StoredBounds(TypedDict):
    excess: Floats
    tail_excess: Floats


class StoredPriors(TypedDict):
    variances: Doubles
    first_guess: Doubles
    relevance: Doubles


class StoredGuard(TypedDict):
    unpaid: Doubles  # per cell, and last for all traffic
    flood: Doubles
    held: Doubles
    # Events, their payoffs, suspect events left of a list, payoffs let through before a flood, the sum of
    # `users`, and its buckets in use.
    traffic: list[float]
    users: Floats


class StoredOutage(TypedDict):
    # The payoff expected since the last, the CUSUMs for a loss and a fall, payoffs since a lasting fall, and
    # 1 if that moved the level. Then this outage's events, payoffs, expected payoffs, the same under new
    # tastes, and the evidence for those.
    totals: list[float]
    shows: Floats


class StoredEvents(TypedDict):
    number: Longs
    payoff: Doubles
    item: Ints
    slot: Ints
    offset: Floats
    weight: Floats
    attention: Floats


class StoredSchedule(TypedDict):
    """Counts of events."""

    events: int
    checked: int
    due: int
    planned: int
    erased: int


class StoredAdaptive(TypedDict):
    seed: int
    basis: StoredBasis
    posterior: StoredPosterior
    ball: StoredBall
    bounds: StoredBounds | None  # None to have them worked out
    priors: StoredPriors
    guard: StoredGuard
    outage: StoredOutage
    payoff_scale: list[float]  # low, unit, weight
    sample_contexts: Floats
    sample_numbers: Longs
    contexts: Floats  # of the events
    events: StoredEvents
    schedule: StoredSchedule
