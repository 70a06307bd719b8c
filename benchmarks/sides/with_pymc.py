"""Plain PyMC models, sampled by nutpie or approximated by pymc-extras."""

import os

import numpy as np
import nutpie
import pymc as pm
import pytensor.tensor as pt

from multilevel_problem import COEFFICIENT_SD, LKJ
from outcome_problem import SD

CORES = len(os.sched_getaffinity(0))


def coefficients(name, matrix, mean, sd, shape):
    """With matrix @ coefficients ~ N(mean, sd)."""
    if np.allclose(matrix, np.eye(len(matrix))):
        return pm.Normal(name, mean, sd, shape=shape)
    values = pm.Flat(name, shape=shape)
    pm.Potential(f"{name}_prior", pm.logp(pm.Normal.dist(mean, sd), pt.dot(values, matrix.T.copy())).sum())
    return values


def observe(problem, eta, second):
    y = problem.y
    match problem.family:
        case "normal":
            pm.Normal("y", eta, second, observed=y)
        case "student-t":
            pm.StudentT("y", nu=pm.Gamma("nu", 2, 0.1), mu=eta, sigma=second, observed=y)
        case "gamma":
            pm.Gamma("y", alpha=second, beta=second * pt.exp(-eta), observed=y)
        case "bernoulli":
            pm.Bernoulli("y", logit_p=eta, observed=y)
        case "binomial":
            pm.Binomial("y", n=problem.trials, logit_p=eta, observed=y)
        case "poisson":
            pm.Poisson("y", pt.exp(eta), observed=y)
        case "negative-binomial":
            pm.NegativeBinomial("y", mu=pt.exp(eta), alpha=second, observed=y)
        case "categorical":
            pm.Categorical("y", logit_p=pt.concatenate([pt.zeros((1, len(y))), eta]).T, observed=y)


def state(problem) -> pm.Model:
    factor, second = problem.factor, None
    with pm.Model() as model:
        b = coefficients("b", problem.location.to_scaled, problem.b_mean, problem.b_sd, problem.b_shape)
        if factor:
            eta = pt.dot(factor.columns, pt.dot(factor.to_slopes, b)) + pt.dot(factor.to_levels, b)[factor.level]
        else:
            # Stored column by column, a tall design makes both the product and its gradient fast in BLAS.
            eta = pt.dot(b, problem.location.columns.T.copy())
        if problem.second:
            s = coefficients("s", problem.second.to_scaled, problem.s_mean, problem.s_sd, len(problem.s_mean))
            second = pt.exp(pt.dot(s, problem.second.columns.T.copy()) if len(problem.s_mean) > 1 else s[0])
        observe(problem, eta, second)
    return model


def state_multilevel(problem) -> pm.Model:
    def normal(name, mean, sd, size):
        return pm.Normal(name, mean, sd, shape=size)

    location = problem.location
    with pm.Model() as model:
        b = coefficients("b", location.to_user, 0, COEFFICIENT_SD, len(location.names))
        tau = pm.HalfNormal("tau", problem.scale_sd, shape=len(problem.terms))
        share = pm.Beta("share", LKJ, LKJ) if problem.slope else None
        eta = pt.dot(b, location.columns.T.copy())
        for term, u in zip(problem.terms, problem.effects(normal, tau, share, pm.Data("centred", 1.0)), strict=True):
            eta += u[term.level] if term.x is None else u[term.level] * term.x
        observe(problem, eta, pm.HalfNormal("sigma", problem.scale_sd) if problem.family == "normal" else None)
    return model


def sample(compiled, seed, **settings):
    return nutpie.sample(compiled, seed=seed + 1, cores=CORES, save_warmup=False, progress_bar=False, **settings)


def approximate(model, seed, draws):
    from pymc_extras import fit_laplace

    return fit_laplace("trust-exact", model=model, use_hess=True, draws=draws, random_seed=seed + 1, progressbar=False)


def nuts(problem, plan):
    compiled = nutpie.compile_pymc_model(state(problem))
    sample(compiled, 0, chains=1, tune=2, draws=2, maxdepth=1)

    def run(seed, adaptation):
        trace = sample(compiled, seed, adaptation=adaptation, **plan)
        return lambda: problem.named(trace.posterior)

    return run


def in_both_forms(model, problem, plan):
    compiled = nutpie.compile_pymc_model(model)
    forms = [compiled.with_data(centred=np.array(float(centred))) for centred in (0, 1)]
    sample(compiled, 0, chains=1, tune=2, draws=2, maxdepth=1)

    def run(seed, adaptation, centred):
        trace = sample(forms[centred], seed, adaptation=adaptation, **plan)
        return lambda: problem.named(trace.posterior, centred)

    return run


def multilevel(problem, plan):
    return in_both_forms(state_multilevel(problem), problem, plan)


def nuts_from_statement(problems, plan):
    def run(seed):
        problem = problems[seed + 1]
        trace = sample(nutpie.compile_pymc_model(state(problem)), seed, **plan)
        return lambda: problem.named(trace.posterior)

    run(-1)
    return run


def laplace_from_statement(problem, draws):
    def run(seed):
        trace = approximate(state(problem), seed, draws)
        return lambda: problem.named(trace.posterior)

    run(-1)
    return run


def curved(problem, plan):
    def normal(name, mean, sd):
        return pm.Normal(name, mean, sd, shape=mean.shape)

    def half_t(name, scale):
        return pm.HalfStudentT(name, 3, scale)

    with pm.Model() as model:
        b = pm.Flat("b", shape=len(problem.start)) + problem.start
        standard = pt.dot(problem.matrix, b) + problem.shift
        pm.Potential("prior", pm.logp(pm.StudentT.dist(problem.freedoms, mu=0, sigma=1), standard).sum())
        eta = problem.predictors(b, normal, half_t, pm.Data("centred", 1.0), pt, lambda w, x: pt.dot(w, x.T.copy()))
        observe(problem, eta[0], pt.exp(eta[-1]))
    return in_both_forms(model, problem, plan)


def outcome(problem, plan):
    location = problem.location
    with pm.Model() as model:
        b = coefficients("b", location.to_scaled, 0, SD, len(location.names))
        s = pm.Normal("s", 0, SD, shape=len(problem.others)) if problem.others else None
        functions = pt, pt.gammaln, pt.softplus, lambda z: pm.logcdf(pm.Normal.dist(), z)
        eta = pt.dot(b, location.columns.T.copy())
        if problem.stock and problem.kind != "weibull":
            pm.ZeroInflatedPoisson("y", pt.sigmoid(-s[0]), pt.exp(eta), observed=problem.y)
        elif problem.stock:
            limits = np.where(problem.censored, problem.y, np.inf)
            pm.Censored("y", pm.Weibull.dist(pt.exp(s[0]), pt.exp(eta)), lower=None, upper=limits, observed=problem.y)
        else:
            pm.Potential("y", problem.log_likelihood(eta, s, *functions))
    compiled = nutpie.compile_pymc_model(model)
    sample(compiled, 0, chains=1, tune=2, draws=2, maxdepth=1)

    def run(seed, adaptation):
        trace = sample(compiled, seed, adaptation=adaptation, **plan)
        return lambda: problem.named(trace.posterior)

    return run
