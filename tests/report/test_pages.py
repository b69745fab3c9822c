"""The reports of `evaluate` and `backtest`, in a browser: on a phone and on paper."""

import dataclasses

import polars as pl
import pytest

from bandwood.evaluation import evaluate
from bandwood.evaluation.backtest.results import OURS, Backtest, Figure, Score, Task
from bandwood.report.backtest import backtest_page
from bandwood.report.evaluation import evaluation_page
from tests.browser import MARKUP, PHONE, assert_legible_and_whole, opened
from tests.evaluation.shop import ITEMS, uniform_log

A4_LESS_MARGINS = {"width": 700, "height": 1000}


@pytest.fixture(scope="module")
def evaluation(tmp_path_factory):
    """Of a log of one day, in which every fifth row has no probability that can be used."""
    path, log = tmp_path_factory.mktemp("log") / "march.csv", uniform_log(3000)
    [probability] = (name for name in log.columns if name.startswith(("prob", "prop")))
    log.with_columns(
        pl.when(pl.int_range(3000) % 5 == 4).then(-1).otherwise(probability).alias(probability),
        timestamp=1_709_251_200 + 20 * pl.int_range(3000),
    ).write_csv(path)
    return evaluate(path, catalog=ITEMS, policy="linucb", skip_bad_rows=True)


def renamed(result, name):
    def named(rows):
        return [dataclasses.replace(each, policy=name) for each in rows]

    estimates = named(result.estimates)
    return dataclasses.replace(
        result,
        comparisons=named(result.comparisons),
        estimates=estimates,
        whole_list=estimates,
        whole_list_logged=0.2,
    )


def backtest():
    scores = [
        Score(name, Figure(0.5, 0.4, 0.6), Figure(at, at - 0.1, at + 0.1))
        for name, at in ((OURS, 0.3), ("buy again", 0.2))
    ]
    task = Task(
        "Next order", "What comes next?", 1200, 800, scores, "buy again", Figure(0.1, 0.05, 0.15), "better"
    )
    return Backtest([task], 10, 5000, 4000, MARKUP, None, [MARKUP])


def saved(folder, html):
    (folder / "report.html").write_text(html, encoding="utf-8")
    return (folder / "report.html").as_uri()


def test_a_report_says_what_was_measured_what_was_left_out_and_what_the_verdict_rests_on(
    browser, evaluation, tmp_path
):
    with opened(browser, saved(tmp_path, evaluation_page(evaluation))) as page:
        assert page.locator("#warnings li").all_inner_texts() == evaluation.warnings
        assert any("600" in warning for warning in evaluation.warnings)
        verdict = page.locator("p.banner")
        assert verdict.inner_text().startswith("Better") and "leaves out 20%" in verdict.inner_text()
        assert not page.locator(".good").count()
        facts = page.locator(".facts").first.inner_text()
        assert all(
            fact in facts
            for fact in (
                "march.csv",
                "2024-03-01 00:00 to 2024-03-01 16:39",
                "“click”",
                "2,400 scored, of 3,000",
            )
        )
        difference, estimate = page.locator("tr.marked").all()
        assert difference.locator("[data-label=Interval]").inner_text().startswith("+")
        assert estimate.inner_text().startswith(evaluation.comparisons[0].estimator)
        zero, interval = (line.bounding_box()["x"] for line in difference.locator("line").all())
        assert interval > zero


@pytest.mark.parametrize(("media", "viewport"), [("screen", PHONE), ("print", A4_LESS_MARGINS)])
def test_both_reports_are_legible_and_whole_and_keep_text_as_text(
    browser, evaluation, tmp_path, media, viewport
):
    name = "models/" + "a_long_name_" * 6 + MARKUP
    for html in evaluation_page(renamed(evaluation, name)), backtest_page(backtest()):
        with opened(browser, saved(tmp_path, html), viewport=viewport) as page:
            page.emulate_media(media=media)
            assert_legible_and_whole(page)
            assert MARKUP in page.inner_text("main") and len(page.fetched) == 1
            assert all(bar.bounding_box()["width"] > 80 for bar in page.locator("svg").all())
