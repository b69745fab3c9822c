"""A small shop for driving `Behaviour` by item ids, and streams of events with a planted answer."""

import numpy as np

from bandwood.behaviour import Behaviour
from bandwood.catalog.catalog import Catalog
from bandwood.catalog.filters import Filter
from bandwood.observations import parse_events

START = 1_700_000_000
DAY = 86_400
ITEMS = [f"i{number}" for number in range(200)]


class Shop:
    def __init__(self, items=ITEMS):
        self.catalog = Catalog.build(items, seed=1)
        self.behaviour = Behaviour(self.catalog, 1)

    def observe(self, events, **options):
        batch = parse_events(events, START)
        return self.behaviour.observe(batch, self.catalog.find_all(batch.item), **options).tolist()

    def chances(self, user=None, given=(), now=None, **rules):
        now = now or self.behaviour.latest or START
        allowed = self.catalog.allowed(Filter(**rules))
        found = self.behaviour.suggest(user, self.catalog.find_all(given), now, allowed)
        return dict(zip(self.catalog.ids[found.items], found.chances.tolist(), strict=True))

    def top(self, k, user=None, given=(), **options):
        return list(self.chances(user, given, **options))[:k]

    def seen(self, user, kinds=None):
        return set(self.catalog.ids[self.behaviour.seen(user, kinds)])

    def neighbours(self, item, n=1000):
        return self.catalog.ids[self.behaviour.neighbours(self.catalog.find(item), n)].tolist()

    def add(self, items):
        self.behaviour.follow(self.catalog, self.catalog.add(items))

    def rebuild(self):
        self.catalog, moved = self.catalog.rebuilt()
        self.behaviour = self.behaviour.regrown(self.catalog, moved)


def views(user, items, time=START, kind="view"):
    return [{"user": user, "item": item, "kind": kind, "time": time + at} for at, item in enumerate(items)]


def order(user, number, items, time=START, kind="purchase"):
    return [{"user": user, "item": item, "kind": kind, "order": number, "time": time} for item in items]


def baskets(count, seed=0, start=START):
    """Each order has an even item, the odd one after it, and one at random."""
    rng, events = np.random.default_rng(seed), []
    for number in range(count):
        pair = 2 * rng.integers(30)
        lines = rng.permutation([pair, pair + 1, rng.integers(60, len(ITEMS))])
        user = f"u{rng.integers(count)}"
        events += order(user, f"{seed}-{number}", [ITEMS[line] for line in lines], start + 600 * number)
    return events


def walks(count, seed=0):
    """Each visit goes up through the first 50 items, one at a time."""
    firsts = np.random.default_rng(seed).integers(46, size=count)
    visits = (views(f"v{n}", ITEMS[first : first + 5], START + 60 * n) for n, first in enumerate(firsts))
    return [event for visit in visits for event in visit]
