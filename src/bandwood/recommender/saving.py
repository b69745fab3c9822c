"""Between a running engine and the plain data that `storage.schema.model` describes."""

import copy
import dataclasses
import json
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from bandwood.arrays import Memory, State
from bandwood.behaviour import Behaviour
from bandwood.catalog import Catalog
from bandwood.context.encoder import Encoder
from bandwood.errors import BandwoodError
from bandwood.policies import POLICIES, Policy
from bandwood.policies.adaptive.model.placements import Placement
from bandwood.recommender.clicks import Click
from bandwood.recommender.conversions import MAX_RECENT, Conversions
from bandwood.recommender.engine import Engine
from bandwood.recommender.model import Model, new_behaviour
from bandwood.recommender.open_decisions import OpenDecision
from bandwood.recommender.placements import Placements
from bandwood.recommender.settings import Settings
from bandwood.storage.pages import Pages, from_pages
from bandwood.storage.schema.behaviour import StoredBehaviour
from bandwood.storage.schema.model import StoredLedger, StoredModel


class _Traffic(NamedTuple):
    ledger: StoredLedger
    random: str
    finished_early: int

    @classmethod
    def of(cls, engine: Engine, rng: np.random.Generator) -> "_Traffic":
        return cls(_stored_ledger(engine), json.dumps(rng.bit_generator.state), engine.ledger.finished_early)


def stored(engine: Engine, rng: np.random.Generator) -> StoredModel:
    """It shares arrays with the engine."""
    return _stored(engine.model, engine.model.behaviour.state(), _Traffic.of(engine, rng))


def frozen(engine: Engine, rng: np.random.Generator, memory: Memory) -> Callable[[], State]:
    """A copy of the state, in two steps. This quick one copies what decisions and users' events change.

    They may go on before the second, which it returns, if the policy learns in copies and no item is edited.
    """
    model = dataclasses.replace(engine.model, conversions=copy.deepcopy(engine.model.conversions))
    behaviour, rest = model.behaviour.frozen(memory), _Traffic.of(engine, rng)
    return lambda: copied(_stored(model, behaviour(), rest))


def _stored(model: Model, behaviour: StoredBehaviour, rest: _Traffic) -> StoredModel:
    conversions = model.conversions
    # Settings are stored under their public names, which cannot change either.
    settings: Any = dataclasses.asdict(model.settings)
    return {
        "settings": settings,
        "policy": {"name": model.policy.name, "settings": dataclasses.asdict(model.policy)},  # type: ignore[call-overload]
        "catalog": dict(model.catalog.state()),
        "encoder": dict(model.encoder.state()),
        "learner": dict(model.learner.state()),
        "behaviour": dict(behaviour),
        "placements": {
            name: {"weights": placement.weights.tolist(), "precision": placement.precision.tolist()}
            for name, placement in model.placements.items()
        },
        "conversions": {
            "totals": conversions.totals[: len(model.catalog.tree.kind)],
            "clicks": conversions.clicks,
            "recent": conversions.recent[: min(conversions.clicks, MAX_RECENT)],
            "delays": conversions.delays,
            "log_values": conversions.log_values,
            "leaders": conversions.leaders,
            "until_estimate": conversions.until_estimate,
        },
        "ledger": rest.ledger,
        "random": rest.random,
        "events_learned": model.events_learned,
        "finished_early": rest.finished_early,
        "notes": copy.deepcopy(model.notes),
    }


def restored(state: Any, policy: Policy | None) -> tuple[Engine, np.random.Generator]:
    model = restored_model(state, policy or _policy(**state["policy"]))
    engine, rng = Engine(model), np.random.default_rng(0)
    rng.bit_generator.state = json.loads(state["random"])
    saved, ledger = state["ledger"], engine.ledger
    for decision in from_pages(saved["open"], OpenDecision):
        ledger.open.add(decision)
    for click in from_pages(saved["clicks"], Click):
        ledger.clicks.keep(click)
    engine.trainer.backlog.extend(from_pages(saved["backlog"], OpenDecision))
    ledger.ids.closed.update(dict.fromkeys(saved["closed"]))
    ledger.ids.issued.update(saved["issued"])
    ledger.downtime, engine.latest = saved["downtime"], saved["latest"]
    ledger.finished_early = state["finished_early"]
    return engine, rng


def copied(state: StoredModel) -> State:
    """Behaviour's state is a copy already."""
    return {name: part if name == "behaviour" else _copied(part) for name, part in state.items()}


def _copied(value: Any) -> Any:
    """What lists hold is shared: it is replaced, and never changed in place."""
    if isinstance(value, dict):
        return {key: _copied(inner) for key, inner in value.items()}
    return value.copy() if isinstance(value, np.ndarray | list) else value


def _stored_ledger(engine: Engine) -> StoredLedger:
    ledger = engine.ledger
    return {
        "open": ledger.open.pages(),
        "backlog": Pages(list(engine.trainer.backlog)),
        "clicks": Pages(ledger.clicks.frozen()),
        "closed": list(ledger.ids.closed),
        "issued": dict(ledger.ids.issued),
        "downtime": ledger.downtime,
        "latest": engine.latest,
    }


def restored_model(state: Any, policy: Policy) -> Model:
    settings, catalog = Settings(**state["settings"]), Catalog.restore(state["catalog"])
    placements, behaviour = Placements(), state["behaviour"]
    for name, placement in state["placements"].items():
        placements[name] = Placement(np.array(placement["weights"]), np.array(placement["precision"]))
    return Model(
        settings,
        policy,
        catalog,
        Encoder.restore(state["encoder"]),
        policy.restore(catalog.tree, state["learner"]),
        Behaviour.restore(catalog, behaviour) if behaviour else new_behaviour(catalog, settings.seed),
        placements,
        Conversions(**state["conversions"] or {}),
        state["events_learned"],
        state["notes"],
    )


def _policy(name: str, settings: dict[str, Any]) -> Policy:
    if name not in POLICIES:
        raise BandwoodError(f"the model uses the policy {name!r}; add it to bandwood.policies.POLICIES first")
    return POLICIES[name](**settings)
