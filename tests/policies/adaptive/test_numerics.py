"""The small kernels, each against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from bandwood.context.scaling import fit_scaling, scaled
from bandwood.policies.adaptive.model.features import MOST_FEATURES, fit_basis, transform_all
from bandwood.policies.adaptive.model.likelihood import match_moments, weighted_moments
from bandwood.policies.adaptive.model.payoffs import PayoffScale, fit_payoff_scale
from bandwood.policies.adaptive.model.sample import SAMPLE_SIZE, Sample, merged


@pytest.mark.parametrize("payoff", [0.0, 0.3, 1.0])
@pytest.mark.parametrize(("mean", "variance"), [(-6, 1), (-2, 1e-4), (0, 0.3), (3, 2), (-1, 9)])
def test_matched_moments_are_those_of_a_fine_grid(mean, variance, payoff):
    grid = mean + np.sqrt(variance) * np.linspace(-9, 9, 20_001)
    prior = np.exp(-((grid - mean) ** 2) / (2 * variance))
    posterior = prior * expit(grid) ** payoff * expit(-grid) ** (1 - payoff)
    moved = np.average(grid, weights=posterior)
    narrowed = variance - np.average((grid - moved) ** 2, weights=posterior)
    expected = np.average(expit(grid), weights=prior), (moved - mean) / variance, narrowed / variance**2
    assert match_moments(float(mean), float(variance), payoff) == pytest.approx(expected, rel=0.02, abs=5e-3)


@pytest.mark.parametrize(("mean", "variance"), [(-1e4, 1), (1e4, 1e6), (0, 1e12), (-300, 1e-9)])
def test_matched_moments_stay_finite(mean, variance):
    assert np.isfinite(
        [match_moments(float(mean), float(variance), payoff) for payoff in (0.0, 0.5, 1.0)]
    ).all()


def test_scaling_ignores_units_outliers_and_gaps():
    values = np.random.default_rng(0).normal(size=1000)
    sample = np.c_[values, 1e6 * values + 3e6, np.r_[values[:-1], 1e30], np.ones(1000)].astype(np.float32)
    result = scaled(fit_scaling(sample), np.r_[sample, [[np.nan] * 4]].astype(np.float32))
    assert_allclose(result[:999, 1:3], result[:999, [0, 0]], atol=0.02)
    assert result[:, 0].std() == pytest.approx(1, abs=0.05)
    assert result[999, 2] == 8
    assert not result[:, 3].any()
    assert not result[-1].any()


def test_a_payoff_of_weight_five_is_five_payoffs():
    grid = np.linspace(-9, 5, 20_001)
    posterior = np.exp(-((grid + 3) ** 2) / 2) * expit(grid) ** 5
    mean = np.average(grid, weights=posterior)
    variance = np.average((grid - mean) ** 2, weights=posterior)
    assert weighted_moments(-3.0, 1.0, 1.0, 5.0) == pytest.approx((mean + 3, 1 - variance), abs=0.1)


@pytest.mark.parametrize(("stray", "share"), [(2**31 - 1, 0.03), (-9999, 0.3), (1e6, 0.7)])
@pytest.mark.parametrize("usual", [np.arange(1000) % 4 + 1, np.linspace(20, 60, 1000)])
def test_a_placeholder_has_no_say_in_the_scale(usual, stray, share):
    values = np.where(np.random.default_rng(0).random(1000) < share, stray, usual).astype(np.float32)
    assert fit_scaling(values[:, None]).factor[0] == pytest.approx(1 / usual.std(), rel=0.1)


def test_a_label_that_came_after_the_others_is_no_constant():
    assert fit_scaling(np.array([[np.nan], [1], [1]], np.float32)).factor[0] > 0


@pytest.mark.parametrize("width", [1, 5, 30, 200])
def test_features_are_as_defined_and_of_bounded_size(width):
    rng = np.random.default_rng(width)
    contexts = rng.normal(size=(400, width)).astype(np.float32)
    basis = fit_basis(fit_scaling(contexts), contexts, np.ones(width), rng)
    linear = scaled(basis.scaling, contexts) @ basis.to_linear.T
    distances = (((linear @ basis.to_point.T)[:, :, None] - basis.landmarks) ** 2).sum(axis=1)
    radial = (1 + basis.sharpness * distances) ** -4 @ basis.to_radial.T
    features, cells = transform_all(basis, contexts)
    assert_allclose(
        features, np.c_[np.ones(400), linear - linear.mean(0), radial - radial.mean(0)], atol=2e-3
    )
    assert_allclose(distances[np.arange(400), cells], distances.min(axis=1), atol=1e-4)
    assert features.shape[1] <= MOST_FEATURES
    assert [part.var(axis=0).sum() for part in (linear, radial)] == pytest.approx([1, 1], abs=0.01)


def test_the_sample_is_fair_to_early_contexts_and_keeps_a_rare_column():
    rng, sample = np.random.default_rng(0), Sample(np.zeros((0, 0), np.float32), np.zeros(0, np.int64))
    for day in range(5):
        contexts = np.c_[np.full(5000, day), rng.random(5000), np.zeros(5000)].astype(np.float32)
        contexts[7, 2] = day == 0
        sample = merged(sample, contexts, np.arange(5000) + 5000 * day)
    assert np.bincount(sample.contexts[:, 0].astype(int))[:4] == pytest.approx([SAMPLE_SIZE / 5] * 4, rel=0.2)
    assert sample.contexts[:, 2].sum() == 1


def test_clicks_keep_their_scale_and_one_wild_payoff_does_not_set_it():
    clicks = (np.arange(10_000) % 20 == 0) * 1.0
    assert fit_payoff_scale(clicks, PayoffScale(), afresh=True) == (0, 1, 1)
    assert fit_payoff_scale(np.r_[clicks / 1000, 1], PayoffScale(), afresh=True).unit < 0.05
