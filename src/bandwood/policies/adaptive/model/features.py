"""Turns a context into a bounded number of features, and into a point for the ball."""

from typing import NamedTuple

import numpy as np

from bandwood.arrays import Doubles, Floats, Ints, aligned_copy, aligned_zeros
from bandwood.compiled import kernel, shared_kernel
from bandwood.context.scaling import Scaling, scale_row, scaled, unscaled
from bandwood.policies.adaptive.model.algebra import add, int64, lowest, multiply, squared_distances

MOST_FEATURES, MOST_LINEAR = 64, 47
FEWER_FEATURES = 48  # for a narrow context
POINT_SIZE = 16
MOST_LANDMARKS = 128
PROBES = 3  # the nearest landmarks, whose cells are searched for a ball
CONSTANT, LINEAR, RADIAL = range(3)


class Basis(NamedTuple):
    """The features are a constant, linear ones and radial ones. Each kind has a total variance of 1."""

    scaling: Scaling
    to_linear: Floats  # (linear features, columns)
    to_point: Floats  # (size of a point, linear features)
    landmarks: Floats  # (size of a point, landmarks)
    sharpness: float  # of the kernel around a landmark
    to_radial: Floats  # (radial features, landmarks)
    mean: Floats  # taken off each feature
    power: Floats  # each feature's mean square


class Transformed(NamedTuple):
    """Room for one context, as `transform` leaves it."""

    scaled: Floats
    features: Floats
    point: Floats
    cells: Ints  # the nearest landmarks, nearest first
    distances: Floats
    closeness: Floats


def new_transformed(basis: Basis) -> Transformed:
    size, count = basis.landmarks.shape
    lengths = len(basis.scaling.centre), len(basis.power), size, count, count
    context, features, point, distances, closeness = map(aligned_zeros, lengths)
    return Transformed(context, features, point, np.zeros(min(PROBES, count), np.int32), distances, closeness)


@shared_kernel
def transform(basis: Basis, context: Floats, out: Transformed, probes: int) -> None:
    """Of the nearest landmarks, only the first `probes` are found."""
    features, distances = out.features, out.distances
    scale_row(basis.scaling, context, out.scaled)
    features[0] = 1
    multiply(basis.to_linear, out.scaled, features[1:])
    multiply(basis.to_point, features[1:], out.point)
    squared_distances(out.point, basis.landmarks, distances)
    sharpness, one = np.float32(basis.sharpness), np.float32(1)
    for landmark in range(len(distances)):
        root = one / (one + sharpness * distances[landmark])
        out.closeness[landmark] = (root * root) * (root * root)
    multiply(basis.to_radial, out.closeness, features[1 + len(basis.to_linear) :])
    add(features, -1.0, basis.mean)
    for probe in range(min(probes, len(out.cells))):
        nearest = lowest(distances)
        out.cells[probe], distances[nearest] = nearest, np.inf


def transform_all(basis: Basis, contexts: Floats) -> tuple[Floats, Ints]:
    """Each context's features and nearest landmark."""
    features, cells = (
        np.empty((len(contexts), len(basis.power)), np.float32),
        np.empty(len(contexts), np.int32),
    )
    _transform_all(basis, contexts, new_transformed(basis), features, cells)
    return features, cells


@kernel
def _transform_all(basis: Basis, contexts: Floats, each: Transformed, features: Floats, cells: Ints) -> None:
    for row in range(len(contexts)):
        transform(basis, contexts[row], each, int64(1))
        cells[row] = each.cells[0]
        for feature in range(len(each.features)):
            features[row, feature] = each.features[feature]


def feature_kinds(basis: Basis) -> Ints:
    counts = 1, len(basis.to_linear), len(basis.to_radial)
    return np.repeat(np.array([CONSTANT, LINEAR, RADIAL], np.int32), counts)


def column_shares(to_linear: Floats) -> Doubles:
    """For each linear feature, the share of it that comes from each column."""
    squares = to_linear.astype(float) ** 2
    return np.asarray(squares / np.maximum(squares.sum(axis=1, keepdims=True), 1e-30))


def landmark_contexts(basis: Basis) -> Floats:
    """For each landmark, a context that lies at it."""
    mean = basis.mean[1 : 1 + len(basis.to_linear)]
    linear = mean + (basis.landmarks.T - basis.to_point @ mean) @ np.linalg.pinv(basis.to_point, 1e-4).T
    return unscaled(basis.scaling, linear @ np.linalg.pinv(basis.to_linear).T)


def fit_basis(scaling: Scaling, sample: Floats, relevance: Doubles, rng: np.random.Generator) -> Basis:
    """A column counts in distances by its relevance."""
    rows = scaled(scaling, sample)
    if not scaling.factor.any():
        shapes = (0, rows.shape[1]), (0, 0), (0, 1), (0, 1), 1
        to_linear, to_point, landmarks, to_radial, mean = (np.zeros(shape, np.float32) for shape in shapes)
        return Basis(scaling, to_linear, to_point, landmarks, 1.0, to_radial, mean, np.ones(1, np.float32))
    to_linear = _linear_map(rows, scaling.factor > 0, relevance)
    linear = rows @ to_linear.T
    emphasis = np.sqrt(column_shares(to_linear) @ relevance, dtype=np.float32)
    to_point = _principal(linear * emphasis, POINT_SIZE) * emphasis
    points = linear @ to_point.T
    landmarks = _k_means(points, rng)
    distances = pairwise_distances(points, landmarks)
    sharpness = 1 / (4 * float(np.median(distances)) + 1e-3)
    # Nyström's method: whitened like this, independent weights give a Gaussian process with that kernel.
    values, vectors = np.linalg.eigh(_closeness(pairwise_distances(landmarks, landmarks), sharpness))
    whiten = vectors / np.sqrt(np.maximum(values, 1e-3))
    closeness = _closeness(distances, sharpness)
    size = MOST_FEATURES if len(to_linear) >= POINT_SIZE else FEWER_FEATURES
    to_radial = _principal(closeness @ whiten, size - 1 - len(to_linear)) @ whiten.T
    features = np.c_[linear, closeness @ to_radial.T]
    parts = to_linear, to_point, landmarks.T, to_radial, np.r_[0, features.mean(0)], np.r_[1, features.var(0)]
    single = [aligned_copy(part) for part in parts]
    return Basis(scaling, single[0], single[1], single[2], sharpness, *single[3:])


def pairwise_distances(rows: Floats, others: Floats) -> Floats:
    """Squared."""
    lengths = (rows**2).sum(axis=1)[:, None] + (others**2).sum(axis=1)
    return np.asarray(np.maximum(lengths - 2 * rows @ others.T, 0))


def _closeness(distances: Floats, sharpness: float) -> Doubles:
    """A rational quadratic kernel: nearly a Gaussian one, with no exponential to compute."""
    return np.asarray(np.square(np.square(1 / (1 + sharpness * distances.astype(float)))))


def _linear_map(rows: Floats, varying: np.ndarray, relevance: Doubles) -> Floats:
    """The columns that vary; if they are too many, their principal components weighted by relevance."""
    chosen = np.eye(rows.shape[1], dtype=np.float32)[varying]
    if len(chosen) > MOST_LINEAR:
        chosen = _principal(rows[:, varying] * np.sqrt(relevance[varying]), MOST_LINEAR) @ chosen
    return np.asarray(chosen / max(np.sqrt((rows @ chosen.T).var(axis=0).sum()), 1e-6), np.float32)


def _principal(rows: Floats | Doubles, most: int) -> Floats:
    """A map to the leading components, with a total variance of 1."""
    centred = rows - rows.mean(axis=0)
    values, vectors = np.linalg.eigh((centred.T @ centred).astype(float) / len(rows))
    kept = min(most, int((values > 1e-6 * values[-1] + 1e-12).sum()))
    return np.asarray(vectors.T[::-1][:kept] / np.sqrt(values[::-1][:kept].sum()), np.float32)


def _k_means(points: Floats, rng: np.random.Generator) -> Floats:
    distinct = points[np.unique(points @ rng.normal(size=points.shape[1]), return_index=True)[1]]
    centres = rng.permutation(distinct)[:MOST_LANDMARKS]
    for _ in range(3):
        members = (pairwise_distances(points, centres).argmin(axis=1) == np.c_[: len(centres)]).astype(
            np.float32
        )
        counts = members.sum(axis=1, keepdims=True)
        centres = np.where(counts > 0, members @ points / np.maximum(counts, 1), centres)
    return centres
