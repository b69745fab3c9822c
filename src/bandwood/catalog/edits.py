"""Work out what a table of items changes, without changing anything. This is the slow part of an edit."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from bandwood.arrays import Flags, Floats, Ints
from bandwood.catalog.availability import meaning
from bandwood.catalog.building import Built, remarks, unbuyable
from bandwood.catalog.cells import as_series
from bandwood.catalog.features import Encoded
from bandwood.catalog.items import Items, shuffled_order
from bandwood.catalog.roles import CATEGORIES, DROPPED, ID, TOKENS, UNBUYABLE, VARIANTS
from bandwood.catalog.rows import MEMBER, Column, Rows, Table, blank, rows_at, texts
from bandwood.catalog.tree import NO_NODE, ROOT
from bandwood.errors import BandwoodError


@dataclass(frozen=True)
class Edit:
    """The rows that differ: first those of known items in the order of their leaves, then the new items."""

    table: Table
    known: Ints
    redescribed: Flags  # for each row, whether its features or its category differ
    vectors: Floats  # of those rows
    filled: Flags  # for each row, whether a cell that may be a feature was blank until now
    absent: Ints  # the items that a full export lacks
    read: Items  # without its table
    remarks: list[str]


def plan(parts: Built, items: Items, leaves: Ints, *, whole: bool, force: bool) -> Edit:
    """`leaves` has NO_NODE for new ids. A `whole` export clears what it leaves blank."""
    absent = _absent(parts.rows, leaves, force) if whole else leaves[:0]
    old, new = _before_and_after(parts.rows, items.table, leaves.clip(ROOT), whole)
    differs = {name: new[name].differs(old[name]) for name in new}
    order = _changed_rows(np.logical_or.reduce(list(differs.values())), leaves, new[ID], parts.origin.seed)
    table, leaves = rows_at(new, order), leaves[order]
    used = {ID, CATEGORIES, *(block.column for block in parts.features.blocks)}
    redescribed, filled = np.zeros((2, len(order)), bool)
    for name, column in table.items():
        if name in used:
            redescribed |= differs[name][order]
        if not parts.origin.why_no_feature(name, column):
            filled |= differs[name][order] & old[name].at(order).blanks()
    encoded = _encoded(parts, table, leaves.clip(ROOT), redescribed)
    table[TOKENS] = parts.rows.column(TOKENS, leaves.clip(ROOT))
    table[TOKENS].cells[redescribed] = encoded.tokens
    return Edit(
        table=table,
        known=leaves[leaves != NO_NODE],
        redescribed=redescribed,
        vectors=encoded.vectors,
        filled=filled,
        absent=absent,
        read=replace(items, table={}),
        remarks=remarks(items, new[UNBUYABLE]),
    )


def _before_and_after(rows: Rows, given: Table, leaves: Ints, whole: bool) -> tuple[Table, Table]:
    """The cells of these leaves in the columns that the edit may change, both in the new kinds."""
    old = {name: rows.column(name, leaves).like(column) for name, column in given.items()}
    new = {name: column if whole else _updated(name, column, old[name]) for name, column in given.items()}
    new |= {UNBUYABLE: _unbuyable(rows, leaves, given, new, whole), DROPPED: blank("number", len(leaves))}
    return old | {name: rows.column(name, leaves) for name in (UNBUYABLE, DROPPED)}, new


def _encoded(parts: Built, table: Table, leaves: Ints, wanted: Flags) -> Encoded:
    """The features of some rows, with their stored cells for the columns that the table lacks."""
    names = [ID, *(block.column for block in parts.features.blocks)]
    columns = (table[n].at(wanted) if n in table else parts.rows.column(n, leaves[wanted]) for n in names)
    return parts.features.encode(pl.DataFrame(list(map(as_series, names, columns))))


def _absent(rows: Rows, leaves: Ints, force: bool) -> Ints:
    listed = ~rows.columns[ID].blanks() & rows.columns[DROPPED].blanks()
    total = np.count_nonzero(listed)
    listed[leaves.clip(ROOT)] = False
    absent = np.flatnonzero(listed).astype(np.int32)
    if 2 * len(absent) > total and not force:
        fault = f"lacks {len(absent):,} of the catalog's {total:,} items" if len(leaves) else "has no items"
        raise BandwoodError(
            f"The export {fault}, and may be cut short. If those items are really gone, sync with force "
            "(force=True, --force or ?force=true)."
        )
    return absent


def _updated(name: str, given: Column, old: Column) -> Column:
    """A blank cell keeps the old value, and a product keeps the variants that it had."""
    if name != VARIANTS:
        return given.filled(old)
    both = (
        MEMBER.join(filter(None, pair)).split(MEMBER) for pair in zip(old.cells, given.cells, strict=True)
    )
    return Column("list", texts([MEMBER.join(dict.fromkeys(skus)) or None for skus in both]))


def _unbuyable(rows: Rows, leaves: Ints, given: Table, new: Table, whole: bool) -> Column:
    """Only a table that speaks of an item's availability overrules `set_available(..., True)`."""
    column = rows.column(UNBUYABLE, leaves)
    telling = [name for name in given if meaning(name)]
    if telling:
        kept = {name: rows.column(name, leaves) for name in rows.columns if meaning(name)}
        speaks = ~np.logical_and.reduce([given[name].blanks() for name in telling]) | whole
        column.cells[speaks] = unbuyable(kept | new).cells[speaks]
    return column


def _changed_rows(differs: Flags, leaves: Ints, ids: Column, seed: int) -> np.ndarray:
    """In an order that does not depend on the table's."""
    known, created = np.flatnonzero(differs & (leaves != NO_NODE)), np.flatnonzero(leaves == NO_NODE)
    return np.append(known[np.argsort(leaves[known])], created[shuffled_order(ids.cells[created], seed)])
