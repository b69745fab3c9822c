"""The reward model: an item's payoff is a sum of linear functions of the context, one per cluster above it.

It learns along the log as a Kalman filter with a diagonal covariance, and predicts each row before it sees
that row's payoff.
"""

import numpy as np

from bandwood.arrays import Doubles, Floats, Ints
from bandwood.catalog.tree import NO_NODE, ROOT
from bandwood.compiled import kernel, shared_kernel
from bandwood.evaluation.variation import Variation


def predict_along(
    layers: Ints, variation: Variation, features: Floats, logged: Ints, drawn: Ints, payoffs: Doubles
) -> tuple[Doubles, Doubles]:
    """The expected payoffs of each row's logged item and of its drawn one, from earlier rows only."""
    noise = max(float(payoffs.var()), 1e-9)
    means, variances = np.zeros((2, layers.shape[1], features.shape[1]), np.float32)
    steps = np.diff(variation.between, axis=0).clip(0)
    for clusters, step in zip(layers[:0:-1], steps[::-1], strict=True):
        variances[clusters] = step
    variances[ROOT] = noise / 100
    variances[ROOT, 0] = 1000 * noise  # the overall level is learned from scratch
    of_logged, of_drawn = np.zeros((2, len(payoffs)))
    paths = np.ascontiguousarray(layers.T)
    _filter(paths, means, variances, noise, features, logged, drawn, payoffs, of_logged, of_drawn)
    return of_logged.clip(0, 1), of_drawn.clip(0, 1)


@kernel
def _filter(
    paths: Ints,
    means: Floats,
    variances: Floats,
    noise: float,
    features: Floats,
    logged: Ints,
    drawn: Ints,
    payoffs: Doubles,
    of_logged: Doubles,
    of_drawn: Doubles,
) -> None:
    for row in range(len(payoffs)):
        if drawn[row] != NO_NODE:
            of_drawn[row] = _predict(paths[drawn[row]], means, variances, features[row])[0]
        if logged[row] != NO_NODE:
            path = paths[logged[row]]
            of_logged[row], variance = _predict(path, means, variances, features[row])
            _update(path, means, variances, features[row], payoffs[row] - of_logged[row], variance + noise)


@shared_kernel
def _predict(path: Ints, means: Floats, variances: Floats, context: Floats) -> tuple[float, float]:
    mean = variance = 0.0
    for node in path:
        for column in range(len(context)):
            mean += means[node, column] * context[column]
            variance += variances[node, column] * context[column] ** 2
        if node == path[-1]:  # an item near the root fills the rest of its path
            break
    return mean, variance


@shared_kernel
def _update(
    path: Ints, means: Floats, variances: Floats, context: Floats, error: float, variance: float
) -> None:
    for node in path:
        for column in range(len(context)):
            gain = variances[node, column] * context[column] / variance
            means[node, column] += gain * error
            variances[node, column] *= 1 - gain * context[column]
        if node == path[-1]:
            break
