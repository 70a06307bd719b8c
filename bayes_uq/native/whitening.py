"""The coordinates that NUTS samples in, where the posterior is close to a standard normal.

With u = scale @ z, theta = mode + u, except that the first `count` entries of u are stretched by
exp(power * u[index]). That undoes the funnel between a regression's coefficients and its sigma. It is only a
change of variables, and the Jacobian is included, so the posterior stays exact.
"""

import math
from dataclasses import dataclass

import numpy as np

from bayes_uq.arrays import Array
from bayes_uq.native.compiling import DOUBLE, address, call, doubles, entry_point, free, integers, malloc
from bayes_uq.native.products import combine, fill, project

FUNCTION, DATA, CENTRE, SCALE, COUNT, INDEX, POWER = range(7)


@dataclass(frozen=True)
class CompiledDensity:
    """A C function `(size, theta*, gradient*, log_density*, data*) -> 0 if all is well`, and its data."""

    function: int
    data: int
    owner: object  # keeps both alive


@dataclass(frozen=True)
class Stretch:
    """The posterior sd of theta[:count] grows as exp(power * theta[index]), which NUTS can undo."""

    count: int = 0
    index: int = 0
    power: float = 0.0


@dataclass(frozen=True)
class Whitening:
    centre: Array
    scale: Array
    stretch: Stretch

    def theta(self, z: Array) -> Array:
        u, stretch = z @ self.scale.T, self.stretch
        u[..., : stretch.count] *= np.exp(stretch.power * u[..., stretch.index, None])
        return self.centre + u

    def log_jacobian(self, z: Array) -> Array:
        """The part of log |d theta / d z| that varies."""
        return self.stretch.count * self.stretch.power * (z @ self.scale[self.stretch.index])

    def density(self, inner: CompiledDensity) -> CompiledDensity:
        arrays = [np.ascontiguousarray(a, dtype=float) for a in (self.centre, self.scale, [self.stretch.power])]
        centre, scale, power = map(address, arrays)
        plan = np.array([inner.function, inner.data, centre, scale, self.stretch.count, self.stretch.index, power])
        return CompiledDensity(_whitened(), address(plan), (inner, arrays, plan))


@entry_point
def _whitened(size: int, z: int, gradient: int, result: int, plan_at: int) -> int:
    plan = integers(plan_at)
    memory = malloc(3 * size * DOUBLE)
    theta_at, inner_at = memory + size * DOUBLE, memory + 2 * size * DOUBLE
    u, theta, inner, centre = doubles(memory), doubles(theta_at), doubles(inner_at), doubles(plan[CENTRE])
    count, index, power = plan[COUNT], plan[INDEX], doubles(plan[POWER])[0]
    fill(memory, size, 0.0)
    project(plan[SCALE], size, size, size, z, memory)
    factor = math.exp(power * u[index]) if count else 1.0
    for i in range(count):
        u[i] *= factor
    for i in range(size):
        theta[i] = centre[i] + u[i]
    status = call(plan[FUNCTION], (size, theta_at, inner_at, result, plan[DATA]))
    doubles(result)[0] += count * power * u[index]
    for i in range(count):
        inner[index] += power * (inner[i] * u[i] + 1.0)
        inner[i] *= factor
    fill(gradient, size, 0.0)
    combine(plan[SCALE], size, size, size, inner_at, gradient)
    free(memory)
    return status
