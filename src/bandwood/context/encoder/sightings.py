"""A bounded count of how often fields and labels have been seen while they had no columns."""

from hashlib import blake2b
from itertools import islice

import numpy as np

from bandwood.storage.schema.context import SightingsState

MAX_COUNTED = 2**17
MAX_HASHED = 2**18


def fingerprint(field: str, label: str) -> int:
    """64 bits that are the same in every process, as Python's own hash is not."""
    return int.from_bytes(blake2b(f"{field}\0{label}".encode(), digest_size=8).digest())


class Sightings:
    """Holds fingerprints, in dicts for their fixed order."""

    def __init__(self) -> None:
        self._counts: dict[int, int] = {}  # the one seen longest ago comes first
        self._hashed: dict[int, None] = {}

    def __deepcopy__(self, _: object) -> "Sightings":
        """The default would visit each of the entries."""
        copy = Sightings()
        copy._counts, copy._hashed = self._counts.copy(), self._hashed.copy()
        return copy

    def count(self, key: int) -> int:
        """Note a sighting, and say how many there have been."""
        if len(self._counts) >= MAX_COUNTED:
            self._counts = dict(islice(self._counts.items(), MAX_COUNTED // 2, None))
        count = self._counts[key] = self._counts.pop(key, 0) + 1
        return count

    def mark_hashed(self, key: int) -> None:
        self._counts.pop(key, None)
        if len(self._hashed) < MAX_HASHED:
            self._hashed[key] = None

    def forget(self, key: int) -> None:
        self._counts.pop(key, None)
        self._hashed.pop(key, None)

    def is_hashed(self, key: int) -> bool:
        """Once there are too many such labels to remember, any label is taken to be one of them."""
        return key in self._hashed or len(self._hashed) >= MAX_HASHED

    def state(self) -> SightingsState:
        return {
            "counted": np.fromiter(self._counts, np.uint64, len(self._counts)),
            "counts": np.fromiter(self._counts.values(), np.int64, len(self._counts)),
            "hashed": np.fromiter(self._hashed, np.uint64, len(self._hashed)),
        }

    def restore(self, state: SightingsState) -> None:
        self._counts = dict(zip(state["counted"].tolist(), state["counts"].tolist(), strict=True))
        self._hashed = dict.fromkeys(state["hashed"].tolist())
