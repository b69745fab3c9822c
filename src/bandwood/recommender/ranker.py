"""The side of a recommender that only reads: lists, their probabilities, and explanations."""

from collections.abc import Sequence
from hashlib import blake2b
from typing import Any

import numpy as np
from msgspec import Struct

from bandwood.arrays import Doubles, Floats, Ints
from bandwood.catalog.allowed import EVERYTHING, NO_ITEMS, Allowed, count, count_anywhere, without
from bandwood.catalog.tree import NO_NODE, ROOT
from bandwood.context.encoder import Flat
from bandwood.errors import BandwoodError, UnknownItem, brief
from bandwood.policies import slates
from bandwood.policies.menu import SLOTS_PER_MENU, Slates
from bandwood.policies.protocol import Scorer
from bandwood.policies.uniform import UniformLearner
from bandwood.recommender.blend import Blend
from bandwood.recommender.events import Trial
from bandwood.recommender.model import Model, with_placement
from bandwood.recommender.pins import Pin, find_pins, lay_out
from bandwood.recommender.reasons import reasons
from bandwood.recommender.request import (
    DEFAULT_PLACEMENT,
    MAX_SLOTS,
    NO_FILTER,
    Options,
    Request,
    parse_request,
)
from bandwood.results import Explanation


class Lists(Struct, gc=False):
    """A row for each context, and a column for each slot."""

    items: Any  # ids
    probabilities: Doubles
    scores: Doubles  # NaN for an item that the model did not score
    affinities: list[list[float]] | None

    def row(self, row: int) -> tuple[list[str], list[float], list[float | None], list[float] | None]:
        scores = [score if score == score else None for score in self.scores[row].tolist()]
        affinities = None if self.affinities is None else self.affinities[row]
        return self.items[row].tolist(), self.probabilities[row].tolist(), scores, affinities


class Lookup(Struct, gc=False):
    """A request, looked up in the model."""

    pool: slates.Pool  # without the pinned items
    pins: list[Pin]
    blend: Blend | None  # None where the policy alone decides


class Ranker:
    """Nothing here changes the model, or reads a clock or a random stream of its own."""

    def __init__(self, model: Model, threads: int | None = None, holdout: float = 0.0) -> None:
        self.model, self.threads, self.holdout = model, threads, holdout

    def trial(self, request: Request, rng: np.random.Generator | None) -> Trial | None:
        """A user's group follows from the account's id, so it is the same in every process."""
        if not self.holdout:
            return None
        if request.user is None:
            held = rng is not None and rng.random() < self.holdout
        else:
            key = f"{self.model.settings.seed} {self.model.behaviour.account(request.user)}".encode()
            held = int.from_bytes(blake2b(key, digest_size=8).digest()) < self.holdout * 2**64
        return Trial("random" if request.fallback is None else "fallback", self.holdout, bool(held))

    def parse(self, context: Any, k: int, options: Options) -> tuple[Request, Floats]:
        """A caller's arguments as a request, and its context as one row."""
        request = parse_request(self.model.encoder.flatten(context), k, **options)
        return request, self.encode([request.context], request.placement)

    def encode(self, contexts: list[Flat], placement: str) -> Floats:
        return self.model.encoder.rows([with_placement(context, placement) for context in contexts])

    def encode_batch(self, contexts: Any, placement: str) -> Floats:
        """For a frame or an array too."""
        rows = self.model.encoder.encode(contexts)
        if placement != DEFAULT_PLACEMENT:
            blank, label = (self.encode([{}], each)[0] for each in (DEFAULT_PLACEMENT, placement))
            rows = np.where(np.isclose(blank, label, equal_nan=True), rows, label)
        return rows

    def query(self, request: Request, now: float, trial: Trial | None = None) -> Lookup:
        model, catalog = self.model, self.model.catalog
        given = self._known(request.given)
        allowed, pins = self._allowed(request, given), []
        if request.pin or request.filter.keep_unknown:
            pins = find_pins(request, catalog, allowed)
            allowed = without(catalog.tree, allowed, self._known([pin.item for pin in pins]))
        blend = Blend(model, request, given, now, allowed) if self._needs_blend(request, given) else None
        if trial and trial.held:
            return Lookup(slates.Pool(UniformLearner(), catalog.tree, allowed), pins, blend)
        scorer, step = (blend, blend.slots_per_menu) if blend else (model.learner, SLOTS_PER_MENU)
        return Lookup(
            slates.Pool(scorer, catalog.tree, allowed, model.settings.per_cluster, step), pins, blend
        )

    def choose(
        self, request: Request, rows: Floats, now: float, rng: np.random.Generator, trial: Trial | None = None
    ) -> Lists:
        """A list for each of the encoded contexts in `rows`."""
        query = self.query(request, now, trial)
        fallback = self._fallback(request, query, trial)
        free = _size(query.pool) if fallback is None else len(fallback)
        layout = lay_out(query.pins, free, request.k) if query.pins else None
        slots = min(request.k, free) if layout is None else layout.count(None)
        if slots > MAX_SLOTS:
            raise BandwoodError(f"a list holds at most {MAX_SLOTS:,} items; give a smaller k")
        if fallback is None:
            drawn = slates.fill(query.pool, rows, rng.random((len(rows), slots)), self.threads)
        else:
            drawn = Slates(np.tile(fallback[:slots], (len(rows), 1)), *np.ones((2, len(rows), slots)))
        if trial and trial.held:
            drawn.scores[:] = np.nan
        if layout is not None:
            drawn = self._pinned(query, layout, drawn, rows)
        return self._named(query, drawn, layout)

    def probability(self, request: Request, row: Floats, now: float, item: str, after: list[str]) -> float:
        """The chance that `item` fills the slot after those of `after`. With no user, outside the holdout."""
        catalog, trial = self.model.catalog, self.trial(request, None)
        query, leaf = self.query(request, now, trial), catalog.find(item)
        fallback = self._fallback(request, query, trial)
        free = _size(query.pool) if fallback is None else len(fallback)
        layout = lay_out(query.pins, free, len(after) + 1)
        layout += [None] * (len(after) + 1 - len(layout))
        if pin := layout[-1]:
            return float(pin.item == (item if leaf == NO_NODE else catalog.ids[leaf]))
        shown = [catalog.find(each) for each, pin in zip(after, layout, strict=False) if pin is None]
        if fallback is not None:
            return float([each for each in fallback.tolist() if each not in shown][:1] == [leaf])
        return 0.0 if leaf == NO_NODE else slates.probability(query.pool, row, shown, leaf)

    def explain(self, request: Request, row: Floats, now: float, item: str) -> Explanation:
        catalog, (low, high) = self.model.catalog, self.model.settings.reward_range
        if (leaf := catalog.find(item)) == NO_NODE:
            raise UnknownItem(f"item {brief(item)} is not in the catalog; check the id, or add it")
        query = self.query(request, now)
        parts = {"lowest reward": low} if low else {}
        for name, payoff in query.pool.scorer.explain(row, leaf).items():
            parts[name] = float(payoff) * (high - low)
        path = [catalog.name(node) for node in catalog.path(leaf) if node not in (ROOT, leaf)]
        why = reasons(self.model, request, query.pins, self._known(request.given), leaf)
        return Explanation(catalog.ids[leaf], sum(parts.values()), path, parts, why)

    def _needs_blend(self, request: Request, given: Ints) -> bool:
        model = self.model
        is_placed = request.placement != DEFAULT_PLACEMENT and model.adaptive is not None
        return (
            model.is_personal(given)
            or is_placed
            or bool(request.boost)
            or model.settings.objective != "clicks"
        )

    def _allowed(self, request: Request, given: Ints) -> Allowed:
        wanted = request.filter
        if wanted is NO_FILTER and not len(given):
            return EVERYTHING
        if wanted.exclude_seen and request.user is not None:
            kinds = wanted.exclude_seen if isinstance(wanted.exclude_seen, tuple) else None
            given = np.concatenate([given, self.model.behaviour.seen(request.user, kinds)])
        return self.model.catalog.allowed(wanted, given)

    def _known(self, items: Sequence[str]) -> Ints:
        if not items:
            return NO_ITEMS
        leaves = self.model.catalog.find_all(items)
        return leaves.compress(leaves != NO_NODE)

    def _fallback(self, request: Request, query: Lookup, trial: Trial | None) -> Ints | None:
        """The caller's own list for the holdout, which obeys the same filters and stock as the model's."""
        if request.fallback is None or not (trial and trial.held):
            return None
        tree, allowed = query.pool.tree, query.pool.allowed
        leaves = dict.fromkeys(self._known(request.fallback).tolist())
        return np.array([leaf for leaf in leaves if count_anywhere(tree, allowed, leaf)], np.int32)

    def _pinned(self, query: Lookup, layout: list[Pin | None], drawn: Slates, rows: Floats) -> Slates:
        shape, is_drawn = (len(rows), len(layout)), [pin is None for pin in layout]
        whole = Slates(np.empty(shape, np.int32), np.ones(shape), np.full(shape, np.nan))
        whole.items[:, is_drawn], whole.probabilities[:, is_drawn], whole.scores[:, is_drawn] = drawn
        scorer: Scorer = query.blend or self.model.learner
        for slot, pin in enumerate(layout):
            if pin:
                whole.items[:, slot] = pin.leaf
                if pin.leaf != NO_NODE and len(rows):
                    whole.scores[:, slot] = scorer.expect(rows, whole.items[:, slot].copy())
        return whole

    def _named(self, query: Lookup, lists: Slates, layout: list[Pin | None] | None) -> Lists:
        items, (low, high) = self.model.catalog.ids[lists.items], self.model.settings.reward_range
        for slot, pin in enumerate(layout or ()):
            if pin:
                items[:, slot] = pin.item
        scores = lists.scores if (low, high) == (0, 1) else low + (high - low) * lists.scores
        blend = query.blend
        affinities: Any = None
        if blend and blend.is_personal:
            affinities = blend.affinities.of(lists.items.ravel()).reshape(items.shape).tolist()
        return Lists(items, lists.probabilities, scores, affinities)


def _size(pool: slates.Pool) -> int:
    tree, allowed = pool.tree, pool.allowed
    return int(tree.size[ROOT] if allowed is EVERYTHING else count(tree, allowed, allowed.top))
