"""Format 1 of the log had record types of its own. Its lines stay as they are, and are upgraded when read."""

from typing import Any

import msgspec

from bandwood.arrays import State

# Only PostgreSQL has the counter. Under its new name, replicas of the old release can no longer append.
POSTGRES_UPGRADE = "ALTER TABLE IF EXISTS bandwood_counter RENAME TO bandwood_head"
START = '{"event":'  # of every line in format 1, and of none later


def upgrade(line: str) -> str:
    if not line.startswith(START):
        return line
    record = msgspec.json.decode(line)
    match event := record.pop("event"):
        case "served":
            record = _decided(record)
        case "changed":  # a sync that was accepted then is not refused now
            record = record["change"] | {"time": record["time"], "force": True}
        case "forgotten":
            record["type"] = "Expired"
        case _:
            record["type"] = event.title()
    return msgspec.json.encode(record).decode()


def upgrade_snapshot(state: State) -> State:
    """A service's snapshot is a model with more among its notes."""
    if replica := state["notes"].get("replica"):
        del replica["forgotten"]
        replica |= {"expired_at": 0.0, "set_aside": 0, "uploads": {}}
    return state


def _decided(served: dict[str, Any]) -> dict[str, Any]:
    request = served["request"]
    request["filter"] = {name: request.pop(name) for name in ("exclude", "among") if name in request}
    if "category" in request:
        request["filter"]["category"] = [request.pop("category")]
    return served | {"type": "Decided", "id": served["decision"], "position": served["seen"]}
