"""Formulas that would mean something else on the columns that a model keeps, as "y ~ . - id" would."""

import numpy as np
import pandas as pd
import pytest

import bayes_uq as uq


@pytest.fixture(scope="module")
def rows():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 3)), columns=["y", "x", "dose mg"])
    return frame.assign(id=[None, *(f"p{k}" for k in range(39))])


@pytest.mark.parametrize(
    ("formula", "written"),
    [
        ("y ~ . - id", "y ~ x + `dose mg`"),
        ("y ~ . - id - 1", "y ~ 0 + x + `dose mg`"),
        ("y ~ . - id - x - `dose mg`", "y ~ 1"),
        ("y ~ (. - id)**2", "y ~ x + `dose mg` + x:`dose mg`"),
        ("y ~ . - id + s(x, k=5)", "y ~ `dose mg` + s(x, k=5)"),
        ("exp(y) ~ . - id + {x * x} + offset(`dose mg`)", "exp(y) ~ x + {x * x} + offset(`dose mg`)"),
        ("y ~ x * `dose mg` - x", "y ~ x * `dose mg` - x"),
    ],
)
def test_it_is_the_model_without_that_column(rows, formula, written):
    model = uq.Model(formula, rows)
    assert (model.settings["formula"], model.rows) == (written, 40)
    assert model.identity == uq.Model(written, rows.drop(columns="id")).identity


@pytest.mark.parametrize(("formula", "unused"), [("y ~ . - id", []), ("y ~ exp(`dose mg`) + .", "id")])
def test_its_fit_is_saved_and_loaded(rows, tmp_path, formula, unused):
    fit, at = uq.fit(uq.Model(formula, rows.drop(columns=unused)), "laplace"), {"x": [0.5], "dose mg": [1.0]}
    uq.save(fit, tmp_path / "fit.nc")
    assert str(uq.split(uq.load(tmp_path / "fit.nc"), at)) == str(uq.split(fit, at))


def test_a_misspelt_column_is_not_quietly_kept(rows):
    with pytest.raises(uq.InputError, match="no column or input 'idd'"):
        uq.Model("y ~ . - idd", rows)


@pytest.mark.parametrize(
    "option", [{"weights": "n"}, {"se": "n / 10"}, {"offset": "log(n)"}, {"right_censored": "n == 2"}], ids=str
)
def test_a_column_with_another_role_is_no_predictor_unless_named(rows, tmp_path, option):
    rows = rows[["y", "x"]].assign(n=np.resize([1, 1, 2], 40))
    for formula, wanted in (("y ~ .", ("x",)), ("y ~ . + n", ("x", "n"))):
        fit = uq.fit(uq.Model(formula, rows, **option), "laplace")
        again = uq.load(uq.save(fit, tmp_path / "fit.nc"))
        assert fit.model.inputs == again.model.inputs == wanted
        pd.testing.assert_frame_equal(fit.parameters, again.parameters)


def test_a_network_reads_a_dot_in_the_same_way(rows):
    assert uq.Network("y ~ . - id", rows, hidden=(2,)).inputs == ("x", "dose mg")
