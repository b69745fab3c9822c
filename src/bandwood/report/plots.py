"""Line charts, as picture files."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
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
    "figure.constrained_layout.use": True,
    "font.size": 10,
    "grid.color": "#e8e8e8",
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "bandwood",
    "text.parse_math": False,  # a dollar sign in a user's label is a dollar sign
}
_STYLING = threading.Lock()  # Matplotlib's settings are global


@dataclass(frozen=True)
class Line:
    """A curve, with a band around it if `low` and `high` are given."""

    label: str
    x: ArrayLike
    y: ArrayLike
    low: ArrayLike | None = None
    high: ArrayLike | None = None


@dataclass(frozen=True)
class Plot:
    figure: Figure

    def save(self, path: str | Path) -> None:
        """Write a picture in the format that the path's ending names."""
        try:
            with _styled():
                self.figure.savefig(path, dpi=130)
        except (OSError, ValueError) as error:
            raise BandwoodError(f"Cannot write {path}: {error}. Give another path.") from error


def lines(curves: Sequence[Line], *, title: str = "", **axes: Any) -> Plot:
    """Curves on one pair of axes, with the options of `panels`."""
    return panels({title: curves}, **axes)


def panels(
    charts: Mapping[str, Sequence[Line]],
    *,
    x_label: str,
    y_label: str,
    percent: bool = False,
    log_x: bool = False,
    log_y: bool = False,
) -> Plot:
    """Line charts side by side, by title. They share the y axis, and the legend of the first."""
    with _styled():
        figure = Figure(figsize=(3.5 + 4 * len(charts), 3.8))
        row = figure.subplots(1, len(charts), sharey=True, squeeze=False)[0]
        for axes, (title, curves) in zip(row, charts.items(), strict=True):
            _draw_curves(axes, curves)
            axes.set(title=title, xlabel=x_label)
            if log_x:
                axes.set_xscale("log")
        row[0].set_ylabel(y_label)
        if log_y:
            row[0].set_yscale("log")
        if percent:
            row[0].yaxis.set_major_formatter(PercentFormatter(1))
        _plain_log_ticks(row)
        labels = [curve.label for curve in next(iter(charts.values()))]
        if len(labels) > 1:
            figure.legend(row[0].lines, labels, loc="outside right upper")
    return Plot(figure)


def _draw_curves(axes: Axes, curves: Sequence[Line]) -> None:
    for index, curve in enumerate(curves):
        colour = COLOURS[index % len(COLOURS)]
        axes.plot(curve.x, curve.y, color=colour, marker="o" if np.size(curve.x) <= 12 else "", markersize=4)
        if curve.low is not None and curve.high is not None:
            axes.fill_between(curve.x, curve.low, curve.high, color=colour, alpha=0.15, linewidth=0)


def _plain_log_ticks(row: Sequence[Axes]) -> None:
    """Matplotlib writes the ticks of a log scale as formulas, which STYLE turns off."""
    for axis in (axis for axes in row for axis in (axes.xaxis, axes.yaxis) if axis.get_scale() == "log"):
        axis.set_major_formatter("{x:,.10g}")
        axis.set_minor_formatter("")


@contextmanager
def _styled() -> Iterator[None]:
    with _STYLING, matplotlib.rc_context(STYLE):
        yield
