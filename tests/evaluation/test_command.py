import json
import subprocess
import sys
from contextlib import chdir

import polars as pl
import pytest

from bandwood import Recommender
from tests.cli.running import bandwood
from tests.evaluation.shop import ITEMS, uniform_log


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, earlier = tmp_path_factory.mktemp("shop"), uniform_log(3000, seed=1)
    pl.DataFrame(ITEMS).write_csv(folder / "items.csv")
    uniform_log(3000).write_csv(folder / "log.csv")
    model = Recommender(ITEMS, seed=0)
    model.learn(earlier.select("device"), earlier["item_id"], earlier["click"])
    model.save(folder / "<b>[red].bandwood")
    return folder


def run(folder, *arguments):
    with chdir(folder):
        return bandwood("evaluate", *arguments)


def test_json_has_every_estimator_for_every_policy(folder):
    done = run(
        folder, "log.csv", "--catalog", "items.csv", "--policy", "linucb", "--policy", "uniform", "--json"
    )
    result = json.loads(done.output)
    assert (result["verdict"], result["logged"]) == (
        "better",
        pytest.approx(uniform_log(3000)["click"].mean()),
    )
    assert [(each["policy"], each["estimator"]) for each in result["estimates"]] == [
        (policy, name)
        for policy in ("linucb", "uniform")
        for name in ("replay", "ips", "snips", "dm", "dr", "tree")
    ]
    assert all(each["low"] <= each["value"] <= each["high"] for each in result["estimates"])
    assert all(0 < each["effective_rows"] < 3001 for each in result["estimates"])


def test_the_text_and_the_page_lead_with_the_verdict_and_keep_names_as_text(folder):
    done = run(folder, "log.csv", "--model", "<b>[red].bandwood", "--report", "out.html")
    assert done.output.startswith("Better: <b>[red].bandwood beats the logged system.")
    page = (folder / "out.html").read_text()
    assert '<p class="banner good">Better: &lt;b&gt;[red].bandwood beats' in page
    assert "<b>[red]" not in page
    assert "src=" not in page


def test_a_report_cannot_replace_the_log(folder):
    done = run(folder, "log.csv", "--report", "log.csv")
    assert (done.status, done.output, len(done.messages.splitlines())) == (2, "", 1)
    assert "ends in .html" in done.messages


def test_the_report_is_written_although_nobody_reads_the_output(tmp_path):
    uniform_log(300).write_csv(tmp_path / "log.csv")
    command = [sys.executable, "-u", "-m", "bandwood", "evaluate", "log.csv", "--report", "out.html"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as running:
        running.stdout.close()
    assert "</html>" in (tmp_path / "out.html").read_text()


@pytest.mark.parametrize("unit", [1, 1000, 10**9])
def test_times_count_seconds_in_whichever_unit_the_log_has_them(tmp_path, unit):
    times = unit * (1_767_225_600 + 60 * pl.int_range(300))
    uniform_log(300).with_columns(timestamp=times).write_csv(tmp_path / "log.csv")
    assert run(tmp_path, "log.csv", "--report", "out.html").status == 0
    assert "2026-01-01 00:00 to 2026-01-01 04:59 UTC" in (tmp_path / "out.html").read_text()


def test_with_no_catalog_the_options_for_its_columns_name_those_of_the_log(tmp_path):
    log = uniform_log(300).rename({"item_id": "ref"})
    log.with_columns(shelf=pl.col("ref").str.head(3)).write_csv(tmp_path / "log.csv")
    assert run(tmp_path, "log.csv", "--id", "ref", "--category", "shelf").status == 0
    assert "no column 'aisle'" in run(tmp_path, "log.csv", "--id", "ref", "--category", "aisle").messages
