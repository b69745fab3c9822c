"""The tables to and from what is stored, which leaves out empty rows and all that was erased."""

import numpy as np

from bandwood.arrays import grown
from bandwood.behaviour.tables import ENTRY, LINK, TOTALS, USER, Tables, empty_tables
from bandwood.behaviour.upkeep import compacted
from bandwood.storage.schema.behaviour import StoredTables


def stored(tables: Tables) -> StoredTables:
    tables = compacted(tables)
    leaves = np.flatnonzero((tables.items["last_tick"] != 0) | (tables.items["added"] != 0))
    peak_nodes, taker_rows = np.flatnonzero(tables.peaks), np.flatnonzero(tables.takers["events"])
    return {
        "totals": tables.totals,
        "leaves": leaves,
        "items": tables.items[leaves],
        "visitors": tables.visitors[leaves],
        "peak_nodes": peak_nodes,
        "peaks": tables.peaks[peak_nodes],
        "taker_rows": taker_rows,
        "takers": tables.takers[taker_rows],
        "users": tables.users[: np.flatnonzero(tables.users["key"]).max(initial=0) + 1],
        "entries": tables.entries,
        "links": tables.links,
    }


def restored(state: StoredTables, nodes: int) -> Tables:
    tables = empty_tables(nodes)
    tables.items[state["leaves"]], tables.visitors[state["leaves"]] = state["items"], state["visitors"]
    tables.peaks[state["peak_nodes"]], tables.takers[state["taker_rows"]] = state["peaks"], state["takers"]
    visitors = int(state["visitors"][..., 0].max(initial=0))  # the rings may name users who were erased
    return tables._replace(
        totals=state["totals"].astype(TOTALS),
        users=grown(state["users"].astype(USER), visitors + 1),
        entries=state["entries"].astype(ENTRY, copy=False),
        links=state["links"].astype(LINK, copy=False),
    )
