"""One item in one context: what it is expected to pay, and what it might."""

import math

import numpy as np

from bandwood.arrays import Records
from bandwood.catalog.tree import ROOT, Tree
from bandwood.compiled import inner_kernel
from bandwood.policies.adaptive.ageing import staleness
from bandwood.policies.adaptive.algebra import dot, multiply
from bandwood.policies.adaptive.ball import SAME, SUREST, WIDE, correct, row_of
from bandwood.policies.adaptive.likelihood import chance, weigh
from bandwood.policies.adaptive.mind import Mind
from bandwood.policies.adaptive.model import NO_BLOCK
from bandwood.policies.adaptive.priors import ONE_ITEM
from bandwood.policies.adaptive.temper import bonus
from bandwood.policies.adaptive.visit import (
    Visit,
    block_doubt,
    cluster_doubt,
    cluster_whim,
    inherited_share,
    offset_of,
)

APPRAISAL = np.dtype(
    [
        ("item", "i4"),
        ("final", "i4"),  # whether it has had the close look
        ("own", "f8"),  # parts of the mean of its log-odds
        ("clusters", "f8"),
        ("shared", "f8"),
        ("every_item", "f8"),
        ("bias_doubt", "f8"),  # parts of the variance
        ("context_doubt", "f8"),
        ("cluster_doubt", "f8"),
        ("shared_doubt", "f8"),
        ("inherits", "f8"),  # the share of the last two that counts
        ("whim", "f8"),  # what this request's whims about its clusters and features add
        ("hope", "f8"),  # hopeful log-odds, given the ball
        ("leverage", "f8"),  # what a rise in the model's log-odds does to them
        ("bold_hope", "f8"),
        ("doubt", "f8"),  # the variance behind them
        ("modelled", "f8"),  # the expected payoff without the ball
        ("score", "f8"),  # and with it
    ]
)


@inner_kernel
def look_roughly(tree: Tree, mind: Mind, visit: Visit, item: int, out: Records) -> None:
    """From the stored offsets, and the item's variance in an average context."""
    model, record, centre = mind.model, mind.model.nodes[item], tree.centre[item]
    out["item"], out["final"], out["score"] = item, False, np.nan
    out["own"], out["shared"] = offset_of(model, record, visit.features), dot(centre, visit.taste)
    out["every_item"] = offset_of(model, model.nodes[ROOT], visit.features) + model.slots[0, 0]
    mean, doubt, share, node = 0.0, 0.0, 1.0, tree.parent[item]
    whim = dot(centre, visit.fancy) - out["shared"]
    while node != ROOT:
        own, passed = cluster_doubt(model, visit, model.nodes[node])
        mean, doubt = mean + offset_of(model, model.nodes[node], visit.features), doubt + share * own
        whim += cluster_whim(mind, visit, node, share * own)
        node, share = tree.parent[node], share * passed
    out["clusters"], out["cluster_doubt"], out["whim"] = mean, doubt, whim
    multiply(centre[: len(visit.axes)], visit.taste_doubt, visit.axes)
    out["shared_doubt"] = max(dot(centre, visit.axes), 0.0)
    _set_doubt(mind, record, record["bias_doubt"] + record["context_doubt"], out)


@inner_kernel
def look_closely(mind: Mind, visit: Visit, out: Records) -> None:
    """Finish an appraisal by the item's own block, if it has one, and score it."""
    record = mind.model.nodes[out["item"]]
    if record["block"] != NO_BLOCK:
        _set_doubt(mind, record, block_doubt(mind.model, visit, record["block"]), out)
    inherited = out["inherits"] * (out["cluster_doubt"] + out["shared_doubt"])
    out["modelled"] = weigh(_mean(out), out["bias_doubt"] + out["context_doubt"] + inherited, 0.0)[0]
    sums = visit.tallies.sums[row_of(visit.tallies, out["item"])]
    out["final"], out["score"] = True, correct(mind.ball, sums, out["modelled"])[0]


@inner_kernel
def set_hopes(mind: Mind, visit: Visit, out: Records) -> None:
    temper, tallies = mind.temper, visit.tallies
    inherited = temper.cluster_doubt * out["cluster_doubt"] + temper.shared_doubt * out["shared_doubt"]
    bias_doubt = out["bias_doubt"] + out["inherits"] * inherited
    variance = bias_doubt + out["context_doubt"]
    # One payoff can only be so good: under great doubt, what counts is how likely the item is to pay.
    flatten = 1 / math.sqrt(1 + min(temper.flatness * mind.model.totals[0]["rate"], 1.0) * variance)
    hope = _mean(out) + math.sqrt(out["inherits"]) * out["whim"]
    hope = flatten * (hope + bonus(temper, mind.model.totals, bias_doubt, out["context_doubt"]))
    sums, kept = tallies.sums[row_of(tallies, out["item"])], 1.0
    returning = tallies.counts[SAME] and mind.ball.strengths[SAME]
    if returning or sums[2 * WIDE]:
        expected, kept = correct(mind.ball, sums, chance(hope))
        if returning:
            expected += _return_bonus(mind, expected, sums[2 * SAME], tallies.counts[SAME])
        expected = min(expected, 1 - SUREST)
        hope = math.log(expected / (1 - expected))
    out["hope"], out["doubt"] = hope, variance * flatten**2 * kept
    out["leverage"] = flatten * kept
    out["bold_hope"] = hope + out["leverage"] * temper.bold_doubt * math.sqrt(variance)


@inner_kernel
def log_odds(out: Records) -> tuple[float, float]:
    """The mean and variance, with the ball's correction."""
    inherited = out["inherits"] * (out["cluster_doubt"] + out["shared_doubt"])
    modelled, score = (
        min(max(out["modelled"], SUREST), 1 - SUREST),
        min(max(out["score"], SUREST), 1 - SUREST),
    )
    shift = math.log(score * (1 - modelled) / (modelled * (1 - score)))
    return _mean(out) + shift, out["bias_doubt"] + out["context_doubt"] + inherited


@inner_kernel
def _mean(appraisal: Records) -> float:
    return float(appraisal["own"] + appraisal["clusters"] + appraisal["shared"] + appraisal["every_item"])


@inner_kernel
def _set_doubt(mind: Mind, record: Records, doubt: float, out: Records) -> None:
    """Divide the item's own variance as it divides on average, and add what has drifted in since."""
    model, scale = mind.model, doubt / (record["bias_doubt"] + record["context_doubt"])
    drifted = staleness(model, mind.pace, record) * max(model.doubts[ONE_ITEM, 0] - record["bias_doubt"], 0.0)
    out["bias_doubt"], out["context_doubt"] = (
        scale * record["bias_doubt"] + drifted,
        scale * record["context_doubt"],
    )
    out["inherits"] = 1.0 if record["block"] == NO_BLOCK else inherited_share(model, ONE_ITEM, doubt)


@inner_kernel
def _return_bonus(mind: Mind, expected: float, shows: float, visits: float) -> float:
    """For a context that keeps coming back and has tastes of its own, an item is worth trying on it."""
    noise = expected * (1 - expected)
    trust = mind.ball.strengths[SAME] * noise
    unknown = trust / (1 + trust * (1 + shows))
    return (
        mind.temper.return_optimism
        * math.sqrt(noise * unknown * math.log(1 + visits * unknown))
        * (1 - expected)
    )
