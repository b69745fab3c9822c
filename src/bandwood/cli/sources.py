"""Open the files of `bandwood fit`, each as what it holds: a log of showings, events, or both."""

import time
from dataclasses import dataclass, field, replace
from pathlib import Path

from bandwood.catalog import Catalog
from bandwood.cli.terminal import progress_bar
from bandwood.errors import BandwoodError
from bandwood.logs import Log, LogColumns, NoRewards, open_log
from bandwood.observations import EventColumns, EventTable, read_event_table
from bandwood.observations.columns import usual_role
from bandwood.observations.lines import NO_RESPONSE
from bandwood.observations.summary import LIKE_REWARD, NO_USERS

AS_EVENTS = "The log has no rows of items that were passed over, so it is learned as behaviour."
AS_BOTH = "High ratings are also learned as behaviour, which gives each user lists of their own."


@dataclass(frozen=True, kw_only=True)
class Files:
    log: Path | None
    events: list[Path]
    log_columns: LogColumns
    event_columns: EventColumns
    skip_bad_rows: bool


@dataclass
class Sources:
    log: Log | None = None
    events: list[EventTable] = field(default_factory=list)


def open_sources(files: Files, catalog: Catalog | None, reward_range: tuple[float, float] | None) -> Sources:
    with progress_bar("Checking the files", None):
        sources = Sources() if files.log is None else _open_log(files, files.log, catalog, reward_range)
        for path in files.events:
            table, log = _read_events(files, path, catalog), None
            has_clicks = any(role.role == "clicked" for role in table.roles)
            may_be_log = NO_RESPONSE in table.left_out or (has_clicks and NO_USERS in table.remarks)
            if may_be_log and sources.log is None and path.is_file():
                log = sources.log = _open_log(files, path, catalog, reward_range).log
            if not (log and log.has_totals):  # a row of totals is nothing that one person did
                sources.events.append(table)
    sources.events.sort(key=lambda table: table.frame["time"].last() or 0)
    return sources


def _open_log(
    files: Files, path: Path, catalog: Catalog | None, reward_range: tuple[float, float] | None
) -> Sources:
    can_read_again = path.is_file()  # unlike a pipe
    try:
        log = open_log(
            path,
            columns=files.log_columns,
            catalog=catalog,
            reward_range=reward_range,
            skip_bad_rows=files.skip_bad_rows,
        )
    except NoRewards:
        if not can_read_again:
            raise
        table = _read_events(files, path, catalog, AS_EVENTS)
        for role in table.roles:
            if role.reason == LIKE_REWARD and role.column not in files.event_columns.ignore:
                raise BandwoodError(
                    f"{path} has no column with a usual name for rewards. If {role.column!r} is one, say so "
                    "with --reward. If each row is something that a person did, give the file to --events."
                ) from None
        if "responded" in table.frame:  # its impressions do say what was passed over
            table.remarks.remove(AS_EVENTS)
        return Sources(None, [table])
    if not can_read_again:
        return Sources(log)
    (lowest, highest), columns = log.observed_rewards, {role.role: role.column for role in log.roles}
    roles = {role.column: usual_role(role.column) for role in log.roles}
    named = replace(files.event_columns, item=columns["item"])
    if log.has_ratings:
        if not (named.user or {"user", "visitor"} & {*roles.values()}):
            return Sources(log)
        others = [name for name, role in roles.items() if role not in ("user", "visitor")]
        named = replace(
            named, rating=columns["reward"], time=columns.get("time"), ignore=[*named.ignore, *others]
        )
        return Sources(log, [_read_events(replace(files, event_columns=named), path, catalog, AS_BOTH)])
    if lowest > 0 and (lowest == highest or ("order" in roles.values() and not files.log_columns.reward)):
        return Sources(None, [_read_events(replace(files, event_columns=named), path, catalog, AS_EVENTS)])
    return Sources(log)


def _read_events(files: Files, path: Path, catalog: Catalog | None, *remarks: str) -> EventTable:
    table = read_event_table(
        path, time.time(), columns=files.event_columns, catalog=catalog, skip_bad_rows=files.skip_bad_rows
    )
    table.remarks[:0] = remarks
    table.check_items(catalog)
    return table
