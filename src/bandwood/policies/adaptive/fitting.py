"""All that the default policy holds, and the refits that make one such whole from another."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandwood.arrays import Doubles, Floats, Ints, Records, grown
from bandwood.catalog.layers import cluster_of, outline
from bandwood.catalog.tree import CATEGORY, ITEM, NO_NODE, SIMILAR, Tree
from bandwood.context.scaling import fit_scaling, scaled
from bandwood.policies.adaptive import training
from bandwood.policies.adaptive.exploration.bonus import Exploration
from bandwood.policies.adaptive.guard import Guard, new_guard, with_new_cells
from bandwood.policies.adaptive.history import WINDOW, History
from bandwood.policies.adaptive.model import ball as balls
from bandwood.policies.adaptive.model import carry, features, payoffs, posterior, priors, sample
from bandwood.policies.adaptive.model.drift import Drift
from bandwood.policies.adaptive.model.rebalance import rebalance
from bandwood.policies.adaptive.retrieval.bounds import Bounds, new_bounds, refresh_all
from bandwood.policies.adaptive.retrieval.parts import Parts
from bandwood.policies.adaptive.settings import Settings

EXPLORATION, DRIFT = Exploration(), Drift()
FIRST_REFIT = 64
LONGEST_REPLAY = 10_000
NO_USERS = np.zeros(0, np.int64)


@dataclass
class Fitted:
    settings: Settings
    seed: int
    tree: Tree
    state: Parts
    priors: priors.Priors
    guard: Guard
    sample: sample.Sample
    payoff_scale: payoffs.PayoffScale = field(default_factory=payoffs.PayoffScale)
    history: History = field(default_factory=History)
    events: int = 0  # learned or held back
    checked: int = 0  # the events at which the need for a refit was last checked,
    due: int = FIRST_REFIT  # at which it is next,
    planned: int = FIRST_REFIT  # and at which one comes in any case
    erased: int = 0  # the contexts of the events before this one are gone

    @property
    def can_replay(self) -> bool:
        return not self.erased and self.events <= LONGEST_REPLAY


def blank(settings: Settings, tree: Tree, seed: int) -> Fitted:
    nothing, axis_variances = np.zeros((0, 0), np.float32), _axis_variances(settings, tree)
    has_clusters = settings.tree and np.isin(tree.kind[1:], (CATEGORY, SIMILAR)).any()
    first = priors.first_priors(related=bool(has_clusters or axis_variances.any()))
    basis = features.fit_basis(fit_scaling(nothing), nothing, first.relevance, np.random.default_rng(seed))
    state = _untrained(settings, tree, basis, first, axis_variances, None)
    no_sample = sample.Sample(nothing, np.zeros(0, np.int64))
    return refreshed(Fitted(settings, int(seed), tree, state, first, new_guard(), no_sample))


def assembled(
    settings: Settings,
    basis: features.Basis,
    gaussians: posterior.Posterior,
    ball: balls.Ball,
    bounds: Bounds,
) -> Parts:
    drift = DRIFT
    if life := settings.half_life:
        drift = drift._replace(leap=min(drift.leap, float(life)), fading=math.log(2) / life)
    ball = ball._replace(fading=drift.fading or math.log(2) / drift.leap if drift.leap else 0.0)
    return Parts(basis, gaussians, drift, ball, features.PROBES * settings.ball, bounds, EXPLORATION)


def needs_refit(fitted: Fitted) -> bool:
    """Whether the latest contexts or payoffs have left the range that the model was fitted to."""
    known, factor = fitted.sample.contexts, fitted.state.basis.scaling.factor
    latest = fitted.history.contexts_since(fitted.checked)
    if latest.shape[1] > known.shape[1]:
        return True
    low, high = np.fmin.reduce(known, initial=np.inf), np.fmax.reduce(known, initial=-np.inf)
    margin, latest = np.maximum(high.astype(float) - low, 0) / 4, sample.widened(latest, known.shape[1])
    outside = ((latest < low - margin) | (latest > high + margin)).sum(axis=0)
    scale = payoffs.fit_payoff_scale(fitted.history.payoffs(), fitted.payoff_scale, afresh=False)
    return bool((outside > (factor > 0) * len(latest) / 100).any() or scale[:2] != fitted.payoff_scale[:2])


def refitted(old: Fitted) -> Fitted:
    """New features, priors and payoff scale. A young posterior is learned again, and an older one carried."""
    contexts, events = old.history.events()
    if not len(events):
        return replace(old)
    kept = sample.merged(old.sample, contexts, events["number"])
    rows = sample.with_stand_ins(kept.contexts, old.state.basis)
    basis, new_priors = _fit_features(old, rows, contexts, events)
    before = old.state.posterior
    state = _untrained(
        old.settings, old.tree, basis, new_priors, before.shared.axis_variances, old.state.ball
    )
    scale = payoffs.fit_payoff_scale(events["payoff"], old.payoff_scale, afresh=old.can_replay)
    guard = with_new_cells(
        old.guard, features.transform_all(old.state.basis, features.landmark_contexts(basis))[1]
    )
    new = replace(old, state=state, priors=new_priors, guard=guard, sample=kept, payoff_scale=scale)
    if not old.can_replay:
        seen = (features.transform_all(each, rows)[0] for each in (old.state.basis, basis))
        everything, same = (
            np.arange(len(old.tree.kind), dtype=np.int32),
            np.eye(len(before.shared.axis_variances)),
        )
        carry.carry(before, state.posterior, everything, carry.weight_map(*seen), same, basis.power)
        if scale[:2] != old.payoff_scale[:2]:
            shift = _log_odds(scale, events) - _log_odds(old.payoff_scale, events)
            state.posterior.slots[posterior.INTERCEPT] += shift, posterior.FIRST_INTERCEPT[1]
    return _refilled(new, old, replay=old.can_replay)


def regrown(old: Fitted, tree: Tree, moved: Ints) -> Fitted:
    moved, basis, before = moved[: len(old.tree.kind)], old.state.basis, old.state.posterior
    state = _untrained(
        old.settings, tree, basis, old.priors, _axis_variances(old.settings, tree), old.state.ball
    )
    # The events of an item that is gone still teach the nearest of its clusters that is not.
    survivors = np.flatnonzero(moved != NO_NODE).astype(np.int32)
    nearest = moved[survivors][cluster_of(old.tree, survivors)]
    contexts, events = old.history.events()
    events["item"] = nearest[events["item"]]
    if not old.can_replay:
        items = np.flatnonzero((old.tree.kind == ITEM) & (moved != NO_NODE))
        by_item = carry.weight_map(old.tree.centre[items], tree.centre[moved[items]])
        carry.carry(before, state.posterior, moved, np.eye(len(basis.power)), by_item, basis.power)
        carry.keep_item_means(old.tree, before, tree, state.posterior, moved)
    new = replace(
        old,
        tree=tree,
        state=state,
        history=History([(contexts, events)]),
        guard=Guard(*map(np.copy, old.guard)),
    )
    return _refilled(new, old, replay=old.can_replay)


def followed(old: Fitted, tree: Tree, changed: Ints) -> Fitted:
    """After an edit of the tree. The old arrays are changed."""
    state, nodes = old.state, len(tree.kind)
    gaussians = state.posterior._replace(nodes=grown(state.posterior.nodes, nodes))
    bounds = state.bounds._replace(nodes=grown(state.bounds.nodes, nodes))
    added = posterior.add_nodes(gaussians, tree, clusters=old.settings.tree)
    refresh_all(
        tree, gaussians, state.drift, state.exploration, bounds, np.r_[changed, added].astype(np.int32), True
    )
    return replace(old, tree=tree, state=state._replace(posterior=gaussians, bounds=bounds))


def without_contexts(old: Fitted, before: int) -> Fitted:
    """The posterior keeps what the events before that one taught; their contexts are erased."""
    contexts, events = old.history.events()
    history = History([(contexts[events["number"] >= before], events[events["number"] >= before])])
    recent = old.sample.numbers >= before
    kept_sample = sample.Sample(old.sample.contexts[recent], old.sample.numbers[recent])
    state = old.state._replace(ball=_emptied(old.state.basis, old.state.ball))
    new = replace(old, state=state, history=history, sample=kept_sample, erased=before)
    return _refilled(new, old, replay=False)


def without_columns(old: Fitted, columns: Ints) -> Fitted:
    """They count as missing in all that is kept, so the next refit finds them new."""

    def cleared(rows: NDArray[Any], value: float) -> NDArray[Any]:
        return np.where(np.isin(np.arange(rows.shape[-1]), columns), value, rows)

    (contexts, events), basis = old.history.events(), old.state.basis
    scaling = basis.scaling._replace(factor=cleared(basis.scaling.factor, 0))
    return replace(
        old,
        state=old.state._replace(basis=basis._replace(scaling=scaling)),
        priors=old.priors._replace(relevance=cleared(old.priors.relevance, 1)),
        sample=old.sample._replace(contexts=cleared(old.sample.contexts, np.nan)),
        history=History([(cleared(contexts, np.nan), events)]),
    )


def _fit_features(
    old: Fitted, rows: Floats, contexts: Floats, events: Records
) -> tuple[features.Basis, priors.Priors]:
    scaling, new = fit_scaling(rows), old.priors
    if old.settings.learn_priors:
        new = priors.improved(new, old.state.posterior, old.state.basis)
    relevance = np.r_[new.relevance, np.ones(rows.shape[1] - len(new.relevance))]
    if np.count_nonzero(scaling.factor) > features.MOST_LINEAR and old.settings.learn_priors:
        latest = slice(-WINDOW // 4, None)
        found = priors.screened(
            scaled(scaling, contexts[latest]), events["item"][latest], events["payoff"][latest]
        )
        relevance = np.maximum(relevance, found)
        relevance /= relevance.mean()
    rng = np.random.default_rng([old.seed, old.events])
    return features.fit_basis(scaling, rows, relevance, rng), new._replace(relevance=relevance)


def _untrained(
    settings: Settings,
    tree: Tree,
    basis: features.Basis,
    prior: priors.Priors,
    axis_variances: Floats,
    ball: balls.Ball | None,
) -> Parts:
    gaussians = posterior.untrained(
        len(tree.kind), priors.weight_variances(prior, basis), basis.power, axis_variances
    )
    posterior.add_nodes(gaussians, tree, clusters=settings.tree)
    return assembled(settings, basis, gaussians, _emptied(basis, ball), new_bounds(gaussians))


def _emptied(basis: features.Basis, old: balls.Ball | None) -> balls.Ball:
    """An empty ball that goes on with an old one's radii and strengths."""
    if old is None:
        fits = np.zeros((balls.SCALES, len(balls.STRENGTHS)))
        return balls.empty_ball(basis, np.ones(2, np.float32), fits)
    return balls.empty_ball(basis, np.median(old.radii, axis=0), old.fits)._replace(fading=old.fading)


def _refilled(new: Fitted, old: Fitted, *, replay: bool) -> Fitted:
    """Put the history in the ball, and in a `replay` learn it again."""
    (contexts, events), state = new.history.events(), new.state
    events["payoff"] = new.payoff_scale.normalised(events["payoff"])
    if replay:
        # Slots and items are slow to sort out which earned what, so each replay starts from the last.
        means = old.state.posterior.slots[: posterior.SLOTS, 0]
        state.posterior.slots[: posterior.SLOTS, 0] = (means - means[0]) * (means != 0)
    mode, scratch = training.REPLAY if replay else training.REMEMBER, training.new_scratch(state)
    training.train(
        new.tree, state, new.guard, scratch, contexts, events, NO_USERS, new.payoff_scale.weight, mode
    )
    rebalance(new.tree, state.posterior)
    return refreshed(replace(new, history=History(list(new.history.parts), new.history.joined)))


def refreshed(fitted: Fitted) -> Fitted:
    state, upwards = fitted.state, outline(fitted.tree).nodes[::-1].copy()
    refresh_all(fitted.tree, state.posterior, state.drift, state.exploration, state.bounds, upwards, False)
    return fitted


def _axis_variances(settings: Settings, tree: Tree) -> Floats:
    return posterior.axis_variances_of(tree)[: tree.centre.shape[1] * settings.shared]


def _log_odds(scale: payoffs.PayoffScale, events: Records) -> float:
    """Of the mean payoff."""
    mean: Doubles = scale.normalised(events["payoff"]).clip(0, 1).mean().clip(1e-7, 1 - 1e-7)
    return float(np.log(mean / (1 - mean)))
