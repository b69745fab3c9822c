"""What people did: views, carts and orders, read from dicts, frames and files."""

from bandwood.observations.batch import Observations
from bandwood.observations.columns import EventColumns
from bandwood.observations.kinds import usual_kind
from bandwood.observations.reader import read_event_table
from bandwood.observations.records import parse_events
from bandwood.observations.sources import read_observations
from bandwood.observations.table import EventTable

__all__ = [
    "EventColumns",
    "EventTable",
    "Observations",
    "parse_events",
    "read_event_table",
    "read_observations",
    "usual_kind",
]
