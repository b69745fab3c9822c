"""The catalog: its tree, the items' columns, how they become features, and how they were read."""

from typing import Literal, TypedDict

from numpy import int8, uint32
from numpy.typing import NDArray

from bandwood.arrays import Doubles, Floats, Ints


class StoredTree(TypedDict):
    """Arrays by node, with -1 for no node."""

    kind: NDArray[int8]  # 0 unused, 1 item, 2 category, 3 similar items, 4 arbitrary group
    parent: Ints
    first_child: Ints
    next_sibling: Ints
    available: Ints  # the number of available items at or below the node
    items: Ints  # the number of all items there
    centre: Floats
    used: int  # the first node number that is free
    branching: int
    category_paths: list[list[str]]
    category_nodes: list[int]


class StoredColumn(TypedDict):
    """Cells in the order of `leaves`: an array with NaN for a blank, or a list of text with None.

    U+001F separates the members of a list, and U+001E the levels of a category. Columns with a role are
    named <id>, <title>, <category>, <embedding>, <variants> and <tokens>. An item is unavailable if it has
    a number under <withheld> (by a call), <unbuyable> (by its cells) or <dropped> (the time of the sync).
    """

    name: str
    kind: Literal["blank", "number", "time", "vector", "tokens", "text", "flag", "list", "raw"]
    cells: Doubles | Floats | NDArray[uint32] | list[str | None]


class StoredEmbedding(TypedDict):
    encoding: Literal["embedding"]
    column: str
    spread: float


class StoredRanks(TypedDict):
    encoding: Literal["ranks"]
    column: str
    values: Doubles
    ranks: Doubles


class StoredTokens(TypedDict):
    encoding: Literal["tokens"]
    column: str
    kind: str
    vocabulary: list[str]
    vectors: Floats
    rarities: Ints


class StoredFeatures(TypedDict):
    blocks: list[StoredEmbedding | StoredRanks | StoredTokens]
    mean: Doubles
    axes: Doubles
    shift: Doubles


class StoredOrigin(TypedDict):
    id_column: str | None
    category_columns: list[str] | None
    embedding_column: str | None
    title_column: str | None
    ignored_columns: list[str]
    export: str
    roles: list[list[str]]  # column, role and note
    seed: int
    merged_rows: int
    remarks: list[str]
    shares_items: bool
    built_items: int
    built_depth: int
    edits: int
    lopsided: bool


class StoredCatalog(TypedDict):
    tree: StoredTree
    leaves: Ints
    columns: list[StoredColumn]
    features: StoredFeatures
    origin: StoredOrigin
