"""The distribution of y at some rows under each of some draws."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from bayes_uq.arrays import Array
from bayes_uq.families.base import Family

MOST_DOUBLINGS = 60
MOST_STEPS = 100
QUANTILE_TOLERANCE = 1e-7  # on the probit scale


@dataclass(frozen=True)
class Predictive:
    family: Family
    eta: Array  # (predictor, draw, row)
    known: Array  # (row,)
    # In a group that the fit never saw, each draw's eta holds an effect drawn anew. These are then eta without it, and
    # its sd, which is 0 at other rows. Predictors have independent effects.
    centre: Array | None = None
    spread: Array | None = None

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

    def sample(self, rng: np.random.Generator) -> Array:
        with np.errstate(over="ignore", invalid="ignore"):
            return self.family.sample(self.eta, self.known, rng)

    def at(self, rows: Array | slice) -> "Predictive":
        return Predictive(self.family, self.eta[:, :, rows], self.known[rows])

    def taken(self, picks: Array) -> "Predictive":
        """Each row under its own choice of draws, given as (draw, row)."""
        return Predictive(self.family, np.take_along_axis(self.eta, picks[None], axis=1), self.known)

    def repeated(self, draws: int) -> "Predictive":
        """A single draw, `draws` times over."""
        return Predictive(self.family, np.repeat(self.eta, draws, axis=1), self.known)

    def quantile(self, level: float) -> Array:
        """The quantile of a new y at each row, from the mean of the draws' CDFs; NaN where that overflows."""
        with np.errstate(all="ignore"):
            centre = np.median(self.mean()[0], axis=0)
            spread = np.median(np.sqrt(self.variance()[0]), axis=0) + np.std(self.mean()[0], axis=0)
            if self.family.positive:
                centre, spread = np.log(centre), np.log1p(spread / centre)
            spread = np.where(np.isfinite(spread) & (spread > 0), spread, 1 + np.abs(centre))
            root = self._solve(ndtri(level), centre, spread + self.family.discrete)
            if self.family.discrete:
                return np.maximum(np.ceil(root - 1e-6), 0.0)
            return np.exp(root) if self.family.positive else root

    def _probit(self, y: Array, rows: Array) -> Array:
        mixed = self.at(rows).cdf(np.exp(y) if self.family.positive else y).mean(axis=0)
        return ndtri(np.clip(mixed, 1e-15, 1 - 1e-15))

    def _solve(self, target: float, centre: Array, spread: Array) -> Array:
        """Bracket, then false position with the Illinois rule. The probit of a CDF is nearly straight."""
        everywhere = np.arange(len(centre))
        far = centre + target * spread
        far_gap = self._probit(far, everywhere) - target
        near, near_gap, stride = far.copy(), far_gap.copy(), -np.sign(far_gap) * spread / 2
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
            apart = np.abs(near - far) > 1e-14 * np.abs(near)
            rows = np.flatnonzero(bracketed & apart & (np.abs(near_gap) > QUANTILE_TOLERANCE))
            if not rows.size:
                break
            guess = near[rows] - near_gap[rows] * (near - far)[rows] / (near_gap - far_gap)[rows]
            gap = self._probit(guess, rows) - target
            crossed = gap * near_gap[rows] < 0
            far[rows] = np.where(crossed, near[rows], far[rows])
            far_gap[rows] = np.where(crossed, near_gap[rows], far_gap[rows] / 2)
            near[rows], near_gap[rows] = guess, gap
        return np.where(bracketed & np.isfinite(near_gap), near, np.nan)
