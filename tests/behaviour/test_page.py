import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_manuals_example_runs(monkeypatch):
    monkeypatch.chdir(ROOT)
    names = {}
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/behaviour.md").read_text("utf-8"), re.S)[1], names)
    for decision in (names["with_the_tent"], names["for_the_buyer"]):
        assert len(decision.items) == 4
        assert "O01" not in decision.items
        assert any(item.startswith("O") for item in decision.items)
