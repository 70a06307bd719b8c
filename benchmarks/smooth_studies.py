"""Studies of smooths: python benchmarks/smooth_studies.py coverage|calibration|straight [ROUNDS]

coverage      of the mean in the sine's gap and beyond its data, for functions drawn from a Matérn process
calibration   of NUTS, on a Gaussian process and on a smooth
straight      the degrees of freedom that a smooth takes on a straight line
"""

import sys

import numpy as np
import pandas as pd

import bayes_uq as uq
from bayes_uq.studies import EXAMPLES

X = pd.read_csv(EXAMPLES / "sine.csv")["x"].to_numpy()
PLACES = {"gap": [-0.5, 0, 0.5], "beyond": [X.min() - 1, X.max() + 1]}
LENGTH, NOISE = 1.5, 0.3
FORMULAS = ("y ~ gp(x)", "y ~ s(x)", "y ~ poly(x, 5)")


def coverage(rounds, formulas=FORMULAS):
    """The share of 95% intervals that hold the true mean, by formula and place; and of fits that passed."""
    at = np.concatenate(list(PLACES.values()))
    r = np.sqrt(5) * np.abs(np.subtract.outer(*[np.append(X, at)] * 2)) / LENGTH
    root = np.linalg.cholesky((1 + r + r**2 / 3) * np.exp(-r) + 1e-10 * np.eye(len(r)))
    rng, rows = np.random.default_rng(0), []
    for seed in range(rounds):
        truth, wanted = np.split(root @ rng.standard_normal(len(r)), [len(X)])
        data = {"x": X, "y": truth + rng.normal(0, NOISE, len(X))}
        for formula in formulas:
            fit = uq.fit(uq.Model(formula, data), seed=seed)
            low, high = np.quantile(uq.mean_draws(fit, {"x": at}), [0.025, 0.975], axis=0)
            gap, beyond = np.split((low < wanted) & (wanted < high), [len(PLACES["gap"])])
            rows.append({"formula": formula, "gap": gap.mean(), "beyond": beyond.mean(), "passed": fit.passed})
    return pd.DataFrame(rows).groupby("formula", sort=False).mean()


def calibration(term, rounds, draws=None):
    x = X[::5]
    priors = {"*": "Normal(0, 1)", "sigma": "LogNormal(-1, 0.5)", f"sd({term})": "HalfNormal(1)"}
    model = uq.Model(f"y ~ {term}", {"x": x, "y": np.sin(x) + NOISE * np.cos(40 * x)}, priors=priors)
    return uq.simulate(model, methods=["nuts"], replicates=rounds, draws=draws, cores=1)


def straight(rounds, rows=200):
    rng, found = np.random.default_rng(0), []
    for _ in range(rounds):
        x = rng.uniform(0, 10, rows)
        model = uq.Model("y ~ s(x)", {"x": x, "y": x + rng.standard_normal(rows)})
        found.append({name: uq.smooths(uq.fit(model, name))["edf"].iloc[0] for name in ("empirical-bayes", "nuts")})
    return pd.DataFrame(found).quantile([0.25, 0.5, 0.75])


if __name__ == "__main__":
    study, *count = sys.argv[1:] or ["coverage"]
    if study == "calibration":
        for term in ("gp(x)", "s(x)"):
            result = calibration(term, int(*count or [500]))
            print(result, result.failures.to_string(), sep="\n", flush=True)
    else:
        print({"coverage": coverage, "straight": straight}[study](int(*count or [200])))
