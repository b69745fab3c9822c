"""Decides which events to learn from. Bots and broken trackers show as payoffs far from those expected.

All traffic is watched, and so is that of each cell of contexts, since a fault may touch one platform only.
"""

import math
from typing import NamedTuple

import numpy as np

from bandwood.arrays import Floats, Ints, Records
from bandwood.compiled import inner_kernel

ALARM = 10.0  # a log likelihood ratio; a false alarm comes about once in e to this power of tests
FLOOD = 8.0  # the rise in the odds of a payoff that is taken for a bot
LONGEST_FLOOD = 32_768  # events; a rise that lasts longer is real
FALL = 0.75  # the fall in those odds that is taken for a change in tastes
USER_SHARE = 10.0  # a user counts for at most this many average users
USER_BUCKETS = 1024
ALL_TRAFFIC = -1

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
        ("fall", "f8"),  # CUSUM for a fall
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
    return Guard(np.zeros(2, WATCH), np.zeros(1, TRAFFIC), np.zeros(USER_BUCKETS, np.float32))


def with_new_cells(old: Guard, nearest: Ints) -> Guard:
    """Each cell goes on from the `nearest` old one. The users' earlier events now count half."""
    guard = Guard(old.watches[np.r_[nearest, ALL_TRAFFIC]], old.traffic.copy(), old.users / np.float32(2))
    guard.traffic["user_events"] /= 2
    return guard


def is_silent(guard: Guard) -> bool:
    return bool(guard.watches["unpaid"][ALL_TRAFFIC] > ALARM)


@inner_kernel
def admits(guard: Guard, cell: int, user: int, expected: float, payoff: float) -> bool:
    traffic = guard.traffic[0]
    # A young model is often wrong, and has little to lose.
    longest = min(traffic["events"], 2 * FLOOD * traffic["paid"] / max(payoff, 0.2), LONGEST_FLOOD)
    usual = _is_usual(guard.watches[cell], expected, payoff, longest)
    usual &= _is_usual(guard.watches[ALL_TRAFFIC], expected, payoff, longest)
    if not (usual and _within_share(guard, user % USER_BUCKETS)):
        return False
    traffic["events"] += 1
    traffic["paid"] += payoff
    return True


@inner_kernel
def is_clicked_through(guard: Guard, events: Records, first: int) -> int:
    """If every slot of the list that starts here paid, which is too unlikely for a person, its length."""
    length = 0
    while first + length < len(events) and events[first + length]["slot"] == length:
        if events[first + length]["payoff"] <= 0:
            return 0
        length += 1
    rate = (guard.traffic[0]["paid"] + 1) / (guard.traffic[0]["events"] + 2)
    return length if length > 2 and -length * math.log(rate) > ALARM else 0


@inner_kernel
def tastes_changed(guard: Guard, expected: float, payoff: float) -> bool:
    """Page's test for fewer payoffs than were expected."""
    traffic = guard.traffic[0]
    traffic["fall"] = max(traffic["fall"] + payoff * math.log(FALL) + (1 - FALL) * expected, 0.0)
    if traffic["fall"] < ALARM:
        return False
    traffic["fall"] = 0
    return True


@inner_kernel
def _is_usual(watch: Records, expected: float, payoff: float, longest: float) -> bool:
    watch["unpaid"] = 0 if payoff > 0 else watch["unpaid"] + expected
    watch["flood"] = min(max(watch["flood"] + _log_ratio(FLOOD, expected, payoff), 0.0), 2 * ALARM)
    flooded = watch["flood"] > ALARM
    watch["held"] = (watch["held"] + flooded) * (watch["flood"] > 0)
    return bool(watch["unpaid"] <= ALARM and not (flooded and watch["held"] < longest))


@inner_kernel
def _within_share(guard: Guard, bucket: int) -> bool:
    traffic, events = guard.traffic[0], guard.users[bucket]
    if events > USER_SHARE * max(traffic["user_events"] / max(traffic["users"], 1.0), USER_SHARE):
        return False
    traffic["users"] += events == 0
    traffic["user_events"] += 1
    guard.users[bucket] += 1
    return True


@inner_kernel
def _log_ratio(factor: float, expected: float, payoff: float) -> float:
    """How much likelier the payoff is if its odds are `factor` times those expected."""
    return payoff * math.log(factor) - math.log(1 + (factor - 1) * expected)
