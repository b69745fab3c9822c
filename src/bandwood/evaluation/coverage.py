"""How much of each cluster the logger shows, which turns the chance of an item into that of its cluster.

A log gives the logger's chance of each item that it showed. Its chance of the item's cluster is taken to be
that, times the number of the cluster's items that it ever shows, which makes a cluster's weight right on
average. That number is all of them, unless the log proves otherwise.
"""

import numpy as np

from bandwood.arrays import Doubles, Floats, Ints, Longs

# A shortfall counts as proved at this many standard errors.
PROOF = 4.0
# Visitors are split by the signs of this many of the context's main directions.
SPLITS = 4


def shown_shares(
    layers: Ints, features: Floats, items: Ints, probabilities: Doubles, members: Floats
) -> Doubles:
    """(rows, layers): the share of the allowed items of each row's cluster that the logger shows at all.

    `members` counts those allowed items, and is 0 where the row's own is not among them.
    """
    shares, rows = np.ones(members.shape), np.flatnonzero(members[:, 0])
    # A logger may show each kind of visitor a different few.
    segments = (features[:, 1:][:, -SPLITS:] > 0) @ (1 << np.arange(min(features.shape[1] - 1, SPLITS)))
    for groups in (np.zeros(len(items), np.int64), segments):
        group_rows = np.bincount(groups)[groups[rows]]
        is_first = np.zeros(len(rows))
        is_first[np.unique(groups[rows] * layers.shape[1] + items[rows], return_index=True)[1]] = 1
        for depth, clusters in enumerate(layers[:-1]):
            keys = groups[rows] * layers.shape[1] + clusters[items[rows]]
            found = _shares(keys, 1 / (probabilities[rows] * group_rows), is_first, members[rows, depth])
            shares[rows, depth] = np.minimum(shares[rows, depth], found)
    return shares


def _shares(keys: Longs, terms: Doubles, is_first: Doubles, members: Floats) -> Doubles:
    """Each item that the logger shows adds 1, on average, to its cluster's sum of `terms`."""
    count, variance, seen = (np.bincount(keys, each)[keys] for each in (terms, terms**2, is_first))
    # The missing items may be as rare as the rarest that the log has.
    is_proved = count + PROOF * np.sqrt(variance + terms.max(initial=0) ** 2) < members
    # A cluster that is shown to only some visitors has a low count too, but all its items are seen.
    return np.where(is_proved, np.minimum(np.maximum(count, seen) / members, 1), 1)
