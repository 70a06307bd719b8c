"""The anchored ensemble: against the closed form where it is exact, and on data where a plain tilt has no mode."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayes_uq as uq

METHOD, MEMBERS, NOISE = "anchored-ensemble", 4000, 2.0


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    a = rng.normal(3, 1, 25)
    b = a + rng.normal(0, 0.5, 25)
    return pd.DataFrame({"a": a, "b": b, "y": 1 + a - b + rng.normal(0, NOISE, 25), "se": NOISE})


def posterior(design, y, centre, sd):
    """The mean of a linear model's posterior, and the Cholesky factor of its precision."""
    precision = design.T @ design / NOISE**2 + np.diag(np.broadcast_to(sd, design.shape[1]) ** -2.0)
    return np.linalg.solve(precision, design.T @ y / NOISE**2 + centre / sd**2), np.linalg.cholesky(precision)


def assert_exact(draws, mean, factor):
    z = (np.asarray(draws) - mean) @ factor
    assert len(z) == MEMBERS
    np.testing.assert_allclose(z.mean(axis=0), 0, atol=4 / np.sqrt(MEMBERS))
    error = np.sqrt((1 + np.eye(len(mean))) / MEMBERS)
    assert (np.abs(np.cov(z.T) - np.eye(len(mean))) < 4 * error).all()
    assert stats.kstest(np.vecdot(z, z), "chi2", [len(mean)]).pvalue > 0.001


def linear(rows):
    return np.column_stack([np.ones(len(rows)), rows["a"], rows["b"]]), rows["y"].to_numpy()


@pytest.mark.parametrize("sd", [np.inf, 1.0, 0.02])
@pytest.mark.parametrize("noise", ["standard errors", "a tight prior"])
def test_it_is_the_posterior_of_a_linear_model_with_known_noise(rows, noise, sd):
    priors = {"*": f"Normal(0.2, {sd})" if np.isfinite(sd) else "Flat"}
    if noise == "standard errors":
        model = uq.Model("y ~ a + b", rows, se="se", sigma="0", priors=priors)
    else:
        model = uq.Model("y ~ a + b", rows, priors=priors | {"sigma": f"Normal({NOISE}, 0.0001)"})
    mean, factor = posterior(*linear(rows), 0.2, sd)
    assert_exact(uq.fit(model, METHOD, MEMBERS).parameters.iloc[:, :3], mean, factor)
    if sd < 0.1:  # the prior gives most of the precision, and no resample varies it
        assert (uq.fit(model, "bootstrap").parameters.iloc[:, :3] @ factor).std().max() < 0.3


@pytest.mark.parametrize("scale", [1, 0.005])
def test_so_it_is_for_a_network_without_hidden_layers(rows, scale):
    network = uq.Network("y ~ a + b", rows, hidden=(), se="se", sigma="0", prior_scale=scale)
    eta = next(network.predict(np.eye(4, 3), network.data))[1].eta[0]
    mean, factor = posterior((eta[:3] - eta[3]).T, network.y - eta[3], 0, network.prior_sd)
    assert_exact(uq.fit(network, METHOD, MEMBERS).draws, mean, factor)
    if scale < 1:
        assert ((uq.fit(network, "bootstrap", 50).draws @ factor).std(axis=0)[:2] < 0.3).all()


def test_so_it_is_for_a_pymc_model(rows):
    import pymc as pm

    design, y = linear(rows)
    with pm.Model() as model:
        pm.Normal("y", design @ pm.Normal("beta", 0.2, 0.1, shape=3), NOISE, observed=y)
    assert_exact(uq.fit(model, METHOD, MEMBERS).parameters, *posterior(design, y, 0.2, 0.1))


def test_where_the_data_say_nothing_the_members_follow_a_heavy_tailed_prior(rows):
    model = uq.Model("y ~ 0 + a", rows.assign(se=1e6), se="se", sigma="0", priors={"a": "StudentT(3, 1, 2)"})
    assert stats.kstest(uq.fit(model, METHOD, MEMBERS).parameters["a"], "t", [3, 1, 2]).pvalue > 0.001


def test_the_perturbation_does_not_inflate_the_noise(table):
    """Noise added to y would multiply sigma by the root of 2."""
    model = uq.Model("real ~ x + g", table[:100], priors="flat")
    design = np.column_stack([np.ones(100), table["x"][:100], table["g"][:100] == "b"])
    exact = stats.invgamma(97 / 2, scale=np.linalg.lstsq(design, model.y)[1][0] / 2)
    levels = [0.1, 0.5, 0.9]
    np.testing.assert_allclose(
        uq.fit(model, METHOD, MEMBERS).parameters["sigma"].quantile(levels), np.sqrt(exact.ppf(levels)), rtol=0.02
    )


@pytest.mark.parametrize(
    ("formula", "family", "count"),
    [("real ~ x", "normal", 8), ("parted ~ x", "bernoulli", 40), ("none ~ x + rare", "poisson", 60)],
)
def test_few_rows_separation_and_an_empty_level_leave_every_member_a_mode(table, formula, family, count):
    rare = table.index < 3
    model = uq.Model(
        formula, table.assign(parted=table["x"] > 0, rare=rare, none=table["count"] * ~rare)[:count], family
    )
    fit, reference = uq.fit(model, METHOD), uq.fit(model).parameters
    assert fit.counts == {"members": 1000, "failed": 0}
    low, high = reference.quantile(0.005), reference.quantile(0.995)
    assert (((fit.parameters > low) & (fit.parameters < high)).mean() > 0.85).all()


def test_it_does_not_apply_to_group_effects(table):
    with pytest.raises(uq.NotApplicable, match="nested-laplace"):
        uq.fit(uq.Model("real ~ x + (1 | n)", table), METHOD)
