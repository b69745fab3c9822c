"""Tells a tracker that loses clicks from a change in tastes.

Both make the favourites pay less than expected, but a tracker loses the other items' payoffs just as much.
So after a fall the policy learns nothing, shows other items more often, and sees whether they have gained.
"""

import math
from typing import NamedTuple

import numpy as np

from bandwood.arrays import Floats, Records
from bandwood.compiled import inner_kernel
from bandwood.policies.adaptive.guard import ALARM, BUCKETS, MATURE
from bandwood.policies.adaptive.model.algebra import fill

LOSS = 2.5  # a fall by this factor is noticed at once,
FALL, FALL_ALARM = 0.75, 25.0  # and one to this share slowly, since new contexts also disappoint for a while
LOOSE_LEVEL = 0.01  # the variance that the intercept keeps once it has moved
LEAST_PROBES, MOST_PROBES = 0.03, 0.5  # shares of the slots

USUAL, OUTAGE, NEW_TASTES = range(3)

OUTAGE_TOTALS = np.dtype(
    [
        ("unpaid", "f8"),  # the payoff expected since one last came
        ("missing", "f8"),  # CUSUM for a LOSS
        ("fall", "f8"),  # and for a FALL
        ("settled", "f8"),  # payoffs since the start, or since the last lasting fall
        ("level_moved", "f8"),  # 1 if that fall was the same for all items
        # The rest is of this outage.
        ("events", "f8"),
        ("paid", "f8"),
        ("expected", "f8"),
        ("expected_with_gains", "f8"),
        ("evidence", "f8"),  # for new tastes, against a new level
    ]
)


class Outage(NamedTuple):
    totals: Records  # one record
    shows: Floats  # in this outage, by a hash of the item


def no_outage() -> Outage:
    return Outage(np.zeros(1, OUTAGE_TOTALS), np.zeros(BUCKETS, np.float32))


@inner_kernel
def is_on(totals: Records) -> bool:
    return bool(max(totals["unpaid"], totals["missing"]) > ALARM or totals["fall"] > FALL_ALARM)


def probing_share(outage: Outage) -> float:
    """The share of slots for any item. The fewer payoffs still come, the less those could tell."""
    totals = outage.totals[0]
    if not is_on(totals):
        return 0.0
    return min(max(2 * float(totals["paid"] / (totals["expected"] + ALARM)), LEAST_PROBES), MOST_PROBES)


@inner_kernel
def note_payoff(outage: Outage, item: Records, rate: float, expected: float, payoff: float) -> None:
    """Watch for silence, and by Page's test for the two kinds of fall. `rate` is the usual payoff.

    Only items whose own payoffs are known can fall. Of the others, the model may just have guessed wrong.
    """
    totals, is_known = outage.totals[0], item["variance"] < item["prior"] / 2
    if is_known and not is_on(totals):
        totals["fall"] = max(totals["fall"] + payoff * math.log(FALL) + (1 - FALL) * expected, 0.0)
    totals["settled"] += payoff
    if is_known and totals["settled"] > MATURE:
        totals["missing"] = min(max(totals["missing"] + expected - LOSS * payoff, 0.0), 2 * ALARM)
    # The model soon expects little of a crawler, and would then go on learning from it for long.
    totals["unpaid"] = 0 if payoff > 0 else totals["unpaid"] + max(expected, rate)
    if totals["events"] and not (totals["missing"] or is_on(totals)):
        _reset(outage)


@inner_kernel
def diagnose(outage: Outage, item: int, items: int, rate: float, expected: float, payoff: float) -> int:
    """Wald's test of whether poor or seldom shown items have gained on the favourites."""
    totals, bucket = outage.totals[0], item % BUCKETS
    if not is_on(totals):
        return USUAL
    is_seldom_shown = min(items, BUCKETS) * (outage.shows[bucket] - 1) <= totals["events"]
    gain = math.sqrt(max(rate / expected, 1.0) + is_seldom_shown)
    outage.shows[bucket] += 1
    totals["events"] += 1
    totals["paid"] += payoff
    totals["expected"] += expected
    totals["expected_with_gains"] += expected * gain
    totals["evidence"] += payoff * math.log(gain * totals["expected"] / totals["expected_with_gains"])
    if abs(totals["evidence"]) < ALARM / 2 and totals["paid"] < MATURE:
        return OUTAGE
    totals["level_moved"] = totals["evidence"] < 0
    totals["unpaid"] = totals["missing"] = totals["fall"] = totals["settled"] = 0
    _reset(outage)
    return USUAL if totals["level_moved"] else NEW_TASTES


@inner_kernel
def level_variance(outage: Outage) -> float:
    """The least for the intercept, so that it takes up a fall, and the rise when the tracker is mended."""
    totals = outage.totals[0]
    return float(totals["level_moved"] * max(1 / (1 + totals["settled"]), LOOSE_LEVEL))


@inner_kernel
def _reset(outage: Outage) -> None:
    totals = outage.totals[0]
    totals["events"] = totals["paid"] = totals["evidence"] = 0
    totals["expected"] = totals["expected_with_gains"] = 0
    fill(outage.shows, 0.0)
