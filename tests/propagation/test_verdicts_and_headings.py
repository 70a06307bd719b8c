"""Verdicts on formulas that are not smooth, headings that name a unit, and which results share random numbers."""

import numpy as np
import pytest
from scipy import stats

import bayes_uq as uq
from bayes_uq.kinetics.headings import check_headings
from bayes_uq.kinetics.units import Units

STANDARD = {"x": "0 +- 1"}


@pytest.mark.parametrize(
    "formula",
    [
        "x > 2",
        "x > 3.5",
        "x < 2.5",
        "x > 0",
        "abs(x)",
        "x**2",
        "x**3",
        "cos(x)",
        "(x > 2.5) * (x - 2.5)",
        "x + 100 * (x > 3)",
        "x + 30 * (x > 2.5) * (x - 2.5)",
        "x + 20 * (x > 3) - 20 * (x < -3)",
        "exp(x / 10) * (1 + 1000 * (x > 3.5))",
        "5 + (x > 2.2)",
    ],
)
def test_a_wrong_linearisation_is_not_adequate(formula):
    verdicts = uq.propagate(formula, STANDARD, draws=200_000).verdicts
    assert verdicts["linear"] == "not adequate"
    assert verdicts["log-linear"] in ("not adequate", "not assessable")


def test_the_reason_names_the_figure_and_an_unseen_event_is_left_open():
    assert "But its mean is 0, and Monte Carlo's is 0.1" in repr(uq.propagate("x + 100 * (x > 3)", STANDARD))
    assert uq.propagate("x > 7", STANDARD, draws=2000).verdicts["linear"] == "inconclusive"


@pytest.mark.parametrize(
    ("formula", "inputs", "row"),
    [
        ("2 * x + 1", STANDARD, "linear"),
        ("abs(x + 20)", STANDARD, "linear"),
        ("2 * x + (x > 50)", STANDARD, "linear"),
        ("exp(3 * x)", STANDARD, "log-linear"),
        ("x", {"x": uq.stated(stats.t(5), u=1, dof=5)}, "linear"),
        ("x", {"x": uq.stated(stats.t(2), u=1, dof=2)}, "linear"),
    ],
)
def test_a_right_linearisation_is_still_adequate(formula, inputs, row):
    assert uq.propagate(formula, inputs).verdicts[row] == "adequate"


SAYING = {
    "K": ["temp_k", "T (K)", "T/K", "T [K] measured", "TempK", "T..K.", "Kelvin", "temperature in kelvin", "T_\u212a"],
    "C": [
        "temp_c",
        "T (°C)",
        "T ºC",
        "T(℃)",
        "Temp (deg C)",
        "tempC",
        "celsius_temp",
        "oven_C",
        "temp_C_mean",
        "T (oC)",
    ],
    "F": ["T (F)", "temp_f", "T ℉", "degF", "Temperature, Fahrenheit", "degrees_F", "T (°R)"],
    "": ["T", "Tc", "TC", "temp", "T_ref", "T1", "temp of sample C", "T (type K)", "T_reactor", "T_R", "temp_final"],
}


@pytest.mark.parametrize("stated", "KC")
@pytest.mark.parametrize(("scale", "heading"), [(scale, name) for scale, names in SAYING.items() for name in names])
def test_a_temperatures_heading_is_refused_only_if_it_contradicts(scale, heading, stated):
    units = Units.of(stated, "kJ/mol")
    if scale in ("", stated):
        assert check_headings(units, heading, "k") is None
    else:
        with pytest.raises(uq.InputError, match=f"but the unit was given as {units.temperature}"):
            check_headings(units, heading, "k")


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (("1000/T (1/K)", "k"), "1 / T"),
        (("inv_T", "k"), "1 / T"),
        (("kT (eV)", "k"), "energy"),
        (("RT_kJ_mol", "k"), "energy"),
        (("T", "Ea (kcal/mol)"), "energy"),
        (("T", "ln k"), "logarithm"),
        (("T", "k (1/min)"), "minutes"),
        (("T", "k_per_hour"), "hours"),
        (("T", "k / h⁻¹"), "hours"),
        (("T", "k", "sd (min^-1)"), "minutes"),
        (("T", "k", "error (%)"), "per cent"),
        (("K-type probe (K)", "k (s-1)", "sd (1/s)"), None),
        (("T/K", "k (L/(mol s))"), None),
        (("T_K_1", "k_d"), None),
        (("T", "k_min", "k_sd"), None),
    ],
)
def test_other_units_in_headings(columns, message):
    units = Units.of("K", "kJ/mol", "1/s")
    if message is None:
        assert check_headings(units, *columns) is None
    else:
        with pytest.raises(uq.InputError, match=message):
            check_headings(units, *columns)


def correlation(first, second):
    return abs(stats.spearmanr(*(uq.propagate("x + y", inputs, draws=4000).draws for inputs in (first, second)))[0])


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"x": "0 +- 1", "y": "10 +- 0.1"}, {"x": "1 +- 1", "y": "12 +- 0.1"}),
        ({"x": "10000000.1 +- 1", "y": 0}, {"x": "10000000.2 +- 1", "y": 0}),
        ({"x": stats.cauchy(0), "y": 0}, {"x": stats.cauchy(5), "y": 0}),
    ],
)
def test_results_for_other_inputs_are_independent(first, second):
    assert correlation(first, second) < 4 / np.sqrt(4000)


def test_formulas_of_the_same_inputs_stay_joint():
    total = uq.propagate("a + b", {"a": "1 +- 1", "b": "2 +- 1"}, draws=2000).draws
    half = uq.propagate("(a + b) / 2", {"b": "2 +- 1", "a": "1 +- 1"}, draws=2000).draws
    a, b = (uq.propagate(name, {name: text}, draws=2000).draws for name, text in {"a": "1 +- 1", "b": "2 +- 1"}.items())
    assert total == pytest.approx(2 * half) and total == pytest.approx(a + b)


def test_uncertain_temperatures_are_independent_between_fits_and_places():
    kelvin, units = np.linspace(293, 343, 8), {"temperature_unit": "K", "energy_unit": "kJ/mol"}
    first, second = (
        uq.arrhenius(
            {"T": kelvin, "k": np.exp(a - 8400 / kelvin + np.sin(kelvin) / 20)}, **units, temperature_sd=1, methods=[]
        )
        for a in (20, 21)
    )
    errors = [result.log_rate(at).x[:, 16, 0] for result, at in ((first, 300), (second, 300), (first, 310))]
    assert np.abs(np.corrcoef(errors)[np.triu_indices(3, 1)]).max() < 4 / np.sqrt(4000)
