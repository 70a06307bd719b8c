"""Differences between two sets of draws, each beside its noise floor, and the verdict that they support.

The noise floor is what an exact sampler with as many draws would show by chance, the reference's own Monte
Carlo error included.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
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
from bayes_uq.wording import LEVEL, tails

type Verdict = Literal["agrees", "too narrow", "too wide", "shifted", "borderline", "inconclusive", "not assessable"]

ADVERSE = ("too narrow", "too wide", "shifted")
EQUIVALENCE = 1.645  # standard errors: two one-sided tests at 5%
FALSE_ALARM = 0.05  # over all of a verdict's quantities together
# Where draws are added, a verdict has up to LOOKS chances to go wrong. Drawing stops early only at SETTLED standard
# errors, and the verdict then takes DECIDED, so the chances add up to 3 x 0.62% + 3%, which is under 5%.
LOOKS, SETTLED, DECIDED = 4, 2.5, 1.88
NEAR = 2.0  # a borderline difference is known to be within this factor of the tolerance
WASSERSTEIN_FLOOR = 1.45  # times the integral of sqrt(F (1 - F)): the 95th percentile for normal draws
NARROWEST = 1e-16  # the sd ratio by which a constant is sized
HEAVY = 20.0  # the kurtosis above which an sd rests on a few draws
RARE = 0.005  # probabilities are drawn in from 0 and 1 by this much, so that their probits are finite

SHIFT, SD_RATIO, NOISE_RATIO, PROBIT, WASSERSTEIN = (
    "mean shift",
    "sd ratio",
    "aleatoric sd ratio",
    "probit shift",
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


@dataclass(frozen=True, eq=False, repr=False)
class Pair:
    """The same (draw, quantity) values under an approximation and under the reference."""

    fit: Fit
    reference: Fit
    values: Array
    reference_values: Array
    names: list[str]
    variances: bool = False
    probability: bool = False  # whether the values are 0 or 1
    graded: bool = True  # false for what is only shown
    rescaled: bool = True  # false to keep even heavy tails on their own scale

    @classmethod
    def of(
        cls, estimand: Estimand, fit: Fit, reference: Fit, graded: bool = True, values: Sequence[Array] = ()
    ) -> "Pair":
        """`values` are the estimand's under both fits, if they are known. By column, they are quicker to reduce."""
        ours, theirs = (np.asfortranarray(own, float) for own in values or map(estimand.values, (fit, reference)))
        return cls(fit, reference, ours, theirs, estimand.names, estimand.variances, estimand.probability, graded)

    def differences(self) -> pd.DataFrame:
        """A row for each quantity and measure."""
        table = self.probits() if self.probability else self.root_means() if self.variances else self.moments()
        if self.heavy.any():  # on its own scale such a quantity can hardly agree, but it can be clearly off
            own = replace(self, rescaled=False).moments()
            table = pd.concat([table, own[own["graded"] & np.tile(self.heavy, 2)].assign(if_adverse=True)])
        return table.assign(graded=table["graded"] & self.graded)

    @cached_property
    def holds(self) -> Array:
        """For each quantity, the share of the reference's draws inside the method's 95% interval."""
        if self.probability or not self.graded:
            return np.full(len(self.names), np.nan)
        ours, theirs = self.compared
        low, high = np.quantile(ours, tails(LEVEL), axis=0)
        return np.mean((low <= theirs) & (theirs <= high), axis=0)

    @cached_property
    def heavy(self) -> Array:
        """The quantities whose sd says little, as a poorly known ratio's does, or that are not always finite."""
        if self.variances or self.probability or not (self.graded and self.rescaled):
            return np.zeros(len(self.names), bool)
        theirs, finite = self.reference_values, np.isfinite(self.reference_values).mean(axis=0)
        long_tails = _relative_variance(np.square(theirs - theirs.mean(axis=0))) + 1 > HEAVY
        broken = (finite > 0.5) & ((finite < 1) | ~np.isfinite(self.values).all(axis=0))
        return long_tails | broken

    @cached_property
    def compared(self) -> tuple[Array, Array]:
        """Both sides' values. Heavy tails give way to normal scores: the scale on which the reference is normal."""
        if not self.heavy.any():
            return self.values, self.reference_values
        sides = self.values.astype(float), self.reference_values.astype(float)
        for j in np.flatnonzero(self.heavy):
            ordered = np.sort(self.reference_values[:, j])
            for side in sides:
                ranks = (ordered.searchsorted(side[:, j]) + ordered.searchsorted(side[:, j], "right") + 1) / 2
                side[:, j] = ndtri(ranks / (len(ordered) + 1))  # NaN ranks highest
        return sides

    def moments(self) -> pd.DataFrame:
        """Mean shifts in reference sds, and sd ratios."""
        ours, theirs = self.compared
        our_squares, their_squares = (np.square(v - v.mean(axis=0)) for v in (ours, theirs))
        sd = np.sqrt(their_squares.mean(axis=0))
        ratio = np.sqrt(our_squares.mean(axis=0)) / sd * (np.ptp(ours, axis=0) != 0)
        graded = (sd > 0) & ~dominated(their_squares)
        shift = (ours.mean(axis=0) - theirs.mean(axis=0)) / sd
        own = np.square(np.maximum(ratio, 1)) / self.fit.effective(ours)
        shifts = self._table(SHIFT, shift, own, 1 / self.reference.effective(theirs), graded)
        spread = _relative_variance(their_squares)  # 2 for normal draws
        own = np.fmax(spread, _relative_variance(our_squares)) / (self.fit.effective(our_squares) - 1) / 4
        graded = graded & ~(self.heavy & (np.abs(shift) > 2))  # normal scores end where the reference's draws do
        ratios = self._table(SD_RATIO, ratio, own, spread / self.reference.effective(their_squares) / 4, graded)
        return pd.concat([shifts, ratios], ignore_index=True)

    def probits(self) -> pd.DataFrame:
        """Differences between probabilities, as the shift in sds of a normal posterior that would make them."""
        # A comparison does not hold where its quantity does not exist.
        held = [(values == 1).astype(float) for values in (self.values, self.reference_values)]
        counts, sides = [self.fit.effective(held[0]), self.reference.effective(held[1])], []
        fewer = np.minimum(*counts)  # both shares get half a draw of the shorter run, so that 0 has an error
        for values, count in zip(held, counts, strict=True):
            share = (values.mean(axis=0) * fewer + 0.5) / (fewer + 1)
            probit = ndtri(RARE + (1 - 2 * RARE) * share)
            sides.append((probit, share * (1 - share) * 2 * np.pi * np.exp(probit**2) / count))
        (ours, own), (theirs, other) = sides
        return self._table(PROBIT, ours - theirs, own, other, True)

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

    def _table(self, measure: str, value: Array, own: Array, other: Array, graded: Array | bool) -> pd.DataFrame:
        """`own` and `other` are the Monte Carlo variances from each side; for a ratio, of its logarithm."""
        columns = {"value": value, "own_variance": own, "reference_variance": other, "graded": graded}
        source = {"pair": self, "column": np.arange(len(self.names))}
        return pd.DataFrame({"quantity": self.names, "measure": measure, "draws": len(self.fit), **columns, **source})


def _relative_variance(values: Array) -> Array:
    return (values / values.mean(axis=0)).var(axis=0)


def judge(table: pd.DataFrame, tolerance: Tolerance, picked_from: float = 1.0, looks: bool = False) -> pd.DataFrame:
    """Add each row's error, noise floor, tolerance, size against the tolerance, verdict, and whether that is `sure`.

    Rows that were picked as the worst of `picked_from` times as many get the noise floor of that many.
    With `looks`, the number of draws was chosen by looking at such verdicts, up to LOOKS times.
    """
    measure, value, graded = (table[key].to_numpy() for key in ("measure", "value", "graded"))
    own, other = table["own_variance"].to_numpy(), table["reference_variance"].to_numpy()
    noise, ratio = np.sqrt(own + other), np.isin(measure, [SD_RATIO, NOISE_RATIO])
    tail = FALSE_ALARM / 2 / max(1, graded.sum() * picked_from) / (LOOKS if looks else 1)
    low, high = ndtri(tail) * noise, -ndtri(tail) * noise
    low, high = np.where(ratio, np.exp(low), low), np.where(ratio, np.exp(high), high)
    # A variance from few draws is skewed, and dividing by the draws shrinks it: an F ratio has both.
    sds, shrink = measure == SD_RATIO, 1 - 1 / table["draws"].to_numpy()
    for bound, level in ((low, tail), (high, 1 - tail)):
        bound[sds] = np.sqrt(shrink[sds] * fdtri(1 / (2 * own[sds]), 1 / (2 * other[sds]), level))
    distances = measure == WASSERSTEIN
    low[distances], high[distances] = 0, WASSERSTEIN_FLOOR * noise[distances]
    allowed = np.where(ratio, tolerance.sd, tolerance.mean)

    def size(figure: Array) -> Array:
        """1 at the tolerance; ratios count by their logarithms, so that halving is as bad as doubling."""
        edge = np.where(figure < 1, np.log1p(-tolerance.sd), np.log1p(tolerance.sd))
        return np.where(ratio, np.log(np.maximum(figure, NARROWEST)) / edge, np.abs(figure) / allowed)

    def bounds(errors: float) -> tuple[Array, Array]:
        """The least and the greatest size within that many standard errors."""
        down, up = (np.where(ratio, value * np.exp(step), value + step) for step in (-errors * noise, errors * noise))
        ends = size(down), size(up)
        least = np.where((down < ratio) & (ratio < up), 0, np.minimum(*ends))
        return np.where(np.isinf(value), np.inf, least), np.maximum(*ends)

    difference, error = np.abs(value - ratio), np.where(ratio, value * noise, noise)
    real = (value < low) | (value > high) | np.isinf(value)
    beyond = real & (difference > allowed)
    (least, greatest), (surely_above, surely_below) = bounds(DECIDED), bounds(SETTLED)
    agrees = greatest <= 1 if looks else difference + EQUIVALENCE * error <= allowed
    near = looks & real & (least >= 1 / NEAR) & (greatest <= NEAR) & ~(beyond & (least > 1))
    adverse = np.where(ratio, np.where(value < 1, "too narrow", "too wide"), "shifted")
    verdict = np.select(
        [~graded, agrees, near, beyond], ["not graded", "agrees", "borderline", adverse], "inconclusive"
    )
    table = table.assign(
        error=np.where(distances, np.nan, error),
        floor_low=low,
        floor_high=high,
        tolerance=np.where(graded, allowed, np.nan),
        size=size(value),
        greatest=greatest,
        floor_size=size(high),
        verdict=verdict,
        sure=np.where(beyond, surely_above > 1, surely_below <= 1) | ~graded,
    )
    return table[table["if_adverse"].isna() | table["verdict"].isin(ADVERSE)] if "if_adverse" in table else table


def with_holds(table: pd.DataFrame) -> pd.DataFrame:
    with np.errstate(all="ignore"):
        return table.assign(holds=[pair.holds[j] for pair, j in zip(table["pair"], table["column"], strict=True)])


def without_effects(table: pd.DataFrame) -> pd.DataFrame:
    return table[table["effect"].ne(True)] if "effect" in table else table


def overall(table: pd.DataFrame) -> tuple[Verdict, pd.Series | None]:
    """The verdict of judged rows, and the row that names it. A group's effect counts only where it is clearly off."""
    first = without_effects(table)
    vague = first[(first["verdict"] == "inconclusive") & ~(first["greatest"] <= NEAR)]
    order = [(first, ADVERSE), (table, ADVERSE), (first, ("borderline",) * vague.empty), (first, ("inconclusive",))]
    for own, verdicts in (*order, (first, ("agrees",))):
        rows = own[own["verdict"].isin(verdicts)]
        if len(rows):
            worst = rows.iloc[int(np.argmax(rows["size"].fillna(np.inf)))]
            return worst["verdict"], worst
    return "not assessable", None


def unsettled(table: pd.DataFrame) -> pd.DataFrame:
    """The rows by which more draws could still change the verdict: none once any row is surely adverse."""
    adverse = table["verdict"].isin(ADVERSE)
    if (adverse & table["sure"]).any():
        return table.iloc[:0]
    rows = table[~table["sure"] & (adverse | table.index.isin(without_effects(table).index))]
    return rows.dropna(subset=["value", "own_variance", "reference_variance"])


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
