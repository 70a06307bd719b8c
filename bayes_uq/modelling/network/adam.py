"""Adam (Kingma and Ba 2015) on the network's compiled pass, for a batch of members in one call."""

import math

import numpy as np

from bayes_uq.arrays import Array
from bayes_uq.modelling.network import kernel
from bayes_uq.native.compiling import DOUBLE, Pointer, call, compiled, doubles, inlined, integers

MOMENTUM = 0.9
MEMORY = 0.99  # of the squared gradient; it shrinks as the noise is learnt, so the usual 0.999 lags
GUARD = 1e-8
STEP_COUNTERS = 2**36  # random counters that one step may use
PER_ROW = (kernel.FIRST, kernel.SECOND, kernel.WEIGHTS, kernel.OFFSET)


@compiled
def climb(function: int, plans: Array, state: Array, rates: Array, done: int, batch: int) -> None:
    """Take a step of each size in `rates`, after `done` earlier ones, on `batch` random rows or on all.

    `state` is (member, 3, size): theta, and the running means of its gradient and of that squared. A plan's
    NOISE is its member's seed.
    """
    size = state.shape[2]
    gradient, table = np.empty(size + 1), np.empty((plans[0, kernel.WIDTHS] + len(PER_ROW)) * batch)
    at = np.int64(gradient.ctypes.data)
    for m in range(len(plans)):
        own, theta, mean, square = plans[m].copy(), state[m, 0], state[m, 1], state[m, 2]
        whole_at, own_at = np.int64(plans[m].ctypes.data), np.int64(own.ctypes.data)
        for s in range(len(rates)):
            step = done + s + 1
            own[kernel.NOISE] = plans[m, kernel.NOISE] + step * STEP_COUNTERS
            if batch < plans[m, kernel.ROWS]:
                _gather(integers(whole_at), integers(own_at), batch, np.int64(table.ctypes.data))
            call(function, (size, np.int64(theta.ctypes.data), at, at + size * DOUBLE, own_at))
            rate = rates[s] * math.sqrt(1 - MEMORY**step) / (1 - MOMENTUM**step)
            for i in range(size):
                mean[i] += (1 - MOMENTUM) * (gradient[i] - mean[i])
                square[i] += (1 - MEMORY) * (gradient[i] * gradient[i] - square[i])
                theta[i] += rate * mean[i] / (math.sqrt(square[i]) + GUARD)


@inlined
def _gather(whole: Pointer, own: Pointer, batch: int, table: int) -> None:
    """Copy `batch` rows, drawn with replacement, into `table`, and point the plan `own` at them."""
    columns, rows = whole[kernel.WIDTHS], whole[kernel.ROWS]
    own[kernel.ROWS], own[kernel.SPACING], own[kernel.INPUTS] = batch, batch, table
    for c in range(columns + len(PER_ROW)):
        target = table + c * batch * DOUBLE
        if c < columns:
            source = whole[kernel.INPUTS] + c * rows * DOUBLE
        else:
            source = whole[PER_ROW[c - columns]]
            own[PER_ROW[c - columns]] = target if source else 0
        for i in range(batch if source else 0):
            doubles(target)[i] = doubles(source)[np.int64(rows * kernel.uniform(own[kernel.NOISE] - 1 - i))]
