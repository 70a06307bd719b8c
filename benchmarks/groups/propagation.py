"""Propagation against bare NumPy, which gives two quantiles and nothing else."""

import math
from functools import partial

from contest import Row, contest
from sides.propagation import CASES
from workers import ours

TARGET = 1 / 1.5  # we may take one and a half times as long
REPEATS = 15  # a run takes some hundredths of a second


def distance(peer, our_ends, their_ends):
    pairs = zip(our_ends, their_ends, strict=True)
    return max(abs(end - theirs) / (math.sqrt(2) * error) for (end, error), theirs in pairs)


def million(case, bench):
    yield contest(
        bench,
        Row(f"propagate, a million draws, {case}", TARGET),
        ours("propagation.workbench", case),
        [ours("propagation.bare", case, name="numpy")],
        distance=distance,
        repeats=REPEATS,
    )


JOBS = {f"propagate-{case}": partial(million, case) for case in CASES}
