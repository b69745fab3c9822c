"""All that the default policy holds, and the refits that make one such whole from another."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandwood.arrays import Floats, Ints, Memory, Records, grown
from bandwood.catalog.layers import cluster_of, outline
from bandwood.catalog.tree import CATEGORY, ITEM, NO_NODE, SIMILAR, Tree
from bandwood.context.scaling import fit_scaling, scaled
from bandwood.policies.adaptive import training
from bandwood.policies.adaptive.guard import Guard, new_guard, with_new_cells
from bandwood.policies.adaptive.history import WINDOW, History
from bandwood.policies.adaptive.model import ball as balls
from bandwood.policies.adaptive.model import carry, features, payoffs, posterior, priors, sample
from bandwood.policies.adaptive.model.drift import Drift
from bandwood.policies.adaptive.model.placements import UNPLACED
from bandwood.policies.adaptive.model.slots import first_slots, mean_log_odds
from bandwood.policies.adaptive.outage import Outage, no_outage
from bandwood.policies.adaptive.retrieval.bounds import BOUND, refresh_all
from bandwood.policies.adaptive.retrieval.parts import Parts
from bandwood.policies.adaptive.settings import AdaptiveSettings

DRIFT = Drift()
FIRST_REFIT = 64
LONGEST_REPLAY = 10_000
NO_USERS = np.zeros(0, np.int64)


@dataclass
class Fitted:
    settings: AdaptiveSettings
    seed: int
    tree: Tree
    parts: Parts
    priors: priors.Priors
    guard: Guard
    sample: sample.Sample
    payoff_scale: payoffs.PayoffScale = field(default_factory=payoffs.PayoffScale)
    outage: Outage = field(default_factory=no_outage)
    history: History = field(default_factory=History)
    events: int = 0  # learned or held back
    checked: int = 0  # the events at which the need for a refit was last checked,
    due: int = FIRST_REFIT  # at which it is next,
    planned: int = FIRST_REFIT  # and at which one comes in any case
    erased: int = 0  # the contexts of the events before this one are gone

    @property
    def can_replay(self) -> bool:
        return not self.erased and self.events <= LONGEST_REPLAY


def blank(settings: AdaptiveSettings, tree: Tree, seed: int) -> Fitted:
    nothing, axis_variances = np.zeros((0, 0), np.float32), _axis_variances(settings, tree)
    has_clusters = settings.tree and np.isin(tree.kind[1:], (CATEGORY, SIMILAR)).any()
    first = priors.first_priors(related=bool(has_clusters or axis_variances.any()))
    basis = features.fit_basis(fit_scaling(nothing), nothing, first.relevance, np.random.default_rng(seed))
    parts = _untrained(settings, tree, basis, first, axis_variances, None)
    no_sample = sample.Sample(nothing, np.zeros(0, np.int64))
    return refreshed(Fitted(settings, int(seed), tree, parts, first, new_guard(), no_sample))


def assembled(
    settings: AdaptiveSettings,
    basis: features.Basis,
    gaussians: posterior.Posterior,
    ball: balls.Ball,
    bounds: Records,
) -> Parts:
    drift = DRIFT
    if life := settings.half_life:
        drift = drift._replace(leap=min(drift.leap, float(life)), fading=math.log(2) / life)
    ball = ball._replace(fading=drift.fading or math.log(2) / (4 * WINDOW))
    return Parts(basis, gaussians, drift, ball, features.PROBES * settings.ball, bounds)


def copied(old: Fitted) -> Fitted:
    """It shares with the old one only what learning does not change."""
    before, memory, parts = old.parts.posterior, Memory(), old.parts
    blocks = posterior.empty_blocks(before.blocks.prior, before.blocks.power)
    used = slice(before.totals[0]["blocks"])
    blocks.mean[used], blocks.standalone[used] = before.blocks.mean[used], before.blocks.standalone[used]
    blocks.covariance[used] = before.blocks.covariance[used]
    gaussians = memory.copy_fields(before)._replace(blocks=blocks, shared=memory.copy_fields(before.shared))
    return replace(
        old,
        parts=memory.copy_fields(parts)._replace(posterior=gaussians, ball=memory.copy_fields(parts.ball)),
        guard=memory.copy_fields(old.guard),
        outage=memory.copy_fields(old.outage),
        history=History(list(old.history.parts), old.history.joined),
    )


def needs_refit(fitted: Fitted) -> bool:
    """Whether the latest contexts or payoffs have left the range that the model was fitted to."""
    known, factor = fitted.sample.contexts, fitted.parts.basis.scaling.factor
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
    rows = sample.with_stand_ins(kept.contexts, old.parts.basis)
    basis, new_priors = _fit_features(old, rows, contexts, events)
    before = old.parts.posterior
    parts = _untrained(
        old.settings, old.tree, basis, new_priors, before.shared.axis_variances, old.parts.ball
    )
    scale = payoffs.fit_payoff_scale(events["payoff"], old.payoff_scale, afresh=old.can_replay)
    _, nearest_cells = features.transform_all(old.parts.basis, features.landmark_contexts(basis))
    guard = with_new_cells(old.guard, nearest_cells)
    new = replace(old, parts=parts, priors=new_priors, guard=guard, sample=kept, payoff_scale=scale)
    if not old.can_replay:
        # Frequent contexts hold most of the evidence, so they weigh more in how it is rewritten.
        frequent = sample.widened(contexts[:: len(contexts) // sample.SAMPLE_SIZE + 1], rows.shape[1])
        _carry_to_new_features(old, new, np.r_[rows, frequent], events)
    return _relearned(new, old)


def regrown(old: Fitted, tree: Tree, moved: Ints) -> Fitted:
    moved, basis, before = moved[: len(old.tree.kind)], old.parts.basis, old.parts.posterior
    parts = _untrained(
        old.settings, tree, basis, old.priors, _axis_variances(old.settings, tree), old.parts.ball
    )
    # The events of an item that is gone still teach the nearest of its clusters that is not.
    survivors = np.flatnonzero(moved != NO_NODE).astype(np.int32)
    nearest = moved[survivors][cluster_of(old.tree, survivors)]
    contexts, events = old.history.events()
    events["item"] = nearest[events["item"]]
    if not old.can_replay:
        items = np.flatnonzero((old.tree.kind == ITEM) & (moved != NO_NODE))
        by_item = carry.weight_map(old.tree.centre[items], tree.centre[moved[items]])
        carry.carry(before, parts.posterior, moved, np.eye(len(basis.power)), by_item)
    history, guard = History([(contexts, events)]), Memory().copy_fields(old.guard)
    return _relearned(replace(old, tree=tree, parts=parts, history=history, guard=guard), old)


def followed(old: Fitted, tree: Tree, changed: Ints) -> Fitted:
    """After an edit of the tree. The old arrays are changed."""
    parts, nodes = old.parts, len(tree.kind)
    gaussians = parts.posterior._replace(nodes=grown(parts.posterior.nodes, nodes))
    added = posterior.add_nodes(gaussians, tree, clusters=old.settings.tree)
    parts = parts._replace(posterior=gaussians, bounds=grown(parts.bounds, nodes))
    new = replace(old, tree=tree, parts=parts)
    stale = np.r_[changed, added].astype(np.int32)
    if len(stale) > nodes // 16:  # one pass over the tree is then quicker than a climb from each
        return refreshed(new)
    refresh_all(tree, parts, stale, True, np.zeros_like(parts.basis.power))
    return new


def without_contexts(old: Fitted, before: int) -> Fitted:
    """The posterior keeps what the events before that one taught; their contexts are erased."""
    contexts, events = old.history.events()
    history = History([(contexts[events["number"] >= before], events[events["number"] >= before])])
    recent = old.sample.numbers >= before
    kept_sample = sample.Sample(old.sample.contexts[recent], old.sample.numbers[recent])
    parts = old.parts._replace(ball=_emptied(old.parts.basis, old.parts.ball))
    new = replace(old, parts=parts, history=history, sample=kept_sample, erased=before)
    _pass_history(new, training.REMEMBER)
    return new


def without_columns(old: Fitted, columns: Ints) -> Fitted:
    """They count as missing in all that is kept, so the next refit finds them new."""

    def cleared(rows: NDArray[Any], value: float) -> NDArray[Any]:
        return np.where(np.isin(np.arange(rows.shape[-1]), columns), value, rows)

    (contexts, events), basis = old.history.events(), old.parts.basis
    scaling = basis.scaling._replace(factor=cleared(basis.scaling.factor, 0))
    return replace(
        old,
        parts=old.parts._replace(basis=basis._replace(scaling=scaling)),
        priors=old.priors._replace(relevance=cleared(old.priors.relevance, 1)),
        sample=old.sample._replace(contexts=cleared(old.sample.contexts, np.nan)),
        history=History([(cleared(contexts, np.nan), events)]),
    )


def _fit_features(
    old: Fitted, rows: Floats, contexts: Floats, events: Records
) -> tuple[features.Basis, priors.Priors]:
    scaling, new = fit_scaling(rows), old.priors
    if old.settings.learn_priors:
        new = priors.improved(new, old.parts.posterior, old.parts.basis, mature=not old.can_replay)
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
    settings: AdaptiveSettings,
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
    return assembled(settings, basis, gaussians, _emptied(basis, ball), np.zeros(len(tree.kind), BOUND))


def _emptied(basis: features.Basis, old: balls.Ball | None) -> balls.Ball:
    """An empty ball that goes on with an old one's radii and strengths."""
    if old is None:
        fits = np.zeros((balls.SCALES, len(balls.STRENGTHS)))
        return balls.empty_ball(basis, np.ones(2, np.float32), fits)
    return balls.empty_ball(basis, np.median(old.radii, axis=0), old.fits)._replace(fading=old.fading)


def _carry_to_new_features(old: Fitted, new: Fitted, rows: Floats, events: Records) -> None:
    before, after, basis = old.parts.posterior, new.parts.posterior, new.parts.basis
    by_context = carry.weight_map(
        *(features.transform_all(each, rows)[0] for each in (old.parts.basis, basis))
    )
    unmoved, by_item = (
        np.arange(len(old.tree.kind), dtype=np.int32),
        np.eye(len(before.shared.axis_variances)),
    )
    carry.carry(before, after, unmoved, by_context, by_item)
    # The constant now stands for another mix of contexts, so a node that has only that keeps its offset.
    light = (after.nodes["block"] == posterior.NO_BLOCK) & (after.nodes["variance"] < after.nodes["prior"])
    after.nodes["standalone"][light] = np.nan
    if new.payoff_scale[:2] != old.payoff_scale[:2]:
        was, now = (
            mean_log_odds(each.payoff_scale.normalised(events["payoff"]).clip(0, 1)) for each in (old, new)
        )
        after.slots[posterior.INTERCEPT] += now - was, 1


def _relearned(new: Fitted, old: Fitted) -> Fitted:
    """Put the history in the ball, and if the posterior was not carried, learn it again."""
    _pass_history(new, training.REPLAY if old.can_replay else training.REMEMBER)
    return refreshed(replace(new, history=History(list(new.history.parts), new.history.joined)))


def _pass_history(fitted: Fitted, mode: int) -> None:
    (contexts, events), parts, scale = fitted.history.events(), fitted.parts, fitted.payoff_scale
    events["payoff"], scratch = scale.normalised(events["payoff"]), training.new_scratch(parts)
    if mode == training.REPLAY and len(events):
        parts.posterior.slots[:] = first_slots(events, events["payoff"].clip(0, 1))
    training.train(
        fitted.tree,
        parts,
        fitted.guard,
        fitted.outage,
        scratch,
        contexts,
        events,
        NO_USERS,
        UNPLACED,
        scale.weight,
        mode,
    )


def refreshed(fitted: Fitted) -> Fitted:
    refresh_all(
        fitted.tree, fitted.parts, outline(fitted.tree).nodes, False, np.zeros_like(fitted.parts.basis.power)
    )
    return fitted


def _axis_variances(settings: AdaptiveSettings, tree: Tree) -> Floats:
    return posterior.axis_variances_of(tree)[: tree.centre.shape[1] * settings.shared]
