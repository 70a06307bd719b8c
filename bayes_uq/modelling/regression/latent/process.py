"""The compiled change of variables for a Gaussian process, whose waves' sds d follow its sd and its lengths.

It is that of `kernel.py` for one level with many effects: M = I + D A D = L L', and v = L^-T (L^-1 D c + z). Only
the first `head` waves take part. The data see little of the others, which come first, each as if it were alone.
The coefficients, which were drawn as if the waves stood at their mode, then shift with them.
"""

import math
from collections.abc import Mapping
from typing import Any

from bayes_uq.native.compiling import entry_point, inlined, summing
from bayes_uq.native.elementary import exp, log
from bayes_uq.native.memory import DOUBLE, Pointer, doubles, integers
from bayes_uq.native.plan import Layout, Shaped
from bayes_uq.native.products import BAND, combine, fill, project


def _fits(plan: Mapping[str, Any]) -> bool:
    return (
        plan["head"] <= plan["waves"]
        and plan["hyper"] + plan["inputs"] < plan["population"] <= plan["width"] <= plan["first"]
    )


LAYOUT = Layout(
    _fits,
    first=int,  # its place in theta, and in z
    hyper=int,  # that of its sd, which its lengths follow
    waves=int,
    head=int,
    inputs=int,
    width=int,
    power=Shaped("1"),
    log_weights=Shaped("waves"),
    bends=Shaped("inputs waves"),
    own=Shaped("head waves"),  # A
    alone=Shaped("waves"),  # for a wave beyond the head, its own entry of A with the head integrated out
    pull=Shaped("waves"),
    coupling=Shaped("width head"),  # to the first of theta
    population=int,
    shift=Shaped("population waves"),
    shifted=Shaped("population"),  # where the waves are 0
)
AT = LAYOUT.at
# What `step` is told of the present call, as addresses. `state` holds the signed sd and the likelihood's scale; then
# the forward step's value, and the backward step's gradient in the logarithm of that scale.
Z, THETA, MOVED, SLOPES, GRADIENT, STATE, ROOM, CALL = range(8)
FORWARD, EXPAND, BACKWARD = range(3)
LINES = 11  # of its room, before two matrices


@entry_point
def step(plan_at: int, call_at: int, kind: int) -> int:
    if kind == BACKWARD:
        _backward(plan_at, call_at)
    else:
        _forward(plan_at, call_at, kind == EXPAND)
    return 0


@inlined
def _kept(room: int, line: int) -> tuple[Pointer, Pointer, Pointer, Pointer, Pointer]:
    """The first lines of the room, which the forward step leaves for the backward one."""
    return (
        doubles(room),
        doubles(room + line),
        doubles(room + 2 * line),
        doubles(room + 3 * line),
        doubles(room + 4 * line),
    )


@summing
def _forward(plan_at: int, call_at: int, expand: bool) -> None:
    plan, given = integers(plan_at), integers(call_at)
    n, r, room, state = plan[AT.waves], plan[AT.head], given[ROOM], doubles(given[STATE])
    line, z, u_at = n * DOUBLE, doubles(given[Z] + plan[AT.first] * DOUBLE), given[THETA] + plan[AT.first] * DOUBLE
    d, falls, c, w, v = _kept(room, line)
    u, level, value = doubles(u_at), 0.0, 0.0
    fill(room + line, n, 1.0)
    for k in range(plan[AT.inputs]):
        log_length, bends = doubles(given[THETA])[plan[AT.hyper] + 1 + k], doubles(plan[AT.bends] + k * line)
        level, square = level + log_length / 2, math.exp(2 * log_length)
        for j in range(n):
            falls[j] += square * bends[j]
    sd, scale, power, log_weights = state[0], state[1], doubles(plan[AT.power])[0], doubles(plan[AT.log_weights])
    for j in range(n):
        d[j] = sd * exp(log_weights[j] + level - power * log(falls[j]))
    alone, pull, roots = doubles(plan[AT.alone]), doubles(plan[AT.pull]), doubles(room + 10 * line)
    for j in range(r, n):
        roots[j] = 1 / math.sqrt(1 + scale * alone[j] * d[j] * d[j])
        w[j] = scale * d[j] * pull[j] * roots[j]
        v[j] = (w[j] + z[j]) * roots[j]
        u[j], value = d[j] * v[j], value + log(roots[j])
    fill(room + 2 * line, r, 0.0)
    combine(plan[AT.coupling], plan[AT.width], r, r, given[MOVED], room + 2 * line)
    project(plan[AT.own] + r * DOUBLE, r, n, n - r, u_at + r * DOUBLE, room + 2 * line)
    for j in range(r):
        w[j] = c[j] = scale * d[j] * (pull[j] - c[j])
    upper = room + LINES * line
    value += _factorise(plan[AT.own], n, r, room, scale, upper, room + 5 * line)
    _lower_solve(upper, r, room + 3 * line)
    for i in range(r - 1, -1, -1):
        row, rest = doubles(upper + i * r * DOUBLE), w[i] + z[i]
        for j in range(i + 1, r):
            rest -= row[j] * v[j]
        v[i] = rest * row[i]
        u[i] = d[i] * v[i]
    for j in range(n):
        value += log(abs(d[j])) if expand else -0.5 * v[j] * v[j]
    state[2] = value
    for p in range(plan[AT.population]):
        shift, moved = doubles(plan[AT.shift] + p * line), doubles(plan[AT.shifted])[p]
        for j in range(n):
            moved += shift[j] * u[j]
        doubles(given[THETA])[p] += moved
        doubles(given[MOVED])[p] += moved


@summing
def _backward(plan_at: int, call_at: int) -> None:
    """With G twice the gradient in M, the gradient in a head wave's log d is v^2 - 1 - G_jj."""
    plan, given = integers(plan_at), integers(call_at)
    n, r, room, state = plan[AT.waves], plan[AT.head], given[ROOM], doubles(given[STATE])
    line, at, upper = n * DOUBLE, plan[AT.first] * DOUBLE, room + LINES * n * DOUBLE
    z, in_z, in_u = doubles(given[Z] + at), doubles(given[GRADIENT] + at), doubles(given[SLOPES] + at)
    d, falls, c, w, v = _kept(room, line)
    in_log, through, ws, ys = (
        doubles(room + 6 * line),
        doubles(room + 7 * line),
        doubles(room + 8 * line),
        doubles(room + 9 * line),
    )
    combine(plan[AT.shift], plan[AT.population], n, n, given[SLOPES], given[SLOPES] + at)
    for j in range(r):
        in_z[j] = d[j] * in_u[j] - v[j]
    _lower_solve(upper, r, given[GRADIENT] + at)
    inverse = upper + r * r * DOUBLE
    _invert(upper, r, inverse, room + 5 * line)
    fill(room + 6 * line, 4 * n, 0.0)
    for a in range(r):  # in_log gathers -G_jj, and `ys` ends as L^-T times the gradient in z
        x, y_a, w_a, t_a = doubles(inverse + a * r * DOUBLE), in_z[a], w[a], w[a] + z[a]
        for j in range(a + 1):
            in_log[j] += x[j] * (x[j] * (1 + y_a * (w_a + t_a)) + 2 * (y_a * ws[j] + t_a * ys[j]))
            ws[j] += w_a * x[j]
            ys[j] += y_a * x[j]
    in_scale = 0.0
    for j in range(r):
        in_log[j] += v[j] * v[j] - 1
        in_scale += 0.5 * (c[j] * ys[j] + in_log[j] - v[j] * d[j] * in_u[j])
        through[j] = -state[1] * d[j] * ys[j]
    project(plan[AT.coupling], plan[AT.width], r, r, room + 7 * line, given[SLOPES])
    combine(plan[AT.own] + r * DOUBLE, r, n, n - r, room + 7 * line, given[SLOPES] + at + r * DOUBLE)
    for j in range(r, n):
        root = doubles(room + 10 * line)[j]
        in_z[j] = (d[j] * in_u[j] - v[j]) * root
        in_log[j] = v[j] * v[j] - 1 + root * root * (1 + in_z[j] * (2 * w[j] + z[j]))
        in_scale += 0.5 * (w[j] * in_z[j] + in_log[j] - v[j] * d[j] * in_u[j])
    slopes, in_sd = doubles(given[SLOPES] + plan[AT.hyper] * DOUBLE), 0.0
    for j in range(n):
        in_sd += in_log[j]
    slopes[0] += in_sd
    for k in range(plan[AT.inputs]):
        bends, fallen = doubles(plan[AT.bends] + k * line), 0.0
        for j in range(n):
            fallen += in_log[j] * bends[j] / falls[j]
        square = math.exp(2 * doubles(given[THETA])[plan[AT.hyper] + 1 + k])
        slopes[1 + k] += in_sd / 2 - 2 * doubles(plan[AT.power])[0] * square * fallen
    state[2] = in_scale


@summing
def _factorise(own: int, stride: int, r: int, d_at: int, scale: float, upper: int, spare: int) -> float:
    """L' row by row, with reciprocals on its diagonal; gives minus log det L."""
    d, column, value = doubles(d_at), doubles(spare), 0.0
    for i in range(r):
        row, a, weight = doubles(upper + i * r * DOUBLE), doubles(own + i * stride * DOUBLE), scale * d[i]
        for j in range(i, r):
            row[j] = weight * a[j] * d[j]
        for k in range(i):
            column[k] = -doubles(upper)[k * r + i]
        combine(upper + i * DOUBLE, i, r, r - i, spare, upper + (i * r + i) * DOUBLE)
        reciprocal = 1 / math.sqrt(1 + row[i])
        for j in range(i + 1, r):
            row[j] *= reciprocal
        row[i] = reciprocal
        value += log(reciprocal)
    return value


@summing
def _lower_solve(upper: int, r: int, x_at: int) -> None:
    x = doubles(x_at)
    for i in range(r):
        row = doubles(upper + i * r * DOUBLE)
        x[i] = solved = x[i] * row[i]
        for j in range(i + 1, r):
            x[j] -= solved * row[j]


@summing
def _invert(upper: int, r: int, inverse: int, spare: int) -> None:
    """L^-1 row by row."""
    column = doubles(spare)
    fill(inverse, r * r, 0.0)
    for i in range(r):
        reciprocal, row = doubles(upper)[i * r + i], inverse + i * r * DOUBLE
        for k in range(i):
            column[k] = -doubles(upper)[k * r + i] * reciprocal
        for k in range(0, i, BAND):
            combine(inverse + k * r * DOUBLE, min(BAND, i - k), r, min(k + BAND, r), spare + k * DOUBLE, row)
        doubles(row)[i] = reciprocal
