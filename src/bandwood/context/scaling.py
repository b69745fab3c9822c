"""Puts the columns of contexts on one scale, whatever their units and outliers."""

import math
from typing import NamedTuple

import numpy as np

from bandwood.arrays import Doubles, Floats
from bandwood.compiled import inner_kernel, kernel

# Beyond this many standard deviations from the centre, a value grows only with its logarithm.
KNEE = 3.0
FARTHEST = 8.0
# A value this many usual deviations from the median, such as a placeholder, has no say in the scale.
STRAY = 20.0
FEW = 8
FLAG_FACTOR = 2.0


class Scaling(NamedTuple):
    centre: Floats
    factor: Floats  # 0 for a constant column


def fit_scaling(sample: Floats) -> Scaling:
    """Numbers get a standard deviation near 1.

    Columns of 0 and 1 share one factor, lest a rare label outweigh all, and a missing value counts as 0.
    """
    centre, factor = np.zeros((2, sample.shape[1]), np.float32)
    for column, values in enumerate(np.ascontiguousarray(sample.T, np.float64)):
        values = np.sort(values[~np.isnan(values)])
        ones = np.count_nonzero(values == 1)
        if ones == np.count_nonzero(values):
            factor[column] = FLAG_FACTOR * (0 < ones < len(sample))
        elif values[0] < values[-1]:
            usual = _usual(values)
            centre[column], factor[column] = usual.mean(), 1 / max(usual.std(), 1e-30)
    return Scaling(centre, factor)


def _usual(values: Doubles) -> Doubles:
    """Sorted values without the strays, and with the outermost hundredth pulled in. They still vary."""
    # Strays are a small share of the values, or of the distinct values.
    distinct = np.unique(values)
    for counted, share in (distinct, 0.75), (values, 0.9):
        median = (counted[len(counted) // 2] + counted[~(len(counted) // 2)]) / 2
        if deviation := np.sort(np.abs(counted - median))[int(share * (len(counted) - 1))]:
            # A few values may lie close together by chance.
            deviation = max(deviation, abs(median)) if len(distinct) < FEW else deviation
            values = values[np.abs(values - median) <= STRAY * deviation]
    tail = len(values) // 100
    return values.clip(values[tail], values[-1 - tail]) if values[tail] < values[-1 - tail] else values


def unscaled(scaling: Scaling, rows: Floats) -> Floats:
    """The contexts that would be scaled to these rows. Constant columns are missing."""
    beyond = np.maximum(np.abs(rows) - KNEE, 0)
    values = rows + np.sign(rows) * (np.expm1(np.minimum(beyond, FARTHEST)) - beyond)
    values = scaling.centre + values / np.where(scaling.factor > 0, scaling.factor, np.nan)
    return np.ascontiguousarray(np.where(scaling.factor == FLAG_FACTOR, values > 0.5, values), np.float32)


@kernel
def scaled(scaling: Scaling, contexts: Floats) -> Floats:
    result = np.empty((len(contexts), len(scaling.centre)), np.float32)
    for row in range(len(contexts)):
        scale_row(scaling, contexts[row], result[row])
    return result


@inner_kernel
def scale_row(scaling: Scaling, context: Floats, out: Floats) -> None:
    """Missing values go to the centre. Columns that the scaling has not seen are left out."""
    for column in range(len(out)):
        value = np.float64(context[column]) if column < len(context) else math.nan
        value = (value - scaling.centre[column]) * scaling.factor[column]
        if abs(value) > KNEE:
            value = math.copysign(min(KNEE + math.log(1 + abs(value) - KNEE), FARTHEST), value)
        out[column] = 0 if math.isnan(value) else value
