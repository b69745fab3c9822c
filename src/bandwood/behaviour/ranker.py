"""A network with one hidden layer that ranks candidates, and learns from examples as they come.

An example is a request's candidates, and which of them the user really took. The loss is the cross-entropy
of a softmax over the candidates.
"""

from typing import Self

import numpy as np

from bandwood.arrays import Flags, Floats, State
from bandwood.behaviour.features import AGE, FLOOR, HABIT, REQUEST, ROUGH
from bandwood.behaviour.workspace import CANDIDATES, EVIDENCE, FEATURES

HIDDEN = 48
BUFFER = 4096  # the latest examples, which are replayed
BATCH = 16  # examples in a step of training. After so many new ones, it takes `STEPS` steps.
STEPS = 4
RATE = 0.01
AVERAGING = 200  # steps over which the weights that serve are averaged
RIDGE = 0.1
PRECISION = 8  # examples are kept as bytes, in units of 1 / PRECISION

EXAMPLE = np.dtype(
    [("features", "i1", (CANDIDATES, FEATURES)), ("wanted", "f4", CANDIDATES), ("count", "i4")]
)

# What each kind of evidence is worth before anything is learned.
_FIRST_MIXTURE = np.array(
    [0.5, 0.2, 0.5, 0.5, 0.2, 0.5, 0.2, 0.1, 0.2, 0.1, 0.05, 0.2, 0.1, 0.3, 0.5, 0.005], "f4"
)
_ARRAYS = ("mixture", "weights", "average", "moments", "covariance", "whitening")


class Ranker:
    """`weights` has a column for each hidden unit, one for a linear term, and one for the output layer."""

    def __init__(self, seed: int) -> None:
        self.seed = seed
        self.examples = 0
        self.buffer = np.zeros(BUFFER, EXAMPLE)
        # By whether items are given, and by whether the candidate is one of the user's own.
        self.mixture = np.tile(_FIRST_MIXTURE, (2, 2, 1))
        self.weights = np.zeros((FEATURES, HIDDEN + 2), np.float32)
        self.weights[ROUGH, HIDDEN], self.weights[AGE, HIDDEN] = 1, -0.25
        self.average = self.weights.copy()
        self.moments = np.zeros((2, *self.weights.shape), np.float32)
        self.covariance = np.zeros((FEATURES, FEATURES), np.float32)
        self.whitening = np.eye(FEATURES, dtype=np.float32)
        self.mask = np.ones(FEATURES, np.float32)

    def state(self) -> State:
        arrays = {name: getattr(self, name).copy() for name in _ARRAYS} if self.examples else {}
        return {
            "seed": self.seed,
            "buffer": self.buffer[: self.examples].copy(),
            "examples": self.examples,
            **arrays,
        }

    @classmethod
    def restore(cls, state: State) -> Self:
        self = cls(state["seed"])
        self.examples, self.buffer[: len(state["buffer"])] = state["examples"], state["buffer"]
        for name in _ARRAYS if self.examples else ():
            setattr(self, name, state[name].copy())
        return self

    def scores(self, features: Floats) -> Floats:
        return _forward(self.average, np.log(features) * self.mask)[0]

    def learn(self, features: Floats, wanted: Floats) -> None:
        example, count = self.buffer[self.examples % BUFFER], len(features)
        example["features"][:count] = np.rint(np.log(features) * PRECISION).clip(-127, 127)
        example["features"][count:] = 0
        example["wanted"][:count], example["wanted"][count:], example["count"] = wanted, 0, count
        self.examples += 1
        if self.examples % BATCH == 0:
            self._train()

    def _train(self) -> None:
        rounds = self.examples // BATCH
        rng = np.random.default_rng([self.seed, rounds])
        newest = self._batch(np.arange(self.examples - BATCH, self.examples) % BUFFER)
        self._fit_mixture(*newest, rounds)
        rows = (newest[0] * self.mask)[:, ::4][newest[2][:, ::4]]
        self.covariance += (rows.T @ rows / len(rows) - self.covariance) / min(rounds, 100)
        if rounds % 16 == 0 or rounds < 16:
            values, vectors = np.linalg.eigh(self.covariance.astype(np.float64))
            self.whitening = (vectors / np.sqrt(np.maximum(values, 0) + RIDGE) @ vectors.T).astype(np.float32)
        if rounds == 1:
            start = rng.normal(0, 0.03, (FEATURES, HIDDEN)) * self.mask[:, None]
            start[-1] -= rows.mean(axis=0) @ start
            self.weights[:, :HIDDEN] = start
        for step in range(STEPS):
            batch = self._batch(rng.integers(min(self.examples, BUFFER), size=BATCH)) if step else newest
            self._step(
                gradient(self.weights, batch[0] * self.mask, *batch[1:]), (rounds - 1) * STEPS + step + 1
            )

    def _batch(self, places) -> tuple[Floats, Floats, Flags]:
        examples = self.buffer.take(places)
        features = examples["features"].astype(np.float32)
        features *= 1 / PRECISION
        return features, examples["wanted"], np.arange(CANDIDATES) < examples["count"][:, None]

    def _step(self, slope: Floats, step: int) -> None:
        """Adam, on whitened features: they are so correlated that it would otherwise need far more examples."""
        slope[:, :-1] = self.whitening @ slope[:, :-1]
        mean, square = self.moments
        mean += 0.1 * (slope - mean)
        square += (slope * slope - square) / min(step, 200)
        change = mean / (np.sqrt(square) + 1e-4)
        change[:, :-1] = self.whitening @ change[:, :-1]
        self.weights -= RATE * min(step / 50, max((1 + step / 1000) ** -0.5, 0.3)) * change
        self.average += (self.weights - self.average) / min(1 + step / 8, AVERAGING)

    def _fit_mixture(self, features: Floats, wanted: Floats, present: Flags, rounds: int) -> None:
        """Move each weight of the rough score by how much its evidence explained, over how much it promised."""
        given, own = features[:, :1, REQUEST + 1] > 0, features[..., HABIT] > 0
        case = 2 * given + own
        parts = np.maximum(np.exp(features[..., :EVIDENCE]) - FLOOR, 1e-9) * self.mixture.reshape(4, -1)[case]
        scores = parts.sum(axis=-1)
        cases = (case.ravel() == np.arange(4)[:, None]) & present.ravel()
        promise = wanted.sum(axis=1, keepdims=True) / (scores * present).sum(axis=1, keepdims=True)
        parts = parts.reshape(-1, EVIDENCE)
        explained = cases * (wanted / scores).ravel() @ parts
        promised = cases * np.repeat(promise, CANDIDATES) @ parts
        change = (explained - promised) / (promised + 0.05)
        self.mixture *= np.exp(max(rounds**-0.5, 0.05) * change.clip(-1, 2)).reshape(self.mixture.shape)
        np.clip(self.mixture, _FIRST_MIXTURE * [[0.03], [1e-4]], _FIRST_MIXTURE * 100, out=self.mixture)


def _forward(weights: Floats, features: Floats) -> tuple[Floats, Floats]:
    """The scores, and the hidden units."""
    sums = features @ weights[:, :-1]
    hidden = np.maximum(sums[..., :HIDDEN], 0)
    return hidden @ weights[:HIDDEN, -1] + sums[..., HIDDEN], hidden


def gradient(weights: Floats, features: Floats, wanted: Floats, present: Flags) -> Floats:
    scores, hidden = _forward(weights, features)
    scores = np.where(present, scores, -np.inf)
    shares = np.exp(scores - scores.max(axis=1, keepdims=True))
    errors = (shares * (wanted.sum(axis=1) / shares.sum(axis=1))[:, None] - wanted)[..., None] / len(wanted)
    slope = np.zeros_like(weights)
    weighted = (features * errors).transpose(0, 2, 1)
    slope[:, :HIDDEN] = (weighted @ (hidden > 0).astype(np.float32)).sum(axis=0) * weights[:HIDDEN, -1]
    slope[:, HIDDEN] = errors.ravel() @ features.reshape(-1, FEATURES)
    slope[:HIDDEN, -1] = errors.ravel() @ hidden.reshape(-1, HIDDEN)
    return slope
