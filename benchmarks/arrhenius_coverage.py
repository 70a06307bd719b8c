"""How often the default 95% intervals hold the truth, over simulated six-point experiments.

python benchmarks/arrhenius_coverage.py [EXPERIMENTS]
"""

import sys

import numpy as np
import pandas as pd

import bayes_uq as uq

MEASURED = np.linspace(300, 350, 6)  # K
AT = (325.0, 280.0)  # amid the data, and beyond them
LOG_A, EA, SIGMA, R = 25.0, 80.0, 0.1, 8.314462618e-3


def experiment(seed):
    rng = np.random.default_rng([seed, 6])
    rates = np.exp(LOG_A - EA / (R * MEASURED) + rng.normal(0, SIGMA, len(MEASURED)))
    units = {"temperature_unit": "K", "energy_unit": "kJ/mol"}
    result = uq.arrhenius({"T": MEASURED, "k": rates}, at=AT, methods=[], seed=seed, **units)
    ea = result.parameters.loc["Ea"]
    found = {"NUTS passed": result.fit.passed, "Ea": ea["lower"] < EA < ea["upper"]}
    for row in result.rates.itertuples():
        true = np.exp(LOG_A - EA / (R * row.temperature))
        found[f"a new k at {row.temperature:g} K"] = row.lower < true * np.exp(rng.normal(0, SIGMA)) < row.upper
        found[f"the true k at {row.temperature:g} K"] = row.true_lower < true < row.true_upper
    return found | {"flagged for curvature": result.checks["curvature"].flagged}


def coverage(experiments):
    return pd.DataFrame(map(experiment, range(experiments))).mean()


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    shares = coverage(count)
    for name, share in shares.items():
        print(f"{name}: {share:.1%} ± {100 * np.sqrt(share * (1 - share) / count):.1f}")
    sys.exit(not shares.filter(like="a new k").between(0.93, 0.97).all())
