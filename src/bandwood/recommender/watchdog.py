"""Keeps the number of open decisions in bounds, and warns a caller who never finishes any."""

import warnings

from bandwood.recommender.engine import Engine

# With this many open and none learned, the caller may be a loop that never calls `finish`.
SUSPICIOUS = 2000


class Watchdog:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._learned_at_start, self._warned = engine, engine.model.events_learned, set[str]()

    def check(self, now: float) -> None:
        """Call this after opening a decision."""
        model, ledger = self._engine.model, self._engine.ledger
        pending = len(ledger.open)
        if pending > model.settings.max_pending:
            ledger.finished_early += self._engine.finish_overdue(now)
            self._warn_once(
                f"more than {model.settings.max_pending:,} decisions are open, so the oldest are finished "
                "before their wait is over; raise max_pending, shorten wait, or call finish sooner"
            )
        elif pending == SUSPICIOUS and model.events_learned == self._learned_at_start:
            self._warn_once(
                f"{pending:,} decisions are open and none has been learned yet; each is learned after "
                f"wait={model.settings.wait:g} seconds, or at once if you call finish(decision.id) or flush()"
            )

    def _warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            warnings.warn(message, stacklevel=4)
