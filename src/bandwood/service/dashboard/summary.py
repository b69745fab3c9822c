"""The overview: traffic in a period, the lift, and what needs attention."""

from collections import Counter
from collections.abc import Collection
from typing import Literal

import numpy as np
from msgspec import Struct

from bandwood.arrays import grown
from bandwood.catalog.tree import ITEM, ROOT
from bandwood.service.dashboard.figures import Figures, figures, ratio
from bandwood.service.service import Service
from bandwood.service.state import Replica
from bandwood.service.totals.experiments import PAYOFF, PURCHASES, REVENUE, Experiment
from bandwood.service.totals.lift import Lift, lift
from bandwood.service.totals.timeline import Step, total

MOST_TRIALS = 4


class Traffic(Struct):
    """`coverage` is the share of the available items that were shown."""

    both: Figures
    model: Figures
    holdout: Figures
    coverage: float | None


class Point(Struct):
    """One step of the timeline, which starts at `time`."""

    time: float
    model: Figures
    holdout: Figures
    events: int


class PerVisitor(Struct):
    model: float
    holdout: float
    lift: Lift | None


class TrialResult(Struct):
    """The model against one baseline, with one share held out, from the first such list to the last."""

    baseline: str
    share: float
    start: float
    end: float
    visitors: int
    held_visitors: int
    clicks: PerVisitor
    purchases: PerVisitor
    revenue: PerVisitor


class PlacementRow(Struct):
    """`since_reward` counts lists, and `trial` is the latest."""

    name: str
    traffic: Traffic
    trial: TrialResult | None
    rewards_stopped: bool
    last_reward: float | None
    since_reward: int


class Incoming(Struct):
    """Events by kind, those whose item is unknown, and the rewards that came in time and late."""

    events: dict[str, int]
    unknown: int
    unknown_examples: list[str]
    rewards: int
    late: int


class Summary(Struct):
    """Over all replicas, discarded lists apart. The period runs from `since` to `now`.

    `decisions` and `rewarded` count all lists ever, and those with a payoff.
    """

    since: float
    now: float
    first_list: float | None
    step: int
    reward: Literal["click", "rating", "reward"]
    traffic: Traffic
    timeline: list[Point]
    trials: list[TrialResult]
    placements: list[PlacementRow]
    incoming: Incoming
    decisions: int
    rewarded: int
    open: int
    lag: float
    holdout: float
    store_failing: bool
    set_aside: int  # records of the log that could not be applied
    rewards_stopped: bool
    paused: bool
    holding_back: bool
    keyed: bool
    example_item: str | None


def summary(service: Service, seconds: float, placement: str | None, now: float) -> Summary:
    """Of the last so many seconds, or a little less so as to start at a step."""
    replica = service.replica
    tally, recommender = replica.tally, replica.recommender
    first = min(tally.since or now, now)
    step, timeline = tally.timeline.latest(seconds, first, now)
    is_all = now - seconds <= first
    since, steps = (first, [tally.timeline.all_time]) if is_all else (min(timeline), list(timeline.values()))
    ever = total([tally.timeline.all_time], None, False, True)
    return Summary(
        since=since,
        now=now,
        first_list=tally.first_list,
        step=step,
        reward=_kind_of_reward(replica),
        traffic=_traffic(replica, steps, placement, since),
        timeline=[_point(replica, time, each, placement) for time, each in timeline.items()],
        trials=_trials(replica, placement, MOST_TRIALS),
        placements=[_row(replica, name, steps, since, now) for name in sorted(tally.placements)],
        incoming=_incoming(replica, steps),
        decisions=round(ever.lists),
        rewarded=round(ever.rewarded),
        open=replica.open_decisions,
        lag=service.follower.lag,
        holdout=service.settings.holdout,
        store_failing=service.committer.failure is not None,
        rewards_stopped=service.rewards_have_stopped(),
        set_aside=replica.set_aside,
        paused=recommender.settings.paused,
        holding_back=getattr(recommender.learner, "holding_back", False),
        keyed=service.settings.keys is not None,
        example_item=next(iter(recommender.catalog.leaf), None),
    )


def _kind_of_reward(replica: Replica) -> Literal["click", "rating", "reward"]:
    if replica.recommender.unrewarded == "ignore":
        return "rating"
    return "click" if replica.recommender.reward_range == (0, 1) and not replica.tally.graded else "reward"


def _traffic(replica: Replica, steps: Collection[Step], placement: str | None, since: float) -> Traffic:
    tree, groups = replica.recommender.catalog.tree, ((False, True), (False,), (True,))
    shown = np.zeros(len(tree.kind), bool)
    for name, activity in replica.tally.placements.items():
        if placement in (name, None):
            shown |= grown(activity.last_shown >= since, len(shown))[: len(shown)]
    both, model, holdout = (figures(total(steps, placement, *held), replica.recommender) for held in groups)
    items = int(np.count_nonzero(shown & (tree.kind == ITEM) & (tree.size > 0)))
    return Traffic(both, model, holdout, ratio(items, tree.size[ROOT]))


def _point(replica: Replica, time: float, step: Step, placement: str | None) -> Point:
    model, holdout = (figures(total([step], placement, held), replica.recommender) for held in (False, True))
    return Point(time, model, holdout, step.events.total())


def _row(replica: Replica, name: str, steps: Collection[Step], since: float, now: float) -> PlacementRow:
    activity = replica.tally.placements[name]
    return PlacementRow(
        name=name,
        traffic=_traffic(replica, steps, name, since),
        trial=next(iter(_trials(replica, name, 1)), None),
        rewards_stopped=activity.rewards_have_stopped(now, replica.recommender.wait),
        last_reward=activity.last_reward,
        since_reward=activity.since_reward,
    )


def _trials(replica: Replica, placement: str | None, most: int) -> list[TrialResult]:
    """The latest to start comes first, so that the order holds still."""
    own = [each for each in replica.tally.experiments.all if each.placement == placement]
    return [trial_result(each) for each in own[::-1][:most]]


def trial_result(experiment: Experiment) -> TrialResult:
    def per_visitor(outcome: int) -> PerVisitor:
        model, holdout = (group.moments(outcome) for group in experiment.groups)
        return PerVisitor(model.mean, holdout.mean, lift(model, holdout))

    visitors, held_visitors = (round(group.moments(PAYOFF).n) for group in experiment.groups)
    design = experiment.baseline, experiment.share, experiment.start, experiment.end
    return TrialResult(
        *design, visitors, held_visitors, per_visitor(PAYOFF), per_visitor(PURCHASES), per_visitor(REVENUE)
    )


def _incoming(replica: Replica, steps: Collection[Step]) -> Incoming:
    return Incoming(
        events=sum((step.events for step in steps), Counter()),
        unknown=sum(step.unknown for step in steps),
        unknown_examples=replica.tally.unknown_items,
        rewards=round(total(steps, None, False, True).rated),
        late=sum(step.late for step in steps),
    )
