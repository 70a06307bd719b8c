"""NUTS on ordinal, beta, Weibull, zero-inflated and censored outcomes: the smaller of bulk and tail ESS a second."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr

from cases import ROWS
from contest import Row, contest
from groups.nuts import PLAN
from judging import ess_ceiling, summarise
from outcome_problem import OutcomeProblem
from problem import Design
from workers import Entry, ours

COLUMNS = 5
# The options of `uq.Model`, and the parameters after the location.
KINDS = {
    "ordinal": ({"family": "ordinal"}, ["gap[1]", "gap[2]", "gap[3]"]),
    "beta": ({"family": "beta"}, ["phi"]),
    "weibull": ({"family": "weibull", "right_censored": "run"}, ["alpha"]),
    "zero-inflated-poisson": ({"family": "zero-inflated-poisson"}, ["zero_Intercept"]),
    "zero-inflated-negative-binomial": ({"family": "zero-inflated-negative-binomial"}, ["alpha", "zero_Intercept"]),
    "tobit": ({"family": "normal", "left_censored": "run"}, ["sigma"]),
    "probit": ({"link": "probit"}, []),
    "cloglog": ({"link": "cloglog"}, []),
}


def responses(kind, eta, rng):
    """y, and the run of rows that each belongs to."""
    match kind:
        case "ordinal":
            y = np.searchsorted([-1.5, 0, 1, 2.5], eta + rng.logistic(size=ROWS))
        case "beta":
            return rng.beta(10 * expit(eta), 10 * expit(-eta)), np.zeros(ROWS, int)
        case "weibull":
            time, limit = np.exp(eta) * rng.weibull(1.5, ROWS), rng.exponential(5, ROWS)
            return np.minimum(time, limit), 1 * (time > limit)
        case "tobit":
            y = np.maximum(rng.normal(eta), 0)
            return y, 1 * (y == 0)
        case "probit" | "cloglog":
            y = rng.binomial(1, ndtr(eta) if kind == "probit" else -np.expm1(-np.exp(eta)))
        case _:
            rate = np.exp(eta + 0.5) * (rng.gamma(3, 1 / 3, ROWS) if "binomial" in kind else 1)
            y = rng.poisson(rate) * (rng.random(ROWS) > 0.3)
            return y, 1 * (y > 0)
    return y, y


def case(kind):
    """Our statement and the peers' problem, on columns whose neighbours have correlation 0.7."""
    rng, lag = np.random.default_rng(1), abs(np.subtract.outer(np.arange(COLUMNS), np.arange(COLUMNS)))
    x = rng.multivariate_normal(np.zeros(COLUMNS), 0.7**lag, size=ROWS, method="cholesky")
    y, run = responses(kind, 0.5 + x @ rng.normal(size=COLUMNS) / np.sqrt(COLUMNS), rng)
    names, order, ends = (
        [f"x{k + 1}" for k in range(COLUMNS)],
        np.argsort(run, kind="stable"),
        np.bincount(run).cumsum(),
    )
    anchor, (options, others) = int(np.abs(2 * ends - ROWS).argmin()), KINDS[kind]
    first, sign = (f"cut[{anchor}|{anchor + 1}]", -1) if kind == "ordinal" else ("Intercept", 1)
    design = Design.of([first, *names], np.c_[np.full(ROWS, sign), x[order]])
    problem = OutcomeProblem(kind, y[order].astype(float), design, ends.tolist(), others, anchor)
    data = pd.DataFrame(x, columns=names).assign(y=y, run=run)
    return {"formula": f"y ~ {' + '.join(names)}", "data": data, "priors": problem.priors, **options}, problem


def job(kind, bench, stock=False):
    statement, problem = case(kind)
    inputs = (replace(problem, stock=stock), PLAN)
    peers = [Entry(f"nutpie {way}", "with_pymc.outcome", inputs, {"adaptation": way}) for way in ("diag", "low_rank")]
    yield contest(
        bench,
        Row(f"NUTS, {kind}{' as in the manuals' * stock}, {ROWS:,} rows", 4, "ESS/s"),
        ours("ours.method", statement, "nuts", 4000),
        [*peers, Entry("numpyro", "with_numpyro.outcome", inputs)],
        work=lambda draws: summarise(draws)["ess"],
        most_work=ess_ceiling(PLAN["chains"] * PLAN["draws"]),
    )


JOBS = {kind: partial(job, kind) for kind in KINDS}
JOBS |= {f"{kind}-stock": partial(job, kind, stock=True) for kind in ("weibull", "zero-inflated-poisson")}
