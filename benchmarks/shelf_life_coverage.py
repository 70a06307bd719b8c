"""How often the 95% interval of a shelf life holds the truth, over simulated stability studies.

python benchmarks/shelf_life_coverage.py [STUDIES]

Each study has the design, the formula and the priors of models/stability.toml, with new noise, and is fitted by NUTS.
"""

import sys

import numpy as np
import pandas as pd

import bayes_uq as uq
from bayes_uq.studies import EXAMPLES, load_study

STUDY = load_study(EXAMPLES / "stability.toml")
DESIGN = STUDY.table()
K25, EA, SIGMA, R = 0.0035, 90.0, 0.8, 8.314463e-3
SHELF_LIFE = -np.log(0.9) / K25


def study(seed):
    rates = K25 * np.exp(EA / R * (1 / 298.15 - 1 / (DESIGN["T_C"] + 273.15)))
    percent = np.random.default_rng([seed, 25]).normal(100 * np.exp(-rates * DESIGN["months"]), SIGMA)
    model = uq.Model(STUDY.formula, DESIGN.assign(percent=percent), STUDY.family, unknowns=STUDY.unknowns)
    found = {}
    for method in ("nuts", "laplace"):
        fit = uq.fit(model, method, seed=seed)
        life = uq.estimate(fit, STUDY.estimands[0]).iloc[0]
        found[f"{method} passed its checks"] = fit.passed
        found[f"{method} covers"] = life["lower"] < SHELF_LIFE < life["upper"]
    return found


def coverage(studies):
    return pd.DataFrame(map(study, range(studies))).mean()


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 500
    shares = coverage(count)
    for name, share in shares.items():
        print(f"{name}: {share:.1%} ± {100 * np.sqrt(share * (1 - share) / count):.1f}")
    sys.exit(not 0.93 <= shares["nuts covers"] <= 0.97)
