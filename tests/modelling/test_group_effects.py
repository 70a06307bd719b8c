"""Group effects and curves: the density, the sampler's variables, and what is refused."""

import pickle

import numpy as np
import pandas as pd
import pytensor
import pytest
from scipy import stats

import bayes_uq as uq
from bayes_uq.modelling.regression.pymc_form import THETA, to_pymc

CASES = {
    "nested": ("real ~ x + (1 | a/b)", {}),
    "correlated": ("real ~ x + (x + se | a) + (x | c)", {}),
    "stated": ("real ~ x + (x | a)", {"priors": {"cor(a)": "LKJ(2)", "sd(x | a)": "Gamma(2, 3)", "*": "Normal(0, 2)"}}),
    "independent": ("yes ~ x + (x || a) + (0 + g | c)", {}),
    "sigma": ("real ~ x + (1 | a)", {"sigma": "x + (1 | a)"}),
    "known errors": ("measured ~ x + (1 | a)", {"se": "se", "sigma": "0"}),
    "student-t": ("heavy ~ x + (1 | a) + (1 | c)", {"family": "student-t"}),
    "lognormal": ("size ~ x + offset(se) + (1 | a:b)", {"family": "lognormal"}),
    "gamma": ("wait ~ x + (1 | a)", {"family": "gamma", "alpha": "(1 | c)"}),
    "binomial": ("p(hits, n) ~ x + (1 | a) + (1 | b) + (1 | c)", {}),
    "negative-binomial": ("burst ~ 0 + g + (x | a)", {"family": "negative-binomial", "priors": "flat"}),
    "categorical": ("kind ~ x + (1 | a)", {}),
    "smooths": ("real ~ s(x, k=6) + s(se, k=4, period=0.3)", {}),
    "processes": ("real ~ gp(x, se, k=4) + (1 | a)", {"sigma": "gp(x, k=6)"}),
    "curves": ("yes ~ s(se, by=g, k=4) + gp(x, k=50) + (1 | a)", {}),
}


@pytest.fixture(scope="module")
def grouped(table):
    rng = np.random.default_rng(0)
    a, b, c = (rng.integers(count, size=len(table)) for count in (12, 3, 7))
    return table.assign(a=a + 300, b=np.array(list("uvw"))[b], c=c, real=table["real"] + rng.normal(size=12)[a])


@pytest.fixture(scope="module", params=CASES)
def model(request, grouped):
    formula, options = CASES[request.param]
    return uq.Model(formula, grouped, **options)


def differences(function, x, step=1e-6):
    return np.array([(function(x + change) - function(x - change)) / (2 * step) for change in step * np.eye(len(x))])


def test_the_log_density_is_that_of_the_pymc_form(model):
    """PyMC's free values are another parameterisation, so its density differs by that map's determinant."""
    stated = to_pymc(model.predictors, model.effects, model.prior, model, with_theta=True)
    shown = [name for name in model.variables(model.density.start[None]) if name in stated.named_vars]
    outputs = stated.replace_rvs_by_values([stated[name] for name in (THETA, *shown)])
    oracle = pytensor.function(stated.value_vars, [stated.logp(), *outputs], mode=pytensor.Mode("py", None))
    shapes = [value.shape for value in stated.initial_point(0).values()]

    def at(free):
        parts = np.split(free, np.cumsum([int(np.prod(shape)) for shape in shapes])[:-1])
        return oracle(*(part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)))

    gaps = []
    for free in np.random.default_rng(0).normal(0, 0.3, (2, model.size)):
        logp, theta, *values = at(free)
        roots = (len(own.term.levels) * np.log(own.root(theta[own.hyper]).diagonal()).sum() for own in model.effects)
        roots = [*roots, *(np.log(own.spread(theta[own.hyper])).sum() for own in model.effects)]
        halved = sum(len(own.pairs) for own in model.effects) * np.log(2)  # PyMC holds twice the inverse tanh
        gaps.append(model.log_density(theta[None])[0] + sum(roots) - halved - logp)
        named = {name: value[None] for name, value in zip(shown, values, strict=True)}
        assert len(named) == len(model.variables(theta[None]))
        np.testing.assert_allclose(np.hstack(values), model.parameters(theta[None])[0], atol=1e-10)
        np.testing.assert_allclose(model.from_pymc(named)[0], theta, atol=1e-8)
    np.testing.assert_allclose(gaps, 0, atol=1e-9 * abs(logp))


def test_every_gradient_is_that_of_its_function(model):
    density, rng = model.density, np.random.default_rng(0)
    theta = density.anchor.theta + 0.02 * rng.normal(size=model.size)
    expected = differences(lambda at: model.log_density(at[None])[0], theta)
    np.testing.assert_allclose(model.derivatives(theta[None])[1][0], expected, rtol=1e-5, atol=1e-4)
    plan = density.coordinates(True, True).plan
    z = 1.5 * rng.normal(size=plan["size"])
    expected = differences(lambda at: plan.derivatives(at[None])[0][0], z)
    np.testing.assert_allclose(plan.derivatives(z[None])[1][0], expected, rtol=1e-5, atol=1e-4)
    for inner in (density.coefficients, np.zeros(model.population, bool)):
        marginal = density.marginal(inner, prior=False)
        point = marginal.at(theta[: model.population])
        expected = differences(lambda step: marginal.moved(point, step).value, 0 * point.gradient, 1e-4)  # noqa: B023
        np.testing.assert_allclose(point.gradient, expected, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("terms", ["x + (x | b)", "gp(x, k=50) + gp(se, k=4) + s(se, k=4)"])
def test_the_samplers_variables_carry_their_whole_jacobian(grouped, terms):
    model = uq.Model(f"yes ~ {terms} + (1 | c)", grouped.assign(yes=np.where(grouped["c"] < 2, 0, grouped["yes"])))
    coordinates = model.density.coordinates(True, True)
    assert np.abs(coordinates.plan["skews"]).max() > 0.05
    waves = coordinates.plan["factor"]["process"]
    assert waves is None or waves["head"] < waves["waves"]

    def theta_of(z):
        return coordinates.theta(z[None, None].copy(), None)[0][0, 0]

    z = 2 * np.random.default_rng(1).normal(size=(3, model.size))
    jacobians = [np.linalg.slogdet(differences(theta_of, each))[1] for each in z]
    gaps = coordinates.plan.derivatives(z)[0] - model.log_density(np.array(list(map(theta_of, z)))) - jacobians
    assert np.ptp(gaps) < 1e-5


def test_each_method_runs_and_its_fit_is_saved(model, grouped, tmp_path):
    exact = uq.fit(pickle.loads(pickle.dumps(model)))
    assert exact.passed, exact.problems
    np.testing.assert_allclose(exact.stats["lp"].ravel(), model.log_density(exact.draws), rtol=1e-9)
    reference = uq.summary(exact)
    for method, draws, most in [("nested-laplace", 2000, 0.4), ("empirical-bayes", 200, 3), ("bootstrap", 12, 4)]:
        fit = uq.fit(model, method, draws)
        assert fit.passed, fit.problems
        shifts = (fit.parameters.median() - reference["median"]).abs() / reference["sd"]
        assert shifts[~shifts.index.str.startswith(("cor(", "nu", "length("))].max() < most, method
        loaded = uq.load(uq.save(fit, tmp_path / "fit.nc", pointwise=False))
        np.testing.assert_array_equal(
            *(uq.predictive_draws(each, grouped[:2].assign(a=[300, 9])) for each in (fit, loaded))
        )


def test_a_balanced_normal_model_has_the_posterior_of_quadrature():
    rng = np.random.default_rng(0)
    y = 0.6 * rng.normal(size=(5, 1)) + rng.normal(size=(5, 4))
    priors = {"Intercept": "Flat", "sd(Intercept | g)": "HalfNormal(2)", "sigma": "HalfNormal(2)"}
    table = uq.summary(
        uq.fit(uq.Model("y ~ (1 | g)", {"y": y.ravel(), "g": np.repeat(range(5), 4)}, priors=priors), draws=20_000)
    )
    tau, sigma = np.meshgrid(np.arange(0.002, 9, 0.004), np.arange(0.2, 4, 0.01))
    between, means = tau**2 + sigma**2 / 4, y.mean(axis=1)
    logs = -15 * np.log(sigma) - y.var(axis=1).sum() * 2 / sigma**2 - 2 * np.log(between) - 2.5 * means.var() / between
    weights = np.exp(logs + stats.norm.logpdf(tau / 2) + stats.norm.logpdf(sigma / 2))
    first = tau**2 / between * (means[0] - y.mean())
    for name, values in {"sd(Intercept | g)": tau, "sigma": sigma, "Intercept | g[0]": first}.items():
        error = table.loc[name, "mean_mcse"]
        assert abs(table.loc[name, "mean"] - np.average(values, weights=weights)) < 4 * error < 0.03
    row = table.loc["Intercept"]
    assert abs(row["sd"] - np.average(between / 5, weights=weights) ** 0.5) < 4 * row["sd_mcse"] < 0.03


def test_names_labels_and_the_origin_of_a_slope(grouped):
    model = uq.Model("real ~ x + (x | a)", grouped)
    names = "sigma", "sd(Intercept | a)", "sd(x | a)", "cor(Intercept, x | a)", "Intercept | a[300]"
    assert model.parameter_names[2:7] == names and model.parameter_names[-1] == "x | a[311]"
    assert "Intercept | a:b[300:u]" in uq.Model("real ~ (1 | a/b)", grouped).parameter_names
    assert uq.Model("real ~ . + (1 | a)", grouped[["real", "x", "a"]]).inputs == ("x",)
    moved = uq.Model("real ~ x + (x | a)", grouped.assign(x=grouped["x"] * 1000 + 2e6))
    etas = [next(m.predict(m.density.anchor.theta[None], m.data))[1].eta for m in (model, moved)]
    np.testing.assert_allclose(*etas, atol=0.01)


def test_rows_with_one_new_label_share_an_effect(grouped):
    fit = uq.fit(uq.Model("real ~ (1 | a)", grouped), "nested-laplace")
    rows, complete = fit.model.new_rows({"a": ["300.0", "new", "new", "other", None, None]})
    predictive = next(fit.predict(rows))[1]
    assert complete.all() and list(fit.model.new_groups(rows)["a"]) == [False] + [True] * 5
    z = ((predictive.eta - predictive.centre)[0, :, 1:] / fit.parameters[["sd(Intercept | a)"]].to_numpy()).T
    expected = np.eye(5) + np.pad([[0, 1], [1, 0]], (0, 3))
    np.testing.assert_allclose(np.cov(z), expected, atol=5 * np.sqrt(2 / 4000))


@pytest.mark.parametrize(
    ("formula", "priors", "message"),
    [
        ("real ~ (1 | one)", None, "only one group"),
        ("real ~ (1 | each)", None, "one row.*cannot be told from the noise"),
        ("real ~ b + (1 | b)", None, "fixed factor and also the groups"),
        ("real ~ C(a) + (1 | a)", None, "fixed factor and also the groups"),
        ("real ~ (1 | a) + (1 | a)", None, "Two parameters would be named"),
        ("real ~ (1 | a) + (1 | twin)", None, "the same groups"),
        ("real ~ (1 | log(a))", None, "must be columns"),
        ("real ~ (1 | aa)", None, "Did you mean 'a'"),
        ("real ~ (x | a)", {"cor(a)": "Normal(0, 1)"}, "LKJ"),
        ("real ~ (x | a)", {"x | a[300]": "Normal(0, 1)"}, "no parameter"),
        ("real ~ (1 | a)", {"sd(Intercept | a)": "Flat"}, "no proper posterior"),
    ],
)
def test_what_cannot_be_fitted_is_refused_by_name(grouped, formula, priors, message):
    with pytest.raises(uq.InputError, match=message):
        uq.Model(formula, grouped.assign(one=1, each=grouped.index, twin=-grouped["a"]), priors=priors)


def test_a_group_that_is_drawn_twice_gets_two_effects(grouped):
    from bayes_uq.modelling.density import Replicates

    priors = {"*": "Normal(0, 3)"}
    model = uq.Model("real ~ 1 + (1 | a/b)", grouped, priors=priors)
    times = np.array([3, 0, 1, 2, 0, 0, 1, 1, 2, 0, 1, 1])[model.density.clusters]
    (theta,), (found,) = model.density.refit(Replicates(1.0 * times[None], clusters=model.density.clusters))
    copies = pd.concat([grouped[times > k].assign(a=grouped["a"] + 1000 * k) for k in range(3)])
    other = uq.Model("real ~ 1 + (1 | a/b)", copies, priors=priors)
    ours, theirs = model.parameters(theta[None]), other.parameters(other.density.peak.mean[None])
    assert found and ours[0, :4] == pytest.approx(theirs[0, :4], rel=0.03)
