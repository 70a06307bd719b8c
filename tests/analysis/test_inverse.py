import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from scipy.special import expit, logit

import bayes_uq as uq


def quick(formula, data, *family, draws=400, **options):
    return uq.fit(uq.Model(formula, data, *family, **options), "laplace", draws)


@pytest.fixture(scope="module")
def doses():
    dose = np.append(10.0 ** np.arange(-6, 1), 0.5)
    dead = np.random.default_rng(2).binomial(40, expit(4 + 0.6 * np.log(dose)))
    return quick("dead ~ log(dose)", pd.DataFrame({"dose": dose, "dead": dead}), trials=40)


@pytest.mark.parametrize("share", [0.5, 0.9, 0.001, 0.995])
def test_an_effective_dose_is_the_closed_form_also_beyond_the_data(doses, share):
    a, b = doses.parameters.to_numpy().T
    found = uq.Inverse("dose", share).values(doses)[:, 0]
    np.testing.assert_allclose(np.log(found), (logit(share) - a) / b, atol=0.03 if share < 0.01 else 2e-3)
    assert ("beyond the data" in repr(uq.inverse(doses, "dose", share))) == (share in (0.001, 0.995))


def test_it_is_precise_where_the_posterior_is():
    x = np.linspace(1, 100, 40)
    fit = quick("y ~ sqrt(x)", pd.DataFrame({"x": x, "y": x**0.5 + 1e-7 * np.random.default_rng(0).normal(size=40)}))
    exact = ((3.3 - fit.parameters["Intercept"]) / fit.parameters["sqrt(x)"]) ** 2
    assert np.abs(uq.Inverse("x", 3.3).values(fit)[:, 0] - exact).max() < 0.01 * exact.std()


@pytest.mark.parametrize("replicates", [1, 3])
def test_calibration_gives_the_classical_inversion_interval(replicates):
    x = np.linspace(0, 10, 15)
    y = 2 + 0.8 * x + 0.5 * np.random.default_rng(3).normal(size=15)
    fit = uq.fit(uq.Model("y ~ x", pd.DataFrame({"x": x, "y": y}), priors="flat"), draws=20_000)
    line = stats.linregress(x, y)
    s = np.sqrt(np.square(y - line.intercept - line.slope * x).sum() / 13)

    def t(at):
        share = 1 / replicates + 1 / 15 + (at - 5) ** 2 / np.square(x - 5).sum()
        return (9.5 - line.intercept - line.slope * at) / s / np.sqrt(share)

    ends = [optimize.brentq(lambda at, p=p: t(at) - stats.t.ppf(p, 13), 0, 20) for p in (0.975, 0.5, 0.025)]
    found = uq.inverse(fit, "x", 9.5, new=True, replicates=replicates).iloc[0]
    np.testing.assert_allclose(found[["lower", "median", "upper"]], ends, atol=4 * 0.025 * found["sd"])
    assert found["no_crossing"] == found["several"] == 0


def test_a_count_is_calibrated_by_its_own_distribution(table):
    model = uq.Model("count ~ x", table, "poisson")
    fit = uq.Fit(model, np.tile(model.mode.theta, (1, 4000, 1)))
    a, b = fit.parameters.iloc[0]
    rates = np.exp(a + b * uq.Inverse("x", 4, new=True).values(fit)[:, 0])
    assert rates.mean() == pytest.approx(4.5, abs=0.2) and rates.std() == pytest.approx(4.5**0.5, abs=0.25)


def test_draws_with_no_crossing_or_several_are_counted_and_told(table):
    fit = quick("y ~ x + I(x**2)", table.assign(y=table["real"] - table["x"] ** 2))
    c, b, a, _ = fit.parameters.to_numpy().T
    peaks = c - b**2 / (4 * a)
    found = uq.inverse(fit, "x", float(np.median(peaks)))
    assert found["no_crossing"].item() == pytest.approx(200, abs=5) == found["several"].item()
    assert found[["mean", "median"]].isna().all(axis=None) and "more than once" in repr(found)
    assert f"in {found['no_crossing'].item()} of 400 draws the curve does not reach" in repr(found)
    right = uq.Inverse("x", -1, within=(0.5, 3))
    np.testing.assert_allclose(right.values(fit)[:, 0], (-b - np.sqrt(b**2 - 4 * a * (c + 1))) / (2 * a), rtol=1e-6)
    assert "draws" not in repr(uq.estimate(fit, right))


def test_a_search_that_stops_short_leaves_that_end_open(doses):
    whole = uq.inverse(doses, "dose", 0.5).iloc[0]
    cut = uq.inverse(doses, "dose", 0.5, within=(1e-6, 1.1 * whole["median"])).iloc[0]
    assert cut["upper"] == np.inf and cut["no_crossing"] > 40 and np.isnan(cut["mean"])
    np.testing.assert_allclose(cut[["lower", "median"]], whole[["lower", "median"]], rtol=0.01)


@pytest.mark.parametrize(
    ("formula", "estimand", "message"),
    [
        ("yes ~ x + g", uq.Inverse("x", 50), "between 0 and 1"),
        ("yes ~ x + g", uq.Inverse("g", 0.5), "has levels"),
        ("yes ~ x + g", uq.Inverse("x", 1, new=True), "not a class"),
        ("yes ~ x + g", uq.Inverse("x", 0.5, {"x": 1}), "leave it out of at"),
        ("yes ~ x + g", uq.Inverse("x", 0.5, within=(2, 1)), "lowest and the highest"),
        ("yes ~ x + g", "inverse(x)", "needs y"),
        ("yes ~ x + g", uq.Quantiles(), "no quantiles"),
        ("kind ~ x", uq.Inverse("x", 0.5), "whose probability"),
        ("real ~ x", uq.Inverse("x", 1, of="sigma"), "does not change"),
        ("real ~ x", uq.Inverse("x", 1, replicates=2), "new=True"),
        ("real ~ x", uq.Inverse("x", "high"), "finite numbers"),
        ("real ~ x", "quantiles(5, 95)", "between 0 and 1"),
    ],
)
def test_nonsense_is_refused(table, formula, estimand, message):
    with pytest.raises(uq.InputError, match=message):
        uq.estimate(quick(formula, table), estimand)


def test_quantiles_are_those_of_each_draws_distribution(table):
    x, shares = np.array([-1.0, 2.0]), [0.1, 0.975]
    fit = quick("wait ~ x", table, "gamma", alpha="x")
    a, b, c, d = (column[:, None] for column in fit.parameters.to_numpy().T)
    own = stats.gamma(np.exp(c + d * x), scale=np.exp(a + b * x - c - d * x))
    np.testing.assert_allclose(uq.Quantiles(shares, {"x": x}).values(fit), np.hstack([*map(own.ppf, shares)]), 1e-6)
    found = uq.quantiles(fit, shares, {"x": x})
    assert list(found["x"]) == [-1, 2, -1, 2] and list(found["probability"]) == [0.1, 0.1, 0.975, 0.975]
    np.testing.assert_allclose(own.cdf(found["predictive"].iloc[2:].to_numpy()).mean(axis=0), 0.975)
    fit = quick("count ~ x", table, "poisson")
    a, b = (column[:, None] for column in fit.parameters.to_numpy().T)
    np.testing.assert_array_equal(uq.Quantiles(0.9, {"x": x}).values(fit), stats.poisson(np.exp(a + b * x)).ppf(0.9))


def test_in_a_new_group_the_spread_of_groups_counts():
    rng, site = np.random.default_rng(1), np.arange(300) // 10
    x = rng.normal(size=300)
    data = pd.DataFrame({"x": x, "site": site, "y": 3 * x + rng.normal(size=30)[site] + 0.3 * rng.normal(size=300)})
    fit = uq.fit(uq.Model("y ~ x + (1 | site)", data), "nested-laplace", 1000)
    a, b, sigma, sd = fit.parameters[["Intercept", "x", "sigma", "sd(Intercept | site)"]].to_numpy().T
    found = uq.Quantiles(0.95, {"x": 0}).values(fit)[:, 0]
    np.testing.assert_allclose(found, a + stats.norm.ppf(0.95) * np.hypot(sigma, sd), atol=1e-4)
    new, typical = (uq.inverse(fit, "x", 0, new=True, groups=groups)["sd"].item() for groups in ("known", "typical"))
    assert new == pytest.approx(np.sqrt(np.mean(sigma**2 + sd**2) + a.var()) / b.mean(), rel=0.1)
    assert typical == pytest.approx(np.sqrt(np.mean(sigma**2) + a.var()) / b.mean(), rel=0.1)
