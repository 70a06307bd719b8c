"""s(x): a cubic spline whose squared second derivative is penalised, by a weight that is inferred.

Its straight part is not penalised, so it is a fixed effect. The basis is that in which the penalty is a sum of squares.
"""

import ast
from collections.abc import Mapping
from typing import Any

import numpy as np

from bayes_uq.arrays import Array, spread_out
from bayes_uq.formulas import expressions
from bayes_uq.formulas.curves import Curve, Resolved

FIRST_FUNCTIONS, GROWTH = 20, 1.6
ROOMY = 0.45  # of its functions, that a fit may use up before the basis and not the penalty starts to shape it
EVEN_SHARE = 1 / 3  # of the knots, that are spread evenly, so that a gap in the data has some
SAMPLED_ROWS = 5_000


class Smooth(Curve):
    allowed, most_inputs, most_functions = ("period",), 1, 200

    def __init__(self, call: ast.Call, names: tuple[str, ...]) -> None:
        super().__init__(call, names)
        self.period, self.resolution = self.positive_option("period"), [self.options.get("k", FIRST_FUNCTIONS)]
        self.straight = not self.period

    def fixed(self, spelt: Mapping[tuple[bool, str], str]) -> list[str]:
        (argument,), by = self.arguments, super().fixed(spelt)
        line = expressions.spell(argument)
        if not by and (False, line) in spelt:  # a polynomial or a fixed spline holds the line already
            return []
        line = line if isinstance(argument, ast.Name | ast.Call) else f"I({line})"
        return by if self.period else [" * ".join([*by, line])]

    def build(self, x: Array) -> int:
        count = int(self.resolution[0])
        if self.period:
            return count // 2 * 2
        values = np.unique(x)
        shares = EVEN_SHARE * values + (1 - EVEN_SHARE) * np.linspace(0, 1, len(values))
        self._knots = np.interp(np.linspace(0, 1, count + 2), shares, values)
        self._pieces = _penalty_pieces(self._knots)
        x = x[spread_out(len(x), SAMPLED_ROWS), 0]
        line, basis = np.column_stack([np.ones(len(x)), x]), self._spline(x)
        level, slope = np.linalg.lstsq(line, basis)[0]
        self._pieces[0] -= level + self._knots[:, None] * slope
        self._pieces[1] -= slope
        self._pieces /= np.linalg.norm(basis - level - x[:, None] * slope) / np.sqrt(len(x))
        return count

    def basis(self, x: Array, state: dict[str, Any]) -> Array:
        if not self.period:
            return self._spline((x[:, 0] - self.low) / self.range)
        harmonics = np.arange(1.0, len(self.levels) // 2 + 1)  # on a circle, the penalty's own functions are waves
        angles, sizes = 2 * np.pi * (x % self.period / self.period) * harmonics, harmonics**-2
        return np.hstack([np.cos(angles), np.sin(angles)]) * np.tile(sizes / np.linalg.norm(sizes), 2)

    def _spline(self, x: Array) -> Array:
        """Beyond the knots it goes on straight."""
        piece = np.maximum(np.searchsorted(self._knots, x, "right") - 1, 0)
        past = (x - self._knots[piece])[:, None]
        basis = self._pieces[3][piece]
        for power, factor in ((2, np.maximum(past, 0)), (1, past), (0, past)):
            basis *= factor
            basis += self._pieces[power][piece]
        return basis

    def looser(self) -> list[list[float]]:
        return [[2 * np.log(len(self.levels) / 5)]]

    def finer(self, evidence: Resolved) -> list[float]:
        count, x = int(self.resolution[0]), evidence.x[:, 0]
        cramped = evidence.freedom > ROOMY * count and count < 2 * len(np.unique(x))
        return [round(GROWTH * count)] if cramped or self.rippled(x, evidence.slopes, count) else [count]

    def within_limit(self, resolution: list[float]) -> list[float]:
        return [min(resolution[0], self.most_functions)]


def _penalty_pieces(knots: Array) -> Array:
    """(power, knot, function) coefficients from each knot on, of natural splines whose penalties are orthonormal.

    The second derivative is linear between the knots and 0 at the ends, so the penalty is tridiagonal in its values.
    """
    widths = np.diff(knots)
    beside = np.diag(widths[1:-1], 1) / 6
    penalty = np.diag(widths[:-1] + widths[1:]) / 3 + beside + beside.T
    bends, h = np.pad(np.linalg.inv(np.linalg.cholesky(penalty)).T, ((1, 1), (0, 0))), widths[:, None]
    slopes = np.cumsum(h * (bends[:-1] + bends[1:]) / 2, axis=0)
    slopes = np.pad(slopes, ((1, 0), (0, 0)))
    values = np.pad(np.cumsum(h * slopes[:-1] + h**2 * (2 * bends[:-1] + bends[1:]) / 6, axis=0), ((1, 0), (0, 0)))
    return np.stack([values, slopes, bends / 2, np.pad(np.diff(bends, axis=0) / h / 6, ((0, 1), (0, 0)))])
