"""A replica's state, and how it follows from the log and the snapshots."""

from bandwood.service.state.follower import Follower
from bandwood.service.state.replica import Replica

__all__ = ["Follower", "Replica"]
