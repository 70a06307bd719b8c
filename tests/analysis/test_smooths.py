"""What is said of smooths: their degrees of freedom, the grades' reasons, the remedies, and outside answers."""

import copy
import json
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayes_uq as uq
from bayes_uq.analysis.checking.ranking import NEGLIGIBLE
from bayes_uq.analysis.comparison import assemble

STUDY = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "smooth_studies.py"))
FIXED, RESAMPLED = "Fixing the smoothness", "Resampling a penalised fit"


@pytest.fixture(scope="module")
def lidar(shared):
    data = pd.read_csv(shared / "heteroscedastic/lidar.csv")
    return uq.fit(uq.Model("logratio ~ s(range)", data, sigma="s(range)"))


def test_lidar_has_mgcvs_curves(lidar, shared):
    theirs = json.loads((shared / "heteroscedastic/lidar_smooth.json").read_text())
    estimate = uq.fit(lidar.model, "empirical-bayes")
    assert lidar.passed
    assert not uq.score(lidar).flagged
    for fit, most in ((lidar, 2), (estimate, 0.5)):
        table = uq.split(fit, {"range": theirs["range"]})
        assert (np.abs(table["mean"] - theirs["mean"]) < most * np.array(theirs["mean_se"])).all()
        np.testing.assert_allclose(table["aleatoric_sd"], theirs["sigma"], rtol=0.12)
    np.testing.assert_allclose(uq.smooths(estimate)["edf"], theirs["edf"], rtol=0.1)


def test_on_lidar_it_outranks_polynomials_and_no_fixed_spline_is_clearly_better(lidar):
    polynomials = [f"poly(range, {k})" for k in (4, 6, 8)]
    terms = [*polynomials, "poly(range, 12)", *(f"{f}(range, df={k})" for f in ("bs", "cr") for k in (6, 9, 14))]
    others = {term: uq.Model(f"logratio ~ {term}", lidar.model.data, sigma="range") for term in terms}
    elpd = uq.rank_models({"smooth": lidar, **others})["elpd"]
    assert elpd[polynomials].max() < elpd["smooth"] > elpd.max() - NEGLIGIBLE


def test_the_degrees_of_freedom_are_the_trace_of_the_hat_matrix(sine):
    priors = {"*": "Flat", "sd(s(x, k=12))": "LogNormal(-1, 0.0001)", "sigma": "LogNormal(-1, 0.0001)"}
    model = uq.Model("y ~ s(x, k=12)", sine, priors=priors)
    design = np.column_stack([np.ones(len(sine)), sine["x"], model.effects[0].term.design(model.data)[1]])
    trace = np.trace(np.linalg.solve(design.T @ design + np.diag([0, 0, *[1] * 12]), design.T @ design))
    assert uq.smooths(uq.fit(model))["edf"].iloc[0] == pytest.approx(trace - 1, abs=0.01)


def test_a_smooth_of_a_straight_line_shrinks():
    edf = STUDY["straight"](9).loc[0.5]
    assert edf["empirical-bayes"] < 1.2
    assert edf["nuts"] < 3


def test_a_process_covers_the_gap_where_a_polynomial_does_not():
    found = STUDY["coverage"](8, formulas=("y ~ gp(x)", "y ~ poly(x, 5)"))
    assert found.loc["y ~ gp(x)", "gap"] > 0.75 > found.loc["y ~ poly(x, 5)", "gap"]


def test_calibration_runs_on_a_process():
    result = STUDY["calibration"]("gp(x)", 2)
    assert "failed" not in set(result.failures["status"])


def test_narrow_bands_are_put_down_to_their_cause(sine, tmp_path):
    model = uq.Model("y ~ gp(x)", sine, sigma="x")
    fits = [
        uq.fit(model, name, draws) for name, draws in (("nuts", 4000), ("empirical-bayes", 4000), ("bootstrap", 150))
    ]
    result = assemble(fits, {"x": [0]}, tolerance=(0.5, 0.05))
    for name, reason in (("empirical-bayes", FIXED), ("bootstrap", RESAMPLED)):
        assert result.grades[name].predictions == "too narrow"
        assert reason in " ".join(result.grades[name].reasons)
    page = uq.report(result, tmp_path / "report.html").read_text()
    assert f"gp(x): edf {uq.smooths(fits[0])['edf'].iloc[0]:.1f}" in page


def test_neither_is_said_where_the_penalty_is_not_the_cause():
    """The smoothness is known here, and the bootstrap is narrow where the noise is less than the model has it."""
    rng, x = np.random.default_rng(0), np.linspace(0, 6, 600)
    data = {"x": x, "y": 3 * np.sin(x) + rng.normal(0, np.where(x < 3, 0.05, 0.5))}
    model = uq.Model("y ~ s(x, k=6)", data)
    reference = uq.fit(model)
    grades = [uq.grade(uq.fit(model, name, 150), reference, {"x": [1]}) for name in ("bootstrap", "empirical-bayes")]
    assert grades[0].predictions == "too narrow"
    assert not [reason for grade in grades for reason in grade.reasons if FIXED in reason or RESAMPLED in reason]


@pytest.mark.parametrize(("pattern", "term"), [("curvature", "s(t)"), ("serial correlation", "gp(t)")])
def test_the_remedy_names_a_term_that_works(pattern, term):
    rng, t = np.random.default_rng(0), np.arange(120.0)
    wander = np.convolve(rng.normal(size=129), np.hanning(10), "valid") / 3
    data = {"t": t, "y": (np.cos(t / 9.5) if pattern == "curvature" else wander) + rng.normal(0, 0.3, 120)}
    found = uq.score(uq.fit(uq.Model("y ~ t", data))).checks.set_index("pattern").loc[pattern]
    assert term in found["remedy"]
    after = uq.score(uq.fit(uq.Model(f"y ~ t + {term}", data))).checks.set_index("pattern")
    assert after.loc[pattern, "result"] == "not found"


def test_a_smooth_joins_a_polynomial_and_the_folds_refit_it(sine):
    fit = uq.fit(uq.Model("y ~ poly(x, 2) + s(x, k=8)", sine), "empirical-bayes", 200)
    assert "x" not in fit.parameters
    assert abs((uq.score(fit, folds=3).pointwise - uq.score(uq.fit(fit.model)).pointwise)["log_score"].mean()) < 0.1


def test_a_model_without_smooths_has_no_table(sine_model):
    with pytest.raises(uq.NotApplicable, match="no smooth"):
        uq.smooths(uq.fit(sine_model, "laplace", 10))


def test_empirical_bayes_owes_nothing_to_a_prior_that_flattens_the_curve(sine):
    plain, tight = (
        uq.fit(uq.Model("y ~ s(x, k=10)", sine, priors=priors), "empirical-bayes", 2)
        for priors in (None, {"sd(s(x, k=10))": "LogNormal(-14, 0.01)"})
    )
    assert tight.settings["log_likelihood"] == pytest.approx(plain.settings["log_likelihood"], abs=1e-6)


def test_empirical_bayes_does_not_pass_where_a_level_separates():
    rng, x = np.random.default_rng(0), np.linspace(0, 6, 200)
    data = {"x": x, "g": np.arange(200) % 10 == 0}
    data["y"] = (rng.random(200) < 0.5 + 0.4 * np.sin(x)) | data["g"]
    assert not uq.fit(uq.Model("y ~ g + s(x)", data), "empirical-bayes").passed


def test_a_grown_basis_refits_alike_when_copied_or_loaded(sine, tmp_path):
    fit = uq.fit(uq.Model("y ~ gp(x)", sine), "empirical-bayes", 5)
    uq.save(fit, tmp_path / "fit.nc")
    assert fit.model.density.near is not None
    assert fit.model.with_response(-fit.model.y).density.near is None
    for model in (copy.copy(fit.model), uq.load(tmp_path / "fit.nc").model):
        np.testing.assert_allclose(uq.fit(model, "empirical-bayes", 5).theta, fit.theta, rtol=0, atol=1e-11)
