"""Start a log or resume one, and square it with what the user gave on the command line."""

import asyncio
import hashlib
import logging
from dataclasses import asdict, dataclass, field
from itertools import islice
from pathlib import Path
from string import ascii_letters
from typing import Any

import numpy as np

from bandwood.catalog import Catalog, ItemColumns
from bandwood.catalog.layers import outline
from bandwood.errors import BandwoodError
from bandwood.policies import DEFAULT_POLICY
from bandwood.recommender import Recommender, events
from bandwood.service.service import Service
from bandwood.service.state import Replica, snapshots
from bandwood.service.stores import Store
from bandwood.storage import model_file
from bandwood.tables import name_key, read_table

log = logging.getLogger("bandwood")


@dataclass(frozen=True)
class Start:
    """What the user gave. Whatever they left out stays as the store has it."""

    source: Path | None = None  # a catalog, or a model
    columns: ItemColumns = field(default_factory=ItemColumns)
    model_settings: dict[str, Any] = field(default_factory=dict)
    force: bool = False  # sync to the catalog even if that drops most items

    @property
    def is_model(self) -> bool:
        return self.source is not None and model_file.is_model(self.source)

    def fingerprint(self) -> str:
        assert self.source is not None
        with self.source.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()


def new_model(start: Start, store_name: str) -> Recommender:
    if start.source is None:
        raise BandwoodError(f"{store_name} holds no log yet. Give a catalog or a model to start it from.")
    if not start.is_model:
        return Recommender(start.source, columns=start.columns, clock=None, **start.model_settings)
    model = Recommender.load(start.source, clock=None, **start.model_settings)
    _check_columns(start.columns, model.catalog)
    return model


def resume(start: Start, store: Store) -> Replica:
    """Refuses, before anything is written, what cannot be squared with the store."""
    replica = snapshots.restore(store)
    replica.recommender.model.settings_change(start.model_settings)
    _check_columns(start.columns, replica.recommender.catalog)
    if start.source and start.is_model and not _is_own_model(start.source, start.fingerprint(), store):
        raise BandwoodError(
            f"{store.name} was not started from this {start.source}, and has its own model. "
            "Leave the file out to carry on, or give a new --store to start from it."
        )
    store.upgrade()
    return replica


def _is_own_model(path: Path, fingerprint: str, store: Store) -> bool:
    """Whether the store was started from the model, or the model was exported from the store."""
    return fingerprint == store.source() or model_file.read(path).get("exported_from") == store.identity()


async def apply_changes(start: Start, service: Service) -> None:
    """Log the settings that differ, and the catalog if its file has changed since the last start."""
    recommender = service.replica.recommender
    if start.source and not start.is_model and (fingerprint := start.fingerprint()) != service.store.source():
        table = await asyncio.to_thread(read_table, start.source)
        try:
            await service.change(events.ItemsSynced(table, start.force))
        except BandwoodError as error:
            raise BandwoodError(f"Cannot sync the store to {start.source}. {error}") from None
        service.store.set_source(fingerprint)
        log.info("%s has changed, so the catalog was synced to it.", start.source)
    if change := recommender.model.settings_change(start.model_settings):
        before = recommender.settings
        await service.change(change)
        for name, value in change.changes().items():
            log.info("The stored %s changed from %r to %r.", name, getattr(before, name), value)


def _check_columns(given: ItemColumns, catalog: Catalog) -> None:
    def keys(names: Any) -> list[str]:
        return [name_key(name) for name in ([names] if isinstance(names, str) else names or ())]

    for role, names in asdict(given).items():
        if names and keys(names) != keys(stored := getattr(catalog.columns, role)):
            raise BandwoodError(
                f"The model's catalog was read with --{role} {stored!r}, which cannot change to {names!r}. "
                "Leave the option out, or start a new store from the catalog."
            )


def warm_up(model: Recommender) -> None:
    """Compile, or load, the kernels now and not during a request. Those that learn run on a toy model."""
    some = list(islice(model.catalog.leaf, 3))
    model.catalog.find("")  # builds the index of variants
    model.choose_many([{}], 2, rng=np.random.default_rng())
    model.choose({}, 10, exclude=some[:1], among=some, rng=np.random.default_rng())
    # A policy's settings may name items that the toy lacks.
    policy = DEFAULT_POLICY if hasattr(model.learner, "locate") else model.policy
    toy = Recommender(
        [{"id": item, "price": ord(item)} for item in ascii_letters],
        policy=policy,
        objective=model.settings.objective,
        clock=None,
    )
    _warm_up_learning(toy)
    _warm_up_behaviour(toy)


def _warm_up_learning(toy: Recommender) -> None:
    rng = np.random.default_rng()
    contexts = [{"x": x} for x in rng.random(50).tolist()]
    toy.learn(contexts, toy.recommend_many(contexts, 10).items[:, 0], rng.integers(2, size=50))
    toy.learner.refitted()
    toy.add_items(["new"])
    toy.set_available(["k"], False)
    toy.remove_items(["l"])
    outline(toy.catalog.tree)


def _warm_up_behaviour(toy: Recommender) -> None:
    toy.observe([{"user": user, "item": item, "order": user} for user in "uvw" for item in "abcd"])
    toy.finish(toy.recommend(k=3, user="u", given=["a"], where={"price": {"$gt": 0}}, exclude_seen=True).id)
    toy.recommend(k=len(ascii_letters), user="u", pin={"a": 0})  # longer than one menu
    toy.probability(None, "a")
    toy.merge_users("u", "v")
    toy.forget_user("v")
    toy.state()
