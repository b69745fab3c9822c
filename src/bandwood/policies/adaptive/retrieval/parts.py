"""What the compiled code reads of a learner, as one argument."""

from typing import NamedTuple

from bandwood.arrays import Records
from bandwood.policies.adaptive.model.ball import Ball
from bandwood.policies.adaptive.model.drift import Drift
from bandwood.policies.adaptive.model.features import Basis
from bandwood.policies.adaptive.model.posterior import Posterior


class Parts(NamedTuple):
    basis: Basis
    posterior: Posterior
    drift: Drift
    ball: Ball
    probes: int  # the cells that a ball looks in; 0 turns it off
    bounds: Records  # per node
