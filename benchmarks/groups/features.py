"""Our features alone, through Python and through the command line."""

import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd

import cases
from contest import Row, contest
from groups import nuts, outcomes
from groups.command import BAYES_UQ, compare
from workers import ours

AT = {"x": [-2.0, 2.0, 0.0, 4.0]}
FITS = [f"fit {method}" for method in ("nuts", "laplace", "bootstrap", "two-stage-bootstrap")]
CALLS = ["read_table", "Model", *FITS, "summary", "split", "compare", "report", "save", "load"]
SPLIT_ROWS = 1000
SPLIT_FAMILIES = ("normal", *nuts.FAMILIES, *outcomes.KINDS)


def python(rows, repeats, bench):
    entry = ours("ours.features", cases.sine(rows).statement, AT)
    for call in CALLS:
        row = Row(f"Python: {call}, {rows:,} rows")
        yield contest(bench, row, replace(entry, options={"feature": call}), [], repeats=repeats)


def command_line(rows, repeats, bench):
    with tempfile.TemporaryDirectory() as folder:
        data, new, out = (Path(folder, name) for name in ("data.csv", "new.csv", "out"))
        cases.sine(rows).data.to_csv(data, index=False)
        pd.DataFrame(AT).to_csv(new, index=False)
        commands = {
            "compare --no-report": [*compare(data, out), "--no-report"],
            "compare": compare(data),
            "predict": [BAYES_UQ, "predict", out / "nuts.nc", new],
            "--help": [BAYES_UQ, "--help"],
        }
        for name, arguments in commands.items():
            row = Row(f"`bayes-uq {name}`, {rows:,} rows")
            yield contest(bench, row, ours("process.command", arguments, "as found"), [], repeats=repeats)


def splitting(family, bench):
    """`split` may take three times as long as `predictive_draws`."""
    statement = outcomes.case(family)[0] if family in outcomes.KINDS else cases.simulated(family).statement
    entry = ours("ours.predictions", statement, SPLIT_ROWS)
    row = Row(f"`split` against `predictive_draws`, {family}, {SPLIT_ROWS:,} rows", 1 / 3)
    draws = replace(entry, name="predictive_draws", options={"feature": "predictive_draws"})
    yield contest(bench, row, replace(entry, options={"feature": "split"}), [draws], distance=None)


JOBS = {
    "python-small": partial(python, 300, None),
    "python-large": partial(python, 30_000, 1),
    "command-small": partial(command_line, 300, 1),
    "command-large": partial(command_line, 30_000, 1),
    **{f"split-{family}": partial(splitting, family) for family in SPLIT_FAMILIES},
}
