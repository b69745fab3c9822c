"""What a recommender gives back.

A probability is the exact chance with which a slot was drawn, given the slots before it. A score is the
expected reward of the item in the first slot, in the units of `reward_range`.
"""

from typing import TYPE_CHECKING, Any

from msgspec import Struct

if TYPE_CHECKING:
    from numpy.typing import NDArray


class Choice(Struct, frozen=True):
    """One list, with no decision opened for it."""

    items: list[str]
    probabilities: list[float]
    scores: list[float | None]


class Decision(Struct, frozen=True):
    """One list. Send its `id` back with any feedback. `fields` has the columns asked for, by slot."""

    id: str
    items: list[str]
    probabilities: list[float]
    scores: list[float | None]  # None for an item that the model did not choose
    holdout: bool = False
    fields: list[dict[str, Any]] | None = None


class Recommendations(Struct, frozen=True, eq=False):
    """Arrays with a row for each context and a column for each slot."""

    items: "NDArray[Any]"
    probabilities: "NDArray[Any]"
    scores: "NDArray[Any]"


class Explanation(Struct, frozen=True):
    """`path` names the item's clusters from the top down. `parts` add up to `score`.

    `reasons` says in words what people's behaviour has to do with it, as in "often bought with Tent".
    """

    item: str
    score: float
    path: list[str]
    parts: dict[str, float]
    reasons: list[str] = []


class Receipt(Struct, frozen=True):
    """How many events were learned, how many were repeats, and how many named no item of the catalog."""

    events: int
    duplicates: int
    unknown: int

    def __add__(self, other: "Receipt") -> "Receipt":
        return Receipt(
            self.events + other.events, self.duplicates + other.duplicates, self.unknown + other.unknown
        )
