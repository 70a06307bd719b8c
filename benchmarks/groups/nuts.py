"""NUTS: the smallest bulk ESS a second."""

from functools import partial

import cases
from contest import Row, contest
from judging import ess_ceiling, smallest_ess
from workers import Entry, ours

PLAN = {"chains": 4, "tune": 400, "draws": 1000}
SHORT_PLAN = {"chains": 1, "tune": 160, "draws": 400}  # the same share of warm-up; Stan needs 150 steps
FAMILIES = ["student-t", "lognormal", "gamma", "binomial", "poisson", "negative-binomial", "categorical"]


def peers(problem, plan) -> list[Entry]:
    inputs = (problem, plan)
    return [
        *(Entry(f"nutpie {way}", "with_pymc.nuts", inputs, {"adaptation": way}) for way in ("diag", "low_rank")),
        Entry("numpyro", "with_numpyro.nuts", inputs),
        Entry("cmdstan", "with_stan.nuts", inputs),
    ]


def job(title, build, target, bench, plan=PLAN, repeats=None):
    case = build()
    yield contest(
        bench,
        Row(f"NUTS, {title}, {len(case.data):,} rows", target, "ESS/s"),
        ours("ours.method", case.matched, "nuts", 4000),
        peers(case.problem(), plan),
        work=smallest_ess,
        most_work=ess_ceiling(plan["chains"] * plan["draws"]),
        repeats=repeats,
    )


JOBS = {
    "sine": partial(job, "sine", cases.sine, 4),
    "logistic": partial(job, "logistic", cases.two_classes, 4),
    "sine-large": partial(job, "sine", partial(cases.sine, 30_000), 10),
    "logistic-large": partial(job, "logistic, 20 columns", partial(cases.simulated, "bernoulli", 20_000, 20), 10),
    **{family: partial(job, family, partial(cases.simulated, family), 2) for family in FAMILIES},
    "wide": partial(job, "normal, 200 columns", partial(cases.simulated, "normal", columns=200), 2),
    "levels": partial(job, "normal, 50 levels", cases.fifty_levels, 2),
    "splines": partial(job, "splines for the mean and sigma", cases.splines, 2),
    "diamonds": partial(job, "diamonds", cases.diamonds, 2),
    "endometrial": partial(job, "endometrial", cases.endometrial, 2),
    "million": partial(
        job,
        "logistic (the peers take 1 chain of 400 draws)",
        partial(cases.simulated, "bernoulli", 1_000_000, 2),
        2,
        plan=SHORT_PLAN,
        repeats=1,
    ),
}
