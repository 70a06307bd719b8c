"""Two cores against one, which must give the very same draws."""

import os

import numpy as np

import cases
from contest import Row, contest
from workers import ours


def identical(peer, two, one) -> float:
    return 0.0 if all(np.array_equal(two[name], one[name]) for name in two) else float("inf")


def two_cores(bench):
    row = Row("NUTS on two cores, identical draws, sine, 30,000 rows", 1.7)
    if len(os.sched_getaffinity(0)) < 2:
        raise RuntimeError("this process has only one core")
    inputs = ("ours.method", cases.sine(30_000).statement, "nuts", 4000)
    yield contest(bench, row, ours(*inputs, cores=2), [ours(*inputs, name="one core", cores=1)], distance=identical)


JOBS = {"two-cores": two_cores}
