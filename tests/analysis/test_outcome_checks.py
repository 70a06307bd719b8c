"""Scores and checks of fit for ranks, shares, lifetimes, extra zeros, censored rows and weighted rows."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import logsumexp

import bayes_uq as uq
from bayes_uq.analysis.checking.patterns import patterns
from bayes_uq.cli.app import run
from bayes_uq.studies import load_study


def found(model):
    return pd.DataFrame(patterns(uq.fit(model, "laplace", 200))).query("result == 'found'").set_index("pattern")


def test_a_right_model_is_not_flagged_and_a_missing_curve_is(each_outcome, outcomes):
    """About 2% of right models are flagged, so two of five would be a chance of 0.4%."""
    fits = (uq.fit(each_outcome("x + g", outcomes(200, seed)), draws=1000) for seed in range(5))
    assert [uq.score(fit).verdict for fit in fits].count("no misfit found") >= 4
    wrong = found(each_outcome("x + g", outcomes(600, added=lambda t: -0.4 * t["x"] ** 2)))
    assert "curvature" in wrong.index


def test_a_wrong_distribution_is_found(outcomes):
    rows, rng = outcomes(800), np.random.default_rng(1)
    assert "wrong tails" in found(uq.Model("time ~ x + g", rows, "lognormal", right_censored="died == 0")).index
    assert "wrong tails" in found(uq.Model("dose ~ x + g", rows)).index
    spread = found(uq.Model("claims ~ x + g", rows, "zero-inflated-poisson"))
    assert "zero-inflated-negative-binomial" in spread.loc["overdispersion", "remedy"]
    assert "zero-inflated-poisson" in found(uq.Model("visits ~ x + g", rows, "poisson")).loc["excess zeros", "remedy"]
    rows["visits"] *= (rows["g"] == "a") | (rng.random(800) > 0.5)
    zeros = found(uq.Model("visits ~ x + g", rows, "zero-inflated-poisson"))
    assert 'formulas={"zero": "g"}' in zeros.loc["an unequal share of zeros", "remedy"]
    assert found(uq.Model("visits ~ x + g", rows, "zero-inflated-poisson", formulas={"zero": "g"})).empty
    rows["grade"] = np.searchsorted([-1, 0, 1], rng.logistic(size=800) * np.where(rows["g"] == "a", 0.5, 1.5))
    odds = found(uq.Model("grade ~ x + g", rows, "ordinal"))
    assert odds.loc["unequal slopes between levels", "detail"] == "the effect of g differs between the cuts"


def test_rows_listed_by_their_censoring_show_no_serial_correlation(outcomes):
    for order in (["died"], ["died", "time"]):
        rows = outcomes(600).sort_values(order)
        assert found(uq.Model("time ~ x + g", rows, "weibull", right_censored="died == 0")).empty


def test_censored_rows_are_checked_across_blocks(outcomes):
    fit = uq.fit(uq.Model("time ~ x + g", outcomes(3000), "lognormal", right_censored="died == 0"), draws=200)
    assert len(list(fit.predict(fit.model.data))) > 1
    assert "wrong tails" in pd.DataFrame(patterns(fit)).query("result == 'found'")["pattern"].tolist()


def test_a_censored_test_row_is_scored_by_its_chance_of_lying_beyond(outcomes):
    fit, test = (
        uq.fit(uq.Model("time ~ 1", outcomes(), "weibull", right_censored="died == 0"), "laplace"),
        outcomes(seed=1),
    )
    law = stats.weibull_min(fit.parameters[["alpha"]], scale=np.exp(fit.parameters[["Intercept"]]))
    time, died = test["time"].to_numpy(), test["died"].to_numpy() == 1
    exact = logsumexp(np.where(died, law.logpdf(time), law.logsf(time)), axis=0) - np.log(len(fit))
    points = uq.score(fit, test).pointwise
    np.testing.assert_allclose(points["log_score"], exact, rtol=1e-8)
    assert (points["up_to"][~died] == 1).all()
    np.testing.assert_allclose(points["below"], law.cdf(time).mean(axis=0), atol=0.005)


def test_models_that_censor_differently_are_not_ranked(outcomes):
    models = {text: uq.Model("time ~ x", outcomes(), "weibull", right_censored=text) for text in ("died == 0", None)}
    with pytest.raises(uq.InputError, match="probabilities and the other densities"):
        uq.rank_models(models)


@pytest.fixture(scope="module")
def tallied(outcomes):
    rows = outcomes(600).assign(x=lambda t: t["x"].round())[["x", "g", "visits"]]
    return rows, rows.value_counts().reset_index(name="n")


def test_weighted_rows_score_as_their_observations(tallied):
    options = [{}, {"weights": "n"}]
    models = [
        uq.Model("visits ~ x + g", t, "zero-inflated-poisson", **o) for t, o in zip(tallied, options, strict=True)
    ]
    fits = [uq.fit(model) for model in models]
    for ask in (lambda fit, _: uq.score(fit), lambda fit, rows: uq.score(fit, rows)):
        long, short = map(ask, fits, tallied)
        np.testing.assert_allclose(short.table.loc["log score"], long.table.loc["log score"], rtol=2e-3)
        np.testing.assert_allclose(short.calibration["observed"], long.calibration["observed"], atol=0.01)
        assert short.verdict == "no misfit found"
    long, short = (uq.score(uq.fit(model, "laplace", 400), folds=5) for model in models)
    assert short.pointwise["weight"].sum() == 600
    np.testing.assert_allclose(short.table.loc["log score"], long.table.loc["log score"], rtol=0.02)
    plain = [uq.Model("visits ~ x + g", t, "poisson", **o) for t, o in zip(tallied, options, strict=True)]
    long, short = (uq.rank_models({"a": a, "b": b}) for a, b in zip(fits, plain, strict=True))
    columns = ["elpd", "elpd_error", "difference", "difference_error"]
    pd.testing.assert_frame_equal(short[columns], long[columns], rtol=0.01)
    assert "excess zeros" in found(plain[1]).index
    assert fits[1].to_datatree(1000)["log_likelihood"].sizes["row"] == 600


def test_the_best_model_is_best_for_the_observations_and_not_for_the_rows():
    """Four heavy rows follow a, and forty light ones follow b."""
    a, b = np.r_[-1, 1, -1, 1, np.zeros(40)], np.r_[np.zeros(4), np.linspace(-2, 2, 40)]
    rows = {"a": a, "b": b, "y": a / 2 + b + np.r_[1, 1, -1, -1, np.zeros(40)], "n": [200] * 4 + [1] * 40}
    table = uq.rank_models({x: uq.fit(uq.Model(f"y ~ {x}", rows, weights="n"), draws=1000) for x in "ba"})
    assert table["verdict"].to_dict() == {"a": "best", "b": "worse"}
    np.testing.assert_allclose(table["difference"], table["elpd"] - table["elpd"].max())


def test_weights_that_are_not_whole_give_scores_but_no_verdict(tallied):
    scores = uq.score(uq.fit(uq.Model("visits ~ x + g", tallied[1], "poisson", weights="n / 2.5"), draws=1000))
    points = scores.pointwise
    assert scores.table.loc["log score", "mean"] == pytest.approx(
        np.average(points["log_score"], weights=points["weight"])
    )
    assert scores.verdict == "inconclusive"
    assert "too few" not in " ".join(scores.sentences)


def test_options_reach_the_model_from_a_study_and_the_command(outcomes, tmp_path, capsys):
    outcomes().to_csv(tmp_path / "rows.csv", index=False)
    study = 'data = "rows.csv"\nformula = "time ~ x"\nright_censored = "died == 0"\nweights = "n"\nfamily = "gamma"\n'
    (tmp_path / "study.toml").write_text(study)
    assert load_study(tmp_path / "study.toml").model().statement()[1:] == [
        "weights: n",
        "right-censored where: died == 0",
    ]
    arguments = ["grade ~ x", "--levels", "none, mild,moderate,severe", "--link", "probit", "--methods", "laplace"]
    assert run(["compare", str(tmp_path / "rows.csv"), *arguments, "--no-report", "-o", str(tmp_path / "out")]) == 0
    printed = capsys.readouterr().out
    assert "(ordinal; link: probit)" in printed
    assert "none < mild < moderate < severe" in printed
