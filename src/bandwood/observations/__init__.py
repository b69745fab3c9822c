"""What people did: views, carts and orders, read from dicts, frames and files."""

from bandwood.observations.batch import Observations
from bandwood.observations.kinds import usual_kind
from bandwood.observations.records import parse_events

__all__ = ["Observations", "parse_events", "usual_kind"]
