"""A tree that can be built and edited: category branches on top, learned clusters below."""

from collections import defaultdict
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np

from bandwood.arrays import Floats, Ints, grown
from bandwood.catalog import nodes
from bandwood.catalog.layers import outline
from bandwood.catalog.paths import Path, main_path
from bandwood.catalog.tree import CATEGORY, ITEM, NO_NODE, ROOT, UNUSED, Tree

# A category holds either items or subcategories. Items beside subcategories go in one with this name.
REST = ""
_SPARE = (UNUSED, NO_NODE, NO_NODE, NO_NODE, 0, 0)  # what each of the tree's arrays holds past its nodes


@dataclass
class Branches:
    tree: Tree
    held: Ints  # items under each node, unavailable ones included
    used: int
    branching: int
    categories: dict[Path, int]

    def __post_init__(self) -> None:
        self.paths = {node: path for path, node in self.categories.items()}
        self._forks = {path[:-1] for path in self.categories if path}

    @classmethod
    def build(cls, features: Floats, paths: Iterable[str | None], branching: int) -> tuple[Self, Ints]:
        """The tree over items with these features and category paths, and the leaf of each."""
        none = np.zeros(0, np.int32)
        draft = cls(Tree(np.zeros(0, np.int8), none, none, none, none, features[:0]), none, 0, branching, {})
        groups = _groups(paths)
        draft._forks = {path[:length] for path in groups for length in range(len(path))}
        members = len(features) + len(draft._forks) + 2 * len(groups)
        draft._reserve(members - len(groups) + nodes.room_for(members, branching))
        draft._name((), draft._create(1, CATEGORY)[0])
        leaves = draft.create_items(features)
        draft._hang_categories({draft._holder(path): leaves[rows] for path, rows in groups.items()})
        built, number = draft._renumbered()
        return built, number[leaves]

    def create_items(self, features: Floats) -> Ints:
        """New leaves, still to be placed."""
        leaves = self._create(len(features), ITEM)
        self.tree.centre[leaves], self.tree.size[leaves], self.held[leaves] = features, 1, 1
        return leaves

    def place(self, leaves: Ints, paths: Iterable[str | None]) -> None:
        """Put items in the nearest clusters of their categories, which are made where they are new."""
        for path, rows in _groups(paths).items():
            home = self._home(path, leaves[rows[0]])
            self._insert(leaves[rows], home, 2 if self.branching == 2 else nodes.MOST_CHILDREN)

    def deepest(self, leaves: Ints) -> int:
        """The greatest depth among some items."""
        depth = 0
        while len(leaves := self.tree.parent[leaves[leaves != ROOT]]):
            depth += 1
        return depth

    def take_out(self, leaves: Ints) -> None:
        """Detach items. Clusters stay even when empty, so that what was learned about them does."""
        nodes.unlink(self.tree, leaves)
        nodes.summarise_above(self.tree, self.held, leaves)

    def remove(self, leaves: Ints) -> None:
        self.take_out(leaves)
        self.tree.kind[leaves], self.tree.size[leaves], self.held[leaves] = UNUSED, 0, 0

    def set_features(self, leaves: Ints, features: Floats) -> None:
        """Change the features of items that stay where they are."""
        self.tree.centre[leaves] = features
        nodes.summarise_above(self.tree, self.held, leaves)

    def set_available(self, leaves: Ints, available: bool) -> Ints:
        """Returns those of the distinct `leaves` for which this is a change."""
        changed: Ints = leaves[self.tree.size[leaves] != available]
        above = changed
        while len(above):
            np.add.at(self.tree.size, above, np.int32(1 if available else -1))
            above = self.tree.parent[above[above != ROOT]]
        return changed

    def copy(self) -> Self:
        tree = deepcopy(self.tree)
        return type(self)(tree, self.held.copy(), self.used, self.branching, dict(self.categories))

    def _reserve(self, more: int) -> None:
        length = self.used + more
        if length > len(self.held):
            arrays = zip(self.tree._asdict().values(), _SPARE, strict=True)
            self.tree = Tree._make(grown(array, length, fill) for array, fill in arrays)
            self.held = grown(self.held, length)

    def _create(self, count: int, kind: int) -> Ints:
        self._reserve(count)
        self.tree.kind[self.used : self.used + count] = kind
        self.used += count
        return np.arange(self.used - count, self.used, dtype=np.int32)

    def _name(self, path: Path, node: int) -> int:
        self.categories[path], self.paths[int(node)] = int(node), path
        return int(node)

    def _holder(self, path: Path) -> Path:
        """The category that holds the items with exactly this path."""
        return (*path, REST) if path in self._forks else path

    def _hang_categories(self, items: dict[Path, Ints]) -> None:
        below: defaultdict[Path, list[int]] = defaultdict(list)
        paths = dict.fromkeys(path[:length] for path in items for length in range(len(path) + 1))
        for path in sorted(paths, key=len, reverse=True):
            node = self._name(path, self._create(1, CATEGORY)[0]) if path else ROOT
            if path in items:
                self._hang(node, items[path])
            elif len(below[path]) > nodes.MOST_CHILDREN:
                self._hang(node, np.array(below[path], np.int32))
            else:
                self._adopt(node, below[path])
            below[path[:-1]].append(node)

    def _hang(self, top: int, members: Ints) -> None:
        self._reserve(nodes.room_for(len(members), self.branching))
        self.used = nodes.hang(self.tree, self.held, self.used, top, members, self.branching)

    def _adopt(self, parent: int, members: list[int]) -> None:
        self.tree.first_child[parent] = NO_NODE
        for member in reversed(members):
            nodes.link(self.tree, parent, member)
        nodes.summarise(self.tree, self.held, parent)

    def _renumbered(self) -> tuple[Self, Ints]:
        """A copy without spare room, numbered layer by layer so that siblings are neighbours in memory."""
        walk = outline(self.tree)
        order = walk.nodes[np.argsort(walk.depth[walk.nodes], kind="stable")]
        number = np.full(len(self.held) + 1, NO_NODE, np.int32)  # the last entry keeps NO_NODE as it is
        number[order] = np.arange(len(order))
        kind, parent, first_child, next_sibling, size, centre = (
            array[order] for array in self.tree._asdict().values()
        )
        tree = Tree(kind, number[parent], number[first_child], number[next_sibling], size, centre)
        categories = {path: int(number[node]) for path, node in self.categories.items()}
        return type(self)(tree, self.held[order], len(order), self.branching, categories), number

    def _home(self, path: Path, like: int) -> int:
        """The node that holds the items with this path. New categories go near the item `like`."""
        path = self._holder(path)
        for length in range(1, len(path) + 1):
            if path[:length] not in self.categories:
                parent = self._fork(path[: length - 1])
                created = self._create(1, CATEGORY)
                self.tree.centre[created] = self.tree.centre[like]
                self._name(path[:length], created[0])
                self._insert(created, parent, nodes.MOST_CHILDREN)
        return self.categories[path]

    def _fork(self, path: Path) -> int:
        """Ready a category for subcategories, by moving what it holds into one of them."""
        node = self.categories[path]
        if path not in self._forks and (members := children(self.tree, node)):
            rest = self._name((*path, REST), self._create(1, CATEGORY)[0])
            self._adopt(rest, members)
            self._adopt(node, [rest])
        self._forks.add(path)
        return node

    def _insert(self, members: Ints, home: int, widest: int) -> None:
        while len(members):
            self._reserve(nodes.MOST_CHILDREN)
            self.used, placed = nodes.insert(
                self.tree, self.held, self.used, members, home, self.branching, widest
            )
            members = members[placed:]


def children(tree: Tree, node: int) -> list[int]:
    found, child = [], int(tree.first_child[node])
    while child != NO_NODE:
        found.append(child)
        child = int(tree.next_sibling[child])
    return found


def _groups(paths: Iterable[str | None]) -> dict[Path, list[int]]:
    """The rows of each main category, in order of first appearance."""
    rows, path_of = defaultdict(list), cache(main_path)
    for row, cell in enumerate(paths):
        rows[path_of(cell)].append(row)
    return rows
