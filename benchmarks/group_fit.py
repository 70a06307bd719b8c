"""How often the check of fit flags right and wrong models with group effects.

python benchmarks/group_fit.py ROUNDS right|wrong
"""

import sys
from itertools import product

import numpy as np
import pandas as pd

import bayes_uq as uq

FAMILIES = ("normal", "bernoulli", "poisson")
SHAPES = ((6, 20), (25, 8), (80, 3))  # groups, and rows in each
FAULTS = ("curvature", "curvature between groups", "an interaction", "a varying slope", "overdispersion")


def data(family: str, groups: int, rows: int, rng: np.random.Generator, fault: str = "") -> pd.DataFrame:
    """Sorted by group. x varies within groups, and w only between them."""
    g = np.repeat(np.arange(groups), rows)
    (x, own), (w, slope) = rng.standard_normal((2, len(g))), rng.uniform(-1.7, 1.7, (2, groups))[:, g]
    extra = dict(zip(FAULTS, (0.4 * (1 - x**2), 1 - w**2, 0.5 * x * w, 0.6 * slope * x, 0.6 * own), strict=True))
    eta = 0.5 * x + 0.3 * w + 0.7 * rng.standard_normal(groups)[g]
    eta += extra.get(fault, 0) * (2 if family == "bernoulli" else 1)
    if family == "normal":
        y = eta + rng.standard_normal(len(g))
    else:
        y = rng.poisson(np.exp(eta + 0.7)) if family == "poisson" else 1 * (rng.logistic(size=len(g)) < eta)
    return pd.DataFrame({"y": y, "x": x, "w": w, "g": g})


def found(family: str, rows: pd.DataFrame, draws: int = 1000) -> list[str]:
    checks = uq.score(uq.fit(uq.Model("y ~ x + w + (1 | g)", rows, family), draws=draws)).checks
    return list(checks["pattern"][checks["result"] == "found"])


def right_models(rounds: int) -> pd.DataFrame:
    """In every third, the rows of each group are sorted by y."""
    lines = []
    for n, (_, family, shape) in enumerate(product(range(rounds), FAMILIES, SHAPES)):
        rows = data(family, *shape, np.random.default_rng(n))
        rows = rows.sort_values(["g", "y"]) if (n + n // 3 + n // 9) % 3 == 0 else rows
        lines.append((family, shape, "; ".join(found(family, rows))))
    return pd.DataFrame(lines, columns=["family", "case", "found"])


def wrong_models(rounds: int) -> pd.DataFrame:
    cases = [(f, fault) for f in FAMILIES for fault in FAULTS if f == "poisson" or fault != "overdispersion"]
    lines = [
        (family, fault, "; ".join(found(family, data(family, 40, 12, np.random.default_rng(n), fault))))
        for n, (family, fault) in enumerate(cases * rounds)
    ]
    return pd.DataFrame(lines, columns=["family", "case", "found"])


if __name__ == "__main__":
    table = (right_models if sys.argv[2] == "right" else wrong_models)(int(sys.argv[1]))
    print(table[(table["found"] != "") | (sys.argv[2] != "right")].to_string())
    print(f"{(table['found'] != '').sum()} of {len(table)} flagged")
