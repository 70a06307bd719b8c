import numpy as np
import pytest

import bayes_uq as uq
from bayes_uq.analysis.estimands import as_estimands
from bayes_uq.modelling.draws_only import DrawsOnly

NAMES = [
    "x",
    "x2",
    "x:x2",
    "log(x)",
    "race[T.black]",
    "C(race)[T.a b]",
    "age[T.(0, 5]]",
    "town[T.St John's]",
    "Intercept",
    "sd(Intercept | g)",
    "Intercept | g[1]",
    "Intercept | g[10]",
    "dose mg",
    "sqrt(`dose mg`)",
    "`dose mg`:x",
    "exp",
    "무게",
]


@pytest.fixture(scope="module")
def draws():
    model = DrawsOnly({name: [()] for name in NAMES}, "a test")
    return uq.Fit(model, np.random.default_rng(0).uniform(1, 2, (1, 50, len(NAMES))))


def values(fit, text):
    (estimand,) = as_estimands(fit.model, text)
    assert estimand.names == [text] and estimand.title == text
    return estimand.values(fit)[:, 0]


@pytest.mark.parametrize("name", NAMES)
def test_a_parameter_is_written_as_it_is_printed(draws, name):
    column = draws.parameters[name]
    np.testing.assert_array_equal(values(draws, name), column)
    np.testing.assert_allclose(values(draws, f"exp(`{name.replace('`', '')}`) / 2"), np.exp(column) / 2)
    if "(x)" not in name and "sqrt" not in name:
        np.testing.assert_allclose(values(draws, f"exp({name})-x2"), np.exp(column) - draws.parameters["x2"])


def test_spaces_inside_a_name_are_free(draws):
    expected = draws.parameters["sd(Intercept | g)"] ** 2 + draws.parameters["Intercept | g[10]"]
    np.testing.assert_allclose(values(draws, "sd(Intercept|g)**2 + Intercept|g[10]"), expected)
    np.testing.assert_allclose(values(draws, "2 * log(`x`)"), 2 * np.log(draws.parameters["x"]))


def test_only_a_comparison_is_a_probability(draws):
    texts = ["x > x2", "(x > 1.5) & (x2 < 1.5)", "1.2 < x < 1.4", "x * (x2 > 1.5)", "x"]
    assert [own.probability for own in as_estimands(draws.model, texts)] == [True, True, True, False, False]
    np.testing.assert_array_equal(values(draws, texts[2]), draws.parameters["x"].between(1.2, 1.4))


def test_each_has_its_own_title(draws):
    estimands = as_estimands(draws.model, ["x", "x"])
    assert [own.title for own in estimands] == ["x", "x (2)"]
    assert as_estimands(draws.model, estimands) == estimands and as_estimands(draws.model, None) == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("exp(race[T.blak])", r"no parameter 'race\[T.blak\]'. Did you mean 'race\[T.black\]'"),
        ("sd(Intercept | h)", r"Did you mean 'sd\(Intercept \| g\)'"),
        ("2 * log(x)", "could be the parameter of that name, or arithmetic"),
        ("x == 0", "probability 0"),
        ("x > 1 and x2 > 1", "Join comparisons by &"),
        ("1 + 1", "uses no parameter"),
        ("x^2", r"powers with \*\*"),
        ("__import__('os').getcwd()", "no parameter or function"),
        ("x.real", "no parameter 'x.real'"),
        ("", "Cannot read"),
        (3, "An estimand is an expression"),
    ],
)
def test_what_cannot_be_read_is_refused(draws, text, message):
    with pytest.raises(uq.InputError, match=message):
        as_estimands(draws.model, text)
