"""How often the check of fit flags right models, and wrong ones that the classical test finds with p < 1e-4.

python benchmarks/model_fit.py [DATA SETS IN EACH CELL] [right|wrong]

A wrong model's fault is strengthened by small steps, on the same random numbers, until the classical test first gives
p < 1e-4. So each lies just past that line, and the classical test is told the term, the period or the column.
"""

import sys
import warnings
from itertools import product

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy import optimize, stats
from scipy.special import expit, softmax

import bayes_uq as uq

ROWS = (15, 30, 100, 500, 5000)
FAMILIES = (
    "normal",
    "student-t",
    "lognormal",
    "gamma",
    "bernoulli",
    "binomial",
    "poisson",
    "negative-binomial",
    "categorical",
)
ORDERS = ("as drawn", "y", "a", "g, y", "a noisy copy of y")
TRIALS, CLASSICAL, DRAWS = 10, 1e-4, 1000
OF_MEAN = ("normal", "gamma", "bernoulli", "binomial", "poisson", "negative-binomial")
KINDS = {  # the pattern that should be named, and the families
    "parabola": ("curvature", OF_MEAN),
    "exponential": ("curvature", OF_MEAN),
    "interaction": ("an interaction", OF_MEAN),
    "serial correlation": ("serial correlation", OF_MEAN),
    "season": ("a season", OF_MEAN),
    "excess zeros": ("excess zeros", ("poisson", "binomial", "negative-binomial")),
    "overdispersion": ("overdispersion", ("poisson", "binomial")),
    "unequal noise": ("unequal noise", ("normal", "lognormal")),
    "heavy tails": ("wrong tails", ("normal", "lognormal")),
}


def response(family, eta, u, spread=1.0):
    """y at the quantiles u."""
    if family == "categorical":
        return (u[:, None] > softmax(np.outer(eta, [0, 1, -1]), axis=1).cumsum(axis=1)).sum(axis=1)
    return {
        "normal": lambda: eta + spread * stats.norm.ppf(u),
        "student-t": lambda: eta + stats.t.ppf(u, 4),
        "lognormal": lambda: np.exp(eta + 0.5 * spread * stats.norm.ppf(u)),
        "gamma": lambda: stats.gamma.ppf(u, 3) * np.exp(eta) / 3,
        "bernoulli": lambda: 1.0 * (u > expit(-eta)),
        "binomial": lambda: stats.binom.ppf(u, TRIALS, expit(eta)),
        "poisson": lambda: stats.poisson.ppf(u, np.exp(eta + 1)),
        "negative-binomial": lambda: stats.nbinom.ppf(u, 3, 3 / (3 + np.exp(eta + 1.5))),
    }[family]()


def predictors(rng, rows, skewed):
    a = rng.lognormal(0, 1, rows) if skewed else rng.normal(size=rows)
    data = pd.DataFrame(
        {"a": (a - a.mean()) / a.std(), "b": rng.normal(size=rows), "g": rng.permutation(rows) % 3 == 0}
    )
    return data.assign(n=TRIALS), (0.5 * data["a"] - 0.3 * data["b"] + 0.4 * data["g"]).to_numpy()


def scored(family, data):
    model = uq.Model("y ~ a + b + g", data, family, trials="n" if family == "binomial" else None)
    return uq.score(uq.fit(model, draws=DRAWS))


def right(family, rows, seed):
    rng, order = np.random.default_rng([seed, rows, FAMILIES.index(family)]), ORDERS[seed % len(ORDERS)]
    data, eta = predictors(rng, rows, skewed=seed % 2)
    data["y"] = response(family, eta / (1 + seed % 2), rng.random(rows))
    data["a noisy copy of y"] = data["y"].rank(pct=True) + rng.normal(0, 0.2, rows)
    data = data if order == "as drawn" else data.sort_values(order.split(", "))
    try:
        scores = scored(family, data)
    except uq.InputError:  # a class that never occurred
        return None
    found = {"flagged": scores.flagged, "named": scores.checks["pattern"].iloc[0] if scores.flagged else ""}
    return {"family": family, "rows": rows, "order": order, "skewed": bool(seed % 2)} | found


def glm(family, y, x):
    families = sm.families
    if family in ("normal", "lognormal"):
        return sm.OLS(np.log(y) if family == "lognormal" else y, x).fit()
    if family == "negative-binomial":
        return sm.NegativeBinomial(y, x).fit([*glm("poisson", y, x).params, 0.3], disp=0, maxiter=200)
    known = {"gamma": families.Gamma(families.links.Log()), "poisson": families.Poisson()}
    y = np.column_stack([y, TRIALS - y]) if family == "binomial" else y
    return sm.GLM(y, x, known.get(family, families.Binomial())).fit()


def added(family, y, x, terms):
    """The F test of the terms, or their likelihood ratio test where y is discrete."""
    small, large = glm(family, y, x), glm(family, y, np.column_stack([x, terms]))
    df = len(large.params) - len(small.params)
    if family == "normal":
        return large.compare_f_test(small)[1]
    if family == "gamma":
        return stats.f.sf((small.deviance / large.deviance - 1) * large.df_resid / df, df, large.df_resid)
    return stats.chi2.sf(2 * (large.llf - small.llf), df)


def mixture(family, y, x, kind):
    """The likelihood ratio test against the zero-inflated model, the negative binomial or the beta-binomial."""
    null, width = glm(family, y, x), x.shape[1]

    def loss(theta):
        eta, extra = x @ theta[:width], np.exp(np.clip(theta[-1], -12, 12))
        if kind == "overdispersion" and family == "binomial":
            return -stats.betabinom.logpmf(y, TRIALS, expit(eta) / extra, expit(-eta) / extra).sum()
        if family == "binomial":
            p = stats.binom.pmf(y, TRIALS, expit(eta))
        else:
            size = 1 / extra if kind == "overdispersion" else 1e6 if family == "poisson" else 1 / abs(theta[width])
            p = stats.nbinom.pmf(y, size, size / (size + np.exp(eta)))
        return -np.log(p if kind == "overdispersion" else (p + extra * (y == 0)) / (1 + extra)).sum()

    return stats.chi2.sf(2 * (-optimize.minimize(loss, [*null.params, -2.0], tol=0.01).fun - null.llf), 1) / 2


def faulty(kind, family, data, eta, noise, size):
    """y with a fault of this size, and the classical test's p."""
    (u, other), z = noise, stats.norm.ppf(noise[1])
    a, t = data["a"].to_numpy(), np.arange(len(data))
    x = sm.add_constant(data[["a", "b", "g"]].to_numpy(float))
    waves = np.column_stack([np.sin(np.pi * t / 6), np.cos(np.pi * t / 6)])
    shapes = {
        "parabola": a**2,
        "exponential": np.exp(2 * a / a.max()),
        "interaction": a * data["b"].to_numpy(),
        "season": waves @ [0.8, 0.6],
    }
    if kind in shapes:
        shape = shapes[kind] - x @ np.linalg.lstsq(x, shapes[kind])[0]
        y = response(family, eta + np.clip(size * shape / shape.std(), -6, 6), u)
        return y, added(family, y, x, waves if kind == "season" else a**2 if kind == "exponential" else shapes[kind])
    if kind == "serial correlation":
        rho = np.tanh(size)
        for i in t[1:]:
            z[i] = rho * z[i - 1] + np.sqrt(1 - rho**2) * z[i]
        y = response(family, eta, stats.norm.cdf(z))
        fitted = glm(family, y, x)
        before = fitted.resid if family == "normal" else fitted.resid_pearson
        return y, added(family, y, x, np.r_[0, before[:-1]])  # Breusch and Godfrey
    if kind in ("excess zeros", "overdispersion"):
        y = (
            response(family, eta, u) * (other > np.tanh(size / 4))
            if "zeros" in kind
            else response(family, eta + size * z / 2, u)
        )
        return y, mixture(family, y, x, kind)
    y = response(family, eta, u, np.exp(size * (a if kind == "unequal noise" else z) / 2))
    e = glm(family, y, x).resid
    return y, sm.stats.het_breuschpagan(e, x[:, :2])[1] if kind == "unequal noise" else stats.shapiro(e).pvalue


def wrong(kind, family, rows, seed):
    """None if no strength lets the classical test reach its p in so few rows."""
    rng = np.random.default_rng([seed, rows, FAMILIES.index(family), list(KINDS).index(kind)])
    (data, eta), noise = predictors(rng, rows, skewed=seed % 2), rng.uniform(1e-9, 1 - 1e-9, (2, rows))
    eta = eta / (1 + seed % 2)
    for size in np.exp(np.arange(np.log(2 / np.sqrt(rows)), np.log(4), 0.15)):
        with warnings.catch_warnings(action="ignore"):
            try:
                y, p = faulty(kind, family, data, eta, noise, size)
            except (ValueError, np.linalg.LinAlgError):
                return None
        if p < CLASSICAL:
            scores = scored(family, data.assign(y=y))
            first = scores.checks["pattern"].iloc[0] if scores.flagged else ""
            found = {"flagged": scores.flagged, "named": first == KINDS[kind][0], "first": first}
            return {"kind": kind, "family": family, "rows": rows, "seed": seed, "p": p} | found
    return None


def sizes_and_seeds(count, sizes):
    """The largest data sets are slow, so there are a quarter as many."""
    return [(rows, seed) for rows in sizes for seed in range(count if rows < 5000 else -(-count // 4))]


def right_models(count, sizes=ROWS):
    cells = product(FAMILIES, sizes_and_seeds(count, sizes))
    return pd.DataFrame(filter(None, (right(family, *cell) for family, cell in cells)))


def wrong_models(count, sizes=ROWS[:-1]):
    faults = [(kind, family) for kind, (_, families) in KINDS.items() for family in families]
    cells = product(faults, sizes_and_seeds(count, sizes))
    return pd.DataFrame(filter(None, (wrong(*fault, *cell) for fault, cell in cells)))


def shares(table, by):
    flagged = table.groupby(by, sort=False)["flagged"]
    return flagged.agg(lambda each: f"{each.sum()} of {len(each)} ({each.mean():.1%})").to_string()


if __name__ == "__main__":
    count, parts = int(sys.argv[1]) if len(sys.argv) > 1 else 20, sys.argv[2:] or ["right", "wrong"]
    held = True
    if "right" in parts:
        table = right_models(count)
        print(*(shares(table, by) for by in ("family", "rows", "order", "skewed")), sep="\n\n")
        print(
            table["named"].value_counts().to_string(),
            f"\nright models flagged: {table['flagged'].mean():.1%} of {len(table)}",
        )
        held &= table["flagged"].mean() <= 0.05
    if "wrong" in parts:
        table = wrong_models(count)
        print(*(shares(table, by) for by in ("kind", "family", "rows")), sep="\n\n")
        print("\nnamed first:", table.groupby("kind", sort=False)["named"].mean().round(2).to_string(), sep="\n")
        print("\nmissed:", table[~table["flagged"]].drop(columns=["flagged", "named", "first"]).to_string(), sep="\n")
        held &= (table.groupby("kind")["flagged"].mean() >= 0.9).all()
    sys.exit(not held)
