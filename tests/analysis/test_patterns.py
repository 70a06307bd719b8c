import importlib.util
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pymc as pm
import pytest
import statsmodels.api as sm
from scipy import stats
from scipy.special import expit, softmax

import bayes_uq as uq
from bayes_uq.analysis.checking import order, patterns
from bayes_uq.analysis.checking.residuals import Residuals
from bayes_uq.analysis.comparison import assemble
from bayes_uq.analysis.findings import COMPUTATION, MODEL
from bayes_uq.analysis.sections.model_fit import fit_parts

ROOT = Path(__file__).parents[2]


def scored(formula, data, family=None, **options):
    return uq.score(uq.fit(uq.Model(formula, data, family, **options), draws=1000))


def named(scores):
    return scores.checks["pattern"].iloc[0] if scores.flagged else None


def results(scores):
    return scores.checks.set_index("pattern")["result"]


def walk(rng, rows, rho):
    values = rng.normal(size=rows)
    for i in range(1, rows):
        values[i] += rho * values[i - 1]
    return values


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def data(rng):
    columns = dict(zip("abe", rng.normal(size=(3, 240)), strict=True))
    return pd.DataFrame(columns | {"t": np.arange(240), "g": rng.choice(["p", "q", "r"], 240)})


def test_an_added_term_gets_the_classical_f_test(data):
    fit = uq.fit(uq.Model("y ~ a + g", data.assign(y=data.eval("a + 0.15 * a**2 + e"))))
    residuals = Residuals.of(fit, fit.model.data, fit.model.y)
    x = np.column_stack([pd.get_dummies(data["g"]), data["a"], data["a"] ** 2]).astype(float)
    exact = sm.OLS(fit.model.y, x).fit().pvalues[-1]
    assert np.exp(-residuals.test(residuals.each(x[:, -1:]))) == pytest.approx(exact, rel=1e-4)
    assert residuals.test(residuals.each(x[:, -2:-1])) is None


def test_the_serial_test_has_durbin_and_watsons_null_distribution(rng):
    x = np.column_stack([np.ones(20), np.arange(20)])
    fit = uq.fit(uq.Model("y ~ x", {"x": x[:, 1], "y": np.sin(x[:, 1]) + 0.7 * rng.normal(size=20)}))
    seen, surprise = order._durbin_watson(Residuals.of(fit, fit.model.data, fit.model.y), np.arange(20))
    assert seen == pytest.approx(1 - sm.stats.durbin_watson(sm.OLS(fit.model.y, x).fit().resid) / 2)
    e = rng.normal(size=(100_000, 20)) @ (np.eye(20) - x @ np.linalg.pinv(x))
    share = np.mean(1 - sm.stats.durbin_watson(e, axis=1) / 2 > seen)
    assert np.exp(-surprise) == pytest.approx(2 * min(share, 1 - share), rel=0.1)


@pytest.mark.parametrize(
    ("mean", "formula", "pattern", "term"),
    [
        ("a + a**2", "y ~ a + b", "curvature", "I(a**2)"),
        ("a**3", "y ~ poly(a, 2) + b", "curvature", "I(a**3)"),
        ("a * b", "y ~ a + b", "an interaction", "a:b"),
        ("2 * a * (g == 'q')", "y ~ a + g", "an interaction", "a:g"),
        ("sin(t * 0.5235988)", "y ~ t", "a season", "sin(0.52359878 * t) + cos(0.52359878 * t)"),
        ("sin(t * 0.3695991)", "y ~ t", "a season", "sin(0.36959914 * t) + cos(0.36959914 * t)"),
    ],
)
def test_a_missing_term_is_named_and_adding_it_mends_the_model(data, mean, formula, pattern, term):
    data = data.assign(y=data.eval(f"{mean} + e")).sample(frac=1, random_state=0)
    scores = scored(formula, data)
    assert (named(scores), scores.checks["term"].iloc[0]) == (pattern, term)
    assert term in scores.sentences[0]
    assert results(scored(f"{formula} + {term}", data)).get(pattern) != "found"


def test_fifteen_rows_show_a_curve(rng):
    x = np.linspace(0, 1, 15)
    assert named(scored("y ~ x", {"x": x, "y": np.exp(3 * x) + rng.normal(0, 0.3, 15)})) == "curvature"


def test_classes_show_an_interaction(data, rng):
    p = softmax(np.outer(data.eval("a * b"), [0, 0, 3]), axis=1)
    y = (rng.random(240)[:, None] > p.cumsum(axis=1)).sum(axis=1)
    assert named(scored("y ~ a + b", data.assign(y=y), "categorical")) == "an interaction"


def test_time_is_the_rows_or_a_date(data, rng):
    days = pd.date_range("2020-01-01", periods=240)
    for noise, pattern in (
        (walk(rng, 240, 0.6), "serial correlation"),
        (data.eval("e + 3 * (t % 7 == 0)"), "a season"),
    ):
        series = data.assign(y=data["a"] + noise, day=days)
        assert named(scored("y ~ a", series)) == pattern
        assert named(scored("y ~ a + day", series.sort_values("y"))) == pattern


def test_zeros_and_dispersion_are_told_apart(data, rng):
    mu = np.exp(1.5 + 0.3 * data["a"])
    counts = {
        "excess zeros": rng.poisson(mu) * (rng.random(240) > 0.2),
        "overdispersion": rng.poisson(rng.gamma(3, mu / 3)),
        "underdispersion": rng.binomial(np.ceil(1.3 * mu).astype(int), 0.8),
    }
    for pattern, y in counts.items():
        assert named(scored("y ~ a", data.assign(y=y), "poisson")) == pattern
    assert named(scored("y ~ a", data.assign(y=counts["excess zeros"]), "negative-binomial")) == "excess zeros"
    assert named(scored("e ~ a", data.assign(se=0.7), se="se", sigma="0")) == "overdispersion"


def test_unequal_noise_and_heavy_tails_are_told_apart(data, rng):
    assert named(scored("y ~ a", data.assign(y=data.eval("e * exp(0.6 * a)")))) == "unequal noise"
    assert named(scored("y ~ a", data.assign(y=rng.standard_t(2, 240)))) == "wrong tails"


@pytest.mark.parametrize("key", ["y", "-y", "e", "y - b", "y / (5 + b)", "y + 2 * noise", "y + 100 * (g == 'q')", "a"])
def test_sorting_raises_no_alarm(data, rng, key):
    data = data.assign(y=data.eval("a + b + e"), noise=rng.normal(size=240))
    for family, rows in (("normal", data), ("bernoulli", data.assign(y=1 * (rng.random(240) < expit(data["a"]))))):
        scores = scored("y ~ a + b + g", rows.iloc[np.argsort(rows.eval(key), kind="stable")], family)
        assert not scores.flagged
        assert key != "y" or results(scores)["serial correlation"] == "not checked"


def test_many_rows_are_searched_in_part(rng, monkeypatch):
    monkeypatch.setattr(patterns, "MOST_ROWS", 1000)
    x = rng.normal(size=20_000)

    def first(rows):
        searches = pd.DataFrame(patterns.patterns(uq.fit(uq.Model("y ~ x", rows), "laplace", 200)))
        return searches.query("result == 'found'")["pattern"]

    assert first({"x": x, "y": x + walk(rng, 20_000, 0.4)}).iloc[0] == "serial correlation"
    right = pd.DataFrame({"x": x, "y": x + rng.normal(size=20_000)})
    assert first(right.sort_values("y")).empty


def test_one_pair_is_found_among_many_columns(rng):
    data = pd.DataFrame(rng.normal(size=(600, 60))).add_prefix("x")
    data["y"] = data.eval("x3 + 0.5 * x17 * x41") + rng.normal(size=600)
    assert patterns.patterns(uq.fit(uq.Model("y ~ .", data), "laplace"))[0].term == "x17:x41"


def test_a_check_without_power_is_never_green(data):
    rare = data.assign(y=data["t"] % 80 == 7)
    for scores in (scored("e ~ a", data[:8]), scored("y ~ a", rare)):
        assert (scores.flagged, scores.verdict) == (False, "inconclusive")
        assert "No misfit" not in repr(scores) and scores.badge.tone != "good"
    partly, whole = scored("e ~ a", data.sort_values("e")), scored("e ~ a", data)
    assert "Not checked, as the rows look sorted" in repr(partly) and partly.badge.tone != "good"
    assert "Looked for: curvature" in repr(whole) and whole.badge.tone == "good"


def test_folds_and_test_sets_give_the_same_answer(data):
    data = data.assign(y=data.eval("a**2 + e"))
    fit = uq.fit(uq.Model("y ~ a", data[:60]), "laplace")
    assert {named(scores) for scores in (uq.score(fit, folds=3), uq.score(fit, test=data[60:]))} == {"curvature"}


def test_a_large_test_set_does_not_blame_a_right_model_for_its_few_training_rows(rng):
    def flagged():
        rows = pd.DataFrame(rng.normal(size=(1020, 2)), columns=["x", "y"])
        return uq.score(uq.fit(uq.Model("y ~ x", rows[:20]), draws=600), test=rows[20:]).flagged

    assert sum(flagged() for _ in range(8)) <= 1


def test_a_pymc_model_on_plain_arrays_is_searched(data):
    a, b, y = data["a"].to_numpy(), data["b"].to_numpy(), data.eval("a + a * b + e").to_numpy()
    with pm.Model() as model:
        beta = pm.Normal("beta", 0, 5, shape=3)
        pm.Normal("y", beta[0] + beta[1] * a + beta[2] * b, pm.HalfNormal("sigma", 5), observed=y)
    assert named(uq.score(uq.fit(model, draws=1000))) == "an interaction"


def test_a_network_is_searched(data, rng):
    for noise, pattern in ((data["e"], None), (walk(rng, 240, 0.7), "serial correlation")):
        network = uq.Network("y ~ a", data.assign(y=np.sin(2 * data["a"]) + 0.3 * noise), hidden=6, sigma="1")
        found = pd.DataFrame(patterns.patterns(uq.fit(network, "deep-ensemble"))).query("result == 'found'")
        assert next(iter(found["pattern"]), None) == pattern
    assert "gp(" not in found["remedy"].iloc[0]  # which only a formula model takes


def test_a_miscalibrated_approximation_is_not_the_models_fault(data):
    model = uq.Model("e ~ a", data[:120])
    laplace = uq.fit(model, "laplace")
    wide = replace(laplace, theta=model.mode.theta + 25 * (laplace.theta - model.mode.theta))
    result = assemble([uq.fit(model), wide], test=data[120:])
    assert result.scores["laplace"].flagged and result.to_dict()["model_fit"]["verdict"] == "no misfit found"
    assert "the cause is laplace, not the model" in " ".join(result.findings()[COMPUTATION])
    assert "revise the model" not in repr(result) and "does not fit" not in repr(result)
    assert any("predictions of laplace are miscalibrated" in caveat for caveat in result.caveats("laplace"))


@pytest.mark.parametrize(
    ("name", "formula"), [("titanic", "survived ~ sex + age + passengerClass"), ("wells", "switched ~ arsenic + dist")]
)
def test_every_output_gives_the_one_answer(shared, name, formula):
    result = uq.compare(uq.Model(formula, pd.read_csv(shared / "logistic" / f"{name}.csv")), ["bootstrap"], draws=1000)
    said = result.model_fit.findings()[MODEL][0]
    assert result.to_dict()["model_fit"]["flagged"] and "No misfit" not in repr(result)
    assert said == result.findings()[MODEL][0] and said in result.caveats("nuts")
    assert said == next(fit_parts(result))


def test_the_study_of_error_rates_in_brief():
    spec = importlib.util.spec_from_file_location("model_fit", ROOT / "benchmarks" / "model_fit.py")
    spec.loader.exec_module(study := importlib.util.module_from_spec(spec))
    right, wrong = study.right_models(5, [40])["flagged"], study.wrong_models(1, [60])["flagged"]
    assert len(right) > 40 and right.sum() <= stats.binom.ppf(0.99, len(right), 0.05)
    assert len(wrong) > 30 and (~wrong).sum() <= stats.binom.ppf(0.95, len(wrong), 0.1)


def test_batches_that_are_each_sorted_by_the_response_are_no_season(shared):
    model = uq.Model("HG ~ NV + PI + EH", pd.read_csv(shared / "logistic/endometrial.csv"))
    scores = uq.score(uq.fit(model))
    assert not scores.flagged
    assert "look sorted by the response" in " ".join(scores.sentences)
