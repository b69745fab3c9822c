"""Items that are too new to have events. They are suggested beside their likes until they have some."""

import numpy as np

from bandwood.arrays import Floats, Ints, Longs
from bandwood.behaviour.tables import DAY, LIFETIMES, TRENDING, Tables
from bandwood.behaviour.upkeep import repair_peaks
from bandwood.catalog.allowed import Allowed, count_anywhere
from bandwood.catalog.catalog import Catalog
from bandwood.catalog.tree import ARBITRARY, ITEM, ROOT

NEW_FOR = 30 * DAY
ENOUGH_EVENTS = 10  # from which an item stands on its own
LEADERS = 6  # the best candidates, beside which a new item may stand
PER_REQUEST = 2
DISCOUNT = 0.7  # in log-probability, for a new item that is exactly like the one it stands beside


class Newcomers:
    def __init__(self, tables: Tables, catalog: Catalog) -> None:
        self._known_nodes = int(np.flatnonzero(catalog.tree.kind).max(initial=0)) + 1
        self._index(tables, catalog)

    def follow(self, tables: Tables, catalog: Catalog, changed: Ints) -> None:
        added = changed[changed >= self._known_nodes]  # the tree uses no number twice
        self._known_nodes = max(self._known_nodes, int(added.max(initial=0)) + 1)
        tables.items["added"][added] = tables.totals["time"][0]
        self._index(tables, catalog)
        self.promote(added[catalog.dates[added] > 0])

    def promote(self, dated: Ints | Longs) -> None:
        """Have searches of the tree take recent items as a little popular."""
        tables, weeks = self._tables, (self.newest - self._dates[dated]) / (7 * DAY)
        peaks = 2 / (1 + weeks) + tables.totals["tick"] / LIFETIMES[TRENDING]
        tables.peaks[dated] = np.maximum(tables.peaks[dated], peaks)
        if len(dated) or tables.peaks[ROOT]:
            repair_peaks(tables, self._tree)

    def beside(
        self, items: Ints, scores: Floats, given: Ints, now: float, allowed: Allowed
    ) -> tuple[Ints, Floats]:
        """Add new items to ranked candidates, a little below a given or leading item that they are like."""
        if not self._by_cluster:
            return items, scores
        anchors = [(leaf, scores[0]) for leaf in given[-LEADERS:].tolist()]
        offers = self._offers([*anchors, *zip(items[:LEADERS].tolist(), scores[:LEADERS], strict=True)], now)
        best = sorted(offers.keys() - set(given.tolist()), key=lambda leaf: (-offers[leaf], leaf))
        best = [leaf for leaf in best if count_anywhere(self._tree, allowed, leaf)][:PER_REQUEST]
        if not best:
            return items, scores
        items = np.concatenate([items, best], dtype=np.int32)
        scores = np.concatenate([scores, [offers[leaf] for leaf in best]], dtype=np.float32)
        order = np.argsort(-scores, kind="stable")
        order = order[np.sort(np.unique(items[order], return_index=True)[1])]  # each item's higher place
        return items[order], scores[order]

    def _offers(self, anchors: list[tuple[int, float]], now: float) -> dict[int, float]:
        tree, offers = self._tree, dict[int, float]()
        for anchor, score in anchors:
            for leaf in self._by_cluster.get(tree.parent[anchor], ()):
                item = self._tables.items[leaf]
                if item["events"] < ENOUGH_EVENTS and item["added"] > now - NEW_FOR:
                    gap = np.square(tree.centre[leaf] - tree.centre[anchor]).sum()
                    offers[leaf] = max(offers.get(leaf, -np.inf), score - DISCOUNT - gap)
        return offers

    def _index(self, tables: Tables, catalog: Catalog) -> None:
        tree = catalog.tree
        self._tables, self._tree, self._dates = tables, tree, catalog.dates
        self.newest = float(np.fmax.reduce(catalog.dates, initial=0))
        self._by_cluster: dict[int, list[int]] = {}
        if latest := tables.totals["time"][0]:
            new = np.flatnonzero(tables.items["added"] > max(latest - NEW_FOR, 0))
            new = new[(tree.kind[new] == ITEM) & (tree.kind[tree.parent[new]] != ARBITRARY)]
            for leaf, cluster in zip(new.tolist(), tree.parent[new].tolist(), strict=True):
                self._by_cluster.setdefault(cluster, []).append(leaf)
