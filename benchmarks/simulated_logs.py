"""Logs from a shop whose click rates are known, and policies of known value to score on them."""

from functools import cache
from typing import NamedTuple

import numpy as np

from bandwood.catalog import Catalog
from bandwood.catalog.allowed import allow
from bandwood.evaluation.choices import layered, read_choices
from bandwood.evaluation.scoring import LoggedRows, score
from bandwood.policies.menu import Menu

SEGMENTS = 4
# Standard deviations of the logarithm of a click rate, between clusters and between the items of one; and the
# size of the smallest clusters that differ.
TREES = {
    "useful, coarse": (0.55, 0.15, 100),
    "useful": (0.55, 0.15, 10),
    "half useful": (0.4, 0.4, 10),
    "useless": (0.0, 0.57, 10),
}
EXPLORATION = 0.1
FAVOURITES = 20


class Shop(NamedTuple):
    catalog: Catalog
    layers: np.ndarray
    leaves: np.ndarray


class World(NamedTuple):
    shop: Shop
    rates: np.ndarray  # (segments, items)


class Log(NamedTuple):
    segments: np.ndarray
    rows: LoggedRows
    value: float  # the logger's true click rate on these visitors


def products(items):
    """Ten items to a shelf, ten shelves to an aisle, and so on."""
    digits = len(str(items - 1))
    return [
        {"id": name, "category": " > ".join(name[:-1])} for name in (f"{i:0{digits}}" for i in range(items))
    ]


@cache
def shop(items):
    table = products(items)
    catalog = Catalog.build(table, branching=8, seed=0)
    return Shop(
        catalog, layered(catalog.tree), np.array([catalog.leaf[row["id"]] for row in table], np.int32)
    )


def click_rates(rng, items, click_rate, tree):
    """The levels of category have equal effects. Half of each effect is the same for all segments."""

    def effects(size, spread):
        groups = items // size
        both = rng.normal(size=groups) + rng.normal(size=(SEGMENTS, groups))
        return spread / np.sqrt(2) * both.repeat(size, axis=1)

    between, within, smallest = TREES[tree]
    sizes = [size for size in (10, 100, 1000, 10_000) if smallest <= size < items]
    rates = np.exp(effects(1, within) + sum(effects(size, between / np.sqrt(len(sizes))) for size in sizes))
    return (rates * click_rate / rates.mean(axis=1, keepdims=True)).clip(max=0.95)


def new_world(rng, items, click_rate, tree):
    return World(shop(items), click_rates(rng, items, click_rate, tree))


def new_log(rng, world, rows, logger):
    """The learning logger gives each segment its 20 best items so far, and explores a tenth of the time."""
    segments, count = rng.integers(SEGMENTS, size=rows), world.rates.shape[1]
    items, probabilities, clicks = np.zeros(rows, int), np.zeros(rows), np.zeros(rows)
    shown, clicked = np.zeros((2, SEGMENTS, count))
    policy, expected = np.full((SEGMENTS, count), 1 / count), 0.0
    for block in np.array_split(np.arange(rows), 20 if logger == "learning" else 1):
        for segment in range(SEGMENTS):
            mine = block[segments[block] == segment]
            items[mine] = rng.choice(count, len(mine), p=policy[segment])
            probabilities[mine] = policy[segment, items[mine]]
            clicks[mine] = rng.random(len(mine)) < world.rates[segment, items[mine]]
            expected += len(mine) * policy[segment] @ world.rates[segment]
            shown[segment] += np.bincount(items[mine], minlength=count)
            clicked[segment] += np.bincount(items[mine], clicks[mine], count)
        guesses = (clicked + 1) / (shown + shown.sum() / (clicked.sum() + 1))
        policy = best(guesses + 1e-9 * rng.random(guesses.shape), FAVOURITES, spread=EXPLORATION)
    contexts = np.column_stack([np.eye(SEGMENTS)[segments], rng.normal(0, 0.5, (rows, 2))]).astype(np.float32)
    return Log(
        segments, LoggedRows(contexts, world.shop.leaves[items], clicks, probabilities), expected / rows
    )


def best(rates, count, *, spread=0.0):
    """A policy, as a table of chances, that gives each segment one of its `count` best items."""
    policy = np.full(rates.shape, spread / rates.shape[1])
    top = np.argpartition(-rates, count, axis=1)[:, :count]
    np.put_along_axis(policy, top, policy[0, 0] + (1 - spread) / count, axis=1)
    return policy


def near(rates, value, count=1):
    """A policy that gives each segment one of the `count` items whose rate is nearest to `value`."""
    return best(-np.abs(rates - value), count)


def worth(rates, value, *, prefer=None):
    """A policy of exactly this value: for each segment, a mix of an item just above it and one just below.

    With `prefer`, each is the most preferred of the 20 nearest.
    """
    policy = np.zeros(rates.shape)
    for segment, gaps in enumerate(rates - value):
        sides = [np.flatnonzero(side)[np.abs(gaps[side]).argsort()[:20]] for side in (gaps > 0, gaps <= 0)]
        above, below = (side[0 if prefer is None else prefer[segment, side].argmax()] for side in sides)
        policy[segment, above] = gaps[below] / (gaps[below] - gaps[above])
        policy[segment, below] = 1 - policy[segment, above]
    return policy


def disguised(rates, value):
    """A policy of exactly this value that looks better from the tree: it picks poor items on good shelves."""
    return worth(rates, value, prefer=shelf_rates(rates))


def shelf_rates(rates):
    return rates.reshape(SEGMENTS, -1, 10).mean(axis=2).repeat(10, axis=1)


def true_value(world, log, policy):
    return float((policy * world.rates).sum(axis=1)[log.segments].mean())


def scored(rng, world, log, policy):
    """What the product makes of a policy that gives every segment the same number of items."""
    tree, layers = world.shop.catalog.tree, world.shop.layers
    offered = np.array([np.flatnonzero(chances) for chances in policy])
    weights = np.log(np.take_along_axis(policy, offered, axis=1))[log.segments].ravel()
    starts = np.arange(len(log.segments) + 1) * offered.shape[1]
    menu = Menu(starts, world.shop.leaves[offered][log.segments].ravel(), weights, weights * np.nan, 0.0)
    choices = read_choices(
        tree, layers, allow(tree), menu, log.rows.items, rng.random((len(log.segments), 1))
    )
    return score(tree, layers, log.rows, choices)
