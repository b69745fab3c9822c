"""What a policy would have done in the logged contexts, read from its menus."""

from typing import NamedTuple

import numpy as np

from bandwood.arrays import Doubles, Floats, Ints
from bandwood.catalog.allowed import Allowed, count_anywhere, count_under
from bandwood.catalog.layers import cluster_of, layer, layer_sizes
from bandwood.catalog.tree import NO_NODE, ROOT, Tree
from bandwood.compiled import kernel
from bandwood.policies.menu import Menu, chances, draw

# A layer is worth its memory if it has this many times the clusters of the one above.
LAYER_GROWTH = 2.5


class Choices(NamedTuple):
    # (rows, layers): the policy's chance of the logged item's cluster, shared evenly among its allowed items.
    # So the first column is a uniform policy's chance of the logged item, and the last is this policy's.
    chances: Doubles
    members: Floats  # (rows, layers): the allowed items in that cluster; 0 if the logged one is not allowed
    drawn: Ints  # an item drawn from the policy for each row, or NO_NODE if it had none to show

    @staticmethod
    def empty(rows: int, layers: int) -> "Choices":
        return Choices(
            np.zeros((rows, layers)), np.zeros((rows, layers), np.float32), np.full(rows, NO_NODE, np.int32)
        )


def layered(tree: Tree) -> Ints:
    """(layers, nodes): the cluster that holds each item in each layer, from the root to the item itself."""
    sizes, depths = layer_sizes(tree), [0]
    for depth in range(1, len(sizes) - 1):
        if LAYER_GROWTH * sizes[depths[-1]] <= sizes[depth] <= sizes[-1] / 1.5:
            depths.append(depth)
    layers = [layer(tree, depth) for depth in depths]
    return np.array([*(nodes[cluster_of(tree, nodes)] for nodes in layers), range(len(tree.kind))], np.int32)


def read_choices(
    tree: Tree, layers: Ints, allowed: Allowed, menu: Menu, items: Ints, draws: Doubles
) -> Choices:
    """The choices for one position of the list. The logged `items` are NO_NODE where the tree lacks them.

    `draws` has a uniform number for each row and each position up to this one. The policy draws the earlier
    items itself, so that on average the chances are those of an item at this position.
    """
    choices, everything = Choices.empty(len(items), len(layers)), count_under(tree, allowed, ROOT)
    if everything < draws.shape[1]:
        return choices
    lists = draw(tree, allowed, menu, draws).items
    choices.drawn[:] = lists[:, -1]
    shown = (items != NO_NODE) & (_members(tree, allowed, items.clip(ROOT)) > 0)
    choices.chances[shown, 0], choices.members[shown, 0] = 1 / everything, everything
    same_in_every_position = draws.shape[1] == 1 or (menu.nodes == allowed.top).all()
    for depth in range(1, len(layers)):
        clusters = layers[depth, items.clip(ROOT)]
        whole = chances(tree, allowed, menu, clusters, None if same_in_every_position else lists[:, :-1])
        choices.members[:, depth] = _members(tree, allowed, clusters) * shown
        np.divide(whole, choices.members[:, depth], out=choices.chances[:, depth], where=shown)
    return choices


@kernel
def _members(tree: Tree, allowed: Allowed, clusters: Ints) -> Doubles:
    members = np.empty(len(clusters))
    for row in range(len(clusters)):
        members[row] = count_anywhere(tree, allowed, clusters[row])
    return members
