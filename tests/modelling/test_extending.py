"""A family given as its PyMC form, and a new kind of term, go wherever the package's own do."""

import numpy as np
import pytest
from scipy import stats

import bayes_uq as uq
from bayes_uq.families import FAMILIES
from bayes_uq.formulas.terms import TERMS

X = np.linspace(-2, 2, 80)


class Logistic(uq.Family):
    name = "logistic"
    parameters = (uq.Parameter("mu"), uq.Parameter("s", "log"))

    def pymc(self, eta, known):
        return "Logistic", {"mu": eta[0], "s": np.exp(eta[1])}


class Bumps(uq.BasisTerm):
    def basis(self, x, state):
        centres = state.setdefault("centres", np.linspace(x.min(), x.max(), self.options["count"]))
        return np.exp(-np.square((x - centres) / (centres[1] - centres[0])))


@pytest.fixture(autouse=True)
def registered():
    uq.register_family(Logistic)
    uq.register_term("bumps", Bumps)
    yield
    del FAMILIES["logistic"], TERMS["bumps"]


def go_everywhere(model, folder):
    result = uq.compare(model, ["laplace"], at={"x": [0.5]})
    fit = result.fits["nuts"]
    assert fit.passed and result.grades["laplace"].predictions != "not assessable"
    assert uq.split(uq.load(uq.save(fit, folder / "fit.nc")), {"x": [0.5]}).equals(result.splits["nuts"])
    assert model.parameter_names[-1] in uq.report(result, folder / "report.html").read_text()
    assert len(uq.simulate(model, "coverage", replicates=4, methods=["laplace"], cores=1).table)
    return fit


def test_a_family_that_has_only_its_pymc_form(tmp_path):
    y = 1 + X + np.random.default_rng(0).logistic(0, 0.3, 80)
    model = uq.Model("y ~ x", {"x": X, "y": y}, "logistic", formulas={"s": "x"}, priors="flat")
    fit = go_everywhere(model, tmp_path)
    a, b, c, d = fit.parameters[["Intercept", "x", "s_Intercept", "s_x"]].to_numpy().T[:, :, None]
    exact = stats.logistic(a + b * X, np.exp(c + d * X))
    np.testing.assert_allclose(fit.stats["lp"].ravel(), exact.logpdf(y).sum(axis=1))
    split = uq.split(fit, {"x": X[:1]}).iloc[0]
    assert abs(split["aleatoric_sd"] - exact.var()[:, 0].mean() ** 0.5) < 4 * split["aleatoric_sd_mcse"] < 0.02
    assert exact.cdf(split["new_upper"])[:, 0].mean() == pytest.approx(0.975)
    assert uq.fit(model, "bootstrap", 200).passed


def test_a_new_kind_of_term(tmp_path):
    """With its sd and the noise held, the posterior of its weights is a ridge regression's."""
    y = np.sin(2 * X) + np.random.default_rng(0).normal(0, 0.3, 80)
    held = {"sd(bumps(x, count=7))": "LogNormal(0, 0.001)"}
    model = uq.Model(
        "y ~ 1 + bumps(x, count=7)", {"x": X, "y": y}, se="0.3", sigma="0", priors=held | {"*": "Normal(0, 1)"}
    )
    table = uq.summary(go_everywhere(model, tmp_path)).drop(list(held))
    design = np.column_stack([np.ones(80), np.exp(-np.square((X[:, None] - np.linspace(-2, 2, 7)) * 1.5))])
    covariance = np.linalg.inv(design.T @ design / 0.09 + np.eye(8))
    assert (table["mean_mcse"] < 0.05 * table["sd"]).all()
    assert (np.abs(table["mean"] - covariance @ design.T @ y / 0.09) < 4 * table["mean_mcse"]).all()
    assert (np.abs(table["sd"] - np.sqrt(np.diag(covariance))) < 4 * table["sd_mcse"]).all()
