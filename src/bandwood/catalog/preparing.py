"""The slow work on a catalog: builds, rebuilds and reading edits. None of it changes what others read."""

from dataclasses import dataclass, replace

import numpy as np

from bandwood.arrays import Ints
from bandwood.catalog import building
from bandwood.catalog.columns import ItemColumns
from bandwood.catalog.contents import Contents
from bandwood.catalog.edits import Edit, plan
from bandwood.catalog.exports import EXPORTS
from bandwood.catalog.forks import with_polars
from bandwood.catalog.items import Known, read_items
from bandwood.catalog.matching import match_clusters
from bandwood.catalog.roles import ID
from bandwood.catalog.spellings import refuse_float_twins
from bandwood.catalog.tree import NO_NODE, ROOT
from bandwood.errors import BandwoodError
from bandwood.tables import Source

QUICK_EDIT = 1000  # items; a larger edit is made on a copy, which then only has to be swapped in


@dataclass(frozen=True)
class Prepared:
    """An edit that has been read and checked, for one version of a catalog."""

    source: Source
    whole: bool
    force: bool
    now: float
    version: object
    edit: Edit
    copy: tuple[Contents, Ints] | None = None  # the catalog after the edit, and the leaves that changed

    def apply(self, contents: Contents) -> Ints:
        return contents.apply(self.edit, self.now if self.whole else None)


def built(source: Source, columns: ItemColumns, branching: int, seed: int) -> Contents:
    return with_polars(_build, source, columns, branching, seed)


def rebuilt(old: Contents) -> tuple[Contents, Ints]:
    fresh, leaves = with_polars(_rebuild, old), old.rows.leaves()
    moved = np.full(len(old.branches.held), NO_NODE, np.int32)
    ids = old.rows.column(ID, leaves).cells.tolist()
    moved[leaves] = fresh.find_all(ids, also_dropped=True, by_variant=False)
    for path, node in old.branches.categories.items():
        moved[node] = fresh.branches.categories.get(path, NO_NODE)
    match_clusters(old.branches.tree, fresh.branches.tree, moved)
    fresh.indexes.make_like(old.indexes)
    return fresh, moved


def planned(contents: Contents, source: Source, whole: bool, force: bool, now: float) -> Prepared:
    """A source that is already prepared is read again only if the catalog has changed since."""
    if isinstance(source, Prepared):
        if source.version is contents.version:
            return source
        source = source.source
    version, edit = contents.version, with_polars(_plan, contents, source, whole, force)
    return Prepared(source, whole, force, now, version, edit)


def made_on_a_copy(contents: Contents, prepared: Prepared) -> Prepared:
    if len(prepared.edit.filled) + len(prepared.edit.absent) <= QUICK_EDIT:
        return prepared
    copy = contents.copy()
    changed = prepared.apply(copy)
    copy.indexes.make_like(contents.indexes)
    return replace(prepared, copy=(copy, changed))


def _build(source: Source, columns: ItemColumns, branching: int, seed: int) -> Contents:
    items = read_items(source, columns)
    if not len(items.table[ID].cells):
        raise BandwoodError("The catalog has no items. Give at least one.")
    refuse_float_twins(items.table[ID].cells)
    return Contents(building.first_build(items, branching, seed))


def _rebuild(old: Contents) -> Contents:
    return Contents(building.build(old.rows.at(old.rows.leaves()), old.branches.branching, old.origin))


def _plan(contents: Contents, source: Source, whole: bool, force: bool) -> Edit:
    def products(ids: list[str]) -> list[str]:
        own = contents.rows.columns[ID].cells[contents.find_all(ids).clip(ROOT)]
        return [product or item for product, item in zip(own.tolist(), ids, strict=True)]

    known = Known(contents.rows.columns, EXPORTS[contents.origin.export], products)
    items = read_items(source, contents.origin.columns, known)
    ids = items.table[ID].cells
    leaves = contents.find_all(ids.tolist(), also_dropped=True, by_variant=False)
    refuse_float_twins(ids[leaves == NO_NODE], () if force else contents.leaf)
    return plan(contents.parts, items, leaves, whole=whole, force=force)
