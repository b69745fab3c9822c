"""The work of `bandwood fit`. Nothing is written until everything has been read and learned."""

import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from bandwood.catalog import ItemColumns
from bandwood.cli.summary import print_catalog, print_log
from bandwood.cli.terminal import note, printable, progress_bar
from bandwood.errors import BandwoodError
from bandwood.logs import Log, LogColumns, fitted_share, open_log, warm_start
from bandwood.recommender import Recommender
from bandwood.storage.model_file import is_model
from bandwood.tables import find_column

_ITEMS_FROM_LOG = "items_from_log"


@dataclass(frozen=True, kw_only=True)
class Job:
    catalog: Path | None
    log: Path | None
    model: Path | None
    output: Path | None
    item_columns: ItemColumns
    log_columns: LogColumns
    skip_bad_rows: bool
    # Options of `Recommender`; only those that the user gave.
    settings: dict[str, Any]


@dataclass(frozen=True)
class Fitted:
    recommender: Recommender
    log: Log | None
    learned: int
    output: Path


def run(job: Job) -> Fitted:
    if job.model is None and job.catalog is not None and is_model(job.catalog):
        job = replace(job, model=job.catalog, catalog=None)
    if job.catalog is None and job.log is None:
        raise BandwoodError("There is nothing to fit. Give a catalog, a log with --log, or both.")
    output = _checked_output(job.output or job.model)
    recommender, log = _continued(job, job.model) if job.model else _started(job)
    learned = 0
    if log is not None:
        with progress_bar("Learning", log.rows) as advance:
            learned = warm_start(recommender, log, progress=advance)
    recommender.save(output)
    return Fitted(recommender, log, learned, output)


def report(fitted: Fitted, *, as_json: bool) -> None:
    recommender, log = fitted.recommender, fitted.log
    if not as_json:
        totals = f"{len(recommender.catalog):,} items, {recommender.events_learned:,} events learned"
        print(f"Saved {printable(fitted.output)}: {totals}, policy {recommender.policy.name}.")
        return
    summary = {
        "model": str(fitted.output),
        "policy": recommender.policy.name,
        "items": len(recommender.catalog),
        "merged_rows": recommender.catalog.merged_rows,
        "learned": fitted.learned,
        "events_learned": recommender.events_learned,
        "bad_rows": log.bad_rows if log else 0,
        "unknown_rows": log.unknown_rows if log else 0,
        "reward_range": recommender.reward_range,
        "catalog_columns": list(map(asdict, recommender.catalog.roles)),
        "log_columns": list(map(asdict, log.roles if log else [])),
    }
    print(json.dumps(summary))


def _checked_output(output: Path | None) -> Path:
    if output is None:
        raise BandwoodError("Say where to save the model, as in -o shop.bandwood.")
    if not output.parent.is_dir():
        raise BandwoodError(f"There is no folder {output.parent} to save in. Create it first.")
    if output.exists() and (output.is_dir() or output.stat().st_size) and not is_model(output):
        raise BandwoodError(f"{output} exists and is not a model. Give another name with -o.")
    return output


def _started(job: Job) -> tuple[Recommender, Log | None]:
    log = None
    if job.catalog is None:
        columns = job.item_columns
        features = [*columns.levels, *filter(None, [columns.title, columns.embedding])]
        log_columns = replace(
            job.log_columns, item=job.log_columns.item or columns.id, item_features=features
        )
        log = _opened(replace(job, log_columns=log_columns), None, job.settings.get("reward_range"))
        recommender = Recommender(log.catalog(), columns=replace(columns, id="id"), **job.settings)
        recommender.notes[_ITEMS_FROM_LOG] = True
    else:
        recommender = Recommender(job.catalog, columns=job.item_columns, **job.settings)
    print_catalog(recommender.catalog)
    if job.log is None:
        names = [role.column for role in recommender.catalog.roles]
        for name in job.item_columns.ignore:
            find_column(names, (), given=name, role="one to ignore", option="--ignore")
        return recommender, None
    log = log or _opened(job, recommender, job.settings.get("reward_range"))
    _take_settings_from(log, recommender, job.settings)
    print_log(log)
    return recommender, log


def _take_settings_from(log: Log, recommender: Recommender, given: dict[str, Any]) -> None:
    """Only for a recommender that has learned nothing yet."""
    if "reward_range" not in given and log.reward_range != recommender.reward_range:
        recommender.engine.use_settings(replace(recommender.settings, reward_range=log.reward_range))
        log.remarks.append(
            "The log sets the reward range to {:g} to {:g}; --reward-range overrides it.".format(
                *log.reward_range
            )
        )
    if "unrewarded" not in given and log.has_ratings:
        recommender.engine.use_settings(replace(recommender.settings, unrewarded="ignore"))
        log.remarks.append(
            "These are ratings, so an item that is shown and not rated will count for nothing."
        )


def _continued(job: Job, model: Path) -> tuple[Recommender, Log | None]:
    if replace(job.item_columns, ignore=()) != ItemColumns():
        raise BandwoodError(
            "A saved model keeps its catalog's columns. Leave out --id, --category, --embedding and --title."
        )
    recommender = Recommender.load(model, clock=None, **job.settings)
    if job.catalog is not None:
        before = set(recommender.catalog.leaf)
        recommender.sync_items(job.catalog)
        recommender.notes.pop(_ITEMS_FROM_LOG, None)
        after = recommender.catalog.leaf.keys()
        note(f"Items added: {len(after - before):,}. Items removed: {len(before - after):,}.")
        print_catalog(recommender.catalog)
    if job.log is None:
        return recommender, None
    if recommender.notes.get(_ITEMS_FROM_LOG):
        log = _opened(job, None, recommender.reward_range)
        recommender.add_items(log.catalog())
    else:
        log = _opened(job, recommender, recommender.reward_range)
    if (share := fitted_share(recommender.notes, log)) > 0.1:
        log.remarks.append(f"About {share:.0%} of these rows were learned before, and now count twice.")
    print_log(log)
    return recommender, log


def _opened(job: Job, recommender: Recommender | None, reward_range: tuple[float, float] | None) -> Log:
    with progress_bar("Checking the log", None):
        return open_log(
            job.log,
            columns=job.log_columns,
            catalog=None if recommender is None else recommender.catalog,
            reward_range=reward_range,
            skip_bad_rows=job.skip_bad_rows,
        )
