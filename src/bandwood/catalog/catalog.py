"""The catalog: items by id, with the tree that policies choose from."""

import logging
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bandwood.arrays import Doubles, Flags, Ints
from bandwood.catalog import filters, preparing, saving
from bandwood.catalog.allowed import NO_ITEMS, Allowed
from bandwood.catalog.branches import children
from bandwood.catalog.columns import ItemColumns
from bandwood.catalog.contents import Contents
from bandwood.catalog.filters import Filter
from bandwood.catalog.items import MAX_COLUMNS
from bandwood.catalog.nodes import MOST_CHILDREN
from bandwood.catalog.paths import parse_path, unknown_category
from bandwood.catalog.preparing import Prepared, planned
from bandwood.catalog.roles import DATE, DROPPED, ID, PRICE, TITLE, TOKENS
from bandwood.catalog.tree import NO_NODE, ROOT, Tree
from bandwood.errors import BandwoodError, UnknownItem, brief
from bandwood.storage.schema.catalog import StoredCatalog
from bandwood.tables import ColumnRole, Source

USUAL_COLUMNS = ItemColumns()

_log = logging.getLogger("bandwood")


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
        catalog = cls(preparing.built(source, columns, branching, seed))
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
        leaf = self._contents.leaf.get(item)
        return int(self._contents.find_all([item])[0]) if leaf is None else leaf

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
        for field in fields:
            self._contents.fields.displayed(field)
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
        words, found = text.casefold().split(), dict[str, None]()
        for leaf in chain([self.find(text.strip())], self._contents.fields.with_words(words)):
            if len(found) >= limit:
                break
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

    def category_node(self, path: str) -> int:
        """The branch that holds the items whose main category this is."""
        levels, branches = parse_path(path), self._contents.branches.categories
        if levels not in branches:
            raise unknown_category(levels, branches)
        return branches[levels]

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
        planned(self._contents, source, whole, force, 0.0)

    def add(self, source: Source, now: float = 0.0) -> Ints:
        """Add new items and update known ones. A blank cell leaves what an item had."""
        return self.commit(planned(self._contents, source, False, False, now))

    def sync(self, source: Source, force: bool = False, now: float = 0.0) -> Ints:
        """Hold exactly the items of a full export. A blank cell clears; a column that it lacks is kept.

        An export that lacks most of the items needs `force`.
        """
        return self.commit(planned(self._contents, source, True, force, now))

    def prepare(
        self, source: Source, *, whole: bool = False, force: bool = False, now: float = 0.0
    ) -> Prepared:
        """Do the slow part of `add`, or with `whole`, of `sync`. Others may read meanwhile, but not edit."""
        return preparing.made_on_a_copy(self._contents, planned(self._contents, source, whole, force, now))

    def commit(self, prepared: Prepared) -> Ints:
        """Make a prepared edit. This is quick, unless the catalog has changed since."""
        prepared = planned(self._contents, prepared, prepared.whole, prepared.force, prepared.now)
        if not prepared.whole:  # a sync's are among the remarks
            for remark in prepared.edit.read.unreadable:
                _log.warning("%s", remark)
        if prepared.copy is None:
            return prepared.apply(self._contents)
        self._contents, changed = prepared.copy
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
        fresh, moved = preparing.rebuilt(self._contents)
        return type(self)(fresh), moved

    def _leaves(self, ids: Iterable[str | int]) -> Ints:
        wanted = [ids] if isinstance(ids, str | int) else ids
        leaves = np.unique(self._contents.find_all(list(map(str, wanted)), also_dropped=True))
        return leaves.compress(leaves != NO_NODE)
