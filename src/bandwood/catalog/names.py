"""Readable names for the nodes of the tree."""

import re
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

import numpy as np

from bandwood.arrays import Doubles, Ints, Longs
from bandwood.catalog.branches import REST, Branches, children
from bandwood.catalog.cells import FLAGS
from bandwood.catalog.features import Features, Ranks
from bandwood.catalog.layers import outline
from bandwood.catalog.roles import CATEGORIES, DROPPED, ID, TITLE
from bandwood.catalog.rows import MEMBER, Rows
from bandwood.catalog.tokens import TokenVectors
from bandwood.catalog.tree import ARBITRARY, CATEGORY, ITEM, NO_NODE, ROOT, UNUSED

SAMPLE = 96
TRAITS = 3
LEAST_LIFT = 0.2  # how much more often a trait must hold inside a cluster than in its parent
_WORD = re.compile(r"[\u4e00-\u9fff]|[^\W\u4e00-\u9fff]{2,}")
_LABEL = re.compile(rf"[^|,;{MEMBER}]+")


@dataclass
class Names:
    branches: Branches
    counts: Ints  # items under each node
    rows: Rows
    features: Features
    known: dict[int, str] = field(default_factory=dict)  # of learned clusters, until the next edit

    def of(self, node: int) -> str:
        kind = self.branches.tree.kind[node]
        if kind == UNUSED:
            return "(removed)"
        if kind == ITEM:
            columns = self.rows.columns
            return str(columns.get(TITLE, columns[ID]).cells[node] or columns[ID].cells[node])
        if kind == CATEGORY:
            level = "all items" if node == ROOT else self.branches.paths[node][-1]
            return "(other)" if level == REST else level
        if node not in self.known:
            self.known[node] = self._of_cluster(node)
        return self.known[node]

    def typical_item(self, node: int) -> int:
        """An item near the centre of a cluster that has some."""
        centre, items = self.branches.tree.centre, self._sample(node)
        return int(items[np.argmin(((centre[items] - centre[node]) ** 2).sum(axis=1))])

    def _of_cluster(self, node: int) -> str:
        tree = self.branches.tree
        if categories := self._categories_under(node):
            largest = sorted(categories, key=lambda category: -self.counts[category])[:TRAITS]
            rest = f" and {len(categories) - TRAITS:,} more" if len(categories) > TRAITS else ""
            return ", ".join(map(self.of, largest)) + rest
        if tree.kind[node] == ARBITRARY or not self.counts[node]:
            return f"group {children(tree, tree.parent[node]).index(node) + 1}"
        traits = self._traits(self._sample(node), self._sample(tree.parent[node]))
        return ", ".join(traits if len(traits) > 1 else [*traits, f"like {self.of(self.typical_item(node))}"])

    def _categories_under(self, node: int) -> list[int]:
        """The categories that a cluster groups, if it groups categories and not items."""
        tree, found, waiting = self.branches.tree, [], [node]
        while waiting and tree.kind[waiting[-1]] != ITEM:
            node = waiting.pop()
            if tree.kind[node] == CATEGORY:
                found.append(node)
            elif tree.first_child[node] != NO_NODE:
                waiting += children(tree, node)
        return found

    def _sample(self, node: int) -> Ints:
        """Items from all over a cluster, each part giving its share."""
        (items, starts), count = self._in_tree_order, self.counts[node]
        ranks = np.linspace(0, count, min(SAMPLE, count), endpoint=False).astype(int)
        return np.asarray(items[starts[node] + ranks])

    @cached_property
    def _in_tree_order(self) -> tuple[Ints, Longs]:
        """The items that have not been dropped, and where those of each node start."""
        walk = outline(self.branches.tree)
        is_listed = self.rows.column(DROPPED, walk.items).blanks()
        return walk.items[is_listed], np.r_[0, is_listed.cumsum()][walk.start]

    def _traits(self, inside: Ints, around: Ints) -> list[str]:
        """The words and labels, and at most one quantity, that most set the items `inside` apart."""
        lifts: dict[str, float] = {}
        quantities = []
        for block in self.features.blocks:
            column = self.rows.columns[block.column]
            if isinstance(block, Ranks) and column.is_numeric:
                quantities.append(_quantity_lift(block.column, column.cells[inside], column.cells[around]))
            elif isinstance(block, TokenVectors) and block.column != CATEGORIES:
                lifts |= _token_lifts(block, column.cells[inside], column.cells[around])
        lifts.update(sorted(quantities, key=lambda pair: -pair[1])[:1])
        best = sorted(lifts, key=lambda trait: (-lifts[trait], trait))[:TRAITS]
        # Without titles to give as examples, even a faint trait says more than an id does.
        least = LEAST_LIFT if TITLE in self.rows.columns else LEAST_LIFT / 2
        return [trait for trait in best if lifts[trait] >= least]


def _quantity_lift(column: str, inside: Doubles, around: Doubles) -> tuple[str, float]:
    """How far the cluster's mean rank among its parent's items is from the middle."""
    ours, theirs = (np.sort(values[np.isfinite(values)]) for values in (inside, around))
    if not len(ours) or not len(theirs):
        return "", 0.0
    ranks = np.searchsorted(theirs, ours) + np.searchsorted(theirs, ours, side="right")
    lift = float(np.sum(ranks / (2 * len(theirs)) - 0.5)) / len(inside)
    return f"{'high' if lift > 0 else 'low'} {column}", abs(lift)


def _token_lifts(block: TokenVectors, inside: np.ndarray, around: np.ndarray) -> dict[str, float]:
    """Only tokens that the features know can be what set a cluster apart."""
    pattern = _WORD if block.kind == "text" else _LABEL

    def counts(cells: np.ndarray) -> Counter[str]:
        found = (set(map(str.strip, pattern.findall(cell.lower()))) for cell in cells if cell)
        return Counter(chain.from_iterable(found))

    ours, theirs = counts(inside), counts(around)
    known = (token for token, count in ours.items() if count > 1 and token in block.known)
    return {_trait(block, token): ours[token] / len(inside) - theirs[token] / len(around) for token in known}


def _trait(block: TokenVectors, token: str) -> str:
    """A label such as `yes` or `XL` says nothing without its column."""
    is_word = len(token) > 2 and token not in FLAGS and not any(map(str.isdigit, token))
    return token if block.kind == "text" or is_word else f"{block.column} {token[:20]}"
