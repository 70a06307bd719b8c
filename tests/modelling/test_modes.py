"""A fit never vouches for a mode that holds none of the mass."""

import runpy
from pathlib import Path

import numpy as np
import pytest

import bayes_uq as uq

STUDY = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "contamination.py"))


def test_contaminated_data_agree_with_an_importance_sampler():
    """The last two have their mass on a ridge without a peak."""
    table = STUDY["study"]([*range(12), 68, 137])
    assert not table["passed and missed"].any()
    assert table["passed"].sum() >= 12


@pytest.mark.parametrize("rows", [30, 6000])
@pytest.mark.parametrize("method", ["nuts", "laplace", "bootstrap"])
def test_far_outliers_do_not_capture_a_student_t(rows, method):
    rng, bad = np.random.default_rng(0), rows // 15
    x = rng.normal(size=rows)
    y = 2 * x + rng.normal(0, 0.2, rows)
    clean = np.polyfit(x[bad:], y[bad:], 1)[0]
    x[:bad], y[:bad] = rng.normal(10, 0.3, bad), rng.normal(0, 0.2, bad)
    slope = uq.fit(uq.Model("y ~ x", {"x": x, "y": y}, "student-t"), method, 400).parameters["x"]
    assert abs(slope.median() - clean) < 1.5 * slope.std() + 0.01 < 0.4


def test_two_laboratories_that_disagree_give_two_modes_and_no_pass():
    """With a sigma for each, either can be the right one."""
    y = np.tile(np.linspace(-1, 1, 15), 2) + np.repeat([0, 30], 15)
    model = uq.Model("y ~ 1", {"y": y, "lab": np.repeat(["a", "b"], 15)}, sigma="0 + lab", priors="flat")
    assert sorted(model.parameters(mode.theta[None])[0, 0] for mode in model.density.modes) == pytest.approx(
        [0, 30], abs=0.1
    )
    assert "2 modes that hold real mass" in repr(model)
    assert not uq.fit(model, retry=False).passed


def test_a_tight_prior_far_from_the_data_is_weighed_against_them():
    """By quadrature, with sigma integrated out: the mode near the prior's centre has all of the mass."""
    y, mean = np.linspace(-1, 1, 20), np.linspace(-2, 22, 20_000)
    logs = -10 * np.log(np.square(y[:, None] - mean).sum(axis=0)) - 0.5 * np.square((mean - 20) / 1.4)
    exact = np.average(mean, weights=np.exp(logs - logs.max()))
    fit = uq.fit(uq.Model("y ~ 1", {"y": y}, priors={"Intercept": "Normal(20, 1.4)", "sigma": "Flat"}))
    row = uq.summary(fit).loc["Intercept"]
    assert abs(row["mean"] - exact) < 4 * row["mean_mcse"] < 0.2


@pytest.mark.parametrize("log_sigma", [15, 21])
def test_the_mode_is_found_where_the_noise_dwarfs_the_prior_on_the_mean(sine, log_sigma):
    """Least squares then lies a million prior scales out, where a Student-t's log density is convex."""
    model = uq.Model("y ~ poly(x, 5)", sine, sigma="poly(x, 2)")
    noisy = model.with_response(np.exp(log_sigma) * np.random.default_rng(0).standard_normal(model.rows))
    assert noisy.mode.found
    peak = dict(zip(model.parameter_names, model.parameters(noisy.mode.theta[None])[0], strict=True))
    assert abs(peak["sigma_Intercept"] - log_sigma) < 4 / np.sqrt(2 * model.rows) and abs(peak["Intercept"]) < 0.1


def test_far_outliers_do_not_capture_a_student_t_with_group_effects():
    rng, g = np.random.default_rng(0), np.arange(60) % 6
    x = rng.normal(size=60)
    y = 2 * x + 0.3 * rng.normal(size=6)[g] + rng.normal(0, 0.2, 60)
    x[:4], y[:4] = rng.normal(10, 0.3, 4), rng.normal(0, 0.2, 4)
    fit = uq.fit(uq.Model("y ~ x + (1 | g)", {"x": x, "y": y, "g": g}, "student-t"))
    assert fit.passed and abs(fit.parameters["x"].median() - 2) < 0.15
