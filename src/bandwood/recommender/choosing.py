"""The part of a recommender that only reads: filters, choices, probabilities and explanations."""

import threading
from typing import Any

import numpy as np

from bandwood.arrays import Floats, Ints
from bandwood.catalog import Catalog
from bandwood.catalog.allowed import NO_ITEMS, Allowed, allow, count
from bandwood.catalog.tree import NO_NODE, ROOT
from bandwood.context.encoder import Encoder, Flat
from bandwood.errors import BandwoodError, brief
from bandwood.policies import slates
from bandwood.policies.menu import Slates
from bandwood.policies.protocol import Learner, Policy
from bandwood.recommender.inputs import as_id, leaves_of, whole_number
from bandwood.recommender.settings import Settings
from bandwood.results import Choice, Explanation, Recommendations

MAX_SLOTS = 25_000
# With no filter the table is empty, so this one serves any tree.
_EVERYTHING = Allowed(ROOT, False, np.full((2, 2), NO_NODE, np.int32))


class Chooser:
    """Nothing here changes the model or reads the clock. Without `rng`, its own random stream moves on."""

    catalog: Catalog
    encoder: Encoder
    policy: Policy
    learner: Learner
    settings: Settings
    threads: int | None
    _rng: np.random.Generator
    _lock: threading.RLock

    @property
    def reward_range(self) -> tuple[float, float]:
        return self.settings.reward_range

    def allowed(self, *, exclude: Any = (), among: Any = None, category: Any = None) -> Allowed:
        """The items that pass the filters. Unknown ids are ignored, and an unknown category raises."""
        excluded = (
            NO_ITEMS if exclude is None or (type(exclude) is tuple and not exclude) else self._known(exclude)
        )
        if among is None and category is None and not len(excluded):
            return _EVERYTHING
        if not isinstance(category, str | list | tuple | None):
            category = str(category)
        top = ROOT if category is None else int(self.catalog.category_node(category))
        listed = None if among is None else self._known(among)
        return allow(self.catalog.tree, top=top, among=listed, exclude=excluded)

    def choose(
        self,
        context: Any = None,
        k: int = 1,
        *,
        exclude: Any = (),
        among: Any = None,
        category: Any = None,
        rng: np.random.Generator | None = None,
    ) -> Choice:
        """What `recommend` would give, without opening a decision."""
        with self._lock:
            flat = self.encoder.flatten(context)
            return Choice(
                *self._choose(flat, k, self.allowed(exclude=exclude, among=among, category=category), rng)
            )

    def choose_many(
        self,
        contexts: Any,
        k: int = 1,
        *,
        exclude: Any = (),
        among: Any = None,
        category: Any = None,
        rng: np.random.Generator | None = None,
    ) -> Recommendations:
        """What `recommend_many` would give, without first finishing overdue decisions."""
        with self._lock:
            allowed = self.allowed(exclude=exclude, among=among, category=category)
            leaves, probabilities, scores = self._fill(self.encoder.encode(contexts), k, allowed, rng)
            return Recommendations(self.catalog.ids[leaves], probabilities, scores)

    def _probability(self, context: Any, item: Any, after: Any, allowed: Allowed) -> float:
        row, shown = self._row(context), leaves_of(self.catalog.leaf, after).tolist()
        leaf = self.catalog.leaf.get(as_id(item))
        return 0.0 if leaf is None else slates.probability(self._request(allowed), row, shown, leaf)

    def _explain(self, context: Any, item: Any) -> Explanation:
        item, (low, high) = as_id(item), self.reward_range
        if item not in self.catalog.leaf:
            raise BandwoodError(f"item {brief(item)} is not in the catalog; check the id, or add it")
        leaf = self.catalog.leaf[item]
        payoffs = self.learner.explain(self._row(context), leaf)
        parts = {"lowest reward": low} if low else {}
        parts |= {name: float(payoff) * (high - low) for name, payoff in payoffs.items()}
        path = [self.catalog.name(node) for node in self.catalog.path(leaf) if node not in (ROOT, leaf)]
        return Explanation(item, sum(parts.values()), path, parts)

    def _row(self, context: Any) -> Floats:
        return self.encoder.rows([self.encoder.flatten(context)])

    def _known(self, items: Any) -> Ints:
        leaves = leaves_of(self.catalog.leaf, items)
        return leaves.compress(leaves != NO_NODE)

    def _request(self, allowed: Allowed) -> slates.Request:
        return slates.Request(self.learner, self.catalog.tree, allowed, self.settings.per_cluster)

    def _choose(
        self, flat: Flat, k: int, allowed: Allowed, rng: np.random.Generator | None
    ) -> tuple[list[str], list[float], list[float]]:
        leaves, probabilities, scores = self._fill(self.encoder.rows([flat]), k, allowed, rng)
        return self.catalog.ids.take(leaves[0]).tolist(), probabilities.tolist()[0], scores.tolist()[0]

    def _fill(self, rows: Floats, k: int, allowed: Allowed, rng: np.random.Generator | None) -> Slates:
        tree = self.catalog.tree
        items = tree.size[ROOT] if allowed is _EVERYTHING else count(tree, allowed, allowed.top)
        slots = min(whole_number("k", k, 1), int(items))
        if slots > MAX_SLOTS:
            raise BandwoodError(f"a list holds at most {MAX_SLOTS:,} items; give a smaller k")
        draws = (rng or self._rng).random((len(rows), slots))
        filled = slates.fill(self._request(allowed), rows, draws, self.threads)
        low, high = self.settings.reward_range
        return filled if (low, high) == (0, 1) else filled._replace(scores=low + (high - low) * filled.scores)
