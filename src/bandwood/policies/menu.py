"""A policy's choice before any dice are thrown, and the exact chances that follow from it."""

import math
from typing import NamedTuple

import numpy as np
from numpy import ascontiguousarray

from bandwood.arrays import Doubles, Ints, Longs
from bandwood.catalog.allowed import Allowed, count, count_anywhere, holds, nth_item
from bandwood.catalog.tree import ITEM, ROOT, Tree
from bandwood.compiled import brief_kernel, inner_kernel, kernel, with_fixed_types

# One menu fills this many slots. A longer list asks for another, without the items already drawn.
SLOTS_PER_MENU = 8
# An entry whose log weight is this far below another's is drawn only once the other has run out.
TIER = 1000.0
# A log weight this far below the highest counts as no weight.
NEGLIGIBLE = 50.0

# The rows of the work on one context. For each entry: its allowed items that are left, the chance that it
# gives to each of them, and its weight.
INSIDE, EACH, WEIGHT = range(3)


class Menu(NamedTuple):
    """Context i has the entries from `starts[i]` up to `starts[i + 1]`.

    An entry is an item or a cluster, and gives each allowed item under it the weight exp(`log_weights`).
    Entries may overlap, or hold no allowed item. A slot goes with chance `spread` to any allowed item,
    and otherwise to an item in proportion to its weight; if no entry has an item left, to any allowed item.
    A `tail_share` of the weighted draws goes by a second set of weights, which favours little-tried items.
    """

    starts: Longs
    nodes: Ints
    log_weights: Doubles  # finite
    scores: Doubles  # the expected payoff of any item under the entry, or NaN if they differ
    spread: float
    tail_log_weights: Doubles = np.zeros(0)
    tail_share: float = 0.0


class Slates(NamedTuple):
    """Arrays of (contexts, slots)."""

    items: Ints
    probabilities: Doubles  # given the slots before
    scores: Doubles  # NaN where the menu does not know


def draw(tree: Tree, allowed: Allowed, menu: Menu, draws: Doubles) -> Slates:
    """Fill a slot for each uniform number in `draws` (contexts, slots). Enough items must be allowed."""
    slates = Slates(np.empty(draws.shape, np.int32), np.empty(draws.shape), np.empty(draws.shape))
    _draw(tree, allowed, _typed(menu), np.empty((3, len(menu.nodes))), ascontiguousarray(draws), slates)
    return slates


def chances(tree: Tree, allowed: Allowed, menu: Menu, targets: Ints, after: Ints | None = None) -> Doubles:
    """For each context, the chance that the next slot goes to its target: an item, or any in a cluster.

    The items of earlier slots are either left out of `allowed`, or drawn from it and in `after`, a row each.
    """
    after = np.zeros((len(targets), 0), np.int32) if after is None else ascontiguousarray(after)
    found = np.zeros(len(targets))
    _chances(tree, allowed, _typed(menu), np.empty((3, len(menu.nodes))), targets, after, found)
    return found


def _typed(menu: Menu) -> Menu:
    """A policy's own arrays may have any type and layout, and the kernel reads them unchecked."""
    return Menu(
        ascontiguousarray(menu.starts, np.int64),
        ascontiguousarray(menu.nodes, np.int32),
        ascontiguousarray(menu.log_weights, float),
        ascontiguousarray(menu.scores, float),
        float(menu.spread),
        ascontiguousarray(menu.tail_log_weights, float),
        float(menu.tail_share),
    )


@kernel
def _chances(
    tree: Tree, allowed: Allowed, menu: Menu, work: Doubles, targets: Ints, after: Ints, found: Doubles
) -> None:
    for row in range(len(targets)):
        target, first, total = targets[row], menu.starts[row], _count_entries(tree, allowed, menu, row, work)
        members = count_anywhere(tree, allowed, target)
        for item in after[row]:
            _take(tree, menu, row, work, item)
            members -= holds(tree, target, item)
        found[row] = members * _weigh(menu, row, work, total - after.shape[1])
        for entry in range(menu.starts[row + 1] - first if members else 0):
            if holds(tree, menu.nodes[first + entry], target):
                found[row] += work[EACH, entry] * members
            elif holds(tree, target, menu.nodes[first + entry]):
                found[row] += work[EACH, entry] * work[INSIDE, entry]


@with_fixed_types
@brief_kernel
def _draw(tree: Tree, allowed: Allowed, menu: Menu, work: Doubles, draws: Doubles, out: Slates) -> None:
    for row in range(len(draws)):
        total = _count_entries(tree, allowed, menu, row, work)
        for slot in range(draws.shape[1]):
            anywhere = _weigh(menu, row, work, total - slot)
            node, members, rank = _pick(allowed, menu, row, work, total - slot, anywhere, draws[row, slot])
            item = out.items[row, slot] = _nth_left(tree, allowed, node, members, rank, out.items[row, :slot])
            chance, out.scores[row, slot] = _take(tree, menu, row, work, item)
            out.probabilities[row, slot] = anywhere + chance


@inner_kernel
def _take(tree: Tree, menu: Menu, row: int, work: Doubles, item: int) -> tuple[float, float]:
    """Take an item out of its entries. Return the chance that they gave it, and its score."""
    first, chance, score = menu.starts[row], 0.0, np.nan
    for entry in range(menu.starts[row + 1] - first):
        node = menu.nodes[first + entry]
        if node == item or (tree.kind[node] != ITEM and holds(tree, node, item)):
            work[INSIDE, entry] -= 1
            chance += work[EACH, entry]
            score = menu.scores[first + entry] if math.isnan(score) else score
    return chance, score


@inner_kernel
def _count_entries(tree: Tree, allowed: Allowed, menu: Menu, row: int, work: Doubles) -> int:
    """Returns the number of all allowed items."""
    total = count(tree, allowed, allowed.top)
    unfiltered = allowed.top == ROOT and total == tree.size[ROOT]
    for entry in range(menu.starts[row + 1] - menu.starts[row]):
        node = menu.nodes[menu.starts[row] + entry]
        work[INSIDE, entry] = tree.size[node] if unfiltered else count_anywhere(tree, allowed, node)
    return total


@inner_kernel
def _weigh(menu: Menu, row: int, work: Doubles, left: int) -> float:
    """Set the chance that each entry gives to each of its items; return what all that are left get too."""
    first, last = menu.starts[row], menu.starts[row + 1]
    for entry in range(last - first):
        work[EACH, entry] = 0
    weighted = _share_out(menu.log_weights[first:last], (1 - menu.spread) * (1 - menu.tail_share), work)
    if menu.tail_share:
        _share_out(menu.tail_log_weights[first:last], (1 - menu.spread) * menu.tail_share, work)
    return (menu.spread if weighted else 1.0) / max(left, 1)


@inner_kernel
def _share_out(log_weights: Doubles, share: float, work: Doubles) -> bool:
    """Give the entries a share of the chances, by weight. Say whether any had an item left to take it."""
    highest, total = -np.inf, 0.0
    for entry in range(len(log_weights)):
        if work[INSIDE, entry]:
            highest = max(highest, log_weights[entry])
    for entry in range(len(log_weights)):
        counts = work[INSIDE, entry] and log_weights[entry] > highest - NEGLIGIBLE
        work[WEIGHT, entry] = math.exp(log_weights[entry] - highest) if counts else 0.0
        total += work[WEIGHT, entry] * work[INSIDE, entry]
    scale = share / total if total else 0.0
    for entry in range(len(log_weights)):
        work[EACH, entry] += scale * work[WEIGHT, entry]
    return total > 0


@inner_kernel
def _pick(
    allowed: Allowed, menu: Menu, row: int, work: Doubles, left: int, anywhere: float, dice: float
) -> tuple[int, int, int]:
    """Lay the entries' items end to end, each as long as its chance, and find the one at `dice`.

    Returns its entry's node, the number of items left there, and its rank among them.
    """
    node, members, chance = allowed.top, float(left), anywhere
    for entry in range(menu.starts[row + 1] - menu.starts[row]):
        if dice < members * chance:
            break
        if work[EACH, entry] > 0:
            dice -= members * chance
            node = menu.nodes[menu.starts[row] + entry]
            members, chance = work[INSIDE, entry], work[EACH, entry]
    return node, int(members), int(min(dice / chance, members - 1))


@inner_kernel
def _nth_left(tree: Tree, allowed: Allowed, node: int, members: int, rank: int, drawn: Ints) -> int:
    """One of the `members` under a node that are allowed and not yet drawn: another for each rank.

    An item that was drawn passes its rank on to one of those that the ranks no longer reach.
    """
    if tree.kind[node] == ITEM:
        return node
    node = allowed.top if holds(tree, node, allowed.top) else node
    while True:
        item, rank = nth_item(tree, allowed, node, rank), members
        for slot in range(len(drawn)):
            if drawn[slot] == item:
                break
            rank += holds(tree, node, drawn[slot])
        else:
            return item
