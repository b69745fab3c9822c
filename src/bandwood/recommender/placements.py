"""What has been learned of each placement, by its name."""

from bandwood.policies.adaptive.model.placements import Placed, Placement

MAX_PLACEMENTS = 1000
NEW_PLACEMENT = Placement()


class Placements(dict[str, Placement]):
    """Past the limit, the one that has gone longest without feedback starts again."""

    def __missing__(self, _: str) -> Placement:
        return NEW_PLACEMENT

    def renew(self, names: list[str], table: Placed) -> None:
        """Keep those that have learned. Their rows in the table are in the order of the names."""
        for row in table.learned.argsort().tolist():
            if table.learned[row]:
                self.pop(names[row], None)
                self[names[row]] = Placement(table.weights[row].copy(), table.precision[row].copy())
        if len(self) > MAX_PLACEMENTS:
            del self[next(iter(self))]
