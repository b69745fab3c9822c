import json
import re
import subprocess
import sys

import numpy as np
import pytest

from bandwood.policies import DEFAULT_POLICY, POLICIES
from bandwood.report import paper
from bandwood.simulation.experiment import Regret
from bandwood.simulation.studies import TUNED, Regrets


def run(folder, *arguments):
    command = [sys.executable, "-m", "bandwood", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8", check=True).stdout


def test_the_demo_compares_every_policy_and_draws_them(tmp_path):
    printed = run(tmp_path, "demo", "--visitors", "5000")
    lifts = dict(re.findall(r"^(\w+).*% +([\d.]+)x", printed, re.MULTILINE))
    assert lifts.keys() == {*POLICIES, "best"}
    assert float(lifts["best"]) > float(lifts[DEFAULT_POLICY]) > float(lifts["uniform"]) == 1
    assert len(re.findall(r"^[A-Z]\w+ [a-z].*% +[A-Z]\w+ [a-z].*%", printed, re.MULTILINE)) == 6
    assert (tmp_path / "bandwood-demo.png").read_bytes().startswith(b"\x89PNG")


def test_the_paper_command_runs_every_study(tmp_path):
    options = "--rounds 1000 --seeds 2 --batch 100 --jobs 1 --sweep --growth --json -o figures"
    results = json.loads(run(tmp_path, "paper", *options.split()))
    assert np.shape(results["tuned"]["16"]["OLCR"]["to_cluster"]) == (2, 100)
    assert results["growth"]["rounds"][-1] == 10_000
    assert results["depths"]["8"]["to_cluster"] == results["depths"]["8"]["to_item"]
    assert {path.stem for path in (tmp_path / "figures").iterdir()} == {"figure3", "depth", "growth"}


@pytest.fixture
def comparison():
    def regret(*finals):
        return Regret(np.array([1000]), np.c_[list(finals)], 2 * np.c_[list(finals)])

    by_name = dict.fromkeys(TUNED[64], regret(4000, 4000)) | {"OLCR": regret(900, 1100)}
    return Regrets({64: by_name}, regret(450, 550))


def test_table_three_sets_gains_beside_the_published_ones(comparison):
    rows = paper.table_three(comparison).rows
    assert rows[0] == ["64", "UCB1", "4,000 ± 0", "8,387", "75% ± 32%", "81%"]
    assert rows[-1] == ["64", "OLCR", "1,000 ± 1,271", "1,632", "", ""]


def test_the_default_policy_is_compared_against_the_best_item(comparison):
    assert "| 2,000 ± 2,541 | 0.50 ± 0.00" in paper.best_item_table(comparison).markdown()
