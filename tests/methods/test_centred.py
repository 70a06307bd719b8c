"""Mean-field on centred columns: against theory, and as the companion of mean-field in a comparison."""

import numpy as np
import pandas as pd
import pytest

import bayes_uq as uq


@pytest.fixture(scope="module")
def rows():
    """Two columns far from 0, whose correlation is 0.8 exactly."""
    rng = np.random.default_rng(0)
    plain = np.linalg.qr(np.column_stack([np.ones(200), rng.normal(size=(200, 2))]))[0][:, 1:] * np.sqrt(200)
    x = plain @ np.linalg.cholesky([[1, 0.8], [0.8, 1]]).T + [10, -4]
    return pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "y": x @ [1, 2] + rng.normal(size=200), "se": 1.0})


def known_noise(formula, rows, priors="flat"):
    return uq.Model(formula, rows, se="se", sigma="0", priors=priors)


@pytest.mark.parametrize("priors", ["flat", {"*": "Flat", "a": "Uniform(-5, 5)"}])
def test_centring_makes_one_slope_exact_where_plain_mean_field_is_far_too_narrow(rows, priors):
    model, exact = known_noise("y ~ a", rows, priors), np.sqrt(np.array([101, 1]) / 200)
    for method, ratio in (("meanfield-centred", 1), ("meanfield", 101**-0.5)):
        np.testing.assert_allclose(uq.fit(model, method, 20_000).parameters.std() / exact, ratio, rtol=4 / 200)


def test_the_correlation_that_centring_leaves_is_missed_and_named(rows):
    model = known_noise("y ~ a + b", rows)
    fit = uq.fit(model, "meanfield-centred", 20_000)
    np.testing.assert_allclose(fit.parameters[["a", "b"]].std(), 200**-0.5, rtol=4 / 200)
    said = " ".join(repr(uq.grade(fit, uq.fit(model))).split())
    assert "too narrow" in said and "between a and b" in said and "between Intercept" not in said


def test_it_is_mean_field_on_columns_centred_by_hand(rows):
    data = rows.assign(c=rows["a"] - rows["a"].mean())
    ours = uq.fit(uq.Model("y ~ a", data, sigma="a", priors="flat"), "meanfield-centred", 20_000)
    theirs = uq.fit(uq.Model("y ~ c", data, sigma="c", priors="flat"), "meanfield", 20_000)
    np.testing.assert_allclose(ours.draws.std(axis=0), theirs.draws.std(axis=0), rtol=4 / np.sqrt(20_000))


def test_a_comparison_adds_it_with_the_same_draws_and_settings(rows):
    asked = {"draws": {"meanfield": 500}, "settings": {"meanfield": {"steps": 300}}}
    fits = uq.compare(known_noise("y ~ a", rows), ["meanfield", "meanfield+psis", "laplace"], **asked).fits
    assert list(fits)[1:] == ["meanfield", "meanfield-centred", "meanfield+psis", "meanfield-centred+psis", "laplace"]
    assert (len(fits["meanfield-centred"]), fits["meanfield-centred"].options) == (500, {"steps": 300})


@pytest.mark.parametrize("formula", ["y ~ scale(a)", "y ~ 0 + a + b", "y ~ 1"])
def test_it_is_not_added_where_centring_changes_nothing(rows, formula):
    result = uq.compare(known_noise(formula, rows), "meanfield")
    assert list(result.fits) == ["nuts", "meanfield"] and not result.skipped
