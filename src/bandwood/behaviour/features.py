"""What the ranker is told of each candidate. Every feature is positive, and the ranker takes its logarithm."""

import math

import numpy as np

from bandwood.arrays import Doubles, Ints, Records
from bandwood.behaviour.slots import distance
from bandwood.behaviour.tables import CART, DAY, HOUR, LIFETIMES, PURCHASE, VISIT, Tables
from bandwood.behaviour.workspace import CANDIDATES, EVIDENCE, SOURCES
from bandwood.catalog.tree import Tree
from bandwood.compiled import inner_kernel, lean_kernel, shared_kernel

# Where each group of features starts. The first group is the evidence itself.
ROUGH = EVIDENCE
POPULARITY = ROUGH + 1
AGE = POPULARITY + 9
HABIT = AGE + 1
LIKENESS = HABIT + 13
REQUEST = LIKENESS + 11

FLOOR = 1e-4
UNKNOWN_AGE = 30.0 * DAY

# The sums that `_tally_own` keeps for a candidate.
_TIMES, _FADED, _QUICK, _LAST_STEP, _FIRST_STEP, _LAST_AGO, _FIRST_AGO, _BOUGHT, _CARTED, _WITH_GIVEN = range(
    10
)
_KIN, _KIN_AGO = 10, 11


@lean_kernel
def describe(work: Records, slots: Ints, tables: Tables, tree: Tree, dates: Doubles, count: int) -> None:
    """Fill `work.candidates` and `work.features` for the candidates that `gather` has left."""
    for slot in range(work.own_end + 1):
        work.rows[slot] = CANDIDATES
    for row in range(count):
        slot = work.ranked[row].value
        work.candidates[row] = work.items[slot]
        if slot <= work.own_end:
            work.rows[slot] = row
        for kind in range(EVIDENCE):
            work.features[row, kind] = work.evidence[slot, kind] + FLOOR
        work.features[row, ROUGH] = work.ranked[row].key + FLOOR / 100
    _popularity(work, tables, dates, count)
    _tally_own(work, slots, tree, count)
    _habits(work, count)
    _likeness(work, tables, tree, count)
    _request(work, tables, count)


@inner_kernel
def _put(work: Records, row: int, first: int, values: tuple[float, ...]) -> None:
    for column in range(len(values)):
        work.features[row, first + column] = values[column]


@shared_kernel
def _popularity(work: Records, tables: Tables, dates: Doubles, count: int) -> None:
    tick = tables.totals[0].tick
    for row in range(count):
        leaf = work.candidates[row]
        item = tables.items[leaf]
        for scale in range(len(LIFETIMES)):
            trend = item.trends[scale] * math.exp((item.last_tick - tick) / LIFETIMES[scale])
            work.features[row, POPULARITY + scale] = trend + 0.2
        age = work.now - dates[leaf] if leaf < len(dates) else math.nan
        values = (
            item.count + 0.5,
            (tick - item.first_tick + 100) / (tick + 100),
            (tick - item.last_tick + 10) / 1000,
            (item.repeats + 0.2) / (item.count + 4.0),
            (item.purchases + 1.0) / (item.count + 2.0),
            (max(age, 0.0) + 6 * HOUR) / UNKNOWN_AGE if age > -HOUR else 1.0,
        )
        _put(work, row, POPULARITY + len(LIFETIMES), values)


@shared_kernel
def _tally_own(work: Records, slots: Ints, tree: Tree, count: int) -> None:
    """Sum up each candidate's part in the request's history, a step at a time."""
    own, start = work.own, 0
    for row in range(count):
        for column in range(own.shape[1]):
            own[row, column] = 0
    while start < work.length:
        step, end, shared = work.past[start].step, start, 0
        while end < work.length and work.past[end].step == step:
            shared += slots[work.past[end].item] <= work.given_end
            end += 1
        size = 1 / math.sqrt(end - start)
        for place in range(start, end):
            past = work.past[place]
            row = work.rows[slots[past.item]]
            if row < CANDIDATES:
                if own[row, _TIMES] == 0:
                    own[row, _LAST_STEP], own[row, _LAST_AGO] = step, past.ago
                own[row, _FIRST_STEP], own[row, _FIRST_AGO] = step, past.ago
                own[row, _TIMES] += 1
                own[row, _FADED] += size * math.exp(-past.ago / (60 * DAY))
                own[row, _QUICK] += 1 / (1 + step) ** 2
                own[row, _BOUGHT] += past.kind == PURCHASE
                own[row, _CARTED] += past.kind == CART
                own[row, _WITH_GIVEN] += shared * size
        start = end
    tally, last = work.tally, len(work.tally) - 1
    for place in range(len(tally)):
        tally[place].key = tally[place].value = 0
    for place in range(min(work.length, 256)):
        past = work.past[place]
        kin = tally[tree.parent[past.item] & last]
        if kin.key == 0:
            kin.value = min(past.ago, 1e9)
        kin.key += 1
    for row in range(count):
        kin = tally[tree.parent[work.candidates[row]] & last]
        own[row, _KIN], own[row, _KIN_AGO] = kin.key, kin.value if kin.key else 365.0 * DAY


@shared_kernel
def _habits(work: Records, count: int) -> None:
    for row in range(count):
        own = work.own[row]
        times = own[_TIMES]
        usual_gap = (own[_FIRST_AGO] - own[_LAST_AGO] + VISIT) / max(times - 1, 1)
        values = (
            times + 0.25,
            own[_FADED] + 0.02,
            own[_QUICK] + 0.001,
            own[_LAST_STEP] + 1.0,
            (times + 0.1) / (own[_FIRST_STEP] + 2.0),
            (own[_LAST_AGO] + 60.0) / DAY if times else 1.0,
            (own[_FIRST_AGO] + 60.0) / DAY if times else 1.0,
            (own[_LAST_AGO] + VISIT) / usual_gap if times > 1 else 1.0,
            own[_BOUGHT] + 0.25,
            own[_CARTED] + 0.25,
            own[_WITH_GIVEN] + 0.05,
            max(own[_KIN] - times, 0) + 0.25,
            (own[_KIN_AGO] + VISIT) / DAY,
        )
        _put(work, row, HABIT, values)


@shared_kernel
def _likeness(work: Records, tables: Tables, tree: Tree, count: int) -> None:
    """How near each candidate is to the sources: in its features, its popularity and its time on sale."""
    sources, centre, tick = min(work.length, SOURCES // 2), tree.centre, tables.totals[0].tick + 100
    popularity = debut = total = 0.0
    for source in range(sources):
        item = tables.items[work.past[source].item]
        weight = 0.7**source
        popularity += weight * math.log(item.count + 1)
        debut += weight * (item.first_tick if item.events else tick)
        total += weight
    popularity, debut = math.exp(popularity / (total + 1e-9)), debut / (total + 1e-9)
    for row in range(count):
        leaf = np.int64(work.candidates[row])
        latest = nearest = 4.0
        close = recent = mean = twins = 0.0
        weight = 1.0
        for source in range(sources):
            past = work.past[source]
            gap = distance(centre, leaf, centre, np.int64(past.item)) if past.item != leaf else 2.0
            nearest = min(nearest, gap)
            latest = min(latest, gap) if past.step == 0 else latest
            close += 1 / (1 + 8 * gap)
            recent += weight / (1 + 8 * gap)
            mean += gap
            twins += weight / (1 + 200 * gap)
            weight *= 0.7
        item = tables.items[leaf]
        ratio = (item.count + 1) / popularity
        values = (
            latest + 0.003,
            nearest + 0.003,
            (close + 0.01) / (sources + 1),
            recent + 0.01,
            (mean + 0.1) / (sources + 1),
            twins + 0.001,
            distance(centre, leaf, centre, np.int64(0)) + 0.05,
            ratio,
            max(ratio, 1 / ratio),
            abs((item.first_tick if item.events else tick) - debut) / tick + 0.003,
            (abs(item.last_tick - tables.items[work.past[0].item].last_tick) + 10) / 1000 if sources else 1.0,
        )
        _put(work, row, LIKENESS, values)


@shared_kernel
def _request(work: Records, tables: Tables, count: int) -> None:
    """Features that all candidates share, by which the ranker knows what kind of request this is."""
    length, given = work.length, work.given
    in_visit = in_latest = 0
    for place in range(min(length, 64)):
        in_visit += work.past[place].ago < VISIT
        in_latest += work.past[place].step == 0
    latest = tables.items[work.past[0].item if length else 0]
    ago = work.past[given].ago if length > given else 365.0 * DAY
    values = (
        length + 0.5,
        given + 0.25,
        work.past[length - 1].step + 1.0 if length else 0.5,
        (ago + (5 if given else VISIT)) / DAY,
        (length - work.own_end + 0.5) / (length + 5),
        in_visit + 0.5,
        in_latest + 0.5,
        latest.count + 0.5,
        (tables.totals[0].tick - latest.first_tick + 100) / (tables.totals[0].tick + 100),
        work.ranked[0].key + FLOOR,
        work.ranked[count // 4].key + FLOOR,
        (work.past[length - 1].ago + VISIT) / DAY if length else 1.0,
        math.e,  # its logarithm is 1, for the biases
    )
    for row in range(count):
        _put(work, row, REQUEST, values)
