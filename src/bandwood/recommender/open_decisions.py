"""The decisions that wait for their rewards, oldest first, in bounded memory.

At thousands of requests a second, a wait of ten minutes holds millions. The oldest go to a temporary file.
"""

from collections import OrderedDict
from collections.abc import Iterator

import msgspec
from msgspec import Struct

from bandwood.recommender.events import Terms, Trial
from bandwood.recommender.spill import Spill
from bandwood.storage.pages import Pages

MEMORY = 2**26  # bytes


class OpenDecision(Struct, frozen=True, array_like=True, gc=False):
    """Frozen, so that a copy of the state can share it. The order of the fields is part of the model file."""

    id: str
    time: float
    waiting_since: float  # on the ledger's clock, which stands still while no feedback can be taken
    context: bytes  # flattened, as MessagePack
    items: tuple[str, ...]
    rewards: tuple[float | None, ...]
    user: str | None
    placement: str
    trial: Trial | None
    terms: Terms | None

    def earned(self) -> dict[str, float]:
        """The items that have a reward."""
        pairs = zip(self.items, self.rewards, strict=True)
        return {item: reward for item, reward in pairs if reward is not None}


_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(OpenDecision).decode


class OpenDecisions:
    def __init__(self) -> None:
        self._newest: OrderedDict[str, OpenDecision] = OrderedDict()
        self._by_user: dict[str, dict[str, None]] = {}  # the ids of each user's decisions in memory
        self._bytes = 0
        self._spill: Spill | None = None  # never an empty one

    def __len__(self) -> int:
        return len(self._newest) + (self._spill.size if self._spill else 0)

    def __iter__(self) -> Iterator[OpenDecision]:
        yield from map(_decode, self._spill or ())
        yield from self._newest.values()

    def pages(self) -> Pages:
        """Those that are open now. It is quick however many there are."""
        newest = list(dict.values(self._newest))  # in the same order, and far quicker
        return Pages(self._spill.view() if self._spill else (), newest)

    def oldest(self) -> OpenDecision | None:
        return next(iter(self if self._spill else self._newest.values()), None)

    def get(self, decision: str) -> OpenDecision | None:
        found = self._newest.get(decision)
        if found is None and self._spill and (body := self._spill.get(decision)):
            return _decode(body)
        return found

    def has_any(self, user: str) -> bool:
        return user in self._by_user or bool(self._spill and self._spill.of_user(user))

    def of_user(self, user: str) -> list[OpenDecision]:
        found = list(map(_decode, self._spill.of_user(user) if self._spill else ()))
        found += [self._newest[decision] for decision in self._by_user.get(user, ())]
        return sorted(found, key=lambda decision: decision.time)

    def add(self, decision: OpenDecision) -> None:
        self._newest[decision.id] = decision
        self._index(decision)
        if self._bytes > MEMORY:
            self._spill_oldest()

    def replace(self, decision: OpenDecision) -> None:
        """Keeps its place in the queue."""
        if old := self._newest.get(decision.id):
            self._newest[decision.id] = decision
            if old.user != decision.user:
                self._unindex(old)
                self._index(decision)
        elif self._spill:
            self._spill.replace(decision.id, decision.user, _encode(decision))

    def remove(self, decision: str) -> None:
        if found := self._newest.pop(decision, None):
            self._unindex(found)
        elif self._spill:
            self._spill.remove(decision)
            self._spill = self._spill if self._spill.size else None

    def _index(self, decision: OpenDecision) -> None:
        self._bytes += _size(decision)
        if decision.user is not None:
            self._by_user.setdefault(decision.user, {})[decision.id] = None

    def _unindex(self, decision: OpenDecision) -> None:
        self._bytes -= _size(decision)
        if decision.user is not None:
            del self._by_user[decision.user][decision.id]
            if not self._by_user[decision.user]:
                del self._by_user[decision.user]

    def _spill_oldest(self) -> None:
        self._spill = self._spill or Spill()
        while self._bytes > MEMORY:
            _, oldest = self._newest.popitem(last=False)
            self._spill.add(oldest.id, oldest.user, _encode(oldest))
            self._unindex(oldest)


def _size(decision: OpenDecision) -> int:
    """Roughly, with its place in the tables."""
    return 500 + len(decision.context) + 80 * len(decision.items)
