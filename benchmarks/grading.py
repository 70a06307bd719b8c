"""How often the referee is right: `python benchmarks/grading.py [SEEDS]` prints the table in docs/grades.md."""

import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import bayes_uq as uq

MODELS = Path(__file__).parent.parent / "models"
EXAMPLES = {
    "sine": ("y ~ poly(x, 5)", "poly(x, 2)", {"x": [-2, 2, 0, 4]}),
    "two_classes": ("t ~ x1 + x2", None, {"x1": [0, 1, 0, 20], "x2": [0, 0, 30, 30]}),
}
ADVERSE = {"too narrow", "too wide", "shifted"}
DISTORTIONS = {"shrunk by 30%": (0.7, 0, "too narrow"), "widened by 40%": (1.4, 0, "too wide")}
DISTORTIONS["shifted by 0.5 sd"] = (1, 0.5, "shifted")


def outcomes(model, at, seed):
    reference, second = uq.fit(model, seed=2 * seed), uq.fit(model, seed=2 * seed + 1)

    def verdicts(fit):
        grade = uq.grade(fit, reference, at)
        return {grade.parameters, grade.predictions}

    found = verdicts(second)
    yield "a second NUTS run: both verdicts are `agrees`", found == {"agrees"}
    yield "a second NUTS run: a verdict is adverse", bool(found & ADVERSE)
    mean, sd = second.draws.mean(axis=0), second.draws.std(axis=0)
    for name, (scale, shift, verdict) in DISTORTIONS.items():
        distorted = replace(second, theta=mean + scale * (second.theta - mean) + shift * sd)
        yield f"that run {name}: both are `{verdict}`", verdicts(distorted) == {verdict}
    yield "a bootstrap of 5 members: a verdict is `agrees`", "agrees" in verdicts(uq.fit(model, "bootstrap", 5, seed))


def main(seeds):
    counts = {}
    for name, (formula, sigma, at) in EXAMPLES.items():
        model, counts[name] = uq.Model(formula, uq.read_table(MODELS / f"{name}.csv"), sigma=sigma), Counter()
        for seed in range(seeds):
            for case, happened in outcomes(model, at, seed):
                counts[name][case] += happened
    print(f"| of {seeds} seeds | {' | '.join(counts)} |\n|---|---|---|")
    for case in counts["sine"]:
        print(f"| {case} | {' | '.join(str(count[case]) for count in counts.values())} |")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100)
