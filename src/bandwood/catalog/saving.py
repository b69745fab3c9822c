"""A catalog's parts to and from their stored form."""

import numpy as np

from bandwood.catalog.branches import Branches
from bandwood.catalog.building import Built, Origin
from bandwood.catalog.columns import ItemColumns
from bandwood.catalog.features import Block, Embedding, Features, Ranks
from bandwood.catalog.rows import Column, Rows, texts
from bandwood.catalog.tokens import TokenVectors
from bandwood.catalog.tree import Tree
from bandwood.storage.schema import catalog as schema
from bandwood.tables import ColumnRole

_StoredBlock = schema.StoredEmbedding | schema.StoredRanks | schema.StoredTokens


def stored(parts: Built) -> schema.StoredCatalog:
    leaves, features = parts.rows.leaves(), parts.features
    return {
        "tree": _stored_tree(parts.branches),
        "leaves": leaves,
        "columns": [
            {"name": name, "kind": kind, "cells": cells.tolist() if cells.dtype == object else cells}
            for name, (kind, cells) in parts.rows.at(leaves).items()
        ],
        "features": {
            "blocks": list(map(_stored_block, features.blocks)),
            "mean": features.mean,
            "axes": features.axes,
            "shift": features.shift,
        },
        "origin": _stored_origin(parts.origin),
    }


def restored(state: schema.StoredCatalog) -> Built:
    branches, features = _branches(state["tree"]), state["features"]
    table = {column["name"]: _column(column) for column in state["columns"]}
    blocks = list(map(_block, features["blocks"]))
    return Built(
        branches,
        Rows.spread(table, state["leaves"], len(branches.held)),
        Features(blocks, features["mean"], features["axes"], features["shift"]),
        _origin(state["origin"]),
    )


def _column(state: schema.StoredColumn) -> Column:
    return Column(state["kind"], texts(cells) if isinstance(cells := state["cells"], list) else cells)


def _stored_tree(branches: Branches) -> schema.StoredTree:
    tree = branches.tree
    return {
        "kind": tree.kind,
        "parent": tree.parent,
        "first_child": tree.first_child,
        "next_sibling": tree.next_sibling,
        "available": tree.size,
        "items": branches.held,
        "centre": tree.centre,
        "used": branches.used,
        "branching": branches.branching,
        "category_paths": list(map(list, branches.categories)),
        "category_nodes": list(branches.categories.values()),
    }


def _branches(state: schema.StoredTree) -> Branches:
    links = state["parent"], state["first_child"], state["next_sibling"]
    arrays = state["kind"], *links, state["available"], state["centre"]
    categories = dict(zip(map(tuple, state["category_paths"]), state["category_nodes"], strict=True))
    tree = Tree._make(np.array(array, order="C") for array in arrays)
    return Branches(tree, np.array(state["items"]), state["used"], state["branching"], categories)


def _stored_block(block: Block) -> _StoredBlock:
    if isinstance(block, Embedding):
        return {"encoding": "embedding", "column": block.column, "spread": block.spread}
    if isinstance(block, Ranks):
        return {"encoding": "ranks", "column": block.column, "values": block.values, "ranks": block.ranks}
    return {
        "encoding": "tokens",
        "column": block.column,
        "kind": block.kind,
        "vocabulary": block.vocabulary,
        "vectors": block.vectors,
        "rarities": block.rarities,
    }


def _block(state: _StoredBlock) -> Block:
    if state["encoding"] == "embedding":
        return Embedding(state["column"], state["spread"])
    if state["encoding"] == "ranks":
        return Ranks(state["column"], state["values"], state["ranks"])
    return TokenVectors(
        state["column"], state["kind"], state["vocabulary"], state["vectors"], state["rarities"]
    )


def _stored_origin(origin: Origin) -> schema.StoredOrigin:
    columns = origin.columns
    return {
        "id_column": columns.id,
        "category_columns": None if columns.category is None else list(columns.levels),
        "embedding_column": columns.embedding,
        "title_column": columns.title,
        "ignored_columns": list(columns.ignore),
        "export": origin.export,
        "roles": [[role.column, role.role, role.reason] for role in origin.roles],
        "seed": origin.seed,
        "merged_rows": origin.merged_rows,
        "remarks": origin.remarks,
        "shares_items": origin.shares_items,
        "built_items": origin.items,
        "built_depth": origin.depth,
        "edits": origin.edits,
        "lopsided": origin.lopsided,
    }


def _origin(state: schema.StoredOrigin) -> Origin:
    columns = ItemColumns(
        id=state["id_column"],
        category=state["category_columns"],
        embedding=state["embedding_column"],
        title=state["title_column"],
        ignore=state["ignored_columns"],
    )
    return Origin(
        columns=columns,
        export=state["export"],
        roles=[ColumnRole(*role) for role in state["roles"]],
        seed=state["seed"],
        merged_rows=state["merged_rows"],
        remarks=state["remarks"],
        shares_items=state["shares_items"],
        items=state["built_items"],
        depth=state["built_depth"],
        edits=state["edits"],
        lopsided=state["lopsided"],
    )
