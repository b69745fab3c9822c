"""The page at `/`. It is the same for everyone, and its scripts fetch the figures from `routes`."""
