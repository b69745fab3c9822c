import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from bandwood import backtest
from bandwood.evaluation.backtest.baselines import Baselines
from bandwood.evaluation.backtest.questions import HeldOutRequest, choices, questions
from bandwood.evaluation.backtest.scoring import ndcg, scored_task
from bandwood.observations import read_event_table
from tests.cli.running import succeeding

ORDERS = Path(__file__).parents[2] / "examples/orders.csv"


def taken(*rows):
    """From rows of user, order and item."""
    frame = pl.DataFrame(rows, ["user", "order", "item"], orient="row")
    return choices(read_event_table(frame, 0).frame, frame["item"])


def test_ndcg_on_paper():
    assert ndcg([7, 8, 9], [9, 7], 3) == pytest.approx((1 + 1 / 2) / (1 + 1 / np.log2(3)))
    assert (ndcg([7, 8], [8, 7, 6], 2), ndcg([7], [6], 3)) == (1, 0)


def test_each_question_knows_only_what_came_before():
    events = taken(
        ("u", "A", 1), ("v", None, 5), ("v", None, 6), ("u", "B", 2), ("u", "B", 3), (None, "C", 4)
    )
    asked = questions(events, 0.9, 100, np.random.default_rng(0))
    assert [(each.known, each.placement, each.user, each.given, each.wanted) for each in asked] == [
        (2, "product", "v", [5], [6]),
        (3, "home", "u", [], [2, 3]),
        (3, "basket", "u", [2], [3]),
    ]


def test_each_baseline_does_its_job_without_the_future():
    past = [("a", "1", 0), ("a", "1", 1), ("b", "2", 2), ("c", "3", 2), ("d", "4", 2), ("me", "5", 3)]
    future = [("me", order, item) for order in "6789" for item in (0, 4)]
    lists = Baselines(taken(*past, *future), 5, 1).lists(
        HeldOutRequest(len(past), "basket", "me", 0, [0], [4])
    )
    by_method = {}
    for method, shown in lists:
        by_method.setdefault(method, []).append(shown[0])
    assert by_method["best-sellers"][0] == 2 and 4 not in by_method["best-sellers"]
    assert (set(by_method["bought together"]), set(by_method["buy again"])) == ({1}, {3})


def test_intervals_hold_when_each_visitor_s_requests_are_alike():
    rng, covered, called = np.random.default_rng(0), [], []
    for _ in range(200):
        visitors = np.repeat(np.arange(40), rng.integers(1, 30, 40))
        hits = rng.random((len(visitors), 2)) < rng.beta(0.3, 0.7, (40, 2))[visitors]
        asked = [HeldOutRequest(0, "home", None, visitor, [], []) for visitor in visitors]
        task = scored_task(asked, ["bandwood", "best-sellers"], hits.astype(float))
        covered.append(task.scores[0].hit_rate.low <= 0.3 <= task.scores[0].hit_rate.high)
        called.append(task.verdict != "cannot tell")
    assert np.mean(covered) >= 0.93 and np.mean(called) <= 0.07


def test_nothing_is_foreseen_in_random_views():
    rng = np.random.default_rng(0)
    views = pl.DataFrame({"user": rng.integers(100, size=1500), "item": rng.integers(100, size=1500)})
    (task,) = backtest(views.with_columns(time=pl.int_range(1500) * 60), requests=200).tasks
    assert (task.name, task.requests, task.verdict) == ("Next item", 200, "cannot tell")
    assert all(score.hit_rate.low < 0.1 < score.hit_rate.high + 0.02 for score in task.scores)


def test_the_command_finds_what_goes_together(tmp_path):
    report = tmp_path / "report.html"
    result = json.loads(succeeding("backtest", ORDERS, "-k", 3, "--json", "--report", report).output)
    home, basket = ({each["method"]: each["ndcg"] for each in task["scores"]} for task in result["tasks"])
    assert home["bandwood"]["low"] > home["buy again"]["high"]
    assert min(basket[method]["low"] for method in ("bandwood", "bought together")) > 0.6
    assert basket["best-sellers"]["high"] < 0.3
    assert result["source"] == "orders.csv" and "Postage" in result["warnings"][0]
    assert "Rest of the basket" in report.read_text()
