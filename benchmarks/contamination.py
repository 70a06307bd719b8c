"""Does a Student-t fit that passes its checks ever miss the posterior's mass? python benchmarks/contamination.py

The truth comes from an importance sampler that shares neither the likelihood's code nor the search for modes.
"""

import sys

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import gammaln, logsumexp

import bayes_uq as uq

KINDS = ("far cluster", "far in y", "second line", "one far row")
STARTS, DRAWS = 300, 20_000


def contaminated(seed):
    rng = np.random.default_rng([seed, 13])
    rows, width, kind = rng.choice([15, 30, 60, 150]), rng.choice([1, 1, 2, 4]), KINDS[seed % len(KINDS)]
    x, noise = rng.normal(size=(rows, width)), rng.choice([0.05, 0.2, 0.6])
    y = 2 * x[:, 0] + x[:, 1:].sum(axis=1) + rng.normal(0, noise, rows)
    bad = 1 if kind == "one far row" else max(2, int(rows * rng.uniform(0.03, 0.3)))
    if kind in ("far cluster", "one far row"):
        x[:bad, 0], y[:bad] = rng.normal(rng.choice([5, 10, 40]), 0.3, bad), rng.normal(0, noise, bad)
    else:
        y[:bad] += rng.uniform(5, 30) if kind == "far in y" else -4 * x[:bad, 0]
    data = pd.DataFrame(x, columns=[f"x{j}" for j in range(width)]).assign(y=y)
    return kind, uq.Model("y ~ .", data, "student-t")


def proposals(matrix, y, rng):
    """A t about each end of reweighted least squares from exact fits to a few rows, and about plain least squares."""
    rows, width = matrix.shape
    picks = np.argsort(rng.random((STARTS, rows)), axis=1)[:, :width]
    beta = np.vstack([np.linalg.solve(matrix[picks], y[picks][..., None])[..., 0], np.linalg.lstsq(matrix, y)[0]])
    nu = np.append(np.resize([1.0, 2.5], STARTS), 20)[:, None]
    sigma = np.median(np.abs(y - beta @ matrix.T), axis=1, keepdims=True) + 1e-3
    for _ in range(60):
        weights = (nu + 1) / (nu + np.square((y - beta @ matrix.T) / sigma))
        gram = (matrix.T * weights[:, None]) @ matrix
        beta = np.linalg.solve(gram, (weights * y @ matrix)[..., None])[..., 0]
        sigma = np.sqrt(np.sum(weights * np.square(y - beta @ matrix.T), axis=1, keepdims=True) / (rows - width))
    found = []
    for k in np.unique(np.hstack([np.round(beta, 1), nu]), axis=0, return_index=True)[1]:
        shape = np.diag(np.append(np.zeros(width), [2.5 / rows, 0.5 if nu[k] > 5 else 6 / rows + 0.05]))
        shape[:width, :width] = 2 * sigma[k] ** 2 * np.linalg.inv(gram[k])
        found.append(stats.multivariate_t(np.concatenate([beta[k], np.log(sigma[k]), np.log(nu[k])]), shape, 4))
    return found


def true_intervals(model, rng):
    """The coefficients' 99% intervals, and the draws' effective number."""
    matrix, y = np.column_stack([np.ones(model.rows), model.data[list(model.inputs)]]), model.y
    parts, axes = proposals(matrix, y, rng), model.user_axes()[1]
    counts = np.full(len(parts), DRAWS // len(parts) + 2)
    for _ in range(2):  # the second round draws where the first found the mass
        draws = np.vstack([part.rvs(count, random_state=rng) for part, count in zip(parts, counts, strict=True)])
        draws = draws[(np.abs(draws[:, -2:]) < 30).all(axis=1)]
        each = np.array([part.logpdf(draws) for part in parts]) + np.log(counts)[:, None]
        sigma, nu = np.exp(draws[:, -2:]).T
        squares = np.square((y - draws[:, :-2] @ matrix.T) / sigma[:, None])
        likelihood = len(y) * (gammaln((nu + 1) / 2) - gammaln(nu / 2) - np.log(nu) / 2 - np.log(sigma))
        likelihood -= (nu + 1) / 2 * np.log1p(squares / nu[:, None]).sum(axis=1)
        logs = likelihood + model.density.log_prior(draws @ axes.T) - (mixed := logsumexp(each, axis=0))
        weights = np.exp(logs - logsumexp(logs))
        counts = (np.exp(each - mixed) @ weights * DRAWS).astype(int) + 50
    return np.quantile(draws[:, :-2], [0.005, 0.995], axis=0, weights=weights, method="inverted_cdf"), 1 / np.sum(
        weights**2
    )


def study(seeds):
    lines = []
    for seed in seeds:
        kind, model = contaminated(seed)
        fit = uq.fit(model)
        (low, high), effective = true_intervals(model, np.random.default_rng(seed))
        medians = fit.parameters.median().to_numpy()[:-2]
        missed = bool(((medians < low) | (medians > high)).any())
        lines.append((kind, fit.passed, len(model.density.modes) > 1, fit.passed and missed, effective))
    return pd.DataFrame(lines, seeds, ["kind", "passed", "several modes", "passed and missed", "effective draws"])


if __name__ == "__main__":
    table = study(range(int(sys.argv[1]) if sys.argv[1:] else 200))
    print(table.drop(columns="effective draws").groupby("kind").sum().to_string())
    print("the importance sampler's effective draws:", table["effective draws"].describe().round().to_dict())
    print(table[table["passed and missed"] | ~table["passed"] & ~table["several modes"]].to_string())
