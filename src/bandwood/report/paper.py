"""The results of the paper's experiment, as Markdown tables and as plots."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bandwood.arrays import Doubles
from bandwood.policies import DEFAULT_POLICY
from bandwood.report.plots import Line, Plot
from bandwood.simulation import studies
from bandwood.simulation.experiment import Regret, mean_and_margin
from bandwood.simulation.studies import GROWTH_FACTOR, PUBLISHED, PUBLISHED_GAIN, THEOREM, Regrets
from bandwood.simulation.worlds import TreeWorld


class PaperTable(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    def markdown(self) -> str:
        widths = [max(map(len, column)) for column in zip(self.header, *self.rows, strict=True)]
        rule = ["-" * width for width in widths]
        cells = (map(str.ljust, row, widths) for row in (self.header, rule, *self.rows))
        return f"### {self.title}\n\n" + "".join(f"| {' | '.join(row)} |\n" for row in cells)


def table_three(comparison: Regrets) -> PaperTable:
    rows = []
    for clusters, regrets in comparison.tuned.items():
        for name, regret in regrets.items():
            published, published_gain = PUBLISHED[clusters].get(name), PUBLISHED_GAIN[clusters].get(name)
            ours, gain = (
                _interval(regret.to_cluster[:, -1]),
                _interval(studies.gain(regrets["OLCR"], regret), ".0%"),
            )
            gains = ["" if name == "OLCR" else gain, f"{published_gain}%" if published_gain else ""]
            rows.append([str(clusters), name, ours, f"{published:,}" if published else "", *gains])
    header = ["K", "Policy", "Regret", "Published", "OLCR's gain", "Published"]
    return PaperTable(
        f"Table III: regret against the best cluster, {_extent(comparison.default)}", header, rows
    )


def best_item_table(comparison: Regrets) -> PaperTable:
    default = comparison.default.to_item[:, -1]
    rows = [[f"{DEFAULT_POLICY} (the default), no settings", _interval(default), ""]]
    for clusters, regrets in comparison.tuned.items():
        olcr = regrets["OLCR"].to_item[:, -1]
        rows.append([f"OLCR, tuned, K={clusters}", _interval(olcr), _interval(default / olcr, ".2f")])
    header = ["Policy", "Regret", "The default's over this"]
    return PaperTable(f"Regret against the best item, {_extent(comparison.default)}", header, rows)


def depth_table(sweep: dict[int, Regret]) -> PaperTable:
    rows = []
    for depth, (_, to_cluster, to_item) in sweep.items():
        parts = (to_cluster, to_item - to_cluster, to_item)
        rows.append([str(depth), str(2**depth), *(_interval(part[:, -1]) for part in parts)])
    header = ["Depth", "K", "Cost of learning", "Cost of coarseness", "Regret against the best item"]
    return PaperTable(f"OLCR by depth, {_extent(sweep[1])}", header, rows)


def growth_table(regret: Regret) -> PaperTable:
    schedule = THEOREM.schedule(2 ** (THEOREM.depth or 0))
    first = int(np.searchsorted(regret.rounds, regret.rounds[-1] / GROWTH_FACTOR))
    rows = [
        *([f"Regret at T={regret.rounds[at]:,}", _interval(regret.to_cluster[:, at])] for at in (first, -1)),
        ["Exponent of T between them", _interval(studies.growth_exponents(regret), ".2f")],
        ["Exponent in Theorem 1's bound", f"{studies.bound_exponent(*schedule[:2], TreeWorld.WIDTH):.2f}"],
    ]
    settings = f"K={2 ** (THEOREM.depth or 0)}, α={schedule.alpha:g}, β={schedule.beta:g}, A={schedule.A:.2g}"
    return PaperTable(
        f"Growth of OLCR's regret, {settings}, {len(regret.to_cluster)} seeds", ["Figure", "Value"], rows
    )


def figure_three(comparison: Regrets) -> Plot:
    charts = {
        f"K = {clusters}": [
            _curve(name, regret.rounds, regret.to_cluster / regret.rounds) for name, regret in regrets.items()
        ]
        for clusters, regrets in comparison.tuned.items()
    }
    return Plot(charts, x_label="Round t", y_label="Regret per round, R(t) / t")


def depth_figure(sweep: dict[int, Regret]) -> Plot:
    learning = np.transpose([regret.to_cluster[:, -1] for regret in sweep.values()])
    both = np.transpose([regret.to_item[:, -1] for regret in sweep.values()])
    parts = {
        "Against the best item": both,
        "Cost of learning": learning,
        "Cost of coarseness": both - learning,
    }
    curves = [_curve(label, list(sweep), part) for label, part in parts.items()]
    return Plot({"": curves}, x_label="Depth", y_label="OLCR's regret")


def growth_figure(regret: Regret) -> Plot:
    exponent = studies.bound_exponent(*THEOREM.schedule(1)[:2], TreeWorld.WIDTH)
    slope = regret.to_cluster[:, 0].mean() * (regret.rounds / regret.rounds[0]) ** exponent
    curves = [_curve("OLCR", regret.rounds, regret.to_cluster), Line(f"T^{exponent:g}", regret.rounds, slope)]
    return Plot({"": curves}, x_label="Rounds T", y_label="Regret", scale="log")


def _extent(regret: Regret) -> str:
    return f"T={regret.rounds[-1]:,}, {len(regret.to_item)} seeds"


def _interval(by_seed: Doubles, form: str = ",.0f") -> str:
    mean, margin = mean_and_margin(by_seed)
    return f"{mean:{form}} ± {margin:{form}}"


def _curve(label: str, x: Sequence[int] | np.ndarray, by_seed: Doubles) -> Line:
    return Line(label, x, *mean_and_margin(by_seed))
