import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from bayes_uq.simulation import uniformity
from bayes_uq.simulation.calibration import ranks
from bayes_uq.simulation.coverage import quantiles
from bayes_uq.simulation.moments import moments


def smallest_tail(histogram):
    count, z, below = sum(histogram), np.arange(1, len(histogram)) / len(histogram), np.cumsum(histogram)[:-1]
    return np.minimum(stats.binom.cdf(below, count, z), stats.binom.sf(below - 1, count, z)).min()


def test_the_p_value_is_that_of_full_enumeration():
    every = [h for h in itertools.product(range(8), repeat=4) if sum(h) == 7]
    tails, chances = np.array([smallest_tail(h) for h in every]), stats.multinomial.pmf(every, 7, [0.25] * 4)
    for histogram, tail in zip(every, tails, strict=True):
        assert uniformity.p_value(np.array(histogram)) == pytest.approx(chances[tails <= tail * (1 + 1e-9)].sum())


def test_uniform_ranks_leave_the_band_as_often_as_it_says():
    histograms = np.random.default_rng(0).multinomial(500, [0.01] * 100, 20_000)
    low, high = uniformity.band(500, 100, 0.05)
    ecdf = histograms.cumsum(axis=1)[:, :-1] / 500
    outside = ((ecdf < low) | (ecdf > high)).any(axis=1)
    assert abs(outside.mean() - 0.05) < 4 * np.sqrt(0.05 * 0.95 / 20_000)
    assert [uniformity.p_value(h) < 0.05 for h in histograms[:150]] == list(outside[:150])


def test_ties_are_broken_at_random():
    found = ranks(np.ones(30_000), np.array([0.0, 1, 1, 2])[:, None], np.random.default_rng(0))
    assert np.bincount(found, minlength=5) / 30_000 == pytest.approx([0, 1 / 3, 1 / 3, 1 / 3, 0], abs=0.011)


def test_an_interval_from_few_exact_draws_has_its_level():
    low, high = quantiles(np.random.default_rng(0).random((39, 20_000)), [0.025, 0.975])
    assert abs((high - low).mean() - 0.95) < 4 * (high - low).std() / np.sqrt(20_000)


@given(st.integers(0, 1000), st.integers(1, 9), st.floats(-1e6, 1e6))
def test_moments_in_chunks_are_numpys_and_skip_what_is_missing(seed, pieces, shift):
    values = shift + np.random.default_rng(seed).standard_normal((30, 2, 3, 2))
    values[::7, 0] = np.nan
    found, flat = moments(lambda: iter(np.array_split(values, pieces))), values.reshape(30, 6, 2)
    assert found.mean == pytest.approx(np.nanmean(flat, axis=0))
    assert found.sd == pytest.approx(np.nanstd(flat, axis=0, ddof=1))
    assert found.count[:, 0].tolist() == [25] * 3 + [30] * 3
