import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

from bayes_uq.native import elementary
from bayes_uq.numerics.newton import maximise, solve_each


@numba.njit
def everything(x, k):
    return (
        elementary.exp(x),
        elementary.log(k),
        elementary.log1p(k),
        elementary.log_rising(k, abs(x)),
        elementary.gamma_normaliser(k),
    )


@given(st.floats(-700, 700), st.floats(1e-300, 1e300))
def test_exp_and_log_match_the_c_library(x, k):
    exp, log, log1p, *_ = everything(x, k)
    assert [exp, log, log1p] == pytest.approx([np.exp(x), np.log(k), np.log1p(k)], rel=2e-14, abs=0)


def test_exp_overflows_underflows_and_keeps_nan():
    assert [everything(x, 1.0)[0] for x in (-1e9, -np.inf, 800.0, np.inf)] == [0, 0, np.inf, np.inf]
    assert np.isnan(everything(np.nan, 1.0)[0])


@given(st.floats(0, 500), st.floats(1e-3, 1e3))
def test_gamma_functions_match_scipy(step, x):
    *_, rising, normaliser = everything(step, x)
    own = np.array([special.gammaln(x), special.digamma(x), special.polygamma(1, x)])
    shifted = np.array([special.gammaln(x + step), special.digamma(x + step), special.polygamma(1, x + step)])
    assert rising == pytest.approx(shifted - own, rel=1e-11, abs=1e-11 * np.abs(own).max())
    assert normaliser == pytest.approx([x * np.log(x) - x, np.log(x), 1 / x] - own, rel=1e-11, abs=1e-11)


def test_gamma_functions_do_not_cancel_at_a_huge_argument():
    *_, rising, normaliser = everything(3.0, 1e18)
    assert rising[0] == pytest.approx(3 * np.log(1e18), rel=1e-13)
    assert normaliser[0] == pytest.approx(0.5 * np.log(1e18 / (2 * np.pi)), rel=1e-13)


def rosenbrock(theta, members, curvature):
    x, y = theta.T
    gradient = np.column_stack([2 * (1 - x) + 400 * x * (y - x**2), -200 * (y - x**2)])
    hessian = np.array([[-2 + 400 * y - 1200 * x**2, 400 * x], [400 * x, -200 + 0 * x]]).transpose(2, 0, 1)
    return -((1 - x) ** 2) - 100 * (y - x**2) ** 2, gradient, hessian.copy()


def test_newton_climbs_through_wrong_curvature():
    theta, converged = maximise(rosenbrock, np.random.default_rng(0).uniform(-2, 2, (50, 2)))
    assert converged.all()
    np.testing.assert_allclose(theta, 1, atol=1e-6)


def test_an_optimiser_stopped_after_two_steps_has_not_converged():
    assert not maximise(rosenbrock, np.array([[-1.2, 1.0]]), steps=2)[1].any()


def test_a_singular_system_gives_nan_and_spares_the_others():
    solutions = solve_each(np.array([[[2.0, 1], [1, 2]], [[1, 1], [1, 1]]]), np.array([[3.0, 3], [1, 1]]))
    np.testing.assert_allclose(solutions, [[1, 1], [np.nan, np.nan]])
