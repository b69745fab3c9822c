"""Which few items are worth scoring for a request."""
