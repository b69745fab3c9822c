"""Checks on the ids and numbers that callers pass in."""

import math
from collections.abc import Iterable
from decimal import Decimal
from numbers import Integral, Real
from typing import Any
from uuid import UUID

import numpy as np

from bandwood.arrays import Doubles, Ints
from bandwood.errors import BandwoodError, brief
from bandwood.observations.records import is_storable

MAX_POSITION = 1_000_000
MAX_NAME_CHARACTERS = 2_000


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


def as_name(role: str, value: Any, longest: int = MAX_NAME_CHARACTERS) -> str:
    """A user's id or a placement, as text that any store can hold."""
    if isinstance(value, str):
        text = str.__str__(value)
    else:
        text = str(value) if isinstance(value, Integral | UUID) and not isinstance(value, bool) else ""
    if not (0 < len(text) <= longest and is_storable(text)):
        raise BandwoodError(f"{role} is {brief(value)}; give text of 1 to {longest:,} characters")
    return text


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
        raise BandwoodError(f"the reward value{where} is {brief(value)}; give a finite number")
    raise BandwoodError(
        f"the reward value{where} is {reward:.15g}, outside reward_range=({low:.15g}, {high:.15g}); "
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
