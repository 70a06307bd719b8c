"""A million draws through a formula: `uq.propagate`, and the same draws, formula and quantiles in bare NumPy."""

import numpy as np

DRAWS = 1_000_000
# Each case is a function and its inputs: a normal's mean and sd, or a uniform's limits.
CASES = {
    "arrhenius": (lambda Ea: np.exp(-(Ea - 80) / (8.314462618e-3 * 300)), {"Ea": ("normal", 80, 2)}),
    "sum": (lambda a, b, c, d: a + b + c + d, dict.fromkeys("abcd", ("uniform", -1, 1))),
    "mass": (
        lambda m, dm, air, weight, standard: (m + dm) * (1 + (air - 1.2) * (1 / weight - 1 / standard)) - 1e5,
        {
            "m": ("normal", 1e5, 0.05),
            "dm": ("normal", 1.234, 0.02),
            "air": ("uniform", 1.1, 1.3),
            "weight": ("uniform", 7000, 9000),
            "standard": ("uniform", 7950, 8050),
        },
    ),
}


def workbench(case):
    from scipy import stats

    import bayes_uq as uq

    function, given = CASES[case]
    inputs = {
        name: stats.norm(a, b) if kind == "normal" else stats.uniform(a, b - a) for name, (kind, a, b) in given.items()
    }

    def run(seed):
        row = uq.propagate(function, inputs, seed, draws=DRAWS).table.loc["monte-carlo"]
        return lambda: [(row[key], row[f"{key}_mcse"]) for key in ("lower", "upper")]

    run(0)
    return run


def bare(case):
    function, given = CASES[case]

    def run(seed):
        rng = np.random.default_rng(seed + 1)
        values = function(**{name: getattr(rng, kind)(a, b, DRAWS) for name, (kind, a, b) in given.items()})
        return np.quantile(values, [0.025, 0.975]).tolist()

    run(0)
    return run
