"""A network with one hidden layer that ranks candidates, and learns from examples as they come.

An example is a request's candidates, and which of them the user really took. The loss is the cross-entropy
of a softmax over the candidates.
"""

from typing import NamedTuple

import numpy as np

from bandwood import blas
from bandwood.arrays import Flags, Floats, Longs, Memory, Records
from bandwood.behaviour.features import AGE, FLOOR, GIVEN, HABITS, ROUGH, TOKENS
from bandwood.behaviour.workspace import CANDIDATES, EVIDENCE, FEATURES
from bandwood.compiled import inner_kernel
from bandwood.storage.schema.behaviour import StoredNetwork

HIDDEN = 48
LINEAR, OUTPUT = HIDDEN, HIDDEN + 1  # the columns of the weights that follow the hidden units'
BUFFER = 6144  # the latest examples, which are replayed
BATCH = 16  # examples in a step of training. After so many new ones, it takes `STEPS` steps.
STEPS = 4
RATE = 0.01
WEIGHT_DECAY = 0.1
LIVE_AVERAGING = 1000  # steps over which the weights that serve are averaged, at most, outside an import
PRECISION = 8  # examples keep their features as bytes, in units of 1 / PRECISION

_LAYERS = FEATURES, HIDDEN + 2
PARAMETERS = np.dtype(
    [
        # The weights of the rough score: by whether items are given, and whether the user has had the item.
        ("mixture", "f4", (2, 2, EVIDENCE)),
        ("weights", "f4", _LAYERS),
        ("average", "f4", _LAYERS),  # of the weights over the latest steps. Requests use these.
        ("moments", "f4", (2, *_LAYERS)),
        ("covariance", "f4", (FEATURES, FEATURES)),
        ("whitening", "f4", (FEATURES, FEATURES)),
        ("limits", "f4", (2, FEATURES)),  # the range of each feature's logarithm in training
    ]
)

# What each kind of evidence is worth before anything is learned.
FIRST_MIXTURE = np.array(
    [0.6, 0.3, 0.6, 0.4, 0.2, 0.3, 0.2, 0.1, 0.2, 0.1, 0.3, 0.2, 0.3, 0.1, 0.5, 0.005], "f4"
)
_LOG_2, _BITS_OF_ROOT_HALF = np.log(np.float32(2)), np.float32(0.5**0.5).view(np.int32)


class Batch(NamedTuple):
    features: Floats  # (examples, candidates, FEATURES), as logarithms
    wanted: Floats
    present: Flags  # an example may have fewer candidates than there is room for


class CandidateNetwork:
    """It starts as the rough score, with a liking for recent items and for shared tokens."""

    def __init__(self, seed: int) -> None:
        self.seed, self.examples = seed, 0
        self.parameters: Records = np.zeros((), PARAMETERS)[()]
        self._mixture, self._weights, self._average, self._moments, *rest = self.parameters
        self._covariance, self._whitening, self._limits = rest
        self._mixture[:], self._limits[:] = FIRST_MIXTURE, [[-np.inf], [np.inf]]
        self._weights[[ROUGH, AGE, TOKENS], LINEAR] = 1, -0.25, 0.25
        self._average[:] = self._weights
        # The buffer of examples. A candidate's last feature is never 0, so zeros mark the unused rows.
        self._features = np.zeros((BUFFER, CANDIDATES, FEATURES), np.int8)
        self._wanted = np.zeros((BUFFER, CANDIDATES), np.float32)
        self._rows = 0  # the most that any example has

    def learn(self, features: Floats, wanted: Floats, importing: bool = False) -> None:
        """`wanted` has a weight for each candidate, which is 0 if the user did not take it.

        Live traffic is followed closely. An import is averaged over much of its length, since its last
        rows need not be typical of it.
        """
        place, count = self.examples % BUFFER, len(features)
        self._features[place, count:], self._wanted[place, count:] = 0, 0
        self._features[place, :count] = np.rint(np.log(features) * PRECISION).clip(-127, 127)
        self._wanted[place, :count], self._rows = wanted, max(self._rows, count)
        self.examples += 1
        if self.examples % BATCH == 0:
            self._train(self.examples // BATCH, importing)

    def _train(self, round_: int, importing: bool) -> None:
        rng = np.random.default_rng([self.seed, round_])
        batch = self._batch(np.arange(self.examples - BATCH, self.examples) % BUFFER)
        rows = batch.features[:, ::4][batch.present[:, ::4]]
        self._fit_mixture(batch, max(round_**-0.5, 0.05))
        self._fit_whitening(batch.features[:, ::4], len(rows), round_)
        if round_ == 1:
            self._limits *= -1
            hidden = rng.normal(0, 0.03, (FEATURES, HIDDEN))
            hidden[-1] -= rows.mean(axis=0) @ hidden  # so that each unit is active about half the time
            self._weights[:, :HIDDEN] = hidden
        self._widen_limits(rows)
        replayed = min(self.examples, BUFFER if importing else BUFFER // 2)
        for step in range((round_ - 1) * STEPS + 1, round_ * STEPS + 1):
            self._descend(gradient(self._weights, batch), step)
            span = step / 2.5 if importing else min(step / 8, LIVE_AVERAGING)
            self._average += (self._weights - self._average) / (1 + span)
            if step % STEPS:
                batch = self._batch((self.examples - 1 - rng.integers(replayed, size=BATCH)) % BUFFER)

    def _batch(self, places: Longs) -> Batch:
        features = self._features[places, : self._rows].astype(np.float32)
        features *= 1 / PRECISION
        return Batch(features, self._wanted[places, : self._rows], features[..., -1] > 0)

    def _fit_whitening(self, features: Floats, rows: int, round_: int) -> None:
        products = (features.mT @ features.copy()).sum(axis=0)  # one large product would start threads
        self._covariance += (products / rows - self._covariance) / min(round_, 100)
        if round_ < 16 or round_ % 32 == 0:
            with blas.one_thread():
                values, vectors = np.linalg.eigh(self._covariance.astype(np.float64))
                self._whitening[:] = vectors / np.sqrt(np.abs(values) + 1) @ vectors.T

    def _widen_limits(self, rows: Floats) -> None:
        low, high = self._limits
        low[:], high[:] = np.minimum(low, rows.min(axis=0) - 0.5), np.maximum(high, rows.max(axis=0) + 0.5)
        low[: ROUGH + 1], high[: ROUGH + 1] = -np.inf, np.inf  # more evidence always counts

    def _descend(self, slope: Floats, step: int) -> None:
        """AdamW, as if the features were whitened. They are so correlated that this saves many examples."""
        slope[:, :OUTPUT] = self._whitening @ slope[:, :OUTPUT]
        mean, square = self._moments
        mean += 0.1 * (slope - mean)
        square += (slope * slope - square) / min(step, 200)
        change = mean / (np.sqrt(square) + 1e-4)
        change[:, :OUTPUT] = self._whitening @ change[:, :OUTPUT]
        change[:-1, :HIDDEN] += WEIGHT_DECAY * self._weights[:-1, :HIDDEN]
        change[:, OUTPUT] += WEIGHT_DECAY * self._weights[:, OUTPUT]
        self._weights -= RATE * min(step / 50, max((1 + step / 1000) ** -0.5, 0.3)) * change

    def _fit_mixture(self, batch: Batch, rate: float) -> None:
        """A step of EM: each weight moves by what its evidence explained, over what it promised."""
        features, wanted, present = batch
        case = 2 * (features[:, :1, GIVEN] > 0) + (features[..., HABITS] > 0)
        mixture = self._mixture.reshape(4, EVIDENCE)
        parts = np.maximum(np.exp(features[..., :EVIDENCE]) - FLOOR, 1e-9) * mixture[case]
        scores = parts @ np.ones(EVIDENCE, np.float32)
        promise = present * (wanted.sum(axis=1) / (scores * present).sum(axis=1))[:, None]
        in_case, parts = case.ravel() == np.arange(4)[:, None], parts.reshape(-1, EVIDENCE)
        explained, promised = (in_case * each.ravel() @ parts for each in (wanted / scores, promise))
        mixture *= np.exp(rate * ((explained - promised) / (promised + 0.05)).clip(-1, 2))
        # No source dies out, but a user's own items all but do where nobody repeats.
        self._mixture[:] = self._mixture.clip(FIRST_MIXTURE * [[0.03], [1e-4]], 100 * FIRST_MIXTURE)

    @property
    def size(self) -> int:
        """The bytes that a state takes."""
        return min(self.examples, BUFFER) * self._rows * (FEATURES + self._wanted.itemsize)

    def state(self, memory: Memory) -> StoredNetwork:
        used = slice(self.examples), slice(self._rows)
        return {
            "examples": self.examples,
            "parameters": np.array([self.parameters]),
            "features": memory.copy(self._features[used]),
            "wanted": memory.copy(self._wanted[used]),
        }

    def restore(self, state: StoredNetwork) -> None:
        self.examples, (held, self._rows) = state["examples"], state["wanted"].shape
        self._features[:held, : self._rows], self._wanted[:held, : self._rows] = (
            state["features"],
            state["wanted"],
        )
        for part, stored in zip(self.parameters, state["parameters"][0], strict=True):
            part[:] = stored


@inner_kernel
def score(work: Records, parameters: Records) -> None:
    """Fill `work.scores` with log-probabilities, but for a constant. This is `forward`, for one request."""
    inputs, weights, limits = work.logarithms, parameters.average, parameters.limits
    for row in range(CANDIDATES):
        work.scores[row] = 0
    for feature in range(FEATURES):
        # The network can say anything outside the range that it was trained on, such as of an item
        # bought a minute ago in a shop whose customers come back weekly.
        low, high, weight = limits[0, feature], limits[1, feature], weights[feature, LINEAR]
        for row in range(CANDIDATES):
            inputs[feature, row] = min(max(_logarithm(work.features[feature, row]), low), high)
            work.scores[row] += weight * inputs[feature, row]
    for unit in range(HIDDEN):
        for row in range(CANDIDATES):
            work.unit[row] = 0
        for at in range(0, FEATURES, 4):  # four at a time, since stores are what this loop waits for
            a, b = weights[at, unit], weights[at + 1, unit]
            c, d = weights[at + 2, unit], weights[at + 3, unit]
            for row in range(CANDIDATES):
                pair = a * inputs[at, row] + b * inputs[at + 1, row]
                work.unit[row] += pair + c * inputs[at + 2, row] + d * inputs[at + 3, row]
        weight = weights[unit, OUTPUT]
        for row in range(CANDIDATES):
            work.scores[row] += weight * max(work.unit[row], np.float32(0))


@inner_kernel
def _logarithm(value: np.float32) -> np.float32:
    """To four decimals, and unlike the library's it vectorises: the exponent, and a series for the rest."""
    bits, one = np.float32(value).view(np.int32), np.float32(1)
    exponent = np.int32(bits - _BITS_OF_ROOT_HALF) >> 23
    rest = np.int32(bits - (exponent << 23)).view(np.float32)
    ratio = (rest - one) / (rest + one)
    series = (ratio + ratio) * (one + ratio * ratio * np.float32(1 / 3))
    return np.float32(np.float32(exponent) * _LOG_2 + series)


def forward(weights: Floats, features: Floats) -> tuple[Floats, Floats]:
    """The scores, and the hidden units. Each example is a product of its own, too small to start threads."""
    hidden = features @ weights[:, :HIDDEN].copy()
    np.maximum(hidden, np.zeros(hidden.shape[-2:], hidden.dtype), out=hidden)  # a scalar 0 is much slower
    return hidden @ weights[:HIDDEN, OUTPUT].copy() + features @ weights[:, LINEAR].copy(), hidden


def gradient(weights: Floats, batch: Batch) -> Floats:
    features, wanted, present = batch
    scores, hidden = forward(weights, features)
    scores = np.where(present, scores, -np.inf)
    shares = np.exp(scores - scores.max(axis=1, keepdims=True))
    errors = ((shares * (wanted.sum(axis=1) / shares.sum(axis=1))[:, None] - wanted) / len(wanted))[:, None]
    active = (hidden > 0).astype(np.float32)
    active *= errors.mT
    slope, inflow = np.zeros_like(weights), (features.mT @ active).sum(axis=0)
    slope[:, :HIDDEN] = inflow * weights[:HIDDEN, OUTPUT]
    slope[:, LINEAR] = (errors @ features).sum(axis=(0, 1))
    slope[:HIDDEN, OUTPUT] = (inflow * weights[:, :HIDDEN]).sum(axis=0)
    return slope
