"""How often the default 95% intervals for a new group hold the truth, over simulated studies.

python benchmarks/group_coverage.py [STUDIES]
"""

import sys

import numpy as np
import pandas as pd

import bayes_uq as uq

GROUPS, ROWS = 15, 6
INTERCEPT, SLOPE, BETWEEN, WITHIN = 10.0, 2.0, 1.5, 1.0
AT = 0.5


def study(seed):
    rng = np.random.default_rng([seed, 15])
    g, x = np.repeat(np.arange(GROUPS), ROWS), rng.normal(size=GROUPS * ROWS)
    y = INTERCEPT + SLOPE * x + rng.normal(0, BETWEEN, GROUPS)[g] + rng.normal(0, WITHIN, len(g))
    fit = uq.fit(uq.Model("y ~ x + (1 | g)", {"y": y, "x": x, "g": g}), seed=seed)
    row, share = uq.split(fit, {"x": [AT]}).iloc[0], uq.icc(fit).loc["g"]
    population = INTERCEPT + SLOPE * AT
    own = rng.normal(population, BETWEEN)
    return {
        "NUTS passed": fit.passed,
        "a y in a new group": row["new_lower"] < rng.normal(own, WITHIN) < row["new_upper"],
        "the mean of a new group": row["group_lower"] < own < row["group_upper"],
        "the population's mean": row["mean_lower"] < population < row["mean_upper"],
        "the intraclass correlation": share["lower"] < BETWEEN**2 / (BETWEEN**2 + WITHIN**2) < share["upper"],
    }


def coverage(studies):
    return pd.DataFrame(map(study, range(studies))).mean()


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 500
    shares = coverage(count)
    for name, share in shares.items():
        print(f"{name}: {share:.1%} ± {100 * np.sqrt(share * (1 - share) / count):.1f}")
    sys.exit(not shares.filter(like="new group").between(0.93, 0.97).all())
