"""Adam (Kingma and Ba 2015) on the network's compiled pass, for a batch of members in one call."""

import math

import numpy as np

from bayes_uq.arrays import Array
from bayes_uq.modelling.network.kernel import AT, uniform
from bayes_uq.native.compiling import compiled, inlined
from bayes_uq.native.memory import DOUBLE, Pointer, doubles, integers
from bayes_uq.native.plan import run

MOMENTUM = 0.9
MEMORY = 0.99  # of the squared gradient; it shrinks as the noise is learnt, so the usual 0.999 lags
GUARD = 1e-8
STEP_COUNTERS = 2**36  # random counters that one step may use
PER_ROW = (AT.inputs, AT.response, AT.weights, AT.offset, AT.tilt, AT.tilted_at)


@compiled
def climb(plans: Array, state: Array, rates: Array, done: int, batch: int, adaptive: bool) -> None:
    """Take a step of each size in `rates`, after `done` earlier ones, on `batch` rows or on all.

    Each member goes through the rows in its own order, shuffled for each pass. Unless `adaptive`, the steps are those
    of plain gradient ascent with momentum.

    `state` is (member, 3, size): theta, and the running means of its gradient and of that squared. A plan's
    `noise` is its member's seed.
    """
    size = state.shape[2]
    lines, rows = plans[0, AT.columns] + plans[0, AT.arrays] + plans[0, AT.predictors] + 3, plans[0, AT.rows]
    gradient, table = np.empty(size + 1), np.empty(lines * batch)
    at = np.int64(gradient.ctypes.data)
    for m in range(len(plans)):
        own, theta, mean, square = plans[m].copy(), state[m, 0], state[m, 1], state[m, 2]
        whole_at, own_at = np.int64(plans[m].ctypes.data), np.int64(own.ctypes.data)
        order = np.arange(rows)
        for s in range(len(rates)):
            step = done + s + 1
            own[AT.noise] = plans[m, AT.noise] + step * STEP_COUNTERS
            if batch < rows:
                first = s % (rows // batch) * batch
                for i in range(first, first + batch):  # Fisher and Yates's shuffle, as far as it is needed
                    j = i + np.int64((rows - i) * uniform(own[AT.noise] - 1 - i))
                    order[i], order[j] = order[j], order[i]
                _gather(integers(whole_at), integers(own_at), order[first : first + batch], np.int64(table.ctypes.data))
            run(own_at, size, np.int64(theta.ctypes.data), at, at + size * DOUBLE)
            rate = rates[s] * math.sqrt(1 - MEMORY**step) / (1 - MOMENTUM**step)
            for i in range(size):
                mean[i] += (1 - MOMENTUM) * (gradient[i] - mean[i])
                square[i] += (1 - MEMORY) * (gradient[i] * gradient[i] - square[i])
                theta[i] += mean[i] * (rate / (math.sqrt(square[i]) + GUARD) if adaptive else rates[s] / (1 - MOMENTUM))


@inlined
def _gather(whole: Pointer, own: Pointer, chosen: Array, table: int) -> None:
    """Copy the `chosen` rows into `table`, and point the plan `own` at them."""
    rows, batch = whole[AT.rows], len(chosen)
    own[AT.rows] = batch
    for slot in PER_ROW:
        lines = whole[AT.columns] if slot == AT.inputs else whole[AT.arrays] if slot == AT.response else 1
        lines = whole[AT.predictors] if slot == AT.tilt else lines
        own[slot] = table if whole[slot] else 0
        for line in range(lines if whole[slot] else 0):
            source = doubles(whole[slot] + line * rows * DOUBLE)
            for i in range(batch):
                doubles(table)[i] = source[chosen[i]]
            table += batch * DOUBLE
