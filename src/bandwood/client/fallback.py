"""The list that a page gets while the service is down."""

import uuid
from collections.abc import Mapping
from typing import Any

from bandwood.results import Decision

PREFIX = "fallback-"


def is_fallback(decision_id: object) -> bool:
    return isinstance(decision_id, str) and decision_id.startswith(PREFIX)


def fallback_decision(request: dict[str, Any], usual: list[Any]) -> Decision:
    """The request's own `fallback`, or else the `usual` one, less what the request rules out.

    Only the service can check `where` and `category`, so the usual list is not shown under them.
    """
    known = {str(row["id"]): row for row in (_as_row(each) for each in usual)}
    offered = request.get("fallback", [] if request.get("where") or "category" in request else known)
    if "among" in request:
        among = dict.fromkeys(map(str, request["among"]))
        offered = [item for item in offered if str(item) in among]
    excluded = set(map(str, request.get("exclude", []) + request.get("given", [])))
    items = [item for item in dict.fromkeys(map(str, offered)) if item not in excluded][: request["k"]]
    fields = None
    if "fields" in request:
        fields = [{name: known.get(item, {}).get(name) for name in request["fields"]} for item in items]
    return Decision(PREFIX + uuid.uuid4().hex, items, [1.0] * len(items), [None] * len(items), False, fields)


def _as_row(item: Any) -> Mapping[str, Any]:
    return item if isinstance(item, Mapping) else {"id": item}
