"""Learning from one event at a time: the model, the ball, the running totals and the promises."""

from typing import NamedTuple

import numpy as np

from bandwood.arrays import Doubles, Ints, Records
from bandwood.catalog.tree import ROOT, Tree
from bandwood.compiled import inner_kernel, lean_kernel
from bandwood.policies.adaptive.ageing import has_slumped, unsettle
from bandwood.policies.adaptive.ball import (
    OWN_ENTRY,
    Ball,
    Tallies,
    adapt_radii,
    favour,
    gather,
    is_useful,
    judge,
    remember,
    row_of,
)
from bandwood.policies.adaptive.basis import Seen
from bandwood.policies.adaptive.evidence import note_evidence
from bandwood.policies.adaptive.inference import Workspace, absorb, predict, settle
from bandwood.policies.adaptive.likelihood import weigh
from bandwood.policies.adaptive.mind import Mind
from bandwood.policies.adaptive.model import Model
from bandwood.policies.adaptive.priors import Evidence
from bandwood.policies.adaptive.survey import renew_promise

RECENT = 1000  # events
RECENT_PAYOFF = 100.0
STALE = 0.02  # an event that is less fresh than this teaches the model nothing
MOST_WEIGHT = 10.0
# A ball that has not helped after WATCHED events only sees every GLANCE-th, until it does.
WATCHED, GLANCE = 4096, 7
SETTLE_EVERY = 3

# The columns of `outcomes`, in the order that the ball takes them.
PAYOFF, ATTENTION, FRESHNESS, TIME, OFFSET = range(5)


class Events(NamedTuple):
    items: Ints
    slots: Ints
    outcomes: Doubles  # PAYOFF and OFFSET are given; the rest is filled in when the event is first learned


class Lessons(NamedTuple):
    """What learning reads and writes besides the mind."""

    evidence: Evidence
    work: Workspace
    tallies: Tallies


@lean_kernel
def learn(tree: Tree, mind: Mind, lessons: Lessons, seen: Seen, events: Events, again: bool) -> None:
    """Learn events in order. `again` is for a replay, which leaves the ball and the promises alone."""
    model, totals, work = mind.model, mind.model.totals[0], lessons.work
    for row in range(len(events.items)):
        item, outcome, slot = events.items[row], events.outcomes[row], model.slots[events.slots[row]]
        totals["events"] += 1
        if events.slots[row] and not model.slots[0, 1]:
            # Were the first slot fixed, the others and the root would be slow to settle.
            model.slots[0, 1] = 1
        length = predict(tree, model, mind.pace, work, seen.features[row], item, outcome[PAYOFF])
        mean, variance = slot[0] + outcome[OFFSET], slot[1]
        for index in range(length + 1):
            mean, variance = mean + work.terms[index]["mean"], variance + work.terms[index]["variance"]
        expected, slope, curvature = weigh(mean, variance, outcome[PAYOFF])
        if not again:
            outcome[ATTENTION], outcome[TIME] = (
                np.exp(min(slot[0] - model.slots[0, 0], 0.0)),
                totals["events"] * mind.pace.ball,
            )
            watching = is_useful(mind.ball) or totals["events"] < WATCHED or not totals["events"] % GLANCE
            _visit_ball(mind.ball, lessons.tallies, seen, row, watching, item, expected, outcome)
        weight = outcome[FRESHNESS] * _note_payoff(totals, expected, outcome[PAYOFF])
        if outcome[FRESHNESS] > STALE:
            noise = expected * (1 - expected)
            note_evidence(
                model, lessons.evidence, work, length, weight * slope, weight * noise / (1 + noise * variance)
            )
            precision = weight * curvature / (1 - curvature * variance)
            pull = weight * slope / (1 - curvature * variance)
            absorb(model, work, length, slot, precision, pull)
            settle(tree, model, work, item)
        for index in range(length):
            record = model.nodes[work.terms[index]["node"]]
            record["surprise"] += outcome[FRESHNESS] * (outcome[PAYOFF] - expected) ** 2
            record["spent"] += totals["rate"]
        # An offset goes stale as the node's relatives learn, so each block is also settled in its turn.
        if not totals["events"] % SETTLE_EVERY:
            settle(tree, model, work, model.blocks.owner[totals["events"] // SETTLE_EVERY % totals["blocks"]])
        if has_slumped(totals, outcome[PAYOFF]):
            _shake(tree, model, work, mind.pace.shock)
        while not again and item != ROOT:
            renew_promise(tree, model, mind.temper, item)
            item = tree.parent[item]


@inner_kernel
def _shake(tree: Tree, model: Model, work: Workspace, share: float) -> None:
    """The world has changed, and it is not known where."""
    model.totals[0]["earned"] *= 0.25
    for node in range(model.totals[0]["nodes"]):
        if model.nodes[node]["surprise"] > 0:
            unsettle(model, node, share)
    for node in model.blocks.owner[: model.totals[0]["blocks"]]:
        settle(tree, model, work, node)


@inner_kernel
def _visit_ball(
    ball: Ball,
    tallies: Tallies,
    seen: Seen,
    row: int,
    watching: bool,
    item: int,
    expected: float,
    outcome: Doubles,
) -> None:
    point, cells, outcome[FRESHNESS] = seen.points[row], seen.cells[row], 1
    if len(cells) and not watching and outcome[PAYOFF]:
        favour(ball.favourites[cells[0]], item, outcome[PAYOFF])
    elif len(cells) and watching:
        gather(ball, point, cells, item, outcome[TIME], tallies)
        outcome[FRESHNESS] = judge(ball, tallies.sums[row_of(tallies, item)], expected, outcome[PAYOFF])
        adapt_radii(ball, cells[0], tallies)
        remember(ball, point, cells[0], int(tallies.counts[OWN_ENTRY]), item, outcome)


@inner_kernel
def _note_payoff(totals: Records, expected: float, payoff: float) -> float:
    """Return an event's weight: a graded payoff is less noisy than a click of the same mean."""
    step = 1 / min(totals["events"], RECENT)
    totals["earned"] += payoff
    totals["par"] += payoff * (expected - totals["par"]) / min(1 + 0.2 * totals["earned"], RECENT_PAYOFF)
    totals["rate"] += step * (payoff - totals["rate"])
    totals["noise"] += step * (expected * (1 - expected) - totals["noise"])
    totals["grading"] += step * (payoff * (1 - payoff) - totals["grading"])
    return float(1 / max(1 - totals["grading"] / max(totals["noise"], 1e-9), 1 / MOST_WEIGHT))
