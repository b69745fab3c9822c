"""What behaviour stores. Records are read by the order of their fields, which `behaviour/tables.py` gives."""

from typing import TypedDict

from bandwood.arrays import Floats, Ints, Longs, Records


class StoredNetwork(TypedDict):
    examples: int
    buffer: Records
    mixture: Floats
    weights: Floats
    average: Floats
    moments: Floats
    covariance: Floats
    whitening: Floats
    range: Floats


class StoredTables(TypedDict):
    totals: Records
    leaves: Longs  # the items that have a record, and visitors
    items: Records
    visitors: Ints
    peak_nodes: Longs
    peaks: Floats
    taker_rows: Longs
    takers: Records
    users: Records
    entries: Records
    links: Records


class StoredBehaviour(TypedDict):
    seed: int
    tables: StoredTables
    accounts: list[list[str]]  # each merged id and its account, oldest first
    older_marks: Records  # of the events that have been seen
    newer_marks: Records
    kinds: list[str]
    questions: int
    network: StoredNetwork | None  # None until it has an example
