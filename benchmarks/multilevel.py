"""Time multilevel models beside their peers. Each result is saved as it comes, and the tables show all saved ones."""

import argparse
import json
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import multilevel_table
from environments import PEERS, set_up
from judging import summarise
from multilevel_cases import CASES, Case
from workers import LOG, Bench, Capped, Entry, Failed, ours

SAMPLERS = {  # the side, and its options
    "nutpie": ("with_pymc.multilevel", {"adaptation": "diag"}),
    "low-rank": ("with_pymc.multilevel", {"adaptation": "low_rank"}),
    "numpyro": ("with_numpyro.multilevel", {}),
    "cmdstan": ("with_stan.multilevel", {}),
}
CHOICES = {
    "cases": list(CASES),
    "sides": ["nuts", "empirical-bayes", "lme4", *SAMPLERS],
    "forms": ["centred", "non-centred"],
}
CHAINS, DRAWS, WARM_UP_SHARE = 4, 1000, 0.4
MOST_LOW_RANK_EFFECTS = 200  # from about 300 on, that adaptation takes minutes


def entries(case: Case, arguments) -> Iterator[tuple[Entry, dict]]:
    """Each run that was asked for, with what its saved result says about it."""
    sides, statement = arguments.sides, case.statement
    if "nuts" in sides:
        yield ours("ours.multilevel", statement, CHAINS * DRAWS, name="nuts"), {}
    if "empirical-bayes" in sides:
        estimate = ours("ours.empirical_bayes", statement, name="estimate with draws")
        yield replace(estimate, name="estimate", options={"draws": 2}), {}
        yield estimate, {}
    if "lme4" in sides:
        inputs = (case.data.to_csv(index=False), case.r_formula, case.family, case.groups)
        yield Entry("lme4", "with_r.lme4", inputs), {}
    plan = {"chains": arguments.chains, "tune": round(WARM_UP_SHARE * arguments.draws), "draws": arguments.draws}
    about = {"sampler": True, "plan": plan, "shortened": plan["chains"] < CHAINS or plan["draws"] < DRAWS}
    inputs, effects = (case.problem, plan), sum(len(term.labels) for term in case.problem.terms)
    for name, (function, options) in SAMPLERS.items():
        if name in sides and (name != "low-rank" or effects <= MOST_LOW_RANK_EFFECTS):
            for form in arguments.forms:
                yield Entry(f"{name} {form}", function, inputs, options | {"centred": int(form == "centred")}), about


def measured(bench: Bench, entry: Entry, repeats: int) -> dict:
    runs = []
    try:
        for seed in range(repeats):
            seconds, answer = bench.measure(entry, seed, bench.cap)
            runs.append({"seconds": seconds} | ({"scales": answer} if is_estimate(answer) else summarise(answer)))
    except Failed as error:
        return {"problem": str(error)}
    except Capped:
        return {"problem": f"stopped at {bench.cap:g} s"}
    return {"runs": runs}


def is_estimate(answer: dict) -> bool:
    return all(isinstance(value, float) for value in answer.values())


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    for option, names in CHOICES.items():
        parser.add_argument(f"--{option}", type=lambda text: text.split(","), default=names, help=", ".join(names))
    parser.add_argument("--chains", type=int, default=CHAINS, help="of a peer")
    parser.add_argument("--draws", type=int, default=DRAWS, help="in each of a peer's chains; its warm-up follows")
    parser.add_argument("--cap", type=float, default=600, help="seconds after which a run is stopped")
    parser.add_argument("--repeats", type=int, default=3, help="of our runs and lme4's; a peer's NUTS runs once")
    parser.add_argument(
        "--results", type=Path, default=PEERS / "multilevel-results", help="the folder of saved results"
    )
    parser.add_argument("--show", action="store_true", help="run nothing, and print the saved results")
    arguments = parser.parse_args()
    for option, names in CHOICES.items():
        if unknown := set(getattr(arguments, option)) - set(names):
            parser.error(f"--{option} does not know {', '.join(unknown)}; choose from {', '.join(names)}")
    return arguments


def run(arguments) -> None:
    set_up("requirements.txt", "sides/multilevel.stan", "sides/lme4_loop.R")
    print(f"Both sides' own output goes to {LOG}.", file=sys.stderr)
    bench = Bench(1, arguments.repeats, arguments.cap, [])
    try:
        for name in arguments.cases:
            (folder := arguments.results / name).mkdir(parents=True, exist_ok=True)
            for entry, about in entries(CASES[name], arguments):
                result = about | measured(bench, entry, 1 if about else bench.repeats)
                (partial := folder / f"{entry.name}.partial").write_text(json.dumps(result))
                partial.replace(partial.with_suffix(".json"))  # another run may be reading the folder
                print(f"{name}, {entry.name}: {multilevel_table.figure(result)}", file=sys.stderr)
    finally:
        bench.stop()


def main() -> int:
    arguments = parse()
    if not arguments.show:
        run(arguments)
    saved = {
        name: {path.stem: json.loads(path.read_text()) for path in sorted((arguments.results / name).glob("*.json"))}
        for name in arguments.cases
    }
    text = multilevel_table.tables(saved)
    print(text)
    return "MISS" in text or "NOT MEASURED" in text


if __name__ == "__main__":
    sys.exit(main())
