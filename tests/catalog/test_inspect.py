import json
import re
import sys
from pathlib import Path

import polars as pl
import pytest

from bandwood import Recommender
from bandwood.cli import main
from tests.catalog.samples import products

MANUAL = Path(__file__).parents[2] / "docs" / "catalog.md"


@pytest.fixture
def inspect(monkeypatch, capsys):
    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["bandwood", "inspect", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        printed = capsys.readouterr()
        assert stopped.value.code == status, printed.err
        return printed.err if status else printed.out

    return run


@pytest.fixture
def shop(tmp_path):
    rows = [row | {"category": "Home > Goods" if n < 32 else "Sale"} for n, row in enumerate(products(44))]
    pl.DataFrame(rows).write_csv(tmp_path / "shop.csv")
    return tmp_path / "shop.csv"


def ids_in(branch):
    return (
        [branch["id"]] if "id" in branch else [item for child in branch["children"] for item in ids_in(child)]
    )


def test_it_shows_names_and_sizes(inspect, shop):
    text = inspect(shop, "--policy", "uniform", "--depth", 3)
    for part in ["44 items", "all items (44)", "|- Home (32)", "`- Goods (32)", "`- Sale (12)", "and 4 more"]:
        assert part in text
    assert re.search(r"knife.* \(8\)  e\.g\. .*knife", text)


def test_json_can_hold_the_whole_tree(inspect, shop):
    report = json.loads(inspect(shop, "--json", "--depth", 99, "--policy", "olcr"))
    assert sorted(map(int, ids_in(report["tree"]))) == list(range(44))
    assert [layer["clusters"] for layer in report["layers"]][:3] == [1, 2, 3]
    assert {"column": "category", "role": "category", "reason": ""} in report["columns"]


def test_a_model_shows_the_tree_of_its_catalog_as_edited(inspect, shop, tmp_path):
    model, recommender = tmp_path / "shop.bandwood", Recommender(shop, policy="uniform", seed=5)
    recommender.save(model)
    assert inspect(model, "--depth", 9) == inspect(shop, "--depth", 9, "--policy", "uniform", "--seed", 5)
    recommender.set_available(["40"], False)
    recommender.remove_items(["41"])
    recommender.save(model)
    text = inspect(model, "--under", "Sale", "--width", 20)
    assert "Sale (11, 10 available)" in text
    assert "[40] (unavailable)" in text
    assert "Goods" not in text


def test_titles_stay_text(inspect, tmp_path):
    pl.DataFrame({"id": ["a"], "title": ["[red]16:9 \x1b[2J<script>"]}).write_parquet(
        tmp_path / "odd.parquet"
    )
    assert "[red]16:9  [2J<script> [a]" in inspect(tmp_path / "odd.parquet")


def test_mistakes_get_one_line(inspect, shop, tmp_path):
    Recommender(shop, policy="uniform").save(tmp_path / "model")
    assert "Did you mean 'Home > Goods'" in inspect(shop, "--under", "goods", status=2)
    assert "is a model" in inspect(tmp_path / "model", "--id", "sku", status=2)
    assert "missing.csv" in inspect(tmp_path / "missing.csv", status=2)
