"""`bandwood fit`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from bandwood.cli import options
from bandwood.cli.columns import FitOptions
from bandwood.cli.options import pairs
from bandwood.errors import BandwoodError

_OF_LOG = ["reward", "probability", "position", "again"]
_OF_ROWS = ["item", "time", "time_format", "context", "user", "order", "value", "event_kind", "skip_bad_rows"]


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
    kind: Annotated[
        list[str] | None, Option(metavar="FIELD=KIND", help="A context field's kind, as in zip=label.")
    ] = None,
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
    columns: FitOptions,
) -> None:
    """Build a model from a catalog, events and a log, or any of them, or continue one."""
    from bandwood.cli.fitting import FitJob, run
    from bandwood.cli.policy import chosen_policy

    given = vars(columns) | {"again": again}
    _need("--log", log, [name for name in _OF_LOG if given[name]])
    _need("--events or --log", log or events, [name for name in _OF_ROWS if given[name]])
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
    settings = {name: setting for name, setting in settings.items() if setting is not None}
    run(FitJob(catalog, model, log, events or [], output, columns, settings, force, again), as_json=as_json)


def _need(file_option: str, file: object, given: list[str]) -> None:
    """Refuse options that would do nothing without a file."""
    if given and not file:
        option = "--" + given[0].replace("_", "-")
        raise BandwoodError(f"{option} is about a file that was not given. Add {file_option}, or drop it.")
