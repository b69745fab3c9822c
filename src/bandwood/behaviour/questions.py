"""Where the ranker's examples come from.

Just before a step is counted, the model is asked what that user would have been shown, so no feature has
seen the answer. If the user took one of the candidates, that is an example.
"""

from collections.abc import Iterator
from typing import NamedTuple

from bandwood.arrays import Ints, Records
from bandwood.catalog.allowed import NO_ITEMS

EFFORT = 30_000  # examples, about, that one large import is worth
MISS_COST = 1 / 8  # of an example: what any question costs, even if it gives none
LEAST_RATE = 0.005


class Question(NamedTuple):
    given: Ints
    now: float
    wanted: Ints


def question_rate(questions: int, examples: int, steps: float) -> float:
    """The share of steps to ask about, in a stream of so many steps. It is 1 for a small shop."""
    cost = (examples + 1) / (questions + 2) + MISS_COST
    return max(min(EFFORT / (cost * steps + 1), 1.0), LEAST_RATE)


def questions_for(step: Records, history: Records, turn: int) -> Iterator[Question]:
    """The requests that a site might have made before a step: on its home page, an item's or the basket's."""
    now, items = float(step[0]["time"]), step["item"].copy()
    if len(items) > 1:
        in_basket = min(1 + turn % 3, len(items) - 1)
        yield Question(items[:in_basket], now, items[in_basket:])
        yield Question(NO_ITEMS, now, items)
    elif turn % 4 == 0:
        yield Question(NO_ITEMS, now, items)
    elif len(history):
        if step[0]["order"] and turn % 2 == 0:  # an order of one line more often starts on the home page
            yield Question(NO_ITEMS, now, items)
        else:
            yield Question(history["item"][-1:].copy(), float(history[-1]["time"]), items)
