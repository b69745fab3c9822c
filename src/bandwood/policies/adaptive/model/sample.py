"""The contexts that features are fitted to. They stand for all traffic so far, and not just the latest."""

from typing import NamedTuple

import numpy as np

from bandwood.arrays import Floats, Longs
from bandwood.context.scaling import FLAG_FACTOR
from bandwood.policies.adaptive.model.features import MOST_LANDMARKS, Basis, landmark_contexts, transform_all

SAMPLE_SIZE = 1400


class Sample(NamedTuple):
    """Distinct contexts, so that one which a crawler repeats counts once."""

    contexts: Floats
    numbers: Longs  # of the latest event that had each


def widened(contexts: Floats, width: int) -> Floats:
    extra = width - contexts.shape[1]
    return np.pad(contexts, ((0, 0), (0, extra)), constant_values=np.nan) if extra > 0 else contexts


def merged(old: Sample, contexts: Floats, numbers: Longs) -> Sample:
    """The contexts with the lowest hashes, which is a fair sample in whatever order they came.

    With them go the latest, and for each column one that shows it to vary.
    """
    width = max(old.contexts.shape[1], contexts.shape[1])
    contexts = np.r_[widened(old.contexts, width), widened(contexts, width)][::-1]
    numbers, filled = np.r_[old.numbers, numbers][::-1], np.nan_to_num(contexts)
    by_hash = np.unique(_hashes(filled), return_index=True)[1]
    varied = by_hash[(filled != filled[by_hash[0]])[by_hash].argmax(axis=0)]
    kept = np.unique(np.r_[by_hash[:SAMPLE_SIZE], varied, np.sort(by_hash)[:MOST_LANDMARKS]])[::-1]
    return Sample(contexts[kept], numbers[kept])


def with_stand_ins(contexts: Floats, basis: Basis) -> Floats:
    """Add made-up contexts for the landmarks and columns of a basis that these no longer show.

    What was learned about those then outlives the contexts, which may have been erased.
    """
    (centre, factor), width = basis.scaling, contexts.shape[1]
    if not factor.any():
        return contexts
    members = np.bincount(transform_all(basis, contexts)[1], minlength=basis.landmarks.shape[1])
    usual_members = min(len(contexts) // np.count_nonzero(members), SAMPLE_SIZE // len(members))
    landmarks = landmark_contexts(basis)[members == 0].repeat(usual_members, axis=0)
    contexts = np.r_[contexts, widened(landmarks, width)]
    filled = np.nan_to_num(contexts[:, : len(factor)])
    lost = np.flatnonzero((factor > 0) & (filled == filled[0]).all(axis=0))
    pairs = np.tile(contexts[:1], (2, len(lost), 1))
    ends = np.where(factor[lost] == FLAG_FACTOR, [[0], [1]], centre[lost] + [[-1], [1]] / factor[lost])
    pairs[:, np.arange(len(lost)), lost] = ends
    return np.concatenate([contexts, *pairs])


def _hashes(contexts: Floats) -> Longs:
    """Columns of zeros do not change them, so a row keeps its hash as contexts grow wider."""
    multipliers = np.random.default_rng(0).integers(2**63, size=contexts.shape[1]) | 1
    mixed = np.ascontiguousarray(contexts).view(np.int32) @ multipliers
    return np.asarray((mixed ^ mixed >> 32) * 0x2545F4914F6CDD1D)
