"""The compiled summaries of draws, against NumPy's."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from bayes_uq.numerics.averages import averages, standard_moments
from bayes_uq.numerics.ordering import largest, order, quantiles_of, ranked
from bayes_uq.numerics.pareto import systematic

TIED = st.sampled_from([-np.inf, -1.0, 0.0, 2.0, np.inf])
SETS = arrays(float, array_shapes(min_dims=2, max_dims=2, max_side=40), elements=TIED | st.floats(-1e6, 1e6))


@settings(derandomize=True, deadline=None)
@given(SETS, st.data())
def test_selection_gives_what_sorting_does(values, data):
    ranks = np.array(sorted(data.draw(st.sets(st.integers(0, values.shape[1] - 1), min_size=1))))
    ordered, places = np.sort(values), largest(values, len(ranks))
    assert np.array_equal(ranked(values, ranks), ordered[:, ranks])
    assert np.array_equal(np.take_along_axis(values, places, 1), ordered[:, -len(ranks) :])
    assert np.array_equal(np.take_along_axis(values, order(values), 1), ordered)
    assert all(len(set(own)) == len(ranks) for own in places)


def test_quantiles_are_numpys_in_any_order_of_the_draws_and_nan_with_one():
    values, levels = np.random.default_rng(0).standard_t(1, (2, 20_001, 5)), [0.975, 0, 0.5, 0.0251, 1, 0.5]
    values[:, :, 0].sort(axis=1)
    values[:, :, 1], values[:, :, 2] = np.abs(np.arange(-10_000, 10_001)), 3.0
    values[1, 77, 3] = np.nan
    np.testing.assert_allclose(quantiles_of(values, levels), np.quantile(values, levels, axis=1), rtol=1e-12)
    sets = np.vstack([values[1].T, np.tanh(values[1].T)])
    assert np.array_equal(np.take_along_axis(sets, order(sets), 1), np.sort(sets), equal_nan=True)
    assert quantiles_of(values[..., :0], levels).shape == (6, 2, 0)


def test_a_mean_is_dominated_by_one_far_draw_at_any_scale():
    values = np.random.default_rng(0).normal(size=(1000, 6)) * [1, 1e-200, 1e200, 0, 1, 1]
    found = averages(values)
    assert (found.mean[0], found.variance[0]) == pytest.approx((values[:, 0].mean(), values[:, 0].var()))
    assert not found.dominated.any()
    values[0] = 1e4, 1e-196, 1e204, 0, np.inf, np.nan
    assert averages(values).dominated.tolist() == [True, True, True, False, True, True]


@pytest.mark.parametrize("offset", [0.0, 0.3, 0.999])
def test_systematic_picks_follow_the_cumulated_weights(offset):
    weights = np.random.default_rng(0).dirichlet(np.full(50, 0.3), 20)
    weights[:, [0, 7, -1]] = 0
    weights /= weights.sum(axis=1, keepdims=True)
    wanted = [own.searchsorted((np.arange(30) + offset) / 30, "right") for own in weights.cumsum(axis=1)]
    assert np.array_equal(systematic(weights, 30, offset), wanted)


@pytest.mark.parametrize("axes", [1, 2, 3])
def test_standard_moments_are_the_means_of_products_of_powers(axes):
    values = 1e6 + np.random.default_rng(0).gamma(2, size=(axes, 451, 2))
    z, wanted = (values - values.mean(axis=1, keepdims=True)) / values.std(axis=1, keepdims=True), []
    for powers in np.ndindex(*[4] * axes):
        wanted.append((z ** np.array(powers)[:, None, None]).prod(axis=0).mean(axis=0))
    np.testing.assert_allclose(standard_moments(values, 4)[2].T, wanted, atol=1e-7)
