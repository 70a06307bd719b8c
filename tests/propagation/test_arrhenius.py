import json
import math
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayes_uq as uq

R = 8.314462618e-3
T = np.linspace(300, 370, 8)
DATA = pd.DataFrame({"T": T, "k": np.exp(25 - 80 / (R * T) + np.random.default_rng(1).normal(0, 0.1, 8))})


def run(data=DATA, **options):
    return uq.arrhenius(data, **{"temperature_unit": "K", "energy_unit": "kJ/mol", "methods": []} | options)


def least_squares(data, sd=None):
    """The coefficients, their covariance and the noise variance, which is estimated unless `sd` is given."""
    design, y = np.c_[np.ones(len(data)), -1 / (R * data["T"])], np.log(data["k"].to_numpy())
    weights = np.ones(len(y)) / (1 if sd is None else sd**2)
    inverse = np.linalg.inv(design.T * weights @ design)
    coefficients = inverse @ (design.T * weights) @ y
    variance = np.sum((y - design @ coefficients) ** 2) / (len(y) - 2) if sd is None else 1
    return coefficients, variance * inverse, variance


def said(result):
    return " ".join(line for lines in result.findings().values() for line in lines)


@pytest.fixture(scope="module")
def flat():
    return run(priors="flat", at=[280, 335], relative_to=310, draws=40_000)


def assert_student(row, x, noises):
    coefficients, covariance, variance = least_squares(DATA)
    own = math.sqrt(x @ covariance @ x)
    new = stats.t(6, x @ coefficients, math.sqrt(own**2 + noises * variance))
    for key, chance in {"lower": 0.025, "median": 0.5, "upper": 0.975}.items():
        assert row[f"log_{key}_mcse"] < 0.03 * new.std()
        assert abs(math.log(row[key]) - new.ppf(chance)) < 4 * row[f"log_{key}_mcse"]
    # A quantile's error is sqrt(p q / ESS) / density, which is 0.04 scales at an ESS of 10,000.
    true = stats.t(6, x @ coefficients, own).interval(0.95)
    assert np.log([row["true_lower"], row["true_upper"]]) == pytest.approx(true, abs=4 * 0.04 * own)
    assert row["aleatoric_sd"] == pytest.approx(math.sqrt(noises * variance * 6 / 4), rel=0.02)
    assert row["epistemic_sd"] == pytest.approx(own * math.sqrt(6 / 4), rel=0.04)


def test_flat_priors_give_students_intervals_for_rates_and_ratios(flat):
    for (_, rate), (_, ratio) in zip(flat.rates.iterrows(), flat.ratios.iterrows(), strict=True):
        x = -1 / (R * rate["temperature"])
        assert_student(rate, np.array([1, x]), noises=1)
        assert_student(ratio, np.array([0, x + 1 / (R * 310)]), noises=2)


def test_half_lives_turn_the_interval_round(flat):
    assert list(flat.half_lives["lower"]) == pytest.approx(list(math.log(2) / flat.rates["upper"]))
    assert list(flat.half_lives["true_upper"]) == pytest.approx(list(math.log(2) / flat.rates["true_lower"]))
    assert not {"mean", "sd"} & {*flat.rates, *flat.ratios, *flat.half_lives}


def test_independence_would_claim_a_far_wider_interval(flat):
    _, covariance, _ = least_squares(DATA)
    x = np.array([1, -1 / (R * 335)])
    widening = math.sqrt(x**2 @ np.diag(covariance) / (x @ covariance @ x))
    assert flat.rates["independent_widening"][1] == pytest.approx(widening, rel=0.08)
    assert flat.correlation == pytest.approx(covariance[0, 1] / np.sqrt(np.diag(covariance).prod()), abs=3e-4)


def test_extrapolation_is_flagged(flat):
    assert list(flat.rates["extrapolated"]) == [True, False]
    assert "280 K lies 20 K outside" in said(flat)
    assert run(at=335, relative_to=299).ratios["extrapolated"][0]


def test_an_uncertain_temperature_adds_its_part():
    result = run(at=335, temperature_sd=2, relative_to=335)
    row, draws, rng = result.rates.iloc[0], result.fit.parameters.to_numpy().repeat(100, 0), np.random.default_rng(0)
    direct = rng.normal(draws[:, 0] - draws[:, 1] / (R * rng.normal(335, 2, len(draws))), draws[:, 2])
    assert row["input_sd"] == pytest.approx(2 * draws[:, 1].mean() / (R * 335**2), rel=0.002)
    assert row["total_sd"] == pytest.approx(direct.std(), rel=0.01)
    assert np.log([row["lower"], row["upper"]]) == pytest.approx(np.quantile(direct, [0.025, 0.975]), abs=0.005)
    assert row.filter(like="_share").sum() == pytest.approx(1)
    assert result.ratios["input_sd"][0] == pytest.approx(math.sqrt(2) * row["input_sd"])
    assert math.log(result.ratios["true_upper"][0]) == pytest.approx(1.96 * math.sqrt(2) * row["input_sd"], rel=0.02)


def test_cyclopropane(shared):
    import statsmodels.api as sm

    data = uq.read_table(shared / "arrhenius" / "cyclopropane.csv")
    cool, whole = run(data[data["T_K"] <= 1100]), run(data)
    assert cool.parameters["mean"]["Ea"] == pytest.approx(266, abs=2)
    assert cool.parameters["sd"]["Ea"] == pytest.approx(16, abs=1)
    assert not cool.checks["curvature"].flagged
    assert whole.checks["curvature"].flagged
    assert "does not hold" in said(whole)
    quadratic = sm.OLS(np.log(data["k_per_s"].to_numpy()), np.vander(1000 / data["T_K"], 3)).fit()
    assert whole.checks["curvature"].p == pytest.approx(quadratic.pvalues[0], rel=1e-6)


def test_six_point_intervals_cover():
    script = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "arrhenius_coverage.py"))
    shares = script["coverage"](80)
    assert (shares.filter(regex="k at|Ea") > 0.95 - 3 * math.sqrt(0.95 * 0.05 / 80)).all()
    assert shares["NUTS passed"] == 1


@pytest.mark.parametrize(("unit", "size"), [("J/mol", 1e-3), ("kcal/mol", 4.184), ("eV", 96.48533212)])
def test_units_change_no_prediction(unit, size):
    celsius = DATA.assign(T=T - 273.15)
    ours, theirs = run(celsius, temperature_unit="°C", energy_unit=unit, at=6.85), run(at=280)
    errors = math.sqrt(2) * theirs.parameters["mean_mcse"]["Ea"], math.sqrt(2) * theirs.rates["log_upper_mcse"][0]
    assert size * ours.parameters["mean"]["Ea"] == pytest.approx(theirs.parameters["mean"]["Ea"], abs=4 * errors[0])
    assert math.log(ours.rates["upper"][0] / theirs.rates["upper"][0]) == pytest.approx(0, abs=4 * errors[1])


def test_known_errors_and_a_literature_prior_give_the_normal_posterior():
    sd = np.linspace(0.05, 0.2, 8)
    result = run(DATA.assign(u=sd * DATA["k"]), rate_sd="u", scatter=False, ea_prior=(82, 1.5), at=335)
    (_, own), covariance, _ = least_squares(DATA, sd)
    precision, ea = 1 / covariance[1, 1] + 1 / 1.5**2, result.parameters.loc["Ea"]
    assert ea["mean_mcse"] < 0.05 * ea["sd"]
    assert abs(ea["mean"] - (own / covariance[1, 1] + 82 / 1.5**2) / precision) < 4 * ea["mean_mcse"]
    assert abs(ea["sd"] - precision**-0.5) < 4 * ea["sd_mcse"]
    assert result.rates["aleatoric_sd"][0] == pytest.approx(np.median(sd))
    assert not any(check.flagged for check in result.checks.values())


def test_known_errors_above_the_spread_of_the_data_are_not_overruled_by_a_prior():
    data = pd.DataFrame({"T": [300, 301, 302, 303], "k": [1, 1.003, 0.998, 1.001]})
    exact = math.sqrt(least_squares(data, 0.1)[1][1, 1])
    assert run(data, log_rate_sd=0.1, scatter=False).parameters["sd"]["Ea"] == pytest.approx(exact, rel=0.06)


def test_the_rates_unit_decides_on_half_lives():
    assert run(rate_unit="L/(mol s)").half_lives is None
    assert "Half-life if first order, in min" in repr(run(rate_unit="min^-1"))


def test_errors_that_are_too_small_and_a_prior_in_the_wrong_unit_are_flagged():
    assert run(log_rate_sd=0.01, scatter=False).checks["scatter"].flagged
    assert run(log_rate_sd=0.01).parameters["median"]["sigma"] > 0.05
    assert run(ea_prior="19 +- 1").checks["prior"].flagged


def test_three_rows_give_intervals_and_no_sd():
    result = run(DATA.iloc[[0, 3, 7]], at=335)
    assert result.parameters[["mean", "sd"]].isna().all(axis=None)
    assert result.rates.filter(like="_sd").isna().all(axis=None)
    assert result.rates["lower"][0] < result.rates["median"][0] < result.rates["upper"][0]
    assert "not tested" in said(result)
    json.dumps(result.to_dict(), allow_nan=False)


def test_a_rate_passed_on_from_few_rows_has_no_mean():
    log_k = uq.prediction_of(run().fit, {"T": 280}, noise=False)
    assert uq.propagate("exp(log_k)", {"log_k": log_k}).table["mean"].isna().all()
    assert uq.propagate("log_k", {"log_k": log_k}).table["sd"]["monte-carlo"] > 0


def test_a_rate_beyond_the_floats_is_not_printed_as_zero():
    result = run(at=5)
    assert math.isnan(result.rates["median"][0])
    assert "beyond the range of a float" in repr(result)


def test_empty_cells_are_counted_and_headings_are_kept():
    data = DATA.assign(k=DATA["k"].mask(T == 310)).set_axis(["Temp (K)", "k / s⁻¹"], axis="columns")
    result = run(data.assign(**{"ln k": 0.0, "k_sd": 1.0}))
    assert "7 rows, after leaving out 1" in repr(result)
    assert result.fit.model.inputs == ("Temp (K)",)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (DATA, {"temperature_unit": None}, "never guessed"),
        (DATA, {"energy_unit": "kJ"}, "'kJ/mol', 'kcal/mol'"),
        (DATA, {"energy_unit": "MeV"}, "cannot be 'MeV'"),
        (DATA.rename(columns={"T": "T (°C)"}), {}, "says °C"),
        (DATA.rename(columns={"T": "T_K"}), {"temperature_unit": "C"}, "says K"),
        (DATA.rename(columns={"T": "x"}), {}, "which column holds the temperature"),
        (DATA.rename(columns={"k": "k (ln)"}), {}, "which column holds the rate"),
        (DATA, {"rate": "kk"}, "no column 'kk'"),
        (DATA.assign(k=DATA["k"].mask(T == 320, 0)), {}, "first 0 in row 3"),
        (DATA.assign(k=["<0.1", *DATA["k"][1:].astype(str)]), {}, "'<0.1' in row 1"),
        (DATA.assign(T=T - 310), {}, "absolute zero, but one is -10 K"),
        (DATA.assign(T=[300, 310] * 4), {}, "2 distinct temperatures"),
        (DATA, {"at": -300, "temperature_unit": "C"}, "absolute zero"),
        (DATA, {"at": [300, math.nan]}, "finite numbers"),
        (DATA, {"temperature_sd": 100}, "a tenth"),
        (DATA, {"scatter": False}, "must be known"),
        (DATA, {"log_rate_sd": 0}, "above 0"),
        (DATA, {"ea_prior": (80, 0)}, "sd above 0"),
        (DATA, {"ea_prior": (80, 1), "priors": {"Ea": "Flat"}}, "Keep one"),
    ],
)
def test_bad_input_is_named(data, options, message):
    with pytest.raises(uq.InputError, match=message):
        run(data, **options)
