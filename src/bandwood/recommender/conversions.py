"""What follows a click on each item: the chance of a purchase, and its value, pooled over the tree.

A young click has had little time to become a purchase, so it counts only as the share of purchases that come
that soon (Chapelle 2014). A purchase that has not come yet is therefore not taken for a refusal.
"""

from dataclasses import dataclass, field

import numpy as np

from bandwood.arrays import Doubles, Ints, grown
from bandwood.catalog import Catalog
from bandwood.catalog.layers import Outline, outline
from bandwood.catalog.tree import NO_NODE, ROOT
from bandwood.recommender.clicks import Click

PRIOR_PURCHASES = 4.0  # how many of its own an item or cluster needs to count as much as its parent
OPTIMISM = 0.5  # standard deviations
LEADERS = 2048
MAX_RECENT = 500_000  # clicks whose ages are known. Earlier ones have had all the time that they need.
_DELAYS = np.array([0.0, *60 * 2.0 ** np.arange(18)])  # the edges of the bins, in seconds
# The columns of the totals. SPEND is revenue in multiples of the item's price, over the PAID purchases.
# An estimate adds EXPOSURE: the clicks, each counted by its age.
SHOWN, CLICKS, PURCHASES, PAID, SPEND, EXPOSURE = range(6)


@dataclass
class Conversions:
    totals: Doubles = field(default_factory=lambda: np.zeros((0, 5)))  # by leaf
    clicks: int = 0
    recent: Doubles = field(default_factory=lambda: np.zeros((0, 2)))  # a ring of clicks: leaf and time
    delays: Doubles = field(default_factory=lambda: np.zeros(len(_DELAYS) - 1))  # purchases, by bin
    log_values: Doubles = field(default_factory=lambda: np.zeros(0))  # by node, the price apart
    leaders: Ints = field(default_factory=lambda: np.zeros(0, np.int32))  # the items likeliest to earn most
    until_estimate: int = 0  # clicks and purchases

    def count_shown(self, leaves: Ints) -> None:
        self.totals = grown(self.totals, int(leaves.max(initial=0)) + 1)
        self.totals[leaves[leaves != NO_NODE], SHOWN] += 1

    def count_click(self, before: Click | None, after: Click, catalog: Catalog) -> None:
        if (leaf := catalog.leaf.get(after.item)) is None:
            return
        self.totals, self.until_estimate = grown(self.totals, leaf + 1), self.until_estimate - 1
        if before is None:
            self.recent = grown(self.recent, min(self.clicks + 1, MAX_RECENT))
            self.recent[self.clicks % MAX_RECENT] = leaf, after.time
            self.totals[leaf, CLICKS] += 1
            self.clicks += 1
            return
        price = _prices(catalog, np.array([leaf]))[0]
        for click, sign in (before, -1), (after, 1):
            if click.delay is not None:
                purchase = np.array([1, click.revenue > 0, click.revenue / price])
                self.delays[np.searchsorted(_DELAYS[1:-1], click.delay, "right")] += sign
                self.totals[leaf, PURCHASES:] += sign * purchase
        self.totals[leaf] = self.totals[leaf].clip(0)  # the price may have changed since the purchase

    def log_value(self, items: Ints, catalog: Catalog, objective: str) -> Doubles:
        """What a click on each item is worth. Items added since the last estimate are worth the average."""
        log_values = self.log_values[np.where(items < len(self.log_values), items, ROOT)]
        return log_values + np.log(_prices(catalog, items)) if objective == "revenue" else log_values

    def estimate(self, catalog: Catalog, objective: str, now: float) -> None:
        """Work out every item's value anew. That is done less often as the work grows."""
        nodes, walk = len(catalog.tree.kind), outline(catalog.tree)
        leaves, times = self.recent[: min(self.clicks, MAX_RECENT)].T
        still_to_come = 1 - share_by_age(now - times, self.delays, self.clicks - len(times))
        totals = grown(self.totals, nodes)[:nodes]
        totals = np.c_[totals, totals[:, CLICKS] - np.bincount(leaves.astype(int), still_to_come, nodes)]
        running = np.vstack([np.zeros(6), totals[walk.items].cumsum(axis=0)])
        sums = running[walk.stop] - running[walk.start]
        rate = (sums[ROOT, PURCHASES] + 1) / (sums[ROOT, EXPOSURE] + 20)
        values = _pooled(catalog, walk, sums[:, PURCHASES], sums[:, EXPOSURE], rate)
        if objective == "revenue":
            spend = sums[ROOT, SPEND] / sums[ROOT, PAID] if sums[ROOT, PAID] and sums[ROOT, SPEND] else 1.0
            values *= _pooled(catalog, walk, sums[:, SPEND] / spend, sums[:, PAID], 1)
        self.log_values = np.log(values) + OPTIMISM / np.sqrt(sums[:, PURCHASES] + PRIOR_PURCHASES)
        click_rate = (sums[ROOT, CLICKS] + 1) / (sums[ROOT, SHOWN] + 20)
        click_rates = _pooled(catalog, walk, sums[:, CLICKS], sums[:, SHOWN], click_rate)
        earnings = self.log_value(walk.items, catalog, objective) + np.log(click_rates[walk.items])
        self.leaders = walk.items[np.argsort(-earnings, kind="stable")[:LEADERS]].astype(np.int32)
        self.until_estimate = 16 + int(min(sums[ROOT, CLICKS] / 8, (len(times) + len(catalog)) / 32))

    def renumbered(self, moved: Ints, nodes: int) -> "Conversions":
        """For a rebuilt tree. It needs an `estimate` before it is used."""
        kept = np.flatnonzero(moved[: len(self.totals)] != NO_NODE)
        totals, recent = np.zeros((nodes if len(kept) else 0, 5)), self.recent.copy()
        totals[moved[kept]] = self.totals[kept]
        recent[:, 0] = moved[recent[:, 0].astype(int)].clip(ROOT)
        return Conversions(totals, self.clicks, recent, self.delays)


def share_by_age(ages: Doubles, delays: Doubles, older: int = 0) -> Doubles:
    """For clicks of these ages, the share of their purchases that will have come.

    `delays` counts in bins the purchases so far, of these clicks and of so many `older` ones.
    """
    ages = ages.clip(0, _DELAYS[-1])
    # A bin's rate is its purchases over the clicks that have lived through it.
    lived = older + np.diff([np.minimum(ages, edge).sum() for edge in _DELAYS]) / np.diff(_DELAYS)
    rates = delays / np.maximum(lived, 1)
    if not rates.any():
        return np.zeros(len(ages))
    return np.asarray(np.interp(ages, _DELAYS, np.r_[0, rates.cumsum()] / rates.sum()))


def _pooled(catalog: Catalog, walk: Outline, counts: Doubles, exposures: Doubles, overall: float) -> Doubles:
    """Each node's rate, under a gamma prior around its parent's."""
    rates = np.full(len(counts), float(overall))
    for depth in range(1, int(walk.depth.max()) + 1):
        nodes = np.flatnonzero(walk.depth == depth)
        prior = rates[catalog.tree.parent[nodes]]
        rates[nodes] = (counts[nodes] + PRIOR_PURCHASES) / (exposures[nodes] + PRIOR_PURCHASES / prior)
    return rates


def _prices(catalog: Catalog, items: Ints) -> Doubles:
    """A usual price stands in for a missing one."""
    prices = catalog.prices.take(items)
    if (prices > 0).all():
        return prices
    sample = catalog.prices[:: len(catalog.prices) // 256 + 1]
    return np.where(prices > 0, prices, np.median(sample[sample > 0]) if (sample > 0).any() else 1.0)
