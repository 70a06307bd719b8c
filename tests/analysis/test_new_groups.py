"""Predictions for known and new groups, the intraclass correlation, and how groups are shown."""

import json
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import quad
from scipy.special import entr, expit
from scipy.stats import norm

import bayes_uq as uq
from bayes_uq.analysis.comparison import assemble
from bayes_uq.analysis.grouping import rows_or_groups
from bayes_uq.cli.app import run
from bayes_uq.families.binomial import Bernoulli
from bayes_uq.families.categorical import Categorical
from bayes_uq.families.predictive import Predictive

ROOT = Path(__file__).parents[2]
AT = {"week": [5, 5, 5], "plant": ["P01", "P99", None]}


def simulated(family, groups=20, rows=8, sd=0.7):
    rng = np.random.default_rng(1)
    g, x = np.repeat(np.arange(groups), rows), rng.normal(size=groups * rows)
    eta = 0.8 + 0.3 * x + rng.normal(0, sd, groups)[g]
    y = {
        "normal": rng.normal(eta),
        "lognormal": rng.lognormal(eta, 0.5),
        "poisson": rng.poisson(np.exp(eta)),
        "bernoulli": rng.binomial(1, expit(eta)),
    }
    return {"y": y[family], "x": x, "g": g}


def fitted(family, **design):
    return uq.fit(uq.Model("y ~ x + (1 | g)", simulated(family, **design), family))


@pytest.fixture(scope="module")
def growth():
    return uq.fit(uq.Model("height ~ week + (week | plant)", uq.read_table(ROOT / "models/growth.csv")))


def between(fit, week):
    p = fit.parameters
    a, b = p["sd(Intercept | plant)"], week * p["sd(week | plant)"]
    return a**2 + b**2 + 2 * a * b * p["cor(Intercept, week | plant)"]


def test_the_three_parts_under_an_identity_link(growth):
    p, table = growth.parameters, uq.split(growth, AT)
    line = p["Intercept"] + 5 * p["week"]
    own = line + p["Intercept | plant[P01]"] + 5 * p["week | plant[P01]"]
    assert list(table["new_group"]) == [False, True, True]
    np.testing.assert_allclose(table["mean"], [own.mean(), line.mean(), line.mean()])
    np.testing.assert_allclose(table["epistemic_sd"], [own.std(ddof=0), *[line.std(ddof=0)] * 2])
    np.testing.assert_allclose(table["group_sd"] ** 2, [0, *[between(growth, 5).mean()] * 2])
    np.testing.assert_allclose(table["aleatoric_sd"] ** 2, (p["sigma"] ** 2).mean())
    assert list(table["group_sd_mcse"] > 0) == [False, True, True]
    assert list(table["advice"].str.startswith("groups differ")) == [False, True, True]


def test_the_three_parts_under_a_log_link():
    fit = fitted("poisson")
    p, row = fit.parameters, uq.split(fit, {"x": [0]}).iloc[0]
    variance = p["sd(Intercept | g)"] ** 2
    mean = np.exp(p["Intercept"] + variance / 2)
    expected = [mean.mean(), np.exp(p["Intercept"]).mean(), mean.std(ddof=0), np.sqrt(mean.mean())]
    np.testing.assert_allclose(row[["mean", "typical_mean", "epistemic_sd", "aleatoric_sd"]].astype(float), expected)
    assert row["group_sd"] ** 2 == pytest.approx((mean**2 * np.expm1(variance)).mean())


def test_a_population_mean_that_three_groups_cannot_give_is_left_empty():
    row = uq.split(fitted("poisson", groups=3), {"x": [0]}).iloc[0]
    assert row[["mean", "group_sd"]].isna().all() and "left empty" in row["note"]
    assert row["new_lower"] < row["typical_mean"] < row["new_upper"]


@pytest.mark.parametrize("sd", [0.1, 1, 4, 10])
def test_a_logit_link_against_adaptive_quadrature(sd):
    centre = np.full((1, 1, 1), -1.5)
    found = Predictive(Bernoulli(("a", "b")), centre, np.ones(1), centre, np.full((1, 1, 1), float(sd))).moments()
    first, second = (quad(lambda z, k=k: expit(sd * z - 1.5) ** k * norm.pdf(z), -9, 9)[0] for k in (1, 2))
    np.testing.assert_allclose(
        np.ravel(found), [first, first - second, second - first**2], rtol=0.01 if sd > 4 else 1e-3
    )


@pytest.mark.parametrize("classes", ["abc", "abcdef"])
def test_many_predictors_with_spread(classes):
    family, count = Categorical(tuple(classes)), len(classes) - 1
    centre = np.linspace(-1, 1, count)[:, None, None]
    mean, _, spread = Predictive(family, centre, np.ones(1), centre, np.ones_like(centre)).moments()
    drawn = family.probabilities(centre + np.random.default_rng(0).normal(size=(count, 200_000, 1)))
    np.testing.assert_allclose(mean[:, 0], drawn.mean(axis=1), atol=0.003)
    np.testing.assert_allclose(np.sqrt(spread[:, 0]), drawn.std(axis=1), rtol=0.04)


@pytest.mark.parametrize("family, sigma", [("normal", "(1 | g)"), ("poisson", None), ("bernoulli", None)])
def test_the_variances_add_up_to_that_of_the_predictive_draws(family, sigma):
    fit = uq.fit(uq.Model("y ~ x + (1 | g)", simulated(family), family, sigma=sigma))
    row = uq.split(fit, {"x": [0.5]}).iloc[0]
    assert np.square(row[["aleatoric_sd", "group_sd", "epistemic_sd"]]).sum() == pytest.approx(row["total_sd"] ** 2)
    draws = uq.predictive_draws(fit, {"x": [0.5] * 100})  # given theta, the rows are independent
    variances = np.square(draws - row["mean"]).mean(axis=0)
    assert abs(variances.mean() - row["total_sd"] ** 2) < 4 * variances.std() / 10


def test_entropies_and_the_latent_correlation():
    fit = fitted("bernoulli", sd=2)
    known, new = (row for _, row in uq.split(fit, {"x": [0, 0], "g": [3, 99]}).iterrows())
    assert known["group_entropy"] == 0 < new["group_entropy"]
    parts = new[["aleatoric_entropy", "group_entropy", "epistemic_entropy"]].sum()
    assert parts == pytest.approx(entr([new["mean"], 1 - new["mean"]]).sum())
    assert abs(new["mean"] - 0.5) < abs(new["typical_mean"] - 0.5) and "well known" not in new["advice"]
    variance, table = fit.parameters["sd(Intercept | g)"] ** 2, uq.icc(fit)
    assert table.loc["g", "mean"] == pytest.approx((variance / (variance + np.pi**2 / 3)).mean())
    assert "latent" in repr(table)


def test_the_correlation_with_slopes_and_on_the_log_scale(growth):
    week = growth.model.data["week"].quantile(0.5, interpolation="lower")
    shares, table = (
        between(growth, week) / (between(growth, week) + growth.parameters["sigma"] ** 2),
        uq.icc(growth, 0.9),
    )
    np.testing.assert_allclose(table.loc["plant", ["lower", "upper"]].astype(float), shares.quantile([0.05, 0.95]))
    assert f"week = {week:g}" in repr(table)
    fit = fitted("lognormal")
    variance = fit.parameters["sd(Intercept | g)"] ** 2
    assert uq.icc(fit).loc["g", "mean"] == pytest.approx((variance / (variance + fit.parameters["sigma"] ** 2)).mean())


def test_without_groups():
    fit = uq.fit(uq.Model("y ~ x", simulated("normal")), "laplace")
    assert (uq.split(fit)[["group_sd", "group_sd_mcse"]] == 0).all(axis=None)
    with pytest.raises(uq.NotApplicable, match="group effects"):
        uq.icc(fit)


@pytest.mark.parametrize("rows, sd, said", [(8, 2.0, "would help more than"), (2, 0.1, "more rows in each group")])
def test_more_groups_or_more_rows(rows, sd, said):
    fit = fitted("normal", groups=60, rows=rows, sd=sd)
    within, spread = (fit.parameters[name] ** 2 for name in ("sigma", "sd(Intercept | g)"))
    assert rows_or_groups(fit)[0] == pytest.approx(within.mean() / (within + rows * spread).mean(), abs=0.04)
    assert said in repr(assemble([fit]))


def test_the_next_measurement_in_a_new_group(growth):
    row = uq.split(growth, {"week": [5]}).iloc[0]
    found = uq.next_measurements(growth, {"week": [5]}).iloc[0]
    assert found["new_group"] and found["reduction"] == pytest.approx(row["epistemic_share"])


def test_only_a_named_new_group_is_shared_between_predictions(growth):
    row = uq.split(growth, {"week": [5]}).iloc[0]
    population = uq.prediction_of(growth, {"week": [5]}, noise=False)
    assert population.means.std() == pytest.approx(row["epistemic_sd"])
    for labels, parts in (({}, ["aleatoric_sd", "group_sd"]), ({"plant": ["P99"]}, ["aleatoric_sd"])):
        a, b = (uq.prediction_of(growth, {"week": [5]} | labels) for _ in "ab")
        rng = np.random.default_rng(0)
        gaps = a.noise.sample(rng) - b.noise.sample(rng)
        assert gaps.var() == pytest.approx(2 * np.square(row[parts]).sum(), rel=0.1)


def test_what_is_printed_and_kept(growth, tmp_path, capsys):
    result = assemble([growth])
    assert set(result.splits["nuts"]["new_group"]) == {False, True}
    for text in (repr(growth), repr(result)):
        assert "40 effects" in text and "plant[P01]" not in text
    assert "intraclass correlation" in repr(result)
    values = json.loads(json.dumps(result.to_dict()))["methods"]["nuts"]
    assert values["icc"]["plant"]["mean"] == pytest.approx(uq.icc(growth).loc["plant", "mean"])
    uq.save(growth, tmp_path / "fit.nc")
    run(["predict", str(tmp_path / "fit.nc"), "--at", "week=5", "--at", "plant=P01,P99"])
    printed = capsys.readouterr().out
    assert "P99 (new)" in printed and "P01 (new)" not in printed
    assert "week | plant in each group" in uq.report(result, tmp_path / "report.html").read_text()


def test_a_summary_samples_a_large_grouping():
    fit = uq.fit(uq.Model("y ~ x + (1 | g)", simulated("normal", groups=600, rows=2)), "empirical-bayes", 200)
    some, every = uq.summary(fit), uq.summary(fit, effects=True)
    assert (len(uq.summary(fit, effects=False)), len(some), len(every)) == (4, 504, 604)
    assert "random 500" in repr(some) and "parameters" not in vars(fit)
    pd.testing.assert_frame_equal(pd.DataFrame(some), every.loc[some.index])
    np.testing.assert_allclose(every["mean"], fit.parameters.mean())


def test_intervals_cover_in_a_new_group():
    shares = runpy.run_path(str(ROOT / "benchmarks/group_coverage.py"))["coverage"](20)
    assert (shares >= 0.8).all()  # under 16 of 20 has the chance 0.003


def test_support_between_replicated_values(growth):
    table = uq.split(growth, {"week": [3, 3.5, 12], "plant": ["P99"] * 3})
    assert list(table["support"]) == ["inside", "inside", "outside"]
    x = np.repeat([0.0, 1, 2, 3, 9], 20)
    fit = uq.fit(uq.Model("y ~ x", {"x": x, "y": np.random.default_rng(0).normal(x)}), "laplace")
    assert list(uq.split(fit, {"x": [1.5, 6]})["support"]) == ["inside", "gap"]


def test_a_value_that_is_held_fixed_has_no_sd(growth):
    fit = uq.fit(growth.model, "empirical-bayes")
    assert uq.summary(fit).loc["sigma", "sd"] == uq.icc(fit).loc["plant", "sd"] == 0
