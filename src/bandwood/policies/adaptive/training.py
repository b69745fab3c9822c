"""Learning from one event at a time: the guard, the ball, the posterior and the search's bounds."""

import math
from typing import NamedTuple

import numpy as np

from bandwood.arrays import Floats, Longs, Records
from bandwood.catalog.tree import NO_NODE, ROOT, Tree
from bandwood.compiled import inner_kernel, kernel
from bandwood.policies.adaptive.guard import ADMIT, HOLD, Guard, is_silent, verdict
from bandwood.policies.adaptive.model.algebra import int64
from bandwood.policies.adaptive.model.ball import (
    adapt_radii,
    correct,
    gather,
    is_useful,
    learn_strengths,
    remember,
)
from bandwood.policies.adaptive.model.features import PROBES, transform
from bandwood.policies.adaptive.model.inference import Gains, new_gains, predict, update
from bandwood.policies.adaptive.model.likelihood import (
    SUREST,
    bounded,
    expected_payoff,
    sigmoid,
    weighted_moments,
)
from bandwood.policies.adaptive.model.payoffs import MOST_WEIGHT
from bandwood.policies.adaptive.model.placements import Placed, learn_list
from bandwood.policies.adaptive.model.posterior import INTERCEPT, Posterior
from bandwood.policies.adaptive.model.prediction import prepare
from bandwood.policies.adaptive.outage import (
    NEW_TASTES,
    OUTAGE,
    Outage,
    diagnose,
    is_on,
    level_variance,
    note_payoff,
)
from bandwood.policies.adaptive.retrieval.bounds import catch_up, refresh
from bandwood.policies.adaptive.retrieval.parts import Parts
from bandwood.policies.adaptive.scoring import Workspace, new_workspace, score_item

# What to do with events: learn new ones, learn old ones again after a refit, or only put them in the ball.
LEARN, REPLAY, REMEMBER = range(3)
# A ball that has not helped after WATCHED events is only tried on every GLANCE-th, until it does.
WATCHED, GLANCE = 4096, 7
RATE_MEMORY = 500  # events


class Scratch(NamedTuple):
    work: Workspace
    gains: Gains


def new_scratch(parts: Parts) -> Scratch:
    return Scratch(new_workspace(parts), new_gains(parts.posterior))


@kernel
def train(
    tree: Tree,
    parts: Parts,
    guard: Guard,
    outage: Outage,
    scratch: Scratch,
    contexts: Floats,
    events: Records,
    users: Longs,
    table: Placed,
    payoff_weight: float,
    mode: int,
) -> None:
    """The events' payoffs are normalised. One above 1 counts as that many payoffs of 1."""
    posterior, totals, context = parts.posterior, parts.posterior.totals[0], scratch.work.context
    for row in range(len(events)):
        event, clock, sign = events[row], totals["clock"], ADMIT
        if not (row and _same(contexts[row], contexts[row - 1])):
            transform(parts.basis, contexts[row], context, PROBES if mode == LEARN else 1)
        if len(table.showings) and table.showings[row]["length"]:
            _place(tree, parts, outage, scratch.work, table, events, row)
        payoff = min(max(event["payoff"], 0.0), 1.0)
        if mode == REMEMBER:
            clock -= events[len(events) - 1]["number"] - event["number"]
        else:
            found = predict(tree, posterior, parts.drift, context.features, event, scratch.gains)
            expected = expected_payoff(found[0], found[1])
            if mode == LEARN:
                user = users[row] if len(users) and users[row] else event["number"]
                sign = _judge(
                    parts,
                    guard,
                    outage,
                    tree.size[ROOT],
                    scratch,
                    events[row:],
                    user,
                    found[0],
                    expected,
                    payoff,
                )
            if sign != HOLD:
                weight = payoff_weight * (event["weight"] if sign == ADMIT else -1.0)
                _learn(tree, posterior, scratch.gains, event, found, weight, expected)
                totals["information"] += payoff_weight * expected * (1 - expected)
        if event["weight"] and parts.probes:
            remember(parts.ball, context, event, payoff, clock)
        if mode == LEARN and sign != HOLD:
            # Other nodes go stale as their clusters and the shared model learn, so each has its turn.
            turn = totals["nodes"] - 1 - event["number"] % totals["nodes"]
            catch_up(tree, parts, turn, scratch.gains.inherited)
            for node, climb in (int64(event["item"]), True), (turn, False):
                refresh(tree, parts, node, climb)


@kernel  # like `score`, so that what they both call is compiled once
def _place(
    tree: Tree, parts: Parts, outage: Outage, work: Workspace, table: Placed, events: Records, start: int
) -> None:
    """A list's placement learns first, and the policy then learns what that leaves unexplained."""
    stop, clock = start + table.showings[start]["length"], parts.posterior.totals[0]["clock"]
    probes = parts.probes * is_useful(parts.ball)
    prepare(parts.posterior, work.cache)
    gather(parts.ball, work.context, probes, int64(NO_NODE), clock, work.tallies)
    for row in range(start, stop):
        table.showings[row]["log_odds"] = score_item(tree, parts, work, int64(events[row]["item"]), False)[0]
    learn_list(table, events, start, stop, not is_on(outage.totals[0]))


@inner_kernel
def _judge(
    parts: Parts,
    guard: Guard,
    outage: Outage,
    items: int,
    scratch: Scratch,
    events: Records,
    user: int,
    mean: float,
    expected: float,
    payoff: float,
) -> int:
    """The guard's verdict on the first event. Fills in its attention, and its weight if it is admitted."""
    ball, tallies, totals = parts.ball, scratch.work.tallies, parts.posterior.totals[0]
    event, context, cell = events[0], scratch.work.context, scratch.work.context.cells[0]
    usual = sigmoid(mean - event["offset"] - parts.posterior.slots[event["slot"], 0])
    event["attention"] = attention = sigmoid(mean) / usual
    tried = is_useful(ball) or event["number"] < WATCHED or not event["number"] % GLANCE
    tried &= guard.traffic[0]["paid"] > 0  # until then, whatever predicts less would seem to help
    held = gather(ball, context, parts.probes * tried, int64(event["item"]), totals["clock"], tallies)
    sums, on_top = tallies.sums[tallies.rows[event["item"]]], bounded(expected / attention)
    corrected = bounded(attention * correct(ball, sums, on_top)[0])
    rate, silent = bounded(totals["rate"]), is_silent(guard, cell, corrected, payoff)
    if not silent:
        note_payoff(outage, parts.posterior.nodes[event["item"]], rate, corrected, payoff)
    found = diagnose(outage, int64(event["item"]), int64(items), rate * attention, corrected, payoff)
    totals["clock"] += parts.drift.leap * (found == NEW_TASTES)
    intercept = parts.posterior.slots[INTERCEPT]
    intercept[1] = max(intercept[1], level_variance(outage))
    sign = HOLD if silent or found == OUTAGE else verdict(guard, events, cell, user, rate, corrected)
    if sign == ADMIT:
        event["weight"] = max(learn_strengths(ball, sums, on_top, attention, payoff), SUREST)
        if tried:
            adapt_radii(ball.radii[cell], held)
    return sign


@inner_kernel
def _learn(
    tree: Tree,
    posterior: Posterior,
    gains: Gains,
    event: Records,
    prediction: tuple[float, float, int],
    weight: float,
    expected: float,
) -> None:
    """A negative weight moves the means the other way."""
    (mean, variance, length), totals = prediction, posterior.totals[0]
    payoff = min(max(event["payoff"], 0.0), 1.0)
    size = abs(weight) * min(max(event["payoff"], 1.0), MOST_WEIGHT)
    slope, curvature = weighted_moments(mean, variance, payoff, size)
    update(tree, posterior, gains, length, event["slot"], np.sign(weight) * slope, curvature * (weight > 0))
    for node in gains.path[:length]:
        posterior.nodes[node]["squared_error"] += size * (payoff - expected) * (payoff - expected)
    totals["clock"] += 1
    totals["rate"] += (expected - totals["rate"]) / min(totals["clock"], RATE_MEMORY)
    posterior.nodes[event["item"]]["exposure"] += size * totals["rate"] * event["attention"]


@inner_kernel
def _same(one: Floats, other: Floats) -> bool:
    for column in range(len(one)):
        if one[column] != other[column] and not (math.isnan(one[column]) and math.isnan(other[column])):
            return False
    return True
