"""Traffic by branch of the tree, the search, and one item. All of it covers all time."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from bandwood.arrays import Doubles, grown
from bandwood.catalog import Catalog
from bandwood.catalog.layers import cluster_of
from bandwood.catalog.tree import CATEGORY, ITEM, NO_NODE, ROOT
from bandwood.service.dashboard.figures import Figures, Item, described, figures, ratio
from bandwood.service.state import Replica
from bandwood.service.totals.tally import SHOWN
from bandwood.service.totals.timeline import Counts

MOST_ROWS = 500
MOST_ITEMS_UNGROUPED = 50
MOST_RESULTS = 50
NEIGHBOURS = 8
LONGEST_CELL = 500  # characters


class Cluster(Struct):
    """A rebuild of the tree changes the number, but `path` still leads here from the root.

    A path names the categories on the way, and then, for each cluster, an item that is in the last of them.
    """

    node: int
    name: str
    path: list[str]


class Child(Struct):
    """A cluster, an item, or what has left the catalog. `share` is of the parent's traffic."""

    name: str
    figures: Figures
    share: float = 0.0
    node: int | None = None
    path: list[str] | None = None
    item: Item | None = None
    items: int = 0
    unavailable: int = 0
    example: str | None = None


class Branch(Struct):
    """A cluster's busiest children, and how many `more` it has. If not `found`, it is the nearest above."""

    now: float
    found: bool
    path: list[Cluster]
    children: list[Child]
    more: int


class ItemTraffic(Struct):
    item: Item
    figures: Figures


class Found(Struct):
    """Each category comes with those above it."""

    now: float
    categories: list[list[Cluster]]
    items: list[ItemTraffic]
    more: bool


class ItemDetails(ItemTraffic):
    now: float
    path: list[Cluster]
    columns: dict[str, str]
    neighbours: list[Item]


def branch(replica: Replica, start: int, path: Sequence[str], now: float) -> Branch:
    catalog = replica.recommender.catalog
    node, found = _follow(catalog, start, path)
    children, trail = _children(catalog, node), _trail(catalog, node)
    sums = _sums(replica, [*children, node])  # what is under no child has left the catalog
    busiest = np.argsort(-sums[:-1, SHOWN], kind="stable")[:MOST_ROWS].tolist()
    rows = [_child(replica, children[at], sums[at], trail[-1].path) for at in busiest]
    if sums[-1].any():
        rows.append(Child("Items that have left the catalog", _figures(replica, sums[-1])))
    for row in rows:
        row.share = ratio(row.figures.shown, sums[:, SHOWN].sum()) or 0.0
    _number_twins([row for row in rows if row.path])
    return Branch(now, found, trail, rows, len(children) - len(busiest))


def search(replica: Replica, text: str, now: float) -> Found:
    catalog, words = replica.recommender.catalog, text.casefold().split()
    nodes = [
        node
        for node in np.flatnonzero(catalog.tree.kind == CATEGORY).tolist()
        if node != ROOT
        and catalog.count(node)
        and all(word in catalog.name(node).casefold() for word in words)
    ]
    ids = catalog.search(text, MOST_RESULTS + 1)
    return Found(
        now=now,
        categories=[_trail(catalog, node) for node in nodes[:MOST_RESULTS]],
        items=[
            ItemTraffic(item, _traffic(replica, item.id))
            for item in described(replica.recommender, ids[:MOST_RESULTS])
        ],
        more=max(len(nodes), len(ids)) > MOST_RESULTS,
    )


def item_details(replica: Replica, item: str, now: float) -> ItemDetails:
    catalog = replica.recommender.catalog
    columns, leaf = catalog.item(item), catalog.find(item)
    others = catalog.ids[replica.recommender.behaviour.neighbours(leaf, NEIGHBOURS)]
    ids = [each for each in (catalog.ids[leaf], *others) if each in catalog.leaf]
    own, *neighbours = described(replica.recommender, ids)
    return ItemDetails(
        item=own,
        figures=_traffic(replica, own.id),
        now=now,
        path=_trail(catalog, leaf)[:-1],
        columns={name: _cell(cell) for name, cell in columns.items() if cell is not None},
        neighbours=neighbours,
    )


def _children(catalog: Catalog, node: int) -> list[int]:
    """Clusters that only group categories are opened up, and so are those of a small branch."""
    found, waiting = [], catalog.children(node)[::-1]
    opens = catalog.count(node) <= MOST_ITEMS_UNGROUPED or _groups_categories(catalog, node)
    while waiting:
        child = waiting.pop()
        if opens and catalog.tree.kind[child] not in (ITEM, CATEGORY):
            waiting += catalog.children(child)[::-1]
        elif catalog.count(child):
            found.append(child)
    return found


def _groups_categories(catalog: Catalog, node: int) -> bool:
    """A cluster holds either categories or items, so the first one below tells."""
    tree = catalog.tree
    while (node := tree.first_child[node]) != NO_NODE:
        if tree.kind[node] == CATEGORY:
            return True
    return False


def _trail(catalog: Catalog, node: int) -> list[Cluster]:
    """The steps by which the page reaches a node from the root."""
    trail, above = [Cluster(ROOT, "All items", [])], set(catalog.path(node))
    while below := above.intersection(_children(catalog, trail[-1].node)):
        step = below.pop()
        trail.append(Cluster(step, catalog.name(step), _path_to(catalog, step, trail[-1].path)))
    return trail


def _path_to(catalog: Catalog, node: int, parents_path: list[str]) -> list[str]:
    if catalog.tree.kind[node] == CATEGORY:
        return [*parents_path, catalog.name(node)]
    while catalog.tree.kind[node] != ITEM:
        node = max(catalog.children(node), key=catalog.count)
    return [*parents_path, catalog.ids[node]]


def _follow(catalog: Catalog, node: int, path: Sequence[str]) -> tuple[int, bool]:
    """Where a path leads from a node, and whether that is its end. The root stands in for an unknown node."""
    kind = catalog.tree.kind
    if node >= len(kind) or kind[node] == ITEM or not catalog.count(node):
        return ROOT, node == ROOT
    anchor = catalog.find(path[-1]) if path else NO_NODE
    holding = set() if anchor == NO_NODE else set(catalog.path(anchor)[:-1])
    for step in path:
        children = _children(catalog, node)
        matches = [
            each
            for each in children
            if (catalog.name(each) == step if kind[each] == CATEGORY else each in holding)
        ]
        if not matches:
            return node, False
        node = matches[0]
    return node, True


def _child(replica: Replica, node: int, sums: Doubles, parents_path: list[str]) -> Child:
    catalog = replica.recommender.catalog
    child = Child(catalog.name(node), _figures(replica, sums), node=node, items=catalog.count(node))
    child.unavailable = child.items - int(catalog.tree.size[node])
    if catalog.tree.kind[node] == ITEM:
        [child.item] = described(replica.recommender, [catalog.ids[node]])
    else:
        child.path = _path_to(catalog, node, parents_path)
        child.example = None if catalog.tree.kind[node] == CATEGORY else catalog.title(child.path[-1])
    return child


def _number_twins(rows: list[Child]) -> None:
    counts, seen = Counter(row.name for row in rows), Counter[str]()
    for row in sorted(rows, key=lambda row: row.node or 0):
        if counts[row.name] > 1:
            seen[row.name] += 1
            row.name += f" ({seen[row.name]})"


def _sums(replica: Replica, nodes: list[int]) -> Doubles:
    """For each of the nodes, the traffic of the items to which it is the nearest."""
    catalog = replica.recommender.catalog
    place = cluster_of(catalog.tree, np.array(nodes, np.int32))
    items = grown(replica.tally.items, len(place))[: len(place)]
    return np.column_stack([np.bincount(place - NO_NODE, column, len(nodes) + 1)[1:] for column in items.T])


def _traffic(replica: Replica, item: str) -> Figures:
    leaf = replica.recommender.catalog.leaf[item]
    return _figures(replica, replica.tally.items[leaf : leaf + 1].sum(axis=0))


def _figures(replica: Replica, sums: Doubles) -> Figures:
    return figures(Counts(0, 0, *sums.tolist()), replica.recommender)


def _cell(cell: object) -> str:
    text = ", ".join(map(str, cell)) if isinstance(cell, list) else str(cell)
    return text if len(text) <= LONGEST_CELL else text[:LONGEST_CELL] + "…"
