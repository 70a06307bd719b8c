"""The compiled log posterior of a formula model: designs, a family's kernel and the priors in one pass.

The design is stored as (block, column, row), so that a block is still in cache when its gradient is taken.
A plan is an array of integers that holds the sizes and the addresses of everything that the pass reads.
"""

import math

import numpy as np

from bayes_uq.arrays import Array
from bayes_uq.families.kernel import BLOCK, LINE, work_lines
from bayes_uq.modelling.priors.compiled import Shape
from bayes_uq.native.compiling import (
    CACHE_LINE,
    DOUBLE,
    STACK,
    Pointer,
    call,
    compiled,
    doubles,
    entry_point,
    free,
    inlined,
    integers,
    malloc,
    stack,
)
from bayes_uq.native.products import combine, copy, fill, project, total, weigh

# The slots of a plan. After them come three for each predictor: first column, columns, first place in theta.
(KERNEL, SIZE, ROWS, PREDICTORS, COLUMNS, TABLE, FIRST, SECOND, WEIGHTS, OFFSET, CONSTANT) = range(11)
(PRIOR_COUNT, PRIOR_MATRIX, PRIOR_FORMS, LAYOUT) = range(11, 15)
# The doubles that describe one prior. Its row of the matrix is 0 outside LOW to HIGH.
(SHAPE, SHIFT, CENTRE, PER_SCALE, POWER, EXPONENTIATES, LOW, HIGH, FORM) = range(9)


@entry_point
def log_posterior(size: int, theta: int, gradient: int, result: int, plan_at: int) -> int:
    """A `CompiledDensity`. If `size` is negative, the lower triangle of the Hessian follows the gradient."""
    plan = integers(plan_at)
    curvature, size, count = size < 0, plan[SIZE], plan[PREDICTORS]
    hessian = gradient + size * DOUBLE
    fill(gradient, size * (size + 1) if curvature else size, 0.0)
    needed = (work_lines(count, curvature) + 1) * LINE + CACHE_LINE
    memory = stack() if needed <= STACK else malloc(needed)
    spare = memory + -memory % CACHE_LINE
    work = spare + LINE
    value = doubles(plan[CONSTANT])[0] + _prior(plan, theta, gradient, hessian if curvature else 0)
    for start in range(0, plan[ROWS], BLOCK):
        rows, at = min(BLOCK, plan[ROWS] - start), start * DOUBLE
        block = plan[TABLE] + at * plan[COLUMNS]
        for k in range(count):
            columns, width, place = _part(plan, block, k)
            if k == 0 and plan[OFFSET]:
                copy(plan[OFFSET] + at, rows, work)
            else:
                fill(work + k * LINE, rows, 0.0)
            combine(columns, width, BLOCK, rows, theta + place * DOUBLE, work + k * LINE)
        call(plan[KERNEL], (plan[FIRST] + at, plan[SECOND] + at, work, rows, count, np.int64(curvature)))
        for line in range(count, work_lines(count, curvature) if plan[WEIGHTS] else 0):
            weigh(work + line * LINE, rows, plan[WEIGHTS] + at)
        value += total(work + count * LINE, rows)
        for k in range(count):
            columns, width, place = _part(plan, block, k)
            project(columns, width, BLOCK, rows, work + (count + 1 + k) * LINE, gradient + place * DOUBLE)
        if curvature:
            _curvature(plan, block, rows, work + (2 * count + 1) * LINE, spare, hessian)
    if needed > STACK:
        free(memory)
    doubles(result)[0] = value
    return 0 if math.isfinite(value + total(gradient, size)) else 4  # nutpie counts 4 as a divergence


@inlined
def _part(plan: Pointer, block: int, k: int) -> tuple[int, int, int]:
    """Predictor k's columns in a block: their address, their number, and their first place in theta."""
    return block + plan[LAYOUT + 3 * k] * BLOCK * DOUBLE, plan[LAYOUT + 3 * k + 1], plan[LAYOUT + 3 * k + 2]


@inlined
def _curvature(plan: Pointer, block: int, rows: int, lines: int, spare: int, hessian: int) -> None:
    """Add X_k' diag(h_kj) X_j to the Hessian, for each pair of predictors j <= k."""
    weighted = doubles(spare)
    for k in range(plan[PREDICTORS]):
        columns, width, place = _part(plan, block, k)
        for j in range(k + 1):
            others, other_width, other_place = _part(plan, block, j)
            h = doubles(lines + (k * (k + 1) // 2 + j) * LINE)
            for c in range(width):
                column = doubles(columns + c * BLOCK * DOUBLE)
                for i in range(rows):
                    weighted[i] = h[i] * column[i]
                target = hessian + ((place + c) * plan[SIZE] + other_place) * DOUBLE
                project(others, c + 1 if j == k else other_width, BLOCK, rows, spare, target)


@inlined
def _prior(plan: Pointer, theta: int, gradient: int, hessian: int) -> float:
    """Add the priors' derivatives, and return their log density less its constant."""
    size, value = plan[SIZE], 0.0
    for j in range(plan[PRIOR_COUNT]):
        form = doubles(plan[PRIOR_FORMS] + j * FORM * DOUBLE)
        low, length = np.int64(form[LOW]), np.int64(form[HIGH] - form[LOW])
        row, u = doubles(plan[PRIOR_MATRIX] + (j * size + low) * DOUBLE), form[SHIFT]
        for i in range(length):
            u += row[i] * doubles(theta)[low + i]
        logp, slope, bend = _density(form, u)
        value += logp
        for i in range(length):
            doubles(gradient)[low + i] += slope * row[i]
        for i in range(length if hessian else 0):
            line, weight = doubles(hessian + ((low + i) * size + low) * DOUBLE), bend * row[i]
            for other in range(i + 1):
                line[other] += weight * row[other]
    return value


@inlined
def _density(form: Pointer, u: float) -> tuple[float, float, float]:
    """One prior's log density in u, with the Jacobian where it describes exp(u), and two derivatives."""
    x = math.exp(u) if form[EXPONENTIATES] else u
    z, a, shape = (x - form[CENTRE]) * form[PER_SCALE], form[POWER], form[SHAPE]
    if shape == Shape.NORMAL.value:
        logp, slope, bend = -0.5 * z * z, -z, -1.0
    elif shape == Shape.STUDENT.value:
        weight = (a + 1) / (a + z * z)
        logp, slope, bend = (
            -0.5 * (a + 1) * math.log1p(z * z / a),
            -weight * z,
            weight * (z * z - a) / (a + z * z),
        )
    elif shape == Shape.LOGISTIC.value:
        slope = -math.tanh(0.5 * z)
        logp, bend = -abs(z) - 2 * math.log1p(math.exp(-abs(z))), 0.5 * (slope * slope - 1)
    elif shape == Shape.GAMMA.value:
        logp, slope, bend = (a - 1) * math.log(z) - z, (a - 1) / z - 1, (1 - a) / (z * z)
    elif shape == Shape.INVERSE_GAMMA.value:
        logp, slope, bend = -(a + 1) * math.log(z) - 1 / z, (1 / z - a - 1) / z, (a + 1 - 2 / z) / (z * z)
    else:
        logp, slope, bend = 0.0, 0.0, 0.0
    slope, bend = slope * form[PER_SCALE], bend * form[PER_SCALE] ** 2
    if form[EXPONENTIATES]:
        return logp + u, slope * x + 1, (bend * x + slope) * x
    return logp, slope, bend


@compiled
def evaluate_each(function: int, plans: Array, theta: Array, curvature: Array, values: Array, out: Array) -> None:
    """Run `log_posterior` on each row of `theta` with its own plan; `out` takes gradients, then Hessians."""
    for m in range(len(theta)):
        size = -theta.shape[1] if curvature[m] else theta.shape[1]
        at, to = np.int64(theta[m].ctypes.data), np.int64(out[m].ctypes.data)
        result, plan = np.int64(values.ctypes.data) + m * DOUBLE, np.int64(plans[m].ctypes.data)
        call(function, (size, at, to, result, plan))
