import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import optimize

import bayes_uq as uq


def correlated_model(rho):
    """Known noise and flat priors give a Gaussian posterior; here its two coefficients have the correlation -rho."""
    rng = np.random.default_rng(0)
    x = np.linalg.qr(rng.normal(size=(200, 2)))[0] @ np.linalg.cholesky([[1, rho], [rho, 1]]).T
    data = pd.DataFrame(x, columns=["a", "b"]).assign(y=x @ [1, 2] + rng.normal(size=200), se=1.0)
    return uq.Model("y ~ 0 + a + b", data, se="se", sigma="0", priors="flat"), np.linalg.inv(x.T @ x)


@pytest.mark.parametrize("method", ["nuts", "laplace", "fullrank", "parametric-bootstrap"])
def test_draws_have_a_gaussian_posteriors_covariance(method):
    model, exact = correlated_model(0.9)
    np.testing.assert_allclose(uq.fit(model, method, 20_000).parameters.cov(), exact, rtol=4 * np.sqrt(2 / 10_000))


def test_mean_field_is_too_narrow_by_the_factor_that_theory_gives():
    model, exact = correlated_model(0.95)
    fit = uq.fit(model, "meanfield", 20_000)
    np.testing.assert_allclose(fit.parameters.std() / np.sqrt(np.diag(exact)), np.sqrt(1 - 0.95**2), rtol=4 / 200)
    grade = uq.grade(fit, uq.fit(model))
    assert grade.parameters == "too narrow"
    assert grade.khat > grade.khat_limit
    (shown,) = re.findall(r"ignores the posterior's correlations; the strongest is (\S+), between a and b", repr(grade))
    assert float(shown) == pytest.approx(-0.95, abs=4 * (1 - 0.95**2) / np.sqrt(2000))


def test_an_exact_match_is_no_error_for_psis():
    model, _ = correlated_model(0.5)
    assert "exact match" in repr(uq.grade(uq.fit(model, "laplace"), uq.fit(model)))
    assert uq.fit(model, "laplace", psis=True).passed


def test_variational_inference_stopped_early_says_so(table):
    fit = uq.fit(uq.Model("heavy ~ x", table.iloc[:15], "student-t"), "fullrank", steps=2)
    assert not fit.passed
    assert "not converged" in repr(fit)


def test_psis_removes_laplaces_shift_and_knows_its_own_error(sine_model, sine_fit):
    plain, fixed = (uq.summary(uq.fit(sine_model, "laplace", psis=psis)) for psis in (False, True))
    exact = uq.summary(sine_fit)
    assert abs(plain["mean"] - exact["mean"])["sigma_Intercept"] > 0.3 * exact["sd"]["sigma_Intercept"]
    assert ((fixed["mean"] - exact["mean"]).abs() < 4 * np.hypot(fixed["mean_mcse"], exact["mean_mcse"])).all()
    assert (fixed["mean_mcse"] / fixed["sd"]).mean() > 1.1 / np.sqrt(4000)


def test_the_two_stage_bootstrap_gives_the_worked_figures(sine, sine_model):
    rng = np.random.default_rng(0)
    x = np.concatenate([rng.uniform(-3, -1, 150), rng.uniform(1, 3, 150)])
    np.testing.assert_allclose(np.sin(x) + rng.standard_normal(300) * (0.05 + 0.1 * (x + 3)), sine["y"])
    fit = uq.fit(sine_model, "two-stage-bootstrap", resamples=rng.integers(0, 300, size=(20, 300)))
    table = uq.split(fit, {"x": [-2, 2, 0, 4]}).round(3)
    assert list(table["aleatoric_sd"]) == [0.140, 0.528, 0.394, 0.395]
    assert list(table["epistemic_sd"]) == [0.017, 0.067, 0.092, 1.516]


def test_batched_members_equal_single_refits(each_model):
    resamples = np.random.default_rng(0).integers(0, each_model.rows, (6, each_model.rows))
    for member, rows in zip(uq.fit(each_model, "bootstrap", resamples=resamples).draws, resamples, strict=True):
        single = each_model.with_rows(rows)
        np.testing.assert_allclose(member, single.mode.theta, atol=1e-6)
        loss = lambda theta, single=single: tuple(-part[0] for part in single.derivatives(theta[None])[:2])  # noqa: E731
        other = optimize.minimize(loss, single.density.start, jac=True, method="BFGS", options={"gtol": 1e-8})
        np.testing.assert_allclose(member, other.x, atol=1e-5)


def test_flat_members_are_statsmodels_fits(two_classes):
    resamples = np.random.default_rng(0).integers(0, 400, (5, 400))
    fit = uq.fit(uq.Model("t ~ x1 + x2", two_classes, priors="flat"), "bootstrap", resamples=resamples)
    for member, rows in zip(fit.parameters.to_numpy(), resamples, strict=True):
        data = two_classes.iloc[rows]
        np.testing.assert_allclose(
            member, sm.Logit(data["t"], sm.add_constant(data[["x1", "x2"]])).fit(disp=0).params, 1e-6
        )


def test_resamples_with_one_class_are_counted_and_shown():
    data, chance = {"x": np.arange(30.0), "y": np.isin(np.arange(30), [11, 19])}, (28 / 30) ** 30
    fit = uq.fit(uq.Model("y ~ x", data), "bootstrap", 4000)
    assert abs(fit.counts["lost_level"] / 4000 - chance) < 4 * np.sqrt(chance * (1 - chance) / 4000)
    assert fit.counts["failed"] == 0
    assert "lost a class or a level" in repr(fit)
    flat = uq.fit(uq.Model("y ~ x", data, priors="flat"), "bootstrap", 4000)
    assert flat.counts["failed"] >= flat.counts["lost_level"] > 400
    assert len(flat) == 4000 - flat.counts["failed"]
    assert not flat.passed


@pytest.mark.parametrize("method", ["bootstrap", "two-stage-bootstrap"])
def test_a_member_that_lost_a_level_has_no_flat_fit(table, method):
    rare = table.assign(g=np.where(table.index < 3, "c", table["g"]))
    fit = uq.fit(uq.Model("real ~ x + g", rare, priors="flat"), method)
    assert fit.counts["failed"] >= fit.counts["lost_level"] > 20
    assert fit.parameters["g[T.c]"].abs().max() < 5


def test_nuts_retries_and_says_so(sine_model):
    fit = uq.fit(sine_model, draws=1000, max_depth=1)
    assert not fit.passed
    assert fit.counts["attempts"] == 3
    assert repr(fit).startswith("nuts: 1,000 draws, seed 0; FAILED")
    assert "Attempt 1 failed" in fit.notes[0]
