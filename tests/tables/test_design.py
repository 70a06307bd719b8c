import pickle
import unicodedata

import formulaic
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bayes_uq.errors import InputError
from bayes_uq.formulas.design import Design
from bayes_uq.formulas.parsing import parse_formula, term_columns
from bayes_uq.tables.frames import new_rows, training_rows

rng = np.random.default_rng(0)
RAW = pd.DataFrame(
    {
        "y": rng.normal(size=60),
        "x": rng.uniform(1, 5, 60),
        "z": rng.normal(size=60),
        "a b": rng.normal(size=60),
        "g": rng.choice(list("abc"), 60),
        "h": rng.choice(["u", "v"], 60),
        "k": rng.choice([1, 2, 10], 60),
    }
)
ROWS = training_rows(RAW, RAW.columns).frame


def at(terms, data, training=ROWS):
    rows, _ = new_rows(data, training, term_columns(terms, training.columns))
    return Design(terms, training).matrix(rows)


def assert_as_formulaic(terms):
    expected = formulaic.model_matrix(terms, RAW)
    design = Design(terms, ROWS)
    assert design.names == tuple(expected.columns)
    assert design.has_intercept == ("Intercept" in expected.columns)
    np.testing.assert_allclose(design.matrix(ROWS), expected.to_numpy(float), atol=1e-12)


@pytest.mark.parametrize(
    "terms",
    [
        "1",
        "x+z",
        "0 + g + x",
        "g*h*x - 1",
        "g:h",
        "g/x",
        "(x + z + g + h)**3 - x:z",
        "poly(x,5) + poly(`a b`, 2, raw=True)",
        "`a b`:g + poly(x, degree=2):h",
        "bs(x, df=5) + bs(z, knots=[0], degree=2)",
        "bs(x, df=5, include_intercept=True)",
        "0 + bs(x, df=5, include_intercept=True)",
        "0 + cr(x, df=4)",
        "0 + cc(x, knots=[2, 3])",
        "cr(x, knots=[2, 3], constraints='center') + cc(z, df=3, constraints='center')",
        "scale(x) + center(z) + standardize(`a b`) + I(scale(x)**2) + poly(scale(log(x)), 2)",
        "C(k) + C(g, contr.sum)*C(h, Treatment('v'))",
        "C(g, contr.helmert) + C(k, contr.poly) + C(h, contr.diff)",
        "C(g, levels=['c', 'a', 'b']) + C(k, contr.treatment(base=10))",
        "np.log(x) + I(x > 2) + {z**2} + I(g == 'b') + I((x > 2) & (z < 0))",
    ],
)
def test_names_and_values_are_formulaics(terms):
    assert_as_formulaic(terms)


@settings(max_examples=60)
@given(
    st.lists(
        st.lists(st.sampled_from(["x", "g", "h", "C(k)", "poly(z, 2)"]), min_size=1, max_size=4, unique=True),
        min_size=1,
        max_size=4,
    ),
    st.sampled_from(["", "0 + "]),
)
def test_any_interactions_are_coded_as_formulaic_codes_them(terms, start):
    assert_as_formulaic(start + " + ".join(":".join(term) for term in terms))


@pytest.mark.parametrize("terms", ["poly(x, 4)", "bs(x, df=5)", "cr(x, df=4)", "I(scale(x)**2) + center(x)"])
def test_a_row_does_not_depend_on_its_neighbours(terms):
    alone = at(terms, {"x": 2})[0]
    np.testing.assert_allclose(at(terms, {"x": [2, 3, 100]})[0], alone, atol=1e-14)
    np.testing.assert_allclose(at(terms, {"x": [-7, 2]})[1], alone, atol=1e-14)


@pytest.mark.parametrize("change", [lambda x: x + 2000, lambda x: x * 1e40, lambda x: x * 1e-40])
def test_polynomials_do_not_depend_on_origin_or_unit(change):
    moved = ROWS.assign(x=change(ROWS.x))
    expected = Design("poly(x, 9)", ROWS).matrix(ROWS)
    np.testing.assert_allclose(Design("poly(x, 9)", moved).matrix(moved), expected, atol=1e-10)


def test_b_splines_extend_their_last_polynomial():
    weights = np.linalg.lstsq(Design("bs(x, df=6)", ROWS).matrix(ROWS), ROWS.x**3)[0]
    np.testing.assert_allclose(at("bs(x, df=6)", {"x": [-2, 8]}) @ weights, [-8, 512], rtol=1e-8)


@pytest.mark.parametrize("terms", ["cr(x, df=4)", "0 + cr(x, df=4) + cr(z, df=3)", "h*cc(x, df=3)", "0 + g + cr(x, 3)"])
def test_cubic_splines_have_full_rank_and_span_the_constant(terms):
    matrix = Design(terms, ROWS).matrix(ROWS)
    assert np.linalg.matrix_rank(matrix) == matrix.shape[1]
    assert np.linalg.matrix_rank(np.c_[matrix, np.ones(60)]) == matrix.shape[1]


def test_awkward_names_keep_their_own_state():
    korean = unicodedata.normalize("NFD", "온도")
    names = ["a b", "a-b", "a_b", "2nd", "kJ/mol", "lambda", "Sepal.Length", "log", "C", "v0", "µ", korean]
    frame = pd.DataFrame(rng.normal(size=(30, 12)) * np.arange(1, 13), columns=names)
    terms = " + ".join(f"scale(`{unicodedata.normalize('NFC', name)}`)" for name in names)
    np.testing.assert_allclose(Design(terms, frame).matrix(frame)[:, 1:], (frame - frame.mean()) / frame.std())
    assert Design(parse_formula("C ~ .", names).terms, frame).names[1:] == tuple(n for n in names if n != "C")


def test_factors_and_pickling():
    design = pickle.loads(pickle.dumps(Design("x + g + C(k) + poly(z, 2)", ROWS)))
    assert design.factors == ("g", "k")
    assert design.matrix(ROWS).shape == (60, 8)
    assert design.matrix(ROWS[:0]).shape == (0, 8)


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("log(z)", r"'log\(z\)' is nan where z = -"),
        ("scale(sqrt(z))", "is nan where z = -"),
        ("I(1 / (k - 2))", "is inf where k = 2"),
        ("I(log(z) > 0)", "is nan"),
        ("poly(k, 3)", r"4 distinct values.*poly\(k, 3\)\[3\]"),
        ("poly(g, 2)", "needs numbers"),
        ("I(g == 'd')", "no level"),
        ("C(g, levels=['a', 'b'])", "must list each"),
        ("C(x > 0)", "1 level"),
        ("scale(x * 0)", "does not vary"),
        ("bs(x, df=2)", "Cannot build"),
        ("bs(x, knots=[9])", "knots inside"),
        ("cr(x)", "Cannot build"),
        ("0", "no column"),
        ("C(x):C(z)", "design columns"),
        ("bs(x, df=900) + bs(z, df=900)", "design columns"),
    ],
)
def test_refusals(terms, message):
    with pytest.raises(InputError, match=message):
        Design(terms, ROWS).matrix(ROWS)


def test_new_rows_that_cannot_be_coded():
    with pytest.raises(InputError, match="'k' has the level '3'.*'1', '2', '10'"):
        at("C(k)", {"k": [1, 3]})
    with pytest.raises(InputError, match=r"poly\(x, 3\)\[2\]' is inf where x = 1e\+200"):
        at("poly(x, 3)", {"x": 1e200})


def test_too_many_cells_are_refused_before_they_are_built():
    with pytest.raises(InputError, match="cells in the design"):
        Design("bs(x, df=900)", pd.DataFrame({"x": np.arange(300_000.0)}))


WORDS = "x z g k 0 1 2 + + - * : / ** ^ ( ) , . | ~ = ` ' { } [ ] I( C( poly( bs( cr( log( scale( offset( df=3"
ATOMS = st.sampled_from(["x", "g", "k", "z", "2", "0", "1", "3"])
CALLS = st.sampled_from(["I", "C", "poly", "bs", "cr", "cc", "log", "scale", "offset", ""])
NESTED = st.recursive(
    ATOMS,
    lambda inner: (
        st.builds("{}({})".format, CALLS, inner)
        | st.builds("{}({}, {})".format, CALLS, inner, ATOMS)
        | st.builds("{} {} {}".format, inner, st.sampled_from([*"+-*:/>", "**", "=="]), inner)
    ),
    max_leaves=5,
)


@settings(max_examples=500)
@given(NESTED | st.lists(st.sampled_from(WORDS.split()), max_size=8).map(" ".join) | st.text(max_size=6))
def test_a_random_formula_gives_a_finite_matrix_or_an_input_error(terms):
    try:
        design = Design(parse_formula(f"y ~ {terms}", ROWS.columns).terms, ROWS)
        matrix = design.matrix(ROWS)
    except InputError:
        return
    assert matrix.shape == (60, len(design.names))
    assert np.isfinite(matrix).all()
