"""Put a log's requests to one candidate, note what it would have done, and teach it what happened."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import groupby

import msgspec
import numpy as np

from bandwood.arrays import Doubles, Floats, Ints, Longs
from bandwood.catalog.tree import NO_NODE
from bandwood.context.encoder.frames import as_dicts
from bandwood.errors import BandwoodError
from bandwood.evaluation.candidates import Candidate
from bandwood.evaluation.choices import Choices, layered, read_choices
from bandwood.evaluation.inputs import encoded
from bandwood.evaluation.requests import logged_requests
from bandwood.logs import LogBatch
from bandwood.observations import EventTable
from bandwood.policies.menu import SLOTS_PER_MENU
from bandwood.policies.slates import CHUNK_ROWS, Pool, cores
from bandwood.recommender.events import Decided, Finished, Terms
from bandwood.recommender.ranker import Lookup
from bandwood.recommender.request import DEFAULT_PLACEMENT, Request

PINNED = -1
_LAST_SLOT = 1000  # that is taught


class Record:
    """What one candidate would have done at each row. `history` is what people did meanwhile."""

    def __init__(self, candidate: Candidate, rows: int, seed: int, history: EventTable | None) -> None:
        self.candidate, self._shop = candidate, candidate.recommender
        self.tree = self._shop.catalog.tree
        self.layers = layered(self.tree)
        self.items = np.full(rows, NO_NODE, np.int32)
        self.slots = np.zeros(rows, np.int32)  # each row's place among the drawn slots of its list, or PINNED
        self.choices = Choices.empty(rows, len(self.layers))
        self.is_personal = False  # whether any list depended on a user or on given items
        self.knew_until = self._shop.behaviour.latest  # the time of the last event that it came with
        self._rng, self._history = np.random.default_rng(seed), history
        self._event_times = np.zeros(0) if history is None else history.frame["time"].to_numpy()
        self._events_told = int(np.searchsorted(self._event_times, self.knew_until, "right"))

    def follow(self, start: int, batch: LogBatch, payoffs: Doubles) -> None:
        """Ask about all rows of a stretch, and only then teach them."""
        rows = slice(start, start + len(payoffs))
        self.items[rows] = self._shop.catalog.find_all(batch.items.to_list())
        self.slots[rows] = positions = positions_of(batch)
        requests, numbers = logged_requests(batch.extras)
        contexts = encoded(self._shop.encoder, batch.contexts)
        affinities = np.full(len(payoffs), np.nan)
        for group, now in self._alike(batch, numbers):
            request = requests[numbers[group[0]]]
            if query := self._query(request, now):
                self._ask(query, contexts[group], start + group)
                if query.blend and query.blend.is_personal:
                    affinities[group] = query.blend.affinities.of(self.items[start + group])
                    self.is_personal |= bool(request.user or request.given)
        if not self.candidate.learns:
            return
        if any(each.placement != DEFAULT_PLACEMENT for each in requests) or not np.isnan(affinities).all():
            self._teach_decisions(batch, [requests[number] for number in numbers], affinities, payoffs)
        elif (known := self.items[rows] != NO_NODE).any():
            items, features = batch.items.filter(known), batch.contexts.filter(known)
            self._shop.learn(features, items, payoffs[known], positions=positions[known])

    def _alike(self, batch: LogBatch, requests: Longs) -> Iterator[tuple[Longs, float]]:
        """Rows with one request and no event between them, and their time. The events are told on the way."""
        times = np.zeros(len(requests)) if batch.times is None else batch.times
        events_before = np.searchsorted(self._event_times, times)
        keys = events_before * len(requests) + requests
        order = np.argsort(keys, kind="stable")
        for group in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1):
            if self._history and (known := int(events_before[group[0]])) > self._events_told:
                self._shop.observe(self._history.part(self._events_told, known))
                self._events_told = known
            yield group, max(float(times[group[0]]), self._shop.behaviour.latest)

    def _query(self, request: Request, now: float) -> Lookup | None:
        """None where a filter names a category or a column that the catalog no longer has."""
        try:
            return self._shop.ranker.query(request, now)
        except BandwoodError:
            return None

    def _ask(self, query: Lookup, contexts: Floats, rows: Longs) -> None:
        pinned, positions = [pin.slot for pin in query.pins], self.slots[rows]
        slots = np.where(np.isin(positions, pinned), PINNED, positions - np.searchsorted(pinned, positions))
        self.slots[rows] = slots
        for slot in np.unique(slots[(slots != PINNED) & (slots < SLOTS_PER_MENU)]):
            draws = self._rng.random((np.count_nonzero(slots == slot), slot + 1))
            _in_chunks(partial(self._read, query.pool), contexts[slots == slot], rows[slots == slot], draws)

    def _read(self, pool: Pool, contexts: Floats, rows: Longs, draws: Doubles) -> None:
        menu = pool.scorer.menu(contexts, pool.allowed)
        found = read_choices(self.tree, self.layers, pool.allowed, menu, self.items[rows], draws)
        self.choices.chances[rows], self.choices.members[rows], self.choices.drawn[rows] = found

    def _teach_decisions(
        self, batch: LogBatch, requests: list[Request], affinities: Doubles, payoffs: Doubles
    ) -> None:
        """As if they were its own lists, so that each placement learns how far to trust behaviour."""
        contexts, positions = list(as_dicts(batch.contexts)), positions_of(batch)
        ids = batch.extras["decision_id"].to_list() if "decision_id" in batch.extras else range(len(payoffs))
        for _, group in groupby(range(len(payoffs)), ids.__getitem__):
            rows = list({batch.items[row]: row for row in group if positions[row] < _LAST_SLOT}.values())
            if not rows:
                continue
            # A slot that has no row holds an id that no catalog has, and teaches nothing.
            items = [f"\0{slot}" for slot in range(positions[rows].max() + 1)]
            known = np.zeros(len(items))
            for row in rows:
                items[positions[row]], known[positions[row]] = batch.items[row], affinities[row]
            request = msgspec.structs.replace(requests[rows[0]], context=contexts[rows[0]], user=None)
            decision = Decided(self._shop.ledger.ids.new(), 0.0, request, items)
            decision.terms = None if np.isnan(known).any() else Terms(known.tolist())
            rewards = {items[positions[row]]: float(payoffs[row]) for row in rows}
            self._shop.apply(decision)
            self._shop.apply(Finished(decision.id, rewards))


def positions_of(batch: LogBatch) -> Ints:
    return np.zeros(len(batch.rewards), np.int32) if batch.positions is None else batch.positions


def _in_chunks(
    work: Callable[[Floats, Longs, Doubles], None], contexts: Floats, rows: Longs, draws: Doubles
) -> None:
    if len(rows) <= CHUNK_ROWS:
        work(contexts, rows, draws)
        return
    cuts = range(CHUNK_ROWS, len(rows), CHUNK_ROWS)
    with ThreadPoolExecutor(cores()) as pool:
        list(pool.map(work, np.split(contexts, cuts), np.split(rows, cuts), np.split(draws, cuts)))
