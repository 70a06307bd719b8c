"""Distributions written as text: "Normal(80, 2)" in PyMC's names, or "80 +- 2"."""

import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import stats

from bayes_uq.arrays import Array
from bayes_uq.errors import InputError, listing, unknown
from bayes_uq.modelling.priors.compiled import read_call
from bayes_uq.propagation.sources import Stated, stated

PLUS_OR_MINUS = re.compile(r"±|\+/?-")


class _CurvilinearTrapezoid(stats.rv_continuous):
    """Uniform on ±w, where w is itself uniform on 1 ± d (JCGM 101, clause 6.4.3)."""

    def _argcheck(self, d: Array) -> Array:
        return (d > 0) & (d < 1)

    def _get_support(self, d: Array) -> tuple[Array, Array]:
        return -1 - d, 1 + d

    def _cdf(self, x: Array, d: Array) -> Array:
        edge = np.maximum(np.abs(x), 1 - d)
        return 0.5 + (x * np.log((1 + d) / edge) + np.sign(x) * (edge - 1 + d)) / (4 * d)

    def _ppf(self, chance: Array, d: Array) -> Array:
        grid = np.linspace(-1, 1, 20_001) * (1 + d.flat[0])
        return np.interp(chance, self._cdf(grid, d.flat[0]), grid)

    def _rvs(self, d: Array, size: Any = None, random_state: Any = None) -> Array:
        return random_state.uniform(1 - d, 1 + d, size) * random_state.uniform(-1, 1, size)

    def _stats(self, d: Array) -> tuple[float, Array, None, None]:
        return 0.0, 1 / 3 + d**2 / 9, None, None


def _trapezoid(lower: float, upper: float, d: float) -> Any:
    half = (upper - lower) / 2
    return _CurvilinearTrapezoid(name="curvilinear trapezoid")(d / half, lower + half, half)


def _truncated(mu: float, sigma: float, lower: float, upper: float) -> Any:
    return stats.truncnorm((lower - mu) / sigma, (upper - mu) / sigma, mu, sigma)


# Each one's arguments in order, and the SciPy distribution that they give.
DISTRIBUTIONS: dict[str, tuple[str, Callable[..., Any]]] = {
    "Normal": ("mu sigma", stats.norm),
    "Uniform": ("lower upper", lambda a, b: stats.uniform(a, b - a)),
    "Triangular": ("lower upper c", lambda a, b, c: stats.triang((c - a) / (b - a), a, b - a)),
    "Arcsine": ("lower upper", lambda a, b: stats.arcsine(a, b - a)),
    "CurvilinearTrapezoid": ("lower upper d", _trapezoid),
    "StudentT": ("nu mu sigma", stats.t),
    "Cauchy": ("alpha beta", stats.cauchy),
    "LogNormal": ("mu sigma", lambda mu, sigma: stats.lognorm(sigma, scale=math.exp(mu))),
    "HalfNormal": ("sigma", lambda sigma: stats.halfnorm(0, sigma)),
    "TruncatedNormal": ("mu sigma lower upper", _truncated),
    "Exponential": ("lam", lambda rate: stats.expon(0, 1 / rate)),
    "Gamma": ("alpha beta", lambda alpha, rate: stats.gamma(alpha, 0, 1 / rate)),
    "Beta": ("alpha beta", stats.beta),
    "Poisson": ("mu", stats.poisson),
}


def read_input(text: str, name: str) -> Stated | float:
    """A number, or a distribution; `u=` and `dof=` after its arguments go to `stated`. Nothing is run."""
    parts = PLUS_OR_MINUS.split(text)
    call = f"Normal({', '.join(parts)})" if len(parts) == 2 and "," not in text else text
    try:
        if not re.match(r"\s*[A-Z]", call) and "," not in call:
            return read_call(f"Number({call})", name)[1][0]
        kind, given, named = read_call(call, name)
    except (InputError, IndexError):
        raise InputError(
            f"The input {name!r} is {text!r}. Write a number, a mean and an sd such as '80 +- 2', or a "
            "distribution with finite numbers such as 'Uniform(1.1, 1.3)'."
        ) from None
    if kind not in DISTRIBUTIONS:
        raise unknown(f"distribution for {name!r} called", kind, DISTRIBUTIONS)
    keys, build = DISTRIBUTIONS[kind][0].split(), DISTRIBUTIONS[kind][1]
    linear = {key: named.pop(key) for key in ("u", "dof") if key in named}
    if len(given) > len(keys) or named.keys() != set(keys[len(given) :]):
        raise InputError(f"The input {name!r} is {text!r}, but {kind} takes {listing(keys)}.")
    try:
        return stated(build(*given, *(named[key] for key in keys[len(given) :])), **linear)
    except ArithmeticError:
        raise InputError(f"The input {name!r} is {text!r}, whose parameters are not valid.") from None
