"""The compiled change of variables in which NUTS samples a latent model.

From z it makes, in turn: the hyperparameters; the coefficients, whose mean and sd follow those; and each factor's
effects given all that came before, under a quadratic likelihood that was frozen at the mode. With M = I + root' A root
= L L' and the pull c = b - C x, a level has v = L^-T (L^-1 root' c + z). That is centred where a level has much data
and non-centred where it has little, at every sd. The Jacobians are included, so the posterior stays exact.

Where the likelihood really is quadratic, the largest factor's z is exactly standard normal, and is left out. Elsewhere
it is skewed, as in a group whose rows are all 0, and NUTS samples y in z = y + skew (sqrt(y^2 + BEND^2) - BEND).
Arrays are lines with an entry for each level, so that every loop vectorises.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from bayes_uq.modelling.regression.latent import process
from bayes_uq.native.compiling import entry_point, inlined, summing
from bayes_uq.native.elementary import log
from bayes_uq.native.memory import DOUBLE, NOT_FINITE, Pointer, call, doubles, free, integers, malloc
from bayes_uq.native.plan import Layout, Plan, Shaped, run
from bayes_uq.native.products import combine, copy, fill, project, total

BEND = 2.0

FACTOR = Layout(
    lambda plan: (
        plan["cells"] == plan["effects"] * plan["levels"]
        and plan["width"] <= plan["first"]
        and ((own := plan.get("process")) is None or (own["first"], own["waves"]) == (plan["first"], plan["cells"]))
    ),
    first=int,  # its place in theta, and in z
    effects=int,
    levels=int,
    width=int,
    members=int,
    hypers=Shaped("members 3", below="bound"),  # each member's first hyperparameter, its effects, and if they correlate
    own=Shaped("effects effects levels"),
    pull=Shaped("cells"),
    coupling=Shaped("width cells"),  # to the first of theta
    entries=int,  # and to others, one by one
    cells_of=Shaped("entries", below="cells"),
    places=Shaped("entries", below="first"),
    values=Shaped("entries"),
    rotation=Shaped("levels levels", optional=True),
    process=Plan,  # which does all of this instead, for a Gaussian process
    later=Plan,
)
F, P = FACTOR.at, process.AT


def _fits(plan: Mapping[str, Any]) -> bool:
    factor, population = plan["factor"], plan["population"]
    place = population
    while factor is not None:
        if factor["first"] != place or factor["hypers"][:, 1].sum() != factor["effects"]:
            return False
        last, factor = factor["cells"], factor["later"]
        place += last
    collapsed = last * (plan["sigma"] > 0 and not plan["expand"])
    sizes = plan["whole"], plan["size"] + collapsed, plan["hypers"] + plan["inners"]
    within = plan["inner"]["size"] <= place and plan["sigma"] < population and plan["skewed"] <= plan["size"]
    return sizes == (place, place, population) and within


LAYOUT = Layout(
    _fits,
    size=int,
    expand=int,  # write theta in place of the gradient, and the density's excess in place of its value
    inner=Plan,  # the log likelihood and the population's prior, in theta
    factor=Plan,  # the first
    whole=int,
    population=int,
    frozen=Shaped("whole"),
    hypers=int,
    hyper_places=Shaped("hypers", below="population"),
    hyper_centre=Shaped("hypers"),
    hyper_scale=Shaped("hypers hypers"),
    folds=Shaped("hypers"),  # where not 0, the sd is |fold * sinh(w)|, which passes smoothly through 0
    shears=Shaped("hypers hypers"),  # and it is multiplied by exp(shears @ (w - centre)), as an sd follows its lengths
    inners=int,
    inner_places=Shaped("inners", below="population"),
    inner_scale=Shaped("inners inners"),  # a line for each direction
    drift=Shaped("hypers inners"),
    shares=Shaped("hypers inners"),  # of each direction's variance, that grow as exp(2 hyper)
    caps=Shaped("inners"),  # the prior's share of each direction's precision, which bounds that growth
    skewed=int,
    skews=Shaped("skewed"),  # of the last variables
    noise=int,  # the place of log sigma, if the likelihood's curvature is 1 / sigma^2
    sigma=int,  # the same, if the largest factor is left out. The likelihood of the rest is then these:
    squares=Shaped("2"),  # the rows' weight, and the sum of squares
    slope=Shaped("whole"),
    terms=int,
    pairs=Shaped("2 terms", below="whole"),
    products=Shaped("terms"),
)
AT = LAYOUT.at


@entry_point
def density(size: int, y: int, gradient: int, result: int, plan_at: int) -> int:
    plan = integers(plan_at)
    whole, population, count, needed, at = plan[AT.whole], plan[AT.population], 0, 0, plan[AT.factor]
    while at:
        needed, count, at = needed + _room(integers(at)), count + 1, integers(at)[F.later]
    memory = malloc((4 * whole + 6 * population + 2 * count + needed) * DOUBLE)
    theta, moved, slopes, z = memory, memory + whole * DOUBLE, memory + 2 * whole * DOUBLE, memory + 3 * whole * DOUBLE
    small, plain = z + whole * DOUBLE, (size - plan[AT.skewed]) * DOUBLE
    copy(y, size, z)
    trail, room = integers(small + 6 * population * DOUBLE), small + (6 * population + 2 * count) * DOUBLE
    value = _skew(z + plain, plan[AT.skews], plan[AT.skewed]) + _population(plan, z, theta, moved, small)
    scale = math.exp(-2 * doubles(moved)[plan[AT.noise]]) if plan[AT.noise] else 1.0
    at = plan[AT.factor]
    for n in range(count):
        factor, trail[2 * n], trail[2 * n + 1] = integers(at), at, room
        collapsed = plan[AT.sigma] > 0 and n == count - 1
        if factor[F.process]:
            value += _process(factor, (z, theta, moved, slopes, gradient), small, room, scale, plan[AT.expand])
        else:
            value += _forward(factor, z, theta, moved, small, room, scale, collapsed, plan[AT.expand])
        if factor[F.later]:
            first, cells = factor[F.first] * DOUBLE, factor[F.effects] * factor[F.levels]
            copy(theta + first, cells, moved + first)
            _add(moved + first, -1.0, plan[AT.frozen] + first, cells)
        at, room = factor[F.later], room + _room(factor) * DOUBLE
    if plan[AT.expand]:
        copy(theta, whole, gradient)
        _unsign(plan, doubles(small), doubles(gradient))
    else:
        run(plan[AT.inner], integers(plan[AT.inner])[1], theta, slopes, result)
        value += doubles(result)[0]
        if plan[AT.sigma]:
            value += _quadratic(
                plan, integers(trail[2 * count - 2])[F.first], doubles(theta), doubles(moved), slopes, scale
            )
        fill(small + population * DOUBLE, population, 0.0)
        for n in range(count - 1, -1, -1):
            collapsed = plan[AT.sigma] > 0 and n == count - 1
            factor, room = integers(trail[2 * n]), trail[2 * n + 1]
            if factor[F.process]:
                in_scale = _process(factor, (z, theta, moved, slopes, gradient), small, room, scale, process.BACKWARD)
            else:
                in_scale = _backward(factor, z, gradient, slopes, small, population, theta, room, scale, collapsed)
            doubles(slopes)[plan[AT.noise]] -= 2 * in_scale if plan[AT.noise] else 0.0
        _population_back(plan, z, gradient, moved, slopes, small)
        _skew_back(y + plain, plan[AT.skews], plan[AT.skewed], gradient + plain)
    free(memory)
    doubles(result)[0] = value
    return 0 if math.isfinite(value + total(gradient, size)) else NOT_FINITE


# `small` has lines of the population's length: signed sds; the gradient in them; w; sds of directions; and two spare.


@inlined
def _population(plan: Pointer, z: int, theta_at: int, moved_at: int, small: int) -> float:
    hypers, inners, line = plan[AT.hypers], plan[AT.inners], plan[AT.population] * DOUBLE
    theta, moved, frozen, signed = doubles(theta_at), doubles(moved_at), doubles(plan[AT.frozen]), doubles(small)
    w, sds, drift, step = doubles(small + 2 * line), doubles(small + 3 * line), small + 4 * line, small + 5 * line
    copy(plan[AT.hyper_centre], hypers, small + 2 * line)
    project(plan[AT.hyper_scale], hypers, hypers, hypers, z, small + 2 * line)
    fill(small + 3 * line, inners, 1.0)
    fill(drift, inners, 0.0)
    value = 0.0
    for h in range(hypers):
        place, fold, centre = (
            integers(plan[AT.hyper_places])[h],
            doubles(plan[AT.folds])[h],
            doubles(plan[AT.hyper_centre])[h],
        )
        shears, sheared = doubles(plan[AT.shears] + h * hypers * DOUBLE), 0.0
        for k in range(hypers):
            sheared += shears[k] * (w[k] - doubles(plan[AT.hyper_centre])[k])
        if fold:
            signed[place], bent = fold * math.sinh(w[h]), math.log(math.cosh(w[h]))
            theta[place], even = math.log(abs(signed[place])), bent - math.log(math.cosh(centre))
            value += bent + math.log(fold) - theta[place]
        else:
            theta[place], signed[place], even = w[h], math.exp(w[h]), w[h] - centre
        if sheared:
            theta[place], signed[place] = theta[place] + sheared, signed[place] * math.exp(sheared)
        moved[place] = theta[place] - frozen[place]
        _add(drift, even, plan[AT.drift] + h * inners * DOUBLE, inners)
        _add(small + 3 * line, math.expm1(2 * moved[place]), plan[AT.shares] + h * inners * DOUBLE, inners)
    for i in range(inners):
        sds[i] = math.sqrt(sds[i] / (1 + doubles(plan[AT.caps])[i] * (sds[i] - 1)))
        doubles(step)[i] = sds[i] * doubles(z)[hypers + i]
    value += _sum_of_logs(small + 3 * line, inners)
    combine(plan[AT.inner_scale], inners, inners, inners, step, drift)
    for i in range(inners):
        place = integers(plan[AT.inner_places])[i]
        moved[place], theta[place] = doubles(drift)[i], frozen[place] + doubles(drift)[i]
    return value


@inlined
def _population_back(plan: Pointer, z: int, gradient: int, moved_at: int, slopes_at: int, small: int) -> None:
    hypers, inners, line = plan[AT.hypers], plan[AT.inners], plan[AT.population] * DOUBLE
    slopes, signed, in_signed, out = doubles(slopes_at), doubles(small), doubles(small + line), doubles(gradient)
    w, sds, own, in_variance = doubles(small + 2 * line), doubles(small + 3 * line), small + 4 * line, small + 5 * line
    for i in range(inners):
        doubles(own)[i] = slopes[integers(plan[AT.inner_places])[i]]
    fill(in_variance, inners, 0.0)
    project(plan[AT.inner_scale], inners, inners, inners, own, in_variance)
    for i in range(inners):
        out[hypers + i] = doubles(in_variance)[i] * sds[i]
        cap, variance = doubles(plan[AT.caps])[i], sds[i] * sds[i]
        in_log = out[hypers + i] * doubles(z)[hypers + i] + 1
        doubles(in_variance)[i] = in_log / variance * (1 - cap * variance) ** 2 / (1 - cap)
    for h in range(hypers):
        place, at = integers(plan[AT.hyper_places])[h], h * inners * DOUBLE
        in_log = slopes[place] + math.exp(2 * doubles(moved_at)[place]) * _dot(
            in_variance, plan[AT.shares] + at, inners
        )
        in_log, in_even = in_log + in_signed[place] * signed[place], _dot(own, plan[AT.drift] + at, inners)
        slope, in_signed[place] = math.tanh(w[h]), in_log
        w[h] = (in_log - 1) / slope + (in_even + 1) * slope if doubles(plan[AT.folds])[h] else in_log + in_even
    for h in range(hypers):
        _add(
            small + 2 * line,
            in_signed[integers(plan[AT.hyper_places])[h]],
            plan[AT.shears] + h * hypers * DOUBLE,
            hypers,
        )
    fill(gradient, hypers, 0.0)
    combine(plan[AT.hyper_scale], hypers, hypers, hypers, small + 2 * line, gradient)


@inlined
def _quadratic(plan: Pointer, rest: int, theta: Pointer, moved: Pointer, slopes_at: int, scale: float) -> float:
    """The log likelihood where the largest factor's effects are 0, from its sums of squares."""
    slopes, slope, pairs, terms = doubles(slopes_at), doubles(plan[AT.slope]), integers(plan[AT.pairs]), plan[AT.terms]
    weight, squares = doubles(plan[AT.squares])[0], doubles(plan[AT.squares])[1]
    fill(slopes_at + plan[AT.population] * DOUBLE, rest - plan[AT.population], 0.0)
    for i in range(rest):
        squares -= 2 * slope[i] * moved[i]
        slopes[i] += scale * slope[i]
    for n in range(terms):
        product = doubles(plan[AT.products])[n] * moved[pairs[terms + n]]
        squares += product * moved[pairs[n]]
        slopes[pairs[n]] -= scale * product
    slopes[plan[AT.sigma]] += scale * squares - weight
    return -0.5 * scale * squares - weight * theta[plan[AT.sigma]]


@inlined
def _room(factor: Pointer) -> int:
    """Two small matrices, then lines: three matrices of them, and five vectors."""
    q = factor[F.effects]
    if factor[F.process]:
        return process.CALL + 3 + process.LINES * factor[F.levels] + 2 * integers(factor[F.process])[P.head] ** 2
    return 2 * q * q + (3 * q * q + 5 * q) * factor[F.levels]


@inlined
def _process(factor: Pointer, arrays: tuple[int, ...], small: int, room: int, scale: float, kind: int) -> float:
    """A step by its own function, which only a model with a Gaussian process has to compile."""
    own, given, state = integers(factor[F.process]), integers(room), doubles(room + process.CALL * DOUBLE)
    for k in range(process.STATE):
        given[k] = arrays[k]
    given[process.STATE], given[process.ROOM] = room + process.CALL * DOUBLE, room + (process.CALL + 3) * DOUBLE
    state[0], state[1] = doubles(small)[own[P.hyper]], scale
    call(own[0], (factor[F.process], room, np.int64(kind)))
    return state[2]


@inlined
def _lines(factor: Pointer, room: int) -> tuple[int, int, int, int, int, int, int, int]:
    q, line = factor[F.effects], factor[F.levels] * DOUBLE
    first, matrix = room + 2 * q * q * DOUBLE, q * q * line
    c = first + 3 * matrix
    return (
        first,
        first + matrix,
        first + 2 * matrix,
        c,
        c + q * line,
        c + 2 * q * line,
        c + 3 * q * line,
        c + 4 * q * line,
    )


@inlined
def _root(factor: Pointer, theta: Pointer, signed: Pointer, root: Pointer) -> None:
    q, first = factor[F.effects], 0
    for m in range(factor[F.members]):
        member = integers(factor[F.hypers] + 3 * m * DOUBLE)
        for i in range(member[1]):
            left, row = signed[member[0] + i], (first + i) * q + first
            for k in range(i * member[2]):
                partial = theta[member[0] + member[1] + i * (i - 1) // 2 + k]
                root[row + k], left = left * math.tanh(partial), left / math.cosh(partial)
            root[row + i] = left
        first += member[1]


@inlined
def _root_back(factor: Pointer, theta: Pointer, small: int, population: int, root: Pointer, slopes: Pointer) -> None:
    """The gradient in the root follows it in memory."""
    q, first, signed, in_signed = factor[F.effects], 0, doubles(small), doubles(small + population * DOUBLE)
    for m in range(factor[F.members]):
        member = integers(factor[F.hypers] + 3 * m * DOUBLE)
        for i in range(member[1]):
            row = (first + i) * q + first
            later, left = root[q * q + row + i] * root[row + i], root[row + i]
            for k in range(i * member[2] - 1, -1, -1):
                place = member[0] + member[1] + i * (i - 1) // 2 + k
                slopes[place] += root[q * q + row + k] * left / math.cosh(theta[place]) - later * math.tanh(
                    theta[place]
                )
                later, left = later + root[q * q + row + k] * root[row + k], left * math.cosh(theta[place])
            in_signed[member[0] + i] += later / signed[member[0] + i]
        first += member[1]


@inlined
def _unsign(plan: Pointer, signed: Pointer, theta: Pointer) -> None:
    """A negative sd turns the sign of its correlations."""
    at = plan[AT.factor]
    while at:
        factor = integers(at)
        for m in range(factor[F.members]):
            member = integers(factor[F.hypers] + 3 * m * DOUBLE)
            for i in range(member[1] * member[2]):
                for k in range(i):
                    if signed[member[0] + i] * signed[member[0] + k] < 0:
                        theta[member[0] + member[1] + i * (i - 1) // 2 + k] *= -1
        at = factor[F.later]


@inlined
def _forward(
    factor: Pointer, z: int, theta: int, moved: int, small: int, room: int, scale: float, collapsed: bool, expand: int
) -> float:
    q, n, line, root = factor[F.effects], factor[F.levels], factor[F.levels] * DOUBLE, doubles(room)
    bent, lower, _, c, w, v, u, _ = _lines(factor, room)
    fill(room, 2 * q * q + 2 * q * q * n, 0.0)
    _root(factor, doubles(theta), doubles(small), root)
    fill(c, 2 * q * n, 0.0)
    combine(factor[F.coupling], factor[F.width], q * n, q * n, moved, c)
    pull, known, cells, places = doubles(c), doubles(moved), integers(factor[F.cells_of]), integers(factor[F.places])
    for e in range(factor[F.entries]):
        pull[cells[e]] += doubles(factor[F.values])[e] * known[places[e]]
    for i in range(q * n):
        pull[i] = scale * (doubles(factor[F.pull])[i] - pull[i])
    for m in range(q):
        for k in range(m + 1):
            _add(w + k * line, root[m * q + k], c + m * line, n)
            for i in range(q):
                _add(bent + (i * q + k) * line, scale * root[m * q + k], factor[F.own] + (i * q + m) * line, n)
    value = 0.0
    for i in range(q):
        for k in range(i + 1):
            entry = lower + (i * q + k) * line
            for m in range(i, q):
                _add(entry, root[m * q + i], bent + (m * q + k) * line, n)
            for m in range(k):
                _subtract(entry, lower + (i * q + m) * line, lower + (k * q + m) * line, n)
            if k < i:
                _times(entry, lower + (k * q + k) * line, n)
            else:  # the diagonal holds reciprocals
                _reciprocal_root(entry, n)
                value += _sum_of_logs(entry, n)
    _solve(lower, w, line, q, n, False)
    if collapsed and not expand:
        return value + 0.5 * _dot(w, w, q * n)
    own, target = z + factor[F.first] * DOUBLE, theta + factor[F.first] * DOUBLE
    copy(w, q * n, v)
    _add(v, 1.0, own, q * n)
    _solve(lower, v, line, q, n, True)
    fill(u, q * n, 0.0)
    fill(target, q * n, 0.0)
    for m in range(q):
        for k in range(m + 1):
            _add((u if factor[F.rotation] else target) + m * line, root[m * q + k], v + k * line, n)
        combine(factor[F.rotation], n if factor[F.rotation] else 0, n, n, u + m * line, target + m * line)
    if not expand:
        return value - 0.5 * _dot(v, v, q * n)
    for i in range(q):
        value += n * math.log(abs(root[i * q + i]))
    return value + (0.5 * _dot(own, own, q * n) if collapsed else 0.0)


@inlined
def _backward(
    factor: Pointer,
    z: int,
    gradient: int,
    slopes: int,
    small: int,
    population: int,
    theta: int,
    room: int,
    scale: float,
    collapsed: bool,
) -> float:
    """Take the gradient in its effects back to its z and to earlier parameters; gives that in log `scale`."""
    q, n, line, root = factor[F.effects], factor[F.levels], factor[F.levels] * DOUBLE, doubles(room)
    bent, lower, in_m, c, w, v, u, y = _lines(factor, room)
    own, in_u = z + factor[F.first] * DOUBLE, slopes + factor[F.first] * DOUBLE
    if collapsed:
        copy(w, q * n, y)
    else:
        if factor[F.rotation]:
            fill(u, q * n, 0.0)
            for m in range(q):
                project(factor[F.rotation], n, n, n, in_u + m * line, u + m * line)
            in_u = u
        fill(y, q * n, 0.0)
        _add(y, -1.0, v, q * n)
        for m in range(q):
            for k in range(m + 1):
                _add(y + k * line, root[m * q + k], in_u + m * line, n)
                root[q * q + m * q + k] = _dot(in_u + m * line, v + k * line, n)
        _solve(lower, y, line, q, n, False)
        copy(y, q * n, gradient + factor[F.first] * DOUBLE)
    for i in range(q):  # twice the gradient in M is L^-T (this, made symmetric) L^-1
        for k in range(i + 1):
            entry = in_m + (i * q + k) * line
            fill(entry, n, -1.0 if i == k else 0.0)
            _subtract(entry, y + i * line, w + k * line, n)
            if not collapsed:
                _subtract(entry, w + i * line, y + k * line, n)
                _subtract(entry, own + i * line, y + k * line, n)
            copy(entry, n if k < i else 0, in_m + (k * q + i) * line)
    for i in range(q):
        _solve(lower, in_m + i * line, q * line, q, n, True)
    for i in range(q):
        _solve(lower, in_m + i * q * line, line, q, n, True)
    _solve(lower, y, line, q, n, True)
    fill(w, q * n, 0.0)
    in_scale = 0.0
    for m in range(q):
        for k in range(m + 1):
            through_c, through_m = _dot(c + m * line, y + k * line, n), 0.0
            for i in range(q):
                through_m += _dot(bent + (m * q + i) * line, in_m + (i * q + k) * line, n)
            root[q * q + m * q + k] += through_c + through_m
            in_scale += root[m * q + k] * (through_c + 0.5 * through_m)
            _add(w + m * line, -scale * root[m * q + k], y + k * line, n)
    project(factor[F.coupling], factor[F.width], q * n, q * n, w, slopes)
    out, in_c, cells, places = doubles(slopes), doubles(w), integers(factor[F.cells_of]), integers(factor[F.places])
    for e in range(factor[F.entries]):
        out[places[e]] += doubles(factor[F.values])[e] * in_c[cells[e]]
    _root_back(factor, doubles(theta), small, population, root, out)
    return in_scale


@summing
def _skew(z_at: int, skews_at: int, n: int) -> float:
    """From y to z in place; gives the log Jacobian."""
    z, skews, result = doubles(z_at), doubles(skews_at), 0.0
    for i in range(n):
        root = np.sqrt(z[i] * z[i] + BEND**2)
        result += log(1 + skews[i] * z[i] / root)
        z[i] += skews[i] * (root - BEND)
    return result


@summing
def _skew_back(y_at: int, skews_at: int, n: int, gradient_at: int) -> None:
    y, skews, gradient = doubles(y_at), doubles(skews_at), doubles(gradient_at)
    for i in range(n):
        per_root = 1 / np.sqrt(y[i] * y[i] + BEND**2)
        slope = 1 + skews[i] * y[i] * per_root
        gradient[i] = gradient[i] * slope + skews[i] * BEND**2 * per_root * per_root * per_root / slope


@summing
def _solve(lower: int, x: int, apart: int, q: int, n: int, transposed: bool) -> None:
    """x = L^-1 x or L^-T x at each level, for lines of x that lie `apart` bytes apart."""
    for step in range(q):
        i = q - 1 - step if transposed else step
        for earlier in range(step):
            k = q - 1 - earlier if transposed else earlier
            _subtract(x + i * apart, lower + (max(i, k) * q + min(i, k)) * n * DOUBLE, x + k * apart, n)
        _times(x + i * apart, lower + (i * q + i) * n * DOUBLE, n)


@summing
def _add(target: int, weight: float, source: int, n: int) -> None:
    out, x = doubles(target), doubles(source)
    for i in range(n if weight else 0):
        out[i] += weight * x[i]


@summing
def _subtract(target: int, first: int, second: int, n: int) -> None:
    out, x, y = doubles(target), doubles(first), doubles(second)
    for i in range(n):
        out[i] -= x[i] * y[i]


@summing
def _times(target: int, source: int, n: int) -> None:
    out, x = doubles(target), doubles(source)
    for i in range(n):
        out[i] *= x[i]


@summing
def _dot(first: int, second: int, n: int) -> float:
    x, y, result = doubles(first), doubles(second), 0.0
    for i in range(n):
        result += x[i] * y[i]
    return result


@summing
def _reciprocal_root(target: int, n: int) -> None:
    out = doubles(target)
    for i in range(n):
        out[i] = 1.0 / np.sqrt(1.0 + out[i])


@summing
def _sum_of_logs(source: int, n: int) -> float:
    x, result = doubles(source), 0.0
    for i in range(n):
        result += log(x[i])
    return result
