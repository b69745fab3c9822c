from xml.etree import ElementTree

import pytest

from bandwood.errors import BandwoodError
from bandwood.report.plots import Line, lines

AWKWARD = ["<script>alert(1)</script>", r"$5 or $\oops", "_hidden"]


def test_labels_of_lines_stay_text(tmp_path):
    curves = [Line(label, [1, 1000], [0.1, 0.2], [0.05, 0.1], [0.2, 0.3]) for label in AWKWARD]
    lines(curves, x_label="rounds", y_label="clicks", log_x=True).save(tmp_path / "curves.svg")
    shown = [text.strip() for text in ElementTree.parse(tmp_path / "curves.svg").getroot().itertext()]
    assert {*AWKWARD, "rounds", "clicks", "1,000"} <= set(shown)


def test_saving_writes_a_picture_or_says_why_not(tmp_path):
    plot = lines([Line("a", [1, 2], [3, 4])], x_label="x", y_label="y")
    plot.save(tmp_path / "curve.png")
    assert (tmp_path / "curve.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(BandwoodError, match="Cannot write"):
        plot.save(tmp_path / "missing" / "curve.png")
