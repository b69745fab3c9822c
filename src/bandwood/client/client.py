"""The calls of `Recommender`, made over HTTP."""

import logging
import math
import uuid
from collections.abc import Mapping
from typing import Any, Self

import msgspec

from bandwood.client import bodies
from bandwood.client.bodies import Payload, by_id, file_body, json_body, rows
from bandwood.client.connection import Connection
from bandwood.client.fallback import fallback_decision, is_fallback
from bandwood.errors import BandwoodError, ServiceUnavailable
from bandwood.results import Decision, Explanation, Receipt, Recommendations

log = logging.getLogger("bandwood")

LONG_TIMEOUT = 3600.0  # seconds, for the calls that no page waits for
FEW_EVENTS = 1000
MOST_EVENTS = 100_000  # more go as a file


class Client:
    """A running `bandwood serve`, with the calls of `Recommender`. Threads and forked workers may share one.

    key: the client key, or the admin key for the catalog, erasure and settings.
    timeout: the seconds within which a list or feedback is answered or fails, retries included.
    retries: how often a call is repeated when the service cannot be reached or is busy.
    fallback: what `recommend` gives while the service is down: ids, or dicts with an "id" and other fields.
    """

    def __init__(
        self,
        url: str,
        key: str | None = None,
        *,
        timeout: float = 2.0,
        retries: int = 2,
        fallback: Any = None,
    ) -> None:
        if not (isinstance(timeout, int | float) and 0 < timeout < math.inf):
            raise BandwoodError("timeout must be a number of seconds above 0")
        self.timeout, self.fallback = timeout, None if fallback is None else rows(fallback)
        self._connection = Connection(url, key, retries)

    def __repr__(self) -> str:
        return f"<Client: {self._connection.url}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the idle connections."""
        self._connection.close()

    # Choosing

    def recommend(self, context: Any = None, k: int = 1, *, fields: Any = None, **options: Any) -> Decision:
        """Open a decision. While the service is down, give the `fallback` of this call or of the client."""
        request = {"id": uuid.uuid4().hex} | bodies.request(context=context, k=k, fields=fields, **options)
        if self.fallback is None and "fallback" not in request:
            return self._recommend(request)
        if not self._connection.is_resting:
            try:
                return self._recommend(request)
            except ServiceUnavailable as error:
                log.warning("Showing the fallback list. %s", error)
        return fallback_decision(request, self.fallback or [])

    def _recommend(self, request: dict[str, Any]) -> Decision:
        answer = self._post("recommend", request)
        items, probabilities, scores, fields = (
            [pick.get(name) for pick in answer["items"]] for name in ("id", "probability", "score", "fields")
        )
        shown = fields if "fields" in request else None
        return Decision(answer["id"], items, probabilities, scores, answer.get("holdout", False), shown)

    def recommend_many(self, contexts: Any = None, k: int = 1, **options: Any) -> Recommendations:
        """A list for each row of an array, a frame or a list, and each of many users. Opens no decisions."""
        import numpy as np

        request = bodies.request(contexts=None if contexts is None else rows(contexts), k=k, **options)
        answer = self._post("choose", request, LONG_TIMEOUT)
        shape = len(answer["items"]), -1 if answer["items"] else 0
        kinds = {"items": object, "probabilities": float, "scores": float}
        return Recommendations(*(np.array(answer[name], kind).reshape(shape) for name, kind in kinds.items()))

    def probability(self, context: Any, item: Any, *, after: Any = (), **options: Any) -> float:
        """The chance that `item` fills the next slot once the items in `after` fill the earlier ones."""
        request = bodies.request(context=context, item=item, after=after, **options)
        return float(self._post("probability", request)["probability"])

    def explain(self, context: Any, item: Any, **options: Any) -> Explanation:
        """The item's clusters, the parts of its score, and its reasons in words."""
        return Explanation(
            **self._post("explain/item", bodies.request(context=context, item=item, **options))
        )

    def item(self, id: Any) -> dict[str, Any]:
        """The item's columns."""
        return dict(self._call("GET", f"items/{bodies.segment(id)}", None, self.timeout))

    # Learning

    def observe(self, source: Any, /) -> Receipt:
        """Learn what people did, from a file, a frame, a list of dicts or one dict."""
        events = None if bodies.is_path(source) or bodies.is_frame(source) else rows(source)
        if events is None or len(events) > MOST_EVENTS:
            return Receipt(**self._call("POST", "events/import", file_body(events or source), LONG_TIMEOUT))
        timeout = self.timeout if len(events) <= FEW_EVENTS else LONG_TIMEOUT
        return Receipt(**self._post("events", {"events": list(map(_with_id, events))}, timeout))

    def reward(self, decision_id: str, item: Any, value: float = 1.0) -> str:
        """Record a payoff; the highest for each item counts. Returns "recorded", "duplicate" or "late"."""
        return self._feedback("reward", decision_id, item=item, value=value)

    def finish(self, decision_id: str, rewards: dict[Any, float] | None = None) -> str:
        """Learn a decision now, with any further `{item: reward}`. Returns "learned" or "late"."""
        return self._feedback("finish", decision_id, rewards=by_id(rewards))

    def discard(self, decision_id: str) -> str:
        """Learn nothing from a list that was never displayed. Returns "discarded" or "late"."""
        return self._feedback("discard", decision_id)

    def _feedback(self, route: str, decision_id: str, **message: Any) -> str:
        if is_fallback(decision_id):
            return "late"
        return str(self._post(route, {"decision": decision_id, **message})["status"])

    def flush(self) -> int:
        """Finish every open decision now, and return how many there were."""
        return int(self._post("flush", {}, LONG_TIMEOUT)["finished"])

    @property
    def pending(self) -> int:
        """The number of open decisions."""
        return int(self._call("GET", "settings", None, self.timeout)["pending"])

    # Users, items and settings

    def merge_users(self, old: Any, new: Any) -> None:
        """A visitor has logged in: what `old` did counts as `new`'s, and `old` means `new` from now on."""
        self._post("merge", {"old": old, "new": new})

    def forget_user(self, user: Any) -> None:
        """Erase a user. Anonymous counts stay."""
        self._call("DELETE", f"users/{bodies.segment(user)}", None, LONG_TIMEOUT)

    def add_items(self, items: Any) -> None:
        """Add items, or update those whose ids are known."""
        self._call("POST", "items", bodies.items(items), LONG_TIMEOUT)

    def sync_items(self, items: Any, *, force: bool = False) -> None:
        """Make the catalog these items and no others. Only with `force` may that drop most of it."""
        self._call("PUT", "items?force=true" if force else "items", bodies.items(items), LONG_TIMEOUT)

    def remove_items(self, ids: Any) -> None:
        self._post("items/remove", {"ids": rows(ids)}, LONG_TIMEOUT)

    def set_available(self, ids: Any, available: bool) -> None:
        """Stop or resume recommending items. What was learned about them is kept."""
        self._post("items/availability", {"ids": rows(ids), "available": available}, LONG_TIMEOUT)

    def configure(self, **settings: Any) -> None:
        """Change the settings on which nothing learned depends, on every replica."""
        self._post("settings", settings, LONG_TIMEOUT)

    # What only a service has

    def unlearn(self, *, since: Any = None, until: Any = None, user: Any = None) -> dict[str, Any]:
        """Rebuild the model without a period or a user. Not retried, since each call is undone on its own."""
        body = json_body({"since": since, "until": until, "user": user})
        return dict(self._call("POST", "unlearn", body, LONG_TIMEOUT, retry=False))

    def undo_unlearning(self, id: int) -> dict[str, Any]:
        return dict(self._post("unlearn/undo", {"id": id}, LONG_TIMEOUT))

    def unlearnings(self) -> list[dict[str, Any]]:
        return list(self._call("GET", "unlearn", None, LONG_TIMEOUT))

    def to_bytes(self) -> bytes:
        """The model, for `Recommender.from_bytes`."""
        return self._connection.send("GET", "/v1/model", None, LONG_TIMEOUT)

    def _post(self, route: str, message: dict[str, Any], timeout: float | None = None) -> Any:
        return self._call("POST", route, json_body(message), timeout or self.timeout)

    def _call(
        self, method: str, route: str, body: Payload | None, timeout: float, *, retry: bool = True
    ) -> Any:
        answer = self._connection.send(method, f"/v1/{route}", body, timeout, retry=retry)
        try:
            return msgspec.json.decode(answer)
        except msgspec.DecodeError:
            raise ServiceUnavailable(f"The answer from {self._connection.url} is not bandwood's.") from None


def _with_id(event: Any) -> Any:
    """An id makes a retried event count once. So does an order."""
    if not isinstance(event, Mapping) or _is_given(event.get("id")) or _is_given(event.get("order")):
        return event
    return {**event, "id": uuid.uuid4().hex}


def _is_given(value: Any) -> bool:
    return bool(value) if isinstance(value, str) else value is not None and value == value  # not NaN
