"""`bandwood backtest`"""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from bandwood.cli import options
from bandwood.cli.columns import EventOptions
from bandwood.cli.terminal import note, print_table, progress_bar


def command(
    events: Annotated[Path, Argument(help="An order export or an event log.")],
    *,
    catalog: Annotated[Path | None, Option(help="The items. Without it, those in the events.")] = None,
    report: options.Report = None,
    k: Annotated[int, Option("-k", "--k", min=1, max=100, help="How many items each list has.")] = 10,
    share: Annotated[float, Option(help="The share of the events, at their end, to replay.")] = 0.2,
    requests: Annotated[int, Option(min=1, help="The most requests of each kind to score.")] = 2000,
    seed: options.Seed = None,
    as_json: options.Json = False,
    columns: EventOptions,
) -> None:
    """Replay the end of your own events, and compare bandwood's lists with simple baselines."""
    from bandwood.cli.summary import print_events
    from bandwood.evaluation.backtest.run import Replay
    from bandwood.report.backtest import backtest_page

    with progress_bar("Checking the files", None):
        replay = Replay(
            events,
            catalog=catalog,
            columns=columns.of_events(has_catalog=catalog is not None),
            item_columns=columns.of_items(),
            skip_bad_rows=columns.skip_bad_rows,
            k=k,
            share=share,
            requests=requests,
            seed=seed or 0,
        )
    print_events(replay.table)
    with progress_bar("Replaying", replay.table.rows) as advance:
        result = replay.run(advance)
    if report is not None:
        report.write_text(backtest_page(result), encoding="utf-8")
        note(f"Wrote {report}.")
    if as_json:
        print(json.dumps(result.to_dict(), allow_nan=False))
        return
    for task in result.tasks:
        print(result.headline(task))
        print(f"{task.requests:,} requests from {task.visitors:,} visitors for {task.question}.")
        print_table(*result.table(task))
        print()
    print(result.method)
