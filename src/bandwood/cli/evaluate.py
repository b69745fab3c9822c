"""`bandwood evaluate`"""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from bandwood.cli import options
from bandwood.cli.columns import LogOptions
from bandwood.cli.terminal import note, print_table, printable, progress_bar
from bandwood.errors import BandwoodError


def command(
    log: Annotated[Path, Argument(help="What was shown, with what chance, and how it paid off.")],
    *,
    catalog: Annotated[
        Path | None, Option(help="The items to choose from. Without it, a model's own, or the log's.")
    ] = None,
    events: Annotated[
        Path | None, Option(help="What people did, to replay along the log. An export's are found beside it.")
    ] = None,
    policy: Annotated[
        list[str] | None, Option(metavar="NAME", help="A policy that learns along the log. May be repeated.")
    ] = None,
    policy_settings: options.PolicySettings = None,
    model: Annotated[
        list[Path] | None, Option(metavar="FILE", help="A saved model, scored as it is. May be repeated.")
    ] = None,
    report: options.Report = None,
    seed: options.Seed = None,
    as_json: options.Json = False,
    columns: LogOptions,
) -> None:
    """Estimate from a log whether a policy or a model would have beaten the system that made it."""
    from bandwood.cli.policy import chosen_policy
    from bandwood.cli.summary import print_events, print_log
    from bandwood.evaluation.results import footnotes
    from bandwood.evaluation.run import Evaluator
    from bandwood.policies import DEFAULT_POLICY
    from bandwood.report.evaluation import evaluation_page

    if policy_settings and len(policy or []) > 1:
        raise BandwoodError("--set is for one policy. Give one --policy, or compare settings from Python.")
    names = policy or ([DEFAULT_POLICY] if policy_settings else [])
    with progress_bar("Checking the files", None):
        evaluator = Evaluator(
            log,
            catalog=catalog,
            events=events,
            policy=[chosen_policy(name, policy_settings) for name in names],
            model=model,
            columns=columns.of_log(has_catalog=catalog is not None),
            item_columns=columns.of_items(),
            skip_bad_rows=columns.skip_bad_rows,
            seed=seed or 0,
        )
    print_log(evaluator.log)
    if evaluator.history:
        print_events(evaluator.history)
    with progress_bar("Evaluating", evaluator.log.rows) as advance:
        result = evaluator.run(advance)
    if report is not None:  # first, since whoever reads the output may stop early
        report.write_text(evaluation_page(result), encoding="utf-8")
        note(f"Wrote {report}.")
    if as_json:
        print(json.dumps(result.to_dict(), allow_nan=False))
        return
    for comparison in result.comparisons:
        print(printable(result.headline(comparison)), end="\n\n")
    of_lists = f"Whole lists, resting on assumptions. Logged: {result.format(result.whole_list_logged)}."
    of_rows = f"From {result.rows:,} rows, the figures estimate {result.quantity}."
    for title, estimates in (of_rows, result.estimates), (of_lists, result.whole_list):
        if estimates:
            print(title)
            print_table(*result.table(estimates))
            print(*footnotes(estimates), "", sep="\n")
    for line in [*(comparison.pooling for comparison in result.comparisons), *result.remarks]:
        print(printable(line))
