"""The catalog: items by id, with the tree that policies choose from."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from bandwood.arrays import Doubles, Flags, Floats, Ints, State, grown
from bandwood.catalog.allowed import EVERYTHING, NO_ITEMS, Allowed, allow
from bandwood.catalog.branches import Branches, children
from bandwood.catalog.columns import CATEGORY_PATH, ID, SEPARATOR, TITLE, ItemColumns
from bandwood.catalog.features import Features
from bandwood.catalog.filters import Filter
from bandwood.catalog.items import path_levels, read_items, shuffled_order
from bandwood.catalog.matching import match_clusters
from bandwood.catalog.names import Names
from bandwood.catalog.nodes import MOST_CHILDREN
from bandwood.catalog.rows import Rows
from bandwood.catalog.tree import NO_NODE, ROOT, Tree
from bandwood.errors import BandwoodError, UnknownItem, brief
from bandwood.tables import ColumnRole, Source

USUAL_COLUMNS = ItemColumns()
NO_LEAVES = np.zeros(0, np.int32)


@dataclass
class Origin:
    """How the catalog was read and built, and how far it has been edited since."""

    columns: ItemColumns
    roles: list[ColumnRole]
    merged_rows: int
    seed: int
    items: int = 0
    depth: int = 0
    edits: int = 0  # items added, removed, moved or described further
    lopsided: bool = False  # some were put much deeper than a fresh tree reaches


class Catalog:
    """Edits validate before they change anything, and return the leaves that they changed."""

    def __init__(self, branches: Branches, rows: Rows, features: Features, origin: Origin) -> None:
        self._branches, self._rows, self._features, self._origin = branches, rows, features, origin
        self._names = Names(branches, rows, features)
        table, leaves = rows.live()
        ids = table[ID].to_list()
        self.leaf: dict[str, int] = dict(zip(ids, leaves.tolist(), strict=True))
        self.ids: NDArray[Any] = np.full(len(self.tree.kind), None, object)
        self.ids[leaves] = ids

    @classmethod
    def build(
        cls, source: Source, *, columns: ItemColumns = USUAL_COLUMNS, branching: int = 8, seed: int = 0
    ) -> Self:
        """`source` is a table or a list of ids. Learned clusters get about `branching` children."""
        if not 2 <= branching <= MOST_CHILDREN // 2:
            raise BandwoodError(f"branching is {branching}. Give 2 to {MOST_CHILDREN // 2}.")
        items = read_items(source, columns)
        if items.rows.is_empty():
            raise BandwoodError("The catalog has no items. Give at least one.")
        return cls._grow(items.rows, branching, Origin(items.columns, items.roles, items.merged_rows, seed))

    @classmethod
    def _grow(cls, table: pl.DataFrame, branching: int, origin: Origin) -> Self:
        table = table[shuffled_order(table[ID], origin.seed)]
        features, vectors, found = Features.fit(table, origin.seed)
        branches, leaves = Branches.build(vectors, _paths(table), branching)
        del vectors  # the tree has its own copy, and memory is at its peak from here on
        found = [_titled(role, origin.columns) for role in found]
        roles = list({role.column: role for role in [*origin.roles, *found]}.values())
        origin = Origin(
            origin.columns, roles, origin.merged_rows, origin.seed, len(table), branches.deepest(leaves)
        )
        return cls(branches, Rows(table, leaves), features, origin)

    def __len__(self) -> int:
        return len(self.leaf)

    @property
    def tree(self) -> Tree:
        return self._branches.tree

    @property
    def columns(self) -> ItemColumns:
        """The columns that had a role when the catalog was read."""
        return self._origin.columns

    @property
    def roles(self) -> list[ColumnRole]:
        return self._origin.roles

    @property
    def merged_rows(self) -> int:
        return self._origin.merged_rows

    def category_node(self, path: str | Sequence[str]) -> int:
        levels = path_levels(path if isinstance(path, str) else SEPARATOR.join(map(str, path)))
        if levels not in self._branches.categories:
            raise BandwoodError(_unknown_category(levels, self._branches.categories))
        return self._branches.categories[levels]

    def find(self, item: str) -> int:
        return self.leaf.get(item, NO_NODE)

    def find_all(self, ids: Iterable[str]) -> Ints:
        return np.array([self.find(item) for item in ids], np.int32)

    def allowed(self, wanted: Filter, also_excluded: Ints = NO_ITEMS) -> Allowed:
        excluded = np.r_[self._leaves(wanted.exclude), also_excluded] if wanted.exclude else also_excluded
        if wanted.where is not None:
            raise BandwoodError("where is not supported yet.")
        if wanted.among is None and wanted.category is None and not len(excluded):
            return EVERYTHING
        top = ROOT if wanted.category is None else self.category_node(wanted.category)
        among = None if wanted.among is None else self._leaves(wanted.among)
        return allow(self.tree, top=top, among=among, exclude=excluded)

    def item(self, item: str) -> dict[str, Any]:
        if item not in self.leaf:
            raise UnknownItem(f"Item {brief(item)} is not in the catalog. Check the id, or add it.")
        return {
            name.strip("<>"): cell
            for name, cell in self._rows[self.find_all([item])].row(0, named=True).items()
        }

    def display(self, ids: Sequence[str], fields: Sequence[str]) -> list[dict[str, Any]]:
        return [{field: self.item(item).get(field) for field in fields} for item in ids]

    @property
    def dates(self) -> Doubles:
        return np.full(len(self.tree.kind), np.nan)

    @property
    def prices(self) -> Doubles:
        return np.full(len(self.tree.kind), np.nan)

    def title(self, item: str) -> str | None:
        """The item's title, if it has one."""
        if TITLE not in self._rows.schema or item not in self.leaf:
            return None
        title: str | None = self._rows[np.array([self.leaf[item]])][TITLE][0]
        return title

    def name(self, node: int) -> str:
        """An item's title or id, a category's last level, or what sets a learned cluster apart."""
        return self._names.of(int(node))

    def typical_item(self, node: int) -> int:
        """The leaf of an item near the centre of a cluster that is not empty."""
        return self._names.typical_item(int(node))

    def path(self, node: int) -> list[int]:
        """The nodes from the root down to this one."""
        above = [int(node)]
        while self.tree.parent[above[-1]] != NO_NODE:
            above.append(int(self.tree.parent[above[-1]]))
        return above[::-1]

    def children(self, node: int) -> list[int]:
        return children(self.tree, node)

    def count(self, node: int) -> int:
        """The items under a node, unavailable ones included."""
        return int(self._branches.held[node])

    def check(self, source: Source, *, whole: bool = False, force: bool = False) -> None:
        """Raise what `add` would, or with `whole`, what `sync` would."""
        self._read(source, whole)

    def add(self, source: Source, now: float = 0.0) -> Ints:
        """Add new items and update known ones. A blank cell leaves what an item had."""
        return self._put(self._read(source, whole=False), blanks_clear=False)

    def sync(self, source: Source, force: bool = False, now: float = 0.0) -> Ints:
        """Hold exactly the items of a full export. A blank cell clears; a column that it lacks is kept."""
        table = self._read(source, whole=True)
        removed = self.remove(self.leaf.keys() - set(table[ID].to_list()))
        return np.concatenate([removed, self._put(table, blanks_clear=True)])

    def remove(self, ids: Iterable[str | int]) -> Ints:
        """Unknown ids are passed over."""
        leaves = self._leaves(ids)
        if len(leaves):
            self._branches.remove(leaves)
            self._rows.drop(leaves)
            for item in self.ids[leaves]:
                del self.leaf[item]
            self.ids[leaves] = None
            self._edited(len(leaves))
        return leaves

    def set_available(self, ids: Iterable[str | int], available: bool) -> Ints:
        """Unknown ids are passed over."""
        return self._branches.set_available(self._leaves(ids), bool(available))

    @property
    def stale(self) -> bool:
        """Whether a rebuild is due. It waits for edits in proportion to the items, which spreads its cost."""
        patience = self._origin.items // (16 if self._origin.lopsided else 2)
        return len(self) > 0 and self._origin.edits > max(patience, 4)

    def rebuilt(self) -> tuple[Self, Ints]:
        """The catalog as a fresh build would make it, and each old node's new number, or NO_NODE."""
        table, leaves = self._rows.live()
        fresh = self._grow(table, self._branches.branching, self._origin)
        moved = np.full(len(self.tree.kind), NO_NODE, np.int32)
        moved[leaves] = [fresh.leaf[item] for item in self.ids[leaves]]
        fresh._branches.set_available(moved[leaves[self.tree.size[leaves] == 0]], False)
        for path, node in self._branches.categories.items():
            moved[node] = fresh._branches.categories.get(path, NO_NODE)
        match_clusters(self.tree, fresh.tree, moved)
        return fresh, moved

    def state(self) -> State:
        parts = {
            "branches": self._branches.state(),
            "rows": self._rows.state(),
            "features": self._features.state(),
        }
        return {**parts, "origin": asdict(self._origin)}

    @classmethod
    def restore(cls, state: State) -> Self:
        origin = state["origin"] | {
            "columns": ItemColumns(**state["origin"]["columns"]),
            "roles": [ColumnRole(**role) for role in state["origin"]["roles"]],
        }
        parts = (
            Branches.restore(state["branches"]),
            Rows.restore(state["rows"]),
            Features.restore(state["features"]),
        )
        return cls(*parts, Origin(**origin))

    def _read(self, source: Source, whole: bool) -> pl.DataFrame:
        table = read_items(source, self._origin.columns, self._rows.schema).rows
        if whole and table.is_empty():
            raise BandwoodError(
                "The export has no items, and would empty the catalog. Check it, or use remove_items."
            )
        return table

    def _leaves(self, ids: Iterable[str | int]) -> Ints:
        wanted = [ids] if isinstance(ids, str | int) else ids
        found = {self.leaf.get(str(item), NO_NODE) for item in wanted} - {NO_NODE}
        return np.array(sorted(found), np.int32)

    def _put(self, table: pl.DataFrame, *, blanks_clear: bool) -> Ints:
        if table.is_empty():
            return NO_LEAVES
        cleared = table.columns if blanks_clear else []
        table = self._rows.conformed(table)
        leaves = np.array([self.leaf.get(item, NO_NODE) for item in table[ID].to_list()], np.int32)
        known = leaves != NO_NODE
        updated = self._update(leaves[known], table.filter(known), cleared) if known.any() else NO_LEAVES
        return updated if known.all() else np.concatenate([updated, self._create(table.filter(~known))])

    def _create(self, table: pl.DataFrame) -> Ints:
        table = table[shuffled_order(table[ID], self._origin.seed)]
        leaves = self._branches.create_items(self._features.encode(table))
        self._place(leaves, _paths(table))
        self._rows.put(leaves, table)
        ids = table[ID].to_list()
        self._edited(len(leaves))
        self.ids[leaves] = ids
        self.leaf.update(zip(ids, leaves.tolist(), strict=True))
        return leaves

    def _update(self, leaves: Ints, given: pl.DataFrame, cleared: list[str]) -> Ints:
        """Outside the `cleared` columns, a blank cell keeps the old value."""
        old = self._rows[leaves]
        new = given.with_columns(cells.fill_null(old[cells.name]) for cells in given.drop(cleared))
        differs = np.flatnonzero(_in_any_column(cells.ne_missing(old[cells.name]) for cells in new))
        if not len(differs):
            return NO_LEAVES
        differs = differs[np.argsort(leaves[differs])]
        leaves, old, new = leaves[differs], old[differs], new[differs]
        vectors, paths = self._features.encode(new), _paths(new)
        moves = paths.ne_missing(_paths(old)).to_numpy() | _strayed(self.tree, leaves, vectors)
        self._branches.set_features(leaves, vectors)
        self._branches.take_out(leaves[moves])
        self._place(leaves[moves], paths.filter(moves))
        self._rows.put(leaves, new)
        # A column that was blank when the tree was built becomes a feature only in a rebuild.
        filled = _in_any_column(cells.is_not_null() & old[cells.name].is_null() for cells in new)
        self._edited(int(np.count_nonzero(moves | filled)))
        return leaves

    def _place(self, leaves: Ints, paths: pl.Series) -> None:
        self._branches.place(leaves, paths)
        origin = self._origin
        origin.lopsided |= self._branches.deepest(leaves) > origin.depth + max(2, origin.depth // 4)

    def _edited(self, items: int) -> None:
        self._origin.edits += items
        self._names.known.clear()
        self.ids = grown(self.ids, len(self.tree.kind), None)  # type: ignore[arg-type]


def _paths(table: pl.DataFrame) -> pl.Series:
    return table.get_column(CATEGORY_PATH, default=pl.Series(dtype=pl.String).clear(len(table)))


def _in_any_column(columns: Iterable[pl.Series]) -> Flags:
    return pl.select(pl.any_horizontal(columns)).to_series().to_numpy()


def _titled(role: ColumnRole, columns: ItemColumns) -> ColumnRole:
    if role.column != TITLE:
        return role
    return ColumnRole(
        columns.title or "title", "title", f"no feature: {role.reason}" if role.reason else "also text"
    )


def _strayed(tree: Tree, leaves: Ints, vectors: Floats) -> Flags:
    """Which items' new features lie well outside the cluster that they are in."""
    cluster = tree.centre[tree.parent[leaves]]
    before, after = (((points - cluster) ** 2).sum(axis=1) for points in (tree.centre[leaves], vectors))
    return np.asarray(after > 2 * before + 0.05)


def _unknown_category(levels: tuple[str, ...], known: Iterable[tuple[str, ...]]) -> str:
    alike = (path for path in known if path and path[-1].casefold() == levels[-1].casefold())
    guess = next(alike, None)
    cure = (
        f"Did you mean {SEPARATOR.join(guess)!r}?"
        if guess
        else "Give a path from the top, such as 'Home > Kitchen'."
    )
    return f"The catalog has no category {SEPARATOR.join(levels)[:200]!r}. {cure}"
