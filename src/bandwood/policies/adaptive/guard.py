"""Decides which events to learn from. Bots show as payoffs far from the usual.

All traffic is watched, and so is that of each cell of contexts, since a fault may touch one platform only.
A fall in all traffic's payoffs is for `outage.py`.
"""

import math
from typing import NamedTuple

import numpy as np

from bandwood.arrays import Floats, Ints, Records
from bandwood.compiled import inner_kernel
from bandwood.policies.adaptive.model.algebra import int64

ALARM = 10.0  # a log likelihood ratio; a false alarm comes about once in e to this power of tests
FLOOD = 8.0  # the rise in the odds of a payoff that is taken for a bot
LONGEST_FLOOD = 32_768  # events; a rise that lasts longer is real
MATURE = 300.0  # payoffs; before that, a rise is more likely the policy's own doing
USER_SHARE = 3.0  # a user counts for at most this many average users,
FEW_EVENTS = 30.0  # who are taken to have at least this many events
BUCKETS = 1024  # of hashes
ALL_TRAFFIC = -1
REVERSE, HOLD, ADMIT = -1, 0, 1

WATCH = np.dtype(
    [
        ("unpaid", "f8"),  # the payoff expected since one last came
        ("flood", "f8"),  # CUSUM for a rise
        ("held", "f8"),  # events held back in this flood
    ]
)
TRAFFIC = np.dtype(
    [
        ("events", "f8"),  # that were let through
        ("paid", "f8"),  # their payoffs
        ("suspects", "f8"),  # the events left of a list that looks like a bot's
        ("leaked", "f8"),  # the payoffs let through since the CUSUM for a rise was last 0
        ("user_events", "f8"),  # the sum of `users`
        ("users", "f8"),  # its buckets in use
    ]
)


class Guard(NamedTuple):
    watches: Records  # per cell, and last for all traffic
    traffic: Records  # one record
    users: Floats  # recent events, by a hash of the user


def new_guard() -> Guard:
    """For one cell."""
    return Guard(np.zeros(2, WATCH), np.zeros(1, TRAFFIC), np.zeros(BUCKETS, np.float32))


def with_new_cells(old: Guard, nearest: Ints) -> Guard:
    """Each cell goes on from the `nearest` old one. The users' earlier events now count half."""
    guard = Guard(old.watches[np.r_[nearest, ALL_TRAFFIC]], old.traffic.copy(), old.users / np.float32(2))
    guard.traffic["user_events"] /= 2
    return guard


@inner_kernel
def is_silent(guard: Guard, cell: int, expected: float, payoff: float) -> bool:
    """Whether many payoffs in a row have failed to come in a cell."""
    watch = guard.watches[cell]
    silent = watch["unpaid"] > ALARM and not payoff > 0
    watch["unpaid"] = 0 if payoff > 0 else watch["unpaid"] + expected
    return bool(silent)


@inner_kernel
def verdict(guard: Guard, events: Records, cell: int, user: int, rate: float, expected: float) -> int:
    """What to do with the first of these events. `rate` is the usual payoff, and `expected` its own.

    A flood takes a few payoffs to notice, and what they taught would stand for as long as it lasts. So once
    it is certain, as many of its later payoffs, which are like them, are learned in reverse.
    """
    traffic, overall, payoff = guard.traffic[0], guard.watches[ALL_TRAFFIC], min(events[0]["payoff"], 1.0)
    if not events[0]["slot"]:
        traffic["suspects"] = _suspect_events(guard, events, rate, expected)
    if not traffic["suspects"]:
        return ADMIT if _admits(guard, cell, user, rate, expected, max(payoff, 0.0)) else HOLD
    traffic["suspects"] -= 1
    if not (0 < payoff <= traffic["leaked"] and overall["flood"] == 2 * ALARM):
        return HOLD
    traffic["leaked"] -= payoff
    return REVERSE


@inner_kernel
def _suspect_events(guard: Guard, events: Records, rate: float, expected: float) -> int:
    """The length of the list that `events` starts with if it looks like a bot's, or else 0.

    Either far more lists than usual have paid of late, or every slot of this one paid against long odds.
    """
    traffic, length, paid, best = guard.traffic[0], 0, 0, 0.0
    while length < len(events) and events[length]["slot"] == length:
        payoff = min(events[length]["payoff"], 1.0)
        length, paid, best = length + 1, paid + (payoff > 0), max(best, payoff)
    usual = 1 - (1 - max(expected, rate)) * math.exp((length - 1) * math.log(1 - rate))
    flooded = _is_flooded(guard.watches[ALL_TRAFFIC], traffic, usual, best, length)
    clicked_through = paid == length > 2 and traffic["paid"] > 0 and -length * math.log(rate) > ALARM
    return length if flooded or clicked_through else 0


@inner_kernel
def _admits(guard: Guard, cell: int, user: int, rate: float, expected: float, payoff: float) -> bool:
    traffic, watch, overall = guard.traffic[0], guard.watches[cell], guard.watches[ALL_TRAFFIC]
    watch["held"] = max(watch["held"], overall["held"])  # or a lasting rise would be held back twice
    flooded = _is_flooded(watch, traffic, max(expected, rate), payoff, int64(1))
    if flooded or not _within_share(guard, user % BUCKETS):
        return False
    traffic["events"] += 1
    traffic["paid"] += payoff
    traffic["leaked"] = min(traffic["leaked"] + payoff, ALARM) * (overall["flood"] > 0)
    return True


@inner_kernel
def _is_flooded(watch: Records, traffic: Records, expected: float, payoff: float, events: int) -> bool:
    """It goes by the earlier payoffs only, so a false alarm biases nothing, and the bar can be low."""
    flooded = watch["flood"] > ALARM / 2
    log_ratio = payoff * math.log(FLOOD) - math.log(1 + (FLOOD - 1) * expected)
    watch["flood"] = min(max(watch["flood"] + log_ratio, 0.0), 2 * ALARM)
    watch["held"] = (watch["held"] + flooded * events) * (watch["flood"] > 0)
    return bool(
        flooded and traffic["paid"] > MATURE and watch["held"] < min(traffic["events"], LONGEST_FLOOD)
    )


@inner_kernel
def _within_share(guard: Guard, bucket: int) -> bool:
    traffic, events = guard.traffic[0], guard.users[bucket]
    if events > USER_SHARE * max(traffic["user_events"] / max(traffic["users"], 1.0), FEW_EVENTS):
        return False
    traffic["users"] += events == 0
    traffic["user_events"] += 1
    guard.users[bucket] += 1
    return True
