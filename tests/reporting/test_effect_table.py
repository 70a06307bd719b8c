import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import bayes_uq as uq
from bayes_uq.analysis.naming import rewording


@pytest.fixture(scope="module")
def data():
    rng, rows = np.random.default_rng(0), 240
    table = pd.DataFrame({"x": rng.uniform(1, 5, rows), "z": rng.normal(size=rows), "b": rng.integers(0, 2, rows)})
    table = table.assign(g=rng.choice(["a", "b", "c"], rows), h=rng.choice(["u", "v"], rows))
    eta = 0.3 * table["x"] - 1 + 0.7 * (table["g"] == "b") + 0.5 * table["z"] * (table["h"] == "v")
    table = table.assign(y=eta + rng.normal(size=rows), yes=rng.binomial(1, expit(eta)), n=rng.poisson(np.exp(eta)))
    return table.assign(t=np.exp(table["y"]), rank=np.digitize(table["y"], [-0.5, 0.8]), p=expit(table["y"]))


def fitted(data, formula, *arguments, **options):
    model = uq.Model(formula, data, *arguments, **options)
    return uq.fit(model, "empirical-bayes" if model.effects else "laplace", draws=201)


def figures(row):
    return row[["median", "lower", "upper"]].to_numpy(float)


def ends(draws):
    return np.quantile(draws, [0.5, 0.025, 0.975])


@pytest.mark.parametrize(
    ("response", "family", "link", "measure", "part"),
    [
        ("y", "normal", None, "difference", "y"),
        ("yes", "bernoulli", None, "odds ratio", "yes = 1"),
        ("yes", "bernoulli", "probit", "difference in probit", "yes = 1"),
        ("yes", "bernoulli", "cloglog", "hazard ratio", "yes = 1"),
        ("n", "poisson", None, "rate ratio", "n"),
        ("n", "zero-inflated-poisson", None, "rate ratio", "n, apart from extra zeros"),
        ("t", "weibull", None, "time ratio", "t"),
        ("t", "gamma", None, "ratio of means", "t"),
        ("t", "lognormal", None, "ratio of medians", "t"),
        ("p", "beta", None, "odds ratio", "the mean of p"),
        ("rank", "ordinal", None, "odds ratio", "a higher rank"),
        ("rank", "ordinal", "cloglog", "difference in cloglog", "a higher rank"),
    ],
)
def test_each_link_has_its_own_measure(data, response, family, link, measure, part):
    fit = fitted(data, f"{response} ~ x + b + g", family, link=link, reference={"g": "c"})
    table = uq.effect_table(fit)
    assert list(table["label"]) == ["x (per 1)", "b (1 vs 0)", "g (a vs c)", "g (b vs c)"]
    assert set(table["measure"]) == {measure} and set(table["part"]) == {part}
    for _, row in table.iterrows():
        own = ends(fit.parameters[row["parameter"]])
        np.testing.assert_allclose(figures(row), np.exp(own) if "ratio" in measure else own)


def linear(fit, **at):
    return uq.mean_draws(fit, {name: [value] for name, value in at.items()})[:, 0]


@pytest.mark.parametrize("side", ["g * h", "g:h", "0 + g:h", "0 + g * h", "C(g, contr.sum) * h", "h / g"])
def test_a_level_is_compared_where_its_label_says_under_any_coding(data, side):
    fit = fitted(data, f"y ~ {side}")
    row = uq.effect_table(fit).set_index("label").loc["g (c vs a, where h = u)"]
    np.testing.assert_allclose(figures(row), ends(linear(fit, g="c", h="u") - linear(fit, g="a", h="u")))


def test_an_interaction_is_a_difference_of_differences(data):
    fit = fitted(data, "y ~ x * C(g, contr.helmert, levels=['a', 'b', 'c']) * h")
    table = uq.effect_table(fit).set_index("label")
    slope = {(g, h): linear(fit, x=1, g=g, h=h) - linear(fit, x=0, g=g, h=h) for g in "abc" for h in "uv"}
    expected = {
        "x (per 1, where g is averaged over its levels and h = u)": sum(slope[g, "u"] for g in "abc") / 3,
        "x × g (per 1 × c vs a, where h = u)": slope["c", "u"] - slope["a", "u"],
        "x × g × h (per 1 × b vs a × v vs u)": slope["b", "v"] - slope["a", "v"] - slope["b", "u"] + slope["a", "u"],
    }
    for label, draws in expected.items():
        np.testing.assert_allclose(figures(table.loc[label]), ends(draws))
    assert any("x = 0 lies outside the data" in note for note in table.attrs["notes"])


@pytest.mark.parametrize("side", ["poly(x, 2)", "x + I(x**2)", "bs(x, df=4)", "s(x)"])
def test_a_curve_has_no_coefficient_among_the_effects(data, side):
    fit = fitted(data, f"y ~ z + {side}")
    table, (low, high) = uq.effect_table(fit), data["x"].quantile([0.25, 0.75], interpolation="nearest")
    assert list(table["term"]) == ["z", "x"] and list(table["curve"]) == [False, True]
    np.testing.assert_allclose(figures(table.iloc[1]), ends(linear(fit, x=high, z=0) - linear(fit, x=low, z=0)))


def test_a_factor_that_interacts_with_a_curve_is_compared_at_a_real_value(data):
    fit, middle = fitted(data, "y ~ h * poly(x, 2)"), data["x"].quantile(0.5, interpolation="lower")
    table = uq.effect_table(fit)
    assert table["contrast"][0] == f"v vs u, where x = {middle:.3f}" and list(table["term"]) == ["h", "x", "x"]
    np.testing.assert_allclose(
        figures(table.iloc[0]), ends(linear(fit, x=middle, h="v") - linear(fit, x=middle, h="u"))
    )


def test_other_parameters_and_classes_have_parts_of_their_own(data):
    def parts(*arguments, **options):
        return list(uq.effect_table(fitted(data, *arguments, **options))[["part", "measure"]].itertuples(False, None))

    assert parts("y ~ x", sigma="h")[1] == ("sigma, the noise's scale", "ratio")
    assert parts("n ~ x", "zero-inflated-poisson", formulas={"zero": "x"})[1] == ("an extra zero in n", "odds ratio")
    assert parts("t ~ x", "weibull", alpha="h") == [("t", "ratio of scales"), ("alpha", "ratio")]
    assert parts("g ~ x") == [("g = b against a", "odds ratio"), ("g = c against a", "odds ratio")]


def test_transformations_are_named(data):
    table = uq.effect_table(fitted(data, "log(t) ~ log(x) + scale(z)"))
    assert list(table["contrast"]) == ["per 1 of log(x)", "per sd"] and set(table["part"]) == {"log(t)"}
    assert "transformed" in table.attrs["notes"][0]


def test_labels_name_the_baseline_inside_any_name(data):
    model = uq.Model("y ~ x * C(g, contr.treatment('b')) + (h | b)", data, sigma="h")
    labels = list(map(rewording(model), model.parameter_names))
    assert {"x × g (a vs b)", "sigma_h (v vs u)", "sd(h (v vs u) | b)"} <= set(labels)
    assert len(set(labels)) == len(labels) and not any("[T." in label for label in labels)
