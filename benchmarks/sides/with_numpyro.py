"""NumPyro in double precision, with a whole chain compiled ahead of the clock."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from jax.scipy.special import gammaln, log_ndtr
from numpyro import distributions as dist
from numpyro.infer import MCMC, NUTS, init_to_mean, init_to_uniform

from multilevel_problem import COEFFICIENT_SD, LKJ
from outcome_problem import SD

numpyro.enable_x64()
numpyro.enable_validation(False)


def coefficients(name, matrix, mean, sd, shape):
    """With matrix @ coefficients ~ N(mean, sd)."""
    prior = dist.Normal(mean, sd).expand(shape).to_event()
    if np.allclose(matrix, np.eye(len(matrix))):
        return numpyro.sample(name, prior)
    values = numpyro.sample(name, prior.mask(False))
    numpyro.factor(f"{name}_prior", prior.log_prob(values @ matrix.T))
    return values


def model(problem, y, q, z, level, trials):
    b = coefficients("b", problem.location.to_scaled, problem.b_mean, problem.b_sd, problem.b_shape)
    factor = problem.factor
    eta = (factor.to_slopes @ b) @ q + (factor.to_levels @ b)[level] if factor else b @ q
    if problem.second:
        s = coefficients("s", problem.second.to_scaled, problem.s_mean, problem.s_sd, problem.s_mean.shape)
        second = jnp.exp(s @ z if len(s) > 1 else s[0])
    if problem.family == "negative-binomial":  # written out, since NumPyro's own goes through a slow betaln
        gammas = gammaln(y + second) - gammaln(second)
        numpyro.factor("y", gammas + y * eta + second * s[0] - (y + second) * jnp.log(jnp.exp(eta) + second))
        return
    likelihoods = {
        "normal": lambda: dist.Normal(eta, second),
        "student-t": lambda: dist.StudentT(numpyro.sample("nu", dist.Gamma(2, 0.1)), eta, second),
        "gamma": lambda: dist.Gamma(second, second * jnp.exp(-eta)),
        "bernoulli": lambda: dist.BernoulliLogits(eta),
        "binomial": lambda: dist.BinomialLogits(eta, trials),
        "poisson": lambda: dist.Poisson(jnp.exp(eta)),
        "categorical": lambda: dist.CategoricalLogits(jnp.vstack([jnp.zeros(len(y)), eta]).T),
    }
    numpyro.sample("y", likelihoods[problem.family](), obs=y)


def multilevel_model(problem, centred, y, q, levels, trials):
    def normal(name, mean, sd, size):
        return numpyro.sample(name, dist.Normal(mean, sd).expand((size,)).to_event())

    b = coefficients("b", problem.location.to_user, 0.0, COEFFICIENT_SD, (len(q),))
    tau = numpyro.sample("tau", dist.HalfNormal(problem.scale_sd).expand((len(levels),)).to_event())
    share = numpyro.sample("share", dist.Beta(LKJ, LKJ)) if problem.slope else None
    eta = b @ q
    for term, level, u in zip(problem.terms, levels, problem.effects(normal, tau, share, centred), strict=True):
        by_row = u.at[level].get(mode="promise_in_bounds")
        eta += by_row if term.x is None else by_row * term.x
    likelihoods = {
        "normal": lambda: dist.Normal(eta, numpyro.sample("sigma", dist.HalfNormal(problem.scale_sd))),
        "bernoulli": lambda: dist.BernoulliLogits(eta),
        "binomial": lambda: dist.BinomialLogits(eta, trials),
        "poisson": lambda: dist.Poisson(jnp.exp(eta)),
    }
    numpyro.sample("y", likelihoods[problem.family](), obs=y)


def compiled_chains(stated, data, plan, **settings):
    """Gives chains(seed, *data), for data of these shapes. That returns a function that fetches the draws."""

    def chain(key, *data):
        kernel = NUTS(lambda: stated(*data), **settings)
        mcmc = MCMC(kernel, num_warmup=plan["tune"], num_samples=plan["draws"], progress_bar=False)
        mcmc.run(key)
        return mcmc.get_samples()

    compiled = jax.jit(chain).lower(np.zeros(2, np.uint32), *data).compile()

    def chains(seed, *data):
        keys = np.random.default_rng(seed).integers(2**32, size=(plan["chains"], 2), dtype=np.uint32)
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            done = list(pool.map(lambda key: jax.device_get(compiled(key, *data)), keys))
        return lambda: {name: np.stack([one[name] for one in done]) for name in done[0]}

    return chains


def nuts(problem, plan):
    factor, second = problem.factor, problem.second
    columns = (factor or problem.location).columns.T
    data = jax.device_put((problem.y, columns, second and second.columns.T, factor and factor.level, problem.trials))
    settings = {"dense_mass": problem.dense_metric, "init_strategy": init_to_mean}
    chains = compiled_chains(partial(model, problem), data, plan, **settings)

    def run(seed):
        draws = chains(seed, *data)
        return lambda: problem.named(draws())

    return run


def multilevel(problem, plan):
    levels = [term.level for term in problem.terms]
    data = jax.device_put((problem.y, problem.location.columns.T, levels, problem.trials))
    start = init_to_uniform(radius=0.1)
    chains = compiled_chains(partial(multilevel_model, problem), (np.float64(0), *data), plan, init_strategy=start)

    def run(seed, centred):
        draws = chains(seed, np.float64(centred), *data)
        return lambda: problem.named(draws(), centred)

    return run


def curved(problem, plan):
    def normal(name, mean, sd):
        return numpyro.sample(name, dist.Normal(mean, sd).to_event())

    def half_t(name, scale):
        sd = numpyro.sample(name, dist.HalfNormal(scale).mask(False))
        numpyro.factor(f"{name}_prior", dist.StudentT(3, 0, scale).log_prob(sd))
        return sd

    def stated(centred, y, *columns):
        given = {id(matrix): own for matrix, own in zip(matrices, columns, strict=True)}
        b = numpyro.sample("b", dist.Normal(0 * problem.start, 1).to_event().mask(False)) + problem.start
        numpyro.factor("prior", dist.StudentT(problem.freedoms).log_prob(problem.matrix @ b + problem.shift).sum())
        eta = problem.predictors(b, normal, half_t, centred, jnp, lambda w, x: w @ given[id(x)])
        noise = dist.Normal(eta[0], jnp.exp(eta[1])) if problem.family == "normal" else dist.BernoulliLogits(eta[0])
        numpyro.sample("y", noise, obs=y)

    matrices = [*(columns for columns, _ in problem.fixed), *(piece.basis for piece in problem.pieces)]
    data, start = jax.device_put((problem.y, *(matrix.T for matrix in matrices))), init_to_uniform(radius=0.1)
    forms = [
        compiled_chains(stated, (np.float64(0), *data), plan, init_strategy=start, dense_mass=d) for d in (False, True)
    ]

    def run(seed, dense, centred):
        draws = forms[dense](seed, np.float64(centred), *data)
        return lambda: problem.named(draws(), centred)

    return run


def outcome(problem, plan):
    def stated(q):
        b = coefficients("b", problem.location.to_scaled, 0.0, SD, (len(q),))
        prior = dist.Normal(0, SD).expand((len(problem.others),)).to_event()
        s = numpyro.sample("s", prior) if problem.others else None
        if problem.stock and problem.kind != "weibull":
            numpyro.sample("y", dist.ZeroInflatedPoisson(jax.nn.sigmoid(s[0]), jnp.exp(b @ q)), obs=problem.y)
        elif problem.stock:
            lives = dist.Weibull(jnp.exp(b @ q), jnp.exp(s[0]))
            numpyro.sample("y", dist.RightCensoredDistribution(lives, problem.censored), obs=problem.y)
        else:
            numpyro.factor("y", problem.log_likelihood(b @ q, s, jnp, gammaln, jax.nn.softplus, log_ndtr))

    data = jax.device_put((problem.location.columns.T,))
    chains = compiled_chains(stated, data, plan, dense_mass=True, init_strategy=init_to_mean)

    def run(seed):
        draws = chains(seed, *data)
        return lambda: problem.named(draws())

    return run
