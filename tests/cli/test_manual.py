"""The commands and code in the README and the manual's pages on files, run as they are printed."""

import json
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import polars as pl
import pytest

from tests.cli.running import bandwood, succeeding
from tests.service.servers import on_a_thread

ROOT = Path(__file__).parents[2]
DATA = ROOT / "data"
HOW_TO, PUBLIC_DATA = (ROOT / "docs/getting-started.md").read_text().split("## On public data")


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", page, re.DOTALL)


def commands(page):
    lines = re.findall(r"^bandwood (?!serve)(.*)", "".join(blocks(page, "sh")), re.MULTILINE)
    return list(map(shlex.split, lines))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    (tmp_path / "data").symlink_to(DATA)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "100")


def test_the_how_to():
    results = [succeeding(*command) for command in commands(HOW_TO)]
    fit, stove, home, backtest, _, trails, update, erasure = results
    catalog_lines, order_lines, summary, log_lines = blocks(HOW_TO, "text")
    for name, lines in {"products": catalog_lines, "orders": order_lines, "clicks": log_lines}.items():
        assert Path(f"examples/{name}.csv").read_text().startswith(lines)
    assert " ".join(summary.split()) in " ".join(fit.messages.split())
    assert re.findall(r"^(K06|O08).*often bought with Gas", stove.output, re.MULTILINE) in (
        ["K06", "O08"],
        ["O08", "K06"],
    )
    for_camper = json.loads(home.output)
    assert "O03" in for_camper["items"] and "O07" not in for_camper["items"]
    assert all(row["price"] < 50 for row in for_camper["fields"])
    assert backtest.output.startswith("Next order: bandwood beats")
    assert len(re.findall(r"^O0\d", trails.output, re.MULTILINE)) >= 4
    assert "added: 1. Items removed: 1." in update.messages and "3,300 events" in update.output
    assert "Repeated events" in update.messages and not erasure.messages


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_the_how_to_s_calls_to_the_service(tmp_path):
    with on_a_thread(tmp_path / "log.db", "examples/products.csv") as client:
        calls = re.findall(r"^curl .*", HOW_TO.replace("localhost:8000", str(client.base_url)), re.MULTILINE)
        answers = [subprocess.check_output(f"{call} --fail --noproxy '*'", shell=True) for call in calls]
    shown, observed, synced = map(json.loads, answers)
    assert (len(shown["items"]), observed["events"], synced["items"]) == (4, 1, 24)


def test_the_events_page():
    names = {}
    exec("".join(blocks((ROOT / "docs/events.md").read_text(), "python")), names)
    assert (names["receipt"].events, names["receipt"].duplicates, names["receipt"].unknown) == (2, 0, 1)
    exec(blocks((ROOT / "docs/backtest.md").read_text(), "python")[0], names)
    assert names["result"].tasks[0].verdict == "better"


def test_the_python_example():
    names = {}
    exec(blocks((ROOT / "docs/files.md").read_text(), "python")[0], names)
    assert (names["shop"].events_learned, list(names["shop"].encoder.fields)) == (3000, ["referrer"])


def test_the_readme_and_the_method_page():
    readme = (ROOT / "README.md").read_text()
    ours = [block for block in blocks(readme, "sh") if block.startswith("bandwood")]
    results = [
        bandwood(*shlex.split(line, comments=True)[1:]) for block in ours for line in block.splitlines()
    ]
    assert [result.status for result in results] == [0, 0], results
    shown = (
        re.findall(r"^O0\d", text, re.MULTILINE) for text in (results[1].output, blocks(readme, "text")[0])
    )
    assert set(next(shown)) == set(next(shown)) == {"O02", "O04"}
    names = {}
    for block in blocks(readme + (ROOT / "docs/method.md").read_text(), "python"):
        exec(block, names)
    assert names["shop"].ledger.open.get(names["decision"].id).rewards == (None, None, 1, None)


def outputs(data_set):
    """What the page's commands for a data set print. A recommendation is asked for as JSON."""
    if not (DATA / data_set).exists():
        pytest.skip("the public data is not here")
    block = next(block for block in blocks(PUBLIC_DATA, "sh") if f"data/{data_set}/" in block)
    fit, show = commands(f"```sh\n{block}```")
    results = bandwood(*fit, "--seed", 0), bandwood(*show, *["--json"] * (show[0] == "recommend"))
    assert [result.status for result in results] == [0, 0], results
    return results[0].output, results[1].output


def mean_rating(ratings, column, items):
    return ratings.filter(pl.col(column).cast(pl.String).is_in(items))["rating"].mean()


def test_grocery():
    fitted, tree = outputs("grocery")
    assert "92,331 items" in fitted and "GROCERY" in tree


def test_online_retail():
    assert set(json.loads(outputs("online-retail")[1])["items"][:3]) >= {"22698", "22699"}


def test_movielens():
    fitted, choice = outputs("movielens")
    rated = pl.read_csv(DATA / "movielens/ratings.csv").filter(userId=414).sort("timestamp")
    newcomer = json.loads(succeeding("recommend", "films.bandwood", "--json").output)
    assert "9,742 items, 100,836 events" in fitted
    assert len(set(json.loads(choice)["items"]) - set(newcomer["items"])) >= 3
    assert not set(json.loads(choice)["items"]) & set(
        rated.filter(pl.col("rating") >= 4)["movieId"].tail(50).cast(str)
    )


def test_depaulmovie():
    fitted, choice = outputs("depaulmovie")
    ratings = pl.read_csv(DATA / "depaulmovie/ratings.txt")
    assert "79 items, 5,043 events" in fitted
    assert mean_rating(ratings, "itemid", json.loads(choice)["items"]) > ratings["rating"].mean() + 0.2


@pytest.mark.parametrize(
    ("data_set", "totals"),
    [("open-bandit", "34 items, 10,000 events"), ("goodbooks", "10,000 items, 0 events")],
)
def test_five_distinct_items(data_set, totals):
    fitted, choice = outputs(data_set)
    assert totals in fitted and len(set(json.loads(choice)["items"])) == 5
