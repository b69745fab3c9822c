"""Build a catalog's parts from a table of items."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from bandwood.catalog.availability import buyable, is_flag, meaning
from bandwood.catalog.branches import Branches
from bandwood.catalog.cells import as_series
from bandwood.catalog.columns import ItemColumns
from bandwood.catalog.exports import EXPORTS
from bandwood.catalog.features import Features
from bandwood.catalog.items import Items, shuffled_order
from bandwood.catalog.roles import (
    CATEGORIES,
    EMBEDDING,
    ID,
    ROLE_NAMES,
    TITLE,
    TOKENS,
    UNBUYABLE,
)
from bandwood.catalog.rows import MEMBER, Column, Rows, Table, blank
from bandwood.tables import ColumnRole
from bandwood.tables.columns import listed


@dataclass
class Origin:
    """How the catalog was read and built, and how far it has been edited since."""

    columns: ItemColumns
    export: str
    roles: list[ColumnRole]
    seed: int
    merged_rows: int = 0
    remarks: list[str] = field(default_factory=list)  # on the last full export
    shares_items: bool = False  # some item has been in several categories
    items: int = 0
    depth: int = 0
    edits: int = 0  # items added, removed, moved or described further
    lopsided: bool = False  # some were put much deeper than a fresh tree reaches

    def why_no_feature(self, name: str, column: Column) -> ColumnRole | None:
        """The role of a column that features are never made from."""
        if name in ROLE_NAMES:
            return None if name in (CATEGORIES, EMBEDDING, TITLE) else ColumnRole(name, "")
        if is_flag(name) and column.kind != "time":
            return ColumnRole(name, "availability")
        if name in self.columns.levels or ColumnRole(name, "variant id") in self.roles:
            return ColumnRole(name, "")
        if column.kind in ("time", "raw"):
            reason = "a date or time" if column.kind == "time" else "a URL, or kept as written"
            return ColumnRole(name, "ignored", reason)
        if not EXPORTS[self.export].is_bookkeeping(name):
            return None
        return (
            ColumnRole(name, "availability") if meaning(name) else ColumnRole(name, "ignored", "bookkeeping")
        )


class Built(NamedTuple):
    branches: Branches
    rows: Rows
    features: Features
    origin: Origin


def first_build(items: Items, branching: int, seed: int) -> Built:
    table = items.table | {UNBUYABLE: unbuyable(items.table)}
    origin = Origin(items.columns, items.export.name, items.roles, seed, items.merged_rows)
    origin.remarks = remarks(items, table[UNBUYABLE])
    return build(table, branching, origin)


def build(table: Table, branching: int, origin: Origin) -> Built:
    order = shuffled_order(table[ID].cells, origin.seed)
    fixed = {name: origin.why_no_feature(name, column) for name, column in table.items()}
    frame = pl.DataFrame([as_series(n, table[n].at(order)) for n in table if n == ID or not fixed[n]])
    features, (vectors, tokens), found = Features.fit(frame, origin.seed)
    del frame
    branches, placed = Branches.build(vectors, categories(table)[order], branching)
    del vectors  # the tree has its own copy, and memory is at its peak from here on
    leaves = np.empty_like(placed)
    leaves[order] = placed
    table = table | {TOKENS: Column("tokens", tokens[np.argsort(order)])}
    rows = Rows.spread(table, leaves, len(branches.held))
    branches.set_available(leaves[~rows.available(leaves)], False)
    roles = _roles(origin, [*filter(None, fixed.values()), *found], rows)
    origin = replace(origin, roles=roles, shares_items=shares_items(table), edits=0, lopsided=False)
    origin.items, origin.depth = len(leaves), branches.deepest(leaves)
    return Built(branches, rows, features, origin)


def categories(table: Table) -> np.ndarray:
    return table[CATEGORIES].cells if CATEGORIES in table else blank("list", len(table[ID].cells)).cells


def shares_items(table: Table) -> bool:
    return any(MEMBER in cell for cell in set(categories(table)) if cell)


def unbuyable(table: Table) -> Column:
    """1 for the items whose own cells say that they are not for sale, and blank for the rest."""
    column = blank("number", len(table[ID].cells))
    if telling := [as_series(name, table[name]) for name in table if meaning(name)]:
        column.cells[~pl.select(buyable(telling)).to_series().to_numpy()] = 1
    return column


def remarks(items: Items, unbuyable: Column) -> list[str]:
    """What a summary says of an export, beyond its columns' roles."""
    found = list(items.unreadable)
    if items.merged_rows:
        found.append(f"Rows merged into another row of the same product: {items.merged_rows:,}.")
    if count := np.count_nonzero(~unbuyable.blanks()):
        telling = listed([name for name in items.table if meaning(name)] or ["an earlier export"])
        found.append(f"Items unavailable as drafts, hidden or sold out, going by {telling}: {count:,}.")
    return found


def current_roles(origin: Origin, rows: Rows) -> list[ColumnRole]:
    """With the columns that an edit has brought, as far as their roles are known without a rebuild."""
    fixed = (origin.why_no_feature(name, column) for name, column in rows.columns.items())
    return _roles(origin, list(filter(None, fixed)), rows)


def _roles(origin: Origin, found: list[ColumnRole], rows: Rows) -> list[ColumnRole]:
    """What was settled on reading stays; the rest follows the latest build."""
    roles = {role.column: role for role in origin.roles}
    shown = {names[0]: role.strip("<>") for role, names in rows.sources.items() if names}
    for role in found:
        if role.column == TITLE:
            note = f"no feature: {role.reason}" if role.reason else "also text"
            role = ColumnRole(origin.columns.title or "title", "title", note)
        elif role.role == "ignored" and role.column in shown:
            role = ColumnRole(role.column, shown[role.column])
        if role.role and (role.column not in roles or roles[role.column].role != "category"):
            roles[role.column] = role
    return list(roles.values())
