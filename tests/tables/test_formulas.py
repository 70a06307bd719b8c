import numpy as np
import pandas as pd
import pytest

import bayes_uq as uq
from bayes_uq.errors import InputError
from bayes_uq.formulas.expressions import Expression
from bayes_uq.formulas.parsing import Formula, parse_formula, term_columns, term_factors

COLUMNS = ["y", "n", "x", "dose mg"]


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("y~x", ("y", None, None, "x")),
        ("`dose mg` ~ 1", ("dose mg", None, None, "1")),
        ("log(y/n) ~ .", ("log(y / n)", None, None, "x + `dose mg`")),
        ("p(y, n) ~ .**2", ("y", "n", None, "(x + `dose mg`)**2")),
        ("p(y, 10) ~ x", ("y", "10", None, "x")),
        ("y ~ offset(log(n))", ("y", None, "log(n)", "1")),
        ("y ~ offset(n) - 1 + x + offset(-x)", ("y", None, "(n) + (-x)", "- 1 + x")),
        ("y ~ . + offset(log(n))", ("y", None, "log(n)", "x + `dose mg`")),
    ],
)
def test_the_parts_of_a_formula(text, parts):
    assert parse_formula(text, COLUMNS) == Formula(*parts)


def test_the_columns_of_terms():
    assert term_columns("sigma ~ poly(x, 2) + scale(log(`dose mg`)):x", COLUMNS) == ("x", "dose mg")
    assert term_columns("~ 1", COLUMNS) == ()
    assert term_columns(parse_formula("y ~ . - n", COLUMNS).terms, COLUMNS) == ("x", "dose mg")
    assert term_factors("x + C(n)", COLUMNS) == ("n",)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y ~ x + x**2", r"I\(x\*\*2\) or poly\(x, 2\)"),
        ("y ~ x^2", r"I\(x\*\*2\) or poly\(x, 2\)"),
        ("y ~ x*x", r"I\(x\*\*2\)"),
        ("y ~ I(x^2)", r"with \*\*"),
        ("y ~ x * (1 | n)", "brackets of their own"),
        ("y ~ x - n", r"I\(a - b\)"),
        ("y ~ 2*x", r"I\(2 \* x\)"),
        ("y ~ dose mg", "backticks: `dose mg`"),
        ("y ~ xx", "Did you mean 'x'"),
        ("y ~ x +", "Cannot read"),
        ("y ~ y + x", "also among"),
        ("y", "one ~"),
        ("~ x", "one ~"),
        ("y ~ poly(x, 2", "brackets"),
        ("y ~ `x", "never closed"),
        ("y ~ x:offset(n)", "term of its own"),
        ("y ~ x - offset(n)", "term of its own"),
        ("cbind(y, n, x) ~ x", r"p\(successes, trials\)"),
        ("y ~ poly(x, 2.5)", "whole number"),
        ("y ~ poly(x, n)", "must be a number"),
        ("y ~ poly(x, 31)", "Too many degrees"),
        ("y ~ bs(x, df=10000000000)", "design columns"),
        ("y ~ I(x - x.mean())", "no function"),
        ("y ~ I(x > 1 & n > 2)", "in brackets"),
        ("y ~ log(poly(x, 2))", "several columns"),
        ("y ~ " + "(" * 21 + "x" + ")" * 21, "nesting"),
        pytest.param("y ~ " + "x + " * 5000 + "x", "characters", id="long"),
        pytest.param("y ~ I(" + "x+" * 500 + "x)", "chained", id="chain"),
        pytest.param("y ~ I(" + "-" * 9000 + "x)", "Cannot read|chained", id="signs"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(InputError, match=message):
        parse_formula(text, COLUMNS)


NAMES = [f"x{i}" for i in range(40)]


@pytest.mark.parametrize("terms", ["*".join(NAMES), f"({'+'.join(NAMES)})**9", ".:.:.:.:.", "(.*.)*(.*.)"])
def test_expansions_that_explode_are_refused(terms):
    with pytest.raises(InputError, match="Too many"):
        parse_formula(f"y ~ {terms}", ["y", *NAMES])


def test_large_formulas_within_the_limits():
    assert term_columns("(x0 + x1 + x2)**999999", NAMES) == ("x0", "x1", "x2")
    names = [f"x{i}" for i in range(999)]
    assert len(term_columns(parse_formula("y ~ .", ["y", *names]).terms, names)) == 999


@pytest.mark.parametrize(
    "code",
    [
        "print(x)",
        "__import__('math')",
        "x.__class__",
        "(x).real",
        "np.load('absent.npy')",
        "np.log.__call__(x)",
        "(lambda: x)()",
        "[x for x in x]",
        "x[0]",
        "f'{x}'",
        "(n := x)",
        "log(x, out=x)",
        "log(*x)",
        "COLUMNS",
        "x # comment",
        "x + 1j",
    ],
)
@pytest.mark.parametrize("place", ["{} ~ n", "y ~ I({})", "y ~ offset({})", "y ~ poly(x, {})", "y ~ C(x, {})"])
def test_python_beyond_the_allow_list_is_refused(code, place):
    with pytest.raises(InputError):
        parse_formula(place.format(code), COLUMNS)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("np.log(x) * 2 - `a-b`", [-3, 2 * np.log(2) - 4]),
        ("maximum(x, 1.5) + cos(pi)", [0.5, 1]),
        ("(x > 1) + (x > 0) - (1 < x < 2)", [1, 2]),
        ("where(x == 1, 5, -x**2)", [5, -4]),
        ("9**9**9**9", [np.inf, np.inf]),
        ("1 / (x - 1)", [np.inf, 1]),
        ("sqrt(1 - x) >= 0", [1, np.nan]),
    ],
)
@pytest.mark.parametrize("table", [dict, pd.DataFrame])
def test_expressions(text, expected, table):
    values = table({"x": np.array([1, 2]), "a-b": np.array([3, 4])})
    np.testing.assert_allclose(Expression(text, values).evaluate(values), expected)


def test_an_expression_lists_its_names_in_order():
    assert Expression("A * exp(-Ea / (pi * T)) + A", ["T", "unused", "pi", "Ea", "A"]).names == (
        "A",
        "Ea",
        "pi",
        "T",
    )


@pytest.mark.parametrize(
    ("formula", "advice"),
    [("y ~ factor(x)", "C.column"), ("Surv(y, x) ~ x", "right_censored"), ("y | trials(x) ~ 1", "p.successes")],
)
def test_another_tools_form_is_answered_with_ours(formula, advice):
    with pytest.raises(uq.InputError, match=advice):
        uq.Model(formula, {"x": [1, 2, 3, 4], "y": [1, 3, 2, 5]})
