"""The calls that take many rows at once: `learn` and `choose_many`."""

import warnings
from collections.abc import Sequence, Sized
from typing import Any

import numpy as np
from msgspec.structs import replace

from bandwood.arrays import Doubles, Ints
from bandwood.catalog.tree import NO_NODE
from bandwood.context.encoder import Checked
from bandwood.errors import BandwoodError, brief
from bandwood.recommender.inputs import as_ids, as_list, as_positions, as_rewards
from bandwood.recommender.model import Model
from bandwood.recommender.ranker import Lists, Ranker
from bandwood.recommender.request import as_user, parse_request
from bandwood.results import Recommendations


def checked_showings(
    model: Model, contexts: Any, items: Any, rewards: Any, positions: Any
) -> tuple[Checked, Ints, Doubles, Ints]:
    items, (low, high) = as_ids(items), model.settings.reward_range
    checked = model.encoder.check(np.zeros((len(items), 0)) if contexts is None else contexts)
    leaves = model.catalog.find_all(items)
    payoffs = (as_rewards(rewards, (low, high)) - low) / (high - low)
    places = np.zeros(len(items), np.int32) if positions is None else as_positions(positions)
    for name, column in ("contexts", checked), ("rewards", payoffs), ("positions", places):
        if len(column) != len(items):
            raise BandwoodError(f"there are {len(items):,} items but {len(column):,} {name}; give one each")
    if not len(leaves) or leaves.min() != NO_NODE:
        return checked, leaves, payoffs, places
    known, example = np.flatnonzero(leaves != NO_NODE), brief(items[leaves.argmin()])
    if not len(known):
        raise BandwoodError(f"none of the items, such as {example}, is in the catalog; check the ids")
    skipped = len(items) - len(known)
    warnings.warn(f"skipped {skipped:,} events of items not in the catalog, such as {example}", stacklevel=3)
    kept = [checked[row] for row in known] if isinstance(checked, list) else checked[known]
    return kept, leaves[known], payoffs[known], places[known]


def choose_many(
    ranker: Ranker, contexts: Any, k: int, options: dict[str, Any], now: float, rng: np.random.Generator
) -> Recommendations:
    """`user` may be one for all the rows, or a list with one for each. Then `contexts` may be None."""
    user = options.get("user")
    users = as_list(options.pop("user")) if isinstance(user, Sized) and not isinstance(user, str) else None
    request = parse_request(None, k, **options)
    if contexts is None and users is not None:
        contexts = [None] * len(users)
    rows = ranker.encode_batch(contexts, request.placement)
    if users is None:
        lists = ranker.choose(request, rows, now, rng, ranker.trial(request, None))
        return Recommendations(lists.items, lists.probabilities, lists.scores)
    check_one_each(users, rows)
    requests = [replace(request, user=as_user(user)) for user in users]
    pairs = zip(requests, rows[:, None], strict=True)
    return stacked([ranker.choose(each, row, now, rng, ranker.trial(each, None)) for each, row in pairs])


def check_one_each(users: Sized, contexts: Sized) -> None:
    if len(users) != len(contexts):
        raise BandwoodError(f"there are {len(users):,} users but {len(contexts):,} contexts; give one each")


def stacked(parts: Sequence[Lists | Recommendations]) -> Recommendations:
    """A list that is shorter than the others ends in None, and NaN."""
    shape = sum(len(each.items) for each in parts), max((each.items.shape[1] for each in parts), default=0)
    columns, start = (np.full(shape, None), np.full(shape, np.nan), np.full(shape, np.nan)), 0
    for each in parts:
        rows, slots = each.items.shape
        for column, values in zip(columns, (each.items, each.probabilities, each.scores), strict=True):
            column[start : start + rows, :slots] = values
        start += rows
    return Recommendations(*columns)
