"""Each family against PyMC's distribution, and against its own draws."""

import os
import subprocess
import sys

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from scipy import special, stats

import bayes_uq as uq
from bayes_uq.families import FAMILIES
from bayes_uq.families.predictive import Predictive


def random_predictors(model, rng, spread):
    eta = spread * rng.uniform(-1, 1, (len(model.predictors), 1, model.rows))
    eta[2:] = eta[2:, :, :1] if model.family.name == "student-t" else eta[2:]
    return eta


def test_log_density_and_gradient_equal_pymcs_at_ordinary_and_extreme_predictors(each_model):
    model, family, rng = each_model, each_model.family, np.random.default_rng(0)
    eta = pt.matrix("eta")
    name, arguments = family.pymc([eta[k] for k in range(len(model.predictors))], model.known)
    logp = pm.logp(getattr(pm, name).dist(**arguments), model.y.astype(int) if family.discrete else model.y)
    oracle = pytensor.function([eta], [logp, pt.grad(logp.sum(), eta)], mode=pytensor.Mode("py", "fast_run"))
    for spread in (1, 5, 30):
        at = random_predictors(model, rng, spread)
        at[len(family.locations) :] = at[len(family.locations) :].clip(-5, 5)  # past that PyMC's lgammas cancel
        ours, gradient, _ = family.derivatives(model.y, at, model.known)
        theirs, their_gradient = oracle(at[:, 0])
        np.testing.assert_allclose(ours[0], theirs, rtol=1e-10, atol=1e-10)
        np.testing.assert_allclose(gradient[:, 0], their_gradient, rtol=1e-10, atol=1e-10)


def test_the_hessian_is_the_gradients_derivative(each_model):
    model, family = each_model, each_model.family
    eta = random_predictors(model, np.random.default_rng(1), 2)
    hessian = family.derivatives(model.y, eta, model.known)[2]
    for k, step in enumerate(1e-5 * np.eye(len(eta))[:, :, None, None]):
        up, down = (family.derivatives(model.y, eta + sign * step, model.known)[1] for sign in (1, -1))
        np.testing.assert_allclose(hessian[k], (up - down) / 2e-5, rtol=1e-6, atol=1e-7)


def test_logits_far_beyond_overflow_stay_exact():
    eta, ones = np.array([[[-1e4, -750, -40, 40, 750, 1e4]]]), np.ones(6)
    logp, gradient, _ = FAMILIES["bernoulli"]().derivatives(ones, eta, ones)
    np.testing.assert_allclose(logp[0], special.log_expit(eta[0, 0]), rtol=1e-13, atol=1e-16)
    np.testing.assert_allclose(gradient[0], special.expit(-eta[0]), rtol=1e-13, atol=1e-300)


def test_moments_and_cdf_match_the_draws(each_model):
    family, draws = each_model.family, 40_000
    _, one = next(each_model.predict(each_model.mode.theta[None], each_model.data.iloc[:3]))
    y = one.repeated(draws).sample(np.random.default_rng(2))
    outputs = [y] if len(family.outputs) == 1 else [y == k for k in range(len(family.outputs))]
    for values, mean, variance in zip(outputs, one.mean(), one.variance(), strict=True):
        squares = np.square(values - mean)
        assert (np.abs(values.mean(axis=0) - mean) < 4 * np.sqrt(variance / draws)).all()
        assert (np.abs(squares.mean(axis=0) - variance) < 4 * squares.std(axis=0) / np.sqrt(draws)).all()
    cut = np.quantile(y, 0.3, axis=0, method="lower")
    assert (np.abs(np.mean(y <= cut, axis=0) - one.cdf(cut)) < 4 * 0.5 / np.sqrt(draws)).all()


@pytest.mark.parametrize("name", [name for name, family in FAMILIES.items() if family.positive])
def test_a_positive_family_has_no_mass_at_zero_or_below(name):
    eta = np.array([-1.0, -7.0 if name == "gamma" else 0.0])[:, None, None].repeat(2, axis=2)
    one = Predictive(FAMILIES[name](), eta, np.ones(2))
    assert one.cdf(np.array([-3.0, 0.0])).tolist() == [[0, 0]]
    assert one.repeated(1000).sample(np.random.default_rng(0)).min() > 0


@pytest.mark.parametrize(
    ("name", "eta", "exact"),
    [
        ("normal", [3e7, -9], stats.norm(3e7, np.exp(-9))),
        ("student-t", [1, 0, np.log(1.2)], stats.t(1.2, 1)),
        ("lognormal", [2, 1], stats.lognorm(np.e, scale=np.exp(2))),
        ("gamma", [0, -2], stats.gamma(np.exp(-2), scale=np.exp(2))),
        ("poisson", [-5], stats.poisson(np.exp(-5))),
        ("poisson", [9], stats.poisson(np.exp(9))),
        ("negative-binomial", [2, -1], stats.nbinom(np.exp(-1), special.expit(-3))),
        ("binomial", [2.5], stats.binom(20, special.expit(2.5))),
    ],
)
def test_quantiles_of_one_draw_are_scipys(name, eta, exact):
    predictive = Predictive(FAMILIES[name](), np.array(eta, float)[:, None, None], np.array([20.0]))
    for level in (0.0025, 0.025, 0.5, 0.975):
        assert predictive.quantile(level)[0] == pytest.approx(exact.ppf(level), rel=1e-5)


@pytest.mark.parametrize(
    ("family", "y", "message"),
    [
        ("poisson", [1, 2.5, 3, 0], "whole numbers"),
        ("negative-binomial", [1, -2, 3, 0], "whole numbers"),
        ("gamma", [1, 0, 3, 2], "positive"),
        ("lognormal", [1, -1, 3, 2], "positive"),
        ("bernoulli", [0, 1, 2, 1], "two values"),
        ("normal", list("abab"), "needs numbers"),
        ("binomial", [0, 1, 2, 1], "trials"),
        ("gaussian", [0, 1, 2, 1], "no family 'gaussian'"),
    ],
)
def test_a_response_that_does_not_suit_the_family_is_refused(family, y, message):
    with pytest.raises(uq.InputError, match=message):
        uq.Model("y ~ x", {"x": [1, 2, 3, 5], "y": y}, family)


def test_kernels_give_the_same_numbers_without_vector_extensions(table, tmp_path):
    table.to_csv(tmp_path / "table.csv", index=False)
    script = f"""
import pandas as pd, bayes_uq as uq
table = pd.read_csv({str(tmp_path / "table.csv")!r})
for response, family in [("heavy", "student-t"), ("burst", "negative-binomial"), ("yes", "bernoulli")]:
    model = uq.Model(response + " ~ x + g", table, family)
    value, gradient, _ = model.derivatives(model.density.start[None])
    print(value[0], *gradient[0])
"""
    plain = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "", "NUMBA_CACHE_DIR": str(tmp_path)}
    native, generic = (
        subprocess.run([sys.executable, "-c", script], env=os.environ | extra, capture_output=True, check=True).stdout
        for extra in ({}, plain)
    )
    np.testing.assert_allclose(np.array(generic.split(), float), np.array(native.split(), float), 1e-10, 1e-10)
