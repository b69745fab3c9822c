"""Decide which rows answer the question, score them, and label what each figure rests on."""

import math
from collections.abc import Sequence

import numpy as np

from bandwood.arrays import Doubles, Flags, Ints
from bandwood.catalog.tree import NO_NODE
from bandwood.errors import BandwoodError
from bandwood.evaluation.choices import Choices
from bandwood.evaluation.inputs import missing_fields
from bandwood.evaluation.record import PINNED, Record
from bandwood.evaluation.results import Comparison, Estimate, Evaluation
from bandwood.evaluation.scoring import ESTIMATORS, LoggedRows, Scores, score
from bandwood.evaluation.verdict import judge, overall
from bandwood.evaluation.walk import LogArrays
from bandwood.logs import Log, fitted_share
from bandwood.policies.menu import SLOTS_PER_MENU
from bandwood.tables.columns import listed

# Below this share, rows that a model seems to know may be equal to its own by chance.
CHANCE_OVERLAP = 0.03
# Smaller numbers in a column of times only count the rows or the days.
LEAST_SECONDS = 1e8

NO_PROBABILITIES = (
    "The log has no probabilities, so the figures rest on assumptions that no number of rows can check. "
    "Log the chance with which each item was shown, or name that column with --probability."
)
UNCONFOUNDED = "that the logger chose without regard to the visitor or the time"
INDEPENDENT_SLOTS = "that an item's reward does not depend on the rest of its list"
FAIR_TEST = "that the model gains nothing from having seen these rows"


def findings(
    log: Log, arrays: LogArrays, records: Sequence[Record], *, source: str | None, warnings: list[str]
) -> Evaluation:
    # A pinned slot is nobody's choice, so the first slot is the first that was drawn.
    arrays = arrays._replace(positions=np.min([record.slots for record in records], axis=0))
    usable = ~arrays.held_out & (arrays.positions != PINNED) & (arrays.positions < SLOTS_PER_MENU)
    has_lists = bool(arrays.positions[usable].any())
    # Past the first slot, neither conditional probabilities nor a model's `per_cluster` give exact weights.
    spreads_lists = any(record.candidate.recommender.settings.per_cluster for record in records)
    first_slot_only = has_lists and (log.conditional or spreads_lists)
    scored = usable & (arrays.positions == 0) if first_slot_only else usable
    if not scored.any():
        raise BandwoodError(
            "No row can be scored. Give a log with the top of each list, outside the holdout."
        )

    estimates, whole_list, comparisons = [], [], []
    for record in records:
        name, obstacle = record.candidate.name, _seen_before(record, log, arrays)
        assumed = [FAIR_TEST] * bool(obstacle) + [UNCONFOUNDED] * (not log.has_probabilities)
        scores = _score(arrays, record, scored)
        estimates += _estimates(name, scores, log, assumed)
        obstacle = obstacle or (_too_small(scores) if log.has_probabilities else NO_PROBABILITIES)
        comparisons.append(_comparison(name, scores, log, len(records), obstacle))
        if first_slot_only:
            whole_list += _estimates(name, _score(arrays, record, usable), log, [*assumed, INDEPENDENT_SLOTS])
    return Evaluation(
        verdict=overall([comparison.verdict for comparison in comparisons]),
        logged=_reward(log, arrays.payoffs[scored].mean()),
        estimates=estimates,
        comparisons=comparisons,
        quantity=_quantity(has_lists, first_slot_only),
        rows=int(scored.sum()),
        reward_range=log.reward_range,
        whole_list=whole_list,
        whole_list_logged=_reward(log, arrays.payoffs[usable].mean()) if first_slot_only else None,
        remarks=[*_row_remarks(arrays, records), *_field_remarks(log, records)],
        source=source,
        period=(float(arrays.times[0]), float(arrays.times[-1])) if arrays.times[0] > LEAST_SECONDS else None,
        reward_column=next((role.column for role in log.roles if role.role == "reward"), "reward"),
        log_rows=log.rows + log.bad_rows,
        skipped_rows=log.bad_rows,
        warnings=warnings,
    )


def _score(arrays: LogArrays, record: Record, chosen: Flags) -> Scores:
    contexts, payoffs, probabilities, positions, *_ = LogArrays._make(column[chosen] for column in arrays)
    items, choices = record.items[chosen], Choices._make(column[chosen] for column in record.choices)
    if np.isnan(probabilities[0]):
        probabilities = _frequencies(items, positions)
    # To the reward model, the position is one more field of the context.
    contexts = np.column_stack([contexts, (positions / max(positions.std(), 1e-9)).astype(np.float32)])
    return score(
        record.tree,
        record.layers,
        LoggedRows(contexts, items, payoffs, probabilities),
        choices,
        may_pool=not record.is_personal,
    )


def _frequencies(items: Ints, positions: Ints) -> Doubles:
    """How often the log shows each row's item in that position."""
    pairs = (items.astype(np.int64) - NO_NODE) * SLOTS_PER_MENU + positions
    return np.asarray(np.bincount(pairs)[pairs] / np.bincount(positions)[positions])


def _seen_before(record: Record, log: Log, arrays: LogArrays) -> str | None:
    if record.candidate.learns:
        return None
    if record.is_personal and np.mean(arrays.times < record.knew_until) > CHANCE_OVERLAP:
        return (
            "The model has learned what people did during or after this log, which flatters it. "
            "Score it on a later log, or use --policy to learn along this one."
        )
    share = fitted_share(record.candidate.recommender, log)
    if share < CHANCE_OVERLAP:
        return None
    return (
        f"The model was fitted to about {share:.0%} of these rows, which flatters it. "
        "Score it on a later log, or use --policy to learn along this one."
    )


def _too_small(scores: Scores) -> str | None:
    """True probabilities cannot make the weights average more than 1."""
    surplus = scores.averages["ips"].weights - 1
    if surplus.mean() < 0.25 or surplus.sum() < 5 * math.sqrt(surplus @ surplus):
        return None
    return (
        f"The probabilities cannot be right: they are about {1 + surplus.mean():,.1f} times too small. "
        "Each must be the chance of that one item in that slot."
    )


def _estimates(policy: str, scores: Scores, log: Log, assumed: list[str]) -> list[Estimate]:
    own = {
        "replay": None if scores.uniform_logger else "that the logger chose uniformly, which it did not",
        "dm": "that the reward model is right",
        "tree": "that the reward model ranks the items of a cluster well" if scores.is_pooled else None,
    }
    return [
        Estimate(
            policy,
            estimator,
            None if math.isnan(average.value) else _reward(log, average.value),
            _reward(log, scores.interval(estimator).low),
            _reward(log, scores.interval(estimator).high),
            average.effective_rows,
            scores.ever_shown if estimator == "dm" else average.support,
            ", and ".join(filter(None, [*assumed, own.get(estimator)])) or None,
        )
        for estimator, average in ((estimator, scores.averages[estimator]) for estimator in ESTIMATORS)
    ]


def _comparison(policy: str, scores: Scores, log: Log, policies: int, obstacle: str | None) -> Comparison:
    verdict, reason, gain, rows_needed = judge(scores, policies=policies, obstacle=obstacle)
    span = log.reward_range[1] - log.reward_range[0]
    known = log.has_probabilities and (scores.uniform_logger or not scores.is_pooled)
    return Comparison(
        policy=policy,
        verdict=verdict,
        reason=reason,
        difference=span * scores.gain(scores.basis),
        low=span * gain.low,
        high=span * gain.high,
        rows_needed=rows_needed,
        clusters=scores.clusters if scores.is_pooled else None,
        cluster_probabilities="known" if known else "estimated",
        estimator=scores.basis,
    )


def _quantity(has_lists: bool, first_slot_only: bool) -> str:
    if first_slot_only:
        return "the mean reward of the first slot"
    if has_lists:
        return (
            f"the mean reward of a slot, by each item's chance at its position, assuming {INDEPENDENT_SLOTS}"
        )
    return "the mean reward of a recommendation"


def _row_remarks(arrays: LogArrays, records: Sequence[Record]) -> list[str]:
    deep = arrays.positions >= SLOTS_PER_MENU
    counts = {
        "Holdout rows, which are learned from but not scored": arrays.held_out,
        "Pinned rows, which are learned from but not scored": arrays.positions == PINNED,
        f"Rows past position {SLOTS_PER_MENU}, which are learned from but not scored": deep,
    }
    for record in records:
        name, unknown, empty = record.candidate.name, record.items == NO_NODE, record.choices.drawn == NO_NODE
        counts[f"Rows whose item {name} does not have, which count only for the logged system"] = unknown
        counts[f"Rows whose filters leave {name} nothing to show from its catalog"] = (
            empty & ~deep & (arrays.positions != PINNED)
        )
    return [f"{label}: {rows.sum():,}." for label, rows in counts.items() if rows.any()]


def _field_remarks(log: Log, records: Sequence[Record]) -> list[str]:
    models = [record.candidate for record in records if not record.candidate.learns]
    return [
        f"The log lacks fields that {model.name} reads, so it was scored without them: {listed(fields)}."
        for model in models
        if (fields := missing_fields(log, model.recommender.encoder))
    ]


def _reward(log: Log, payoff: float) -> float:
    low, high = log.reward_range
    return float(low + (high - low) * payoff)
