"""From a request to a record in the log."""
