"""What a request asks of the items in its list."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from msgspec import Struct

from bandwood.arrays import Flags, Ints
from bandwood.catalog.allowed import ALL_PASS, EVERYTHING, Allowed, Words, allow
from bandwood.catalog.contents import Contents
from bandwood.catalog.paths import MAX_CATEGORIES, SEPARATOR, as_path, parse_path, unknown_category
from bandwood.catalog.roles import CATEGORIES
from bandwood.catalog.tree import ITEM, NO_NODE, ROOT
from bandwood.catalog.where import evaluate, parse_where
from bandwood.errors import BandwoodError


class Filter(Struct, frozen=True, omit_defaults=True):
    exclude: tuple[str, ...] = ()
    among: tuple[str, ...] | None = None
    category: tuple[str, ...] | None = None  # any of these paths
    where: dict[str, Any] | None = None
    # The catalog knows no users and no unknown ids, so the ranker acts on these two.
    exclude_seen: tuple[str, ...] | bool = False
    keep_unknown: bool = False


def allowed(contents: Contents, wanted: Filter, also_excluded: Ints) -> Allowed:
    leaves_out = wanted.where or wanted.exclude or len(also_excluded)
    if wanted.among is None and wanted.category is None and not leaves_out:
        return EVERYTHING
    top, bits = (ROOT, None) if wanted.category is None else _categories(contents, wanted.category)
    if wanted.where:
        passing = _passing(contents, wanted.where)
        bits = passing if bits is None else passing & bits
    if wanted.exclude:
        also_excluded = np.concatenate([_known(contents, wanted.exclude), also_excluded])
    return allow(
        contents.branches.tree,
        top=top,
        among=None if wanted.among is None else _known(contents, wanted.among),
        exclude=also_excluded,
        passing=ALL_PASS if bits is None else contents.indexes.passing(bits),
    )


def matches(contents: Contents, where: Any, leaves: Ints) -> Flags:
    return contents.indexes.contains(_passing(contents, where), leaves)


def narrowed(contents: Contents, before: Allowed, where: Any) -> Allowed:
    tree, bits = contents.branches.tree, _passing(contents, where)
    nodes, counts = before.table[before.table[:, 0] != NO_NODE].T
    return allow(
        tree,
        top=before.top,
        among=nodes[tree.kind[nodes] == ITEM] if before.listed else None,
        exclude=nodes[counts == 0],
        passing=contents.indexes.passing(bits & before.words[:, 0] if len(before.words) else bits),
    )


def _passing(contents: Contents, where: Any) -> Words:
    return evaluate(parse_where(where), contents.fields, contents.indexes)


def _known(contents: Contents, ids: Sequence[str]) -> Ints:
    leaves = contents.find_all(list(ids))
    return leaves.compress(leaves != NO_NODE)


def _categories(contents: Contents, texts: Sequence[str]) -> tuple[int, Words | None]:
    """A branch that holds just the items of these categories, or else the root and those items."""
    if len(texts) > MAX_CATEGORIES:
        raise BandwoodError(f"The request names over {MAX_CATEGORIES:,} categories. Name those above them.")
    branches = contents.branches.categories
    # A list that spells out one path, level by level, is that path. An empty one is the root's.
    paths = [as_path(texts)] if as_path(texts) in branches else list(map(parse_path, texts))
    if () in paths:
        return ROOT, None
    if len(paths) == 1 and paths[0] in branches and not contents.origin.shares_items:
        return branches[paths[0]], None
    members = partial(contents.indexes.equal, (CATEGORIES, False))
    for path in paths:
        if path not in branches and not (len(branches) > 1 and members([SEPARATOR.join(path)]).any()):
            raise unknown_category(path, branches)
    return ROOT, members(list(map(SEPARATOR.join, paths)))
