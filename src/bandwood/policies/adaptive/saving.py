"""A learner as the arrays of its stored schema, without the room that it keeps spare, and back."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bandwood.arrays import Flags, Longs, Records, aligned_copy
from bandwood.catalog.tree import Tree
from bandwood.context.scaling import Scaling
from bandwood.policies.adaptive.fitting import Fitted, assembled, refreshed
from bandwood.policies.adaptive.guard import TRAFFIC, WATCH, Guard
from bandwood.policies.adaptive.history import EVENT, History
from bandwood.policies.adaptive.model.ball import CELL_SIZE, ENTRY, Ball, empty_ball
from bandwood.policies.adaptive.model.features import Basis
from bandwood.policies.adaptive.model.payoffs import PayoffScale
from bandwood.policies.adaptive.model.posterior import NODE, TOTALS, Posterior, Shared, empty_blocks
from bandwood.policies.adaptive.model.priors import Priors
from bandwood.policies.adaptive.model.sample import Sample
from bandwood.policies.adaptive.outage import OUTAGE_TOTALS, Outage
from bandwood.policies.adaptive.retrieval.bounds import BOUND
from bandwood.policies.adaptive.settings import AdaptiveSettings
from bandwood.storage.schema import adaptive as schema

# The stored names of each kind of record's fields, in the order of the fields.
_NODE, _EVENT = tuple(schema.StoredNodes.__annotations__), tuple(schema.StoredEvents.__annotations__)
_ENTRY, _BOUND, _WATCH = (
    ("item", "shows", "wins", "clock"),
    ("excess", "tail_excess"),
    ("unpaid", "flood", "held"),
)


def stored(fitted: Fitted) -> schema.StoredAdaptive:
    parts, priors, guard, nodes = fitted.parts, fitted.priors, fitted.guard, len(fitted.tree.kind)
    contexts, events = fitted.history.events()
    return {
        "seed": fitted.seed,
        "basis": _stored_basis(parts.basis),
        "posterior": _stored_posterior(parts.posterior, nodes),
        "ball": _stored_ball(parts.ball),
        "bounds": _columns(parts.bounds[:nodes], _BOUND),
        "priors": {
            "variances": priors.variances,
            "first_guess": priors.first_guess,
            "relevance": priors.relevance,
        },
        "guard": _columns(guard.watches, _WATCH, traffic=list(guard.traffic[0].item()), users=guard.users),
        "outage": {"totals": list(fitted.outage.totals[0].item()), "shows": fitted.outage.shows},
        "payoff_scale": list(fitted.payoff_scale),
        "sample_contexts": fitted.sample.contexts,
        "sample_numbers": fitted.sample.numbers,
        "contexts": contexts,
        "events": _columns(events, _EVENT),
        "schedule": {
            "events": fitted.events,
            "checked": fitted.checked,
            "due": fitted.due,
            "planned": fitted.planned,
            "erased": fitted.erased,
        },
    }


def restored(settings: AdaptiveSettings, tree: Tree, saved: schema.StoredAdaptive) -> Fitted:
    basis, priors, guard, schedule = (
        _basis(saved["basis"]),
        saved["priors"],
        saved["guard"],
        saved["schedule"],
    )
    posterior, known = _posterior(saved["posterior"], basis), saved["bounds"]
    bounds = _records(known, _BOUND, BOUND) if known else np.zeros(len(posterior.nodes), BOUND)
    fitted = Fitted(
        settings,
        saved["seed"],
        tree,
        assembled(settings, basis, posterior, _ball(saved["ball"], basis), bounds),
        Priors(priors["variances"], priors["first_guess"], priors["relevance"]),
        Guard(_records(guard, _WATCH, WATCH), np.array([tuple(guard["traffic"])], TRAFFIC), guard["users"]),
        Sample(saved["sample_contexts"], saved["sample_numbers"]),
        PayoffScale(*saved["payoff_scale"]),
        Outage(np.array([tuple(saved["outage"]["totals"])], OUTAGE_TOTALS), saved["outage"]["shows"]),
        History([(saved["contexts"], _records(saved["events"], _EVENT, EVENT))]),
        events=schedule["events"],
        checked=schedule["checked"],
        due=schedule["due"],
        planned=schedule["planned"],
        erased=schedule["erased"],
    )
    return fitted if known else refreshed(fitted)


def _stored_basis(basis: Basis) -> schema.StoredBasis:
    return {
        "centre": basis.scaling.centre,
        "factor": basis.scaling.factor,
        "to_linear": basis.to_linear,
        "to_point": basis.to_point,
        "landmarks": basis.landmarks,
        "sharpness": basis.sharpness,
        "to_radial": basis.to_radial,
        "mean": basis.mean,
        "power": basis.power,
    }


def _basis(saved: schema.StoredBasis) -> Basis:
    scaling, maps = Scaling(saved["centre"], saved["factor"]), (saved["to_linear"], saved["to_point"])
    return Basis(
        scaling,
        *maps,
        aligned_copy(saved["landmarks"]),
        saved["sharpness"],
        aligned_copy(saved["to_radial"]),
        saved["mean"],
        saved["power"],
    )


def _stored_posterior(posterior: Posterior, nodes: int) -> schema.StoredPosterior:
    totals, blocks, shared = posterior.totals[0], posterior.blocks, posterior.shared
    used = slice(totals["blocks"])
    return {
        "nodes": _columns(posterior.nodes[:nodes], _NODE),
        "known_nodes": int(totals["nodes"]),
        "clock": float(totals["clock"]),
        "information": float(totals["information"]),
        "rate": float(totals["rate"]),
        "slots": posterior.slots,
        "blocks": {
            "mean": blocks.mean[used],
            "standalone": blocks.standalone[used],
            "covariance": blocks.covariance[used],
            "prior": blocks.prior,
        },
        "shared": {"mean": shared.mean, "covariance": shared.covariance, "prior": shared.prior},
        "pair_features": shared.features,
        "pair_axes": shared.axes,
        "axis_variances": shared.axis_variances,
    }


def _posterior(saved: schema.StoredPosterior, basis: Basis) -> Posterior:
    used, shared = len(saved["blocks"]["mean"]), saved["shared"]
    blocks = empty_blocks(saved["blocks"]["prior"], basis.power)
    blocks.mean[:used], blocks.covariance[:used] = saved["blocks"]["mean"], saved["blocks"]["covariance"]
    blocks.standalone[:used] = saved["blocks"]["standalone"]
    totals = np.array(
        [(saved["known_nodes"], used, saved["clock"], saved["information"], saved["rate"])], TOTALS
    )
    pairs = saved["pair_features"], saved["pair_axes"], saved["axis_variances"]
    gaussian = aligned_copy(shared["mean"]), aligned_copy(shared["covariance"]), shared["prior"]
    return Posterior(
        _records(saved["nodes"], _NODE, NODE), totals, saved["slots"], blocks, Shared(*gaussian, *pairs)
    )


def _stored_ball(ball: Ball) -> schema.StoredBall:
    used = _used(ball.written)
    cells = {"written": ball.written, "radii": ball.radii, "strengths": ball.strengths, "fits": ball.fits}
    stored: schema.StoredBall = _columns(
        ball.entries[used], _ENTRY, points=ball.points.swapaxes(1, 2)[used], **cells
    )
    return stored


def _ball(saved: schema.StoredBall, basis: Basis) -> Ball:
    ball, used = empty_ball(basis, saved["radii"], saved["fits"]), _used(saved["written"])
    ball.points.swapaxes(1, 2)[used], ball.entries[used] = saved["points"], _records(saved, _ENTRY, ENTRY)
    return ball._replace(written=saved["written"], strengths=saved["strengths"])


def _used(written: Longs) -> Flags:
    return np.arange(CELL_SIZE) < written[:, None]


def _columns(records: Records, names: tuple[str, ...], **more: Any) -> Any:
    fields = zip(names, records.dtype.names, strict=True)
    return {name: np.ascontiguousarray(records[field]) for name, field in fields} | more


def _records(columns: Mapping[str, Any], names: tuple[str, ...], kind: np.dtype[np.void]) -> Records:
    return np.asarray(np.rec.fromarrays([columns[name] for name in names], kind)).view(kind)
