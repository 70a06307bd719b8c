import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayes_uq as uq


def test_constant_sigma_is_flagged_by_region_though_it_covers_overall(sine, sine_fit):
    scores = uq.score(uq.fit(uq.Model("y ~ poly(x, 5)", sine)))
    overall = scores.calibration.set_index("measure").loc["95% interval"]
    assert abs(overall["observed"] - 0.95) < 2 * overall["error"]
    assert scores.regions["flagged"].any()
    assert "does not fit everywhere" in repr(scores)
    assert not uq.score(sine_fit).flagged


def test_a_right_model_of_any_family_is_seldom_flagged(each_model):
    """At a rate of 3%, two alarms in three have a chance of 0.3%."""
    _, predictive = next(each_model.predict(each_model.mode.theta[None], each_model.data))
    models = [each_model.with_response(predictive.sample(np.random.default_rng(seed))[0]) for seed in range(3)]
    assert sum(uq.score(uq.fit(model, draws=600)).flagged for model in models) <= 1


def test_overdispersed_counts_and_a_bent_logit_are_flagged(table):
    assert uq.score(uq.fit(uq.Model("burst ~ x + g", table, "poisson"))).flagged
    bent = table.assign(y=np.random.default_rng(0).random(300) < np.where(table["x"].abs() < 0.67, 0.85, 0.15))
    assert uq.score(uq.fit(uq.Model("y ~ x", bent))).regions["flagged"].any()


def test_scores_on_a_test_set_are_the_closed_forms(table):
    train, test = table.iloc[:20].assign(se=0.7), table.iloc[20:].assign(se=0.7)
    fit = uq.fit(uq.Model("real ~ 1", train, se="se", sigma="0", priors="flat"), "laplace", 20_000)
    scores, sd = uq.score(fit, test=pd.concat([test, test.iloc[:2].assign(real=np.nan)])), 0.7 * np.sqrt(1 + 1 / 20)
    z = (test["real"] - train["real"].mean()) / sd
    crps = sd * (z * (2 * stats.norm.cdf(z) - 1) + 2 * stats.norm.pdf(z) - 1 / np.sqrt(np.pi))
    for name, exact in {"log_score": stats.norm.logpdf(z) - np.log(sd), "crps": crps.to_numpy()}.items():
        np.testing.assert_allclose(scores.pointwise[name], exact, atol=4 * sd / np.sqrt(1000) + 0.02)
        assert scores.pointwise[name].mean() == pytest.approx(exact.mean(), abs=4 * 0.7 / np.sqrt(20 * 1000))
    assert scores.table.loc["CRPS", "error"] == pytest.approx(crps.sem(), rel=0.02)
    assert "2 test rows with an empty cell" in scores.notes[0]


def test_the_brier_score_is_that_of_the_mean_probability(classes_fit, two_classes):
    p = uq.split(classes_fit, two_classes)["mean"]
    brier = uq.score(classes_fit, test=two_classes).table.loc["Brier score", "mean"]
    assert brier == pytest.approx(np.mean((p - two_classes["t"]) ** 2))


def test_psis_loo_is_leaving_each_row_out(table):
    data = table.iloc[:25].assign(se=0.7)
    model = uq.Model("real ~ 1", data, se="se", sigma="0", priors="flat")
    exact = stats.norm.logpdf(data["real"], (data["real"].sum() - data["real"]) / 24, 0.7 * np.sqrt(1 + 1 / 24))
    for scores in (uq.score(uq.fit(model, draws=20_000)), uq.score(uq.fit(model, "laplace", 20_000), folds=25)):
        np.testing.assert_allclose(scores.pointwise["log_score"], exact, atol=4 * 0.7 / np.sqrt(10_000))


def test_compare_scores_every_method_in_folds(classes_model):
    result = uq.compare(classes_model, ["laplace", "bootstrap"], folds=3)
    logs = [scores.table.loc["log score", "mean"] for scores in result.scores.values()]
    assert list(result.scores) == ["nuts", "laplace", "bootstrap"]
    assert np.ptp(logs) < 0.01


def test_models_are_ranked_by_loo(sine, sine_fit):
    others = {"line": uq.Model("y ~ x", sine), "six": uq.Model("y ~ poly(x, 6)", sine, sigma="poly(x, 2)")}
    ranked = uq.rank_models({**others, "five": sine_fit})
    assert dict(ranked["verdict"]) == {"five": "best", "six": "too close to call", "line": "worse"}
    with pytest.raises(uq.InputError, match="different data"):
        uq.rank_models({"all": sine_fit, "fewer": uq.Model("y ~ x", sine[1:])})


def test_the_default_priors_allow_the_data(each_model):
    assert not uq.prior_predictive(each_model, 300).flagged


def test_a_prior_in_conflict_with_the_data_is_caught(table):
    weak = uq.Model("real ~ x", table)
    # The mean of x is not 0, so a slope with the default's heavy tails could still give the data's mean.
    priors = {"Intercept": "Normal(2, 0.05)", "x": "Normal(0, 1)", "sigma": "HalfNormal(1)"}
    tight = uq.Model("real ~ x", table, priors=priors)
    assert uq.prior_predictive(tight).flagged
    assert (uq.prior_sensitivity(uq.fit(weak))["diagnosis"] == "").all()
    assert uq.prior_sensitivity(uq.fit(tight)).loc["Intercept", "diagnosis"] == "prior and data both pull"
    with pytest.raises(uq.NotApplicable, match="flat prior"):
        uq.prior_predictive(uq.Model("real ~ x", table, priors="flat"))


def test_a_wrong_exposure_is_flagged():
    rng = np.random.default_rng(0)
    t = rng.lognormal(3, 1.3, 400)
    data = {"t": t, "y": rng.poisson(rng.gamma(5, t**0.75 / 5))}
    regions = uq.score(uq.fit(uq.Model("y ~ 1 + offset(log(t))", data, "negative-binomial"))).regions
    assert "share above the predicted median" in set(regions["measure"][regions["flagged"]])


def test_the_findings_say_how_much_a_prior_matters(table, sine_model):
    """With known noise, a prior as precise as the data gives half the precision, and pulls at the rate 0.2 / 0.1^2."""
    data = table.iloc[:100].assign(se=1.0)
    priors = {"Intercept": f"Normal({data['real'].mean() + 0.4}, 0.1)"}
    result = uq.compare(uq.Model("real ~ 1", data, se="se", sigma="0", priors=priors), [], draws=100_000)
    pull, share = (float(re.search(r"(?:up by|about) ([\d.]+)", note)[1]) for note in result.prior_notes[-2:])
    assert (pull, share) == (pytest.approx(0.2 / 0.1**2 * np.sqrt(0.005), abs=0.1), pytest.approx(50, abs=4))
    assert set(result.prior_notes) <= set(result.caveats("nuts"))
    assert uq.compare(sine_model, []).prior_notes == ()
