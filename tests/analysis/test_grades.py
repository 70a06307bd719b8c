import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import bayes_uq as uq

ADVERSE = {"too narrow", "too wide", "shifted"}
AT = {"sine": {"x": [-2, 2, 0, 4]}, "classes": {"x1": [0, 1, 0, 20], "x2": [0, 0, 30, 30]}}


@pytest.fixture(scope="module", params=AT)
def runs(request):
    """Twelve pairs of independent NUTS runs; benchmarks/grading.py does a hundred."""
    model = request.getfixturevalue(f"{request.param}_model")
    return [(uq.fit(model, seed=2 * seed), uq.fit(model, seed=2 * seed + 1)) for seed in range(12)], AT[request.param]


def verdicts(grade):
    return {grade.parameters, grade.predictions}


def test_a_second_run_of_nuts_agrees(runs):
    pairs, at = runs
    found = [verdicts(uq.grade(fit, reference, at)) for fit, reference in pairs]
    assert found.count({"agrees"}) >= 11
    assert not any(each & ADVERSE for each in found)


@pytest.mark.parametrize(
    ("scale", "shift", "verdict"), [(0.7, 0, "too narrow"), (1.4, 0, "too wide"), (1, 0.5, "shifted")]
)
def test_distorted_draws_get_their_verdict(runs, scale, shift, verdict):
    pairs, at = runs
    for fit, reference in pairs[:5]:
        mean, sd = fit.draws.mean(axis=0), fit.draws.std(axis=0)
        distorted = replace(fit, theta=mean + scale * (fit.theta - mean) + shift * sd)
        assert verdicts(uq.grade(distorted, reference, at)) == {verdict}


def test_five_members_never_agree_and_are_told_how_many_would_do(runs):
    pairs, at = runs
    for seed, (_, reference) in enumerate(pairs):
        grade = uq.grade(uq.fit(reference.model, "bootstrap", 5, seed), reference, at)
        assert "agrees" not in verdicts(grade)
        assert "inconclusive" not in verdicts(grade) or "5 members are too few" in repr(grade)


def test_the_number_of_draws_that_would_do_does(sine_model, sine_fit):
    exact = uq.fit(sine_model, draws=40_000, seed=5).draws
    rng = np.random.default_rng(0)

    def graded(count):
        return uq.grade(uq.Fit(sine_model, rng.choice(exact, count)[None], method="exact"), sine_fit, AT["sine"])

    needed = graded(30).draws_needed
    assert 300 < needed < 10_000
    assert sum(verdicts(graded(needed)) == {"agrees"} for _ in range(10)) >= 8


def test_noise_floors_hold_for_an_exact_sampler(classes_model):
    exact, rng, tables = uq.fit(classes_model, "laplace", 200_000).draws, np.random.default_rng(0), []
    for _ in range(150):
        fit, reference = (uq.Fit(classes_model, rng.choice(exact, count)[None]) for count in (60, 1000))
        tables.append(uq.grade(fit, reference, {"x1": [0], "x2": [0]}).parameter_evidence)
    rows = pd.concat(tables, keys=range(150))
    beyond = ~rows["value"].between(rows["floor_low"], rows["floor_high"])
    distances, error = rows["measure"] == "Wasserstein distance", np.sqrt(0.05 * 0.95 / 150)
    assert beyond[~distances].groupby(level=0).any().mean() < 0.05 + 3 * error
    assert abs(beyond[distances].mean() - 0.05) < 3 * error


def test_right_marginals_with_lost_correlations_do_not_agree(sine_model, sine_fit):
    shuffled = np.random.default_rng(0).permuted(uq.fit(sine_model, seed=1).draws, axis=0)
    grade = uq.grade(uq.Fit(sine_model, shuffled[None]), sine_fit)
    assert grade.parameters == "agrees" and grade.joint in ADVERSE
    assert "direction (combining " in grade.worst["joint"]


def test_the_tolerance_can_be_changed(sine_model, sine_fit):
    laplace = uq.fit(sine_model, "laplace")
    assert uq.grade(laplace, sine_fit, tolerance=(1.0, 0.5)).parameters == "agrees"
    assert uq.grade(laplace, sine_fit, tolerance=uq.Tolerance(mean=0.1)).parameters == "shifted"
    with pytest.raises(uq.InputError, match="tolerance"):
        uq.grade(laplace, sine_fit, tolerance=(0.25, 15))


def test_laplace_agrees_on_wells_and_not_on_endometrial(shared):
    wells = uq.Model("switched ~ arsenic + dist", uq.read_table(shared / "logistic" / "wells.csv"))
    grade = uq.compare(wells, ["laplace"]).grades["laplace"]
    assert verdicts(grade) == {"agrees"}
    assert grade.classes.agreement >= grade.classes.agreement_floor
    endometrial = uq.Model("HG ~ NV + PI + EH", uq.read_table(shared / "logistic" / "endometrial.csv"))
    grade = uq.compare(endometrial, ["laplace"]).grades["laplace"]
    assert grade.parameters in ADVERSE
    assert "The posterior of NV is skewed" in repr(grade)


def heteroscedastic(seed, power):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=400)
    return pd.DataFrame({"x": x, "y": 1 + x + rng.normal(size=400) * (0.1 + np.abs(x)) ** power})


def test_the_bootstrap_follows_the_sandwich_and_the_model_is_blamed():
    data = heteroscedastic(0, 1.5)
    result = uq.compare(uq.Model("y ~ x", data), ["bootstrap"], draws=4000)
    robust = sm.OLS(data["y"], sm.add_constant(data["x"])).fit(cov_type="HC0").bse.to_numpy()
    np.testing.assert_allclose(uq.summary(result.fits["bootstrap"])["sd"][:2], robust, rtol=4 / np.sqrt(8000))
    assert result.grades["bootstrap"].parameters == "too wide"
    assert result.grades["bootstrap"].sandwich.blames_model
    assert "As the model does not fit" in repr(result)


def test_a_right_model_is_seldom_blamed():
    models = [uq.Model("y ~ poly(x, 3)", heteroscedastic(seed, 0).iloc[:80]) for seed in range(15)]
    gaps = [uq.grade(uq.fit(model, "bootstrap"), uq.fit(model)).sandwich for model in models]
    assert sum(gap is not None and abs(gap.ratio - 1) > 0.15 for gap in gaps) >= 8
    assert sum(gap is not None and gap.blames_model for gap in gaps) <= 1


def test_a_gap_that_the_prior_makes_is_not_blamed_on_the_model():
    x = np.random.default_rng(0).normal(size=200)
    data = {"x": x + np.sign(x), "y": x > 0}
    # Far out, the default's heavy tails give no precision, so only the normal prior can be said to.
    for priors, said in ((None, False), ({"*": "Normal(0, 2)"}, True)):
        result = uq.compare(uq.Model("y ~ x", data, priors=priors), ["bootstrap"])
        assert not result.grades["bootstrap"].sandwich.blames_model
        assert ("no resample varies it" in repr(result)) == said


def test_probabilities_are_shown_and_never_graded(classes_model, classes_fit):
    rows = uq.grade(uq.fit(classes_model, seed=1), classes_fit, AT["classes"]).prediction_evidence
    assert list(rows["verdict"] != "not graded") == list(rows["quantity"].str.startswith("the linear predictor"))
    assert rows["quantity"].str.startswith("the probability").any()


def test_nothing_is_graded_against_a_failed_reference(sine_model):
    result = uq.compare(sine_model, draws={"nuts": 40})
    assert [verdicts(grade) for grade in result.grades.values()] == [{"not assessable"}] * 2
    assert next(iter(result.findings().values()))[0].startswith("NUTS FAILED")


def test_fits_of_other_data_or_models_are_refused(sine, sine_fit):
    with pytest.raises(uq.InputError, match="different data"):
        uq.grade(uq.fit(uq.Model("y ~ poly(x, 5)", sine[1:], sigma="poly(x, 2)"), "laplace"), sine_fit)
    with pytest.raises(uq.InputError, match="different models"):
        uq.grade(uq.fit(uq.Model("y ~ x", sine), "laplace"), sine_fit)


def test_compare_runs_what_applies_and_gives_plain_json(classes_model):
    result = uq.compare(classes_model, ["two-stage-bootstrap", "laplace"], AT["classes"])
    assert list(result.fits) == ["nuts", "laplace"]
    assert "only to the normal family" in result.skipped["two-stage-bootstrap"]
    values = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert values["rows"] == 400
    assert values["methods"]["nuts"]["parameters"]["x1"]["sd"] == uq.summary(result.fits["nuts"])["sd"]["x1"]
    assert values["methods"]["laplace"]["grade"]["parameters"] == result.grades["laplace"].parameters
    assert values == uq.compare(classes_model, ["two-stage-bootstrap", "laplace"], AT["classes"]).to_dict()


def test_two_reasons_with_one_premise_state_it_once():
    rng = np.random.default_rng(0)
    data = {"y": rng.weibull(1.3, 20), "arm": ["a", "b"] * 10}
    model = uq.Model("y ~ arm", data, "weibull")
    said = " ".join(uq.grade(uq.fit(model, "bootstrap", 4000), uq.fit(model, draws=16_000)).reasons)
    assert said.count("Each member is a refit of the mode") == 1 and "Likewise, the posterior mean of" in said
