"""The encoder, from format 1. Every column keeps its place and its meaning."""

import numpy as np

from bandwood.arrays import State

# Format 1 did not count uses or votes, so what it had learned is taken to be well established.
_USES, _LEAD = 100, 16


def upgrade(state: State) -> State:
    old = state["encoder"]
    width, once = len(old["names"]), old["sightings"]["once"]
    encoder = {
        "kinds": old["kinds"],
        "columns": {
            "names": old["names"],
            "blank": old["blank"],
            "contexts": 0,
            "free": [],
            "uses": np.full(width, _USES, np.int64),
            "last_used": np.zeros(width, np.int64),
        },
        "fields": [_field(name, field) for name, field in old["fields"].items()],
        "sightings": {
            "counted": once,
            "counts": np.ones(len(once), np.int64),
            "hashed": old["sightings"]["recurring"],
        },
        "sample_until": 0,
    }
    return state | {"encoder": encoder}


def _field(name: str, old: State) -> State:
    return {
        "name": name,
        "kind": old["kind"],
        "lead": _LEAD if old["kind"] else 0,
        "distinct_labels": len(old["labels"]),
        "numbers": {old["kind"]: old["numbers"]} if old["numbers"] else {},
        "labels": old["labels"],
        "code": old["code"],
    }
