"""Where the intercept and the slots start when events are learned again.

Learning one event at a time is slow to tell a poor slot from the poor items that are put in it.
"""

import math

import numpy as np

from bandwood.arrays import Doubles, Records
from bandwood.policies.adaptive.model.posterior import INTERCEPT, SLOTS

ROUNDS = 30


def first_slots(events: Records, payoffs: Doubles) -> Doubles:
    """Means and variances, from a fit of each payoff as its item's rate times its slot's share."""
    slots, (_, items) = events["slot"], np.unique(events["item"], return_inverse=True)
    by_item, by_slot, shares = np.bincount(items, payoffs), np.bincount(slots, payoffs, SLOTS), np.ones(SLOTS)
    for _ in range(ROUNDS * slots.any()):
        usual = (payoffs.sum() + 1) / shares[slots].sum()
        rates = (by_item + 1) / (np.bincount(items, shares[slots]) + 1 / usual)
        shares = (by_slot + 1) / (np.bincount(slots, rates[items], SLOTS) + 1)
        shares /= shares[0]
    result = np.zeros((SLOTS + 1, 2))
    clicks = np.minimum(shares * (by_slot[0] + 1) / (np.count_nonzero(slots == 0) + 2), 0.99)
    log_odds = np.log(clicks / (1 - clicks))
    result[1:SLOTS] = np.c_[log_odds - log_odds[0], 1 / np.sqrt(1 + by_slot)][1:]
    # While little has paid, that is then no fault of the items that happened to be shown.
    result[INTERCEPT, 0] = mean_log_odds(payoffs)
    return result


def mean_log_odds(payoffs: Doubles) -> float:
    return math.log((payoffs.sum() + 0.1) / (len(payoffs) - payoffs.sum() + 0.1))
