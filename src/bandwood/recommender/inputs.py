"""Checks on the ids and numbers that callers pass in."""

import math
from collections.abc import Iterable, Mapping
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np

from bandwood.arrays import Doubles, Ints
from bandwood.catalog.tree import NO_NODE
from bandwood.errors import BandwoodError, brief

MAX_POSITION = 1_000_000


def as_id(item: Any) -> str:
    if isinstance(item, str):
        return str.__str__(item)  # plain text, even from a member of an Enum
    if isinstance(item, Integral) and not isinstance(item, bool):
        return str(int(item))
    raise BandwoodError(f"{brief(item)} is not an item id; give text or a whole number")


def as_list(items: Any) -> list[Any]:
    """A lone id stands for a list of one, so that "p17" is never read as "p", "1" and "7"."""
    if type(items) is list:
        return items
    if hasattr(items, "to_list"):
        items = items.to_list()
    elif isinstance(items, np.ndarray):
        items = items.tolist()
    return list(items) if isinstance(items, Iterable) and not isinstance(items, str | bytes) else [items]


def as_ids(items: Any) -> list[str]:
    return [item if type(item) is str else as_id(item) for item in as_list(items)]


def leaves_of(leaf: Mapping[str, int], items: Any) -> Ints:
    """The leaf of each id, or NO_NODE where the catalog has no such item."""
    items = as_list(items)
    try:
        return np.fromiter(map(leaf.__getitem__, items), np.int32, len(items))
    except (KeyError, TypeError):
        return np.array([leaf.get(item, NO_NODE) for item in as_ids(items)], np.int32)


def whole_number(name: str, value: Any, lowest: int) -> int:
    if (type(value) is int or isinstance(value, np.integer)) and value >= lowest:
        return int(value)
    raise BandwoodError(f"{name} is {brief(value)}; give a whole number of at least {lowest}")


def as_float(value: Any) -> float:
    """NaN for what is not a number."""
    if type(value) is float:
        return value
    try:
        return float(value) if isinstance(value, Real | Decimal | np.bool_) else math.nan
    except OverflowError:
        return math.inf


def as_reward(value: Any, reward_range: tuple[float, float], where: str = "") -> float:
    reward, (low, high) = as_float(value), reward_range
    if low <= reward <= high:
        return reward
    if not math.isfinite(reward):
        raise BandwoodError(f"the reward{where} is {brief(value)}; give a finite number")
    raise BandwoodError(
        f"the reward{where} is {reward:.15g}, outside reward_range=({low:.15g}, {high:.15g}); "
        "scale it, or create the recommender with a wider reward_range"
    )


def as_rewards(values: Any, reward_range: tuple[float, float]) -> Doubles:
    rewards = _column("rewards", values)
    low, high = reward_range
    if rewards.dtype.kind in "biuf" and (not len(rewards) or low <= rewards.min() <= rewards.max() <= high):
        # As a float32, the top of the range may be a hair above it.
        inside: Doubles = np.minimum(np.maximum(rewards, low, dtype=np.float64), high)
        return inside
    return np.array([as_reward(each, reward_range, f" in row {row}") for row, each in enumerate(values)])


def as_positions(values: Any) -> Ints:
    positions = _column("positions", values)
    numeric = positions.dtype.kind in "iuf"
    if not (
        numeric and ((positions >= 0) & (positions <= MAX_POSITION) & (positions.round() == positions)).all()
    ):
        raise BandwoodError(f"positions are whole numbers from 0, the top slot, to {MAX_POSITION:,}")
    return positions.astype(np.int32)


def _column(name: str, values: Any) -> np.ndarray[Any, Any]:
    try:
        column = np.asarray(values)
    except ValueError:
        column = None
    if column is None or column.ndim != 1:
        raise BandwoodError(f"{name} must be a flat list, with one number for each event")
    return column
