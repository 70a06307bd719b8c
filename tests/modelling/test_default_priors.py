"""The default priors are weak, and no unit, origin or reference level changes them."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit, log_expit

import bayes_uq as uq

STUDY = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "default_priors.py"))


def quantile_error(fit, values, level, exact):
    """How far the share of draws below the exact quantile is from its level, in Monte Carlo errors."""
    below = 1.0 * (np.asarray(values) < exact)[:, None]
    assert fit.error(below)[0] < 0.006
    return abs(below.mean() - level) / fit.error(below)[0]


def test_a_skewed_predictors_slope_is_that_of_quadrature_under_the_printed_prior():
    rng = np.random.default_rng(0)
    x = np.exp(2 * rng.normal(size=300))
    y = rng.random(300) < expit(-2 + 1.5 * x)
    model, scale = uq.Model("y ~ x", {"x": x, "y": y}), 2.5 * 1.349 / stats.iqr(x)
    assert f"x ~ StudentT(3, 0, {scale:.3g}) (default)" in model.prior_lines()
    level, slope = np.meshgrid(np.linspace(-2, 1, 100), np.linspace(0.5, 2.8, 400))
    eta = level[..., None] + slope[..., None] * (x - np.median(x))
    logs = (
        log_expit(np.where(y, eta, -eta)).sum(axis=2)
        + stats.t.logpdf(level / 2.5, 3)
        + stats.t.logpdf(slope / scale, 3)
    )
    cumulative = np.exp(logs - logs.max()).sum(axis=1).cumsum()
    exact = np.interp([0.025, 0.975], cumulative / cumulative[-1], slope[:, 0])
    assert exact == pytest.approx([1.11, 1.93], abs=0.015)
    fit = uq.fit(model)
    assert max(quantile_error(fit, fit.parameters["x"], *pair) for pair in zip([0.025, 0.975], exact, strict=True)) < 4


@pytest.mark.parametrize(("rows", "rare", "others"), [(30, "c", "a"), (30_000, "c", "a"), (3000, "a", "bcdefg")])
def test_a_rare_level_is_as_doubtful_whatever_the_other_levels(rows, rare, others):
    g = np.append(np.repeat(list(others), (rows - 3) // len(others)), [rare] * 3)
    fit = uq.fit(uq.Model("y ~ g", {"g": g, "y": (np.arange(len(g)) % 3 == 0) & (g != rare)}), draws=12_000)
    assert quantile_error(fit, next(fit.predict(fit.model.data.iloc[-1:]))[1].mean()[0, :, 0], 0.975, 0.48) < 4


@settings(max_examples=12)
@given(
    st.sampled_from(["x * g + se", "x + I(x**2) + I(x**3)", "g + g:x", "x * se * two", "bs(x, df=4) * two"]),
    st.sampled_from(["real", "kind", "yes"]),
    st.floats(-500, 500),
    st.integers(-6, 6),
)
def test_units_origins_and_references_leave_the_prior_as_it_is(table, terms, response, shift, power):
    """With few rows the prior has a large say in the mode."""
    data = table.iloc[:45].assign(two=1.0 * (table["n"] > 7), g=list("abbcb") * 9)
    moved = data.assign(x=(data["x"] + shift) * 10.0**power, se=7 - data["se"], two=2 - data["two"])
    reference = {"g": "c"} if "g" in terms else {}
    reference |= {"kind": "r"} if response == "kind" else {}
    models = uq.Model(f"{response} ~ {terms}", data), uq.Model(f"{response} ~ {terms}", moved, reference=reference)
    densities = [next(m.predict(m.mode.theta[None], m.data))[1].log_density(m.y) for m in models]
    np.testing.assert_allclose(*densities, atol=1e-4)


@pytest.mark.parametrize("design", STUDY["DESIGNS"])
@pytest.mark.parametrize("family", ["normal", "negative-binomial", "bernoulli", "categorical"])
def test_ample_data_end_where_flat_priors_put_them(family, design):
    assert STUDY["largest_shift"](family, design, 0) < 0.4


@pytest.mark.parametrize("binary", [False, True])
def test_many_columns_do_not_insist_on_certainty_or_get_a_right_model_blamed(binary):
    rng = np.random.default_rng(0)
    x = rng.choice([-1.0, 1.0], (400, 60)) if binary else rng.normal(size=(400, 60))
    model = uq.Model("y ~ .", pd.DataFrame(x).add_prefix("x").assign(y=rng.random(400) < expit(x[:, :4].sum(1) / 2)))
    p = next(model.predict(model.density.sample_prior(1000, rng), model.data))[1].mean()
    assert np.mean((p > 0.01) & (p < 0.99)) > 0.5
    assert not uq.score(uq.fit(model)).flagged


@pytest.mark.parametrize(("extra", "widest"), [(0, 2), (0.25, np.inf)])
def test_known_errors_widen_little_if_right_and_still_cover_if_understated(extra, widest):
    x, rng, ends = np.linspace(0, 1, 4), np.random.default_rng(0), []
    for noise in rng.normal(0, np.hypot(0.05, extra), (100, 4)):
        fit = uq.fit(uq.Model("y ~ x", {"x": x, "y": 4 * x + noise}, se="0.05"), draws=1000, retry=False)
        ends.append(fit.parameters["x"].quantile([0.025, 0.975]))
    low, high = np.transpose(ends)
    assert np.mean((low < 4) & (high > 4)) > 0.95 - 3 * np.sqrt(0.95 * 0.05 / 100)
    assert np.median(high - low) < widest * 2 * 1.96 * 0.05 / np.sqrt(np.square(x - 0.5).sum())


def test_a_network_without_hidden_layers_leaves_a_skewed_slope_to_the_data():
    rng = np.random.default_rng(0)
    x = np.exp(2 * rng.normal(size=300))
    data, at = {"x": x, "y": rng.random(300) < expit(-2 + 1.5 * x)}, {"x": [0.1, 3]}
    ours, flat = (
        uq.split(uq.fit(m), at) for m in (uq.Network("y ~ x", data, hidden=()), uq.Model("y ~ x", data, priors="flat"))
    )
    assert (np.abs(ours["mean"] - flat["mean"]) < 0.4 * flat["epistemic_sd"]).all()


@pytest.mark.parametrize("method", ["nuts", "laplace", "bootstrap"])
def test_a_fit_and_its_summary_say_when_the_prior_matters_and_only_then(method):
    """Twenty rows of sd 1 and a prior of the same precision, two of its sds away: half the precision, sqrt(2)/2 sd."""
    y, sd = np.tile([-1.0, 1.0], 10), 20**-0.5
    stated = {"formula": "y ~ 1", "data": {"y": y}, "se": "1", "sigma": "0"}
    fit = uq.fit(uq.Model(**stated, priors={"Intercept": f"Normal({2 * sd}, {sd})"}), method)
    assert "The prior matters: it pulls Intercept up" in repr(fit)
    assert "The prior matters" in repr(uq.summary(fit)) and "The prior matters" in uq.summary(fit)._repr_html_()
    assert list(uq.summary(fit).loc["Intercept", ["prior_shift", "prior_share"]]) == pytest.approx(
        [0.707, 0.5], abs=0.15
    )
    weak = uq.fit(uq.Model(**stated), method)
    assert "matters" not in repr(weak) and "prior" not in repr(uq.summary(weak))
