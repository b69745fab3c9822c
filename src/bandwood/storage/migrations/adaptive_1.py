"""Format 1's default policy had more levels, no intercept, no guard and no sample of contexts.

Every mean and covariance is kept, so its learning does not depend on the events that the file still holds.
"""

import numpy as np

from bandwood.arrays import State

_NEW_LEVEL = np.array([0, 1, 2, 3, 3, 4, 4, 4, 5, -1], np.int32)  # the last is for -1, no level
_NEAREST_OLD_STRENGTH = [0, 2, 3, 4, 5, 6, 7, 8, 9, 9, 10]
_BALL_HALF_LIFE = 200_000
_USER_BUCKETS = 1024


def upgrade(state: State) -> State:
    if state["policy"]["name"] != "adaptive":
        return state
    old = state["learner"]
    totals = {name: column[0].item() for name, column in old["totals"].items()}
    schedule, events, watches = old["schedule"], totals["events"], len(old["ball"]["written"]) + 1
    priors = {name: _by_new_level(old["priors"][name]) for name in ("variances", "first_guess")}
    for variances in priors.values():
        variances[0, 0] = 1
    guard = {name: np.zeros(watches) for name in ("unpaid", "flood", "held")}
    traffic = [float(events), totals["rate"] * events, 0.0, 0.0, 0.0]
    learner = {
        "seed": schedule["seed"],
        "basis": _basis(old["basis"]) | old["scaling"],
        "posterior": _posterior(old, totals),
        "ball": _ball(old["ball"], state["policy"]["settings"]["half_life"] or _BALL_HALF_LIFE),
        "bounds": None,
        "priors": priors | {"relevance": old["priors"]["relevance"]},
        "guard": guard | {"traffic": traffic, "users": np.zeros(_USER_BUCKETS, np.float32)},
        "payoff_scale": [0.0, float(totals["earned"] > 0), 1.0],
        "sample_contexts": np.zeros((0, 0), np.float32),
        "sample_numbers": np.zeros(0, np.int64),
        "contexts": old["recent"]["contexts"],
        "events": _events(old["recent"]),
        "schedule": {"events": events, "checked": events}
        | {name: schedule[name] for name in ("due", "planned", "erased")},
    }
    return state | {"learner": learner}


def _by_new_level(variances: np.ndarray) -> np.ndarray:
    """Levels that became one get the widest of their priors."""
    return np.array([variances[_NEW_LEVEL[:-1] == level].max(axis=0) for level in range(6)])


def _basis(old: State) -> State:
    mean = np.r_[
        np.zeros(1 + old["to_linear"].shape[1], np.float32), old["usual_closeness"] @ old["to_radial"]
    ]
    maps = {name: old[name].T.copy() for name in ("to_linear", "to_point", "to_radial")}
    kept = {name: old[name] for name in ("landmarks", "power")}
    return maps | kept | {"sharpness": float(old["sharpness"][0]), "mean": mean}


def _posterior(old: State, totals: State) -> State:
    nodes, shared = old["nodes"], old["shared"]
    new_nodes = {
        "level": _NEW_LEVEL[nodes["level"]],
        "block": nodes["block"],
        "prior": old["doubts"][nodes["level"], 0] * (nodes["level"] >= 0),
        "mean": nodes["bias"].copy(),
        "variance": nodes["bias_doubt"].copy(),
        "context_effect": nodes["swing"],
        "context_variance": nodes["context_doubt"],
        "squared_error": nodes["surprise"],
        "exposure": nodes["spent"],
        "aged": nodes["aged"].astype(float),
    }
    mean, covariance = old["blocks"]["offset"].copy(), old["blocks"]["covariance"].copy()
    prior = _by_new_level(old["blocks"]["prior"])
    # The base rate moves from the root, which has block 0, to the intercept. The root keeps a narrower prior.
    intercept = [mean[0, 0], covariance[0, 0, 0]]
    narrowing = 1 / np.sqrt(1 + covariance[0, 0, 0])
    covariance[0, 0] *= narrowing
    covariance[0, :, 0] *= narrowing
    new_nodes["variance"][0] = covariance[0, 0, 0]
    new_nodes["mean"][0] = mean[0, 0] = 0
    new_nodes["prior"][0] = prior[0, 0] = 1
    return {
        "nodes": new_nodes,
        "known_nodes": totals["nodes"],
        "clock": float(totals["events"]),
        "information": totals["noise"] * totals["events"],
        "rate": totals["rate"],
        "slots": np.r_[old["slots"], [intercept]],
        "blocks": {"mean": mean, "covariance": covariance, "prior": prior},
        "shared": {name: shared[name] for name in ("mean", "covariance", "prior")},
        "pair_features": shared["pairs"][0].copy(),
        "pair_axes": shared["pairs"][1].copy(),
        "axis_variances": old["item_variances"].astype(np.float32),
    }


def _ball(old: State, half_life: float) -> State:
    kept = {name: old[name] for name in ("radii", "strengths", "points")}
    entries = {name: old["entries"][name] for name in ("item", "shows", "wins")}
    changed = {
        "written": old["written"].astype(np.int64),
        "fits": old["fits"][:, _NEAREST_OLD_STRENGTH].copy(),
        "clock": old["entries"]["time"] * np.float32(half_life),
    }
    return kept | entries | changed


def _events(recent: State) -> State:
    payoff, attention, freshness = recent["outcomes"].T[:3]
    return {
        "number": recent["first"] + np.arange(len(payoff)),
        "payoff": payoff,
        "item": recent["items"],
        "slot": recent["slots"],
        "offset": np.zeros(len(payoff), np.float32),
        "weight": np.maximum(freshness, 1e-6).astype(np.float32),
        "attention": attention.astype(np.float32),
    }
