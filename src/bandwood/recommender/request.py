"""A request for a list, checked once. This value is what is chosen for, logged and exported."""

from collections.abc import Mapping
from typing import Any, TypedDict

from msgspec import Struct

from bandwood.catalog.filters import Filter
from bandwood.catalog.where import parse_where
from bandwood.errors import BandwoodError, brief
from bandwood.observations import usual_kind
from bandwood.recommender.inputs import as_float, as_id, as_ids, as_list, as_name, whole_number

DEFAULT_PLACEMENT = "default"
NO_FILTER = Filter()
MAX_SLOTS = 25_000
MAX_GIVEN = 1_000
MAX_PINS = 100
MAX_BOOSTS = 20
MAX_BOOST = 1e6
MAX_PLACEMENT_CHARACTERS = 100


class Boost(Struct, frozen=True, gc=False):
    """Items that match `where` are worth `by` times as much."""

    where: dict[str, Any]
    by: float


class Request(Struct, frozen=True, omit_defaults=True, gc=False):
    context: Any = None
    k: int = 1
    user: str | None = None
    given: tuple[str, ...] = ()
    placement: str = DEFAULT_PLACEMENT
    filter: Filter = NO_FILTER
    pin: dict[str, int] | None = None
    boost: tuple[Boost, ...] = ()
    fallback: tuple[str, ...] | None = None  # what the holdout gets, in place of random items


class Options(TypedDict, total=False):
    """What a caller may add to a context. The manual's page on the Python API explains each."""

    user: Any
    given: Any
    placement: str | None
    exclude: Any
    among: Any
    keep_unknown: bool
    category: Any
    where: Mapping[str, Any] | None
    exclude_seen: Any
    pin: Mapping[Any, int] | None
    boost: Any
    fallback: Any


def parse_request(
    context: Any = None,
    k: int = 1,
    *,
    user: Any = None,
    given: Any = None,
    placement: str | None = None,
    pin: Any = None,
    boost: Any = None,
    fallback: Any = None,
    **filters: Any,
) -> Request:
    """Check all that does not depend on the model. The encoder checks the context."""
    k = whole_number("k", k, 1)
    return Request(
        context,
        k,
        as_user(user),
        () if given is None else _limited("given", tuple(as_ids(given)), MAX_GIVEN),
        DEFAULT_PLACEMENT if placement is None else as_name("placement", placement, MAX_PLACEMENT_CHARACTERS),
        _filter(**filters) if filters else NO_FILTER,
        None if pin is None else _pins(pin, k),
        () if boost is None else _boosts(boost),
        None if fallback is None else tuple(as_ids(fallback)),
    )


def as_user(user: Any) -> str | None:
    return None if user is None or (isinstance(user, str) and not user) else as_name("user", user)


def _filter(
    exclude: Any = None,
    among: Any = None,
    category: Any = None,
    where: Any = None,
    exclude_seen: Any = None,
    keep_unknown: Any = None,
    **unknown: Any,
) -> Filter:
    for name in unknown:
        raise BandwoodError(f"{name} is not part of a request; use {', '.join(Options.__annotations__)}")
    if not isinstance(where, Mapping | None):
        raise BandwoodError(f'where is {brief(where)}; give a dict, as in {{"price": {{"$lt": 50}}}}')
    if keep_unknown not in (None, False, True) or (keep_unknown and among is None):
        raise BandwoodError("keep_unknown is True or False, and goes with among")
    return Filter(
        exclude=() if exclude is None else tuple(as_ids(exclude)),
        among=None if among is None else tuple(as_ids(among)),
        category=None if category is None else tuple(map(str, as_list(category))),
        where=parse_where(where) if where else None,
        exclude_seen=_kinds(exclude_seen),
        keep_unknown=bool(keep_unknown),
    )


def _kinds(given: Any) -> tuple[str, ...] | bool:
    if given is None or isinstance(given, bool):
        return bool(given)
    if not all(isinstance(kind, str) and kind for kind in as_list(given)):
        raise BandwoodError(f'exclude_seen is {brief(given)}; give True, or kinds such as "purchase"')
    return tuple(map(usual_kind, as_list(given))) or False


def _pins(given: Any, k: int) -> dict[str, int] | None:
    if not isinstance(given, Mapping):
        raise BandwoodError(f'pin is {brief(given)}; give items and their slots, as in {{"tent": 0}}')
    pins = {
        as_id(item): whole_number(f"the slot of pin {brief(item)}", slot, 0)
        for item, slot in _limited("pin", given, MAX_PINS).items()
    }
    if len(set(pins.values())) < len(pins):
        raise BandwoodError("pin has two items for one slot; give each its own")
    if pins and max(pins.values()) >= k:
        raise BandwoodError(f"pin names slot {max(pins.values())}, but k={k} has the slots 0 to {k - 1}")
    return pins or None


def _boosts(given: Any) -> tuple[Boost, ...]:
    rules = _limited("boost", [given] if isinstance(given, Mapping) else as_list(given), MAX_BOOSTS)
    for rule in rules:
        if not (
            isinstance(rule, Mapping) and set(rule) == {"where", "by"} and isinstance(rule["where"], Mapping)
        ):
            raise BandwoodError(f'a boost is {brief(rule)}; give {{"where": {{...}}, "by": 1.5}}')
        if not 1 / MAX_BOOST <= as_float(rule["by"]) <= MAX_BOOST:
            raise BandwoodError(
                f"a boost is by {brief(rule['by'])}; give a factor from {1 / MAX_BOOST:g} to {MAX_BOOST:g}"
            )
    return tuple(Boost(parse_where(rule["where"]), as_float(rule["by"])) for rule in rules)


def _limited(name: str, values: Any, most: int) -> Any:
    if len(values) > most:
        raise BandwoodError(f"{name} has {len(values):,} entries, and the limit is {most:,}; send fewer")
    return values
