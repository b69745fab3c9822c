"""A backtest as one self-contained page."""

from bandwood.evaluation.backtest.results import OURS, Backtest, Task
from bandwood.report.page import TEMPLATES, period_in_words, render
from bandwood.report.tables import Table, TableRow


def backtest_page(result: Backtest) -> str:
    return render(
        TEMPLATES / "backtest.html",
        title="How well would it have foreseen your events?",
        result=result,
        period=period_in_words(result.period),
        tasks=[(task, _difference(task), _scores(result, task)) for task in result.tasks],
    )


def _difference(task: Task) -> Table:
    gain = task.gain
    cells = [f"{OURS} against {task.best_baseline}", gain.format("+.3f"), task.verdict]
    row = TableRow(cells, gain.value, gain.low, gain.high, mark="The verdict rests on this row.")
    return Table(["Comparison", "Difference in NDCG (95% interval)", "Verdict"], [row], reference=0)


def _scores(result: Backtest, task: Task) -> Table:
    header, texts = result.table(task)
    rows = [
        TableRow(cells, score.ndcg.value, score.ndcg.low, score.ndcg.high)
        for score, cells in zip(task.scores, texts, strict=True)
    ]
    [best] = (score.ndcg.value for score in task.scores if score.method == task.best_baseline)
    return Table(header, rows, reference=best)
