"""How far the default priors move a posterior mean where the data are ample: python benchmarks/default_priors.py

Each data set has at least 20 events (or rows) for each coefficient, and 10 in each level.
"""

import sys

import numpy as np
import pandas as pd
from scipy.special import expit

import bayes_uq as uq

FAMILIES = (
    "normal",
    "student-t",
    "lognormal",
    "gamma",
    "poisson",
    "negative-binomial",
    "bernoulli",
    "binomial",
    "categorical",
)
DESIGNS = ("skewed", "unbalanced", "correlated", "interaction", "many")


def predictors(design, rows, rng):
    """The columns, the formula's right side, and the true linear predictor."""
    a, b = rng.normal(size=(2, rows))
    if design == "skewed":
        x = np.exp(rng.uniform(1, 2) * a)
        return {"x": x, "z": b}, "x + z", rng.uniform(0.5, 1.5) * x + 0.5 * b - 1.5
    if design == "unbalanced":
        g = rng.permutation(
            np.repeat(list("abcd"), [rows // 12, rows // 12, rows // 6, rows - rows // 12 * 2 - rows // 6])
        )
        return {"g": g, "x": a}, "g + x", rng.normal(0, 1, 4)[np.unique(g, return_inverse=True)[1]] + 0.7 * a
    if design == "correlated":
        z = a + rng.choice([0.5, 0.1, 0.01]) * b
        return {"x": 1e3 + a, "z": 50 * z}, "x + z", 2 * a - 1.2 * z
    if design == "interaction":
        s = rng.random(rows) < 0.25
        return {"x": 2000 + 10 * a, "s": 1.0 * s}, "x * s + I(x**2)", a - s + 0.8 * a * s - 0.3 * a**2
    many = rng.normal(size=(20, rows))
    return {f"x{j}": column for j, column in enumerate(many)}, ".", rng.normal(0, 0.35, 20) @ many


def response(family, eta, rng):
    """y, and the outcomes whose counts have to be ample."""
    mean = np.exp(eta * min(1, 6 / np.abs(eta).max()) + 1)
    draw = {
        "normal": lambda: eta + rng.normal(0, 0.5, len(eta)),
        "student-t": lambda: eta + 0.5 * rng.standard_t(4, len(eta)),
        "lognormal": lambda: mean * rng.lognormal(0, 0.5, len(eta)),
        "gamma": lambda: rng.gamma(3, mean / 3),
        "poisson": lambda: rng.poisson(mean),
        "negative-binomial": lambda: rng.poisson(rng.gamma(2, mean / 2)),
        "bernoulli": lambda: rng.binomial(1, expit(eta)),
        "binomial": lambda: rng.binomial(3, expit(eta)),
        "categorical": lambda: (np.outer(eta, [0, 1, -0.3]) + rng.gumbel(size=(len(eta), 3))).argmax(axis=1),
    }
    y = draw[family]()
    classes = {"bernoulli": [y, 1 - y], "binomial": [y, 3 - y], "categorical": [y == k for k in range(3)]}
    counts = [np.minimum(y, 1)] if family in ("poisson", "negative-binomial") else [np.ones(len(y))]
    return y, classes.get(family, counts)


def ample(family, design, seed):
    """The smallest such data set on a ladder of sizes."""
    for rows in 60 * 1.25 ** np.arange(30):
        rng = np.random.default_rng([seed, FAMILIES.index(family), DESIGNS.index(design)])
        columns, terms, eta = predictors(design, int(rows), rng)
        (y, outcomes), size = response(family, eta, rng), {"many": 21, "skewed": 3, "correlated": 3}.get(design, 5)
        levels = columns.get("g", columns.get("s", np.zeros(len(y))))
        if all(each.sum() >= 20 * size and pd.Series(each).groupby(levels).sum().min() >= 10 for each in outcomes):
            return f"y ~ {terms}", pd.DataFrame(columns | {"y": y})
    raise RuntimeError("no size was ample")


def largest_shift(family, design, seed):
    formula, data = ample(family, design, seed)
    options = {"trials": "3"} if family == "binomial" else {}
    default, flat = (uq.summary(uq.fit(uq.Model(formula, data, family, priors=p, **options))) for p in (None, "flat"))
    return float(((default["mean"] - flat["mean"]) / flat["sd"]).abs().max())


if __name__ == "__main__":
    seeds = range(int(sys.argv[1]) if sys.argv[1:] else 10)
    table = {d: {f: max(largest_shift(f, d, seed) for seed in seeds) for f in FAMILIES} for d in DESIGNS}
    print(pd.DataFrame(table).round(2).to_string())
