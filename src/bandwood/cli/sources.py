"""Open the files of `bandwood fit`, each as what it holds: a log of showings, events, or both."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from bandwood.catalog import Catalog
from bandwood.cli.columns import FitOptions
from bandwood.errors import BandwoodError
from bandwood.logs import Log, NoRewards, open_log
from bandwood.observations import EventColumns, EventTable, read_event_table
from bandwood.observations.columns import usual_role
from bandwood.observations.lines import NO_RESPONSE
from bandwood.observations.summary import LIKE_REWARD, NO_USERS

AS_EVENTS = "The log has no rows of items that were passed over, so it is learned as behaviour."
AS_BOTH = "High ratings are also learned as behaviour, which gives each user lists of their own."


class Sources:
    def __init__(
        self,
        log: Path | None,
        events: list[Path],
        columns: FitOptions,
        catalog: Catalog | None,
        reward_range: tuple[float, float] | None,
    ) -> None:
        self._columns, self._catalog, self._reward_range = columns, catalog, reward_range
        self._event_columns = columns.of_events(has_catalog=catalog is not None)
        self.log, table = (None, None) if log is None else self._open_log(log)
        self.events = [table] if table else []
        for path in events:
            self._add_events(path)
        self.events.sort(key=lambda table: table.frame["time"].last() or 0)

    def items(self) -> pl.DataFrame:
        """A catalog of the items that the files name. Those of the log are as it describes them."""
        logged = self.log.catalog() if self.log else pl.DataFrame(schema={"id": pl.String})
        others = (
            table.items().join(logged, on="id", how="anti", maintain_order="left") for table in self.events
        )
        items = pl.concat([logged, *filter(len, others)], how="diagonal_relaxed")
        return items.group_by("id", maintain_order=True).agg(pl.all().first(ignore_nulls=True))

    def _add_events(self, path: Path) -> None:
        table = self._read_events(path, self._event_columns)
        has_clicks = any(role.role == "clicked" for role in table.roles)
        may_be_log = NO_RESPONSE in table.left_out or (has_clicks and NO_USERS in table.remarks)
        if may_be_log and self.log is None and path.is_file():
            self.log, _ = self._open_log(path)
            if self.log and self.log.has_totals:  # a row of totals is nothing that one person did
                return
        self.events.append(table)

    def _open_log(self, path: Path) -> tuple[Log | None, EventTable | None]:
        can_read_again = path.is_file()  # unlike a pipe
        try:
            log = open_log(
                path,
                columns=self._columns.of_log(has_catalog=self._catalog is not None),
                catalog=self._catalog,
                reward_range=self._reward_range,
                skip_bad_rows=self._columns.skip_bad_rows,
            )
        except NoRewards:
            if not can_read_again:
                raise
            return None, self._unrewarded_events(path)
        if not can_read_again:
            return log, None
        (lowest, highest), columns = log.observed_rewards, {role.role: role.column for role in log.roles}
        roles = {role.column: usual_role(role.column) for role in log.roles}
        named = replace(self._event_columns, item=columns["item"])
        if log.has_ratings and (named.user or {"user", "visitor"} & {*roles.values()}):
            ignored = [*named.ignore, *(name for name in roles if roles[name] not in ("user", "visitor"))]
            named = replace(named, rating=columns["reward"], time=columns.get("time"), ignore=ignored)
            return log, self._read_events(path, named, AS_BOTH)
        is_orders = "order" in roles.values() and not self._columns.reward
        if not log.has_ratings and lowest > 0 and (lowest == highest or is_orders):
            return None, self._read_events(path, named, AS_EVENTS)
        return log, None

    def _unrewarded_events(self, path: Path) -> EventTable:
        """A file that was given as a log, and has no rewards."""
        table = self._read_events(path, self._event_columns, AS_EVENTS)
        for role in table.roles:
            if role.reason == LIKE_REWARD and not self._event_columns.ignores(role.column):
                raise BandwoodError(
                    f"{path} has no column with a usual name for rewards. If {role.column!r} is one, say so "
                    "with --reward. If each row is something that a person did, give the file to --events."
                ) from None
        if "responded" in table.frame:  # its impressions do say what was passed over
            table.remarks.remove(AS_EVENTS)
        return table

    def _read_events(self, path: Path, columns: EventColumns, *remarks: str) -> EventTable:
        skip = self._columns.skip_bad_rows
        table = read_event_table(path, columns=columns, catalog=self._catalog, skip_bad_rows=skip)
        table.remarks[:0] = remarks
        table.check_items(self._catalog)
        return table
