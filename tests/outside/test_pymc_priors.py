"""Which parts of a PyMC model count as its prior, and what power-scaling then finds."""

import numpy as np
import pymc as pm
import pymc.dims as pmd
import pytensor.tensor as pt
import pytest

import bayes_uq as uq
from bayes_uq.modelling.pymc.graphs import Graphs

GROUP, X = np.repeat(np.arange(4), 5), np.linspace(-1, 1, 20)
Y = np.array([-1.0, 0.2, 0.5, 1.4])[GROUP] + np.sin(7 * np.arange(20))


def roles(model):
    found = Graphs(model, by_hand=True).roles
    return {term.name for term in found.assumed}, {term.name for term in found.data}


def z(shape=4):
    return pm.Normal("z", shape=shape)


def sd(shape=None):
    return pm.HalfNormal("sd", shape=shape)


def cholesky():
    return pm.math.expand_packed_triangular(2, pm.Normal("sd", shape=3))


def covariance():
    return pm.gp.cov.ExpQuad(1, sd())(X[:, None]) + np.eye(20)


LEARNT = {
    "centred": lambda: pm.Normal("z", 0, sd(), shape=4)[GROUP],
    "scaled, then indexed": lambda: pm.Deterministic("effect", sd() * z())[GROUP],
    "indexed, then scaled": lambda: sd() * X * z()[GROUP],
    "by a log sd": lambda: pt.exp(pm.Normal("sd")) * z()[GROUP],
    "by a precision": lambda: z()[GROUP] / pt.sqrt(sd()),
    "through a design": lambda: sd() * (np.eye(4)[GROUP] @ z()),
    "a vector of sds": lambda: (z((4, 2)) * sd(2))[GROUP].sum(axis=1),
    "an sd for each effect": lambda: (z() * sd(4))[GROUP],
    "correlated": lambda: (cholesky() @ z((2, 4))).T[GROUP].sum(axis=1),
    "summing to zero": lambda: sd() * pm.ZeroSumNormal("z", shape=4)[GROUP],
    "positive": lambda: (sd() * pm.Exponential("z", 1, shape=4))[GROUP],
    "a random walk": lambda: z(20).cumsum() * sd(),
    "a Gaussian process": lambda: pt.linalg.cholesky(covariance()) @ z(20),
    "above another level": lambda: pm.Normal("lower", (sd() * z())[GROUP], 1),
}
ASSUMED = {
    "added": lambda: z()[GROUP] + sd(),
    "amplitudes of a curve": lambda: z()[GROUP] * pt.exp(-sd() * X),
    "a network's last layer": lambda: pt.tanh(sd() * np.outer(X, np.arange(4))) @ z(),
    "an informed vector": lambda: pm.Normal("z", 5, 0.1, shape=4)[GROUP] * sd(),
    "one coefficient": lambda: z()[0] * sd() * X,
}


@pytest.mark.parametrize("form", [*LEARNT, *ASSUMED])
def test_group_effects_are_learnt_however_they_are_written(form):
    with pm.Model() as model:
        pm.Normal("y", (LEARNT | ASSUMED)[form](), 1, observed=Y)
    assert roles(model) == ({"sd"} if form in LEARNT else {"sd", "z"}, set())


def test_group_effects_are_learnt_under_named_dimensions():
    with pm.Model(coords={"group": range(4), "row": range(20)}) as model:
        effect = pmd.Normal("z", dims="group").isel(group=pmd.Data("g", GROUP, dims="row")) * pmd.HalfNormal("sd")
        pmd.Normal("y", effect, 1, observed=pmd.as_xtensor(Y, dims=("row",)))
    assert roles(model) == ({"sd"}, set())


POTENTIALS = {  # of the vector b and the scale s; and where each belongs
    "soft": (lambda b, s: -((b[0] - 3) ** 2), "assumed"),
    "hard": (lambda b, s: pt.switch(b[0] < b[1], 0, -np.inf), "assumed"),
    "means": (lambda b, s: pm.logp(pm.Normal.dist(np.arange(4.0), 1), b), "assumed"),
    "smooth": (lambda b, s: -((np.diff(np.eye(4), axis=0) @ b) ** 2), "assumed"),
    "neighbours": (lambda b, s: -((b[[0, 0, 1, 1, 2]] - b[[1, 2, 2, 3, 3]]) ** 2), "assumed"),
    "unlikely": (lambda b, s: -(s**2), "assumed"),
    "grid_prior": (lambda b, s: -((b[0] * X) ** 2), "assumed"),
    "spread": (lambda b, s: pm.logp(pm.Normal.dist(0, s), b), "learnt"),
    "more": (lambda b, s: pm.logp(pm.Normal.dist(b[GROUP], s), Y), "data"),
    "counts": (lambda b, s: pm.logp(pm.Poisson.dist(s), pm.Data("n", np.array([3, 1, 4]))), "data"),
    "censored": (lambda b, s: pm.logcdf(pm.Normal.dist(np.eye(4)[GROUP] @ b, s), -2), "data"),
    "log_lik": (lambda b, s: 7 * pm.logcdf(pm.Normal.dist(b[0], s), -2), "data"),
}


@pytest.mark.parametrize("name", POTENTIALS)
def test_a_potential_is_a_prior_unless_it_holds_data(name):
    term, role = POTENTIALS[name]
    with pm.Model() as model:
        b, s = pm.Normal("b", shape=4), pm.HalfNormal("s")
        pm.Potential(name, term(b, s))
        pm.Normal("y", b[GROUP], s, observed=Y)
    assumed, data = roles(model)
    assert (name in assumed, name in data) == (role == "assumed", role == "data")


def test_centred_and_non_centred_forms_scale_the_same_prior():
    theta = np.random.default_rng(0).normal(size=(5, 5))
    for form in ("centred", "scaled, then indexed"):
        with pm.Model() as model:
            pm.Normal("y", LEARNT[form](), 1, observed=Y)
        top = Graphs(model, by_hand=True).log_prior(theta)[1]
        np.testing.assert_allclose(top, np.log(2 / np.pi) / 2 - np.exp(2 * theta[:, 0]) / 2)


def test_potentials_are_scaled_as_what_they_are():
    """Raising a normal factor to a power moves the mean by Cov(a, its log), which is its slope times the variance."""
    with pm.Model() as stated:
        a = pm.Normal("a", 0, 5)
        pm.Potential("soft", -0.5 * ((a - 3) / 0.1) ** 2)
        pm.Potential("wall", pt.switch(a > -1, 0, -np.inf))
        pm.Potential("rows", pm.logp(pm.Normal.dist(a, 1), X))
        pm.Normal("y", a, 1, observed=X)
    fit = uq.fit(stated)
    precision = 1 / 25 + 100 + 40
    mean, draws = 300 / precision, fit.draws[:, 0]
    top = fit.model.density.log_top_prior(fit.draws)
    terms = ((draws - draws.mean()) * (top - top.mean()))[:, None]
    exact = (100 * (3 - mean) - mean / 25) / precision
    assert abs(terms.mean() - exact) < 4 * fit.error(terms)[0] < 0.3 * exact
    likelihood = fit.model.log_density(fit.draws) - fit.model.density.log_prior(fit.draws)
    assert np.ptp(likelihood + 20 * draws**2) < 1e-8
    assert uq.prior_sensitivity(fit).loc["a", "diagnosis"] == "prior and data both pull"
    assert "The likelihood is taken to include the Potential 'rows'" in repr(fit.model)
    with pytest.raises(uq.InputError, match="data in the Potential 'rows' cannot be weighted"):
        uq.fit(fit.model, "bootstrap")


def test_without_an_observed_variable_the_potential_is_the_likelihood():
    with pm.Model() as model:
        pm.Potential("summary", -20 * (pm.Normal("a") - 0.3) ** 2)
    assert roles(model) == ({"a"}, {"summary"})
