"""What the network is told of each candidate. Every feature is positive, and the network takes its logarithm.

The small constants keep each logarithm finite, and make "never" only a little less than "once".
"""

import math

import numpy as np

from bandwood.arrays import Doubles, Floats, Records
from bandwood.behaviour.tables import CART, DAY, HOUR, LIFETIMES, PURCHASE, VISIT, Tables, Tokens, as_int
from bandwood.behaviour.workspace import EVIDENCE, Goods, Indices, distance
from bandwood.compiled import inner_kernel, shared_kernel

# Where each group of features starts. The first group is the evidence itself.
ROUGH = EVIDENCE
POPULARITY = ROUGH + 1
AGE = POPULARITY + 9
HABITS = AGE + 1
TOKENS = HABITS + 16
LIKENESS = TOKENS + 8
REQUEST = LIKENESS + 2
GIVEN = REQUEST + 1

FLOOR = 1e-4  # of evidence
USUAL_AGE = 30.0 * DAY  # stands for a date that is missing or lies ahead
TOKEN_HISTORY = 192  # the latest items, whose tokens say what interests the user
LIKENESS_SOURCES = 6


@inner_kernel
def describe(work: Records, indices: Indices, tables: Tables, goods: Goods, count: int) -> None:
    """Fill `work.candidates` and `work.features` for the candidates that `gather` has left."""
    for row in range(count):
        index = work.ranked[row].value
        work.candidates[row] = work.items[index]
        for kind in range(EVIDENCE):
            work.features[kind, row] = work.evidence[kind, index] + FLOOR
        work.features[ROUGH, row] = work.ranked[row].key + 1e-9
    _fetch(work, tables, goods, count)
    _popularity(work, tables, goods.dates, count)
    _find_habits(work, indices, count)
    _habits(work, count)
    _find_interests(work, goods.tokens)
    _tokens(work, goods.tokens, count)
    _likeness(work, goods.tree.centre, count)
    _request(work, tables, count)


@inner_kernel
def _fetch(work: Records, tables: Tables, goods: Goods, count: int) -> None:
    centres, tokens, dates, fetched = goods.tree.centre, goods.tokens, goods.dates, 0.0
    for row in range(count):
        leaf = work.candidates[row]
        fetched += tables.items[leaf].first_tick + tables.items[leaf].added + dates[leaf] + tokens[leaf, 0]
        for column in range(0, centres.shape[1], 15):
            fetched += centres[leaf, column]
    work.fetched = fetched


@inner_kernel
def _put(work: Records, row: int, first: int, values: tuple[float, ...]) -> None:
    for column in range(len(values)):
        work.features[first + column, row] = values[column]


@shared_kernel
def _popularity(work: Records, tables: Tables, dates: Doubles, count: int) -> None:
    tick = tables.totals[0].tick
    for row in range(count):
        item, age = tables.items[work.candidates[row]], work.now - dates[work.candidates[row]]
        for scale in range(len(LIFETIMES)):
            fading = max((item.last_tick - tick) / LIFETIMES[scale], -30.0)
            work.features[POPULARITY + scale, row] = item.trends[scale] * math.exp(fading) + 0.2
        values = (
            item.count + 0.5,
            (tick - item.first_tick + 100) / (tick + 100),
            (tick - item.last_tick + 10) / 1000,
            (item.repeats + 0.2) / (item.count + 4.0),
            (item.purchases + 1.0) / (item.count + 2.0),
            (max(age, 0.0) + 6 * HOUR) / USUAL_AGE if age > -DAY else 1.0,
        )
        _put(work, row, POPULARITY + len(LIFETIMES), values)


@shared_kernel
def _find_habits(work: Records, indices: Indices, count: int) -> None:
    """Sum up each candidate's part in the request's history, a step at a time."""
    for index in range(work.own_end + 1):
        work.rows[index] = -1
    for row in range(count):
        work.habits[row] = work.no_habit[0]
        if work.ranked[row].value <= work.own_end:
            work.rows[work.ranked[row].value] = row
    start = 0
    while start < work.length:
        step, end, given = work.past[start].step, start, 0
        while end < work.length and work.past[end].step == step:
            given += indices[work.past[end].item] <= work.given
            end += 1
        for place in range(start, end):
            row = work.rows[indices[work.past[place].item]]
            if row >= 0:
                _add_to_habit(work.habits[row], work.past[place], 1 / math.sqrt(end - start), given)
        start = end


@inner_kernel
def _add_to_habit(habit: Records, past: Records, share: float, given: int) -> None:
    """`share` is the event's part in its step, which also held `given` of the request's given items."""
    if habit.times == 0:
        habit.last_step, habit.last_ago = past.step, past.ago
    habit.first_step, habit.first_ago = past.step, past.ago
    habit.times += 1
    habit.by_months += share / (1 + past.ago / (60 * DAY)) ** 2
    habit.by_days += 1 / (1 + past.ago / (14 * DAY)) ** 3
    habit.by_steps += 1 / (1 + past.step / 20) ** 2
    habit.by_last_steps += 1 / (1 + past.step) ** 2
    habit.bought += past.kind == PURCHASE
    habit.carted += past.kind == CART
    habit.with_given += given * share
    habit.in_small_steps += share * share
    habit.same_hour += _in_phase(past.ago, DAY)
    habit.same_weekday += _in_phase(past.ago, 7 * DAY)


@inner_kernel
def _in_phase(ago: float, period: float) -> float:
    """1 at a whole number of periods, and nearly 0 halfway between."""
    off = ago / period - math.floor(ago / period + 0.5)
    return 1 / (1 + 50 * off * off) ** 2


@shared_kernel
def _habits(work: Records, count: int) -> None:
    for row in range(count):
        habit = work.habits[row]
        usual_gap = (habit.first_ago - habit.last_ago + VISIT) / max(habit.times - 1, 1)
        values = (
            habit.times + 0.25,
            habit.by_months + 0.02,
            habit.by_days + 0.02,
            habit.by_steps + 0.02,
            habit.by_last_steps + 0.001,
            habit.last_step + 1.0,
            (habit.times + 0.1) / (habit.first_step + 2.0),
            (habit.last_ago + 60.0) / DAY if habit.times else 1.0,
            (habit.first_ago + 60.0) / DAY if habit.times else 1.0,
            (habit.last_ago + VISIT) / usual_gap if habit.times > 1 else 1.0,
            habit.bought + 0.25,
            habit.carted + 0.25,
            habit.with_given + 0.05,
            habit.in_small_steps + 0.01,
            (habit.same_hour + 0.25) / (habit.times + 1),
            (habit.same_weekday + 0.25) / (habit.times + 1),
        )
        _put(work, row, HABITS, values)


@inner_kernel
def _interest(work: Records, token: int) -> Records:
    return work.interests[(as_int(token) >> 4) % len(work.interests)]


@shared_kernel
def _find_interests(work: Records, tokens: Tokens) -> None:
    recency = 1.0
    for place in range(min(work.length, TOKEN_HISTORY)):
        past = work.past[place]
        for column in range(tokens.shape[1]):
            token = tokens[past.item, column]
            if token:
                interest = _interest(work, token)
                interest.latest = max(interest.latest, np.float32(past.step == 0))
                interest.recent += recency
                interest.times += 1
                interest.today = max(interest.today, 1 / (1 + past.ago / DAY))
        recency *= 0.7


@shared_kernel
def _tokens(work: Records, tokens: Tokens, count: int) -> None:
    """How much of each candidate's brand, words and categories the history has, the rare ones above all."""
    read = min(work.length, TOKEN_HISTORY)
    for row in range(count):
        latest = recent = times = today = lift = 0.0
        total = 4.0
        for column in range(tokens.shape[1]):
            token = tokens[work.candidates[row], column]
            if token:
                interest, rarity = _interest(work, token), as_int(token & 15)
                weight, others = rarity * rarity, max(interest.times - work.habits[row].times, 0.0)
                total += weight
                latest += weight * interest.latest
                recent += weight * math.sqrt(interest.recent)
                times += weight * 4 * others / (others + 5)
                today += weight * interest.today
                lift = max(lift, others * (1 << rarity) / (read + 5))
        rarest = 1.0 + (tokens[work.candidates[row], 0] & 15)
        shares = (latest / total + 0.05, recent / total + 0.05, times / total + 0.05, today / total + 0.02)
        _put(work, row, TOKENS, (*shares, lift + 0.3, (recent + 4) / 30, total / 30, rarest))
    for place in range(read):  # quicker than clearing the whole table
        for column in range(tokens.shape[1]):
            interest = _interest(work, tokens[work.past[place].item, column])
            interest.latest = interest.recent = interest.times = interest.today = 0


@shared_kernel
def _likeness(work: Records, centres: Floats, count: int) -> None:
    """How near each candidate's features are to those of the latest items."""
    for row in range(count):
        leaf, nearest, closeness, weight = as_int(work.candidates[row]), 4.0, 0.01, 1.0
        for source in range(min(work.length, LIKENESS_SOURCES)):
            past = work.past[source]
            if past.item != leaf:
                gap = distance(centres, leaf, as_int(past.item))
                nearest = min(nearest, gap) if past.step == 0 else nearest
                closeness += weight / (1 + 8 * gap)
            weight *= 0.7
        work.features[LIKENESS, row], work.features[LIKENESS + 1, row] = nearest + 0.003, closeness


@shared_kernel
def _request(work: Records, tables: Tables, count: int) -> None:
    """Features that all candidates share, by which the network knows what kind of request this is."""
    length, given, in_visit = work.length, work.given, 0
    while in_visit < length and work.past[in_visit].ago < VISIT:
        in_visit += 1
    ago = work.past[given].ago if length > given else 365.0 * DAY
    values = (
        length + 0.5,
        given + 0.25,
        work.past[length - 1].step + 1.0 if length else 0.5,
        # With nothing given, training knows how long the user lingered and a request does not.
        (ago + (5 if given else VISIT)) / DAY,
        (length - work.own_end + 0.5) / (length + 5),
        in_visit + 0.5,
        work.in_latest + 0.5,
        tables.items[work.past[0].item].count + 0.5 if length else 0.5,
        work.ranked[0].key + FLOOR,
        work.ranked[count // 4].key + FLOOR,
        math.e,  # its logarithm is 1, for the biases
    )
    for row in range(count):
        _put(work, row, REQUEST, values)
