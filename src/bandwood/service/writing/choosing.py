"""Choose for many requests at once."""

import random
import time
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from bandwood.recommender.events import Decided, Trial
from bandwood.recommender.ranker import Ranker
from bandwood.recommender.request import NO_FILTER, Request
from bandwood.service import pacing
from bandwood.service.state import Replica

_NOT_CHOSEN = RuntimeError("Nothing was chosen.")


@dataclass(slots=True)
class Ask:
    """A request on its way to the log."""

    request: Request
    id: str
    may_be_retry: bool
    choice: Decided | Exception = _NOT_CHOSEN


class Chooser:
    """Its draws come from the system's entropy, or replicas with one seed would draw in lockstep."""

    def __init__(self, holdout: float) -> None:
        self._holdout = holdout
        self._rng, self._dice = np.random.default_rng(), random.Random()

    def ask(self, request: Request, decision_id: str | None) -> Ask:
        # The time comes first, so that the store's index grows at one end and a commit touches few pages.
        new_id = f"{time.time_ns() // 1_000_000:011x}{self._dice.getrandbits(84):021x}"
        return Ask(request, decision_id or new_id, decision_id is not None)

    def choose(self, asks: list[Ask], replica: Replica) -> None:
        """Give each its choice, or the error that stands in for one."""
        pacing.note_request()
        ranker = Ranker(replica.recommender.model, holdout=self._holdout)
        alike: dict[tuple[Any, Trial | None], list[Ask]] = defaultdict(list)
        for ask in asks:
            alike[_kind(ask.request) or id(ask), ranker.trial(ask.request, self._rng)].append(ask)
        for (_, trial), group in alike.items():
            self._choose_alike(group, trial, ranker, replica.position)

    def _choose_alike(self, asks: list[Ask], trial: Trial | None, ranker: Ranker, position: int) -> None:
        now, request, model = time.time(), asks[0].request, ranker.model
        try:
            rows = ranker.encode(
                [model.encoder.flatten(ask.request.context) for ask in asks], request.placement
            )
            lists = ranker.choose(request, rows, now, self._rng, trial)
        except Exception as error:
            if len(asks) == 1:
                asks[0].choice = error
            else:  # find whose fault it is
                for ask in asks:
                    self._choose_alike([ask], trial, ranker, position)
            return
        for row, ask in enumerate(asks):
            ask.choice = Decided(
                ask.id, now, ask.request, *lists.row(row), trial, position, model.events_learned
            )


def _kind(request: Request) -> tuple[int, str] | None:
    """What requests that differ only in their contexts have in common. None for one that stands alone."""
    is_personal = (
        request.user or request.given or request.pin or request.boost or request.fallback is not None
    )
    return None if is_personal or request.filter != NO_FILTER else (request.k, request.placement)
