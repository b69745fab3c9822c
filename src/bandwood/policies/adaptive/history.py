"""The latest events that were learned, which refits work from."""

from dataclasses import dataclass, field

import numpy as np

from bandwood.arrays import Doubles, Floats, Records
from bandwood.policies.adaptive.model.sample import widened

WINDOW = 65_536

EVENT = np.dtype(
    [
        ("number", "i8"),  # among all events, learned or not
        ("payoff", "f8"),
        ("item", "i4"),
        ("slot", "i4"),
        ("offset", "f4"),  # a known term of its log-odds
        ("weight", "f4"),  # these two are filled in when it is first learned; 0 if it was held back
        ("attention", "f4"),  # the factor by which its slot and offset change its expected payoff
    ]
)


@dataclass
class History:
    """Pairs of contexts and events, oldest first. The arrays are never changed, so copies may share them."""

    parts: list[tuple[Floats, Records]] = field(
        default_factory=lambda: [(np.zeros((0, 0), np.float32), np.zeros(0, EVENT))]
    )
    joined: int = 1  # the parts after this many came since `tidy`

    def events(self) -> tuple[Floats, Records]:
        contexts, events = _joined(self.parts)
        return contexts[-WINDOW:], events[-WINDOW:]

    def payoffs(self) -> Doubles:
        return np.concatenate([events["payoff"][events["weight"] > 0] for _, events in self.parts])[-WINDOW:]

    def contexts_since(self, number: int) -> Floats:
        """These must be in the last two parts."""
        contexts, events = _joined(self.parts[-2:])
        return np.asarray(contexts[events["number"] >= number])

    def tidy(self) -> None:
        """Join the new parts into one, and drop those that are beyond the window."""
        self.parts[self.joined :] = [_joined(self.parts[self.joined :])]
        self.parts[:-1] = [part for part in self.parts[:-1] if len(part[1])]
        while sum(len(events) for _, events in self.parts[1:]) >= WINDOW:
            del self.parts[0]
        self.joined = len(self.parts)


def _joined(parts: list[tuple[Floats, Records]]) -> tuple[Floats, Records]:
    """A copy, less the events that were held back."""
    width = max(contexts.shape[1] for contexts, _ in parts)
    # NumPy would compare the fields of every part, which takes far longer than the copying.
    events = np.frombuffer(b"".join(events.tobytes() for _, events in parts), EVENT)
    learned = events["weight"] > 0
    contexts = np.concatenate([widened(contexts, width) for contexts, _ in parts])
    return contexts.compress(learned, axis=0), events.compress(learned)
