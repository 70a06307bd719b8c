"""Differences between two sets of draws, each beside its noise floor, and the verdict that they support.

The noise floor is what an exact sampler with as many draws would show by chance, the reference's own Monte
Carlo error included.
"""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import fdtri, ndtri

from bayes_uq.analysis.estimands import Estimand
from bayes_uq.analysis.split import dominated
from bayes_uq.arrays import Array
from bayes_uq.errors import InputError
from bayes_uq.fits.fit import Fit

type Verdict = Literal["agrees", "too narrow", "too wide", "shifted", "inconclusive", "not assessable"]

ADVERSE = ("too narrow", "too wide", "shifted")
EQUIVALENCE = 1.645  # standard errors: two one-sided tests at 5%
FALSE_ALARM = 0.05  # over all of a verdict's quantities together
WASSERSTEIN_FLOOR = 1.45  # times the integral of sqrt(F (1 - F)): the 95th percentile for normal draws
FEWEST_FOR_DIRECTIONS = 40
NARROWEST = 1e-16  # the sd ratio by which a constant is sized

SHIFT, SD_RATIO, NOISE_RATIO, WASSERSTEIN = (
    "mean shift",
    "sd ratio",
    "aleatoric sd ratio",
    "Wasserstein distance",
)


@dataclass(frozen=True)
class Tolerance:
    """How far an approximation may be off and still agree. The defaults are this project's convention."""

    mean: float = 0.25  # in reference sds
    sd: float = 0.15  # as a share

    def __post_init__(self) -> None:
        numbers = isinstance(self.mean, Real) and isinstance(self.sd, Real)
        if not (numbers and 0 < self.mean < np.inf and 0 < self.sd < 1):
            raise InputError(f"A tolerance is above 0 for a mean and between 0 and 1 for an sd, not {self}.")


@dataclass(frozen=True)
class Pair:
    """The same (draw, quantity) values under an approximation and under the reference."""

    fit: Fit
    reference: Fit
    values: Array
    reference_values: Array
    names: list[str]
    variances: bool = False

    @classmethod
    def of(cls, estimand: Estimand, fit: Fit, reference: Fit) -> "Pair":
        values = estimand.values(fit), estimand.values(reference)
        return cls(fit, reference, *values, estimand.names, estimand.variances)

    def differences(self, graded: bool = True) -> pd.DataFrame:
        table = self.root_means() if self.variances else self.moments()
        return table.assign(graded=table["graded"] & graded)

    def moments(self) -> pd.DataFrame:
        """Mean shifts in reference sds, and sd ratios."""
        ours, theirs = self.values, self.reference_values
        our_squares, their_squares = (np.square(v - v.mean(axis=0)) for v in (ours, theirs))
        sd = np.sqrt(their_squares.mean(axis=0))
        ratio = np.sqrt(our_squares.mean(axis=0)) / sd * (np.ptp(ours, axis=0) != 0)
        graded = (sd > 0) & ~dominated(their_squares)
        shift = (ours.mean(axis=0) - theirs.mean(axis=0)) / sd
        own = np.square(np.maximum(ratio, 1)) / self.fit.effective(ours)
        shifts = self._table(SHIFT, shift, own, 1 / self.reference.effective(theirs), graded)
        spread = _relative_variance(their_squares)  # 2 for normal draws
        own = np.fmax(spread, _relative_variance(our_squares)) / (self.fit.effective(our_squares) - 1) / 4
        ratios = self._table(SD_RATIO, ratio, own, spread / self.reference.effective(their_squares) / 4, graded)
        return pd.concat([shifts, ratios], ignore_index=True)

    def root_means(self) -> pd.DataFrame:
        """Ratios of aleatoric sds, where the values are variances."""
        ours, theirs = self.values, self.reference_values
        spread = _relative_variance(theirs)
        own = np.fmax(spread, _relative_variance(ours)) / self.fit.effective(ours) / 4
        ratio = np.sqrt(ours.mean(axis=0) / theirs.mean(axis=0))
        graded = (theirs.mean(axis=0) > 0) & ~dominated(theirs)
        return self._table(NOISE_RATIO, ratio, own, spread / self.reference.effective(theirs) / 4, graded)

    def wasserstein(self) -> pd.DataFrame:
        """The mean distance between the quantile functions, in reference sds. Shown and never graded."""
        sd = self.reference_values.std(axis=0)
        ours, theirs = (np.sort(v / sd, axis=0) for v in (self.values, self.reference_values))
        levels = (np.arange(max(len(ours), len(theirs))) + 0.5) / max(len(ours), len(theirs))
        distance = np.abs(ours[(levels * len(ours)).astype(int)] - theirs[(levels * len(theirs)).astype(int)]).mean(
            axis=0
        )
        below = np.arange(1, len(theirs)) / len(theirs)
        width = np.square(np.sqrt(below * (1 - below)) @ np.diff(theirs, axis=0))
        own, other = (
            width / self.fit.effective(self.values),
            width / self.reference.effective(self.reference_values),
        )
        return self._table(WASSERSTEIN, distance, own, other, False)

    def worst_directions(self) -> "Pair | None":
        """Projections on the directions of the largest shift, and of the smallest and largest sd ratio.

        The first half of the draws chooses them and the second half measures them. Measured on the same
        draws, the worst of many directions would look bad by chance alone.
        """
        if len(self.fit) < FEWEST_FOR_DIRECTIONS or len(self.reference) < 8 * len(self.names):
            return None
        ours, fit, our_rest = _halves(self.fit, self.values)
        theirs, reference, their_rest = _halves(self.reference, self.reference_values)
        centre, sd = theirs.mean(axis=0), theirs.std(axis=0)
        varies = sd > 0
        ours, theirs, our_rest, their_rest = (
            (v - centre)[:, varies] / sd[varies] for v in (ours, theirs, our_rest, their_rest)
        )
        if varies.sum() < 2 or not np.isfinite(ours).all():
            return None
        _, sizes, axes = np.linalg.svd(np.linalg.qr(theirs, mode="r"))
        whiten = (axes.T / sizes)[:, sizes > 1e-10 * sizes[0]]
        white = ours @ whiten
        extremes = np.linalg.eigh(np.atleast_2d(np.cov(white.T)))[1][:, [0, -1]]
        directions = whiten @ np.column_stack([white.mean(axis=0), extremes])
        names = ["the most shifted direction", "the narrowest direction", "the widest direction"]
        return Pair(fit, reference, our_rest @ directions, their_rest @ directions, names)

    def _table(self, measure: str, value: Array, own: Array, other: Array, graded: Array | bool) -> pd.DataFrame:
        """`own` and `other` are the Monte Carlo variances from each side; for a ratio, of its logarithm."""
        columns = {"value": value, "own_variance": own, "reference_variance": other, "graded": graded}
        return pd.DataFrame({"quantity": self.names, "measure": measure, "draws": len(self.fit), **columns})


def _relative_variance(values: Array) -> Array:
    return (values / values.mean(axis=0)).var(axis=0)


def _halves(fit: Fit, values: Array) -> tuple[Array, Fit, Array]:
    """The values in the first half of each chain; and the second half's fit and values."""
    chains, length = fit.theta.shape[:2]
    first, second = np.split(values.reshape(chains, length, -1), [length // 2], axis=1)
    rest = replace(fit, theta=fit.theta[:, length // 2 :], stats={})
    return first.reshape(-1, values.shape[1]), rest, second.reshape(-1, values.shape[1])


def judge(table: pd.DataFrame, tolerance: Tolerance, picked_from: float = 1.0) -> pd.DataFrame:
    """Add each row's error, noise floor, tolerance, size against the tolerance, and verdict.

    Rows that were picked as the worst of `picked_from` times as many get the noise floor of that many.
    """
    measure, value, graded = (table[key].to_numpy() for key in ("measure", "value", "graded"))
    own, other = table["own_variance"].to_numpy(), table["reference_variance"].to_numpy()
    noise, ratio = np.sqrt(own + other), np.isin(measure, [SD_RATIO, NOISE_RATIO])
    tail = FALSE_ALARM / 2 / max(1, graded.sum() * picked_from)
    low, high = ndtri(tail) * noise, -ndtri(tail) * noise
    low, high = np.where(ratio, np.exp(low), low), np.where(ratio, np.exp(high), high)
    # A variance from few draws is skewed, and dividing by the draws shrinks it: an F ratio has both.
    sds, shrink = measure == SD_RATIO, 1 - 1 / table["draws"].to_numpy()
    for bound, level in ((low, tail), (high, 1 - tail)):
        bound[sds] = np.sqrt(shrink[sds] * fdtri(1 / (2 * own[sds]), 1 / (2 * other[sds]), level))
    distances = measure == WASSERSTEIN
    low[distances], high[distances] = 0, WASSERSTEIN_FLOOR * noise[distances]
    allowed = np.where(ratio, tolerance.sd, tolerance.mean)
    difference, error = np.abs(value - ratio), np.where(ratio, value * noise, noise)
    beyond = (difference > allowed) & ((value < low) | (value > high) | np.isinf(value))
    adverse = np.where(ratio, np.where(value < 1, "too narrow", "too wide"), "shifted")
    verdict = np.where(difference + EQUIVALENCE * error <= allowed, "agrees", np.where(beyond, adverse, "inconclusive"))

    def size(figure: Array) -> Array:
        """1 at the tolerance; ratios count by their logarithms, so that halving is as bad as doubling."""
        edge = np.where(figure < 1, np.log1p(-tolerance.sd), np.log1p(tolerance.sd))
        return np.where(ratio, np.log(np.maximum(figure, NARROWEST)) / edge, np.abs(figure) / allowed)

    return table.assign(
        error=np.where(distances, np.nan, error),
        floor_low=low,
        floor_high=high,
        tolerance=np.where(graded, allowed, np.nan),
        size=size(value),
        floor_size=size(high),
        verdict=np.where(graded, verdict, "not graded"),
    )


def without_effects(table: pd.DataFrame) -> pd.DataFrame:
    return table[table["effect"].ne(True)] if "effect" in table else table


def overall(table: pd.DataFrame) -> tuple[Verdict, pd.Series | None]:
    """The verdict of judged rows, and the row that names it. A group's effect counts only where it is clearly off."""
    first = without_effects(table)
    for own, verdicts in ((first, ADVERSE), (table, ADVERSE), (first, ("inconclusive",)), (first, ("agrees",))):
        rows = own[own["verdict"].isin(verdicts)]
        if len(rows):
            worst = rows.iloc[int(np.argmax(rows["size"].fillna(np.inf)))]
            return worst["verdict"], worst
    return "not assessable", None


def growth_needed(table: pd.DataFrame) -> tuple[float, float]:
    """By what factors the approximation's and the reference's draws must grow to settle the open rows.

    Where noise could explain a difference, the aim is that an exact sampler would agree. Elsewhere the
    difference is taken as real, and has to be told from the tolerance.
    """
    table = without_effects(table)
    rows = table[table["verdict"] == "inconclusive"].dropna(subset=["value", "own_variance", "reference_variance"])
    if rows.empty:
        return 1.0, 1.0
    chance = rows["value"].between(rows["floor_low"], rows["floor_high"])
    margin = rows["tolerance"] * np.where(chance, 1, np.maximum(np.abs(1 - rows["size"]), 0.1))
    worst_of_many = -ndtri(0.1 / table["graded"].sum())
    variance = np.square(margin / (EQUIVALENCE + np.where(chance, worst_of_many, 1)))
    reference = max(1.0, float((2 * rows["reference_variance"] / variance).max()))
    return max(
        2.0, float((rows["own_variance"] / (variance - rows["reference_variance"] / reference)).max())
    ), reference
