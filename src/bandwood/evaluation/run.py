"""Would this policy have beaten the system that made the log?"""

import os
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from bandwood.catalog import ItemColumns
from bandwood.errors import BandwoodError
from bandwood.evaluation.candidates import Candidate, Model, as_several, frozen, name_apart, untaught
from bandwood.evaluation.findings import findings
from bandwood.evaluation.inputs import overlooked_columns
from bandwood.evaluation.record import Record
from bandwood.evaluation.results import Evaluation
from bandwood.evaluation.walk import walk
from bandwood.logs import Log, LogColumns, open_log
from bandwood.logs.exports import events_beside
from bandwood.observations import EventTable, read_event_table
from bandwood.policies import DEFAULT_POLICY, Policy, as_policy
from bandwood.tables import Source


class EvaluationInputs(NamedTuple):
    log: Log
    candidates: list[Candidate]
    history: EventTable | None
    source: str | None  # the log's file name


def evaluate(
    log: Source | Log,
    *,
    catalog: Any = None,
    events: Source = None,
    policy: str | Policy | Sequence[str | Policy] | None = None,
    model: Model | Sequence[Model] | None = None,
    columns: LogColumns | None = None,
    item_columns: ItemColumns | None = None,
    skip_bad_rows: bool = False,
    seed: int = 0,
) -> Evaluation:
    """Estimate from a log how policies or models would have done, and compare each with the logged system.

    log: a file's path, a frame or a list of dicts, with one row for each item that was shown.
    catalog: the items to choose from. If None, a model's own items, and for a policy those in the log.
    events: what people did, to replay along the log. By default, those that an export wrote beside it.
    policy: one or several, each of which learns along the log. The default policy if there is no `model`.
    model: one or several saved files or recommenders. They are scored as they are, and do not change.
    """
    prepared = prepare(
        log,
        catalog=catalog,
        events=events,
        policies=as_several(policy),
        models=as_several(model),
        columns=columns,
        item_columns=item_columns,
        skip_bad_rows=skip_bad_rows,
        seed=seed,
    )
    return compare(prepared, seed=seed)


def prepare(
    log: Source | Log,
    *,
    catalog: Any,
    events: Source,
    policies: Sequence[str | Policy],
    models: Sequence[Model],
    columns: LogColumns | None,
    item_columns: ItemColumns | None,
    skip_bad_rows: bool,
    seed: int,
) -> EvaluationInputs:
    """Read and check everything before the long part begins."""
    if not isinstance(seed, int) or seed < 0:
        raise BandwoodError(f"seed is {seed!r}; give a whole number from 0 up.")
    chosen = [as_policy(policy) for policy in policies or ([] if models else [DEFAULT_POLICY])]
    candidates = [frozen(model, catalog) for model in models]
    if catalog is not None:
        candidates += [untaught(policy, catalog, item_columns, seed) for policy in chosen]
    path = Path(log) if isinstance(log, str | os.PathLike) else None
    if not isinstance(log, Log):
        log = _opened(log, columns or LogColumns(), candidates, skip_bad_rows)
    if catalog is None:
        candidates += [untaught(policy, log.catalog(), None, seed) for policy in chosen]
    for candidate in candidates:
        log.check_items(candidate.recommender.catalog)
    name_apart(candidates)
    history = _history(events if events is not None else events_beside(path), log, candidates, skip_bad_rows)
    return EvaluationInputs(log, candidates, history, path.name if path else None)


def compare(
    prepared: EvaluationInputs, *, seed: int, progress: Callable[[int], None] = lambda _: None
) -> Evaluation:
    """`progress` is told how many more rows are done, stretch by stretch."""
    log, candidates, history, source = prepared
    records = [Record(candidate, log.rows, seed, history) for candidate in candidates]
    warnings = [*log.remarks, *(history.remarks if history else [])]
    return findings(log, walk(log, records, progress), records, source=source, warnings=warnings)


def _history(
    events: Source, log: Log, candidates: Sequence[Candidate], skip_bad_rows: bool
) -> EventTable | None:
    if events is None:
        return None
    catalog = candidates[0].recommender.catalog
    table = read_event_table(events, time.time(), catalog=catalog, skip_bad_rows=skip_bad_rows)
    table.check_items(catalog)
    if not (table.has_times and log.has_times):
        raise BandwoodError(
            "Events can be replayed along a log only if both have times. Add a column of them."
        )
    return table


def _opened(source: Source, columns: LogColumns, candidates: Sequence[Candidate], skip_bad_rows: bool) -> Log:
    catalog = candidates[0].recommender.catalog if candidates else None
    log = open_log(source, columns=columns, catalog=catalog, skip_bad_rows=skip_bad_rows)
    overlooked = overlooked_columns(log, [candidate.recommender.encoder for candidate in candidates])
    if not overlooked or columns.context is not None:
        return log
    chosen = [role.column for role in log.roles if role.role == "context"]
    columns = replace(columns, context=[*chosen, *overlooked])
    return open_log(source, columns=columns, catalog=catalog, skip_bad_rows=skip_bad_rows)
