"""The side of a recommender that only reads: lists, their probabilities, and explanations."""

from collections.abc import Mapping, Sequence
from hashlib import blake2b
from typing import Any

import numpy as np
from msgspec import Struct

from bandwood.arrays import Doubles, Floats, Ints
from bandwood.catalog.allowed import EVERYTHING, NO_ITEMS, Allowed, without
from bandwood.catalog.tree import NO_NODE, ROOT
from bandwood.context.encoder import Flat
from bandwood.errors import BandwoodError, UnknownItem, brief
from bandwood.policies import slates
from bandwood.policies.menu import SLOTS_PER_MENU, Slates
from bandwood.policies.uniform import UniformLearner
from bandwood.recommender.blend import Blend
from bandwood.recommender.events import Terms, Trial
from bandwood.recommender.model import Model, with_placement
from bandwood.recommender.pins import Pin, find_fallback, find_pins, lay_out, with_pins
from bandwood.recommender.request import DEFAULT_PLACEMENT, MAX_SLOTS, NO_FILTER, Request, parse_request
from bandwood.results import Explanation


class Lists(Struct, gc=False):
    """A row for each context, and a column for each slot."""

    items: Any  # ids
    probabilities: Doubles
    scores: Doubles  # NaN for an item that the model did not score
    terms: list[Terms] | None

    def row(self, row: int) -> tuple[list[str], list[float], list[float | None], Terms | None]:
        scores = [score if score == score else None for score in self.scores[row].tolist()]
        terms = self.terms[row] if self.terms else None
        return self.items[row].tolist(), self.probabilities[row].tolist(), scores, terms


class Lookup(Struct, gc=False):
    """A request, looked up in the model."""

    pool: slates.Pool  # without the pinned items
    pins: list[Pin]
    blend: Blend | None  # None where the policy alone decides
    fallback: list[Pin] | None = None  # the caller's own list for the holdout, in place of the pool

    def layout(self, k: int) -> list[Pin | None]:
        """The fixed item of each slot, or None for a slot that is drawn."""
        if self.fallback is None:
            return lay_out(self.pins, self.pool.size, k)
        rest = iter(self.fallback)
        return [pin or next(rest) for pin in lay_out(self.pins, len(self.fallback), k)]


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

    def parse(self, context: Any, k: int, options: Mapping[str, Any]) -> tuple[Request, Floats]:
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
        blend = Blend.if_needed(model, request, given, now, allowed)
        if trial and trial.held:
            fallback = None if request.fallback is None else find_fallback(request.fallback, catalog, allowed)
            return Lookup(slates.Pool(UniformLearner(), catalog.tree, allowed), pins, blend, fallback)
        scorer, step = (blend, blend.slots_per_menu) if blend else (model.learner, SLOTS_PER_MENU)
        pool = slates.Pool(scorer, catalog.tree, allowed, model.settings.per_cluster, step)
        return Lookup(pool, pins, blend)

    def choose(
        self, request: Request, rows: Floats, now: float, rng: np.random.Generator, trial: Trial | None = None
    ) -> Lists:
        """A list for each of the encoded contexts in `rows`."""
        query, is_held = self.query(request, now, trial), trial is not None and trial.held
        layout = query.layout(request.k) if query.pins or query.fallback is not None else None
        slots = min(request.k, query.pool.size) if layout is None else layout.count(None)
        if slots > MAX_SLOTS:
            raise BandwoodError(f"a list holds at most {MAX_SLOTS:,} items; give a smaller k")
        lists = slates.fill(query.pool, rows, rng.random((len(rows), slots)), self.threads)
        if is_held:
            lists.scores[:] = np.nan
        if layout is not None:
            lists = with_pins(lists, layout, rows, None if is_held else query.pool.scorer)
        return self._named(lists, layout, rows, query.blend)

    def probability(self, request: Request, row: Floats, now: float, item: str, after: list[str]) -> float:
        """The chance that `item` fills the slot after those of `after`. With no user, outside the holdout."""
        catalog, query = self.model.catalog, self.query(request, now, self.trial(request, None))
        layout = query.layout(len(after) + 1)
        layout += [None] * (len(after) + 1 - len(layout))
        if pin := layout[-1]:
            return float(pin.item == self.model.product(item))
        if (leaf := catalog.find(item)) == NO_NODE or query.fallback is not None:
            return 0.0
        shown = [catalog.find(each) for each, pin in zip(after, layout, strict=False) if pin is None]
        return slates.probability(query.pool, row, shown, leaf)

    def explain(self, request: Request, row: Floats, now: float, item: str) -> Explanation:
        catalog, (low, high) = self.model.catalog, self.model.settings.reward_range
        if (leaf := catalog.find(item)) == NO_NODE:
            raise UnknownItem(f"item {brief(item)} is not in the catalog; check the id, or add it")
        query = self.query(request, now)
        parts = {"lowest reward": low} if low else {}
        for name, payoff in query.pool.scorer.explain(row, leaf).items():
            parts[name] = float(payoff) * (high - low)
        path = [catalog.name(node) for node in catalog.path(leaf) if node not in (ROOT, leaf)]
        why = [f"pinned to slot {pin.slot}" for pin in query.pins if pin.leaf == leaf]
        why += query.blend.reasons(leaf) if query.blend else []
        return Explanation(catalog.ids[leaf], sum(parts.values()), path, parts, why)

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

    def _named(
        self, lists: Slates, layout: list[Pin | None] | None, rows: Floats, blend: Blend | None
    ) -> Lists:
        ids, (low, high), terms = self.model.catalog.ids[lists.items], self.model.settings.reward_range, None
        for slot, pin in enumerate(layout or ()):
            if pin:
                ids[:, slot] = pin.item
        scores = lists.scores if (low, high) == (0, 1) else low + (high - low) * lists.scores
        if blend and blend.is_personal:
            terms = [blend.terms(rows[row], lists.items[row]) for row in range(len(rows))]
        return Lists(ids, lists.probabilities, scores, terms)
