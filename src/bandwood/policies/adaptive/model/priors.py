"""How much each part of the model may matter, estimated from the posterior (empirical Bayes)."""

from typing import NamedTuple

import numpy as np

from bandwood.arrays import Doubles, Floats, Ints
from bandwood.policies.adaptive.model.features import CONSTANT, LINEAR, Basis, column_shares, feature_kinds
from bandwood.policies.adaptive.model.posterior import NO_BLOCK, ONE_ITEM, SHARED, Posterior

# Variances of log-odds for each level: of the constant, the linear and the radial features.
FIRST_GUESS = np.array([[3.0, 0.5, 0.5], [0.17, 0.03, 0.03], [0.15] * 3, [0.05] * 3, [0.02] * 3, [0.45] * 3])
# Where items have no features or categories, all that sets them apart falls to their own level.
LONE_ITEM = 1.1, 0.3, 0.3
PULL = 1.5  # the first guess counts as this many weights that are known exactly
# The most that a refit multiplies a variance by. Later on, drift distorts the evidence for a long step.
LONGEST_STEP, LONGEST_LATE_STEP = 5.0, 1.5
# Most items have had a show or two, from which a wide prior cannot be told from a low intercept.
WIDEST = 3.0, 300.0, 300.0


class Priors(NamedTuple):
    variances: Doubles  # (levels, kinds of feature)
    first_guess: Doubles
    relevance: Doubles  # per column of the context; multiplies the variances of its linear weights


def first_priors(*, related: bool) -> Priors:
    guess = FIRST_GUESS.copy()
    guess[ONE_ITEM] = guess[ONE_ITEM] if related else LONE_ITEM
    return Priors(guess.copy(), guess, np.ones(0))


def weight_variances(priors: Priors, basis: Basis) -> Floats:
    """The prior variance of the weight of each feature, for each level."""
    kinds = feature_kinds(basis)
    variances = priors.variances[:, kinds]
    variances[:, kinds == LINEAR] *= column_shares(basis.to_linear) @ priors.relevance
    return np.ascontiguousarray(variances, np.float32)


def improved(priors: Priors, posterior: Posterior, basis: Basis, *, mature: bool) -> Priors:
    """One step of Fisher scoring on the marginal likelihood: a prior widens if its means outgrew it."""
    scores, information = _scores(posterior)
    longest = LONGEST_LATE_STEP if mature else LONGEST_STEP
    kinds = feature_kinds(basis)
    by_kind = kinds[:, None] == np.arange(priors.variances.shape[1])
    steps = _steps(scores @ by_kind, information @ by_kind, priors.first_guess / priors.variances, longest)
    # A policy that believes items or contexts alike stops trying them, and never sees evidence against it.
    narrowest = priors.first_guess * np.c_[np.arange(len(steps)) != SHARED]
    variances = (priors.variances * steps).clip(narrowest, WIDEST)
    # What all linear features have in common is for the variances to take up.
    common = (scores @ by_kind / np.maximum(information @ by_kind, 1e-9))[:, [LINEAR]]
    linear, shares = kinds == LINEAR, column_shares(basis.to_linear)
    own_scores = (scores - common * information)[:, linear].sum(axis=0) @ shares
    own_information = information[:, linear].sum(axis=0) @ shares
    relevance = priors.relevance * _steps(own_scores, own_information, 1 / priors.relevance, longest)
    return Priors(
        variances, priors.first_guess, relevance / relevance.mean() if len(relevance) else relevance
    )


def screened(contexts: Floats, items: Ints, payoffs: Doubles) -> Doubles:
    """Relevance for a context too wide to keep whole: how plainly each column moves some item's payoff."""
    _, group, shows = np.unique(items, return_inverse=True, return_counts=True)
    errors = payoffs - (np.bincount(group, payoffs) / shows)[group]
    busiest = np.argsort(-np.bincount(group, errors**2), kind="stable")[:32]
    chi_squared = np.zeros(contexts.shape[1])
    for members in (group == each for each in busiest):
        moved = errors[members, None] * contexts[members]
        chi_squared += moved.sum(axis=0) ** 2 / np.maximum((moved**2).sum(axis=0), 1e-30)
    return np.asarray((chi_squared - len(busiest)) / np.sqrt(2 * len(busiest)) - 1).clip(0, 30)


def _steps(scores: Doubles, information: Doubles, to_guess: Doubles, longest: float) -> Doubles:
    steps = (scores + information + PULL * to_guess) / (information + PULL)
    return np.asarray(steps.clip(1 / longest, longest))


def _scores(posterior: Posterior) -> tuple[Doubles, Doubles]:
    """For each level and feature, twice the score and the Fisher information of its log prior variance."""
    nodes, blocks, shared = posterior.nodes, posterior.blocks, posterior.shared
    nodes, sums = nodes[nodes["variance"] < nodes["prior"]], np.zeros((*blocks.prior.shape, 2))
    constants = _terms(nodes["mean"][:, None], nodes["variance"][:, None, None], nodes["prior"][:, None])
    np.add.at(sums, (nodes["level"], CONSTANT), constants[:, 0])
    levels, full = (nodes[name][nodes["block"] != NO_BLOCK] for name in ("level", "block"))
    weights = _terms(blocks.mean[full, 1:], blocks.covariance[full, 1:, 1:], blocks.prior[levels, 1:])
    np.add.at(sums[:, 1:], levels, weights)
    np.add.at(sums[SHARED], shared.features, _terms(shared.mean, shared.covariance, shared.prior))
    return sums[..., 0], sums[..., 1]


def _terms(mean: Floats, covariance: Floats, prior: Floats) -> Floats:
    """What each weight of a Gaussian, or of a stack of them, adds to those two."""
    determined = np.eye(prior.shape[-1], dtype=np.float32) - covariance / np.sqrt(
        prior[..., None] * prior[..., None, :]
    )
    scores = mean**2 / prior - determined.diagonal(axis1=-2, axis2=-1)
    return np.stack([scores, np.square(determined).sum(axis=-1)], axis=-1)
