"""The coordinates that NUTS samples in, where the posterior is close to a standard normal.

With u = scale @ z, theta = mode + u, except that the first `count` entries of u are stretched by
exp(power * u[count]). That undoes the funnel between a regression's coefficients and its sigma. It is only a
change of variables, and the Jacobian is included, so the posterior stays exact.
"""

import math

import numpy as np

from bayes_uq.arrays import Array
from bayes_uq.native.compiling import entry_point
from bayes_uq.native.memory import DOUBLE, doubles, free, integers, malloc
from bayes_uq.native.plan import Layout, Plan, Shaped, bands_fit, bands_of, run
from bayes_uq.native.products import banded, fill

LAYOUT = Layout(
    lambda plan: (
        0 <= plan["stretched"] < plan["size"] == plan["inner"]["size"]
        and bands_fit(plan["bands"], plan["size"], plan["size"])
    ),
    size=int,
    inner=Plan,
    centre=Shaped("size"),
    scale=Shaped("size size"),
    bands=Shaped("stripes 2", below="bound"),
    stretched=int,
    power=Shaped("1"),
)
AT = LAYOUT.at


class Whitening:
    def __init__(self, inner: Plan, centre: Array, scale: Array, count: int = 0, power: float = 0.0) -> None:
        slots = {"scale": scale, "bands": bands_of(scale), "bound": 2**31, "stretched": count, "power": [power]}
        self.plan = Plan(_whitened, LAYOUT, inner=inner, centre=centre, **slots)

    def theta(self, z: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """The (chain, draw, size) draws as theta, and the part of log |d theta / d z| that varies."""
        u, count = z @ self.plan["scale"].T, self.plan["stretched"]
        stretch = self.plan["power"] * u[..., count]
        u[..., :count] *= np.exp(stretch[..., None])
        return self.plan["centre"] + u, count * stretch


@entry_point
def _whitened(size: int, z: int, gradient: int, result: int, plan_at: int) -> int:
    plan = integers(plan_at)
    memory = malloc(3 * size * DOUBLE)
    theta_at, inner_at = memory + size * DOUBLE, memory + 2 * size * DOUBLE
    u, theta, inner, centre = doubles(memory), doubles(theta_at), doubles(inner_at), doubles(plan[AT.centre])
    count, power = plan[AT.stretched], doubles(plan[AT.power])[0]
    fill(memory, size, 0.0)
    banded(plan[AT.scale], plan[AT.bands], size, size, memory, z, False)
    factor = math.exp(power * u[count]) if count else 1.0
    for i in range(count):
        u[i] *= factor
    for i in range(size):
        theta[i] = centre[i] + u[i]
    status = run(plan[AT.inner], size, theta_at, inner_at, result)
    doubles(result)[0] += count * power * u[count]
    for i in range(count):
        inner[count] += power * (inner[i] * u[i] + 1.0)
        inner[i] *= factor
    fill(gradient, size, 0.0)
    banded(plan[AT.scale], plan[AT.bands], size, size, inner_at, gradient, True)
    free(memory)
    return status
