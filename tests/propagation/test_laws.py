"""The modified Arrhenius law and Eyring's, against least squares and closed forms."""

import numpy as np
import pytest
from scipy import stats

import bayes_uq as uq
from bayes_uq.kinetics.arrhenius import kinetics_of
from bayes_uq.kinetics.headings import check_headings
from bayes_uq.kinetics.laws import activation_entropy
from bayes_uq.kinetics.units import Units

R, T = 8.314462618e-3, np.repeat(np.linspace(300, 1200, 8), 2)
OPTIONS = {"temperature_unit": "K", "energy_unit": "kJ/mol", "methods": [], "at": [250]}


def rates(power, log_a=10.0):
    noise = np.random.default_rng(0).normal(0, 0.04, len(T))
    return {"T": T, "k": np.exp(log_a + power * np.log(T / 298.15) - 20 / (R * T) + noise)}


def test_the_modified_law_has_the_intervals_of_least_squares():
    def design(kelvin):
        return np.column_stack([np.ones_like(kelvin), -1 / (R * kelvin), np.log(kelvin / 298.15)])

    data, x = rates(2.5), design(T)
    result = uq.arrhenius(data, law="modified", priors="flat", draws=16_000, temperature_sd=0.0, **OPTIONS)
    best, (squares,), *_ = np.linalg.lstsq(x, np.log(data["k"]))
    wanted = np.vstack([np.eye(3), design(np.array([250.0]))])
    errors = np.sqrt(squares / 13 * np.diag(wanted @ np.linalg.inv(x.T @ x) @ wanted.T))
    found = [*result.parameters["upper"][:3], np.log(result.rates["true_upper"].item())]
    np.testing.assert_allclose((found - wanted @ best) / errors, stats.t.ppf(0.975, 13), atol=0.15)
    assert not result.checks["curvature"].flagged
    assert kinetics_of(result.comparison).law.key == "modified"


def test_an_uncertain_temperature_acts_through_the_power_too():
    result = uq.arrhenius(rates(2.5), law="modified", temperature_sd=2.0, **OPTIONS | {"at": [1000]})
    energy, power = result.fit.parameters[["Ea", "n"]].mean()
    assert result.rates["input_sd"].item() == pytest.approx(2 * (energy / (R * 1000**2) + power / 1000), rel=2e-3)


@pytest.mark.parametrize(("unit", "seconds"), [("1/s", 1), ("h⁻¹", 3600)])
def test_eyrings_law_gives_the_enthalpy_and_the_entropy(unit, seconds):
    log_a = np.log(seconds * 1.380649e-23 * 298.15 / 6.62607015e-34) - 0.080 / R
    result = uq.arrhenius(rates(1, log_a), law="eyring", rate_unit=unit, **OPTIONS)
    table = result.parameters.loc[["dH", "dS"]]
    assert (np.abs(table["mean"] - [20, -80]) < 3 * table["sd"]).all()
    assert (table["sd"] < 0.3).all()
    assert "entropy of activation dS" in " ".join(str(result).split())


def test_where_the_plot_bends_the_laws_are_ranked():
    bent, straight = (uq.arrhenius(rates(power), **OPTIONS) for power in (2.5, 0))
    assert list(bent.laws.index) == ["modified", "eyring", "arrhenius"]
    assert "the modified law (law = 'modified') predicts clearly better" in " ".join(str(bent).split())
    assert bent.to_dict()["arrhenius"]["laws"]["arrhenius"]["verdict"] == "worse"
    truth = np.exp(10 + 2.5 * np.log(250 / 298.15) - 20 / (R * 250))
    assert (bent.rates_by_law.set_index("law")["median"] / truth).round(0).to_dict()["modified"] == 1
    assert "By LOO" not in str(straight)
    assert straight.laws.loc["arrhenius", "verdict"] != "worse"
    assert straight.laws.loc["eyring", "verdict"] == "worse"


@pytest.mark.parametrize(("law", "message"), [("eyering", "Did you mean 'eyring'"), ("modified", "needs 4 or more")])
def test_a_law_needs_its_name_and_temperatures_enough(law, message):
    with pytest.raises(uq.InputError, match=message):
        uq.arrhenius({"T": [300, 320, 340], "k": [1, 3, 8]}, law=law, **OPTIONS)


@pytest.mark.parametrize("unit", ["1/Ms", "1/µMs", "1/nMmin", "Ms-1", "1/M", "1/(M s)"])
def test_a_rate_per_molar_has_no_half_life_and_no_entropy(unit):
    units = Units.of("K", "eV", unit)
    assert units.time is None
    assert activation_entropy(np.zeros(1), units) is None


def test_per_molar_and_second_is_not_per_millisecond():
    assert check_headings(Units.of("K", "eV", "1/(M s)"), "T", "k (1/Ms)") is None
    with pytest.raises(uq.InputError, match="counts time in seconds"):
        check_headings(Units.of("K", "eV", "1/ms"), "T", "k_per_Ms")


@pytest.mark.parametrize(
    ("unit", "seconds"),
    [("1/ms", 1e-3), ("1/Min", 60), ("hours-1", 3600), ("days^-1", 86_400), ("per year", 365.25 * 86_400)],
)
def test_the_entropy_is_the_same_in_any_unit_of_time(unit, seconds):
    found = activation_entropy(np.log([seconds]), Units.of("K", "eV", unit))
    assert found == pytest.approx(activation_entropy(np.zeros(1), Units.of("K", "eV", "1/s")))
