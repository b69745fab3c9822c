"""Where the network's examples come from.

Just before a step is counted, the model is asked what that user would have been shown, so no feature has
seen the answer. If the user took one of the candidates, that is an example.
"""

from collections.abc import Iterator

from bandwood.arrays import Ints, Records
from bandwood.behaviour.workspace import Question
from bandwood.catalog.allowed import NO_ITEMS

EFFORT = 60_000  # examples, about, up to which every step is asked about
MISS_COST = 1 / 8  # of an example: what any question costs, even if it gives none
LEAST_RATE = 0.01


def question_rate(questions: int, examples: int, steps: float) -> float:
    """The share of steps to ask about, in a stream of so many steps. It is 1 for a small shop."""
    cost = (examples + 1) / (questions + 2) + MISS_COST
    return max(min(EFFORT / (cost * steps + 1), 1.0) ** 1.5, LEAST_RATE)


def questions_for(step: Records, history: Records, turn: int) -> Iterator[tuple[Question, Ints]]:
    """The requests that a site might have made before a step, each with the items that would answer it.

    They come from its home page, an item's page or the basket.
    """
    user, now, items = int(step[0]["user"]), float(step[0]["time"]), step["item"].copy()
    if len(items) > 1 or turn % (2 if step[0]["order"] else 4) == 0:
        yield Question(user, NO_ITEMS, now), items
    if len(items) > 1:
        for lines, size in ((items, 1 + turn % 3), (items[::-1].copy(), 1 + (turn + 1) % 3)):
            size = min(size, len(items) - 1)
            yield Question(user, lines[:size], now), lines[size:]
    elif len(history):
        yield Question(user, history["item"][-1:].copy(), float(history[-1]["time"])), items
