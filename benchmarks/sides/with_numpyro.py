"""NumPyro in double precision, with a whole chain compiled ahead of the clock."""

import os
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from jax.scipy.special import gammaln
from numpyro import distributions as dist
from numpyro.infer import MCMC, NUTS, init_to_mean

numpyro.enable_x64()
numpyro.enable_validation(False)


def model(problem, y, q, z, level, trials):
    b = numpyro.sample("b", dist.Normal(problem.b_mean, problem.b_sd).expand(problem.b_shape).to_event())
    factor = problem.factor
    eta = (factor.to_slopes @ b) @ q + (factor.to_levels @ b)[level] if factor else b @ q
    if problem.second:
        s = numpyro.sample("s", dist.Normal(problem.s_mean, problem.s_sd).to_event())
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


def nuts(problem, plan):
    def chain(key, *data):
        kernel = NUTS(lambda: model(problem, *data), dense_mass=problem.dense_metric, init_strategy=init_to_mean)
        mcmc = MCMC(kernel, num_warmup=plan["tune"], num_samples=plan["draws"], progress_bar=False)
        mcmc.run(key)
        return mcmc.get_samples()

    factor, second = problem.factor, problem.second
    columns = (factor or problem.location).columns.T
    data = jax.device_put((problem.y, columns, second and second.columns.T, factor and factor.level, problem.trials))
    compiled = jax.jit(chain).lower(np.zeros(2, np.uint32), *data).compile()

    def run(seed):
        keys = np.random.default_rng(seed).integers(2**32, size=(plan["chains"], 2), dtype=np.uint32)
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            chains = list(pool.map(lambda key: jax.device_get(compiled(key, *data)), keys))
        return lambda: problem.named({name: np.stack([one[name] for one in chains]) for name in chains[0]})

    return run
