"""The distribution of y at some rows under each of some draws."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from typing import Any, Self

import numpy as np
from scipy.special import ndtri, roots_hermitenorm

from bayes_uq.arrays import Array
from bayes_uq.families.base import Family

MOST_DOUBLINGS = 60
MOST_STEPS = 100
QUANTILE_TOLERANCE = 1e-7  # on the probit scale
FEWEST_NODES, MOST_NODES, MOST_POINTS = 16, 200, 1024  # on one axis of a rule for groups' effects, and in all of it


@dataclass(frozen=True)
class Predictive:
    family: Family
    eta: Array  # (predictor, draw, row)
    known: Array  # (row, ...)
    # In a group that the fit never saw, each draw's eta holds an effect drawn anew. These are then eta without it, and
    # its sd, which is 0 at other rows. Predictors have independent effects.
    centre: Array | None = None
    spread: Array | None = None

    @classmethod
    def joined(cls, blocks: Sequence[Any]) -> Self:
        """Blocks of rows, end to end."""
        eta, known = np.concatenate([own.eta for own in blocks], axis=2), np.concatenate([own.known for own in blocks])
        if all(own.spread is None for own in blocks):
            return cls(blocks[0].family, eta, known)
        centre = np.concatenate([own.typical().eta for own in blocks], axis=2)
        spread = np.concatenate(
            [np.zeros_like(own.eta) if own.spread is None else own.spread for own in blocks], axis=2
        )
        return cls(blocks[0].family, eta, known, centre, spread)

    @property
    def linear(self) -> Array:
        """The location predictors as (location, draw, row)."""
        return self.eta[: len(self.family.locations)]

    def mean(self) -> Array:
        """E[y | draw] as (output, draw, row); inf where it overflows."""
        with np.errstate(over="ignore", invalid="ignore"):
            return self.family.mean(self.eta, self.known)

    def variance(self) -> Array:
        """Var[y | draw] as (output, draw, row); inf where it overflows or does not exist."""
        with np.errstate(over="ignore", invalid="ignore"):
            return self.family.variance(self.eta, self.known)

    def probabilities(self) -> Array:
        """The class probabilities as (class, draw, row)."""
        return self.family.probabilities(self.eta)

    def log_density(self, y: Array) -> Array:
        return self.family.log_density(y, self.eta, self.known)

    def cdf(self, y: Array) -> Array:
        with np.errstate(all="ignore"):
            return self.family.cdf(y, self.eta, self.known)

    def below(self, y: Array) -> Array:
        """P(Y < y), which is less than the CDF at a count or a limit of censoring."""
        with np.errstate(all="ignore"):
            return self.family.below(y, self.eta, self.known)

    def uncensored(self) -> Self:
        family, known = self.family.uncensored(self.known)
        return replace(self, family=family, known=known)

    def sample(self, rng: np.random.Generator) -> Array:
        with np.errstate(over="ignore", invalid="ignore"):
            return self.family.sample(self.eta, self.known, rng)

    def _mapped(self, change: Callable[[Array], Array], known: Array) -> Self:
        centre, spread = (None if part is None else change(part) for part in (self.centre, self.spread))
        return replace(self, eta=change(self.eta), known=known, centre=centre, spread=spread)

    def at(self, rows: Array | slice) -> Self:
        return self._mapped(lambda part: part[:, :, rows], self.known[rows])

    def taken(self, picks: Array) -> Self:
        """Each row under its own choice of draws, given as (draw, row)."""
        return self._mapped(lambda part: np.take_along_axis(part, picks[None], axis=1), self.known)

    def repeated(self, draws: int) -> Self:
        """A single draw, `draws` times over."""
        return self._mapped(lambda part: np.repeat(part, draws, axis=1), self.known)

    @property
    def new(self) -> Array:
        """Which rows have an effect drawn anew."""
        return np.zeros(self.eta.shape[2], bool) if self.spread is None else self.spread.any(axis=(0, 1))

    def typical(self) -> "Predictive":
        """With every new group's effects at 0."""
        return Predictive(self.family, self.eta if self.centre is None else self.centre, self.known)

    def averaged(self, of: Callable[["Predictive"], Array]) -> Array:
        """The mean over new groups' effects of something that is (..., draw, row), and whose rows stand alone."""
        values, new = of(self.typical()), self.new
        if self.spread is None or not new.any():
            return values
        part, spread, total = self.typical().at(new), self.spread[:, :, new], 0.0
        axes = np.flatnonzero(spread.any(axis=(1, 2)))
        # A wide spread sharpens a logistic curve, and moves the weight of an exponential far out.
        nodes = int(np.fmin(FEWEST_NODES + 3 * np.fmin(spread.max(), MOST_NODES) ** 2, MOST_NODES))
        with np.errstate(over="ignore", invalid="ignore"):
            for point, weight in zip(*normal_rule(len(axes), nodes), strict=True):
                eta = part.eta.copy()
                eta[axes] += point[:, None, None] * spread[axes]
                total = total + weight * of(replace(part, eta=eta))
        values = values.copy()
        values[..., new] = total
        return values

    def moments(self) -> tuple[Array, Array, Array]:
        """Over new groups' effects: the mean of y, the mean variance within a group, and the variance between groups.

        Each is (output, draw, row). In a known group they are `mean`, `variance` and 0.
        """
        if self.spread is None:
            with np.errstate(over="ignore", invalid="ignore"):
                mean, variance = self.family.moments(self.eta, self.known)
            return mean, variance, np.zeros_like(mean)
        family, spread, shift = self.family, self.spread.copy(), np.zeros_like(self.spread[:1])
        if family.shifts:
            shift, spread[0] = self.spread[:1], 0
        mean, within, between = replace(self, spread=spread)._averaged_moments()
        with np.errstate(over="ignore"):
            between = between + np.square(shift)
        return mean, within, np.where(between < 1e-200, 0, between)

    def _averaged_moments(self) -> tuple[Array, Array, Array]:
        with np.errstate(over="ignore", invalid="ignore"):
            mean, square, within = self.averaged(lambda p: np.stack([(m := p.mean()), np.square(m), p.variance()]))
            between = square - np.square(mean)
            return mean, within, np.where(between < 1e-13 * square, 0, between)  # less is rounding

    def over_groups(self) -> "Predictive":
        """The same, for a y from any group of the population rather than from the one that was drawn."""
        return self if self.spread is None else OverGroups(self.family, self.eta, self.known, self.centre, self.spread)

    def quantile(self, level: float) -> Array:
        """The quantile of a new y at each row, from the mean of the draws' CDFs; NaN where that overflows."""
        with np.errstate(all="ignore"):
            centre = np.median(self.mean()[0], axis=0)
            spread = np.median(np.sqrt(self.variance()[0]), axis=0) + np.std(self.mean()[0], axis=0)
            if self.family.positive:
                room = 1 - centre / self.family.ceiling
                centre, spread = np.log(centre / room), np.log1p(spread / centre / room)
            spread = np.where(np.isfinite(spread) & (spread > 0), spread, 1 + np.abs(centre))
            root = self._solve(ndtri(level), centre, spread + self.family.discrete)
            return np.maximum(root, 0.0) if self.family.discrete else self._from_line(root)

    def _from_line(self, x: Array) -> Array:
        """From the whole line to the values that y can have."""
        return 1 / (np.exp(-x) + 1 / self.family.ceiling) if self.family.positive else x

    def _probit(self, y: Array, rows: Array) -> Array:
        mixed = self.at(rows).cdf(self._from_line(y)).mean(axis=0)
        return ndtri(np.clip(mixed, 1e-15, 1 - 1e-15))

    def _solve(self, target: float, centre: Array, spread: Array) -> Array:
        """Bracket, then false position with Anderson and Björck's rule. The probit of a CDF is nearly straight.

        For a count only whole numbers are tried, until the bracket's ends are neighbours.
        """
        everywhere, whole = np.arange(len(centre)), self.family.discrete
        far = np.maximum(np.round(centre + target * spread), 0) if whole else centre + target * spread
        far_gap = self._probit(far, everywhere) - target
        stride = spread * np.clip(1.25 * np.abs(far_gap), 0.01, 1)  # a little past the root, if y is normal
        near, near_gap, stride = far.copy(), far_gap.copy(), -np.sign(far_gap) * (np.ceil(stride) if whole else stride)
        for _ in range(MOST_DOUBLINGS):
            rows = np.flatnonzero(near_gap * far_gap > 0)
            if not rows.size:
                break
            far[rows], far_gap[rows] = near[rows], near_gap[rows]
            near[rows] += stride[rows]
            near_gap[rows] = self._probit(near[rows], rows) - target
            stride *= 2
        bracketed = near_gap * far_gap <= 0
        for _ in range(MOST_STEPS):
            apart = np.abs(near - far) > whole + 1e-14 * np.abs(near)
            rows = np.flatnonzero(bracketed & apart & (np.abs(near_gap) > QUANTILE_TOLERANCE))
            if not rows.size:
                break
            guess = near[rows] - near_gap[rows] * (near - far)[rows] / (near_gap - far_gap)[rows]
            if whole:
                guess = np.clip(np.round(guess), np.minimum(near, far)[rows] + 1, np.maximum(near, far)[rows] - 1)
            gap = self._probit(guess, rows) - target
            crossed = gap * near_gap[rows] < 0
            far[rows] = np.where(crossed, near[rows], far[rows])
            kept = np.where((gained := 1 - gap / near_gap[rows]) > 0.1, gained, 0.5)
            far_gap[rows] = np.where(crossed, near_gap[rows], far_gap[rows] * kept)
            near[rows], near_gap[rows] = guess, gap
        near += whole * (near_gap < -QUANTILE_TOLERANCE)
        return np.where(bracketed & np.isfinite(near_gap), near, np.nan)


class OverGroups(Predictive):
    """New groups' effects count as noise: the moments are taken over them, and each y draws its own."""

    def mean(self) -> Array:
        return self.moments()[0]

    def variance(self) -> Array:
        return np.add(*self.moments()[1:])

    def sample(self, rng: np.random.Generator) -> Array:
        eta = self.centre + self.spread * rng.standard_normal(self.eta.shape)  # type: ignore[operator]
        return Predictive(self.family, eta, self.known).sample(rng)


@cache
def normal_rule(axes: int, nodes: int) -> tuple[Array, Array]:
    """(point, axis) points and their weights, for independent standard normals: Gauss-Hermite, or Sobol's for many."""
    if axes <= 3:
        points, weights = roots_hermitenorm(min(nodes, int(MOST_POINTS ** (1 / axes))))
        grid = np.array(list(product(range(len(points)), repeat=axes)))
        return points[grid], (weights / weights.sum())[grid].prod(axis=1)
    from scipy.stats import qmc

    half = ndtri(qmc.Sobol(axes, rng=0).random(MOST_POINTS // 2))
    return np.vstack([half, -half]) / np.sqrt(np.square(half).mean(axis=0)), np.full(MOST_POINTS, 1 / MOST_POINTS)
