"""Would this policy have beaten the system that made the log?"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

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
from bandwood.recommender.inputs import whole_number
from bandwood.tables import Source
from bandwood.tables.reader import path_of


def evaluate(log: Source | Log, **options: Any) -> Evaluation:
    """Estimate from a log how policies or models would have done, and compare each with the logged system.

    log: a file's path, a frame or a list of dicts, with one row for each item that was shown.
    catalog: the items to choose from. If None, a model's own items, and for a policy those in the log.
    events: what people did, to replay along the log. By default, those that an export wrote beside it.
    policy: one or several, each of which learns along the log. The default policy if there is no `model`.
    model: one or several saved files or recommenders. They are scored as they are, and do not change.
    columns, item_columns: a `LogColumns` for the log, and an `ItemColumns` for the catalog.
    skip_bad_rows: count the rows that cannot be read, and go on.
    seed: seeds the tree, the policies and the draws.
    """
    return Evaluator(log, **options).run()


class Evaluator:
    """Reads and checks everything first. `run` is the long part."""

    def __init__(
        self,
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
    ) -> None:
        self._seed, self._path = whole_number("seed", seed, 0), path_of(log)
        models = as_several(model)
        policies = [as_policy(each) for each in as_several(policy) or ([] if models else [DEFAULT_POLICY])]
        candidates = self._candidates = [frozen(each, catalog) for each in models]
        if catalog is not None:
            candidates += [untaught(each, catalog, item_columns, seed) for each in policies]
        self.log = (
            log if isinstance(log, Log) else _opened(log, columns or LogColumns(), candidates, skip_bad_rows)
        )
        if catalog is None:
            named = replace(item_columns or ItemColumns(), id="id")
            candidates += [untaught(each, self.log.catalog(), named, seed) for each in policies]
        for candidate in candidates:
            self.log.check_items(candidate.recommender.catalog)
        name_apart(candidates)
        events = events_beside(self._path) if events is None else events
        self.history = None if events is None else self._read_events(events, skip_bad_rows)

    def run(self, progress: Callable[[int], None] = lambda _: None) -> Evaluation:
        """`progress` is told how many more rows are done, stretch by stretch."""
        log, history = self.log, self.history
        records = [Record(candidate, log.rows, self._seed, history) for candidate in self._candidates]
        warnings = [*log.remarks, *(history.remarks if history else [])]
        source = self._path.name if self._path else None
        return findings(log, walk(log, records, progress), records, source=source, warnings=warnings)

    def _read_events(self, events: Source, skip_bad_rows: bool) -> EventTable:
        catalog = self._candidates[0].recommender.catalog
        table = read_event_table(events, catalog=catalog, skip_bad_rows=skip_bad_rows)
        table.check_items(catalog)
        if not (table.has_times and self.log.has_times):
            raise BandwoodError("Events can be replayed along a log only if both have times. Add them.")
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
