"""Learning from one event at a time: the guard, the ball, the posterior and the search's bounds."""

import math
from typing import NamedTuple

import numpy as np

from bandwood.arrays import Floats, Longs, Records
from bandwood.catalog.tree import Tree
from bandwood.compiled import inner_kernel, lean_kernel
from bandwood.policies.adaptive.guard import Guard, admits, is_clicked_through, tastes_changed
from bandwood.policies.adaptive.model.algebra import int64
from bandwood.policies.adaptive.model.ball import (
    Tallies,
    adapt_radii,
    correct,
    gather,
    is_useful,
    learn_strengths,
    new_tallies,
    remember,
)
from bandwood.policies.adaptive.model.features import Transformed, new_transformed, transform
from bandwood.policies.adaptive.model.inference import Gains, new_gains, predict, update
from bandwood.policies.adaptive.model.likelihood import bounded, match_moments, sigmoid, weighted_moments
from bandwood.policies.adaptive.model.payoffs import MOST_WEIGHT
from bandwood.policies.adaptive.retrieval.bounds import refresh
from bandwood.policies.adaptive.retrieval.parts import Parts

# What to do with events: learn new ones, learn old ones again after a refit, or only put them in the ball.
LEARN, REPLAY, REMEMBER = range(3)
# A ball that has not helped after WATCHED events only sees every GLANCE-th, until it does.
WATCHED, GLANCE = 4096, 7


class Scratch(NamedTuple):
    context: Transformed
    gains: Gains
    tallies: Tallies


def new_scratch(state: Parts) -> Scratch:
    nodes = len(state.posterior.nodes)
    return Scratch(new_transformed(state.basis), new_gains(state.posterior), new_tallies(nodes))


@lean_kernel
def train(
    tree: Tree,
    state: Parts,
    guard: Guard,
    scratch: Scratch,
    contexts: Floats,
    events: Records,
    users: Longs,
    payoff_weight: float,
    mode: int,
) -> None:
    """The events' payoffs are normalised. One above 1 counts as that many payoffs of 1."""
    posterior, totals, context = state.posterior, state.posterior.totals[0], scratch.context
    skipped_until = 0
    for row in range(len(events)):
        event = events[row]
        if mode == LEARN and event["slot"] == 0:
            skipped_until = row + is_clicked_through(guard, events, row)
        if row < skipped_until:
            continue
        if not (row and _same(contexts[row], contexts[row - 1]) and row != skipped_until):
            transform(state.basis, contexts[row], context)
        payoff = min(max(event["payoff"], 0.0), 1.0)
        if mode != REMEMBER:
            mean, variance = predict(tree, posterior, state.drift, context.features, event, scratch.gains)
            expected = match_moments(mean, variance, 0.0)[0]
            if mode == LEARN:
                user = users[row] if len(users) and users[row] else event["number"]
                known = event["offset"] + posterior.slots[event["slot"], 0] - posterior.slots[0, 0]
                event["attention"] = sigmoid(mean) / sigmoid(mean - known)
                _judge(state, guard, scratch, event, user, expected, payoff)
            if not event["weight"]:
                continue
            weight = event["weight"] * payoff_weight * min(max(event["payoff"], 1.0), MOST_WEIGHT)
            slope, curvature = weighted_moments(mean, variance, payoff, weight)
            error = weight * (payoff - expected) * (payoff - expected)
            update(posterior, state.basis.power, scratch.gains, event["slot"], slope, curvature, error)
            totals["information"] += payoff_weight * expected * (1 - expected)
            totals["clock"] += 1
            totals["rate"] += (expected - totals["rate"]) / min(totals["clock"], 500)
            posterior.nodes[event["item"]]["exposure"] += weight * totals["rate"] * event["attention"]
        if state.probes and (mode != LEARN or _watches_ball(state, event)):
            age = events[len(events) - 1]["number"] - event["number"] if mode == REMEMBER else 0
            remember(state.ball, context, event, payoff, totals["clock"] - age)
        if mode == LEARN:
            refresh(tree, posterior, state.drift, state.exploration, state.bounds, int64(event["item"]), True)
            # The bounds of other nodes go stale as the shared model learns, so each is refreshed in its turn.
            turn = totals["nodes"] - 1 - event["number"] % totals["nodes"]
            refresh(tree, posterior, state.drift, state.exploration, state.bounds, turn, False)


@inner_kernel
def _judge(
    state: Parts, guard: Guard, scratch: Scratch, event: Records, user: int, expected: float, payoff: float
) -> None:
    """Fill in a new event's weight."""
    ball, tallies, totals = state.ball, scratch.tallies, state.posterior.totals[0]
    cell, watching = scratch.context.cells[0], _watches_ball(state, event)
    held = gather(
        ball, scratch.context, state.probes * watching, int64(event["item"]), totals["clock"], tallies
    )
    sums = tallies.sums[tallies.rows[event["item"]]]
    attention = np.float64(event["attention"])
    on_top = bounded(expected / attention)
    corrected = bounded(attention * correct(ball, sums, on_top)[0])
    if not admits(guard, cell, user, corrected, payoff):
        return
    event["weight"] = max(learn_strengths(ball, sums, on_top, attention, payoff), 1e-6)
    if watching:
        adapt_radii(ball.radii[cell], held)
    if tastes_changed(guard, corrected, payoff):
        totals["clock"] += state.drift.leap


@inner_kernel
def _watches_ball(state: Parts, event: Records) -> bool:
    return bool(is_useful(state.ball) or event["number"] < WATCHED or not event["number"] % GLANCE)


@inner_kernel
def _same(one: Floats, other: Floats) -> bool:
    for column in range(len(one)):
        if one[column] != other[column] and not (math.isnan(one[column]) and math.isnan(other[column])):
            return False
    return True
