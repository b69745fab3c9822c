"""Plays recommenders on a world, through the calls that users make."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandwood.arrays import Doubles
from bandwood.recommender import Recommender
from bandwood.simulation.worlds import World

STRETCH = 2000  # about this many visits are generated at a time


def play(
    world: World, recommenders: Sequence[Recommender], *, rounds: int, batch: int, seed: int
) -> Iterator[tuple[NDArray[np.floating], Doubles]]:
    """All meet the same visitors with the same luck. Payoffs, 0 or 1, arrive after every `batch` rounds.

    For some rounds at a time, this gives the expected payoff of every item, as (rounds, items), and that of
    the item which each recommender chose, as (recommenders, rounds).
    """
    visitors, dice = np.random.default_rng(seed).spawn(2)
    column = {item["id"]: place for place, item in enumerate(world.items)}
    length = max(STRETCH // batch, 1) * batch
    for start in range(0, rounds, length):
        contexts, means = world.visits(visitors, min(length, rounds - start))
        luck, earned = dice.random(len(means)), np.empty((len(recommenders), len(means)))
        for player, recommender in enumerate(recommenders):
            for first in range(0, len(means), batch):
                rows = slice(first, first + batch)
                earned[player, rows] = _serve(recommender, contexts[rows], means[rows], luck[rows], column)
        yield means, earned


def _serve(
    recommender: Recommender,
    contexts: Any,
    means: NDArray[np.floating],
    luck: Doubles,
    column: dict[str, int],
) -> NDArray[np.floating]:
    shown = recommender.recommend_many(contexts).items[:, 0]
    earned = means[np.arange(len(means)), [column[item] for item in shown]]
    recommender.learn(contexts, shown, (luck < earned).astype(float))
    return earned
