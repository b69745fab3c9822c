"""`bandwood export` writes a service's events beside its log."""

from pathlib import Path

from bandwood.tables import read_batches


def events_path(log: Path) -> Path:
    """log.events.csv for log.csv."""
    return log.with_suffix(f".events{log.suffix}")


def events_beside(log: Path | None) -> Path | None:
    """The events that were exported with this log, if there are any."""
    events = events_path(log) if log and log.is_file() else None
    return events if events and events.is_file() and any(map(len, read_batches(events))) else None
