"""Say on standard error how a catalog, a log and events were read."""

from collections.abc import Sequence

from bandwood.catalog import Catalog
from bandwood.cli.terminal import note, print_table
from bandwood.logs import Log
from bandwood.observations import EventTable
from bandwood.tables import ColumnRole

_NAMES_SHOWN = 8


def print_catalog(catalog: Catalog) -> None:
    print_roles(f"Catalog: {len(catalog):,} items", catalog.roles)
    for remark in catalog.remarks:
        note(remark)
    note("")


def print_log(log: Log) -> None:
    print_roles(f"Log: {log.rows:,} rows", log.roles)
    for remark in log.remarks:
        note(remark)
    note("")


def print_events(table: EventTable, duplicates: int = 0) -> None:
    kinds = table.frame["kind"].value_counts().sort("count", descending=True).head(_NAMES_SHOWN)
    counts = ", ".join(f"{kind} {count:,}" for kind, count in kinds.iter_rows())
    print_roles(f"Events: {table.rows:,} ({counts})", table.roles)
    for remark in table.remarks:
        note(remark)
    if duplicates:
        note(f"Repeated events, which count once: {duplicates:,}.")
    note("")


def print_roles(title: str, roles: Sequence[ColumnRole]) -> None:
    """One line for the columns that share a role and a reason, with the ignored ones last."""
    groups: dict[tuple[str, str], list[str]] = {}
    for role in sorted(roles, key=lambda role: (role.role == "ignored", role.role == "context")):
        groups.setdefault((role.role, role.reason), []).append(role.column)
    note(title)
    rows = [(role, _joined(columns), reason) for (role, reason), columns in groups.items()]
    print_table(["role", "columns", "note"], rows, stderr=True)


def _joined(columns: list[str]) -> str:
    rest = len(columns) - _NAMES_SHOWN
    return ", ".join(columns[:_NAMES_SHOWN]) + (f" and {rest:,} more" if rest > 0 else "")
