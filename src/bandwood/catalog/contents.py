"""What a catalog holds, and the changes to it that keep the tree, the rows and the lookups in step."""

from dataclasses import replace
from functools import cached_property
from itertools import repeat
from typing import Any, Self

import numpy as np

from bandwood.arrays import Flags, Floats, Ints
from bandwood.catalog.availability import meaning
from bandwood.catalog.building import Built, current_roles, shares_items
from bandwood.catalog.edits import Edit
from bandwood.catalog.fields import Fields
from bandwood.catalog.indexes import Indexes
from bandwood.catalog.names import Names
from bandwood.catalog.paths import main_path
from bandwood.catalog.roles import CATEGORIES, DROPPED, ID, UNBUYABLE, VARIANTS, WITHHELD
from bandwood.catalog.rows import Column, Table, in_turns, rows_at
from bandwood.catalog.saving import restored, stored
from bandwood.catalog.tree import NO_NODE, ROOT, Tree

# An item that a sync leaves out keeps its leaf for this long, so that all that is known of it is kept too.
GRACE_SECONDS = 42 * 86_400
MAX_DROPPED = 1_000_000


class Contents:
    def __init__(self, parts: Built) -> None:
        self.parts = parts
        self.branches, self.rows, self.features, self.origin = parts
        self.indexes = Indexes(self.branches.tree, self.rows)
        leaves = self.rows.leaves()
        listed = self.rows.column(DROPPED, leaves).blanks()
        self.leaf, self.dropped = self._by_id(leaves[listed]), self._by_id(leaves[~listed])
        self.version = object()

    def __reduce__(self) -> Any:
        return _unpickled, (stored(self.parts),)

    @cached_property
    def fields(self) -> Fields:
        return Fields(self.rows, self.origin.columns)

    @cached_property
    def counts(self) -> Ints:
        """The items under each node, without the dropped ones."""
        if not self.dropped:
            return self.branches.held
        counts, above = self.branches.held.copy(), np.fromiter(self.dropped.values(), np.int32)
        while len(above):
            np.subtract.at(counts, above, np.int32(1))
            above = self.branches.tree.parent[above[above != ROOT]]
        return counts

    @cached_property
    def names(self) -> Names:
        return Names(self.branches, self.counts, self.rows, self.features)

    def copy(self) -> Self:
        return type(self)(Built(self.branches.copy(), self.rows.copy(), self.features, replace(self.origin)))

    def find_all(self, ids: list[str], *, also_dropped: bool = False, by_variant: bool = True) -> Ints:
        # Through a generator, a long list lets a server's other threads have the GIL meanwhile.
        wanted = ids if len(ids) < 1000 else (item for item in ids)
        leaves = np.fromiter(map(self.leaf.get, wanted, repeat(NO_NODE)), np.int32, len(ids))
        by_variant &= VARIANTS in self.rows.columns
        also_dropped &= bool(self.dropped)
        if by_variant and len(unknown := np.flatnonzero(leaves == NO_NODE).tolist()):
            leaves[unknown] = self.indexes.sole_holders(VARIANTS, [ids[row] for row in unknown])
        if also_dropped and len(unknown := np.flatnonzero(leaves == NO_NODE).tolist()):
            leaves[unknown] = [self.dropped.get(ids[row], NO_NODE) for row in unknown]
        return leaves

    def apply(self, edit: Edit, now: float | None) -> Ints:
        """Returns the leaves that changed. `now` is the time of a sync, and None for any other edit."""
        known = len(edit.known)
        self.rows.admit(edit.table)
        self.origin.export = edit.read.export.name
        self.origin.shares_items |= shares_items(edit.table)
        first_new = len(edit.vectors) - (len(edit.filled) - known)
        moved = self._update(edit, edit.vectors[:first_new])
        created = self._create(rows_at(edit.table, slice(known, None)), edit.vectors[first_new:])
        self.origin.edits += int(np.count_nonzero(moved | edit.filled[:known])) + len(created)
        changed = [edit.known, created]
        if now is not None:
            self.origin.merged_rows, self.origin.remarks = edit.read.merged_rows, edit.remarks
            self.origin.roles = current_roles(self.origin, self.rows)
            changed += [self._drop(edit.absent, now), self.remove(self._expired(now))]
        self._edited(reshaped=bool(moved.any() or len(created)))
        return np.unique(np.concatenate(changed))

    def remove(self, leaves: Ints) -> Ints:
        if len(leaves):
            for item in self.rows.columns[ID].cells[leaves]:
                del (self.leaf if item in self.leaf else self.dropped)[item]
            self.branches.remove(leaves)
            self.rows.clear(leaves, self.rows.columns)
            self.origin.edits += len(leaves)
            self._edited(reshaped=True)
        return leaves

    def set_available(self, leaves: Ints, wanted: bool) -> Ints:
        if wanted:
            # A flag such as `available` may have come from one edit, and no export would ever correct it.
            flags = [name for name in self.fields.own if meaning(name) in ("shown", "hidden")]
            self.rows.clear(leaves[~self.rows.column(UNBUYABLE, leaves).blanks()], [UNBUYABLE, *flags])
            self.rows.clear(leaves, [WITHHELD])
        else:
            self.rows.put(leaves, {WITHHELD: Column("number", np.ones(len(leaves)))})
        self.version = object()
        self.indexes.follow(self.branches.tree, reshaped=False)
        return self._follow_availability(leaves)

    def _by_id(self, leaves: Ints) -> dict[str, int]:
        return dict(zip(in_turns(self.rows.columns[ID].cells[leaves]), in_turns(leaves), strict=True))

    def _update(self, edit: Edit, vectors: Floats) -> Flags:
        """Returns which of the known items moved in the tree."""
        table, redescribed = rows_at(edit.table, slice(len(edit.known))), edit.redescribed[: len(edit.known)]
        leaves = edit.known[redescribed]
        before = self._categories(leaves)
        returned = table[ID].cells[~self.rows.column(DROPPED, edit.known).blanks()]
        self.rows.put(edit.known, table)
        after = self._categories(leaves)
        moves = _strayed(self.branches.tree, leaves, vectors)
        for row in np.flatnonzero(before != after):
            moves[row] |= main_path(before[row]) != main_path(after[row])
        if len(leaves):
            self.branches.set_features(leaves, vectors)
            self.branches.take_out(leaves[moves])
            self._place(leaves[moves])
        self.leaf.update((item, self.dropped.pop(item)) for item in returned)
        self._follow_availability(edit.known)
        return np.isin(edit.known, leaves[moves])

    def _create(self, table: Table, vectors: Floats) -> Ints:
        leaves = self.branches.create_items(vectors)
        if len(leaves):
            self.rows.reserve(len(self.branches.held))
            self.rows.put(leaves, table)
            self._place(leaves)
            self.leaf.update(self._by_id(leaves))
            self._follow_availability(leaves)
        return leaves

    def _categories(self, leaves: Ints) -> np.ndarray:
        return self.rows.column(CATEGORIES, leaves).cells

    def _place(self, leaves: Ints) -> None:
        self.branches.place(leaves, self._categories(leaves))
        self.rows.reserve(len(self.branches.held))
        origin = self.origin
        origin.lopsided |= self.branches.deepest(leaves) > origin.depth + max(2, origin.depth // 4)

    def _drop(self, leaves: Ints, now: float) -> Ints:
        if len(leaves):
            self.rows.put(leaves, {DROPPED: Column("number", np.full(len(leaves), float(now)))})
            # Its variants may now be another product's.
            self.rows.clear(leaves, {VARIANTS} & self.rows.columns.keys())
            self.dropped.update((item, self.leaf.pop(item)) for item in self.rows.columns[ID].cells[leaves])
            self._follow_availability(leaves)
        return leaves

    def _expired(self, now: float) -> Ints:
        times = self.rows.columns[DROPPED].cells
        leaves = np.flatnonzero(~np.isnan(times)).astype(np.int32)
        latest_first = leaves[np.argsort(-times[leaves], kind="stable")]
        return latest_first[min(np.count_nonzero(times >= now - GRACE_SECONDS), MAX_DROPPED) :]

    def _follow_availability(self, leaves: Ints) -> Ints:
        wanted = self.rows.available(leaves)
        return np.concatenate([self.branches.set_available(leaves[wanted == to], to) for to in (True, False)])

    def _edited(self, *, reshaped: bool) -> None:
        self.version = object()
        self.indexes.follow(self.branches.tree, reshaped=reshaped)
        for cached in ("fields", "counts", "names"):
            vars(self).pop(cached, None)


def _unpickled(state: Any) -> Contents:
    return Contents(restored(state))


def _strayed(tree: Tree, leaves: Ints, vectors: Floats) -> Flags:
    """Which items' new features lie well outside the cluster that they are in."""
    cluster = tree.centre[tree.parent[leaves]]
    before, after = (((points - cluster) ** 2).sum(axis=1) for points in (tree.centre[leaves], vectors))
    return np.asarray(after > 2 * before + 0.05)
