"""The settings of one replica. Those of the model are in the log, and so are the same for all."""

from dataclasses import dataclass

from bandwood.errors import BandwoodError
from bandwood.service.http.access import Keys

REACH = 30 * 86_400.0


@dataclass(frozen=True, kw_only=True)
class ServiceSettings:
    keys: Keys | None = None
    holdout: float = 0.0  # the share of requests that the model does not answer
    retention: float | None = None  # seconds
    snapshot_every: int = 200_000  # records
    serve_only_above: float = 2000.0  # decisions a second, over all replicas
    client_fields: tuple[str, ...] = ()  # columns that the client key may read, beyond the usual ones

    def __post_init__(self) -> None:
        if not 0 <= self.holdout < 1:
            raise BandwoodError(f"The holdout is {self.holdout:g}. Give a share below 1, such as 0.05.")

    @property
    def reach(self) -> float:
        """How many seconds unlearning reaches back."""
        return min(self.retention or REACH, REACH)

    def check_retention(self, wait: float) -> None:
        if self.retention is not None and self.retention <= wait:
            raise BandwoodError(
                f"A retention of {self.retention:g} seconds would delete open decisions. "
                f"Make it longer than the wait of {wait:g} seconds."
            )
