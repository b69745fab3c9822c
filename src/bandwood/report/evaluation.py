"""An evaluation as one self-contained page."""

from collections.abc import Iterator

from bandwood.evaluation import Comparison, Estimate, Evaluation
from bandwood.evaluation.results import footnotes
from bandwood.report.page import TEMPLATES, period_in_words, render
from bandwood.report.tables import Table, TableRow


def evaluation_page(result: Evaluation) -> str:
    return render(
        TEMPLATES / "evaluation.html",
        title="Would it have beaten the logged system?",
        result=result,
        period=period_in_words(result.period),
        differences=Table(
            ["Policy", "Estimator", "Difference", "Interval", "Verdict"],
            [_difference(result, comparison) for comparison in result.comparisons],
            reference=0,
        ),
        estimates=list(_by_policy(result, result.estimates, result.logged, marked=True)),
        whole_lists=list(_by_policy(result, result.whole_list, result.whole_list_logged or 0, marked=False)),
        footnotes=footnotes,
    )


def _difference(result: Evaluation, comparison: Comparison) -> TableRow:
    figures = comparison.difference, comparison.low, comparison.high
    cells = [comparison.policy, comparison.estimator, *result.difference(comparison), comparison.verdict]
    return TableRow(cells, *figures, mark="The verdict rests on this row.")


def _by_policy(
    result: Evaluation, estimates: list[Estimate], logged: float, *, marked: bool
) -> Iterator[Table]:
    for comparison in result.comparisons:
        if own := [each for each in estimates if each.policy == comparison.policy]:
            header, texts = result.table(own)
            marks = {comparison.estimator: "The difference above comes from this one."} if marked else {}
            rows = [
                TableRow(cells[1:], each.value, each.low, each.high, marks.get(each.estimator, ""))
                for each, cells in zip(own, texts, strict=True)
            ]
            yield Table(header[1:], rows, logged, comparison.policy)
