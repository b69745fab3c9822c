"""Teach a recommender from a log."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import polars as pl

from bandwood.errors import BandwoodError
from bandwood.logs.fingerprints import Fingerprint
from bandwood.logs.log import Log
from bandwood.logs.roles import ONLY_CLICKS, NoRewards

if TYPE_CHECKING:
    from bandwood.recommender import Recommender


def warm_start(recommender: "Recommender", log: Log, *, progress: Callable[[int], None] | None = None) -> int:
    """Learn the rows whose item is in the catalog, and return their number.

    `progress` is told how many more rows are done, batch by batch.
    """
    _check(recommender, log)
    unknown = pl.Series(
        [item for item in log.item_ids if item not in recommender.catalog.leaf], dtype=pl.String
    )
    fingerprint, learned = Fingerprint(), 0
    for batch in log.batches():
        known = ~batch.items.is_in(unknown.implode())
        keep = known.to_numpy()
        if keep.any():
            learned += recommender.learn(
                batch.contexts.filter(known),
                batch.items.filter(known),
                batch.rewards[keep],
                positions=None if batch.positions is None else batch.positions[keep],
            )
        fingerprint.add(batch)
        if progress is not None:
            progress(len(keep))
    fingerprint.record(recommender.notes)
    return learned


def _check(recommender: "Recommender", log: Log) -> None:
    log.check_items(recommender.catalog)
    (lowest, highest), (low, high) = log.observed_rewards, recommender.reward_range
    if lowest < low or highest > high:
        raise BandwoodError(
            f"The log's rewards, {lowest:g} to {highest:g}, leave the reward range, {low:g} to {high:g}. "
            "Make the recommender with reward_range=log.reward_range."
        )
    if lowest == highest != 0 and not log.has_ratings:
        raise NoRewards(f"Every reward in the log is {lowest:g}: it has only clicks. {ONLY_CLICKS}")
