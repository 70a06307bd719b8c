"""Simulation-based calibration of NUTS on models with 8 groups of 10 rows.

python benchmarks/group_calibration.py [ROUNDS under the stated priors] [ROUNDS under the defaults] [FOLDER]
"""

import sys
from pathlib import Path

import numpy as np

import bayes_uq as uq

GROUPS, ROWS = 8, 10
STATED = {"Intercept": "Normal(0, 1.5)", "x": "Normal(0, 1.5)", "sd(Intercept | g)": "HalfNormal(1)"}


def model(family: str, stated: bool) -> uq.Model:
    rng = np.random.default_rng(0)
    g, x = np.repeat(np.arange(GROUPS), ROWS), rng.standard_normal(GROUPS * ROWS)
    y = x + rng.standard_normal(GROUPS)[g] + rng.standard_normal(len(g))
    priors = STATED | ({"sigma": "HalfNormal(1)"} if family == "normal" else {})
    data = {"x": x, "g": g, "y": y if family == "normal" else 1.0 * (y > 0)}
    return uq.Model("y ~ x + (1 | g)", data, family, priors=priors if stated else None)


def study(family: str, stated: bool, rounds: int, folder: Path | None = None, **options):
    return uq.simulate(model(family, stated), methods=["nuts"], replicates=rounds, cores=1, output=folder, **options)


if __name__ == "__main__":
    stated_rounds, default_rounds = map(int, sys.argv[1:3]) if sys.argv[2:] else (500, 200)
    for stated, rounds in ((True, stated_rounds), (False, default_rounds)):
        for family in ("normal", "bernoulli"):
            name = f"{family}-{'stated' if stated else 'default'}"
            result = study(family, stated, rounds, Path(sys.argv[3], name) if sys.argv[3:] else None)
            print(name, result, result.failures.to_string(), sep="\n", flush=True)
