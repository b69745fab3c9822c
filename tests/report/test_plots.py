import pytest

from bandwood.errors import BandwoodError
from bandwood.report.plots import Line, Plot


def test_saving_writes_a_picture_or_says_why_not(tmp_path):
    plot = Plot({"": [Line("a", [1, 2], [3, 4], 0.5)]}, x_label="x", y_label="y")
    plot.save(tmp_path / "curve.png")
    assert (tmp_path / "curve.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(BandwoodError, match="Cannot write"):
        plot.save(tmp_path / "missing" / "curve.png")
