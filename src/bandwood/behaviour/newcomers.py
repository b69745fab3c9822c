"""Items that are too new to have events. They are suggested beside their likes until they have some."""

import numpy as np

from bandwood.arrays import Doubles, Floats, Ints
from bandwood.behaviour.tables import DAY, LIFETIMES, TRENDING, Tables
from bandwood.behaviour.upkeep import repair_peaks
from bandwood.catalog.allowed import Allowed, count_anywhere
from bandwood.catalog.tree import ARBITRARY, ITEM, Tree

NEW_FOR = 30 * DAY
ENOUGH_EVENTS = 10  # from which an item stands on its own
LEADERS = 6  # the best candidates, beside which a new item may stand
PER_REQUEST = 2
DISCOUNT = 0.7  # in log-probability, for a new item that is exactly like the one it stands beside
NEWEST = 32  # dated items that are candidates as if they were a little popular


class Newcomers:
    def __init__(self, tables: Tables, tree: Tree, dates: Doubles) -> None:
        self._known_nodes = int(np.flatnonzero(tree.kind).max(initial=0)) + 1
        self._index(tables, tree, dates)
        if not tables.peaks[0]:
            self._promote(dates, np.flatnonzero(dates > 0))

    def follow(self, tables: Tables, tree: Tree, changed: Ints, dates: Doubles) -> None:
        added = changed[changed >= self._known_nodes]
        self._known_nodes = max(self._known_nodes, int(added.max(initial=0)) + 1)
        if tables.totals["events"][0]:
            tables.items["added"][added] = tables.totals["time"][0]
        self._index(tables, tree, dates)
        self._promote(dates, added[dates[added] > 0] if len(dates) else added[:0])

    def _index(self, tables: Tables, tree: Tree, dates: Doubles) -> None:
        self._tables, self._tree = tables, tree
        self.newest = float(np.fmax.reduce(dates, initial=0))
        self._by_cluster: dict[int, list[int]] = {}
        if tables.totals["events"][0]:
            new = np.flatnonzero(tables.items["added"] > max(tables.totals["time"][0] - NEW_FOR, 0))
            new = new[(tree.kind[new] == ITEM) & (tree.kind[tree.parent[new]] != ARBITRARY)]
            for leaf, cluster in zip(new.tolist(), tree.parent[new].tolist(), strict=True):
                self._by_cluster.setdefault(cluster, []).append(leaf)

    def _promote(self, dates: Doubles, dated: Ints) -> None:
        tables = self._tables
        newest = dated[np.argsort(dates[dated], kind="stable")[-NEWEST:]]
        tables.peaks[newest] = np.maximum(
            tables.peaks[newest], 1 + tables.totals["tick"] / LIFETIMES[TRENDING]
        )
        if len(newest) or tables.peaks[0]:
            repair_peaks(tables, self._tree)

    def beside(
        self, items: Ints, scores: Floats, given: Ints, now: float, allowed: Allowed
    ) -> tuple[Ints, Floats]:
        """Ranked candidates, with new items put a little below the given and leading items that they are like."""
        if not self._by_cluster:
            return items, scores
        tree, records = self._tree, self._tables.items
        anchors = [(leaf, scores[0]) for leaf in given[-LEADERS:].tolist()]
        anchors += zip(items[:LEADERS].tolist(), scores[:LEADERS], strict=True)
        offers: dict[int, float] = {}
        for anchor, score in anchors:
            for leaf in self._by_cluster.get(tree.parent[anchor], ()):
                record = records[leaf]
                if record["events"] < ENOUGH_EVENTS and record["added"] > now - NEW_FOR and leaf not in given:
                    gap = np.square(tree.centre[leaf] - tree.centre[anchor]).sum()
                    offers[leaf] = max(offers.get(leaf, -np.inf), score - DISCOUNT - gap)
        best = sorted(offers, key=offers.__getitem__, reverse=True)
        best = [leaf for leaf in best if count_anywhere(tree, allowed, leaf)][:PER_REQUEST]
        if not best:
            return items, scores
        items = np.concatenate([items, best], dtype=np.int32)
        scores = np.concatenate([scores, [offers[leaf] for leaf in best]], dtype=np.float32)
        order = np.argsort(-scores, kind="stable")
        order = order[np.sort(np.unique(items[order], return_index=True)[1])]
        return items[order], scores[order]
