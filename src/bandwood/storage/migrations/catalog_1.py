"""Format 1 kept only numbers and text, had one category to an item, and knew one way to be unavailable."""

from typing import Any

import numpy as np

from bandwood.arrays import State

_ENCODINGS = {"Embedding": "embedding", "Ranks": "ranks", "TokenVectors": "tokens"}


def upgrade(state: State) -> State:
    old = state["catalog"]
    tree, leaves, features = _tree(old["branches"]), old["rows"]["leaves"], old["features"]
    saved = [features["blocks"][str(number)] for number in range(len(features["blocks"]))]
    blocks = [{"encoding": _ENCODINGS[block["type"]], **block["fields"]} for block in saved]
    for block in blocks:
        if "vocabulary" in block:  # until the next rebuild, no token is known to be rare
            block["rarities"] = np.zeros(len(block["vocabulary"]), np.int32)
    encoded = {block["column"]: block.get("kind") for block in blocks}
    columns = [_column(name, cells, encoded) for name, cells in old["rows"]["columns"].items()]
    withheld = np.where(tree["available"][leaves] == 0, 1.0, np.nan)
    columns.append({"name": "<withheld>", "kind": "number", "cells": withheld})
    columns.append({"name": "<tokens>", "kind": "tokens", "cells": np.zeros((len(leaves), 8), np.uint32)})
    catalog = {
        "tree": tree,
        "leaves": leaves,
        "columns": columns,
        "features": features | {"blocks": blocks},
        "origin": _origin(old["origin"]),
    }
    return state | {"catalog": catalog}


def _tree(old: State) -> State:
    return {
        name: old["tree"][name] for name in ("kind", "parent", "first_child", "next_sibling", "centre")
    } | {
        "available": old["tree"]["size"],
        "items": old["held"],
        "used": old["used"],
        "branching": old["branching"],
        "category_paths": old["paths"],
        "category_nodes": old["nodes"],
    }


def _column(name: str, cells: Any, encoded: dict[str, str | None]) -> State:
    if not isinstance(cells, list):
        return {"name": name, "kind": "number" if cells.ndim == 1 else "vector", "cells": cells}
    filled, kind = list(filter(None, cells)), "text"
    if name == "<category>":
        kind, cells = "list", [cell and cell.replace(" > ", "\x1e") for cell in cells]
    elif name in ("<id>", "<title>"):
        pass
    elif not filled and name not in encoded:
        kind = "blank"
    elif {cell.lower() for cell in filled} <= {"true", "false", "yes", "no"}:
        kind = "flag"
    elif encoded.get(name) != "text" and 10 * sum("|" in cell for cell in filled) >= len(filled):
        kind, cells = "list", [cell and "\x1f".join(map(str.strip, cell.split("|"))) for cell in cells]
    return {"name": name, "kind": kind, "cells": cells}


def _origin(old: State) -> State:
    columns = old["columns"]
    return {name: old[name] for name in ("seed", "merged_rows", "edits", "lopsided")} | {
        "id_column": columns["id"],
        "category_columns": columns["category"],
        "embedding_column": columns["embedding"],
        "title_column": columns["title"],
        "ignored_columns": columns["ignore"],
        "export": "other",
        "roles": [[role["column"], role["role"], role["reason"]] for role in old["roles"]],
        "remarks": [],
        "shares_items": False,
        "built_items": old["items"],
        "built_depth": old["depth"],
    }
