"""A network's forward and backward pass, compiled once for NUTS, training, predictions and Jacobians.

theta holds each layer's (unit, input) weights and then its biases. The last layer has a bias for every
predictor of the family, and weights for the first HEADS of them; the others are the same in every row.
A plan is an array of integers that holds the sizes and the addresses of everything that the pass reads.
"""

import math

import numpy as np

from bayes_uq.families.kernel import BLOCK, LINE, STRIDE, work_lines
from bayes_uq.native.compiling import (
    CACHE_LINE,
    DOUBLE,
    Pointer,
    call,
    doubles,
    entry_point,
    free,
    inlined,
    integers,
    malloc,
)
from bayes_uq.native.elementary import exp
from bayes_uq.native.products import combine, copy, fill, project, total, weigh

# The slots of a plan. INPUTS is (column, row), with columns SPACING doubles apart. After these slots come the
# widths of the inputs and of the DEPTH hidden layers.
(KERNEL, ROWS, SPACING, INPUTS, FIRST, SECOND, WEIGHTS, OFFSET, PRECISION, OUTPUTS, TUNING) = range(11)
(PREDICTORS, LOCATIONS, HEADS, UNITS, DEPTH, NOISE, ETA, SELECTED, WIDTHS) = range(11, 20)
# The doubles at OUTPUTS, for each predictor: eta = CENTRE + UNIT * output, and a log scale starts at START.
CENTRE, UNIT, START, OUTPUT = range(4)
# The doubles at TUNING. For the posterior itself, MULTIPLE is 1 and the four after it are 0.
CONSTANT, MULTIPLE, BETA, DROPOUT, BOUND, HELD = range(6)

PER_LINE = CACHE_LINE // DOUBLE


@entry_point
def network_pass(size: int, theta: int, gradient: int, result: int, plan_at: int) -> int:
    """A `CompiledDensity`, unless the plan asks for something else.

    With ETA, it only writes the (predictor, row) predictions there. With no KERNEL, the gradient is that of
    the predictor SELECTED, summed over the rows.
    """
    plan = integers(plan_at)
    count, tuning = plan[PREDICTORS], doubles(plan[TUNING])
    memory = malloc((work_lines(count, False) + plan[UNITS] + 1) * LINE + size * DOUBLE + CACHE_LINE)
    spare = memory + -memory % CACHE_LINE
    work = spare + LINE
    hidden, slopes = work + work_lines(count, False) * LINE, work + (count + 1) * LINE
    value = plain = tempered = 0.0
    fill(gradient, 0 if plan[ETA] else size, 0.0)
    for start in range(0, plan[ROWS], BLOCK):
        rows, at = min(BLOCK, plan[ROWS] - start), start * DOUBLE
        _forward(plan, theta, start, rows, hidden, work)
        if plan[ETA]:
            for k in range(count):
                copy(work + k * LINE, rows, plan[ETA] + k * plan[ROWS] * DOUBLE + at)
            continue
        if plan[KERNEL]:
            _likelihood(plan, at, rows, work, spare)
            value += total(work + count * LINE, rows)
            plain += total(plan[WEIGHTS] + at, rows) if plan[WEIGHTS] else rows
            tempered += total(spare, rows)
        else:
            for k in range(count):
                fill(slopes + k * LINE, rows, 1.0 if k == plan[SELECTED] else 0.0)
        _backward(plan, theta, gradient, size, start, rows, hidden, slopes, spare)
    free(memory)
    if plan[ETA] or not plan[KERNEL]:
        return 0
    # beta-NLL moves weight between rows; the total stays, so that the prior counts as much as before.
    multiple = tuning[MULTIPLE] * (plain / tempered if tuning[BETA] and tempered else 1.0)
    weight, slope, precision = doubles(theta), doubles(gradient), doubles(plan[PRECISION])
    value = tuning[CONSTANT] + multiple * value
    for i in range(size):
        value -= 0.5 * precision[i] * weight[i] * weight[i]
        slope[i] = multiple * slope[i] - precision[i] * weight[i]
    doubles(result)[0] = value
    return 0 if math.isfinite(value + total(gradient, size)) else 4  # nutpie counts 4 as a divergence


@inlined
def uniform(counter: int) -> float:
    """A number in [0, 1) that depends on the counter alone: SplitMix64 (Steele, Lea and Flood 2014)."""
    z = np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int32(z >> np.uint64(33)) * 2.0**-31


@inlined
def _forward(plan: Pointer, theta: int, start: int, rows: int, hidden: int, work: int) -> None:
    """Fill `hidden` with every unit's line of activations, and the first lines of `work` with eta."""
    padded, dropout = rows + -rows % PER_LINE, doubles(plan[TUNING])[DROPOUT]
    source, spacing, noise = plan[INPUTS] + start * DOUBLE, plan[SPACING], plan[NOISE] + start * plan[UNITS]
    for layer in range(plan[DEPTH]):
        inputs, units = plan[WIDTHS + layer], plan[WIDTHS + layer + 1]
        for j in range(units):
            line = hidden + j * padded * DOUBLE
            fill(line, padded, doubles(theta)[units * inputs + j])
            combine(source, inputs, spacing, rows, theta + j * inputs * DOUBLE, line)
        h = doubles(hidden)
        for i in range(units * padded):
            h[i] = 1.0 - 2.0 / (1.0 + exp(2.0 * h[i]))  # tanh
        boost = 1.0 / (1.0 - dropout)
        for i in range(units * padded if dropout else 0):
            h[i] = 0.0 if uniform(noise + i) < dropout else h[i] * boost
        source, spacing, noise = hidden, padded, noise + units * padded
        hidden += units * padded * DOUBLE
        theta += units * (inputs + 1) * DOUBLE
    inputs = plan[WIDTHS + plan[DEPTH]]
    for k in range(plan[PREDICTORS]):
        line, output = work + k * LINE, doubles(plan[OUTPUTS] + k * OUTPUT * DOUBLE)
        fill(line, rows, doubles(theta)[plan[HEADS] * inputs + k])
        combine(source, inputs if k < plan[HEADS] else 0, spacing, rows, theta + k * inputs * DOUBLE, line)
        eta, centre, unit = doubles(line), output[CENTRE], output[UNIT]
        for i in range(rows):
            eta[i] = centre + unit * eta[i]
    eta, offset = doubles(work), doubles(plan[OFFSET] + start * DOUBLE)
    for i in range(rows if plan[OFFSET] else 0):
        eta[i] += offset[i]


@inlined
def _likelihood(plan: Pointer, at: int, rows: int, work: int, spare: int) -> None:
    """Fill `work` with the weighted log density and its gradient in eta, and `spare` with the rows' weights."""
    count, tuning = plan[PREDICTORS], doubles(plan[TUNING])
    bounded = count if tuning[BOUND] else 0
    reach = 0.0 if tuning[HELD] else tuning[BOUND]
    for k in range(plan[LOCATIONS], bounded):
        eta, start = doubles(work + k * LINE), doubles(plan[OUTPUTS])[k * OUTPUT + START]
        for i in range(rows):
            eta[i] = min(max(eta[i], start - reach), start + reach)
    call(plan[KERNEL], (plan[FIRST] + at, plan[SECOND] + at, work, rows, count, np.int64(0)))
    back = 0.0 if tuning[HELD] else 1.0  # a log scale that has left its bounds is pushed back in
    for k in range(plan[LOCATIONS], bounded):
        eta, start = doubles(work + k * LINE), doubles(plan[OUTPUTS])[k * OUTPUT + START]
        slope = doubles(work + (count + 1 + k) * LINE)
        for i in range(rows):
            slope[i] = back if eta[i] <= start - reach else -back if eta[i] >= start + reach else slope[i]
    weight, log_sigma, power = doubles(spare), doubles(work + LINE), 2.0 * tuning[BETA]
    fill(spare, rows, 1.0)
    for i in range(rows if power else 0):
        weight[i] = exp(power * (log_sigma[i] - doubles(plan[OUTPUTS])[OUTPUT + START]))
    if plan[WEIGHTS]:
        weigh(spare, rows, plan[WEIGHTS] + at)
    for line in range(count, 2 * count + 1 if power or plan[WEIGHTS] else 0):
        weigh(work + line * LINE, rows, spare)


@inlined
def _backward(
    plan: Pointer, theta: int, gradient: int, size: int, start: int, rows: int, hidden: int, slopes: int, spare: int
) -> None:
    """Add the gradient in theta, from that in eta at `slopes`. Each layer's slopes replace its activations."""
    padded, dropout = rows + -rows % PER_LINE, doubles(plan[TUNING])[DROPOUT]
    for k in range(plan[PREDICTORS]):
        slope, unit = doubles(slopes + k * LINE), doubles(plan[OUTPUTS])[k * OUTPUT + UNIT]
        for i in range(rows):
            slope[i] *= unit
    column = hidden + plan[UNITS] * LINE  # one input's outgoing weights
    hidden += plan[UNITS] * padded * DOUBLE
    place, biases, units, apart = size, plan[PREDICTORS], plan[HEADS], STRIDE
    for layer in range(plan[DEPTH], -1, -1):
        inputs = plan[WIDTHS + layer]
        place -= biases + units * inputs
        hidden -= inputs * padded * DOUBLE
        source, spacing = (hidden, padded) if layer else (plan[INPUTS] + start * DOUBLE, plan[SPACING])
        for j in range(biases):
            line, target = slopes + j * apart * DOUBLE, gradient + (place + j * inputs) * DOUBLE
            project(source, inputs if j < units else 0, spacing, rows, line, target)
            doubles(gradient)[place + units * inputs + j] += total(line, rows)
        for c in range(inputs if layer else 0):
            for j in range(units):
                doubles(column)[j] = doubles(theta)[place + j * inputs + c]
            fill(spare, padded, 0.0)
            combine(slopes, units, apart, rows, column, spare)
            _through_tanh(doubles(hidden + c * padded * DOUBLE), doubles(spare), padded, dropout)
        slopes, biases, units, apart = hidden, inputs, inputs, padded


@inlined
def _through_tanh(h: Pointer, slope: Pointer, rows: int, dropout: float) -> None:
    """h = tanh(a) / kept has the derivative 1 / kept - kept h^2 in a; a unit that was dropped has none."""
    kept = 1.0 - dropout
    top = 1.0 / kept
    at_zero = 0.0 if dropout else 1.0
    for i in range(rows):
        h[i] = slope[i] * (at_zero if h[i] == 0.0 else top - kept * h[i] * h[i])
