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
from bandwood.recommender.clicks import Click, Clicks

PRIOR_PURCHASES = 4.0  # how many of its own an item or cluster needs to count as much as its parent
OPTIMISM = 0.5  # standard deviations
LEADERS = 2048
_DELAYS = np.array([0.0, *60 * 2.0 ** np.arange(18)])  # the edges of the bins, in seconds
# The columns of the totals. SPEND is revenue in multiples of the item's price, over the PAID purchases.
SHOWN, CLICKS, EXPOSURE, PURCHASES, PAID, SPEND = range(6)


@dataclass
class Conversions:
    totals: Doubles = field(default_factory=lambda: np.zeros((0, 6)))  # by leaf, of the settled clicks
    log_values: Doubles = field(default_factory=lambda: np.zeros(0))  # by node, the price apart
    leaders: Ints = field(default_factory=lambda: np.zeros(0, np.int32))  # the items likeliest to earn most
    until_estimate: int = 0  # clicks and purchases

    def count_shown(self, leaves: Ints) -> None:
        self.totals = grown(self.totals, int(leaves.max(initial=0)) + 1)
        self.totals[leaves[leaves != NO_NODE], SHOWN] += 1

    def settle(self, click: Click, catalog: Catalog) -> None:
        if (leaf := catalog.leaf.get(click.item)) is not None:
            self.totals = grown(self.totals, leaf + 1)
            spend = click.revenue and click.revenue / _prices(catalog, np.array([leaf]))[0]
            self.totals[leaf, CLICKS:] += 1, 1, click.delay is not None, spend > 0, spend

    def log_value(self, items: Ints, catalog: Catalog, objective: str) -> Doubles:
        """What a click on each item is worth. Items added since the last estimate are worth the average."""
        log_values = self.log_values[np.where(items < len(self.log_values), items, ROOT)]
        return log_values + np.log(_prices(catalog, items)) if objective == "revenue" else log_values

    def estimate(self, clicks: Clicks, catalog: Catalog, objective: str, now: float) -> None:
        """Work out every item's value anew. That is done less often as the work grows."""
        totals, walk = self._with_young(clicks, catalog, now), outline(catalog.tree)
        running = np.vstack([np.zeros(6), totals[walk.items].cumsum(axis=0)])
        sums = running[walk.stop] - running[walk.start]
        rate = (sums[ROOT, PURCHASES] + 1) / (sums[ROOT, EXPOSURE] + 20)
        values = _pooled(catalog, walk, sums[:, PURCHASES], sums[:, EXPOSURE], rate)
        if objective == "revenue":
            spend = sums[ROOT, SPEND] / sums[ROOT, PAID] if sums[ROOT, PAID] else 1.0
            values *= _pooled(catalog, walk, sums[:, SPEND] / spend, sums[:, PAID], 1)
        self.log_values = np.log(values) + OPTIMISM / np.sqrt(sums[:, PURCHASES] + PRIOR_PURCHASES)
        click_rate = (sums[ROOT, CLICKS] + 1) / (sums[ROOT, SHOWN] + 20)
        click_rates = _pooled(catalog, walk, sums[:, CLICKS], sums[:, SHOWN], click_rate)
        earnings = self.log_value(walk.items, catalog, objective) + np.log(click_rates[walk.items])
        self.leaders = walk.items[np.argsort(-earnings, kind="stable")[:LEADERS]].astype(np.int32)
        self.until_estimate = 16 + int(min(sums[ROOT, CLICKS] / 8, (len(clicks) + len(catalog)) / 32))

    def renumbered(self, moved: Ints, nodes: int) -> "Conversions":
        """For a rebuilt tree. It needs an `estimate` before it is used."""
        kept = np.flatnonzero(moved[: len(self.totals)] != NO_NODE)
        totals = np.zeros((nodes if len(kept) else 0, 6))
        totals[moved[kept]] = self.totals[kept]
        return Conversions(totals)

    def _with_young(self, clicks: Clicks, catalog: Catalog, now: float) -> Doubles:
        leaf, nodes = catalog.leaf, len(catalog.tree.kind)
        rows = [(leaf[c.item], now - c.time, c.delay, c.revenue) for c in clicks if c.item in leaf]
        found, ages, delays, revenues = np.array(rows, float).reshape(-1, 4).T
        leaves, bought = found.astype(np.int32), ~np.isnan(delays)
        totals = grown(self.totals, nodes)[:nodes].copy()
        exposures = share_by_age(ages, delays[bought])
        spends = revenues / _prices(catalog, leaves)
        for column, counts in enumerate([None, exposures, bought, spends > 0, spends]):
            totals[:, CLICKS + column] += np.bincount(leaves, counts, nodes)
        return totals


def share_by_age(ages: Doubles, delays: Doubles) -> Doubles:
    """For clicks of these ages, the share of their purchases that will have come, given the delays so far."""
    ages = ages.clip(0, _DELAYS[-1])
    # A bin's rate is its purchases over the clicks that have lived through it.
    lived = np.diff([np.minimum(ages, edge).sum() for edge in _DELAYS]) / np.diff(_DELAYS)
    rates = np.histogram(delays.clip(0, _DELAYS[-1]), _DELAYS)[0] / np.maximum(lived, 1)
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
