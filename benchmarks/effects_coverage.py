"""How often 95% intervals of effects and inverses hold the truth: python benchmarks/effects_coverage.py [REPLICATES]

Each replicate draws a new y, states the model with its default priors, and fits it by NUTS. The true values are
worked out here, from the formulas that make the data.
"""

import sys

import numpy as np
import pandas as pd
from scipy.special import expit

import bayes_uq as uq

DRAWS = 1000


def trial(rng):
    """A binary outcome of 200 patients, with an interaction."""
    x, treated = rng.normal(size=200), rng.integers(2, size=200)

    def risk(x, treated):
        return expit(-0.7 + 0.6 * x + 0.9 * treated - 0.4 * x * treated)

    p, low, high = risk(x, treated), risk(x, 0).mean(), risk(x, 1).mean()
    model = uq.Model("y ~ x * treated", {"x": x, "treated": treated, "y": rng.random(200) < p})
    return model, {
        "risk difference": (uq.Effect("treated"), high - low),
        "risk ratio": (uq.Effect("treated", "ratio"), high / low),
        "odds ratio": (uq.Effect("treated", "odds-ratio"), high / (1 - high) / (low / (1 - low))),
        "mean slope": (uq.Effect("x", "slope"), np.mean(p * (1 - p) * (0.6 - 0.4 * treated))),
    }


def assay(rng):
    """Six doses, with 20 animals at each."""
    dose = 2.0 ** np.arange(6)
    model = uq.Model(
        "dead ~ log(dose)", {"dose": dose, "dead": rng.binomial(20, expit(1.5 * np.log(dose / 5)))}, trials=20
    )
    return model, {"ED50": (uq.Inverse("dose", 0.5), 5.0)}


def curve(rng):
    """A bent calibration curve of 20 standards, and one sample anywhere in their range."""
    x = np.append(np.linspace(0, 10, 20), rng.uniform(0, 10))
    y = 1 + 2 * x - 0.04 * x**2 + 0.4 * rng.normal(size=21)
    model = uq.Model("y ~ poly(x, 2)", {"x": x[:-1], "y": y[:-1]})
    return model, {"calibration": (uq.Inverse("x", y[-1], new=True), x[-1])}


def coverage(replicates):
    """By quantity, the share of replicates whose interval held the truth."""
    held = {}
    for k, case in enumerate((trial, assay, curve)):
        for seed in range(replicates):
            model, asked = case(np.random.default_rng([k, seed]))
            estimands, truths = zip(*asked.values(), strict=True)
            table = uq.estimate(uq.fit(model, draws=DRAWS, seed=seed), estimands)
            for name, truth, lower, upper in zip(asked, truths, table["lower"], table["upper"], strict=True):
                held.setdefault(name, []).append(lower <= truth <= upper)
    return pd.DataFrame(held).mean()


if __name__ == "__main__":
    replicates = int(sys.argv[1]) if sys.argv[1:] else 1000
    shares = coverage(replicates)
    for name, share in shares.items():
        print(f"{name}: {share:.1%} ± {np.sqrt(share * (1 - share) / replicates):.1%}")
    sys.exit(int(not shares.between(0.93, 0.97).all()))
