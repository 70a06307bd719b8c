"""Predictive quantiles from a small grid that stands in for a row's draws.

Where the doubt about the predictors is small beside the noise, y's CDF is nearly a polynomial in them. Its mean over
the draws is then a weighted sum at Gauss-Hermite nodes, whose weights match the draws' own moments, so nothing is
assumed of their distribution. A row whose highest terms are not negligible is solved over all of its draws.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, reduce
from math import factorial
from typing import Self

import numpy as np
from numpy.polynomial import hermite_e

from bayes_uq.arrays import Array
from bayes_uq.families.predictive import Predictive
from bayes_uq.numerics.averages import standard_moments

NODES = {1: 8, 2: 7, 3: 6}  # on each axis, by the number of predictors
FEWEST_DRAWS = 4  # for each node, to repay the moments
NEGLIGIBLE = 1e-4  # of the tail's chance, for the two highest orders together; those that are left out are far less
MOST = 3e-6  # the same as a chance, whatever the level


@dataclass(frozen=True)
class Condensed(Predictive):
    """Its draws are the nodes."""

    moments_seen: Array = field(kw_only=True)  # (term, row): the draws' mean of each orthonormal polynomial

    @classmethod
    def of(cls, predictive: Predictive) -> Self:
        axes = len(predictive.eta)
        (grid, _, from_powers, _), (centre, sds, products) = _rule(axes), standard_moments(predictive.eta, NODES[axes])
        moments, nodes = from_powers @ products.T, centre[:, None] + sds[:, None] * grid[..., None]
        return cls(predictive.family, nodes, predictive.known, moments_seen=moments)

    def at(self, rows: Array | slice) -> Self:
        return replace(super().at(rows), moments_seen=self.moments_seen[:, rows])

    def cdf(self, y: Array) -> Array:
        """(term, row), whose mean is the mean of the draws' CDFs."""
        return len(self.moments_seen) * self.moments_seen * (_rule(len(self.eta))[1] @ super().cdf(y))

    def is_exact(self, y: Array, level: float) -> Array:
        """A count's quantile rests on the CDF just below it too."""
        terms = np.abs([self.cdf(y - step) for step in range(1 + self.family.discrete)]).max(axis=0)
        return terms[_rule(len(self.eta))[3]].sum(axis=0) <= len(terms) * min(NEGLIGIBLE * min(level, 1 - level), MOST)


def quantiles(predictive: Predictive, levels: Sequence[float]) -> list[Array]:
    """`predictive.quantile` at each level."""
    axes, draws, _ = predictive.eta.shape
    if axes not in NODES or draws < FEWEST_DRAWS * NODES[axes] ** axes:
        return [predictive.quantile(level) for level in levels]
    with np.errstate(all="ignore"):
        grid = Condensed.of(predictive)
        found = [grid.quantile(level) for level in levels]
        for own, level in zip(found, levels, strict=True):
            if (rough := ~(np.isfinite(own) & grid.is_exact(own, level))).any():
                own[rough] = predictive.at(rough).quantile(level)
    return found


@cache
def _rule(axes: int) -> tuple[Array, Array, Array, Array]:
    """The (axis, node) grid; maps to the terms from values there, and from powers; and which terms are the highest."""
    count = NODES[axes]
    (points, weights), norms = hermite_e.hermegauss(count), np.sqrt([factorial(k) for k in range(count)])
    values = (hermite_e.hermevander(points, count - 1) / norms).T
    from_powers = np.linalg.solve(np.vander(points, increasing=True), values.T).T
    maps = values * weights / weights.sum(), from_powers
    on_grid = [reduce(np.kron, [own] * axes) for own in maps]  # type: ignore[arg-type]
    places = np.indices((count,) * axes).reshape(axes, -1)
    return points[places], on_grid[0], on_grid[1], places.max(axis=0) >= count - 2
