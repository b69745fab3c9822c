"""All six estimates of one policy, from arrays."""

from typing import NamedTuple

import numpy as np

from bandwood.arrays import Doubles, Floats, Ints
from bandwood.catalog.tree import ITEM, NO_NODE, Tree
from bandwood.evaluation.choices import Choices
from bandwood.evaluation.coverage import shown_shares
from bandwood.evaluation.estimators import (
    Average,
    doubly_robust,
    inverse_propensity,
    plain_mean,
    self_normalised,
)
from bandwood.evaluation.features import whitened
from bandwood.evaluation.intervals import Interval, difference, interval
from bandwood.evaluation.pooling import Pooling, choose_pooling
from bandwood.evaluation.rewards import predict_along
from bandwood.evaluation.variation import measure_variation

ESTIMATORS = ("replay", "ips", "snips", "dm", "dr", "tree")
ROUNDING = 0.02  # the relative error that a logged probability may have


class LoggedRows(NamedTuple):
    """Logged events in time order."""

    contexts: Floats  # a few columns on one scale
    items: Ints  # leaves of the tree, or NO_NODE
    payoffs: Doubles  # between 0 and 1
    probabilities: Doubles


class Scores(NamedTuple):
    logged: Average
    rewarded: int  # rows with a payoff above 0
    averages: dict[str, Average]  # by estimator
    pooling: Pooling
    is_pooled: bool  # if not, the tree estimator is doubly robust itself
    clusters: int  # in the layer that the tree estimator uses
    uniform_logger: bool  # if so, the logger's chance of each cluster is known exactly
    ever_shown: float  # the share of the policy's items that appear anywhere in the log

    def interval(self, estimator: str) -> Interval:
        average = self.averages[estimator]
        if estimator == "dm":  # the log says how wrong the reward model is only through the other estimators
            bounds = self.interval("tree")
        elif estimator != "tree":
            bounds = interval(average)
        else:
            low, high = self.pooling.widen(interval(average), average.value)
            bounds = Interval(max(low, 0.0), min(high, 1.0))
            if self.basis != "tree":
                bounds = bounds.including(self.interval(self.by_item))
        return bounds if np.isnan(average.value) else bounds.including(Interval(average.value, average.value))

    @property
    def by_item(self) -> str:
        """The estimator over single items that is compared with the logged system.

        Being self-normalised, it does not mind how many rows happened to match, and for a policy that chooses
        as the logger did it finds no difference at all.
        """
        return "snips" if self.averages["snips"].effective_rows else "dr"

    @property
    def basis(self) -> str:
        """The estimator that the verdict quotes: a trusted tree, unless single items disagree with it."""
        low, high = difference(self.averages[self.by_item], self.logged)
        return "tree" if self.pooling.trusted and low < self.gain("tree") < high else self.by_item

    def gain(self, estimator: str) -> float:
        """The policy's mean payoff less the logged one."""
        return float(np.clip(self.averages[estimator].value, 0, 1)) - self.logged.value

    def gain_interval(self, tail: float) -> Interval:
        """The interval behind the verdict: that over single items, with its low end raised by a trusted tree.

        The tree never lowers the high end. A policy may have found the one hit in a dull cluster, which
        clusters cannot show; it is not likely to have sought out the one dud in a good cluster.
        """
        low, high = difference(self.averages[self.by_item], self.logged, tail)
        if self.basis == "tree":
            pooled = difference(self.averages["tree"], self.logged, tail)
            low = max(low, self.pooling.widen(pooled, self.gain("tree")).low)
        return Interval(max(low, -self.logged.value), min(high, 1 - self.logged.value))


def score(tree: Tree, layers: Ints, rows: LoggedRows, choices: Choices, *, may_pool: bool = True) -> Scores:
    """Lists made for one user must not be pooled: a cluster's items are not alike for that user."""
    payoffs, features = rows.payoffs, whitened(rows.contexts)
    evening = choices.chances[:, 0] / rows.probabilities
    shown = shown_shares(layers, features, rows.items, rows.probabilities, choices.members)
    variation = measure_variation(tree, layers, features, rows.items, payoffs, evening, shown[:, 0])
    of_logged, of_policy = predict_along(layers, variation, features, rows.items, choices.drawn, payoffs)
    averages, by_layer = estimate(rows, choices, shown, of_logged=of_logged, of_policy=of_policy)
    pooling = Pooling(len(layers) - 1, False, 0.0, 0.0)
    if may_pool:
        pooling = choose_pooling(by_layer, variation, float(payoffs.var()))
    if shown[:, pooling.depth].min() < 1:  # nothing in the log says that the items it lacks are like the rest
        pooling = pooling._replace(trusted=False)
    return Scores(
        logged=plain_mean(payoffs),
        rewarded=int(np.count_nonzero(payoffs)),
        averages=averages | {"tree": by_layer[pooling.depth]},
        pooling=pooling,
        is_pooled=pooling.depth < len(layers) - 1,
        clusters=len(np.unique(layers[pooling.depth, (tree.kind == ITEM) & (tree.size > 0)])),
        uniform_logger=_is_uniform(evening[evening > 0]),
        ever_shown=float((np.isin(choices.drawn, rows.items) & (choices.drawn != NO_NODE)).mean()),
    )


def estimate(
    rows: LoggedRows, choices: Choices, shown: Doubles, *, of_logged: Doubles, of_policy: Doubles
) -> tuple[dict[str, Average], list[Average]]:
    """The five estimates over items, and the tree's estimate from each layer, given the model's predictions.

    `shown` is the share of each row's cluster, in each layer, that the logger shows.
    """
    by_layer = [
        doubly_robust(rows.payoffs, chances / rows.probabilities, of_logged=of_logged, of_policy=of_policy)
        for chances in (choices.chances / shown).T
    ]
    uniform, own = choices.chances[:, 0], choices.chances[:, -1]
    matches = np.divide(own, uniform, out=np.zeros(len(own)), where=uniform > 0)
    by_item = {
        "replay": self_normalised(rows.payoffs, matches),
        "ips": inverse_propensity(rows.payoffs, by_layer[-1].weights),
        "snips": self_normalised(rows.payoffs, by_layer[-1].weights),
        "dm": plain_mean(of_policy),
        "dr": by_layer[-1],
    }
    return by_item, by_layer


def _is_uniform(evening: Doubles) -> bool:
    """Whether the logger gave all allowed items one chance. It may have had other items besides."""
    return bool(len(evening) and evening.min() > (1 - ROUNDING) * max(evening.max(), 1))
