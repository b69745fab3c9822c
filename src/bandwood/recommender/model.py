"""All that has been learned. The ranker reads it, and only the trainer changes it."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from bandwood.arrays import Ints
from bandwood.behaviour import Behaviour
from bandwood.catalog import Catalog, ItemColumns
from bandwood.catalog.tree import NO_NODE
from bandwood.context.encoder import Encoder, Flat
from bandwood.errors import BandwoodError
from bandwood.policies import as_policy
from bandwood.policies.adaptive.learner import AdaptiveLearner
from bandwood.policies.protocol import Learner, Policy
from bandwood.recommender.conversions import Conversions
from bandwood.recommender.events import SettingsChanged
from bandwood.recommender.placements import Placements
from bandwood.recommender.request import DEFAULT_PLACEMENT
from bandwood.recommender.settings import Settings

PLACEMENT_FIELD = "<placement>"


@dataclass
class Model:
    settings: Settings
    policy: Policy
    catalog: Catalog
    encoder: Encoder
    learner: Learner
    behaviour: Behaviour
    placements: Placements = field(default_factory=Placements)
    conversions: Conversions = field(default_factory=Conversions)
    events_learned: int = 0  # shown items that the policy has learned
    notes: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def start(cls, items: Any, columns: Any, policy: Policy, settings: Settings, encoder: Encoder) -> Self:
        """A model that has learned nothing."""
        if not isinstance(columns, ItemColumns | None):
            raise BandwoodError('columns must be an ItemColumns, as in columns=ItemColumns(id="sku")')
        tree_seed, learner_seed = (seed >> 1 for seed in seeds(settings.seed)[:2])
        catalog = Catalog.build(
            items, columns=columns or ItemColumns(), branching=policy.branching, seed=tree_seed
        )
        learner = policy.start(catalog.tree, learner_seed)
        model = cls(settings, policy, catalog, encoder, learner, new_behaviour(catalog, settings.seed))
        model.locate_items()
        return model

    @property
    def adaptive(self) -> AdaptiveLearner | None:
        """Only the default policy can learn what behaviour and placements leave unexplained."""
        return self.learner if isinstance(self.learner, AdaptiveLearner) else None

    def is_personal(self, given: Ints) -> bool:
        """Whether behaviour has a say in a request with these given items."""
        return self.adaptive is not None and bool(len(given) or self.behaviour.events)

    def settings_change(self, given: dict[str, Any]) -> SettingsChanged | None:
        """The event that brings in these settings, or None if they hold already. Changes nothing."""
        stored = vars(self.settings) | {"policy": self.policy, "kinds": self.encoder.kinds}
        for name in sorted(given.keys() - stored.keys()):
            raise BandwoodError(f"{name} is not a setting; use one of: {', '.join(stored)}")
        wanted = vars(
            replace(self.settings, **{name: given[name] for name in given.keys() & vars(self.settings)})
        )
        wanted["kinds"] = Encoder(given.get("kinds", self.encoder.kinds)).kinds
        policy = given.get("policy", self.policy)
        wanted["policy"] = self.policy if policy == self.policy.name else as_policy(policy)
        changes = {name: wanted[name] for name in given if wanted[name] != stored[name]}
        for name in sorted(changes.keys() - SettingsChanged.__struct_fields__):
            raise BandwoodError(
                f"the model has {name}={stored[name]!r}, which cannot change to {changes[name]!r}; "
                "leave the setting out, or start a new model"
            )
        return SettingsChanged(**changes) if changes else None

    def adopt(self, other: Self) -> None:
        """Take what another has learned from decisions."""
        self.learner, self.encoder, self.placements = other.learner, other.encoder, other.placements
        self.events_learned, self.notes = other.events_learned, other.notes

    def product(self, item: str) -> str:
        """The product that a variant's SKU stands for. Any other id stands for itself."""
        leaf = self.catalog.find(item)
        return item if leaf == NO_NODE else self.catalog.ids[leaf]

    def locate_items(self) -> None:
        """A policy whose settings name items is told their leaves."""
        if hasattr(self.learner, "locate"):
            self.learner.locate(self.catalog.leaf)


def with_placement(context: Flat, placement: str) -> Flat:
    """To the policy, the placement is one more label, so that it can learn which items suit each."""
    return context if placement == DEFAULT_PLACEMENT else context | {PLACEMENT_FIELD: placement}


def seeds(seed: int) -> list[int]:
    """For the tree, the learner, the draws and behaviour. None is a simulation's with the same seed."""
    return list(np.random.SeedSequence(seed).generate_state(4).tolist())


def new_behaviour(catalog: Catalog, seed: int) -> Behaviour:
    return Behaviour(catalog, seeds(seed)[3] >> 1)
