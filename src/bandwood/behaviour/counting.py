"""Events into the tables: the user's history, the item's popularity, and links to the user's last items."""

import math

from bandwood.arrays import Ints, Records
from bandwood.behaviour.links import peek, strengthen
from bandwood.behaviour.tables import (
    CART,
    DAY,
    HOUR,
    IMPRESSION,
    LIFETIMES,
    MAX_HISTORY,
    MAX_LINKS,
    PURCHASE,
    RARE_TOKENS,
    REFUND,
    TRENDING,
    VISITORS,
    Tables,
    Tokens,
    as_int,
    takers_of,
)
from bandwood.compiled import inner_kernel, kernel, shared_kernel

WINDOW = 24  # an event is linked with so many before it
HUMAN_PACE = 1000.0  # events in a day, past which a user's further events soon count for nothing
NOTABLE, NEGLIGIBLE = 0.3, 0.01  # weights above which an event enters the rings, and makes links
NEARLY_ALL = 0.95  # of a purchase's value: a refund of so much takes the purchase back
ROOM = max(2 * MAX_HISTORY + 2, 4 * WINDOW * MAX_LINKS)  # in a pool, that is enough for any one event


@kernel
def count_events(
    tables: Tables,
    parents: Ints,
    tokens: Tokens,
    events: Records,
    start: int,
    asked: int,
    rate: float,
    learn: bool,
) -> int:
    """Count from `start` on. Return the place of the first event that was not counted.

    That is where a pool needs more room, or else a step after `asked` that is drawn, at `rate`, as an
    example for the network.
    """
    totals = tables.totals[0]
    for place in range(start, len(events)):
        event = events[place]
        if is_full(tables):
            return place
        starts_step = place == 0 or not _same_step(events[place - 1], event)
        if place > asked and starts_step and _is_drawn(tables, event, rate):
            return place
        totals.events += 1
        totals.steps += starts_step
        if event.kind == REFUND:
            _refund(tables, event)
        else:
            _count(tables, parents, tokens, event, learn and event.kind != IMPRESSION)
    return len(events)


@inner_kernel
def _is_drawn(tables: Tables, event: Records, rate: float) -> bool:
    """In a small shop even a user at a human pace, or one who keeps repeating, could make most examples."""
    if event.user == 0 or event.kind in (REFUND, IMPRESSION):
        return False
    totals = tables.totals[0]
    draw = (totals.events * 0x9E3779B97F4A7C1 >> 20) % 65_536 / 65_536
    trust = _trust(tables.users[event.user], event.time, min(HUMAN_PACE, 20 + totals.tick / 50))
    return bool(draw < rate * trust and _repeats(tables, event)[1] <= 3)


@inner_kernel
def is_full(tables: Tables) -> bool:
    totals = tables.totals[0]
    return bool(
        min(len(tables.entries) - totals["entries_end"], len(tables.links) - totals["links_end"]) < ROOM
    )


@kernel
def step_end(events: Records, start: int) -> int:
    end = start + 1
    while end < len(events) and _same_step(events[start], events[end]):
        end += 1
    return end


@inner_kernel
def _same_step(one: Records, other: Records) -> bool:
    """A step is the lines of one order, or else a single event."""
    return bool(one.order and one.order == other.order and one.user == other.user and one.kind == other.kind)


@inner_kernel
def _pace(user: Records, time: int) -> float:
    return float(user.pace * math.exp(-abs(float(time) - user.last) / DAY))


@inner_kernel
def _trust(user: Records, time: int, limit: float) -> float:
    return min(1.0, limit / (_pace(user, time) + 1)) ** 2


@inner_kernel
def _count(tables: Tables, parents: Ints, tokens: Tokens, event: Records, learn: bool) -> None:
    user, item, totals = tables.users[event.user], tables.items[event.item], tables.totals[0]
    weight, repeat = _weigh(tables, event) if learn else (0.0, False)
    totals.time = max(totals.time, event.time)
    if learn:
        if item.events == 0:
            item.first_tick = totals.tick
        totals.tick += weight
        item.events += 1
        _add_weight(item, totals.tick, weight, event.kind, repeat)
        _raise_peaks(tables, parents, event.item)
    if weight > NOTABLE:
        for column in range(RARE_TOKENS):
            token = tokens[event.item, column]
            if token:
                takers = tables.takers[takers_of(token)]
                takers.items[takers.events % len(takers.items)] = event.item
                takers.events += 1
    if event.user:
        place = _append(tables, event, weight)
        if weight > NEGLIGIBLE:
            _link(tables, place, max(user.start, place - WINDOW), place, 1.0)
        if weight > NOTABLE:
            visitor = tables.visitors[event.item, item.events % VISITORS]
            visitor[0], visitor[1] = event.user, user.dropped + place - user.start


@inner_kernel
def _weigh(tables: Tables, event: Records) -> tuple[float, bool]:
    """What an event adds to the counts, and whether it repeats one of the user's.

    Repeats, and events at an inhuman pace, say less and less of what others want.
    """
    ever, today = _repeats(tables, event)
    worth = 2 if event.kind in (CART, PURCHASE) else 1
    trust = _trust(tables.users[event.user], event.time, HUMAN_PACE)
    return worth * trust / ((1 + today * today) * math.sqrt(1 + ever)), ever > 0


@inner_kernel
def _repeats(tables: Tables, event: Records) -> tuple[int, int]:
    """How often the user's history has the event's item and kind: ever, and within a day."""
    user, ever, today = tables.users[event.user], 0, 0
    for place in range(user.start, user.start + user.size):
        entry = tables.entries[place]
        if entry.item == event.item and entry.kind == event.kind:
            ever += 1
            today += abs(float(event.time) - entry.time) < DAY
    return ever, today


@inner_kernel
def _add_weight(item: Records, tick: float, weight: float, kind: int, repeat: bool) -> None:
    for scale in range(len(LIFETIMES)):
        faded = item.trends[scale] * math.exp((item.last_tick - tick) / LIFETIMES[scale])
        item.trends[scale] = max(faded + weight, 0.0)
    item.last_tick = tick
    item.count = max(item.count + weight, 0.0)
    item.repeats += weight * repeat
    item.purchases = max(item.purchases + weight * (kind == PURCHASE), 0.0)


@inner_kernel
def _raise_peaks(tables: Tables, parents: Ints, node: int) -> None:
    """A peak is the logarithm of a trend plus the fading so far, and so needs no upkeep as time passes."""
    item = tables.items[node]
    peak = math.log(1 + item.trends[TRENDING]) + item.last_tick / LIFETIMES[TRENDING]
    above = as_int(node)
    while above >= 0 and tables.peaks[above] < peak:
        tables.peaks[above] = peak
        above = parents[above]


@shared_kernel
def _append(tables: Tables, event: Records, weight: float) -> int:
    """Put an event in its user's history, in time order, and return its place."""
    user, totals, entries = tables.users[event.user], tables.totals[0], tables.entries
    user.pace, user.last = _pace(user, event.time) + 1, event.time
    if user.size == MAX_HISTORY:
        user.start, user.size, user.room = user.start + 1, user.size - 1, user.room - 1
        user.dropped += 1
        totals.entries -= 1
    if user.size == user.room:
        for offset in range(user.size):
            entries[totals.entries_end + offset] = entries[user.start + offset]
        user.start, user.room = totals.entries_end, 2 * user.size + 2
        totals.entries_end += user.room
    place = user.start + user.size
    while place > user.start and entries[place - 1].time > event.time:
        entries[place] = entries[place - 1]
        place -= 1
    entry = entries[place]
    entry.item, entry.time, entry.order, entry.kind = event.item, event.time, event.order, event.kind
    entry.value, entry.weight = event.value, weight
    user.size += 1
    totals.entries += 1
    return int(place)


@shared_kernel
def _link(tables: Tables, place: int, start: int, end: int, sign: float) -> None:
    """Link the entry at `place` with each from `start` to `end`, mainly by the weight of the later one."""
    item, peeked = tables.entries[place].item, 0
    for other in range(start, end):
        peeked += peek(tables, item, tables.entries[other].item) + peek(
            tables, tables.entries[other].item, item
        )
    if peeked < 0:  # never, but the compiler must not know that the reads are unused
        return
    for other in range(start, end):
        first, second = tables.entries[min(place, other)], tables.entries[max(place, other)]
        if first.item != second.item and first.weight > NEGLIGIBLE:
            weight = sign * second.weight * min(2 * first.weight, 1.0)
            one_order = first.order != 0 and first.order == second.order
            follows = 0.0 if one_order else weight / abs(place - other) ** 1.3
            together = weight * (0.25 if one_order or second.time - first.time < HOUR else 0.08)
            strengthen(tables, first.item, second.item, follows, 0.0, together)
            strengthen(tables, second.item, first.item, 0.0, follows, together)


@inner_kernel
def _refund(tables: Tables, event: Records) -> None:
    """Take back the user's latest purchase of the item, or that of the refund's order if it names one."""
    if event.user >= len(tables.users):  # the order's buyer has been erased since
        return
    user, entries, item = tables.users[event.user], tables.entries, tables.items[event.item]
    end = user.start + user.size
    for place in range(end - 1, user.start - 1, -1):
        entry = entries[place]
        in_order = event.order == 0 or event.order == entry.order
        if entry.item == event.item and entry.kind == PURCHASE and in_order:
            if 0 < event.value < NEARLY_ALL * entry.value:  # the user keeps some of it
                entry.value -= event.value
                return
            if entry.weight > 0:
                _link(tables, place, max(user.start, place - WINDOW), min(end, place + WINDOW + 1), -1.0)
                _add_weight(item, item.last_tick, -float(entry.weight), PURCHASE, False)
                item.events -= 1
            for later in range(place + 1, end):
                entries[later - 1] = entries[later]
            user.size -= 1
            tables.totals[0].entries -= 1
            return
