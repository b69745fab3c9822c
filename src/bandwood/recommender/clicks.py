"""Each user's latest clicks on our lists, to which later carts, purchases and refunds are credited."""

from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

from msgspec import Struct
from msgspec.structs import replace

from bandwood.behaviour.counting import NEARLY_ALL
from bandwood.recommender.events import Trial

MAX_CLICKS = 500_000
MAX_CLICKS_OF_USER = 500


class Click(Struct, frozen=True, array_like=True, gc=False):
    """The order of the fields is part of the model file."""

    user: str
    item: str
    decision: str
    time: float  # the list's
    placement: str
    trial: Trial | None
    delay: float | None = None  # from the list to the first purchase, unless that was refunded
    revenue: float = 0.0


class Credit(Struct, frozen=True, gc=False):
    """A cart, purchase or refund that a list led to. `time` is the list's. A refund's value is negative."""

    decision: str
    time: float
    placement: str
    trial: Trial | None
    user: str
    item: str
    kind: str
    value: float


@dataclass
class _Flattened:
    by_user: list[dict[str, Click]]

    def __iter__(self) -> Iterator[Click]:
        return chain.from_iterable(map(dict.values, self.by_user))


class Clicks:
    """One click for each user and item. `on_change` is given a click as it was, or None, and as it is."""

    def __init__(self, on_change: Callable[[Click | None, Click], None]) -> None:
        # The longest idle first. A user's dict is replaced and never changed, so `frozen` can share it.
        self._by_user: OrderedDict[str, dict[str, Click]] = OrderedDict()
        self._on_change, self._count = on_change, 0

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Click]:
        return iter(self.frozen())

    def frozen(self) -> Iterable[Click]:
        """Those that are kept now, whatever comes later."""
        # `keep` inserts anew, so the plain dict has the same order, and is read twenty times as fast.
        return _Flattened(list(dict.values(self._by_user)))

    def add(self, click: Click) -> None:
        if self.keep(click):
            self._on_change(None, click)

    def keep(self, click: Click) -> bool:
        """Of two lists that led a user to an item, the later one counts. Says whether that is this one."""
        if earlier := self._by_user.get(click.user, {}).get(click.item):
            if earlier.decision == click.decision or earlier.time > click.time:
                return False
            self._drop(earlier)
        clicks = self._by_user[click.user] = self._by_user.pop(click.user, {}) | {click.item: click}
        self._count += 1
        if len(clicks) > MAX_CLICKS_OF_USER:
            self._drop(next(iter(clicks.values())))
        if self._count > MAX_CLICKS:
            self.forget(next(iter(self._by_user)))
        return True

    def credit(
        self, user: str, item: str, kind: str, time: float, value: float, window: float
    ) -> Credit | None:
        click = self._by_user.get(user, {}).get(item)
        if click is None or not has_followed(time, click.time):
            return None
        if kind == "refund":  # however late it comes
            if click.delay is None:
                return None
            value = -min(value or click.revenue, click.revenue)
            is_partial = -value < NEARLY_ALL * click.revenue
            self._change(click, click.delay if is_partial else None, click.revenue + value)
        elif time - click.time > window:
            return None
        elif kind == "purchase":
            delay = max(time - click.time, 0.0) if click.delay is None else click.delay
            self._change(click, delay, click.revenue + value)
        return Credit(click.decision, click.time, click.placement, click.trial, user, item, kind, value)

    def has_any(self, user: str) -> bool:
        return user in self._by_user

    def merge(self, old: str, new: str) -> None:
        for click in self._by_user.pop(old, {}).values():
            self._count -= 1
            self.keep(replace(click, user=new))

    def forget(self, user: str) -> None:
        self._count -= len(self._by_user.pop(user, ()))

    def expire(self, before: float) -> None:
        for click in [click for click in self if click.time < before]:
            self._drop(click)

    def _change(self, click: Click, delay: float | None, revenue: float) -> None:
        after = replace(click, delay=delay, revenue=revenue)
        self._by_user[click.user] = self._by_user[click.user] | {click.item: after}
        self._on_change(click, after)

    def _drop(self, click: Click) -> None:
        left = self._by_user[click.user] = self._by_user[click.user].copy()
        del left[click.item]
        if not left:
            del self._by_user[click.user]
        self._count -= 1


def has_followed(time: float, earlier: float) -> bool:
    """Many systems give times in whole seconds, which may round an event to just before its cause."""
    return time >= (earlier // 1 if time % 1 == 0 else earlier)
