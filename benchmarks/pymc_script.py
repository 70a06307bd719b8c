"""What a PyMC user would write in place of `bayes-uq compare` on the sine example.

Usage: pymc_script.py DATA OUT [--no-report]
"""

import json
import sys
from pathlib import Path

import numpy as np
import nutpie
import pandas as pd
import pymc as pm

from problem import Design, Problem
from sides.loops import resamples, scipy_refit
from sides.with_pymc import approximate, sample, state

AT = np.array([-2.0, 2, 0, 4])

data, out = pd.read_csv(sys.argv[1]), Path(sys.argv[2])
x, y = data.x.to_numpy(), data.y.to_numpy()
powers = [Design.of(range(size), np.vander(x, size, increasing=True)) for size in (6, 3)]
location, scale = (Design.of(design.names, design.columns) for design in powers)  # the priors are on poly()'s columns
b_prior = np.r_[y.mean(), np.zeros(5)], 2.5 * y.std()
s_prior = np.r_[np.log(y.std()), 0, 0], np.array([5.0, 1, 1])
problem = Problem("normal", y, location, *b_prior, scale, *s_prior, trials=None, classes=[], factor=None)
model = state(problem)

trace = sample(nutpie.compile_pymc_model(model), 0, chains=4, tune=400, draws=1000, adaptation="low_rank")
draws = {
    name: np.concatenate([fit.posterior["b"], fit.posterior["s"]], axis=-1).reshape(-1, 9)
    for name, fit in {"nuts": trace, "laplace": approximate(model, 0, 4000)}.items()
}
refit, start = scipy_refit(problem), draws["laplace"].mean(axis=0)
draws["bootstrap"] = np.array([refit(rows, start) for rows in resamples(len(y), 1000, 0)])


def split(theta, at):
    mu = theta[:, :6] @ (np.vander(at, 6, increasing=True) @ powers[0].to_user).T
    variance = np.exp(2 * theta[:, 6:] @ (np.vander(at, 3, increasing=True) @ powers[1].to_user).T)
    return pd.DataFrame({"mean": mu.mean(0), "aleatoric_sd": variance.mean(0) ** 0.5, "epistemic_sd": mu.std(0)})


def plots():
    import arviz as az
    import matplotlib.pyplot as plt

    plt.switch_backend("agg")
    grid = np.linspace(-4, 4, 200)
    bands, axes = plt.subplots(1, 3, figsize=(12, 4), sharey=True)
    for axis, (name, theta) in zip(axes, draws.items(), strict=True):
        table = split(theta, grid)
        axis.plot(x, y, ".", grid, table["mean"])
        for sd in (table.aleatoric_sd, table.epistemic_sd):
            axis.fill_between(grid, table["mean"] - 2 * sd, table["mean"] + 2 * sd, alpha=0.3)
        axis.set_title(name)
    bands.savefig(out / "bands.png")
    overlaid = {name: az.from_dict({"posterior": {"theta": theta[None]}}) for name, theta in draws.items()}
    az.plot_dist(overlaid).savefig(out / "posteriors.png")

    pm.compute_log_likelihood(trace, model=model, progressbar=False)
    pm.sample_posterior_predictive(trace, model, extend_inferencedata=True, random_seed=0, progressbar=False)
    (out / "summary.txt").write_text(f"{az.summary(trace)}\n{az.loo(trace)}")
    for plot in (az.plot_rank, az.plot_energy, az.plot_ppc_dist, az.plot_loo_pit):
        plot(trace).savefig(out / f"{plot.__name__}.png")


out.mkdir(exist_ok=True)
methods = {name: {"split": split(theta, AT).to_dict("records")} for name, theta in draws.items()}
(out / "results.json").write_text(json.dumps({"methods": methods}))
if "--no-report" not in sys.argv:
    plots()
