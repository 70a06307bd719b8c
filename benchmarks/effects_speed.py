"""An average risk difference, beside Bambi's: python benchmarks/effects_speed.py [--rows N] [--draws N] [--repeats N]

Each side runs in its own process, on one core, with the same draws of the same logistic regression. The clock holds
`uq.effects` or `bambi.interpret.comparisons` alone, after one call on the same fit that is not timed. Then our side
runs alone on 100,000 rows. The exit status is 1 if we are not twice as fast, or if the answers differ.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import time

import numpy as np
import pandas as pd

from environments import PEER_PYTHON, set_up

FORMULA = "y ~ x1 + x2 + x3 + treated"
TRUE = {"Intercept": -0.5, "x1": 0.7, "x2": -0.3, "x3": 0.1, "treated": 0.8}
CHAINS, TARGET = 4, 2.0


def problem(rows, draws):
    """The table, and (chain, draw) values of each coefficient, about as spread as a posterior's."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["x1", "x2", "x3"]).assign(
        treated=rng.integers(2, size=rows)
    )
    eta = data.assign(Intercept=1)[list(TRUE)] @ list(TRUE.values())
    data["y"] = (rng.logistic(size=rows) < eta).astype(int)
    return data, {name: rng.normal(value, 3 / rows**0.5, (CHAINS, draws // CHAINS)) for name, value in TRUE.items()}


def ours(data, values):
    import bayes_uq as uq

    model = uq.Model(FORMULA, data)
    fit = uq.Fit(
        model, np.stack([values[name] for name in model.parameter_names], axis=2) @ model.user_axes()[1].T, True
    )
    return lambda: uq.effects(fit, "treated")["mean"].item()


def bambi(data, values):
    import bambi as bmb
    from arviz_base import from_dict

    model = bmb.Model(FORMULA, data, family="bernoulli", center_predictors=False)
    model.build()
    trace = from_dict({"posterior": values, "observed_data": {"y": data["y"].to_numpy()}}, dims={"y": ["__obs__"]})

    def run():
        result = bmb.interpret.comparisons(model, trace, {"treated": [0, 1]}, average_by="all")
        return result.summary["estimate"].item()

    return run


def timed(side, rows, draws, repeats):
    run, seconds = {"ours": ours, "bambi": bambi}[side](*problem(rows, draws)), []
    for _ in range(repeats + 1):
        started = time.perf_counter()
        answer = run()
        seconds.append(time.perf_counter() - started)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10
    return {"seconds": float(np.median(seconds[1:])), "answer": answer, "MiB": peak}


def in_a_process(side, rows, draws, repeats):
    python = PEER_PYTHON if side == "bambi" else sys.executable
    words = [python, "-Wignore", __file__, "--side", side, "--rows", rows, "--draws", draws, "--repeats", repeats]
    found = json.loads(subprocess.run([*map(str, words)], stdout=subprocess.PIPE, check=True).stdout.splitlines()[-1])
    print(
        f"{side}, {rows:,} rows: {found['seconds']:.3f} s, peak {found['MiB']:,.0f} MiB, {found['answer']:.8f}",
        flush=True,
    )
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"rows": 5000, "draws": 4000, "repeats": 3}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--side", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.side:
        print(json.dumps(timed(**vars(given))))
        sys.exit()
    set_up("requirements.txt")
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    mine, theirs = (in_a_process(side, given.rows, given.draws, given.repeats) for side in ("ours", "bambi"))
    print(f"faster by {theirs['seconds'] / mine['seconds']:.1f} times, with {given.draws:,} draws")
    in_a_process("ours", 100_000, given.draws, 1)
    sys.exit(int(theirs["seconds"] < TARGET * mine["seconds"] or abs(mine["answer"] - theirs["answer"]) > 1e-6))
