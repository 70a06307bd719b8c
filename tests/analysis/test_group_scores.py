"""Held-out scores and the check of fit where rows fall into groups."""

import importlib.util
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import bayes_uq as uq
from bayes_uq.analysis.checking import between
from bayes_uq.analysis.checking.pointwise import mean_and_error

spec = importlib.util.spec_from_file_location("group_fit", Path(__file__).parents[2] / "benchmarks" / "group_fit.py")
spec.loader.exec_module(study := importlib.util.module_from_spec(spec))


@pytest.fixture(scope="module")
def rows():
    return study.data("normal", 20, 8, np.random.default_rng(0))


@pytest.fixture(scope="module")
def fit(rows):
    return uq.fit(uq.Model("y ~ x + (1 | g)", rows), draws=2000)


def test_whole_groups_are_scored_as_new_ones(rows, fit):
    """Against the closed form of a new group's prediction, at the estimates without that group."""
    point = uq.fit(fit.model, "empirical-bayes", 2000)
    scores = uq.score(point, groups="g", folds=20)
    assert scores.source == "20-fold cross-validation of whole groups of g" and "for new groups of g" in str(scores)
    held, rest = rows[rows["g"] == 3], uq.fit(uq.Model("y ~ x + (1 | g)", rows[rows["g"] != 3]), "empirical-bayes")
    draws = rest.parameters
    mean = draws["Intercept"].to_numpy()[:, None] + np.outer(draws["x"], held["x"])
    sd = np.sqrt(mean.var(axis=0) + draws["sigma"][0] ** 2 + draws["sd(Intercept | g)"][0] ** 2)
    exact = stats.norm.logpdf(held["y"], mean.mean(axis=0), sd)
    np.testing.assert_allclose(scores.pointwise["log_score"][held.index], exact, atol=4 / np.sqrt(2000))
    by_group = scores.pointwise["log_score"].groupby(rows["g"]).mean()
    assert scores.table.loc["log score", "error"] == pytest.approx(by_group.sem())
    known = uq.score(fit)
    assert known.source == "PSIS-LOO of rows in known groups"
    assert known.table.loc["log score", "mean"] > scores.table.loc["log score", "mean"]
    with pytest.raises(uq.InputError, match="With 20 groups, the number of folds"):
        uq.score(fit, groups="g", folds=21)


def test_groups_of_one_row_give_the_plain_error():
    values = np.random.default_rng(0).normal(size=(9, 2))
    assert mean_and_error(values, np.ones(9), np.arange(9))[1] == pytest.approx(stats.sem(values))


def test_a_test_set_says_whose_groups_it_holds(rows, fit):
    other = study.data("normal", 4, 200, np.random.default_rng(1))
    new = uq.score(fit, other.assign(g=other["g"] + 100))
    assert new.source == "a test set in new groups" and not new.flagged
    assert new.table.loc["log score", "error"] > new.pointwise["log_score"].sem()
    assert uq.score(fit, rows).source == "a test set in known groups"
    assert uq.score(fit, other.assign(g=other["g"] + 18)).source == "a test set in known and new groups"
    assert np.isfinite(uq.score(fit, other.drop(columns="g")).table).all(axis=None)


def test_clustered_residuals_blame_the_model_and_not_the_bootstrap(rows):
    def said(data):
        result = uq.compare(uq.Model("y ~ x", data), ["bootstrap"], groups="g", draws={"nuts": 1000, "bootstrap": 200})
        return result.model_fit.checks.set_index("pattern").loc["clustered residuals"], " ".join(str(result).split())

    check, text = said(rows)
    assert check["term"] == "(1 | g)" and "bootstrap is right to resample whole groups" in text
    check, text = said(rows.assign(g=np.random.default_rng(0).permutation(rows["g"])))
    assert check["result"] == "not found" and "is right to" not in text
    fixed = uq.score(uq.fit(uq.Model("y ~ x + C(g)", rows), draws=1000), groups="g")
    assert fixed.source == "PSIS-LOO" and "g is a fixed factor" in fixed.notes[0]


def test_the_test_between_groups_is_the_analysis_of_covariance(rows):
    design, y = np.column_stack([np.ones(160), rows["x"], rows["w"]]), rows["y"].to_numpy()
    small, large = (
        np.square(y - x @ np.linalg.lstsq(x, y)[0]).sum() for x in (design, np.c_[design, np.eye(20)[rows["g"]]])
    )
    exact = -stats.f.logsf((small - large) / 18 / (large / 139), 18, 139)
    assert between._f_test(y, np.linalg.qr(design)[0], rows["g"].to_numpy(), np.ones(160)) == pytest.approx(exact)


def test_models_with_and_without_groups_are_ranked(rows, fit):
    table = uq.rank_models({"pooled": uq.Model("y ~ x", rows), "grouped": fit})
    assert table["verdict"].to_dict() == {"grouped": "best", "pooled": "worse"}
    assert "known groups" in table["note"]["grouped"]


@pytest.mark.parametrize(("terms", "groups"), [("1 + (1 | g)", "g"), ("f + (1 | f:g)", "f:g")])
def test_influential_rows_get_advice_for_groups(terms, groups):
    rng, g = np.random.default_rng(0), np.repeat(np.arange(40), 2)
    rows = {"y": 3 * rng.normal(size=40)[g] + rng.normal(size=80), "g": g, "f": np.where(g % 2, "a", "b")}
    fit = uq.fit(uq.Model(f"y ~ {terms}", rows), draws=1000)
    assert f'groups="{groups}" to score new groups' in uq.score(fit).notes[0]


@pytest.mark.parametrize(
    ("family", "fault", "pattern"),
    [
        ("normal", "curvature", "curvature"),
        ("normal", "curvature between groups", "curvature"),
        ("bernoulli", "an interaction", "an interaction"),
        ("bernoulli", "a varying slope", "a varying slope"),
        ("normal", "a varying slope", "a varying slope"),
        ("poisson", "overdispersion", "overdispersion"),
    ],
)
def test_a_fault_is_named_first(family, fault, pattern):
    assert study.found(family, study.data(family, 40, 12, np.random.default_rng(0), fault))[0] == pattern


def test_right_models_in_brief():
    flagged = study.right_models(1)["found"] != ""
    assert flagged.sum() <= stats.binom.ppf(0.99, len(flagged), 0.05)
