"""A reason is given where it accounts for most of the error, and not where it is merely true."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import bayes_uq as uq


def reasons(fit, reference, **options):
    return " ".join(uq.grade(fit, reference, **options).reasons)


def spoilt(fit, shift=0.0, scale=1.0):
    """The same method's fit, with an error that none of its reasons is about."""
    mean = fit.draws.mean(axis=0)
    return replace(fit, theta=mean + shift * fit.draws.std(axis=0) + scale * (fit.theta - mean), stats={})


@pytest.fixture(scope="module")
def counts():
    """The log of a rate that rests on two events, whose posterior has the skewness -0.78."""
    return uq.fit(uq.Model("y ~ 1", {"y": [0, 1, 0, 1, 0, 0]}, "poisson", priors="flat"), draws=16_000)


def test_skew_explains_only_an_error_of_its_own_size_and_sign(counts):
    laplace = uq.fit(counts.model, "laplace")
    assert "The posterior of Intercept is skewed" in reasons(laplace, counts)
    for shift in (28, -2):
        assert reasons(spoilt(laplace, shift), counts) == ""
    assert "skewed" not in reasons(spoilt(laplace, -0.38, 0.3), counts)


def test_a_mode_far_from_the_mean_is_named_in_place_of_a_slight_skew():
    rng, g = np.random.default_rng(0), np.repeat(np.arange(40), 2)
    data = pd.DataFrame({"g": g, "y": rng.normal(size=80) + g % 7})
    reference = uq.fit(uq.Model("y ~ C(g)", data, priors="flat"))
    grade = uq.grade(uq.fit(reference.model, "laplace"), reference)
    said = " ".join(grade.reasons)
    assert (grade.parameters, grade.predictions) == ("shifted", "too narrow") and "skew" not in said
    assert "the posterior mean of log sigma lies 3." in said and "below its posterior mean; the sd of" in said


def test_weak_correlations_do_not_explain_a_large_error(table):
    model = uq.Model("real ~ I(x + 0.3)", table)
    reference, fit = uq.fit(model), uq.fit(model, "meanfield")
    assert "correlations" not in reasons(spoilt(fit, scale=0.4), reference)
    strong = uq.Model("real ~ I(x + 3)", table)
    reference, fit = uq.fit(strong), uq.fit(strong, "meanfield")
    assert "ignores the posterior's correlations" in reasons(fit, reference)
    assert uq.grade(spoilt(fit, shift=1000), reference).reasons == ()


def test_the_sandwich_is_that_of_the_quantity_which_is_off():
    rng = np.random.default_rng(0)
    x = rng.normal(size=600)
    model = uq.Model("y ~ x", {"x": x, "y": x + rng.normal(size=600) * (0.1 + np.abs(x))})
    reference, fit = uq.fit(model), uq.fit(model, "bootstrap")
    assert "sandwich covariance, under which the sd of" in reasons(fit, reference)
    grade = uq.grade(spoilt(fit, scale=0.2), reference)
    assert grade.parameters == "too narrow" and grade.reasons == ()


def test_the_prior_explains_a_narrow_bootstrap_where_it_gives_the_precision(table):
    model = uq.Model("real ~ x", table, priors={"x": "Normal(0.6, 0.02)"})
    assert "of the precision of x, and no resample varies it" in reasons(uq.fit(model, "bootstrap"), uq.fit(model))
    said = reasons(uq.fit(model, "two-stage-bootstrap"), uq.fit(model))
    assert "It uses no prior, and the prior " in said


def test_few_groups_do_not_explain_what_chance_cannot(shared):
    model = uq.Model("Reaction ~ Days + (1 | Subject)", uq.read_table(shared / "multilevel" / "sleepstudy.csv"))
    grade = uq.grade(uq.fit(model, "bootstrap", 100), uq.fit(model, draws=2000), at={"Days": [4.5]})
    assert grade.worst["parameters"].startswith("the sd of sigma is 2.") and "So few" not in " ".join(grade.reasons)


def test_a_scale_that_is_far_off_is_explained_by_its_mode():
    """Thirty sds of sigma are a few of its logarithm, on which the mode is found."""
    model = uq.Model("y ~ 1", {"y": np.random.default_rng(0).normal(size=30)})
    reference, laplace = uq.fit(model), uq.fit(model, "laplace")
    moved = model.centre() - reference.draws.mean(axis=0) - [0, 1.5]
    grade = uq.grade(laplace, replace(reference, theta=reference.theta + moved))
    assert (
        float(grade.worst["parameters"].split()[2]) > 20 and "the posterior mean of log sigma lies" in grade.reasons[0]
    )
