"""Simulation-based calibration. Each run answers with its ranks as (round, parameter) shares of the draws.

Our clock holds the whole study: checks, retries, predictions, the verdict and the files. The peers only rank
their parameters, and the loop's one compilation is off the clock.
"""

import os

import numpy as np

CORES = len(os.sched_getaffinity(0))
RANKED = 200  # draws


def ours(statement, rounds, draws):
    import bayes_uq as uq
    from sides.ours import state

    model = state(statement)

    def run(seed, replicates=rounds):
        result = uq.simulate(model, "calibration", methods="nuts", replicates=replicates, draws=draws, seed=seed)
        return lambda: result.replicates["pit"].to_numpy().reshape(replicates, -1)

    run(0, 2)
    return run


def _prior(name, design, mean, sd):
    """One that can be drawn from. Only the intercept has a mean, and that is the same in both bases."""
    import pymc as pm

    root = np.linalg.inv(design.to_scaled) * sd
    if np.allclose(design.to_scaled, np.eye(len(mean))):
        return pm.Normal(name, mean, sd)
    return pm.MvNormal(name, mean, chol=np.linalg.cholesky(root @ root.T))


def _model(problem):
    """The normal or logistic model, with y as data that can be replaced."""
    import pymc as pm
    import pytensor.tensor as pt

    with pm.Model() as model:
        y = pm.Data("observed", problem.y.astype(float if problem.second else int))
        eta = pt.dot(_prior("b", problem.location, problem.b_mean, problem.b_sd), problem.location.columns.T.copy())
        if problem.second:
            log_sigma = pt.dot(
                _prior("s", problem.second, problem.s_mean, problem.s_sd), problem.second.columns.T.copy()
            )
            pm.Normal("y", eta, pt.exp(log_sigma), observed=y)
        else:
            pm.Bernoulli("y", logit_p=eta, observed=y)
    return model


def with_simuk(problem, rounds, plan):
    import simuk

    def run(seed, count=rounds):
        settings = {**plan, "cores": CORES, "nuts_sampler": "nutpie"}
        study = simuk.SBC(_model(problem), num_simulations=count, sample_kwargs=settings, seed=seed, progress_bar=False)
        study.run_simulations()  # it logs an error and stops, so the rounds are counted from its answer
        ranks = study.simulations["prior_sbc"].data_vars.values()
        return np.hstack([values.to_numpy()[0] for values in ranks]) / (plan["chains"] * plan["draws"])

    run(0, 1)  # fills PyTensor's and Numba's caches
    return run


def with_data_loop(problem, rounds, plan):
    import nutpie
    from scipy.special import expit

    from sides.with_pymc import sample

    compiled = nutpie.compile_pymc_model(_model(problem))

    def one_round(rng):
        truth = {"b": np.linalg.solve(problem.location.to_scaled, rng.normal(problem.b_mean, problem.b_sd))}
        eta = problem.location.columns @ truth["b"]
        if problem.second:
            truth["s"] = np.linalg.solve(problem.second.to_scaled, rng.normal(problem.s_mean, problem.s_sd))
            y = rng.normal(eta, np.exp(problem.second.columns @ truth["s"]))
        else:
            y = rng.binomial(1, expit(eta))
        posterior = sample(compiled.with_data(observed=y), int(rng.integers(2**31)), **plan).posterior
        draws = np.hstack([np.vstack(posterior[name].to_numpy()) for name in truth])
        return (draws[:: len(draws) // RANKED] < np.hstack(list(truth.values()))).mean(axis=0)

    def run(seed):
        return np.array([one_round(rng) for rng in np.random.default_rng(seed).spawn(rounds)])

    sample(compiled, 0, chains=1, tune=2, draws=2, maxdepth=1)
    return run
