"""How often the verdicts are right: `python benchmarks/grading.py [SEEDS]` prints the table in docs/grades.md.

Each approximation is a second run of NUTS with a known error. They go through `compare`, and so through its looks.
"""

import sys
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path

import bayes_uq as uq

MODELS = Path(__file__).parent.parent / "models"
EXAMPLES = {
    "sine": ("y ~ poly(x, 5)", "poly(x, 2)", {"x": [-2, 2, 0, 4]}),
    "two_classes": ("t ~ x1 + x2", None, {"x1": [0, 1, 0, 20], "x2": [0, 0, 30, 30]}),
}
ADVERSE = {"too narrow", "too wide", "shifted"}
# The factor on each sd, and the shift of each coordinate in sds.
ERRORS = {
    "as it is": (1, 0),
    "shrunk by 10%": (0.9, 0),
    "shrunk by 15%, the tolerance": (0.85, 0),
    "shrunk by 20%": (0.8, 0),
    "shrunk by 30%": (0.7, 0),
    "widened by 40%": (1.4, 0),
    "shifted by 0.5 sd": (1, 0.5),
}
EXPECTED = {0.8: "too narrow", 0.7: "too narrow", 1.4: "too wide"}


def distorted(scale, shift, model, draws, rng):
    fit = uq.fit(model, "nuts", draws, int(rng.integers(2**31)))
    mean, sd = fit.draws.mean(axis=0), fit.draws.std(axis=0)
    return replace(fit, theta=mean + scale * (fit.theta - mean) + shift * sd, checks=(), notes=())


def outcomes(model, at, seed, errors=ERRORS):
    for name in errors:
        scale, shift = ERRORS[name]
        uq.register_method("second-run", partial(distorted, scale, shift))
        found = set(uq.compare(model, ["second-run"], at, seed).grades["second-run"].verdicts.values())
        if expected := "shifted" if shift else EXPECTED.get(scale):
            yield f"{name}: all are `{expected}`", found == {expected}
            continue
        yield f"{name}: all are `agrees`", found == {"agrees"}
        yield f"{name}: one is `borderline`", "borderline" in found
        yield f"{name}: one is adverse", bool(found & ADVERSE)


def counted(name, seeds, errors=ERRORS):
    formula, sigma, at = EXAMPLES[name]
    model, counts = uq.Model(formula, uq.read_table(MODELS / f"{name}.csv"), sigma=sigma), Counter()
    for seed in range(seeds):
        for case, happened in outcomes(model, at, seed, errors):
            counts[case] += happened
        few = uq.grade(uq.fit(model, "bootstrap", 5, seed), uq.fit(model, seed=seed), at)
        counts["a bootstrap of 5 members: one is `agrees`"] += "agrees" in few.verdicts.values()
    return counts


if __name__ == "__main__":
    seeds = int(sys.argv[1]) if sys.argv[1:] else 100
    counts = {name: counted(name, seeds) for name in EXAMPLES}
    print(f"| of {seeds} seeds | {' | '.join(counts)} |\n|---|---|---|")
    for case in counts["sine"]:
        print(f"| {case} | {' | '.join(str(count[case]) for count in counts.values())} |")
