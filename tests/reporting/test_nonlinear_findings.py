"""What fits and comparisons say of a nonlinear model, by Python and by command."""

import json

import numpy as np
import pandas as pd

import bayes_uq as uq
from bayes_uq.cli.app import run

X = np.tile([0, 0.1, 0.3, 1], 3)
FEW = pd.DataFrame({"x": X, "y": 2 * X / (1 + X) + np.random.default_rng(1).normal(0, 0.15, 12)})


def words(result):
    return " ".join(str(result).split())


def test_a_lopsided_posterior_is_said_to_differ_from_the_linearised_one_and_a_straight_one_is_not():
    priors = {"V": "LogNormal(0, 2)", "K": "LogNormal(0, 1)"}
    bent = uq.compare(uq.Model("y ~ V * x / (K + x)", FEW, unknowns=priors), [])
    assert "linearised intervals differ" in words(bent)
    assert bent.to_dict()["linearised"]["K"]["lower"] == uq.linearised(bent.fits["nuts"]).loc["K", "lower"]
    straight = uq.compare(uq.Model("y ~ a + b * x", FEW, unknowns={"a": 0, "b": 0}), [])
    assert "No linearised interval clearly differs" in words(straight)


def test_nuts_fails_at_once_on_a_posterior_that_is_improper_near_its_peak():
    fit = uq.fit(uq.Model("y ~ V * x / (K + x)", FEW, unknowns={"V": 1, "K": 1}), max_depth=3)
    assert any("improper" in problem for problem in fit.problems)
    assert fit.counts["attempts"] == 1


def test_a_wrong_curve_is_flagged_with_advice_that_an_expression_can_take():
    x = np.linspace(0, 10, 80)
    data = {"x": x, "y": 2 * x / (1 + x) + np.random.default_rng(0).normal(0, 0.03, 80)}
    wrong = uq.compare(uq.Model("y ~ a * (1 - exp(-b * x))", data, unknowns={"a": 1, "b": 1}), [], draws=1000)
    assert "Try another expression" in words(wrong)
    assert not uq.score(uq.fit(uq.Model("y ~ a * x / (b + x)", data, unknowns={"a": 1, "b": 1}))).flagged


def test_empirical_bayes_claims_no_reml_at_a_nonlinear_mean():
    rng, x, g = np.random.default_rng(0), np.tile(X, 4), np.repeat(list("abcdef"), 8)
    data = {"x": x, "g": g, "y": rng.normal(rng.normal(2, 0.5, 6).repeat(8) * x / (1 + x), 0.02)}
    model = uq.Model("y ~ V * x / (K + x)", data, unknowns={"V": 1, "K": 1}, formulas={"V": "(1 | g)"})
    assert "maximum likelihood under Laplace" in uq.fit(model, "empirical-bayes").notes[0]


def test_the_command_takes_unknowns(tmp_path):
    FEW.to_csv(tmp_path / "few.csv", index=False)
    stated = ["compare", str(tmp_path / "few.csv"), "y ~ V * x / (K + x)", "--methods", "", "-o", str(tmp_path / "out")]
    assert not run([*stated, "--unknown", "V=1", "--unknown", "K=LogNormal(0, 0.2)", "--no-report"])
    assert set(json.loads((tmp_path / "out" / "results.json").read_text())["linearised"]) == {"V", "K"}
