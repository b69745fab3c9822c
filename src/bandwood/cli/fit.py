"""`bandwood fit`"""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from bandwood.cli import options
from bandwood.cli.options import column_names, pairs
from bandwood.errors import BandwoodError


def command(
    catalog: Annotated[
        Path | None,
        Argument(
            help="The items, or a saved model to continue. Without it, the items that the other files name."
        ),
    ] = None,
    *,
    events: Annotated[
        list[Path] | None, Option(help="What people did: orders, views or ratings. May be repeated.")
    ] = None,
    log: Annotated[Path | None, Option(help="What was shown, to whom, and how it paid off.")] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Where to save. A continued model is saved in place.")
    ] = None,
    model: Annotated[
        Path | None, Option(help="A saved model to continue, with CATALOG as today's full list of items.")
    ] = None,
    force: Annotated[
        bool, Option("--force", help="Let today's list remove most of a model's items.")
    ] = False,
    again: Annotated[
        bool, Option("--again", help="Learn a log's rows even if they were learned before.")
    ] = False,
    id_column: options.IdColumn = None,
    category: options.CategoryColumns = None,
    embedding: options.EmbeddingColumn = None,
    title: options.TitleColumn = None,
    item: options.ItemColumn = None,
    user: options.UserColumn = None,
    event_kind: options.EventKindColumn = None,
    order: options.OrderColumn = None,
    value: Annotated[str | None, Option(metavar="COLUMN", help="Each order line's total.")] = None,
    reward: options.RewardColumn = None,
    probability: options.ProbabilityColumn = None,
    position: options.PositionColumn = None,
    time: options.TimeColumn = None,
    time_format: options.TimeFormat = None,
    context: options.ContextColumns = None,
    ignore: options.IgnoredColumns = None,
    kind: Annotated[
        list[str] | None, Option(metavar="FIELD=KIND", help="A context field's kind, as in zip=label.")
    ] = None,
    skip_bad_rows: options.SkipBadRows = False,
    policy: Annotated[str | None, Option(metavar="NAME", help="The way of choosing items.")] = None,
    policy_settings: options.PolicySettings = None,
    objective: Annotated[
        str | None, Option(metavar="clicks|purchases|revenue", help="What the lists should earn.")
    ] = None,
    reward_range: Annotated[
        tuple[float, float] | None, Option(metavar="LOW HIGH", help="By default the log's, or 0 and 1.")
    ] = None,
    unrewarded: Annotated[
        str | None, Option(metavar="lowest|ignore", help="How a shown item with no reward counts later.")
    ] = None,
    wait: Annotated[float | None, Option(help="The seconds for which a decision takes rewards.")] = None,
    window: Annotated[
        float | None, Option(help="The seconds for which a purchase is credited to a list.")
    ] = None,
    per_cluster: Annotated[int | None, Option(help="The most items in a list from one cluster.")] = None,
    seed: options.Seed = None,
    as_json: options.Json = False,
) -> None:
    """Build a model from a catalog, events and a log, or any of them, or continue one."""
    from bandwood.cli.fitting import FitJob, report, run
    from bandwood.cli.policy import chosen_policy
    from bandwood.cli.sources import Files
    from bandwood.logs import LogColumns
    from bandwood.observations import EventColumns

    _need("--log", log, reward=reward, probability=probability, position=position, again=again)
    of_rows: dict[str, Any] = {
        "item": item,
        "time": time,
        "time_format": time_format,
        "context": column_names(context),
    }
    of_events = {"user": user, "order": order, "value": value}
    _need(
        "--events or --log",
        log or events,
        **of_rows,
        **of_events,
        event_kind=event_kind,
        skip_bad_rows=skip_bad_rows,
    )
    ignored = column_names(ignore) or []
    settings = {
        "policy": chosen_policy(policy, policy_settings) if policy_settings else policy,
        "kinds": pairs(kind, "--kind") or None,
        "reward_range": reward_range,
        "unrewarded": unrewarded,
        "objective": objective,
        "wait": wait,
        "window": window,
        "per_cluster": per_cluster,
        "seed": seed,
    }
    files = Files(
        log=log,
        events=events or [],
        log_columns=LogColumns(
            **of_rows, reward=reward, probability=probability, position=position, ignore=ignored
        ),
        event_columns=EventColumns(**of_rows | of_events, kind=event_kind, ignore=ignored),
        skip_bad_rows=skip_bad_rows,
    )
    job = FitJob(
        catalog=catalog,
        files=files,
        model=model,
        output=output,
        item_columns=options.item_columns(id_column, category, embedding, title, ignored),
        force=force,
        again=again,
        settings={name: setting for name, setting in settings.items() if setting is not None},
    )
    report(run(job), as_json=as_json)


def _need(file_option: str, file: object, **given: object) -> None:
    """Refuse options that would do nothing without a file."""
    for name, setting in given.items():
        if setting and not file:
            option = "--" + name.replace("_", "-")
            raise BandwoodError(
                f"{option} is about a file that was not given. Add {file_option}, or leave it out."
            )
