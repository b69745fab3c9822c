"""The work of `bandwood fit`. Nothing is written until everything has been read and learned."""

import json
from collections import Counter
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from bandwood.catalog import Catalog, ItemColumns
from bandwood.cli.columns import FitOptions
from bandwood.cli.sources import Sources
from bandwood.cli.summary import print_catalog, print_events, print_log
from bandwood.cli.terminal import note, printable, progress_bar
from bandwood.errors import BandwoodError
from bandwood.logs import Log, warm_start
from bandwood.logs.exports import events_beside
from bandwood.observations.columns import usual_role
from bandwood.recommender import Recommender
from bandwood.results import Receipt
from bandwood.storage.model_file import is_model
from bandwood.tables.columns import listed, named_column

_ITEMS_FROM_LOG = "items_from_log"


@dataclass
class FitJob:
    catalog: Path | None
    model: Path | None
    log: Path | None
    events: list[Path]
    output: Path | None
    columns: FitOptions
    settings: dict[str, Any]  # options of `Recommender`; only those that the user gave
    force: bool
    again: bool

    def sources(self, catalog: Catalog | None, reward_range: tuple[float, float] | None) -> Sources:
        with progress_bar("Checking the files", None):
            return Sources(self.log, self.events, self.columns, catalog, reward_range)


def run(job: FitJob, *, as_json: bool) -> None:
    if job.model is None and job.catalog is not None and is_model(job.catalog):
        job.model, job.catalog = job.catalog, None
    if not (job.catalog or job.log or job.events or (job.model and job.settings)):
        raise BandwoodError("There is nothing to fit. Give a catalog, --events, --log, or several of them.")
    output = _checked_output(job.output or job.model)
    # A continued model may be the service's own, which has had these events.
    if not (job.model or job.events) and (exported := events_beside(job.log)):
        job.events = [exported]
    recommender, sources = _continued(job, job.model) if job.model else _started(job)
    if recommender.settings.paused and (sources.log or sources.events):
        raise BandwoodError("The model's learning is paused. Resume it with configure(paused=False) first.")
    _check_options(job, sources)
    learned, observed = 0, Receipt(0, 0, 0)
    # Events come first, so that a log teaches only what behaviour does not already say.
    for table in sources.events:
        with progress_bar("Learning the events", None):
            receipt = recommender.observe(table)
        print_events(table, receipt.duplicates)
        observed += receipt
    if log := sources.log:
        with progress_bar("Learning the log", log.rows) as advance:
            learned = warm_start(recommender, log, again=job.again, progress=advance)
        print_log(log)
    recommender.save(output)
    if as_json:
        print(json.dumps({"model": str(output)} | _summary(recommender, sources, learned, observed)))
    else:
        totals = f"{len(recommender.catalog):,} items, {_events_learned(recommender)}"
        print(f"Saved {printable(output)}: {totals}, policy {recommender.policy.name}.")


def _summary(recommender: Recommender, sources: Sources, learned: int, observed: Receipt) -> dict[str, Any]:
    log, tables = sources.log, sources.events
    return {
        "policy": recommender.policy.name,
        "items": len(recommender.catalog),
        "merged_rows": recommender.catalog.merged_rows,
        "learned": learned,
        "events_learned": recommender.events_learned,
        "bad_rows": log.bad_rows if log else 0,
        "unknown_rows": log.unknown_rows if log else 0,
        "observed": observed.events,
        "duplicate_events": observed.duplicates,
        "unknown_events": observed.unknown,
        "left_out": sum((table.left_out for table in tables), Counter()),
        "reward_range": recommender.reward_range,
        "catalog_columns": list(map(asdict, recommender.catalog.roles)),
        "log_columns": list(map(asdict, log.roles if log else [])),
        "event_columns": [asdict(role) for table in tables for role in table.roles],
    }


def _events_learned(recommender: Recommender) -> str:
    shown, done = recommender.events_learned, recommender.behaviour.events
    if shown and done:
        return f"{shown:,} events learned from lists and {done:,} from behaviour"
    return f"{shown or done:,} events learned"


def _checked_output(output: Path | None) -> Path:
    if output is None:
        raise BandwoodError("Say where to save the model, as in -o shop.bandwood.")
    if not output.parent.is_dir():
        raise BandwoodError(f"There is no folder {output.parent} to save in. Create it first.")
    if output.exists() and (output.is_dir() or output.stat().st_size) and not is_model(output):
        raise BandwoodError(f"{output} exists and is not a model. Give another name with -o.")
    return output


def _check_options(job: FitJob, sources: Sources) -> None:
    """Refuse options that do nothing, now that the files have shown what they hold."""
    named = job.columns
    if not sources.events and (column := named.user or named.order or named.value or named.event_kind):
        raise BandwoodError(
            f"{column!r} is named as a column of events, and there are none. "
            "To learn a log's clicks as behaviour too, give it to --events."
        )
    fields = [role.column for table in sources.events for role in table.roles if role.role == "context"]
    fields += sources.log.fields if sources.log else []
    if not (fields or job.log):  # then --kind is for the requests to come
        return
    for name in job.settings.get("kinds", {}):
        if name.casefold() not in map(str.casefold, fields):
            known = f"Its fields are {listed(fields)}" if fields else "It has no context"
            raise BandwoodError(f"--kind names {name!r}, which is no field of the log's context. {known}.")


def _started(job: FitJob) -> tuple[Recommender, Sources]:
    reward_range, columns = job.settings.get("reward_range"), job.columns.of_items()
    if job.catalog is None:
        sources = job.sources(None, reward_range)
        columns = replace(columns, id="id") if sources.log else ItemColumns(id="id")
        recommender = Recommender(sources.items(), columns=columns, **job.settings)
        recommender.notes[_ITEMS_FROM_LOG] = True
        print_catalog(recommender.catalog)
    else:
        recommender = Recommender(job.catalog, columns=columns, **job.settings)
        if not (job.log or job.events) and _is_made_of_events(recommender.catalog):
            raise BandwoodError(
                f"{job.catalog} looks like what people did, not a catalog. Give it to --events."
            )
        print_catalog(recommender.catalog)
        sources = job.sources(recommender.catalog, reward_range)
    if sources.log:
        _take_settings_from(sources.log, recommender, job.settings)
    else:
        roles = [*recommender.catalog.roles, *(role for table in sources.events for role in table.roles)]
        names = list(dict.fromkeys(role.column for role in roles))
        for name in job.columns.of_items().ignore:
            named_column(names, name, "--ignore")
    return recommender, sources


def _is_made_of_events(catalog: Catalog) -> bool:
    """Whether its items came in many rows each, with a time and a user or an order."""
    roles = {usual_role(role.column) for role in catalog.roles if role.reason != "as asked"}
    return (
        catalog.merged_rows > len(catalog) and "time" in roles and bool(roles & {"user", "visitor", "order"})
    )


def _take_settings_from(log: Log, recommender: Recommender, given: dict[str, Any]) -> None:
    """Only for a recommender that has learned nothing yet."""
    if "reward_range" not in given and log.reward_range != recommender.reward_range:
        recommender.engine.use_settings(replace(recommender.settings, reward_range=log.reward_range))
        low, high = log.reward_range
        log.remarks.append(
            f"The log sets the reward range to {low:g} to {high:g}; --reward-range overrides it."
        )
    if "unrewarded" not in given and log.has_ratings:
        recommender.engine.use_settings(replace(recommender.settings, unrewarded="ignore"))
        log.remarks.append(
            "These are ratings, so an item that is shown and not rated will count for nothing."
        )


def _continued(job: FitJob, model: Path) -> tuple[Recommender, Sources]:
    if replace(job.columns.of_items(), ignore=()) != ItemColumns():
        raise BandwoodError(
            "A saved model keeps its catalog's columns. Leave out --id, --category, --embedding and --title."
        )
    recommender = Recommender.load(model, clock=None, **job.settings)
    if job.catalog is not None:
        before = set(recommender.catalog.leaf)
        recommender.sync_items(job.catalog, force=job.force)
        recommender.notes.pop(_ITEMS_FROM_LOG, None)
        after = recommender.catalog.leaf.keys()
        note(f"Items added: {len(after - before):,}. Items removed: {len(before - after):,}.")
        print_catalog(recommender.catalog)
    if not recommender.notes.get(_ITEMS_FROM_LOG):
        return recommender, job.sources(recommender.catalog, recommender.reward_range)
    sources = job.sources(None, recommender.reward_range)
    if sources.log or sources.events:
        recommender.add_items(sources.items())
    return recommender, sources
