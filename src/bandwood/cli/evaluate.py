"""`bandwood evaluate`"""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from bandwood.cli import options
from bandwood.cli.options import check_report, column_names
from bandwood.cli.terminal import note, print_table, printable, progress_bar
from bandwood.errors import BandwoodError

if TYPE_CHECKING:
    from bandwood.evaluation import Estimate, Evaluation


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
    id_column: options.IdColumn = None,
    category: options.CategoryColumns = None,
    embedding: options.EmbeddingColumn = None,
    title: options.TitleColumn = None,
    item: options.ItemColumn = None,
    reward: options.RewardColumn = None,
    probability: options.ProbabilityColumn = None,
    position: options.PositionColumn = None,
    time: options.TimeColumn = None,
    time_format: options.TimeFormat = None,
    context: options.ContextColumns = None,
    ignore: options.IgnoredColumns = None,
    skip_bad_rows: options.SkipBadRows = False,
    seed: options.Seed = None,
    as_json: options.Json = False,
) -> None:
    """Estimate from a log whether a policy or a model would have beaten the system that made it."""
    from bandwood.cli.policy import chosen_policy
    from bandwood.cli.summary import print_events, print_log
    from bandwood.evaluation.run import compare, prepare
    from bandwood.logs import LogColumns
    from bandwood.policies import DEFAULT_POLICY

    check_report(report)
    if policy_settings and len(policy or []) > 1:
        raise BandwoodError("--set is for one policy. Give one --policy, or compare settings from Python.")
    names = policy or ([DEFAULT_POLICY] if policy_settings else [])
    ignored = column_names(ignore) or []
    with progress_bar("Checking the files", None):
        prepared = prepare(
            log,
            catalog=catalog,
            events=events,
            policies=[chosen_policy(name, policy_settings) for name in names],
            models=model or [],
            columns=LogColumns(
                item=item,
                reward=reward,
                probability=probability,
                position=position,
                time=time,
                time_format=time_format,
                context=column_names(context),
                ignore=ignored,
            ),
            item_columns=options.item_columns(id_column, category, embedding, title, ignored),
            skip_bad_rows=skip_bad_rows,
            seed=seed or 0,
        )
    print_log(prepared.log)
    if prepared.history:
        print_events(prepared.history)
    with progress_bar("Evaluating", prepared.log.rows) as advance:
        result = compare(prepared, seed=seed or 0, progress=advance)
    if report is not None:  # first, since whoever reads the output may stop early
        from bandwood.report.evaluation import evaluation_page

        report.write_text(evaluation_page(result), encoding="utf-8")
        note(f"Wrote {report}.")
    if as_json:
        print(json.dumps(result.to_dict(), allow_nan=False))
    else:
        _print_result(result)


def _print_result(result: "Evaluation") -> None:
    for comparison in result.comparisons:
        print(printable(result.headline(comparison)), end="\n\n")
    print(f"From {result.rows:,} rows, the figures estimate {result.quantity}.")
    _print_estimates(result, result.estimates)
    if result.whole_list:
        print(f"Whole lists, resting on assumptions. Logged: {result.format(result.whole_list_logged)}.")
        _print_estimates(result, result.whole_list)
    for line in [*(comparison.pooling for comparison in result.comparisons), *result.remarks]:
        print(printable(line))


def _print_estimates(result: "Evaluation", estimates: "list[Estimate]") -> None:
    from bandwood.evaluation.results import footnotes

    print_table(*result.table(estimates))
    print(*footnotes(estimates), "", sep="\n")
