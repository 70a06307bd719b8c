import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy import signal, stats

from bayes_uq.fits.checks import sampler_checks
from bayes_uq.numerics import chains
from bayes_uq.numerics.pareto import khat_limit, smooth

AXES = {"chain_axis": 1, "draw_axis": 2}


@pytest.mark.parametrize("rho", [-0.4, 0.0, 0.5, 0.95])
def test_mixing_matches_arviz(rho):
    draws = signal.lfilter([1], [1, -rho], np.random.default_rng(0).standard_t(4, (6, 4, 1000)))
    draws[1, 0] += 1
    draws[2] = draws[2].round(1)
    mixed = chains.mixing(draws)
    np.testing.assert_allclose(mixed.rhat, array_stats.rhat(draws, **AXES), rtol=1e-10)
    np.testing.assert_allclose(mixed.ess_bulk, array_stats.ess(draws, **AXES), rtol=2e-3)
    np.testing.assert_allclose(mixed.ess_tail, array_stats.ess(draws, method="tail", prob=0.05, **AXES), rtol=2e-3)
    np.testing.assert_allclose(chains.ess(draws), array_stats.ess(draws, method="mean", **AXES), rtol=2e-3)


@pytest.mark.parametrize("spoil", ["one chain", "too short"])
def test_what_cannot_be_assessed_does_not_pass(spoil):
    draws = np.random.default_rng(0).standard_normal((4, 500, 2))
    assert all(check.passed for check in sampler_checks("ab", draws, {}))
    draws = {"one chain": draws[:1], "too short": draws[:, :3]}[spoil]
    assert sampler_checks("ab", draws, {})[0].status == "not assessable"


def test_each_sampler_statistic_can_fail_the_reference():
    rng = np.random.default_rng(0)
    once = np.arange(2000).reshape(4, 500) == 7
    statistics = {"energy": rng.standard_normal((4, 500)).cumsum(axis=1), "diverging": once}
    checks = sampler_checks("a", rng.standard_normal((4, 500, 1)), statistics | {"reached_max_treedepth": once})
    assert [check.name for check in checks if not check.passed] == ["E-BFMI", "divergences", "saturated trees"]


def log_ratios(sd, sets=41):
    x = sd * np.random.default_rng(1).standard_normal((sets, 4000))
    return stats.norm.logpdf(x) - stats.norm.logpdf(x, scale=sd)


def test_psis_matches_arviz_given_the_negated_ratios():
    ratios = log_ratios(0.6, 5)
    logs, khat = smooth(ratios)
    their_logs, their_khat = array_stats.psislw(-ratios, axis=-1)
    np.testing.assert_allclose(khat, their_khat, atol=1e-8)
    np.testing.assert_allclose(logs, their_logs, atol=1e-8)


def test_khat_fails_a_narrow_proposal_and_passes_an_exact_or_wide_one():
    narrow, exact, wide = (np.median(smooth(log_ratios(sd))[1]) for sd in (0.3, 1.0, 1.5))
    assert narrow > khat_limit(4000) == 0.7
    assert exact == -np.inf
    assert wide < 0.5


def test_khat_of_extreme_or_missing_ratios_is_no_pass():
    ratios = 1e6 * log_ratios(0.3, 2)
    ratios[1, 0] = np.nan
    assert not (smooth(ratios)[1] <= 0.7).any()
