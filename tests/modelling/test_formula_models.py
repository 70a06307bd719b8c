import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bayes_uq as uq

SEPARATED = {"x": np.arange(1, 9), "y": [0, 0, 0, 0, 1, 1, 1, 1]}
FIGURES = ["mean", "aleatoric_sd", "epistemic_sd"]


def assert_same_split(one, other, scale=1.0, shift=0.0):
    for name in FIGURES:
        moved = one[name] * scale + (shift if name == "mean" else 0)
        error = np.hypot(one[f"{name}_mcse"] * scale, other[f"{name}_mcse"])
        assert (error < 0.05 * other["total_sd"]).all()
        assert (np.abs(moved - other[name]) < 4 * error).all(), name


def test_parameters_have_formulaics_names_and_then_the_scales(table):
    names = ("Intercept", "x", "g[T.b]", "x:g[T.b]")
    assert uq.Model("real ~ x * g", table).parameter_names == (*names, "sigma")
    assert uq.Model("real ~ x * g", table, sigma="x").parameter_names == (*names, "sigma_Intercept", "sigma_x")
    assert uq.Model("kind ~ x", table).parameter_names == ("Intercept[q]", "x[q]", "Intercept[r]", "x[r]")


def test_reference_levels_can_be_chosen(table):
    model = uq.Model("kind ~ g", table, reference={"kind": "r", "g": "b"})
    assert model.parameter_names == ("Intercept[p]", "g[T.a][p]", "Intercept[q]", "g[T.a][q]")
    assert "probability that yes = False, rather" in repr(uq.Model("yes ~ x", table, reference="True"))


def test_the_model_prints_its_family_rows_and_priors(table):
    holed = table.assign(x=table["x"].mask(table.index < 3), real=table["real"].mask(table.index == 9), n=np.nan)
    text = repr(uq.Model("real ~ x + g", holed, priors={"x": "Normal(0, 0.03)"}))
    for part in [
        "296 rows, after leaving out 4",
        "x ~ Normal(mu=0, sigma=0.03)",
        "g[T.b] ~ StudentT(3, 0,",
        "is normal",
    ]:
        assert part in text


def test_a_two_valued_response_gives_the_same_fit_however_it_is_coded(table):
    codings = [table["yes"], table["yes"].astype(int), table["yes"].map({True: "yes", False: "no"})]
    models = [uq.Model("y ~ x", table.assign(y=y)) for y in codings]
    for model, label in zip(models, ["True", "1", "yes"], strict=True):
        assert f"probability that y = {label}, rather" in repr(model)
        np.testing.assert_array_equal(model.mode.theta, models[0].mode.theta)


def test_a_given_prior_applies_to_the_parameter_as_the_user_sees_it(table):
    model = uq.Model("real ~ x + g", table.assign(x=table["x"] + 100), priors={"Intercept": "Normal(7, 0.5)"})
    intercept = model.parameters(model.density.sample_prior(10_000, np.random.default_rng(0)))[:, 0]
    assert abs(intercept.mean() - 7) < 4 * 0.5 / 100
    assert abs(intercept.std() - 0.5) < 4 * 0.5 / 141


def test_defaults_beside_a_given_prior_do_not_depend_on_a_columns_origin(table):
    models = [uq.Model("real ~ x + g", table.assign(x=table["x"] + s), priors={"x": "Normal(0, 1)"}) for s in (0, 1e4)]
    np.testing.assert_allclose(models[0].mode.theta, models[1].mode.theta, atol=1e-8)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"priors": {"X": "Normal(0, 1)"}}, "no parameter 'X'.*'Intercept', 'x', 'sigma'"),
        ({"priors": {"x": "Normal(0, -1)"}}, "sigma must be above 0"),
        ({"priors": {"x": "Normal(0, 1, 2)"}}, "does not take"),
        ({"priors": {"x": "Normal(0, open('f'))"}}, "finite numbers"),
        ({"priors": {"x": "Nromal(0, 1)"}}, "Did you mean 'Normal'"),
        ({"priors": {"x": 3}}, "as text"),
        ({"priors": "weak"}, "'flat'"),
        ({"family": "student-t", "priors": {"nu": "Flat"}}, "no proper posterior"),
        ({"alpha": "x"}, "it has sigma"),
        ({"sigma": "nothing"}, "nothing"),
        ({"se": "x"}, "standard errors"),
        ({"offset": "log(x)"}, "not a finite number"),
        ({"family": "student-t", "se": "se"}, "Only the normal"),
    ],
)
def test_bad_options_are_refused_by_name(table, options, message):
    with pytest.raises(uq.InputError, match=message):
        uq.Model("real ~ x", table, **options)


def test_dependent_columns_are_named(table):
    with pytest.raises(uq.InputError, match="'twice' is a combination of 'x',"):
        uq.Model("real ~ x + g + twice", table.assign(twice=2 * table["x"]))
    with pytest.raises(uq.InputError, match="combination of 'Intercept'"):
        uq.Model("real ~ x + one", table.assign(one=3.0))
    with pytest.raises(uq.InputError, match="poly"):
        uq.Model("real ~ poly(few, 4)", table.assign(few=table.index % 3))


def test_a_constant_response_and_an_exact_fit_are_refused(shared):
    with pytest.raises(uq.InputError, match="is 2 in every row"):
        uq.Model("y ~ x", {"x": [1, 2, 3], "y": [2, 2, 2]})
    with pytest.raises(uq.InputError, match="no residual"):
        uq.Model("y ~ poly(x, 5, raw=True)", pd.read_csv(shared / "nist" / "wampler1.csv"))


def test_separation_is_told_under_default_priors_and_refused_under_flat_ones(shared):
    endometrial = pd.read_csv(shared / "logistic" / "endometrial.csv")
    for formula, data, term in [("y ~ x", SEPARATED, "'x'"), ("HG ~ NV + PI + EH", endometrial, "'NV'")]:
        fit = uq.fit(uq.Model(formula, data))
        assert fit.passed
        assert np.isfinite(uq.summary(fit)).all(axis=None)
        assert f"separation along {term}: " in repr(fit)
        assert "the prior, not the data" in repr(fit)
        with pytest.raises(uq.InputError, match=f"separation along {term}: "):
            uq.Model(formula, data, priors="flat")


def test_separation_is_found_in_counts_and_in_classes_but_not_where_there_is_none(table):
    zeros = table.assign(count=table["count"] * (table["g"] == "a"))
    with pytest.raises(uq.InputError, match=r"separation along 'g\[T.b\]'"):
        uq.Model("count ~ x + g", zeros, "poisson", priors="flat")
    apart = table.assign(kind=table["kind"].where(table["x"] < 1, "s"))
    assert "separation along 'x'" in repr(uq.Model("kind ~ x", apart))
    assert "separation" not in repr(uq.Model("kind ~ x + g", table, priors="flat"))


def test_a_flat_posterior_without_an_sd_gives_only_quantiles():
    data = pd.DataFrame({"x": [1, 2, 3, 4], "y": [1.0, 2.2, 2.9, 4.4]})
    fit = uq.fit(uq.Model("y ~ x", data, priors="flat"))
    assert uq.summary(fit)["sd"].isna().all() and uq.split(fit)["epistemic_sd"].isna().all()
    assert np.isfinite(uq.summary(fit)["upper"]).all() and "has no sd" in repr(fit)
    with pytest.raises(uq.InputError, match="more rows"):
        uq.Model("y ~ x", data[:3], priors={"*": "Flat", "sigma": "HalfFlat"})


def test_a_cubic_in_years_predicts_as_one_in_years_since_2000():
    year = np.arange(1990.0, 2026)
    y = np.sin(year / 9) + np.random.default_rng(0).normal(0, 0.1, len(year))
    formula, at = "y ~ t + I(t**2) + I(t**3)", np.array([1990, 2010, 2030])
    splits = [uq.split(uq.fit(uq.Model(formula, {"t": year - s, "y": y}), seed=s), {"t": at - s}) for s in (0, 2000)]
    assert_same_split(*splits)


@settings(max_examples=8)
@given(st.integers(-9, 9), st.integers(-9, 9), st.floats(-1e4, 1e4), st.floats(-1e4, 1e4), st.integers(1, 1000))
def test_units_origins_and_the_order_of_rows_change_no_prediction(sine, sine_fit, a, b, x_shift, y_shift, seed):
    at, x_scale, y_scale = np.array([-2, 2, 0, 4]), 10.0**a, 10.0**b
    moved = pd.DataFrame({"x": (sine["x"] + x_shift) * x_scale, "y": (sine["y"] + y_shift) * y_scale})
    model = uq.Model("y ~ poly(x, 5)", moved.sample(frac=1, random_state=seed), sigma="poly(x, 2)")
    other = uq.split(uq.fit(model, seed=seed), {"x": (at + x_shift) * x_scale})
    assert_same_split(uq.split(sine_fit, {"x": at}), other, y_scale, y_shift * y_scale)
    assert list(other["support"]) == ["inside", "inside", "gap", "outside"]


PIECES = ["x", "g", "n", "poly(x, 2)", "bs(x, df=4)", "cr(se, df=3)", "C(n)", "log(x)", "I(x**2)", "0", "1", "z", "(x"]


@settings(max_examples=120)
@given(
    st.sampled_from(["real", "yes", "kind", "log(size)", "count", "g"]),
    st.lists(st.tuples(st.sampled_from(["+", "+", "*", ":", "-", "/", "^"]), st.sampled_from(PIECES)), max_size=3),
    st.sampled_from(PIECES),
    st.sampled_from([None, "flat"]),
)
def test_a_random_formula_either_fits_or_is_refused(table, response, rest, first, priors):
    formula = " ".join([response, "~", first, *(piece for pair in rest for piece in pair)])
    try:
        fit = uq.fit(uq.Model(formula, table, priors=priors), "laplace", draws=50)
    except uq.InputError:
        return
    assert np.isfinite(uq.summary(fit)).all(axis=None)
    assert len(uq.split(fit, table.iloc[:2])) == 2


def test_a_model_survives_pickling(each_model):
    copy = pickle.loads(pickle.dumps(each_model))
    np.testing.assert_array_equal(uq.fit(copy, draws=100).theta, uq.fit(each_model, draws=100).theta)


def test_the_default_prior_stays_weak_where_y_scatters_less_than_its_known_errors():
    data = {"x": np.arange(5.0), "y": [0, 0.003, -0.002, 0.001, -0.001], "se": 0.1}
    slope = uq.summary(uq.fit(uq.Model("y ~ x", data, se="se", sigma="0"), "laplace", 40_000)).loc["x"]
    assert slope["sd"] == pytest.approx(0.1 / np.sqrt(10), rel=0.04)


def test_the_default_prior_does_not_inflate_a_rare_event():
    data = {"y": [1, 0, 0], "n": 1_000_000}
    row = uq.split(uq.fit(uq.Model("p(y, n) ~ 1", data)), {"n": 3_000_000}).iloc[0]
    assert 0.9 < row["mean"] < 1.5  # flat priors give 1 event, and Jeffreys's 1.5


def test_one_level_spelt_two_ways_is_refused(table):
    sex = pd.Series(np.where(table["yes"], "female", "male")).mask(table.index == 0, "Female")
    with pytest.raises(uq.InputError, match="'Female', 'female', which look like spellings of one"):
        uq.Model("sex ~ x", table.assign(sex=sex))
    assert uq.Model("real ~ C(sex)", table.assign(sex=sex)).size == 4
    assert uq.Model("real ~ gene", table.assign(gene=["AA", "Aa", "aa"] * 100)).size == 4


def test_a_cycle_of_whole_numbers_needs_its_period(table):
    data = table.assign(month=table.index % 12 + 1)
    with pytest.raises(uq.InputError, match="1 and 12 for the same point"):
        uq.Model("real ~ cc(month, df=4)", data)
    assert uq.Model("real ~ cc(month, df=4, lower_bound=0.5, upper_bound=12.5)", data).size == 6
