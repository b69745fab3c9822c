"""The catalog: items by id, with the tree that policies choose from."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, takewhile
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bandwood.arrays import Doubles, Flags, Ints
from bandwood.catalog import building, filters, saving
from bandwood.catalog.allowed import NO_ITEMS, Allowed
from bandwood.catalog.branches import children
from bandwood.catalog.columns import ItemColumns
from bandwood.catalog.contents import Contents
from bandwood.catalog.edits import Edit, plan
from bandwood.catalog.exports import EXPORTS
from bandwood.catalog.filters import Filter
from bandwood.catalog.forks import with_polars
from bandwood.catalog.items import MAX_COLUMNS, Known, read_items
from bandwood.catalog.matching import match_clusters
from bandwood.catalog.nodes import MOST_CHILDREN
from bandwood.catalog.paths import as_path, parse_path
from bandwood.catalog.rows import CATEGORIES, DATE, DROPPED, ID, PRICE, TITLE, TOKENS, VARIANTS
from bandwood.catalog.tree import NO_NODE, ROOT, Tree
from bandwood.errors import BandwoodError, UnknownItem, brief
from bandwood.storage.schema.catalog import StoredCatalog
from bandwood.tables import ColumnRole, Source

USUAL_COLUMNS = ItemColumns()
QUICK_EDIT = 1000  # items; `prepare` makes a larger edit on a copy, which `commit` only has to swap in

_log = logging.getLogger("bandwood")


@dataclass(frozen=True)
class Prepared:
    """An edit that has been read and checked, for the catalog as it was then."""

    source: Source
    whole: bool
    force: bool
    now: float
    version: object
    edit: Edit
    done: tuple[Contents, Ints] | None = None


class Catalog:
    """Edits validate before they change anything, and return the leaves that they changed.

    A variant's id means its product wherever an id is given. `leaf` has only the products' own.
    """

    def __init__(self, contents: Contents) -> None:
        self._contents = contents

    @classmethod
    def build(
        cls, source: Source, *, columns: ItemColumns = USUAL_COLUMNS, branching: int = 8, seed: int = 0
    ) -> Self:
        """`source` is a table or a list of ids. Learned clusters get about `branching` children."""
        if not 2 <= branching <= MOST_CHILDREN // 2:
            raise BandwoodError(f"branching is {branching}. Give 2 to {MOST_CHILDREN // 2}.")
        catalog = cls(with_polars(_built, source, columns, branching, seed))
        if not catalog.tree.size[ROOT]:
            _log.warning("No item is available. %s", catalog.remarks[-1])
        return catalog

    def state(self) -> StoredCatalog:
        return saving.stored(self._contents.parts)

    @classmethod
    def restore(cls, state: StoredCatalog) -> Self:
        return cls(Contents(saving.restored(state)))

    def __len__(self) -> int:
        return len(self.leaf)

    @property
    def tree(self) -> Tree:
        return self._contents.branches.tree

    @property
    def leaf(self) -> dict[str, int]:
        return self._contents.leaf

    @property
    def ids(self) -> NDArray[Any]:
        """By node, with None where there is no item."""
        return self._contents.rows.columns[ID].cells

    @property
    def prices(self) -> Doubles:
        """By node, with NaN where there is none."""
        return self._contents.rows.columns[PRICE].cells

    @property
    def dates(self) -> Doubles:
        """When each item was published, in seconds since 1970: by node, with NaN where that is not known."""
        return self._contents.rows.columns[DATE].cells

    @property
    def tokens(self) -> NDArray[np.uint32]:
        """By node, an item's 8 rarest words and labels: 28 bits of a hash, then 4 of log2 of the rarity."""
        return self._contents.rows.columns[TOKENS].cells

    @property
    def columns(self) -> ItemColumns:
        """The columns that had a role when the catalog was read."""
        return self._contents.origin.columns

    @property
    def roles(self) -> list[ColumnRole]:
        return self._contents.origin.roles

    @property
    def merged_rows(self) -> int:
        return self._contents.origin.merged_rows

    @property
    def remarks(self) -> list[str]:
        """Sentences that count the last full export's merged rows, unavailable items and unreadable cells."""
        return self._contents.origin.remarks

    # Items

    def find(self, item: str) -> int:
        """The leaf of an item, or NO_NODE."""
        contents = self._contents
        leaf = contents.leaf.get(item, NO_NODE)
        return (
            int(contents.find_all([item])[0])
            if leaf == NO_NODE and VARIANTS in contents.rows.columns
            else leaf
        )

    def find_all(self, ids: Iterable[str]) -> Ints:
        return self._contents.find_all(list(ids))

    def is_dropped(self, leaf: int) -> bool:
        """Whether a sync has left the item out. It keeps its leaf for some weeks, in case it comes back."""
        return not np.isnan(self._contents.rows.columns[DROPPED].cells[leaf])

    def item(self, item: str) -> dict[str, Any]:
        """The item's columns, with its id, title, category, price, URL and image under those names."""
        if (leaf := self.find(item)) == NO_NODE:
            raise UnknownItem(f"Item {brief(item)} is not in the catalog. Check the id, or add it.")
        columns = self._contents.fields.whole(np.array([leaf], np.int32))
        return columns | {"id": self.ids[leaf], "available": bool(self.tree.size[leaf])}

    def display(self, ids: Iterable[str], fields: Sequence[str]) -> list[dict[str, Any]]:
        """These columns of each item. An unknown item has None in each, and an unknown column raises."""
        leaves = self._contents.find_all(list(ids), also_dropped=True)
        return self._contents.fields.rows(fields, np.maximum(leaves, ROOT))

    def check_fields(self, fields: Sequence[Any]) -> list[str]:
        """The names for `display`, each once."""
        if len(fields) > MAX_COLUMNS or not all(isinstance(field, str) for field in fields):
            raise BandwoodError(f"fields must be a list of up to {MAX_COLUMNS:,} names of columns.")
        self.display([], fields)
        return list(dict.fromkeys(fields))

    def is_label(self, field: str) -> bool:
        """Whether the catalog has a column of this name that holds neither numbers nor dates."""
        with suppress(BandwoodError):
            return not self._contents.rows.columns[self._contents.fields.column(field)].is_numeric
        return False

    def title(self, item: str) -> str | None:
        titles = self._contents.rows.columns.get(TITLE)
        return None if titles is None else titles.cells[max(self.find(item), ROOT)]

    def search(self, text: str, limit: int) -> list[str]:
        """The item with this id, then those with all these words in their title, id or categories."""
        words, columns = text.casefold().split(), self._contents.rows.columns
        searched = [columns[name].cells for name in (TITLE, ID, CATEGORIES) if words and name in columns]
        leaves = chain([self.find(text.strip())], *(_with_words(cells, words) for cells in searched))
        found: dict[str, None] = {}
        for leaf in takewhile(lambda _: len(found) < limit, leaves):
            if leaf != NO_NODE and not self.is_dropped(leaf):
                found[self.ids[leaf]] = None
        return list(found)

    # Filters

    def allowed(self, wanted: Filter, also_excluded: Ints = NO_ITEMS) -> Allowed:
        """The available items that pass. Unknown ids are ignored; an unknown category or column raises."""
        return filters.allowed(self._contents, wanted, also_excluded)

    def narrowed(self, allowed: Allowed, where: Any) -> Allowed:
        """Those of the allowed items that also pass a `where`."""
        return filters.narrowed(self._contents, allowed, where)

    def matches(self, where: Any, leaves: Ints) -> Flags:
        """Which of these items pass a `where`, available or not."""
        return filters.matches(self._contents, where, leaves)

    # The tree

    def category_node(self, path: str | Sequence[str]) -> int:
        return filters.category_node(
            self._contents, parse_path(path) if isinstance(path, str) else as_path(path)
        )

    def name(self, node: int) -> str:
        """An item's title or id, a category's last level, or what sets a learned cluster apart."""
        return self._contents.names.of(int(node))

    def typical_item(self, node: int) -> int:
        """The leaf of an item near the centre of a cluster that is not empty."""
        return self._contents.names.typical_item(int(node))

    def path(self, node: int) -> list[int]:
        """The nodes from the root down to this one."""
        above = [int(node)]
        while self.tree.parent[above[-1]] != NO_NODE:
            above.append(int(self.tree.parent[above[-1]]))
        return above[::-1]

    def children(self, node: int) -> list[int]:
        return children(self.tree, node)

    def count(self, node: int) -> int:
        """The items under a node, unavailable ones included and dropped ones not."""
        return int(self._contents.counts[node])

    # Edits

    def check(self, source: Source, *, whole: bool = False, force: bool = False) -> None:
        """Raise what `add` would, or with `whole`, what `sync` would."""
        self._planned(source, whole, force, 0.0)

    def add(self, source: Source, now: float = 0.0) -> Ints:
        """Add new items and update known ones. A blank cell leaves what an item had."""
        return self.commit(self._planned(source, False, False, now))

    def sync(self, source: Source, force: bool = False, now: float = 0.0) -> Ints:
        """Hold exactly the items of a full export. A blank cell clears; a column that it lacks is kept.

        An export that lacks most of the items needs `force`.
        """
        return self.commit(self._planned(source, True, force, now))

    def prepare(
        self, source: Source, *, whole: bool = False, force: bool = False, now: float = 0.0
    ) -> Prepared:
        """Do the slow part of `add`, or with `whole`, of `sync`. Others may read meanwhile, but not edit."""
        prepared = self._planned(source, whole, force, now)
        if len(prepared.edit.filled) + len(prepared.edit.absent) <= QUICK_EDIT:
            return prepared
        draft = self._contents.copy()
        changed = draft.apply(prepared.edit, now if whole else None)
        draft.indexes.make_like(self._contents.indexes)
        return replace(prepared, done=(draft, changed))

    def commit(self, prepared: Prepared) -> Ints:
        """Make a prepared edit. This is quick, unless the catalog has changed since."""
        prepared = self._planned(prepared, prepared.whole, prepared.force, prepared.now)
        if not prepared.whole:  # a sync's are among the remarks
            for remark in prepared.edit.read.unreadable:
                _log.warning("%s", remark)
        if prepared.done is None:
            return self._contents.apply(prepared.edit, prepared.now if prepared.whole else None)
        self._contents, changed = prepared.done
        return changed

    def remove(self, ids: Iterable[str | int]) -> Ints:
        """Forget items for good. Unknown ids are passed over."""
        return self._contents.remove(self._leaves(ids))

    def set_available(self, ids: Iterable[str | int], available: bool) -> Ints:
        """False holds until True is set, and True until an edit says otherwise. Unknown ids are ignored."""
        return self._contents.set_available(self._leaves(ids), bool(available))

    @property
    def stale(self) -> bool:
        """Whether a rebuild is due. It waits for edits in proportion to the items, which spreads its cost."""
        origin = self._contents.origin
        return origin.edits > max(origin.items // (16 if origin.lopsided else 2), 4) and len(self) > 0

    def rebuilt(self) -> tuple[Self, Ints]:
        """The catalog as a fresh build would make it, and each old node's new number, or NO_NODE."""
        old = self._contents
        fresh, leaves = with_polars(_rebuilt, old), old.rows.leaves()
        moved = np.full(len(self.tree.kind), NO_NODE, np.int32)
        moved[leaves] = fresh.find_all(self.ids[leaves].tolist(), also_dropped=True, by_variant=False)
        for path, node in old.branches.categories.items():
            moved[node] = fresh.branches.categories.get(path, NO_NODE)
        match_clusters(self.tree, fresh.branches.tree, moved)
        fresh.indexes.make_like(old.indexes)
        return type(self)(fresh), moved

    def _planned(self, source: Source, whole: bool, force: bool, now: float) -> Prepared:
        contents = self._contents
        if isinstance(source, Prepared):
            if source.version is contents.version:
                return source
            source = source.source
        edit = with_polars(_plan, contents, source, whole, force)
        return Prepared(source, whole, force, now, contents.version, edit)

    def _leaves(self, ids: Iterable[str | int]) -> Ints:
        wanted = [ids] if isinstance(ids, str | int) else ids
        leaves = np.unique(self._contents.find_all(list(map(str, wanted)), also_dropped=True))
        return leaves.compress(leaves != NO_NODE)


def _built(source: Source, columns: ItemColumns, branching: int, seed: int) -> Contents:
    items = read_items(source, columns)
    if not len(items.table[ID].cells):
        raise BandwoodError("The catalog has no items. Give at least one.")
    return Contents(building.first_build(items, branching, seed))


def _rebuilt(old: Contents) -> Contents:
    return Contents(building.build(old.rows.at(old.rows.leaves()), old.branches.branching, old.origin))


def _plan(contents: Contents, source: Source, whole: bool, force: bool) -> Edit:
    def products(ids: list[str]) -> list[str]:
        own = contents.rows.columns[ID].cells[contents.find_all(ids).clip(ROOT)]
        return [product or item for product, item in zip(own.tolist(), ids, strict=True)]

    known = Known(contents.rows.columns, EXPORTS[contents.origin.export], contents.leaf, products)
    items = read_items(source, contents.origin.columns, known)
    leaves = contents.find_all(items.table[ID].cells.tolist(), also_dropped=True, by_variant=False)
    return plan(contents.parts, items, leaves, whole=whole, force=force)


def _with_words(cells: Iterable[str | None], words: list[str]) -> Iterator[int]:
    for row, cell in enumerate(cells):
        if cell and words[0] in (folded := cell.casefold()) and all(word in folded for word in words):
            yield row
