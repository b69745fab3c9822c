"""Format 1's default policy had more levels, and no intercept, guard or sample of contexts.

Every mean and covariance is kept, so its learning does not depend on the events that the file still holds.
"""

import numpy as np

from bandwood.arrays import State

_NEW_LEVEL = np.array([0, 1, 2, 3, 3, 4, 4, 4, 5, -1], np.int32)  # the last is for -1, no level
_NEAREST_OLD_STRENGTH = [0, 2, 3, 4, 5, 6, 7, 8, 9, 9, 10]
_BALL_HALF_LIFE = 200_000
_BUCKETS = 1024
_ITEM_LEVEL = 1


def upgrade(state: State) -> State:
    if state["policy"]["name"] != "adaptive":
        return state
    old = state["learner"]
    totals = {name: column[0].item() for name, column in old["totals"].items()}
    schedule, events, watches = old["schedule"], totals["events"], len(old["ball"]["written"]) + 1
    priors = {name: _by_new_level(old["priors"][name]) for name in ("variances", "first_guess")}
    guard = {name: np.zeros(watches) for name in ("unpaid", "flood", "held")}
    traffic = [float(events), totals["rate"] * events, *[0.0] * 4]
    learner = {
        "seed": schedule["seed"],
        "basis": _basis(old["basis"]) | old["scaling"],
        "posterior": _posterior(old, totals, state["catalog"]["branches"]["tree"]),
        "ball": _ball(old["ball"], state["policy"]["settings"]["half_life"] or _BALL_HALF_LIFE),
        "bounds": None,
        "priors": priors | {"relevance": old["priors"]["relevance"]},
        "guard": guard | {"traffic": traffic, "users": np.zeros(_BUCKETS, np.float32)},
        "outage": {
            "totals": [0.0, 0.0, 0.0, traffic[1], *[0.0] * 6],
            "shows": np.zeros(_BUCKETS, np.float32),
        },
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


def _posterior(old: State, totals: State, tree: State) -> State:
    nodes, (shared, features, axes) = old["nodes"], _shared(old)
    new_nodes = {
        "level": _NEW_LEVEL[nodes["level"]],
        "block": nodes["block"],
        "prior": old["doubts"][nodes["level"], 0] * (nodes["level"] >= 0),
        "mean": nodes["bias"].copy(),
        "variance": nodes["bias_doubt"],
        "context_effect": nodes["swing"],
        "context_variance": nodes["context_doubt"],
        "squared_error": nodes["surprise"],
        "exposure": nodes["spent"],
        "aged": nodes["aged"].astype(float),
    }
    mean, prior = old["blocks"]["offset"].copy(), _by_new_level(old["blocks"]["prior"])
    blocks = {"mean": mean, "covariance": old["blocks"]["covariance"], "prior": prior}
    # The base rate moves from the root, which has block 0, to the intercept.
    intercept = [mean[0, 0], 0.0]
    new_nodes["mean"][0] = mean[0, 0] = 0
    weights = np.zeros((tree["centre"].shape[1], mean.shape[1]), np.float32)
    weights[axes, features] = shared["mean"]
    _add_standalone_means(new_nodes, blocks, weights, tree)
    return {
        "nodes": new_nodes,
        "known_nodes": totals["nodes"],
        "clock": float(totals["events"]),
        "information": totals["noise"] * totals["events"],
        "rate": totals["rate"],
        "slots": np.r_[old["slots"], [intercept]],
        "blocks": blocks,
        "shared": shared,
        "pair_features": features,
        "pair_axes": axes,
        "axis_variances": old["item_variances"].astype(np.float32),
    }


def _shared(old: State) -> tuple[State, np.ndarray, np.ndarray]:
    """Every axis is now paired with the constant, and those pairs come first."""
    shared, count = old["shared"], len(old["item_variances"])
    features, axes = shared["pairs"]
    places = np.where(features == 0, axes, count + np.cumsum(features > 0) - 1)
    extra = int(np.count_nonzero(features))
    prior = np.pad(old["blocks"]["prior"][-1, 0] * shared["evenness"], (0, extra))
    mean, covariance, pairs = np.zeros_like(prior), np.diag(prior), np.zeros((2, count + extra), np.int32)
    prior[places], mean[places], covariance[np.ix_(places, places)] = (
        shared["prior"],
        shared["mean"],
        shared["covariance"],
    )
    pairs[1, :count], pairs[:, places] = range(count), shared["pairs"]
    return {"mean": mean, "covariance": covariance, "prior": prior}, pairs[0], pairs[1]


def _add_standalone_means(nodes: State, blocks: State, weights: np.ndarray, tree: State) -> None:
    """Those from which each node, given what it inherits, comes to the mean that it has."""
    block, known = nodes["block"], np.flatnonzero(nodes["variance"] < nodes["prior"])
    owners = np.flatnonzero(block >= 0)[block[block >= 0].argsort()]
    # Only an item inherits from the shared model.
    centres = tree["centre"][: len(block)] * (nodes["level"] == _ITEM_LEVEL)[:, None]
    constant, whole, above = centres @ weights[:, 0], centres[owners] @ weights, tree["parent"][: len(block)]
    while (above >= 0).any():
        constant += nodes["mean"][above] * (above >= 0)
        whole += blocks["mean"][block[above[owners]]] * ((above >= 0) & (block[above] >= 0))[owners, None]
        above = np.where(above >= 0, tree["parent"][above], -1)
    whole[:, 0] = constant[owners]
    priors = np.c_[nodes["prior"][owners], blocks["prior"][nodes["level"][owners], 1:]]
    blocks["standalone"] = (
        blocks["mean"] + whole - np.einsum("bij,bj->bi", blocks["covariance"], whole / priors)
    )
    nodes["standalone"] = nodes["mean"].copy()
    nodes["standalone"][known] += constant[known] * (1 - nodes["variance"][known] / nodes["prior"][known])
    nodes["standalone"][owners] = blocks["standalone"][:, 0]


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
