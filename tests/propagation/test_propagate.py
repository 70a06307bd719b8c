import json
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import bayes_uq as uq

R = 8.314462618e-3
Z = stats.norm.ppf(0.975)
FEW = 20_000


def assert_near(result, column, exact, most_error):
    value, error = result.table.loc["monte-carlo", [column, f"{column}_mcse"]]
    assert error < most_error
    assert abs(value - exact) < 4 * error


def said(result):
    return " ".join(line for lines in result.findings().values() for line in lines)


def test_an_uncertain_activation_energy_gives_a_lognormal_rate():
    result = uq.propagate(lambda Ea: np.exp(-(Ea - 80) / (R * 300)), {"Ea": stats.norm(80, 2)}, draws=100_000)
    exact, table = stats.lognorm(2 / (R * 300)), result.table
    expected = {"mean": exact.mean(), "sd": exact.std(), "lower": exact.ppf(0.025), "upper": exact.ppf(0.975)}
    assert list(table.index) == ["monte-carlo", "linear", "log-linear"]
    for column, value in (expected | {"median": 1.0}).items():
        assert_near(result, column, value, 0.02 * value)
        assert table.loc["log-linear", column] == pytest.approx(value, rel=1e-9)
    assert list(table.loc["linear", list(expected)]) == pytest.approx([1, 0.80, -0.57, 2.57], abs=0.005)
    assert result.verdicts["linear"] == "not adequate"
    assert "-0.572, is impossible" in said(result)


def test_five_kilojoules_at_room_temperature():
    result = uq.arrhenius_factor((80, 5), 298.15, temperature_unit="K", energy_unit="kJ/mol")
    assert result.linearised["log-linear"].u == pytest.approx(2.017, abs=5e-4)
    assert result.table["mean"]["log-linear"] / result.table["median"]["log-linear"] == pytest.approx(7.65, abs=0.005)
    assert_near(result, "mean", 7.645, 0.1)
    assert result.verdicts == {"linear": "not adequate", "log-linear": "adequate"}
    assert "Linearisation is invalid" in said(result)


def test_a_known_rate_moves_to_another_temperature():
    options = {"temperature_unit": "C", "energy_unit": "eV", "relative_to": 85, "known_rate": 3.0, "draws": FEW}
    result = uq.arrhenius_factor("0.7 ± 0.05", 25, **options)
    gap = (1 / 358.15 - 1 / 298.15) / 8.617333262e-5
    assert result.table["upper"]["log-linear"] == pytest.approx(3 * math.exp((0.7 - Z * 0.05) * gap))


def jcgm_input(spec):
    """The standard's first order takes a t's scale, and a plain rectangle for a trapezoid."""
    match spec:
        case {"dist": "normal", "mean": mean, "sd": sd}:
            return stats.norm(mean, sd)
        case {"dist": "student_t", "loc": loc, "scale": scale, "df": df}:
            return uq.stated(stats.t(df, loc, scale), u=scale, dof=df)
        case {"dist": "curvilinear_trapezoid", "lower": a, "upper": b, "d": d, "df_for_first_order": df}:
            return f"CurvilinearTrapezoid({a}, {b}, {d}, u={b - a} / sqrt(12), dof={df})"
    return {"rectangular": "Uniform", "arcsine": "Arcsine"}[spec["dist"]] + f"({spec['lower']}, {spec['upper']})"


# For each case: half a unit in the last published digit of u and of an interval, and the verdict on linearising.
JCGM = [
    (0.005, 0.005, "adequate"),
    (0.005, 0.005, "adequate"),
    (0.05, 0.05, "not adequate"),
    (5e-5, 5e-5, "not adequate"),
    (0.5, 0.5, "not adequate"),
    (0.5, 0.5, "not adequate"),
    (0.5, 0.5, None),
]


@pytest.mark.parametrize("index", range(len(JCGM)))
def test_the_examples_of_jcgm_101(shared, index):
    cases = json.loads((shared / "jcgm101.json").read_text())["examples"]
    assert len(cases) == len(JCGM)
    case, (u_digit, end_digit, verdict) = cases[index], JCGM[index]
    pairs = {("X1", "X2"): case["correlation_X1_X2"]} if "correlation_X1_X2" in case else None
    inputs = {name: jcgm_input(spec) for name, spec in case["inputs"].items()}
    result = uq.propagate(case["model"], inputs, level=case["coverage"], correlation=pairs)
    first, published = case["published"]["first_order"], case["published"]["monte_carlo"]
    linear, ours = result.table.loc["linear"], result.table.loc["monte-carlo"]
    assert linear["sd"] == pytest.approx(first["u"], abs=u_digit)
    assert linear["mean"] == pytest.approx(first.get("estimate", linear["mean"]), abs=u_digit)
    if "interval" in first:
        assert [linear["lower"], linear["upper"]] == pytest.approx(first["interval"], abs=end_digit)
    if "effective_df" in first:
        assert result.linearised["linear"].dof == first["effective_df"]
        assert result.linearised["linear"].coverage_factor == pytest.approx(first["coverage_factor"], abs=0.005)
    both = 4 * math.sqrt(2)  # the published figures carry about as much noise as ours
    for column, key in {"mean": "estimate", "sd": "u"}.items():
        if key in published:
            assert abs(ours[column] - published[key]) < u_digit + both * ours[f"{column}_mcse"]
    noise = end_digit + both * max(ours["lower_mcse"], ours["upper_mcse"])
    if "symmetric_interval" in published:
        assert [ours["lower"], ours["upper"]] == pytest.approx(published["symmetric_interval"], abs=noise)
    else:  # a shortest interval's length is as steady as a quantile, but its place converges as draws^(-1/3)
        assert np.ptp(result.shortest) == pytest.approx(np.ptp(published["shortest_interval"]), abs=noise)
        assert result.shortest == pytest.approx(published["shortest_interval"], abs=noise + 0.02 * ours["sd"])
    assert verdict in (None, result.verdicts["linear"])


@settings(max_examples=15)
@given(st.floats(-0.95, 0.95), st.floats(0.1, 5), st.integers(-100, 100))
def test_a_linear_formula_is_linearised_exactly_at_any_scale(rho, weight, power):
    unit = 10.0**power
    inputs = {"a": stats.norm(3 * unit, unit), "b": stats.Normal(mu=-1, sigma=2), "w": weight * unit}
    result = uq.propagate("a + w * b", inputs, draws=2000, correlation={("a", "b"): rho})
    sd = unit * math.sqrt(1 + 4 * weight**2 + 4 * rho * weight)
    assert result.table["sd"]["linear"] == pytest.approx(sd, rel=1e-8, abs=0)
    assert result.table["sd"]["monte-carlo"] == pytest.approx(sd, rel=4 / math.sqrt(4000), abs=0)
    assert result.verdicts["linear"] != "not adequate"


def test_monte_carlo_errors_match_the_scatter_between_seeds():
    rows = [uq.propagate("exp(a / 3)", {"a": stats.norm()}, seed, draws=4000).table.iloc[0] for seed in range(100)]
    table = pd.DataFrame(rows)
    for column in ("mean", "sd", "lower", "median", "upper"):
        assert table[column].std() / table[f"{column}_mcse"].mean() == pytest.approx(1, abs=4 / math.sqrt(200))


def test_a_stated_correlation_is_pearsons_whatever_the_margins():
    inputs = {"a": stats.lognorm(0.8), "b": "Uniform(0, 10)"}
    result = uq.propagate("a + b", inputs, draws=100_000, correlation={("a", "b"): 0.7})
    a, b = stats.lognorm(0.8).std(), 10 / math.sqrt(12)
    assert_near(result, "sd", math.sqrt(a**2 + b**2 + 1.4 * a * b), 0.02)
    assert list(result.shares.index) == ["a, b"]


@pytest.mark.parametrize(
    ("group", "variance"),
    [
        (stats.multivariate_normal([1, 2], [[1, 0.9], [0.9, 1]]), 0.2),
        (stats.multivariate_t([1, 2], [[1, 0.9], [0.9, 1]], df=10), 0.25),
    ],
)
def test_a_multivariate_group_stays_joint(group, variance):
    result = uq.propagate("a - b", {("a", "b"): group}, draws=FEW)
    assert_near(result, "sd", math.sqrt(variance), 0.01)
    assert result.table["sd"]["linear"] == pytest.approx(math.sqrt(variance))


def test_arrays_of_draws_are_paired_and_used_once():
    a = np.random.default_rng(0).normal(size=1000)
    for inputs in ({"a": a, "b": a + 1}, pd.DataFrame({"a": a, "b": a + 1}), {("a", "b"): np.c_[a, a + 1]}):
        result = uq.propagate("a * b", inputs)
        assert np.array_equal(result.draws, a * (a + 1))
        assert "paired by position" in said(result)


def test_chained_results_share_no_random_numbers_by_accident():
    first, second = (uq.propagate(name, {name: stats.norm()}, draws=FEW).draws for name in "ab")
    own = np.random.default_rng(0).normal(size=FEW)
    for inputs in ({"y": first, "a": stats.norm()}, {"y": own, "a": stats.norm()}, {"y": first, "a": second}):
        assert_near(uq.propagate("y + a", inputs, draws=FEW), "sd", math.sqrt(2), 0.02)


def test_tables_of_probabilities_are_inputs():
    inputs = {"a": stats.rv_histogram(([1], [0, 1])), "b": stats.rv_discrete(values=([0, 2], [0.5, 0.5]))}
    assert_near(uq.propagate("a + b", inputs, draws=FEW), "sd", math.sqrt(13 / 12), 0.01)


def test_reusing_stored_draws_does_not_shrink_their_error():
    a = np.random.default_rng(0).normal(size=400)
    result = uq.propagate("a + b", {"a": a, "b": stats.norm(0, 0.01)}, draws=200_000)
    assert result.table["mean_mcse"]["monte-carlo"] == pytest.approx(1 / 20, rel=0.5)


def test_sorted_arrays_of_different_lengths_are_independent():
    a, b = (stats.norm.ppf((np.arange(n) + 0.5) / n) for n in (3000, 4000))
    result = uq.propagate("a + b", {"a": a, "b": b}, draws=FEW)
    assert result.table["sd"]["monte-carlo"] == pytest.approx(math.sqrt(2), rel=0.03)


@pytest.mark.parametrize(
    ("formula", "distribution", "missing"),
    [
        ("a", stats.cauchy(), ["mean", "sd"]),
        ("a", stats.make_distribution(stats.t)(df=2), ["sd"]),
        ("exp(a / 10)", stats.t(30), ["mean", "sd"]),
        ("a**2", stats.t(4), ["sd"]),
        ("exp(a)", stats.expon(scale=0.6), ["sd"]),
        ("tanh(a)", stats.t(3), []),
        ("a", stats.t(5), []),
        ("exp(a / 2)", stats.norm(), []),
        ("1000 * (a > 3) + a", stats.norm(), []),
        ("a", stats.poisson(3), []),
    ],
)
def test_a_moment_that_does_not_exist_is_withheld_in_every_row(formula, distribution, missing):
    result = uq.propagate(formula, {"a": distribution})
    assert [moment for moment in ("mean", "sd") if result.table[moment].isna().all()] == missing
    assert all("does not exist" in result.withheld[moment] for moment in missing)
    assert result.table.loc["monte-carlo"].drop([*missing, *(f"{m}_mcse" for m in missing)]).notna().all()
    json.dumps(result.to_dict(), allow_nan=False)


def test_a_pole_withholds_the_sample_moments_and_a_negative_output_the_log_row():
    result = uq.propagate("1 / a + b", {"a": stats.norm(1, 1), "b": stats.norm()}, draws=100_000)
    assert result.table.loc["monte-carlo", ["mean", "sd"]].isna().all()
    assert result.table.loc["log-linear"].isna().all()
    assert "no logarithm" in result.withheld["log-linear"]
    assert "ranks" in result.shares.attrs["scale"]


def test_shares_of_the_ishigami_function():
    inputs = dict.fromkeys("abc", stats.uniform(-np.pi, 2 * np.pi))
    shares = uq.propagate("sin(a) + 7 * sin(b)**2 + 0.1 * c**4 * sin(a)", inputs, draws=FEW).shares
    for column, exact in {"alone": [0.3139, 0.4424, 0], "total": [0.5576, 0.4424, 0.2437]}.items():
        assert (shares[f"{column}_mcse"] < 0.01).all()
        assert (abs(shares[column] - exact) < 4 * shares[f"{column}_mcse"]).all()


def test_the_shortest_interval_of_an_exponential_starts_at_zero():
    assert uq.propagate("a", {"a": "Exponential(1)"}).shortest == pytest.approx((0, -math.log(0.05)), abs=0.02)


def test_a_flat_tangent_is_not_adequate():
    result = uq.propagate("a**2", {"a": stats.norm()}, draws=FEW)
    assert result.table["sd"]["linear"] == 0
    assert result.verdicts["linear"] == "not adequate"


def test_too_few_draws_leave_the_verdict_open():
    assert uq.propagate("a", {"a": stats.norm(0, 9)}, draws=1000).verdicts["linear"] == "inconclusive"


def test_a_seed_repeats_and_a_function_may_overwrite_its_arguments():
    def doubled(a):
        a *= 2
        return a

    first, second = (uq.propagate(f, {"a": "1 +- 0.1"}, 3, draws=1000) for f in (doubled, "2 * a"))
    assert np.array_equal(first.draws, second.draws)
    assert first.table.equals(second.table)
    assert not np.array_equal(first.draws, uq.propagate("2 * a", {"a": "1 +- 0.1"}, 4, draws=1000).draws)


@pytest.mark.parametrize(
    ("text", "mean", "sd"),
    [
        ("-3 +/- 2", -3, 2),
        ("Normal(sigma=2, mu=1)", 1, 2),
        ("Triangular(0, 6, 3)", 3, math.sqrt(1.5)),
        ("Arcsine(1, 3)", 2, math.sqrt(0.5)),
        ("CurvilinearTrapezoid(0, 4, 1)", 2, math.sqrt(16 / 12 + 1 / 9)),
        ("StudentT(10, 1, 2)", 1, math.sqrt(5)),
        ("LogNormal(1, 0.2)", math.exp(1.02), math.exp(1.02) * math.sqrt(math.expm1(0.04))),
        ("HalfNormal(2)", 2 * math.sqrt(2 / math.pi), 2 * math.sqrt(1 - 2 / math.pi)),
        ("TruncatedNormal(5, 2, 5, 100)", 5 + 2 * math.sqrt(2 / math.pi), 2 * math.sqrt(1 - 2 / math.pi)),
        ("Gamma(4, 2)", 2, 1),
        ("Beta(1, 1)", 0.5, math.sqrt(1 / 12)),
    ],
)
def test_distributions_as_text_alone_and_in_a_copula(text, mean, sd):
    for pairs in (None, {("a", "b"): 0.3}):
        result = uq.propagate("a", {"a": text, "b": "0 +- 1"}, draws=FEW, correlation=pairs)
        assert list(result.table.loc["linear", ["mean", "sd"]]) == pytest.approx([mean, sd])
        assert_near(result, "mean", mean, sd / 100)
        assert_near(result, "sd", sd, sd / 50)


NORMAL = {"a": stats.norm()}
TRIO = dict.fromkeys("abc", stats.norm())


@pytest.mark.parametrize(
    ("formula", "inputs", "options", "message"),
    [
        ("log(a)", {"a": stats.norm(2, 1)}, {}, r"NaN or infinity for \d+ of 1,000 draws, first nan at a = -"),
        ("__import__('os').getcwd()", NORMAL, {}, "no function"),
        ("a.real", NORMAL, {}, "no column or input"),
        ("a + c", NORMAL, {}, "'c'"),
        (lambda a: math.exp(a), NORMAL, {}, "numpy.vectorize"),
        (lambda a: a if a > 0 else 0, NORMAL, {}, "numpy.vectorize"),
        (lambda a: a.sum(), NORMAL, {}, "one real number for each"),
        (lambda a: a - a.mean(), NORMAL, {}, "mixes draws"),
        (lambda a: np.ma.log(a), NORMAL, {}, "NaN"),
        (lambda x: x, NORMAL, {}, "takes 'x'"),
        ("a", {"a": 1}, {}, "No input is uncertain"),
        ("a", {"a": (80, 2)}, {}, "could mean several things"),
        ("a", {"a": stats.norm}, {}, "needs its parameters"),
        ("a", {"a": stats.norm(0, -1)}, {}, "not valid"),
        ("a", {"a": stats.norm([0, 1], 1)}, {}, "several distributions"),
        ("a", {"a": [1, 2, np.nan]}, {}, "1 of 3 draws"),
        ("a", {"a": None}, {}, "NoneType"),
        ("a", {"a": "Uniform(2, 1)"}, {}, "not valid"),
        ("a", {"a": "Uniform(1)"}, {}, "takes 'lower', 'upper'"),
        ("a", {"a": "Nromal(0, 1)"}, {}, "Did you mean 'Normal'"),
        ("a", {"a": "1,5"}, {}, "Write a number"),
        ("a", {"a": "1,5 +- 2"}, {}, "Write a number"),
        ("a", {"a": "open('x')"}, {}, "Write a number"),
        ("a", NORMAL, {"draws": 10**9}, "Too many draws"),
        ("a", NORMAL, {"draws": 1}, "from 100 up"),
        ("a", NORMAL, {"level": 95}, "between 0 and 1"),
        ("a", TRIO, {"correlation": {("a", "b"): 1.2}}, "between -1 and 1"),
        ("a", TRIO, {"correlation": {("a", "b"): 0.9, ("b", "c"): 0.9}}, "contradict"),
        ("a", {**NORMAL, "b": stats.lognorm(1)}, {"correlation": {("a", "b"): 0.9}}, "-0.763 and 0.763"),
    ],
)
def test_bad_input_is_named(formula, inputs, options, message):
    with pytest.raises(uq.InputError, match=message):
        uq.propagate(formula, inputs, **{"draws": 1000} | options)


@pytest.fixture(scope="module")
def line():
    rng, x = np.random.default_rng(0), np.linspace(10, 12, 12)
    return uq.fit(uq.Model("y ~ x", {"x": x, "y": 1 + 2 * x + rng.normal(0, 0.3, 12)}, priors="flat"))


def test_parameters_of_one_fit_stay_joint(line):
    expected = (line.parameters["Intercept"] + 11 * line.parameters["x"]).to_numpy()
    renamed = {"Intercept": uq.parameter_of(line, "Intercept"), "x": uq.parameter_of(line, "x")}
    for inputs in ({("Intercept", "x"): line}, {"Intercept": line, "x": line}, renamed, line.parameters):
        result = uq.propagate("Intercept + 11 * x", inputs)
        assert np.array_equal(result.draws, expected)
        assert result.table["sd"]["linear"] == pytest.approx(expected.std(ddof=1))


def test_a_prediction_carries_both_kinds_of_uncertainty(line):
    split = uq.split(line, {"x": 13}).iloc[0]
    new, mean = (uq.prediction_of(line, {"x": 13}, noise) for noise in (True, False))
    for formula, sd in {"new": "total_sd", "mean": "epistemic_sd", "new - mean": "aleatoric_sd"}.items():
        result = uq.propagate(formula, {"new": new, "mean": mean}, draws=200_000)
        assert list(result.table["sd"][:2]) == pytest.approx([split[sd]] * 2, rel=0.01)
    assert "outside its fit's data" in said(result)
    assert math.isnan(uq.propagate("exp(new)", {"new": new}, draws=FEW).table["mean"]["monte-carlo"])


def test_two_fits_are_independent_even_under_one_seed(line):
    a, b = (uq.parameter_of(uq.fit(line.model, "laplace"), "x") for _ in range(2))
    result = uq.propagate("a - b", {"a": a, "b": b}, draws=FEW)
    assert_near(result, "sd", math.sqrt(2) * a.means.std(), 0.005)


def test_a_failed_fit_is_named_first(line):
    result = uq.propagate("x", {"x": uq.fit(line.model, draws=120)})
    assert "FAILED" in result.findings()["What is the result?"][0]


@pytest.mark.parametrize("value", ["5", 5.0, np.arange(200.0)])
def test_a_stated_uncertainty_needs_a_distribution(value):
    with pytest.raises(uq.InputError, match="takes a distribution"):
        uq.propagate("a + b", {"a": uq.stated(value, u=0.1), "b": "1 +- 1"}, draws=1000)
