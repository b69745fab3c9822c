"""Teach a recommender from a log."""

import re
from collections.abc import Callable

import numpy as np
import polars as pl

from bandwood.arrays import Flags
from bandwood.errors import BandwoodError
from bandwood.logs.log import Log
from bandwood.logs.overlap import CHANCE_SHARE, Overlap
from bandwood.logs.roles import ONLY_CLICKS, NoRewards
from bandwood.recommender import Recommender


def warm_start(
    recommender: Recommender,
    log: Log,
    *,
    again: bool = False,
    progress: Callable[[int], None] | None = None,
) -> int:
    """Learn the rows whose item is in the catalog, and return their number.

    Rows that the recommender has learned before are left out, unless `again`; `log.remarks` then says so.
    `progress` is told how many more rows are done, batch by batch.
    """
    _check(recommender, log)
    is_new, notes = _new_rows(recommender, log, again)
    unknown, learned = log.unknown_items(recommender.catalog)["item"].implode(), 0
    for batch in log.batches():
        keep = ~batch.items.is_in(unknown).to_numpy() & is_new[batch.rows]
        if keep.any():
            learned += recommender.learn(
                batch.contexts.filter(keep) if batch.contexts.width else None,
                batch.items.filter(keep),
                batch.rewards[keep],
                positions=None if batch.positions is None else batch.positions[keep],
            )
        if progress is not None:
            progress(len(keep))
    recommender.notes.update(notes)
    return learned


def _check(recommender: Recommender, log: Log) -> None:
    """All that could stop the learning halfway."""
    log.check_items(recommender.catalog)
    (lowest, highest), (low, high) = log.observed_rewards, recommender.reward_range
    if lowest < low or highest > high:
        raise BandwoodError(
            f"The log's rewards, {lowest:g} to {highest:g}, leave the reward range, {low:g} to {high:g}. "
            "Make the recommender with reward_range=log.reward_range."
        )
    if lowest == highest != 0 and not log.has_ratings:
        raise NoRewards(f"Every reward in the log is {lowest:g}: it has only clicks. {ONLY_CLICKS}")
    earlier: list[pl.DataFrame] = []  # bare lists must keep their length from one batch to the next
    for batch in log.batches():
        # The log has checked its numbers, and they fit any kind.
        others = batch.contexts.select(~pl.selectors.numeric())
        if not others.width:
            break
        try:
            recommender.encoder.check(pl.concat([*earlier, others.unique(maintain_order=True)]))
        except BandwoodError as error:
            cause = re.sub(r"^row \d+: ", "", str(error))
            raise BandwoodError(f"Nothing was learned from the log: {cause}.") from None
        earlier = [pl.concat([*earlier, others.drop_nulls()]).head(1)]


def _new_rows(recommender: Recommender, log: Log, again: bool) -> tuple[Flags, dict[str, object]]:
    """Which rows to learn, and the notes by which the recommender will know them."""
    overlap, is_new = Overlap(recommender, log), np.ones(log.rows, bool)
    if recommender.events_learned and not again:
        is_new = ~overlap.learned_rows()
        if not is_new.all():
            log.remarks.append(
                f"Rows learned before, left out: {(~is_new).sum():,}. --again counts them twice."
            )
        if is_new.any() and (share := overlap.share(is_new)) > CHANCE_SHARE:
            log.remarks.append(
                f"About {share:.0%} of the rows were learned before. They cannot be told from the others, "
                "and now count twice."
            )
    return is_new, overlap.notes()
