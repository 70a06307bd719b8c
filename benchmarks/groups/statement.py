"""From a statement to its draws, compilation included, in a process that has already fitted a model."""

from dataclasses import replace

import cases
from contest import Row, contest
from groups.nuts import PLAN
from workers import Entry, ours

LAPLACE_DRAWS = 1000


def second_formula(bench):
    variants = [replace(cases.sine(), formula=f"y ~ poly(x, {3 + index})") for index in range(bench.repeats + 1)]
    inputs = ([case.problem() for case in variants], PLAN)
    yield contest(
        bench,
        Row("a second formula, statement to NUTS draws, 300 rows", 10),
        ours("ours.from_statement", [case.matched for case in variants], "nuts", 4000),
        [
            Entry("nutpie diag", "with_pymc.nuts_from_statement", inputs),
            Entry("bambi", "with_bambi.nuts_from_statement", inputs),
        ],
    )


def laplace(bench):
    for title, case in {"sine": cases.sine(), "two classes": cases.two_classes()}.items():
        yield contest(
            bench,
            Row(f"Laplace, statement to draws, {title}", 50),
            ours("ours.from_statement", [case.matched] * (bench.repeats + 1), "laplace", LAPLACE_DRAWS),
            [Entry("pymc-extras", "with_pymc.laplace_from_statement", (case.problem(), LAPLACE_DRAWS))],
        )


JOBS = {"second-formula": second_formula, "laplace": laplace}
