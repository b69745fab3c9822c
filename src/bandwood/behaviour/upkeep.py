"""Changes to the tables that are not events: more room, merged and erased users, and a changed catalog."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandwood.arrays import Ints, Records, aligned_zeros, grown
from bandwood.behaviour.counting import ROOM
from bandwood.behaviour.links import renumber
from bandwood.behaviour.tables import MAX_ALL_LINKS, MAX_HISTORY, Tables, empty_tables
from bandwood.catalog.tree import NO_NODE, Tree
from bandwood.compiled import kernel


def with_nodes(tables: Tables, nodes: int) -> Tables:
    items, visitors, peaks = (grown(each, nodes) for each in (tables.items, tables.visitors, tables.peaks))
    return tables._replace(items=items, visitors=visitors, peaks=peaks)


def packed(pool: Records, owners: Records, spare: int = 0) -> Records:
    """A pool with no gaps between the owners' parts, and `spare` room after. Their starts move with it."""
    new = aligned_zeros(int(owners["size"].sum()) + spare, pool.dtype)
    if len(pool):  # a model with no events compiles nothing
        _pack(pool, owners, new)
    return new


@kernel
def _pack(pool: Records, owners: Records, new: Records) -> None:
    end = 0
    for owner in owners:
        for offset in range(owner.size):
            new[end + offset] = pool[owner.start + offset]
        owner.start, end = end, end + owner.size


def with_room(tables: Tables) -> Tables:
    """The tables with room for one more event in both pools. Packing frees what growth has left behind.

    Spare room takes no memory until it is used.
    """
    totals, users, items = tables.totals[0], tables.users, tables.items
    if len(tables.entries) - totals["entries_end"] < ROOM:
        entries = packed(tables.entries, users, 8 * ROOM + 3 * int(totals["entries"]))
        users["room"], totals["entries_end"] = users["size"], totals["entries"]
        tables = tables._replace(entries=entries)
    if len(tables.links) - totals["links_end"] < ROOM:
        held = int(totals["links"])
        spare = 8 * ROOM + min(8 * held, max(3 * MAX_ALL_LINKS // 2 - held, held // 4))
        links = packed(tables.links, items, spare)
        totals["links_end"] = totals["links"]
        tables = tables._replace(links=links)
    return tables


def history(tables: Tables, row: int) -> Records:
    user = tables.users[row]
    return tables.entries[user["start"] : user["start"] + user["size"]]


def copy_history(tables: Tables, source: int, target: int) -> None:
    """Add one user's history to another's. The pool must have room."""
    both = np.concatenate([history(tables, target), history(tables, source)])
    both = both[np.argsort(both["time"], kind="stable")][-MAX_HISTORY:]
    totals, user = tables.totals[0], tables.users[target]
    totals["entries"] += len(both) - user["size"]
    user["start"], user["size"], user["room"] = totals["entries_end"], len(both), len(both)
    user["last"] = max(user["last"], tables.users[source]["last"])
    totals["entries_end"] += len(both)
    history(tables, target)[:] = both


def clear_users(tables: Tables, rows: NDArray[Any]) -> list[int]:
    """Free the rows, and return the keys that they had."""
    keys: list[int] = tables.users["key"][rows].tolist()
    tables.totals["entries"] -= tables.users["size"][rows].sum()
    tables.users[rows] = 0
    return keys


def drop_entries(tables: Tables, before: float) -> None:
    users = tables.users
    rows = np.flatnonzero(users["size"])
    while len(rows := rows[tables.entries["time"][users["start"][rows]] < before]):
        for field, change in (("start", 1), ("dropped", 1), ("size", -1), ("room", -1)):
            users[field][rows] += change
        tables.totals["entries"] -= len(rows)
        rows = rows[users["size"][rows] > 0]


def repair_peaks(tables: Tables, tree: Tree) -> None:
    """Raise each cluster's peak to its members', as it may not be after the tree has changed."""
    peaks, parents = tables.peaks, tree.parent
    nodes = np.flatnonzero(peaks[: len(parents)] > peaks[parents])
    while len(nodes := nodes[parents[nodes] != NO_NODE]):
        np.maximum.at(peaks, parents[nodes], peaks[nodes])
        nodes = np.unique(parents[nodes])


def in_use(tables: Tables) -> Tables:
    """Without the spare room of the pools."""
    entries, links = tables.totals[0]["entries_end"], tables.totals[0]["links_end"]
    return tables._replace(entries=tables.entries[:entries], links=tables.links[:links])


def compacted(tables: Tables) -> Tables:
    """A copy with no gaps in its pools, and so with nothing left of what was erased."""
    totals, users, items = tables.totals.copy(), tables.users.copy(), tables.items.copy()
    entries = packed(tables.entries, users)
    links = packed(tables.links, items)
    users["room"], totals["entries_end"], totals["links_end"] = users["size"], len(entries), len(links)
    return tables._replace(totals=totals, users=users, items=items, entries=entries, links=links)


def renumbered(tables: Tables, tree: Tree, moved: Ints) -> Tables:
    """A copy for a rebuilt tree. `moved` has each old node's new number, or NO_NODE."""
    old, new = compacted(tables), empty_tables(len(tree.kind))
    kept = np.flatnonzero(moved != NO_NODE)
    kept = kept[tree.first_child[moved[kept]] == NO_NODE]
    for name in ("items", "visitors", "peaks"):
        getattr(new, name)[moved[kept]] = getattr(old, name)[kept]
    new.takers["events"], new.takers["items"] = old.takers["events"], moved[old.takers["items"]].clip(0)
    links = np.zeros_like(old.links)
    if len(links):
        renumber(old.links, links, new.items, moved)
    old.entries["item"] = moved[old.entries["item"]]
    stays = old.entries["item"] != NO_NODE
    before = np.concatenate([[0], np.cumsum(stays)])
    users, totals = old.users, old.totals
    users["start"], ends = before[users["start"]], before[users["start"] + users["size"]]
    users["size"] = users["room"] = ends - users["start"]
    totals["entries"] = totals["entries_end"] = before[-1]
    totals["links"] = new.items["size"].sum()
    new = new._replace(totals=totals, users=users, entries=old.entries[stays], links=links)
    repair_peaks(new, tree)
    return new
