"""The default policy, as users name it."""

from dataclasses import dataclass
from typing import ClassVar, cast

from bandwood.arrays import State
from bandwood.catalog.tree import Tree
from bandwood.policies.adaptive import fitting, saving
from bandwood.policies.adaptive.learner import AdaptiveLearner
from bandwood.policies.adaptive.settings import AdaptiveSettings
from bandwood.storage.schema.adaptive import StoredAdaptive


@dataclass(frozen=True, kw_only=True)
class Adaptive(AdaptiveSettings):
    """A Bayesian model over the item tree, corrected by the ball, that learns its own priors.

    `spread` is the share of slots that go to any allowed item at random. With a `half_life`, an event loses
    half its weight after that many more. The four switches are for measuring what each part is worth.
    """

    name: ClassVar[str] = "adaptive"
    branching: ClassVar[int] = 8

    def start(self, tree: Tree, seed: int) -> AdaptiveLearner:
        return AdaptiveLearner(fitting.blank(self, tree, seed))

    def restore(self, tree: Tree, state: State) -> AdaptiveLearner:
        return AdaptiveLearner(saving.restored(self, tree, cast(StoredAdaptive, state)))
