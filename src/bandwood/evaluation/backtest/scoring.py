"""Hit rate and NDCG, with intervals that allow for one visitor's requests being alike."""

from collections.abc import Sequence

import numpy as np

from bandwood.arrays import Doubles
from bandwood.evaluation.backtest.questions import TASKS, Question
from bandwood.evaluation.backtest.results import OURS, Figure, Score, Task
from bandwood.evaluation.estimators import Average, self_normalised
from bandwood.evaluation.intervals import difference, interval


def ndcg(shown: Sequence[int], wanted: Sequence[int], k: int) -> float:
    """1 if the wanted items lead the list, and 0 if it has none. Slot n is worth 1 / log2(n + 1)."""
    worth = 1 / np.log2(np.arange(k) + 2)
    gained = sum(worth[slot] for slot, item in enumerate(shown) if item in wanted)
    return float(gained / worth[: len(wanted)].sum())


def scored_task(questions: Sequence[Question], methods: Sequence[str], ndcgs: Doubles) -> Task:
    """`ndcgs` has a row for each question, and a column for each of `methods`, once for each setting."""
    _, visitors, counts = np.unique(
        [each.visitor for each in questions], return_inverse=True, return_counts=True
    )

    def average(values: Doubles) -> Average:
        return self_normalised(np.bincount(visitors, values) / counts, counts / counts.mean())

    best_first = np.argsort(-ndcgs.mean(axis=0), kind="stable")
    columns = {OURS: ndcgs[:, methods.index(OURS)]}
    for column in best_first:
        columns.setdefault(methods[column], ndcgs[:, column])
    rival = list(columns)[1]
    ours, theirs = average(columns[OURS]), average(columns[rival])
    gain = Figure(ours.value - theirs.value, *difference(ours, theirs))
    return Task(
        *TASKS[questions[0].placement],
        requests=len(questions),
        visitors=len(counts),
        scores=[
            Score(method, _figure(average(np.sign(values))), _figure(average(values)))
            for method, values in columns.items()
        ],
        best_baseline=rival,
        gain=gain,
        verdict="better" if gain.low > 0 else "worse" if gain.high < 0 else "cannot tell",
    )


def _figure(average: Average) -> Figure:
    return Figure(average.value, *interval(average))
