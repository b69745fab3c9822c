"""Line charts, as picture files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from numpy.typing import ArrayLike

from bandwood.errors import BandwoodError

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#777777", "#000000")
STYLE: dict[Any, Any] = {
    "axes.grid": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "grid.color": "#e8e8e8",
    "legend.frameon": False,
}


@dataclass(frozen=True)
class Line:
    """A curve, with a band of this margin on either side."""

    label: str
    x: ArrayLike
    y: ArrayLike
    margin: ArrayLike = 0


@dataclass(frozen=True)
class Plot:
    """Charts side by side, by title. They share the y axis, and the legend of the first."""

    charts: Mapping[str, Sequence[Line]]
    x_label: str
    y_label: str
    percent: bool = False
    scale: str = "linear"  # of both axes

    def save(self, path: str | Path) -> None:
        """Write a picture in the format that the path's ending names."""
        with matplotlib.rc_context(STYLE):
            figure = Figure(figsize=(3.5 + 4 * len(self.charts), 3.8), layout="constrained")
            row = figure.subplots(1, len(self.charts), sharey=True, squeeze=False)[0]
            for axes, title in zip(row, self.charts, strict=True):
                self._draw(axes, title)
            row[0].set_ylabel(self.y_label)
            figure.legend(handles=row[0].lines, loc="outside right upper")
            try:
                figure.savefig(path, dpi=130)
            except (OSError, ValueError) as error:
                raise BandwoodError(f"Cannot write {path}: {error}. Give another path.") from error

    def _draw(self, axes: Axes, title: str) -> None:
        axes.set_prop_cycle(color=COLOURS)
        for curve in self.charts[title]:
            marker = "o" if np.size(curve.x) <= 12 else ""
            [line] = axes.plot(curve.x, curve.y, label=curve.label, marker=marker, markersize=4)
            low, high = np.subtract(curve.y, curve.margin), np.add(curve.y, curve.margin)
            axes.fill_between(curve.x, low, high, color=line.get_color(), alpha=0.15, linewidth=0)
        axes.set(title=title, xlabel=self.x_label, xscale=self.scale, yscale=self.scale)
        if self.percent:
            axes.yaxis.set_major_formatter(PercentFormatter(1))
