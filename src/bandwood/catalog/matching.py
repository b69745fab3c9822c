"""Match the learned clusters of a rebuilt tree with the old ones, so that what was learned carries over."""

import numpy as np

from bandwood.arrays import Doubles, Ints, Longs
from bandwood.catalog.layers import Outline, outline
from bandwood.catalog.tree import NO_NODE, SIMILAR, Tree


def match_clusters(old: Tree, new: Tree, moved: Ints) -> None:
    """Given where the items `moved`, pair clusters in which the items they share are a majority of both."""
    before, after = outline(old), outline(new)
    clusters = before.nodes[old.kind[before.nodes] >= SIMILAR]
    clusters = clusters[before.stop[clusters] > before.start[clusters]]
    places = after.start[moved[before.items]]
    found = [
        _candidates(clusters[before.depth[clusters] == depth], places, before, new, after)
        for depth in np.unique(before.depth[clusters])
    ]
    if not found:
        return
    sources, targets, overlaps = map(np.concatenate, zip(*found, strict=True))
    order = np.argsort(-overlaps, kind="stable")
    sources, targets = sources[order], targets[order]
    taken = np.zeros(len(new.kind), bool)
    while len(sources):
        of_source, of_target = (np.unique(side, return_index=True)[1] for side in (sources, targets))
        best = np.intersect1d(of_source, of_target)
        moved[sources[best]], taken[targets[best]] = targets[best], True
        still_open = (moved[sources] == NO_NODE) & ~taken[targets]
        sources, targets = sources[still_open], targets[still_open]


def _candidates(
    clusters: Ints, places: Ints, before: Outline, new: Tree, after: Outline
) -> tuple[Ints, Ints, Doubles]:
    """Possible pairs for old clusters of one layer, with the share of their items that are in both.

    A new cluster is a stretch of places. One that holds most of an old cluster's items holds their median.
    """
    sizes = before.stop[clusters] - before.start[clusters]
    starts = sizes.cumsum() - sizes
    owners = np.repeat(np.arange(len(clusters)), sizes)
    members = np.arange(len(owners)) + (before.start[clusters] - starts)[owners]
    keys: Longs = np.sort(owners * len(places) + places[members])
    owner = np.arange(len(clusters))
    target = new.parent[after.items[keys[starts + sizes // 2] % len(places)]]
    found = []
    while len(owner):
        low, high = after.start[target], after.stop[target]
        base = owner * len(places)
        shared = np.searchsorted(keys, base + high) - np.searchsorted(keys, base + low)
        overlap = shared / np.maximum(sizes[owner], high - low)
        learned = new.kind[target] >= SIMILAR
        good = learned & (overlap > 0.5)
        found.append((clusters[owner[good]], target[good], overlap[good]))
        climbing = (new.parent[target] != NO_NODE) & (high - low < 2 * sizes[owner])
        owner, target = owner[climbing], new.parent[target[climbing]]
    sources, targets, overlaps = map(np.concatenate, zip(*found, strict=True))
    return sources, targets, overlaps
