"""What `backtest` returns."""

from dataclasses import asdict, dataclass
from typing import Any

from bandwood.evaluation.verdict import Verdict

OURS = "bandwood"


@dataclass(frozen=True)
class Figure:
    """A mean over requests, with a 95% interval."""

    value: float
    low: float
    high: float

    def format(self, pattern: str) -> str:
        return f"{self.value:{pattern}} ({self.low:{pattern}} to {self.high:{pattern}})"


@dataclass(frozen=True)
class Score:
    method: str
    hit_rate: Figure  # the share of lists with at least one item that the visitor then took
    ndcg: Figure


@dataclass(frozen=True)
class Task:
    """One kind of request. The verdict rests on `gain`: bandwood's NDCG less that of the best baseline."""

    name: str
    question: str
    requests: int
    visitors: int
    scores: list[Score]  # bandwood's first
    best_baseline: str
    gain: Figure
    verdict: Verdict


@dataclass(frozen=True)
class Backtest:
    tasks: list[Task]
    k: int  # the length of each list
    events: int
    history_events: int  # those learned before the first request
    source: str | None  # the file's name
    period: tuple[float, float] | None  # of the requests, in seconds since 1970
    warnings: list[str]

    def to_dict(self) -> dict[str, Any]:
        """What `bandwood backtest --json` prints."""
        return asdict(self)

    def __str__(self) -> str:
        return "\n".join(map(self.headline, self.tasks))

    @property
    def method(self) -> str:
        """How the figures came about, in words."""
        return (
            f"Every method learned the first {self.history_events:,} events. The other "
            f"{self.events - self.history_events:,} were replayed in order, and each list of {self.k} items "
            "was made before its answer was seen. Each baseline has the best of its settings, chosen with "
            "hindsight. A replay shows how well people's choices are foreseen; only a trial shows how lists "
            "change them."
        )

    def headline(self, task: Task) -> str:
        outcome = {
            "better": f"bandwood beats the best baseline, {task.best_baseline}",
            "worse": f"bandwood loses to {task.best_baseline}",
            "cannot tell": f"these events cannot tell bandwood from the best baseline, {task.best_baseline}",
        }
        return f"{task.name}: {outcome[task.verdict]}. The difference in NDCG is {task.gain.format('+.3f')}."

    def table(self, task: Task) -> tuple[list[str], list[list[str]]]:
        """A header and rows of text."""
        header = ["Method", "Hit rate (95% interval)", f"NDCG@{self.k} (95% interval)"]
        return header, [
            [each.method, each.hit_rate.format(".1%"), each.ndcg.format(".3f")] for each in task.scores
        ]
