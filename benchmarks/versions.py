"""Time NUTS and the bootstraps under two source trees in turn, each with its own defaults. Above 1×, NEW is faster."""

import argparse
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median

import cases
from environments import PEERS
from groups.nuts import FAMILIES
from judging import summarise
from table import cells, markdown
from workers import Bench, Failed, ours

DRAWS = {"nuts": 4000, "bootstrap": 1000, "two-stage-bootstrap": 1000}
JOBS = {
    "sine": ("nuts", cases.sine),
    "logistic": ("nuts", cases.two_classes),
    "sine-large": ("nuts", partial(cases.sine, 30_000)),
    "logistic-large": ("nuts", partial(cases.simulated, "bernoulli", 20_000, 20)),
    **{family: ("nuts", partial(cases.simulated, family)) for family in FAMILIES},
    "wide": ("nuts", partial(cases.simulated, "normal", columns=200)),
    "levels": ("nuts", cases.fifty_levels),
    "splines": ("nuts", cases.splines),
    "bootstrap-sine": ("bootstrap", cases.sine),
    "bootstrap-classes": ("bootstrap", cases.two_classes),
    "two-stage": ("two-stage-bootstrap", cases.sine),
}
COLUMNS = ["case", "old seconds", "new seconds", "old over new", "old ESS/s", "new ESS/s", "new over old"]


def runs(bench: Bench, job: str, trees: list[Path]) -> list[list[tuple]]:
    """Each tree's seconds and effective draws a second. A bootstrap's members are independent, so each counts once."""
    method, build = JOBS[job]
    entries = [ours("ours.method", build().statement, method, DRAWS[method], tree=tree) for tree in trees]
    results = {entry: [] for entry in entries}
    for seed in range(bench.repeats):
        for entry in entries[:: -1 if seed % 2 else 1]:
            seconds, draws = bench.measure(entry, seed, bench.cap)
            results[entry].append((seconds, (summarise(draws)["ess"] if method == "nuts" else DRAWS[method]) / seconds))
    return list(results.values())


def spread(ratios: list) -> str:
    return f"{median(ratios):.2f}× ({min(ratios):.2f}-{max(ratios):.2f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trees", nargs=2, type=Path, metavar="TREE", help="OLD, then NEW: folders that hold bayes_uq/")
    parser.add_argument("--only", type=lambda text: text.split(","), default=list(JOBS), help=", ".join(JOBS))
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    if unknown := set(arguments.only) - set(JOBS):
        parser.error(f"--only does not know {', '.join(unknown)}; choose from {', '.join(JOBS)}")
    for tree in arguments.trees:
        if not (tree / "bayes_uq/__init__.py").exists():
            parser.error(f"{tree} does not hold bayes_uq/")

    PEERS.mkdir(exist_ok=True)
    bench, gains = Bench(1, arguments.repeats, 300, []), []
    print(markdown(COLUMNS, []), flush=True)
    try:
        for job in arguments.only:
            try:
                old, new = runs(bench, job, [tree.resolve() for tree in arguments.trees])
            except Failed as error:
                print(cells([job, str(error)]), flush=True)
                continue
            (old_seconds, old_rates), (new_seconds, new_rates) = zip(*old, strict=True), zip(*new, strict=True)
            quicker = [a / b for a, b in zip(old_seconds, new_seconds, strict=True)]
            richer = [b / a for a, b in zip(old_rates, new_rates, strict=True)]
            gains.append(median(richer))
            times = [f"{median(each):.3g}" for each in (old_seconds, new_seconds)]
            rates = [f"{median(each):,.0f}" for each in (old_rates, new_rates)]
            print(cells([job, *times, spread(quicker), *rates, spread(richer)]), flush=True)
    finally:
        bench.stop()
    if gains:
        print(f"\nEffective draws a second, new over old: {geometric_mean(gains):.2f}× in geometric mean.")


if __name__ == "__main__":
    main()
