"""A replica's state, and how it follows from the log and the snapshots."""
