import json
import os
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from bandwood import Recommender
from tests.cli.running import bandwood, succeeding
from tests.logs.made_up import clicks, with_cell

MODEL = "shop.bandwood"
FIT = ["fit", "items.csv", "--log", "log.csv", "-o", MODEL]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "200")
    Path("items.csv").write_text("ID,title,category\na,Pan,Home\nb,Mug,Home\nc,Hoe,Garden\nd,Saw,Garden\n")
    clicks().write_csv("log.csv")


def recommended(*options):
    return json.loads(succeeding("recommend", MODEL, "--json", *options).output)


def test_fit_reports_roles_and_counts():
    clicks().with_columns(revenue=0.0, item_id=pl.col("item_id").replace("d", "gone")).write_csv("log.csv")
    result = succeeding(*FIT, "--json", "--ignore", "title")
    summary, unknown = json.loads(result.output), (clicks()["item_id"] == "d").sum()
    assert (summary["items"], summary["learned"], summary["unknown_rows"]) == (4, 100 - unknown, unknown)
    assert "revenue" in next(line for line in result.messages.splitlines() if "describes the outcome" in line)
    assert f"not in the catalog: {unknown}" in result.messages


def test_a_shop_export_with_variant_rows():
    Path("items.csv").write_text(
        'Handle,Title,Body (HTML),Size\na,Pan,"<p>Big\npan</p>",S\na,,,M\nb,Mug,,S\n'
    )
    assert "same product: 1." in succeeding("fit", "items.csv", "-o", MODEL).messages
    assert sorted(recommended()["titles"]) == ["Mug", "Pan"]


def test_awkward_ids_and_titles_come_back_as_text():
    ids = ["7", "007", "7.0", "1e3", "NA", "null", "9007199254740993", "a/b", "Käse"]
    titles = ["16:9", "<script>", "=SUM(A1)", "[bold]x[/bold]", "\x1b[31mred", "a", "b", "c", "d"]
    pl.DataFrame({"id": ids, "title": titles}).write_csv("items.csv")
    pl.DataFrame({"item": ids, "click": [0, 1, 0] * 3}).write_csv("log.csv")
    assert json.loads(succeeding(*FIT, "--json").output)["learned"] == 9
    choice = recommended("-k", 20)
    assert dict(zip(choice["items"], choice["titles"], strict=True)) == dict(zip(ids, titles, strict=True))
    table = succeeding("recommend", MODEL, "-k", 20).output
    assert all(title in table for title in titles[:4]) and "\x1b" not in table


def test_ratings_alone_give_the_catalog_the_range_and_the_meaning_of_silence():
    ratings = clicks().with_columns(rating=pl.col("click") * 4 + 1, title="Film " + pl.col("item_id"))
    ratings.drop("click").write_csv("log.csv")
    assert "reward range to 1 to 5" in succeeding("fit", "--log", "log.csv", "-o", MODEL).messages
    model = Recommender.load(MODEL)
    assert (model.reward_range, model.unrewarded, model.catalog.title("a")) == ((1, 5), "ignore", "Film a")
    Path("more.csv").write_text("item_id,rating\nnew,4\na,2\n")
    succeeding("fit", MODEL, "--log", "more.csv")
    assert "new" in recommended()["items"]


def test_a_model_is_continued_with_a_new_catalog_and_log():
    succeeding(*FIT)
    Path("items.csv").write_text("id,title,category\na,Pan,Home\nb,Mug,Home\nc,Hoe,Garden\ne,Cup,Home\n")
    clicks(seed=1).filter(pl.col("item_id") != "d").head(50).write_csv("today.csv")
    result = succeeding("fit", "items.csv", "--model", MODEL, "--log", "today.csv")
    assert "150 events" in result.output and "twice" not in result.messages
    assert sorted(recommended()["items"]) == ["a", "b", "c", "e"]
    assert "learned before, left out: 100." in succeeding("fit", MODEL, "--log", "log.csv").messages


def test_policy_settings():
    succeeding("fit", "items.csv", "-o", MODEL, "--policy", "olcr", "--set", "alpha=0.6", "--set", "depth=1")
    policy = Recommender.load(MODEL).policy
    assert (policy.name, policy.alpha, policy.depth) == ("olcr", 0.6, 1)


def test_recommend_filters_and_leaves_the_model_alone():
    succeeding(*FIT)
    before = Path(MODEL).read_bytes()
    assert sorted(recommended("--exclude", "a,c")["items"]) == ["b", "d"]
    assert recommended("--category", "Garden", "--among", "a", "--among", "c")["items"] == ["c"]
    assert recommended("--context", "device=phone") == recommended("--context", '{"Device": "phone"}')
    assert "Did you mean 'phone'" in succeeding("recommend", MODEL, "--context", "device=phnoe").messages
    assert "Did you mean 'device'" in succeeding("recommend", MODEL, "--context", "devise=phone").messages
    assert Path(MODEL).read_bytes() == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fit", "-o", MODEL], "nothing to fit"),
        (["fit", "items.csv"], "-o shop.bandwood"),
        (["fit", "items.csv", "-o", "log.csv"], "is not a model"),
        (["fit", "items.csv", "-o", "nowhere/x"], "no folder"),
        (["fit", "missing.csv", "-o", MODEL], "missing.csv"),
        (["fit", "items.csv", "-o", MODEL, "--ignore", "colour"], "no column 'colour'"),
        ([*FIT, "--reward", "bought"], "no column 'bought'"),
        ([*FIT, "--policy", "best"], "uniform"),
        ([*FIT, "--policy", "olcr", "--set", "gamma=1"], "alpha"),
        ([*FIT, "--policy", "olcr", "--set", "alpha=high"], "'high'"),
        ([*FIT, "--kind", "device=number"], "device"),
        ([*FIT, "--kind", "devise=label"], "'devise', which is no field"),
        (["fit", "items.csv", "-o", MODEL, "--reward", "click"], "Add --log"),
        (["fit", MODEL, "--log", "bad.csv"], "Row 50 has 'maybe' in column 'click'"),
        (["fit", MODEL, "--log", "log.csv", "--policy", "ucb1"], "cannot change"),
        (["recommend", "items.csv"], "not a saved"),
        (["recommend", MODEL, "--context", "{device: phone}"], "JSON object"),
        (["recommend", MODEL, "--context", '{"basket": Infinity}'], "basket"),
    ],
)
def test_a_mistake_is_one_line_and_changes_nothing(arguments, message):
    Recommender(list("abcd"), policy="uniform").save(MODEL)
    with_cell(clicks(), "click", 50, "maybe").write_csv("bad.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = bandwood(*arguments)
    last_line = result.messages.splitlines()[-1]
    assert (
        (result.status, result.output) == (2, "") and last_line.startswith("error: ") and message in last_line
    )
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def python(code, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, capture_output=True, text=True, check=True, env=os.environ | environment)


def test_help_imports_nothing_heavy():
    code = "import atexit, sys; from bandwood.cli import main; atexit.register(lambda: print(*sys.modules))\n"
    modules = python(code + "sys.argv[1:] = ['fit', '--help']; main()").stdout.split()
    assert "--skip-bad-rows" in modules and not {"numba", "polars", "sklearn"} & set(modules)


def test_compilation_is_announced_once_and_only_when_it_happens(tmp_path):
    code = """
import numpy as np
from bandwood.cli.compiling import announce_compilation
from bandwood.catalog.bitsets import checkpoints
with announce_compilation():
    for kind in np.int32, np.int64:
        checkpoints(np.zeros(1, kind), 1)
"""
    runs = [python(code, NUMBA_CACHE_DIR=str(tmp_path)).stderr for _ in range(2)]
    assert [run.count("Compiling") for run in runs] == [1, 0]
