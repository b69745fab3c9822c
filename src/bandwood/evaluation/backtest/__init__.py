"""How well bandwood would have foreseen the last part of a shop's own events."""
