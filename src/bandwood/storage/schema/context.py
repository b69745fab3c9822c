"""What the encoder of contexts stores."""

from typing import TypedDict

import numpy as np
from numpy.typing import NDArray

from bandwood.arrays import Floats, Longs


class ColumnsState(TypedDict):
    names: list[str]
    blank: Floats  # the row of an empty context
    contexts: int  # how many were learned
    free: list[int]
    uses: Longs  # by column: the sampled contexts that had a value in it
    last_used: Longs  # by column: the number of the latest of those


class FieldState(TypedDict):
    name: str
    kind: str | None
    lead: int  # of the kind, in the vote
    distinct_labels: int
    numbers: dict[str, list[int]]  # the columns of each kind that the field has had
    labels: dict[str, int]
    code: list[int]  # the columns that hashed labels share


class SightingsState(TypedDict):
    counted: NDArray[np.uint64]  # fingerprints, the one seen longest ago first
    counts: Longs
    hashed: NDArray[np.uint64]


class EncoderState(TypedDict):
    kinds: dict[str, str]
    columns: ColumnsState
    fields: list[FieldState]
    sightings: SightingsState
    sample_until: int  # every context with a lower number is sampled
