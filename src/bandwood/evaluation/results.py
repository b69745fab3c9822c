"""What `evaluate` returns. Values are in the units of the log's rewards."""

from dataclasses import asdict, dataclass
from typing import Any

from bandwood.evaluation.verdict import Verdict


@dataclass(frozen=True)
class Estimate:
    """A policy's mean reward by one estimator, with a 95% interval."""

    policy: str
    estimator: str
    value: float | None  # None if the estimator needs matching rows and the log has none
    low: float
    high: float
    effective_rows: float
    support: float  # the share of the policy's choices that the log supports
    assumes: str | None  # what the figure rests on, beyond the log's probabilities being right


@dataclass(frozen=True)
class Comparison:
    """A policy's mean reward less the logged one, with the paired interval that the verdict rests on."""

    policy: str
    verdict: Verdict
    reason: str
    difference: float
    low: float
    high: float
    rows_needed: int | None
    clusters: int | None  # in the layer that `tree` uses; None if it uses single items
    cluster_probabilities: str  # "known" or "estimated"
    estimator: str  # the one that the difference comes from: tree or snips; dr if no row matches

    @property
    def pooling(self) -> str:
        """What the tree estimator did, in words."""
        if self.clusters is None:
            return f"For {self.policy}, tree found that clusters would not help, and so equals dr."
        layer = "one cluster" if self.clusters == 1 else f"{self.clusters:,} clusters"
        trust = (
            "They explain most of how items differ, so the verdict may draw on them."
            if self.estimator == "tree"
            else f"The verdict rests on {self.estimator}, which needs no trust in clusters."
        )
        chances = f"whose logging probabilities are {self.cluster_probabilities}"
        return f"For {self.policy}, tree pools the items into {layer}, {chances}. {trust}"


@dataclass(frozen=True)
class Evaluation:
    verdict: Verdict  # better if any policy is, worse if all are
    logged: float  # the mean reward of the rows that were scored
    estimates: list[Estimate]
    comparisons: list[Comparison]
    quantity: str
    rows: int
    reward_range: tuple[float, float]
    # Where the verdict rests on the first slot: the same figures over all slots.
    whole_list: list[Estimate]
    whole_list_logged: float | None
    remarks: list[str]
    source: str | None  # the log's file name
    period: tuple[float, float] | None  # of the log, in seconds since 1970
    reward_column: str
    log_rows: int  # all that were read, with the skipped ones
    skipped_rows: int
    warnings: list[str]  # about reading the files

    def estimate(self, estimator: str = "tree", *, policy: str | None = None) -> Estimate:
        """One estimate, of the first policy unless another is named."""
        policy = self.comparisons[0].policy if policy is None else policy
        return {(each.policy, each.estimator): each for each in self.estimates}[policy, estimator]

    def to_dict(self) -> dict[str, Any]:
        """What `bandwood evaluate --json` prints."""
        return asdict(self)

    def __str__(self) -> str:
        return "\n".join(self.headline(comparison) for comparison in self.comparisons)

    def headline(self, comparison: Comparison) -> str:
        opening = {
            "better": f"Better: {comparison.policy} beats the logged system.",
            "worse": f"Worse: {comparison.policy} loses to the logged system.",
            "cannot tell": f"This log cannot tell whether {comparison.policy} beats the logged system.",
        }
        difference, bounds = self.difference(comparison)
        figures = f"The difference from the logged {self.format(self.logged)} is {difference} ({bounds})."
        return f"{opening[comparison.verdict]} {figures} {comparison.reason}"

    def difference(self, comparison: Comparison) -> tuple[str, str]:
        """The difference from the logged system and its interval, as text."""
        figures = comparison.difference, comparison.low, comparison.high
        difference, low, high = (self.format(each, sign="+").removesuffix("%") for each in figures)
        return difference + " points" * self.is_rate, f"{low} to {high}"

    @property
    def is_rate(self) -> bool:
        return self.reward_range == (0, 1)

    def format(self, value: float | None, *, sign: str = "") -> str:
        """A reward as people read it: a rate as a percentage."""
        if value is None:
            return "no match"
        if self.is_rate:
            return f"{value:{sign}.{2 if self.logged >= 0.01 else 3}%}"
        return f"{value:{sign},.{3 if abs(self.logged) < 10 else 2}f}"

    def table(self, estimates: list[Estimate]) -> tuple[list[str], list[list[str]]]:
        """A header and rows of text. An estimate that rests on an assumption has a star."""
        header = ["Policy", "Estimator", "Value", "95% interval", "Effective rows", "Support"]
        return header, [
            [
                each.policy,
                each.estimator + (" *" if each.assumes else ""),
                self.format(each.value),
                f"{self.format(each.low)} to {self.format(each.high)}",
                f"{each.effective_rows:,.0f}",
                f"{each.support:.0%}",
            ]
            for each in estimates
        ]


def footnotes(estimates: list[Estimate]) -> list[str]:
    """Each assumption once, with the estimators that rest on it."""
    users: dict[str, list[str]] = {}
    for each in estimates:
        if each.assumes:
            users.setdefault(each.assumes, []).append(each.estimator)
    return [f"* {', '.join(dict.fromkeys(names))}: assuming {text}." for text, names in users.items()]
