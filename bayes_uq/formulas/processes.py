"""gp(x) and gp(x, z): a Matérn Gaussian process, with a length scale for each input.

Within the data's bounding box it is a sum of waves, whose frequencies and weights are a quadrature rule for the
process's spectrum. The rule is fine near 0, for long length scales, and then even. It has no boundary: the variance is
the same everywhere. Beyond the box the waves would repeat, so there the exact process is conditioned on points within.
"""

import ast
import math
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from bayes_uq.arrays import Array, blocks
from bayes_uq.errors import InputError
from bayes_uq.formulas import expressions
from bayes_uq.formulas.curves import Curve, Resolved

# The correlation is this polynomial in r = sqrt(2 nu) distance / length, times exp(-r).
MATERN = {1.5: (1, 1), 2.5: (1 / 3, 1, 1), 3.5: (1 / 15, 2 / 5, 1, 1)}

# All of these are in units of an input's range.
SPACING, WIDENING = 2 * np.pi / 1.4, 0.55  # of the frequencies, at last; and the rate at which it grows to that
FIRST_REACH, FIRST_LONGEST = (40.0, 20.0), 1.0  # the highest frequency, for one input and two; the longest length
LONGER = (4.0, 1.5)  # how far the longest length lies above the fitted one; a second input makes that dear
MOST_FUNCTIONS = (400, 1000)  # for one input and two; a gradient costs the cube of those that the data see
USUAL_LENGTH = 1 / 3  # the median of the default prior
LAST_SIGNAL = 0.003  # the most that the last wave's prior variance may be, over the variance of its estimate
LAST_TURNS = 6.0  # the highest frequency times the length, at least: the waves then hold 99% of the variance
RINGS, POINT_SPACING = (10, 4), (2.1, 2.7)  # of the points along the box's edge, for one input and two; over the reach
LOG_RADII = np.arange(-6, 6, 0.5)  # of the frequencies in a draw of the exact process, times the length


class GaussianProcess(Curve):
    allowed, most_inputs, most_functions = ("nu",), 2, 400

    def __init__(self, call: ast.Call, names: tuple[str, ...]) -> None:
        super().__init__(call, names)
        self.nu, count = self.positive_option("nu") or 2.5, len(self.arguments)
        if self.nu not in MATERN:
            raise InputError(f"In {self.label!r}, nu is 1.5, 2.5 or 3.5, from rough to smooth, not {self.nu!r}.")
        self.lengths = tuple(map(expressions.spell, self.arguments))
        if len(set(self.lengths)) < count:
            raise InputError(f"{self.label!r} has the same input twice.")
        self.most_functions = MOST_FUNCTIONS[count - 1]
        self.power = (self.nu + count / 2) / 2
        reach = FIRST_REACH[count - 1]
        if "k" in self.options:
            reach = _rule(self.options["k"] // 2, FIRST_LONGEST)[0][-1]
        self.resolution = self.within_limit([reach] * count + [FIRST_LONGEST] * count)

    @property
    def usual_lengths(self) -> Array:
        return USUAL_LENGTH * self.range

    @staticmethod
    def _rules(resolution: list[float]) -> tuple[list[tuple[Array, Array]], Array]:
        """Each input's frequencies and weights, and the (wave, input) choices among them, the slowest first."""
        reaches, rules = resolution[: len(resolution) // 2], []
        for reach, longest in zip(reaches, resolution[len(reaches) :], strict=True):
            frequencies, weights = _rule(int(reach / SPACING) + 30, longest)
            rules.append((frequencies[: (count := np.searchsorted(frequencies, reach) + 1)], weights[:count]))
        choices = np.array(list(product(*(range(len(own)) for own, _ in rules))))
        radii = sum(np.square(own[choice] / own[-1]) for (own, _), choice in zip(rules, choices.T, strict=True))
        return rules, choices[np.argsort(radii, kind="stable")[: np.count_nonzero(np.less(radii, 1.1))]]

    def build(self, x: Array) -> int:
        rules, choices = self._rules(self.resolution)
        count = len(rules)
        # Each choice has a cosine or a sine of each input.
        phases = np.tile(list(product(range(2), repeat=count)), (len(choices), 1))
        choices, self._axes = choices.repeat(2**count, axis=0), [own for own, _ in rules]
        self._columns = (2 * choices + phases).T
        frequencies, weights = np.array(
            [np.take(rule, own, 1) for rule, own in zip(rules, choices.T, strict=True)]
        ).swapaxes(0, 1)
        self.bends = np.square(frequencies / self.range[:, None]) / (2 * self.nu)
        self.log_weights = (np.log(2 * weights / self.range[:, None]).sum(axis=0) + self._log_constant) / 2
        return len(choices)

    @property
    def _log_constant(self) -> float:
        """Of the spectrum, which is a Student-t's density on 2 nu degrees of freedom."""
        half = len(self.lengths) / 2
        return math.lgamma(self.nu + half) - math.lgamma(self.nu) - half * math.log(2 * self.nu * math.pi)

    def spread(self, log_lengths: Any, xp: Any = np) -> Any:
        """(..., wave) sds, over the process's own, from (..., input) logarithms of the lengths."""
        falls = self.power * xp.log1p(xp.exp(2 * log_lengths) @ self.bends)
        return xp.exp(self.log_weights + log_lengths.sum(axis=-1, keepdims=True) / 2 - falls)

    def basis(self, x: Array, state: dict[str, Any]) -> Array:
        """0 beyond the box."""
        x = (x - self.low) / self.range
        return self._waves(x) * ~_outside(x)[:, None]

    def _waves(self, x: Array) -> Array:
        basis = np.ones((len(x), 1))
        for column, frequencies, chosen in zip(x.T, self._axes, self._columns, strict=True):
            angles = (column[:, None] - 0.5) * frequencies
            basis = basis * np.stack([np.cos(angles), np.sin(angles)], axis=2).reshape(len(x), -1)[:, chosen]
        return basis

    def outside(self, frame: pd.DataFrame) -> Array:
        """The rows at which `beyond` gives the curve."""
        return np.flatnonzero(_outside((self.inputs(frame) - self.low) / self.range) & self.rows_of(frame))

    def beyond(self, hyper: Array, weights: Array, frame: pd.DataFrame, rng: np.random.Generator) -> Array:
        """(draw, row) values: a draw g of the exact process, moved to agree with the waves at the edge's points.

        By Matheron's rule that is g(x) + k(x, Z) K^-1 (f(Z) - g(Z)). Each draw is one function, whatever the rows.
        The part of f that is quicker than the waves is drawn too, as g's turned by a quarter, and is 0 at the edge.
        """
        points, x = self._edge(), (self.inputs(frame) - self.low) / self.range
        scales, values = self.range / np.exp(hyper[:, 1:]), np.empty((len(hyper), len(x)))
        frequencies, phases, sizes = self._free_waves(len(hyper), rng)
        frequencies, sizes = frequencies * scales[:, :, None], sizes * np.exp(hyper[:, :1])
        known, reaches = weights @ self._waves(points).T, np.array([[own[-1]] for own in self._axes])
        quick = sizes * (np.square(frequencies / reaches).sum(axis=1) > 1)
        nearest, places = np.unique(x.clip(0, 1), axis=0, return_inverse=True)

        def free(at: Array, draws: slice, omitted: bool = False) -> Array:
            angles = at @ frequencies[draws] + phases[draws, None] + omitted * np.pi / 2
            return np.matvec(np.cos(angles), (quick if omitted else sizes)[draws])

        for draws in blocks(len(hyper), len(points) * (len(points) + len(LOG_RADII))):
            within = self._correlation(points, points, scales[draws]) + 1e-13 * np.eye(len(points))
            gaps = known[draws] + free(points, draws, True) - free(points, draws)
            known[draws] = np.linalg.solve(within, gaps[..., None])[..., 0]
        for draws in blocks(len(hyper), len(x) * (len(points) + len(LOG_RADII))):
            near = self._correlation(x - x.clip(0, 1), 0 * x[:1], scales[draws])[..., 0]
            values[draws] = free(x, draws) - near * free(nearest, draws, True)[:, places]
            values[draws] += np.matvec(self._correlation(x, points, scales[draws]), known[draws])
        return values

    def _edge(self) -> Array:
        """(point, input): the outer rings of a grid about as fine as the waves. They screen off the rest."""
        counts = np.array([max(3, round(own[-1] / POINT_SPACING[len(self._axes) - 1])) for own in self._axes])
        grid = np.array(list(product(*(range(count + 1) for count in counts))))
        return grid[np.minimum(grid, counts - grid).min(axis=1) < RINGS[len(counts) - 1]] / counts

    def _free_waves(self, draws: int, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        """For each draw, (input, wave) frequencies, phases and sizes, whose covariance on average is the exact one."""
        count, step = len(self.lengths), LOG_RADII[1] - LOG_RADII[0]
        radii = np.exp(LOG_RADII + step * rng.random((draws, 1)))
        shares = step * 2 * np.pi ** (count - 1) * radii**count * np.exp(self._log_constant)
        shares /= (1 + radii**2 / (2 * self.nu)) ** (2 * self.power)
        directions = rng.standard_normal((draws, count, len(LOG_RADII)))
        directions *= radii[:, None] / np.linalg.norm(directions, axis=1, keepdims=True)
        return directions, rng.uniform(0, 2 * np.pi, radii.shape), rng.rayleigh(np.sqrt(shares))

    def _correlation(self, x: Array, z: Array, scales: Array) -> Array:
        """(draw, x, z)"""
        r = np.sqrt(2 * self.nu * np.tensordot(np.square(scales), np.square(x.T[:, :, None] - z.T[:, None]), 1))
        return np.polyval(MATERN[self.nu], r) * np.exp(-r)

    def looser(self) -> list[list[float]]:
        shortest = -np.log(USUAL_LENGTH * np.array([own[-1] for own in self._axes]) / LAST_TURNS)
        return [[0, *shortest], [0, *shortest / 2]]

    @property
    def length_limits(self) -> Array:
        """(2, input): the logarithms of the shortest and the longest length that the waves can stand for."""
        shortest = [1 / own[-1] for own in self._axes]
        return np.log(np.array([shortest, 2 * np.array(self.resolution[len(shortest) :])]) * self.range)

    def finer(self, evidence: Resolved) -> list[float]:
        """The last waves must be too faint for the data to see, at each plausible sd and length."""
        count, x = len(self.lengths), (evidence.x - self.low) / self.range
        reaches, lengths = np.array([own[-1] for own in self._axes]), np.exp(evidence.hypers[:, 1:]) / self.range
        cells = np.histogramdd(x, 10 // count, [(0, 1)] * count)[0]
        weight = evidence.weight * np.square(cells).mean() / cells.mean() ** 2  # where the rows crowd
        signal = np.exp(2 * evidence.hypers[:, 0] + self._log_constant) * lengths.prod(axis=1) * weight * SPACING**count
        turns = np.sqrt(2 * self.nu * np.maximum((signal / LAST_SIGNAL) ** (0.5 / self.power) - 1, 0))
        wanted = (np.maximum(turns, LAST_TURNS * (evidence.freedom > 1))[:, None] / lengths).max(axis=0)
        for k, column in enumerate(x.T):
            if self.rippled(column, evidence.slopes, 2 * len(self._axes[k])):
                wanted[k] = max(wanted[k], 2 * reaches[k])
        reaches = np.where(wanted > reaches, 1.1 * np.minimum(wanted, 3 * reaches), self.resolution[:count])
        longest, needed = np.array(self.resolution[count:]), np.minimum(LONGER[count - 1] * lengths[0], 200)
        return [*reaches.tolist(), *np.where(needed > longest, 1.3 * needed, longest).tolist()]

    def within_limit(self, resolution: list[float]) -> list[float]:
        count = len(resolution) // 2
        reaches = np.minimum(resolution[:count], SPACING * self.most_functions / 2)
        while len(self._rules([*reaches, *resolution[count:]])[1]) * 2**count > self.most_functions:
            reaches *= 0.97
        return [*reaches.tolist(), *resolution[count:]]


def _rule(count: int, longest: float) -> tuple[Array, Array]:
    """The midpoint rule in t, for the frequency a asinh(b sinh(c t)). Its spacing starts at about 1 / `longest`."""
    t, start = WIDENING * (np.arange(count) + 0.5), 1 / (longest * SPACING)
    inner = start * np.sinh(t)
    return SPACING / WIDENING * np.arcsinh(inner), SPACING * start * np.cosh(t) / np.hypot(1, inner)


def _outside(x: Array) -> Array:
    return (np.abs(x - 0.5) > 0.5 + 1e-12).any(axis=1)
