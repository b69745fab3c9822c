"""The catalog as plain data for people to look at: its columns, its layers and the top of its tree."""

from dataclasses import asdict
from typing import Any

from bandwood.catalog.catalog import Catalog
from bandwood.catalog.layers import diameters, layer_sizes
from bandwood.catalog.tree import ARBITRARY, CATEGORY, ITEM, ROOT, SIMILAR

KINDS = {ITEM: "item", CATEGORY: "category", SIMILAR: "similar", ARBITRARY: "arbitrary"}


def overview(catalog: Catalog, *, top: int = ROOT, depth: int, width: int | None) -> dict[str, Any]:
    """Shows `depth` levels under `top`, and of each node's children the `width` largest, or all."""
    bounds = zip(layer_sizes(catalog.tree).tolist(), diameters(catalog.tree).tolist(), strict=True)
    return {
        "items": len(catalog),
        "available": int(catalog.tree.size[ROOT]),
        "merged_rows": catalog.merged_rows,
        "remarks": catalog.remarks,
        "features": catalog.tree.centre.shape[1],
        "columns": [asdict(role) for role in catalog.roles],
        "layers": [
            {"depth": number, "clusters": clusters, "diameter": diameter}
            for number, (clusters, diameter) in enumerate(bounds)
        ],
        "tree": _branch(catalog, top, depth, width),
    }


def _branch(catalog: Catalog, node: int, depth: int, width: int | None) -> dict[str, Any]:
    kind = int(catalog.tree.kind[node])
    branch = {
        "name": catalog.name(node),
        "kind": KINDS[kind],
        "items": catalog.count(node),
        "available": int(catalog.tree.size[node]),
    }
    if kind == ITEM:
        return branch | {"id": catalog.ids[node]}
    below = sorted(filter(catalog.count, catalog.children(node)), key=catalog.count, reverse=True)
    shown = below[:width] if depth else []
    return branch | {
        "example": catalog.name(catalog.typical_item(node)) if below else None,
        "children": [_branch(catalog, child, depth - 1, width) for child in shown],
        "more_children": len(below) - len(shown),
    }
