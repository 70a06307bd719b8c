"""A network's forward and backward pass, compiled once for NUTS, training, predictions and Jacobians.

theta holds each layer's (unit, input) weights and then its biases. The last layer has a bias for every
predictor of the family, and weights for the first `heads` of them; the others are the same in every row.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from bayes_uq.families.kernel import BLOCK, LINE, STRIDE, work_lines
from bayes_uq.modelling.observations import SLOTS
from bayes_uq.native.compiling import entry_point, inlined
from bayes_uq.native.elementary import exp
from bayes_uq.native.memory import CACHE_LINE, DOUBLE, NOT_FINITE, Pointer, call, doubles, free, integers, malloc
from bayes_uq.native.plan import Layout, Shaped
from bayes_uq.native.products import combine, copy, fill, project, total, weigh

# The doubles of `outputs`, for each predictor: eta = CENTRE + UNIT * output, and a log scale starts at START.
CENTRE, UNIT, START, OUTPUT = range(4)
# The doubles of `tuning`. For the posterior itself, MULTIPLE is 1 and the four after it are 0.
CONSTANT, MULTIPLE, BETA, DROPOUT, BOUND, HELD = range(6)


def _fits(plan: Mapping[str, Any]) -> bool:
    widths, count = plan["widths"], plan["predictors"]
    size = widths[1:] @ (widths[:-1] + 1) + plan["heads"] * widths[-1] + count
    sizes = plan["columns"], plan["units"], plan["depth"] + 1, plan["size"]
    return sizes == (widths[0], widths[1:].sum(), len(widths), size) and max(plan["locations"], plan["heads"]) <= count


LAYOUT = Layout(
    _fits,
    size=int,
    **SLOTS | {"response": Shaped("arrays rows", optional=True)},
    columns=int,
    inputs=Shaped("columns rows"),
    precision=Shaped("size", optional=True),
    anchor=Shaped("size", optional=True),  # the prior's centre, if it is not 0
    predictors=int,
    tilt=Shaped("predictors rows", optional=True),  # added to each row's gradient in eta, and not to the value
    tilted_at=Shaped("rows", optional=True),  # the log scale for which the tilts were drawn, if there is one
    spreads=int,  # whether that scale is a location's sigma
    outputs=Shaped(f"predictors {OUTPUT}"),
    tuning=Shaped("6"),
    locations=int,
    heads=int,
    units=int,
    depth=int,
    widths=Shaped("layers", below="bound"),  # of the inputs and of the hidden layers
    noise=int,
    eta=Shaped("predictors rows", optional=True),
    selected=int,
)
AT = LAYOUT.at
PER_LINE = CACHE_LINE // DOUBLE


@entry_point
def network_pass(size: int, theta: int, gradient: int, result: int, plan_at: int) -> int:
    """A density, unless the plan asks for something else.

    With `eta`, it only writes the (predictor, row) predictions there. With no `kernel`, the gradient is that of
    the `selected` predictor, summed over the rows.
    """
    plan = integers(plan_at)
    count, tuning = plan[AT.predictors], doubles(plan[AT.tuning])
    memory = malloc((work_lines(count, False) + plan[AT.units] + 1) * LINE + size * DOUBLE + CACHE_LINE)
    spare = memory + -memory % CACHE_LINE
    work = spare + LINE
    hidden, slopes = work + work_lines(count, False) * LINE, work + (count + 1) * LINE
    value = plain = tempered = 0.0
    fill(gradient, 0 if plan[AT.eta] else size, 0.0)
    for start in range(0, plan[AT.rows], BLOCK):
        rows, at = min(BLOCK, plan[AT.rows] - start), start * DOUBLE
        _forward(plan, theta, start, rows, hidden, work)
        if plan[AT.eta]:
            for k in range(count):
                copy(work + k * LINE, rows, plan[AT.eta] + k * plan[AT.rows] * DOUBLE + at)
            continue
        if plan[AT.kernel]:
            _likelihood(plan, at, rows, work, spare)
            value += total(work + count * LINE, rows)
            plain += total(plan[AT.weights] + at, rows) if plan[AT.weights] else rows
            tempered += total(spare, rows)
        else:
            for k in range(count):
                fill(slopes + k * LINE, rows, 1.0 if k == plan[AT.selected] else 0.0)
        _backward(plan, theta, gradient, size, start, rows, hidden, slopes, spare)
    free(memory)
    if plan[AT.eta] or not plan[AT.kernel]:
        return 0
    # beta-NLL moves weight between rows; the total stays, so that the prior counts as much as before.
    multiple = tuning[MULTIPLE] * (plain / tempered if tuning[BETA] and tempered else 1.0)
    weight, slope, precision = doubles(theta), doubles(gradient), doubles(plan[AT.precision])
    value = tuning[CONSTANT] + multiple * value
    for i in range(size):
        apart = weight[i] - doubles(plan[AT.anchor])[i] if plan[AT.anchor] else weight[i]
        value -= 0.5 * precision[i] * apart * apart
        slope[i] = multiple * slope[i] - precision[i] * apart
    doubles(result)[0] = value
    return 0 if math.isfinite(value + total(gradient, size)) else NOT_FINITE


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
    padded, dropout = rows + -rows % PER_LINE, doubles(plan[AT.tuning])[DROPOUT]
    source, spacing, noise = plan[AT.inputs] + start * DOUBLE, plan[AT.rows], plan[AT.noise] + start * plan[AT.units]
    for layer in range(plan[AT.depth]):
        inputs, units = integers(plan[AT.widths])[layer], integers(plan[AT.widths])[layer + 1]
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
    inputs = integers(plan[AT.widths])[plan[AT.depth]]
    for k in range(plan[AT.predictors]):
        line, output = work + k * LINE, doubles(plan[AT.outputs] + k * OUTPUT * DOUBLE)
        fill(line, rows, doubles(theta)[plan[AT.heads] * inputs + k])
        combine(source, inputs if k < plan[AT.heads] else 0, spacing, rows, theta + k * inputs * DOUBLE, line)
        eta, centre, unit = doubles(line), output[CENTRE], output[UNIT]
        for i in range(rows):
            eta[i] = centre + unit * eta[i]
    eta, offset = doubles(work), doubles(plan[AT.offset] + start * DOUBLE)
    for i in range(rows if plan[AT.offset] else 0):
        eta[i] += offset[i]


@inlined
def _likelihood(plan: Pointer, at: int, rows: int, work: int, spare: int) -> None:
    """Fill `work` with the weighted log density and its gradient in eta, and `spare` with the rows' weights."""
    count, tuning = plan[AT.predictors], doubles(plan[AT.tuning])
    bounded = count if tuning[BOUND] else 0
    reach = 0.0 if tuning[HELD] else tuning[BOUND]
    for k in range(plan[AT.locations], bounded):
        eta, start = doubles(work + k * LINE), doubles(plan[AT.outputs])[k * OUTPUT + START]
        for i in range(rows):
            eta[i] = min(max(eta[i], start - reach), start + reach)
    call(plan[AT.kernel], (plan[AT.response] + at, plan[AT.rows] * DOUBLE, work, rows, count, np.int64(0)))
    if plan[AT.tilt] and not tuning[HELD]:
        _tilt(plan, at, rows, work, spare)
    back = 0.0 if tuning[HELD] else 1.0  # a log scale that has left its bounds is pushed back in
    for k in range(plan[AT.locations], bounded):
        eta, start = doubles(work + k * LINE), doubles(plan[AT.outputs])[k * OUTPUT + START]
        slope = doubles(work + (count + 1 + k) * LINE)
        for i in range(rows):
            slope[i] = back if eta[i] <= start - reach else -back if eta[i] >= start + reach else slope[i]
    weight, log_sigma, power = doubles(spare), doubles(work + LINE), 2.0 * tuning[BETA]
    fill(spare, rows, 1.0)
    for i in range(rows if power else 0):
        weight[i] = exp(power * (log_sigma[i] - doubles(plan[AT.outputs])[OUTPUT + START]))
    if plan[AT.weights]:
        weigh(spare, rows, plan[AT.weights] + at)
    for line in range(count, 2 * count + 1 if power or plan[AT.weights] else 0):
        weigh(work + line * LINE, rows, spare)


@inlined
def _tilt(plan: Pointer, at: int, rows: int, work: int, spare: int) -> None:
    """A location's tilt goes as 1 / sigma, as its score does. Under any other scale, a row's tilts fade as that scale
    moves away: the likelihood can level off there, and a constant tilt would carry the member off."""
    count, factor, log_scale = plan[AT.predictors], doubles(spare), doubles(work + LINE)
    fill(spare, rows, 1.0)
    for i in range(rows if plan[AT.tilted_at] else 0):
        moved = log_scale[i] - doubles(plan[AT.tilted_at] + at)[i]
        factor[i] = exp(-moved if plan[AT.spreads] else -0.5 * moved * moved)
    for k in range(count):
        slope, tilt = doubles(work + (count + 1 + k) * LINE), doubles(plan[AT.tilt] + k * plan[AT.rows] * DOUBLE + at)
        for i in range(rows):
            slope[i] += tilt[i] * factor[i]
        fill(spare, rows if plan[AT.spreads] else 0, 1.0)


@inlined
def _backward(
    plan: Pointer, theta: int, gradient: int, size: int, start: int, rows: int, hidden: int, slopes: int, spare: int
) -> None:
    """Add the gradient in theta, from that in eta at `slopes`. Each layer's slopes replace its activations."""
    padded, dropout = rows + -rows % PER_LINE, doubles(plan[AT.tuning])[DROPOUT]
    for k in range(plan[AT.predictors]):
        slope, unit = doubles(slopes + k * LINE), doubles(plan[AT.outputs])[k * OUTPUT + UNIT]
        for i in range(rows):
            slope[i] *= unit
    column = hidden + plan[AT.units] * LINE  # one input's outgoing weights
    hidden += plan[AT.units] * padded * DOUBLE
    place, biases, units, apart = size, plan[AT.predictors], plan[AT.heads], STRIDE
    for layer in range(plan[AT.depth], -1, -1):
        inputs = integers(plan[AT.widths])[layer]
        place -= biases + units * inputs
        hidden -= inputs * padded * DOUBLE
        source, spacing = (hidden, padded) if layer else (plan[AT.inputs] + start * DOUBLE, plan[AT.rows])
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
