"""Hit rate and NDCG, with intervals that allow for one visitor's requests being alike."""

from collections.abc import Sequence

import numpy as np
from scipy.special import betaincinv, ndtri, stdtrit

from bandwood.arrays import Doubles
from bandwood.evaluation.backtest.questions import TASKS, HeldOutRequest
from bandwood.evaluation.backtest.results import OURS, Figure, Score, Task
from bandwood.evaluation.estimators import effective_rows
from bandwood.evaluation.intervals import TAIL


def ndcg(shown: Sequence[int], wanted: Sequence[int], k: int) -> float:
    """1 if the wanted items lead the list, and 0 if it has none. Slot n is worth 1 / log2(n + 1)."""
    worth = 1 / np.log2(np.arange(k) + 2)
    gained = sum(worth[slot] for slot, item in enumerate(shown) if item in wanted)
    return float(gained / worth[: len(wanted)].sum())


def scored_task(questions: Sequence[HeldOutRequest], methods: Sequence[str], ndcgs: Doubles) -> Task:
    """`ndcgs` has a row for each question, and a column for each of `methods`, once for each setting."""
    visitors = _Visitors([each.visitor for each in questions])
    best_first = np.argsort(-ndcgs.mean(axis=0), kind="stable")
    columns = {OURS: ndcgs[:, methods.index(OURS)]}
    for column in best_first:
        columns.setdefault(methods[column], ndcgs[:, column])
    rival = list(columns)[1]
    gain = visitors.difference(columns[OURS] - columns[rival])
    return Task(
        *TASKS[questions[0].placement],
        requests=len(questions),
        visitors=visitors.count,
        scores=[
            Score(method, visitors.share(np.sign(values)), visitors.share(values))
            for method, values in columns.items()
        ],
        best_baseline=rival,
        gain=gain,
        verdict="better" if gain.low > 0 else "worse" if gain.high < 0 else "cannot tell",
    )


class _Visitors:
    """Intervals for means over requests, from how far each mean moves when one visitor is left out."""

    def __init__(self, of_request: Sequence[int]) -> None:
        _, self._of_request, self._requests = np.unique(of_request, return_inverse=True, return_counts=True)
        self.count = len(self._requests)
        # A few busy visitors leave few degrees of freedom.
        self._reach = float(stdtrit(max(effective_rows(self._requests.astype(np.float64)) - 1, 1), 1 - TAIL))

    def difference(self, values: Doubles) -> Figure:
        """A few visitors who all agree prove little, so the error is at least one visitor's share."""
        mean, margin = float(values.mean()), self._reach * max(self._error(values), 1 / self.count)
        return Figure(mean, max(mean - margin, -1.0), min(mean + margin, 1.0))

    def share(self, values: Doubles) -> Figure:
        """The Clopper-Pearson interval for as many independent requests as would be equally precise."""
        mean, error = float(values.mean()), self._error(values)
        size = min(mean * (1 - mean) / error**2, len(values)) if error > 1e-9 else self.count
        size *= (ndtri(1 - TAIL) / self._reach) ** 2
        hits, misses = mean * size, (1 - mean) * size
        low = betaincinv(hits, misses + 1, TAIL) if hits > 0 else 0
        high = betaincinv(hits + 1, misses, 1 - TAIL) if misses > 0 else 1
        return Figure(mean, float(low), float(high))

    def _error(self, values: Doubles) -> float:
        """The jackknife's standard error."""
        surpluses = np.bincount(self._of_request, values - values.mean())
        return float(np.linalg.norm(surpluses / np.maximum(len(values) - self._requests, 1)))
