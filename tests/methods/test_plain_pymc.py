"""Each family's posterior against the same model written by hand in PyMC, and sampled by PyMC."""

import numpy as np
import pymc as pm
import pytest

import bayes_uq as uq
from bayes_uq.numerics.chains import ess

SCALE, ROWS = "HalfNormal(5)", 80


def positive(name):
    return pm.HalfNormal(name, 5)


def line(table, prefix="", suffix=""):
    return pm.Normal(f"{prefix}Intercept{suffix}", 0, 2) + pm.Normal(f"{prefix}x{suffix}", 0, 2) * table["x"].to_numpy()


CASES = {
    "normal": ("real", {"sigma": "x"}, lambda t: (pm.Normal, {"mu": line(t), "sigma": pm.math.exp(line(t, "sigma_"))})),
    "student-t": (
        "heavy",
        {"priors": {"sigma": SCALE, "nu": "Gamma(2, 0.1)"}},
        lambda t: (pm.StudentT, {"mu": line(t), "sigma": positive("sigma"), "nu": pm.Gamma("nu", 2, 0.1)}),
    ),
    "lognormal": (
        "size",
        {"priors": {"sigma": SCALE}},
        lambda t: (pm.LogNormal, {"mu": line(t), "sigma": positive("sigma")}),
    ),
    "gamma": (
        "wait",
        {"priors": {"alpha": SCALE}},
        lambda t: (pm.Gamma, {"alpha": (alpha := positive("alpha")), "beta": alpha / pm.math.exp(line(t))}),
    ),
    "bernoulli": ("yes", {}, lambda t: (pm.Bernoulli, {"p": pm.math.sigmoid(line(t))})),
    "binomial": ("hits", {"trials": "n"}, lambda t: (pm.Binomial, {"n": t["n"], "p": pm.math.sigmoid(line(t))})),
    "poisson": (
        "count",
        {"offset": "log(exposure)"},
        lambda t: (pm.Poisson, {"mu": t["exposure"].to_numpy() * pm.math.exp(line(t))}),
    ),
    "negative-binomial": (
        "burst",
        {"priors": {"alpha": SCALE}},
        lambda t: (pm.NegativeBinomial, {"mu": pm.math.exp(line(t)), "alpha": positive("alpha")}),
    ),
    "categorical": (
        "kind",
        {},
        lambda t: (
            pm.Categorical,
            {"logit_p": pm.math.stack([np.zeros(len(t)), line(t, "", "[q]"), line(t, "", "[r]")]).T},
        ),
    ),
}


def our_model(table, family):
    response, options, _ = CASES[family]
    priors = {"*": "Normal(0, 2)"} | options.get("priors", {})
    return uq.Model(f"{response} ~ x", table.iloc[:ROWS], family, **options | {"priors": priors})


@pytest.fixture(scope="module")
def posterior(table):
    """The cases share no parameter, so one model holds them all, and is compiled once."""
    with pm.Model():
        for family, (_, _, likelihood) in CASES.items():
            with pm.Model(name=family):
                distribution, arguments = likelihood(table.iloc[:ROWS])
                distribution("y", **arguments, observed=our_model(table, family).y)
        return pm.sample(1500, tune=500, chains=4, cores=1, random_seed=0, progressbar=False).posterior


@pytest.mark.parametrize("family", CASES)
def test_the_posterior_is_that_of_plain_pymc(table, posterior, family):
    ours = uq.summary(uq.fit(our_model(table, family)))
    theirs = np.array([posterior[f"{family}::{name}"] for name in ours.index])
    mean, sd = theirs.mean(axis=(1, 2)), theirs.std(axis=(1, 2))
    squares = np.square(theirs - mean[:, None, None])
    mean_error = np.hypot(ours["mean_mcse"], sd / np.sqrt(ess(theirs)))
    sd_error = np.hypot(ours["sd_mcse"], squares.std(axis=(1, 2)) / np.sqrt(ess(squares)) / (2 * sd))
    assert (np.maximum(mean_error, sd_error) < 0.05 * sd).all()
    assert (np.abs(ours["mean"] - mean) < 4 * mean_error).all()
    assert (np.abs(ours["sd"] - sd) < 4 * sd_error).all()
