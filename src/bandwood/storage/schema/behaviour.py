"""What behaviour stores. Records are read by the order of their fields, which `behaviour/tables.py` gives."""

from typing import TypedDict

import numpy as np
from numpy.typing import NDArray

from bandwood.arrays import Floats, Ints, Longs, Records


class StoredNetwork(TypedDict):
    examples: int
    parameters: Records  # one record, as `behaviour/network.py` gives it
    features: NDArray[np.int8]  # (the latest examples, candidates, features)
    wanted: Floats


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
