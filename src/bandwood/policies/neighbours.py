"""A learner that judges each arm by its payoffs in the ball around the context."""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np

from bandwood.arrays import Doubles, Floats, Ints, Longs, grown
from bandwood.catalog.tree import NO_NODE
from bandwood.compiled import kernel
from bandwood.context.ball import ContextIndex, Norm
from bandwood.context.scaling import scaled
from bandwood.policies.arm_learner import Settings
from bandwood.policies.history import HistoryLearner


class PastVisits(NamedTuple):
    first: Ints  # visit v has the events from `first[v]` up to `first[v + 1]`
    arms: Ints
    payoffs: Doubles


class BallLearner(HistoryLearner[Settings]):
    """The ball holds visits: the slots of a list, in rising positions with one context, are one point."""

    basis = "its cluster in similar contexts"

    @property
    def visits(self) -> int:
        return self._index.count

    @property
    @abstractmethod
    def ball_size(self) -> int: ...

    @property
    def norm(self) -> Norm:
        return "euclidean"

    def tally(self, contexts: Floats, *, falloff: float = 0.0) -> tuple[Doubles, Doubles]:
        """The weight of each arm's events in each context's ball, and the weighted sum of their payoffs.

        An event weighs 1 at the centre and `1 - falloff` at the rim.
        """
        visits, distances = self._index.balls(scaled(self.scaling, contexts), self.ball_size)
        tries, totals = np.zeros((2, len(contexts), self.arms.size))
        events = PastVisits(self._first_event, self._arm_of_event, self.history.payoffs)
        _tally(visits, distances, falloff, events, tries, totals)
        return tries, totals

    def _cells_per_context(self) -> int:
        return super()._cells_per_context() + self.ball_size

    def _clear(self, width: int) -> None:
        self._index = ContextIndex(width, norm=self.norm)
        self._last_point = np.full(width, np.nan, np.float32)
        self._first_event, self._arm_of_event = np.zeros(1, np.int32), np.zeros(0, np.int32)

    def _absorb(self, points: Floats, items: Ints, payoffs: Doubles) -> None:
        first, end, known = self.history.count - len(items), self.history.count, self.visits
        self._arm_of_event = grown(self._arm_of_event, end)
        self._arm_of_event[first:end] = self.arms.of(items)
        opening = _opening_rows(points, self._last_point, self.history.positions, first)
        self._index.extend(points[opening])
        self._first_event = grown(self._first_event, self.visits + 1)
        self._first_event[known : self.visits], self._first_event[self.visits] = first + opening, end


@kernel
def _opening_rows(points: Floats, last_point: Floats, positions: Ints, first: int) -> Longs:
    """The rows, of events from number `first` on, that begin a visit. `last_point` follows the points."""
    rows, count = np.empty(len(points), np.int64), 0
    for row in range(len(points)):
        opens = first + row == 0 or positions[first + row] <= positions[first + row - 1]
        for column in range(len(last_point)):
            opens |= points[row, column] != last_point[column]
            last_point[column] = points[row, column]
        rows[count] = row
        count += opens
    return rows[:count]


@kernel
def _tally(
    visits: Ints, distances: Floats, falloff: float, events: PastVisits, tries: Doubles, totals: Doubles
) -> None:
    for row in range(len(visits)):
        radius = np.float32(1e-30)
        if falloff:
            for distance in distances[row]:
                radius = max(radius, distance)
        slope = falloff / radius
        for place in range(visits.shape[1]):
            visit, weight = np.uint32(visits[row, place]), 1 - slope * distances[row, place]
            for event in range(events.first[visit], events.first[visit + 1]):
                arm = events.arms[np.uint32(event)]
                if arm != NO_NODE:
                    tries[row, np.uint32(arm)] += weight
                    totals[row, np.uint32(arm)] += weight * events.payoffs[np.uint32(event)]
