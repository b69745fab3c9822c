"""The policies and saved models under evaluation."""

import copy
import dataclasses
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from bandwood.catalog import ItemColumns
from bandwood.errors import BandwoodError
from bandwood.policies import Policy
from bandwood.recommender import Recommender

Model: TypeAlias = Recommender | str | os.PathLike[str]


@dataclass
class Candidate:
    name: str
    recommender: Recommender
    learns: bool  # along the log; a saved model does not


def as_several(given: Any) -> list[Any]:
    return [] if given is None else list(given) if isinstance(given, list | tuple) else [given]


def frozen(model: Model, items: Any) -> Candidate:
    """A copy of the model. If `items` are given, it chooses from those."""
    if isinstance(model, Recommender):
        name, recommender = "model", copy.copy(model)
        recommender.clock = None
    elif isinstance(model, str | os.PathLike):
        name, recommender = os.fspath(model), Recommender.load(model, clock=None)
    else:
        raise BandwoodError(f"model is a {type(model).__name__}; give a Recommender or a saved model's path.")
    if items is not None:
        recommender.sync_items(items, force=True)
    # Events then extend its users' histories, and teach it nothing else.
    recommender.engine.use_settings(dataclasses.replace(recommender.settings, paused=True))
    return Candidate(name, recommender, learns=False)


def untaught(policy: str | Policy, items: Any, columns: ItemColumns | None, seed: int) -> Candidate:
    recommender = Recommender(items, policy=policy, columns=columns, seed=seed, clock=None)
    return Candidate(_name(recommender.policy), recommender, learns=True)


def name_apart(candidates: Sequence[Candidate]) -> None:
    names = [candidate.name for candidate in candidates]
    for place, candidate in enumerate(candidates):
        if names.count(candidate.name) > 1:
            candidate.name += f" #{names[: place + 1].count(candidate.name)}"


def _name(policy: Any) -> str:
    """As in `linucb(alpha=0.7)`, with the settings that are not the defaults."""
    settings = [
        f"{field.name}={getattr(policy, field.name)}"
        for field in dataclasses.fields(policy)
        if getattr(policy, field.name) != field.default
        and isinstance(getattr(policy, field.name), int | float | str)
    ]
    return f"{policy.name}({', '.join(settings)})" if settings else str(policy.name)
