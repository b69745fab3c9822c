"""A policy's choice before any dice are thrown, and the exact chances that follow from it."""

import math
from typing import NamedTuple

import numpy as np

from bandwood.arrays import Doubles, Ints, Longs
from bandwood.catalog.allowed import (
    Allowed,
    count,
    count_anywhere,
    holds,
    nth_item,
    path_length,
    shift,
    with_room,
)
from bandwood.catalog.tree import NO_NODE, ROOT, Tree
from bandwood.compiled import inner_kernel, kernel

# One menu fills this many slots. A longer list asks for another, without the items already drawn.
SLOTS_PER_MENU = 8
# An entry whose log weight is this far below another's is drawn only once the other has run out.
TIER = 1000.0
# A log weight this far below the highest counts as no weight.
NEGLIGIBLE = 50.0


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
    _draw(tree, allowed, menu, draws, *slates)
    return slates


@kernel
def chances(tree: Tree, allowed: Allowed, menu: Menu, targets: Ints) -> Doubles:
    """For each context, the chance that the next slot goes to its target: an item, or any in a cluster.

    `allowed` leaves out the items of earlier slots, even those that this menu was made with.
    """
    result = np.zeros(len(targets))
    each, inside = _scratch(menu)
    for row in range(len(targets)):
        if count_anywhere(tree, allowed, targets[row]):
            _count_entries(tree, allowed, menu, row, inside)
            anywhere = _weigh(tree, allowed, menu, row, inside, each)
            result[row] = _chance(tree, allowed, menu, row, each, anywhere, targets[row])
    return result


@kernel
def _draw(
    tree: Tree,
    allowed: Allowed,
    menu: Menu,
    draws: Doubles,
    items: Ints,
    probabilities: Doubles,
    scores: Doubles,
) -> None:
    each, inside = _scratch(menu)
    slots, left, room = draws.shape[1], allowed, 0
    for row in range(len(draws)):
        first, entries = menu.starts[row], menu.starts[row + 1] - menu.starts[row]
        _count_entries(tree, left, menu, row, inside)
        for slot in range(slots):
            anywhere = _weigh(tree, left, menu, row, inside, each)
            item = _pick(tree, left, menu, row, inside, each, anywhere, draws[row, slot])
            items[row, slot], probabilities[row, slot], scores[row, slot] = item, anywhere, np.nan
            node = item
            while node != NO_NODE:
                for entry in range(entries):
                    if menu.nodes[first + entry] == node:
                        probabilities[row, slot] += each[entry]
                        inside[entry] -= 1
                        if math.isnan(scores[row, slot]):
                            scores[row, slot] = menu.scores[first + entry]
                node = tree.parent[node]
            if slot + 1 < slots:
                if room < path_length(tree, item):
                    room = path_length(tree, item) * slots + len(left.table) // 8
                    left = with_room(left, room)
                room -= path_length(tree, item)
                shift(tree, left, item, -1)
        # Putting the items back costs less than a copy of the filter for each row.
        for slot in range(slots - 1):
            shift(tree, left, items[row, slot], 1)


@kernel
def _scratch(menu: Menu) -> tuple[Doubles, Longs]:
    longest = 0
    for row in range(len(menu.starts) - 1):
        longest = max(longest, menu.starts[row + 1] - menu.starts[row])
    return np.empty(2 * longest), np.empty(longest, np.int64)


@inner_kernel
def _count_entries(tree: Tree, allowed: Allowed, menu: Menu, row: int, inside: Longs) -> None:
    unfiltered = allowed.top == ROOT and count(tree, allowed, ROOT) == tree.size[ROOT]
    for entry in range(menu.starts[row + 1] - menu.starts[row]):
        node = menu.nodes[menu.starts[row] + entry]
        inside[entry] = tree.size[node] if unfiltered else count_anywhere(tree, allowed, node)


@inner_kernel
def _weigh(tree: Tree, allowed: Allowed, menu: Menu, row: int, inside: Longs, each: Doubles) -> float:
    """Set the chance that each entry gives to each of its items; return what every allowed item gets too."""
    first, last = menu.starts[row], menu.starts[row + 1]
    for entry in range(last - first):
        each[entry] = 0
    weighted = _share_out(
        menu.log_weights[first:last], (1 - menu.spread) * (1 - menu.tail_share), inside, each
    )
    if menu.tail_share:
        _share_out(menu.tail_log_weights[first:last], (1 - menu.spread) * menu.tail_share, inside, each)
    return (menu.spread if weighted else 1.0) / max(count(tree, allowed, allowed.top), 1)


@inner_kernel
def _share_out(log_weights: Doubles, share: float, inside: Longs, each: Doubles) -> bool:
    """Add a share of the chances to `each`, by weight. Say whether any entry had an item left to take it."""
    highest, total, spare = -np.inf, 0.0, len(each) // 2
    for entry in range(len(log_weights)):
        if inside[entry]:
            highest = max(highest, log_weights[entry])
    for entry in range(len(log_weights)):
        counts = inside[entry] and log_weights[entry] > highest - NEGLIGIBLE
        each[spare + entry] = math.exp(log_weights[entry] - highest) if counts else 0.0
        total += each[spare + entry] * inside[entry]
    scale = share / total if total else 0.0
    for entry in range(len(log_weights)):
        each[entry] += scale * each[spare + entry]
    return total > 0


@inner_kernel
def _pick(
    tree: Tree,
    allowed: Allowed,
    menu: Menu,
    row: int,
    inside: Longs,
    each: Doubles,
    anywhere: float,
    dice: float,
) -> int:
    """Lay the entries' items end to end, each as long as its chance, and take the one at `dice`."""
    node, members, chance = allowed.top, count(tree, allowed, allowed.top), anywhere
    for entry in range(menu.starts[row + 1] - menu.starts[row]):
        if dice < members * chance:
            break
        if each[entry] > 0:
            dice -= members * chance
            node, members, chance = menu.nodes[menu.starts[row] + entry], inside[entry], each[entry]
    start = allowed.top if holds(tree, node, allowed.top) else node
    return nth_item(tree, allowed, start, int(min(dice / chance, members - 1)))


@inner_kernel
def _chance(
    tree: Tree, allowed: Allowed, menu: Menu, row: int, each: Doubles, anywhere: float, target: int
) -> float:
    members = count_anywhere(tree, allowed, target)
    total = anywhere * members
    for entry in range(menu.starts[row + 1] - menu.starts[row]):
        node = menu.nodes[menu.starts[row] + entry]
        if each[entry] > 0:
            if holds(tree, node, target):
                total += each[entry] * members
            elif holds(tree, target, node):
                total += each[entry] * count_anywhere(tree, allowed, node)
    return total
