"""The compiled log posterior against the same model in PyMC."""

import numpy as np
import pytensor
import pytest
from scipy import stats

import bayes_uq as uq
from bayes_uq.modelling.priors.compiled import Prior

PLAIN = pytensor.Mode("py", "fast_compile")


def assert_same_density(model):
    """PyMC's free values are u = matrix @ theta + shift, so its density differs by that map's determinant."""
    stated, prior, direct = model.to_pymc(), model.prior, np.array(model.prior.direct)
    assert set(model.parameter_names) <= set(stated.named_vars)
    shown = stated.replace_rvs_by_values([stated[name] for name in model.parameter_names])
    oracle = pytensor.function(stated.value_vars, [stated.logp(), stated.dlogp(), *shown], mode=PLAIN)
    for z in np.random.default_rng(0).normal(0, 3, (3, model.size)):
        theta = model.mode.theta + model.mode.scale @ z
        u = prior.matrix @ theta + prior.shift
        logp, gradient, *parameters = oracle(*([] if direct.all() else [u[~direct]]), *u[direct])
        (ours,), (our_gradient,), _ = model.derivatives(theta[None])
        assert ours == pytest.approx(logp, rel=1e-10)
        in_theta = gradient @ prior.matrix[np.argsort(direct, kind="stable")]
        np.testing.assert_allclose(our_gradient, in_theta, rtol=1e-10, atol=1e-10 * np.abs(in_theta).max())
        np.testing.assert_allclose(model.parameters(theta[None])[0], parameters, rtol=1e-9)


def test_every_family_has_the_log_density_of_its_pymc_form(each_model):
    assert_same_density(each_model)


@pytest.mark.parametrize(
    "priors",
    [
        "flat",
        {"*": "Normal(0.2, 3)"},
        {"x": "StudentT(3, 0, 2)", "sigma": "HalfCauchy(2.5)"},
        {"Intercept": "Cauchy(1, 2)", "g[T.b]": "Logistic(0, 2)", "sigma": "Exponential(2)"},
        {"*": "Flat", "sigma": "HalfFlat"},
        {"sigma": "InverseGamma(3, 2)"},
        {"sigma": "Gamma(alpha=2, beta=1/3)"},
        {"sigma": "HalfStudentT(3, 10)"},
        {"sigma": "HalfNormal(sigma=2)"},
    ],
)
def test_every_prior_has_the_log_density_of_its_pymc_form(table, priors):
    model = uq.Model("real ~ x + g", table, priors=priors)
    assert_same_density(model)
    theta, steps = model.mode.theta + 0.1, 1e-5 * np.eye(model.size)
    numeric = (model.derivatives(theta + steps)[1] - model.derivatives(theta - steps)[1]) / 2e-5
    np.testing.assert_allclose(np.tril(model.derivatives(theta[None], True)[2][0]), np.tril(numeric), atol=1e-5)


def test_weights_have_the_log_density_of_their_pymc_form(sine_model, table):
    for model in (sine_model, uq.Model("real ~ x + g", table)):
        assert_same_density(model.with_weights(np.random.default_rng(0).integers(0, 3, model.rows)))


def test_whole_weights_equal_repeated_rows(each_model):
    counts = np.random.default_rng(1).integers(0, 3, each_model.rows)
    weighted, repeated = each_model.with_weights(counts), each_model.with_rows(np.repeat(range(len(counts)), counts))
    np.testing.assert_allclose(weighted.mode.theta, repeated.mode.theta, atol=1e-7)


@pytest.mark.parametrize(
    ("text", "exact"),
    [
        ("Normal(1, 2)", stats.truncnorm(-0.5, np.inf, 1, 2)),
        ("HalfCauchy(2)", stats.halfcauchy(0, 2)),
        ("Gamma(2, 0.1)", stats.gamma(2, scale=10)),
        ("InverseGamma(3, 2)", stats.invgamma(3, scale=2)),
        ("LogNormal(1, 2)", stats.lognorm(2, scale=np.e)),
        ("Logistic(0, 2)", stats.halflogistic(0, 2)),
    ],
)
def test_draws_of_a_positive_parameter_follow_its_prior(text, exact):
    draws = np.exp(Prior.read(text, "sigma", positive=True).sample(20_000, np.random.default_rng(0)))
    assert stats.kstest(draws, exact.cdf).pvalue > 1e-3
