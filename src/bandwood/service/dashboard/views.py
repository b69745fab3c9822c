"""The figures that the dashboard shows."""

import time
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from bandwood.arrays import Doubles, grown
from bandwood.catalog.layers import Outline, outline
from bandwood.catalog.tree import ITEM, NO_NODE, ROOT
from bandwood.recommender import Recommender
from bandwood.recommender.request import Request
from bandwood.service.lift import Group, Lift, lift
from bandwood.service.replica import Replica
from bandwood.service.service import Service
from bandwood.service.tally import STEPS_KEPT, Step, Totals

MOST_CHILDREN = 50


class Point(Struct):
    """The rates are shares of decisions with a reward, among those that the model made and those held out."""

    time: float
    per_minute: float
    click_rate: float | None
    holdout_rate: float | None


class Arm(Struct):
    """`payoff` is the mean reward per decision, counted from the bottom of the reward range."""

    decisions: int
    payoff: float


class Comparison(Struct):
    """The model against one kind of holdout. There is no lift while it is too early to tell."""

    baseline: str
    model: Arm
    holdout: Arm
    lift: Lift | None


class Summary(Struct):
    """Totals over all replicas, discarded decisions apart. `example` is a recent context."""

    decisions: int
    rewarded: int
    open: int
    lag: float
    store_failing: bool
    rewards_stopped: bool
    last_reward: float | None
    since_reward: int
    holdout: float
    trials: list[Comparison]
    timeline: list[Point]
    example: dict[str, Any] | None


class Node(Struct):
    """A cluster or an item. A rebuild of the tree changes the numbers."""

    node: int
    name: str


class Child(Node):
    """`share` is of the parent's traffic. `payoff` is the mean reward each time that an item was shown."""

    is_item: bool
    items: int
    shown: int
    share: float
    payoff: float | None


class Branch(Struct):
    """A cluster's busiest children, and how many `more` it has."""

    path: list[Node]
    children: list[Child]
    more: int


class Reason(Struct):
    """`parts` add up to `score`."""

    id: str
    title: str
    probability: float
    score: float
    path: list[str]
    parts: dict[str, float]


class Reasons(Struct):
    """A list as the model would draw it now."""

    items: list[Reason]


def summary(service: Service, seconds: int) -> Summary:
    totals = service.replica.tally.totals
    latest = service.replica.recommender.ledger.open.oldest()
    return Summary(
        decisions=totals.decisions,
        rewarded=totals.rewarded,
        open=service.replica.open_decisions,
        lag=service.follower.lag,
        store_failing=service.committer.failure is not None,
        rewards_stopped=service.rewards_have_stopped(),
        last_reward=totals.last_reward,
        since_reward=totals.since_reward,
        holdout=service.settings.holdout,
        trials=[_comparison(baseline, *groups) for baseline, groups in totals.trials.items()],
        timeline=timeline(totals, seconds, time.time()),
        example=msgspec.msgpack.decode(latest.context) if latest else None,
    )


def _comparison(baseline: str, model: Group, holdout: Group) -> Comparison:
    arms = Arm(model.decisions, model.mean), Arm(holdout.decisions, holdout.mean)
    return Comparison(baseline, *arms, lift(model, holdout))


def timeline(totals: Totals, seconds: int, now: float) -> list[Point]:
    """The step in progress is left out until enough of it has passed to give a rate."""
    steps, last = totals.timelines[seconds], int(now / seconds - 0.2)
    first = max(min([*steps, last - 1]), last - STEPS_KEPT + 1)
    points = []
    for number in range(first, last + 1):
        step = steps.get(number, Step())
        served_for = min(now, (number + 1) * seconds) - max(number * seconds, totals.since or 0.0)
        per_minute = 60 * step.decisions / max(served_for, seconds / 5)
        click_rate = _ratio(step.rewarded - step.held_rewarded, step.decisions - step.held)
        points.append(Point(number * seconds, per_minute, click_rate, _ratio(step.held_rewarded, step.held)))
    return points


def branch(replica: Replica, node: int) -> Branch:
    """The root stands in for a node that is no longer in the tree."""
    catalog, lowest = replica.recommender.catalog, replica.recommender.reward_range[0]
    walk = outline(catalog.tree)
    if node >= len(walk.depth) or walk.depth[node] == NO_NODE:
        node = ROOT
    children = np.array([child for child in catalog.children(node) if catalog.count(child)], int)
    shown, payoff = (_sums(each, walk, children) for each in (replica.tally.shown, replica.tally.payoff))
    busiest, total = np.argsort(-shown, kind="stable")[:MOST_CHILDREN], shown.sum()
    rows = [
        Child(
            node=child,
            name=catalog.name(child),
            is_item=bool(catalog.tree.kind[child] == ITEM),
            items=catalog.count(child),
            shown=round(times),
            share=_ratio(times, total) or 0.0,
            payoff=_ratio(paid + lowest * times, times),
        )
        for child, times, paid in zip(
            *(each[busiest].tolist() for each in (children, shown, payoff)), strict=True
        )
    ]
    path = [Node(step, catalog.name(step)) for step in catalog.path(node)]
    return Branch(path, rows, len(children) - len(rows))


def _sums(by_leaf: Doubles, walk: Outline, nodes: Any) -> Doubles:
    running = np.concatenate([[0.0], grown(by_leaf, len(walk.depth))[walk.items].clip(0).cumsum()])
    return np.asarray(running[walk.stop[nodes]] - running[walk.start[nodes]])


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole > 0 else None


def reasons(recommender: Recommender, request: Request) -> Reasons:
    choice = recommender.choose(
        request.context,
        request.k,
        exclude=request.filter.exclude,
        among=request.filter.among,
        category=request.filter.category,
        rng=np.random.default_rng(),  # the model's own stream must stay as it is on every replica
    )
    found = []
    for item, probability in zip(choice.items, choice.probabilities, strict=True):
        why = recommender.explain(request.context, item)
        found.append(
            Reason(item, recommender.catalog.title(item) or item, probability, why.score, why.path, why.parts)
        )
    return Reasons(found)
