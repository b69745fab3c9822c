"""Say on standard error how a catalog, a log and events were read."""

from collections.abc import Sequence

from bandwood.catalog import Catalog
from bandwood.cli.terminal import note, print_table
from bandwood.logs import Log
from bandwood.observations import EventTable
from bandwood.tables import ColumnRole

_NAMES_SHOWN = 8


def print_catalog(catalog: Catalog) -> None:
    _print_summary(f"Catalog: {len(catalog):,} items", catalog.roles, catalog.remarks)


def print_log(log: Log) -> None:
    _print_summary(f"Log: {log.rows:,} rows", log.roles, log.remarks)


def print_events(table: EventTable, duplicates: int = 0) -> None:
    kinds = table.frame["kind"].value_counts().sort("count", descending=True).head(_NAMES_SHOWN)
    counts = ", ".join(f"{kind} {count:,}" for kind, count in kinds.iter_rows())
    repeats = [f"Repeated events, which count once: {duplicates:,}."] if duplicates else []
    _print_summary(f"Events: {table.rows:,} ({counts})", table.roles, table.remarks + repeats)


def _print_summary(title: str, roles: Sequence[ColumnRole], remarks: list[str]) -> None:
    """One line for the columns that share a role and a reason, with the ignored ones last."""
    groups: dict[tuple[str, str], list[str]] = {}
    for role in sorted(roles, key=lambda role: (role.role == "ignored", role.role == "context")):
        groups.setdefault((role.role, role.reason), []).append(role.column)
    note(title)
    rows = [(role, _joined(columns), reason) for (role, reason), columns in groups.items()]
    print_table(["role", "columns", "note"], rows, stderr=True)
    for remark in [*remarks, ""]:
        note(remark)


def _joined(columns: list[str]) -> str:
    rest = len(columns) - _NAMES_SHOWN
    return ", ".join(columns[:_NAMES_SHOWN]) + (f" and {rest:,} more" if rest > 0 else "")
