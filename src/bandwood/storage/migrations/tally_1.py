"""The dashboard's totals in a snapshot of format 1, which knew one placement and no users."""

import json

import numpy as np

from bandwood.arrays import State
from bandwood.storage.schema import tally as stored

_PLACEMENT, _BUCKETS, _ALL_TIME = "default", 256, 10**12


def upgrade(state: State) -> State:
    if replica := state["notes"].get("replica"):
        replica["tally"] = _tally(replica["tally"])
    return state


def _tally(old: State) -> stored.StoredTally:
    totals, shown, payoff = json.loads(old["totals"]), old["shown"], old["payoff"]
    items = np.zeros((len(shown), 6))
    items[:, 0], items[:, 1] = shown, payoff
    placement: stored.StoredPlacementTotals = {
        "name": _PLACEMENT,
        "lists": max(totals["decisions"], totals["since_reward"]),
        "rewarded": totals["rewarded"],
        "since_reward": totals["since_reward"],
        "last_reward": totals["last_reward"],
        "suspect_since": totals["suspect_since"],
        "last_shown": np.where(shown > 0, totals["since"] or 0.0, 0.0),  # the earliest that it can have been
    }
    return {
        "since": totals["since"],
        "first_list": totals["since"],
        "graded": bool((payoff % 1).any()),
        "timeline": _timeline(totals, float(shown.sum()), float(payoff.sum())),
        "placements": [placement] if totals["since"] else [],
        "items": items,
        "unknown_items": [],
        "experiments": _experiments(totals),
    }


def _timeline(totals: State, shown: float, payoff: float) -> list[stored.StoredStep]:
    """Format 1 had items shown and payoffs only in total, so each step gets its proportion of them."""
    per_list, per_rewarded = shown / max(totals["decisions"], 1), payoff / max(totals["rewarded"], 1)

    def counts(lists: int, rewarded: int) -> tuple[float, ...]:
        return lists, rewarded, lists * per_list, rewarded * per_rewarded, 0, 0, 0, 0

    held = [
        sum(groups[1][name] for groups in totals["trials"].values()) for name in ("decisions", "rewarded")
    ]
    timelines = totals["timelines"] | {_ALL_TIME: {0: [totals["decisions"], totals["rewarded"], *held]}}
    return [
        {
            "seconds": int(seconds),
            "number": int(number),
            "counts": [
                (_PLACEMENT, False, counts(lists - held_lists, rewarded - held_rewarded)),
                (_PLACEMENT, True, counts(held_lists, held_rewarded)),
            ],
            "events": {},
            "unknown": 0,
            "late": 0,
        }
        for seconds, steps in timelines.items()
        for number, (lists, rewarded, held_lists, held_rewarded) in steps.items()
    ]


def _experiments(totals: State) -> stored.StoredExperiments:
    """Each list was held out or not by itself, as one with no user is now."""
    experiments: list[stored.StoredExperiment] = [
        {
            "placement": placement,
            "baseline": baseline,
            "share": round(_share(model, held), 9),
            "start": totals["since"],
            "end": 5.0 * max(map(int, totals["timelines"]["5"])),
            "anonymous": [_sums(model), _sums(held)],
        }
        for baseline, (model, held) in totals["trials"].items()
        for placement in (_PLACEMENT, None)
        if model["decisions"] or held["decisions"]
    ]
    return {
        "experiments": experiments,
        "buckets": np.zeros((len(experiments), 2, _BUCKETS, 4)),
        "visitor_hashes": np.zeros(0, np.int64),
        "visitor_times": np.zeros(0),
        "visitor_groups": np.zeros((0, 1), np.uint8),
    }


def _share(model: State, held: State) -> float:
    """A list's weight was 1 over its group's share."""
    return float(held["decisions"] / held["w"] if held["decisions"] else 1 - model["decisions"] / model["w"])


def _sums(group: State) -> stored.AnonymousSums:
    lists = group["decisions"]
    return {
        "lists": lists,
        "payoff": lists and lists * group["wy"] / group["w"],
        "squares": lists and lists * group["wwyy"] / group["ww"],
    }
