"""How much items' true payoffs differ, and how much of that each layer of the tree accounts for.

Two rows of one cluster have independent noise, so the product of their payoffs measures only what they have
in common. Multiplying by the rows' features measures likewise how clusters differ in their response to the
context. Each item may have few rows, but all items together pin the variance down.
"""

from typing import Any, NamedTuple

import numpy as np

from bandwood.arrays import Doubles, Floats, Ints
from bandwood.catalog.tree import ITEM, Tree


class Variation(NamedTuple):
    between: Doubles  # (layers, features): the variance of true payoffs between a layer's clusters
    error: Doubles  # per layer: the standard error of the sum over features

    @property
    def explained(self) -> Doubles:
        """Per layer, the variance between its clusters."""
        return np.asarray(self.between.sum(axis=1) - self.between[0].sum())

    @property
    def left(self) -> Doubles:
        """Per layer, the variance between items of one cluster. Noise can make it negative."""
        return np.asarray(self.explained[-1] - self.explained)


def measure_variation(
    tree: Tree,
    layers: Ints,
    features: Floats,
    items: Ints,
    payoffs: Doubles,
    evening: Doubles,
    shown: Doubles,
) -> Variation:
    """`evening` weighs the rows as if a uniform logger had made them. It is 0 where the item is unknown.

    `shown` is the share of the catalog that the logger shows. Items that it never shows are left out.
    """
    leaves, items = np.flatnonzero((tree.kind == ITEM) & (tree.size > 0)), items.clip(0)
    nodes, width = len(tree.kind), features.shape[1]
    mass: Any = np.ones(len(leaves))
    if shown.min() < 1:
        evening = evening / shown
        mass, features = np.bincount(items, evening, nodes)[leaves], _centred_by_item(features, items)
    surprises = evening * (payoffs - payoffs.mean()) / len(payoffs)
    sums, squares = np.zeros((2, width, nodes))
    lengths = np.zeros(len(items))
    for column in range(width):
        terms = surprises * features[:, column]
        sums[column], squares[column] = np.bincount(items, terms, nodes), np.bincount(items, terms**2, nodes)
        lengths += terms**2
    fourths = np.bincount(items, lengths**2, nodes)

    between, error = np.zeros((len(layers), width)), np.zeros(len(layers))
    for depth, clusters in enumerate(layers[:, leaves]):
        shares = np.bincount(clusters, mass) / max(mass.sum(), 1)
        filled = shares > 0
        totals = [np.bincount(clusters, row[leaves])[filled] for row in (*sums, *squares, fourths)]
        linear, squared, shares = np.array(totals[:width]), np.array(totals[width:-1]), shares[filled]
        between[depth] = ((linear**2 - squared) / shares).sum(axis=1)
        seen_pairs = ((squared.sum(axis=0) ** 2 - totals[-1]) / shares**2).sum()
        # With rare clicks no two may share a cluster, and the pairs seen would promise too much.
        expected_pairs = lengths.sum() ** 2 * len(shares)
        error[depth] = np.sqrt(2 * max(seen_pairs, expected_pairs) / width)
    return Variation(between, error)


def _centred_by_item(features: Floats, items: Ints) -> Floats:
    """An item that is shown only on phones says nothing about how the device matters to it."""
    centred = features.copy()
    for column in centred.T[1:]:
        column -= np.bincount(items, column)[items] / np.bincount(items)[items]
    return centred
