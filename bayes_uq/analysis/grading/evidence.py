"""Differences between two sets of draws, each beside its noise floor, and the verdict that they support.

The noise floor is what an exact sampler with as many draws would show by chance, the reference's own Monte
Carlo error included.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.special import fdtri, ndtri

from bayes_uq.analysis.estimands import Estimand
from bayes_uq.arrays import Array
from bayes_uq.errors import InputError
from bayes_uq.fits.fit import Fit
from bayes_uq.fits.summary import squares_of
from bayes_uq.numerics.averages import averages
from bayes_uq.numerics.ordering import quantiles_of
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


# A table is an array of these rows. Each variance is one side's Monte Carlo error; for a ratio, of its logarithm.
ROW = np.dtype(
    [(name, object) for name in ("quantity", "measure", "pair", "verdict")]
    + [(name, float) for name in ("value", "own_variance", "reference_variance", "draws", "holds")]
    + [(name, float) for name in ("error", "floor_low", "floor_high", "tolerance", "size", "greatest", "floor_size")]
    + [(name, bool) for name in ("graded", "if_adverse", "effect", "sure")]
    + [("column", int)]
)
type Row = np.void


@dataclass(frozen=True)
class Tolerance:
    """How far an approximation may be off and still agree. The defaults are this project's convention."""

    mean: float = 0.25  # in reference sds
    sd: float = 0.15  # as a share

    def __post_init__(self) -> None:
        numbers = isinstance(self.mean, Real) and isinstance(self.sd, Real)
        if not (numbers and 0 < self.mean < np.inf and 0 < self.sd < 1):
            raise InputError(f"A tolerance is above 0 for a mean and between 0 and 1 for an sd, not {self}.")


class Spread(NamedTuple):
    """Of (draw, quantity) values."""

    mean: Array
    squares: Array  # of each draw's distance from it
    sd: Array
    kurtosis: Array
    unsteady: Array  # whether a few draws carry the variance

    @classmethod
    def of(cls, values: Array) -> "Spread":
        own = averages(squares := squares_of(values))
        return cls(values.mean(axis=0), squares, np.sqrt(own.mean), own.peakedness, own.dominated)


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

    def differences(self) -> Array:
        """A row for each quantity and measure."""
        table = self.probits() if self.probability else self.root_means() if self.variances else self.moments()
        if self.heavy.any():  # on its own scale such a quantity can hardly agree, but it can be clearly off
            own = replace(self, rescaled=False).moments()
            own["if_adverse"] = True
            table = np.concatenate([table, own[own["graded"] & np.tile(self.heavy, 2)]])
        table["graded"] &= self.graded
        return table

    @cached_property
    def holds(self) -> Array:
        """For each quantity, the share of the reference's draws inside the method's 95% interval."""
        if self.probability or not self.graded:
            return np.full(len(self.names), np.nan)
        ours, theirs = self.compared
        low, high = quantiles_of(ours, tails(LEVEL))
        return np.mean((low <= theirs) & (theirs <= high), axis=0)

    @cached_property
    def heavy(self) -> Array:
        """The quantities whose sd says little, as a poorly known ratio's does, or that are not always finite."""
        if self.variances or self.probability or not (self.graded and self.rescaled):
            return np.zeros(len(self.names), bool)
        finite = np.isfinite(self.reference_values).mean(axis=0)
        broken = (finite > 0.5) & ((finite < 1) | ~np.isfinite(self.values).all(axis=0))
        return (self._reference_spread.kurtosis > HEAVY) | broken

    @cached_property
    def _reference_spread(self) -> Spread:
        return Spread.of(self.reference_values)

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

    def moments(self) -> Array:
        """Mean shifts in reference sds, and sd ratios."""
        ours, theirs = self.compared
        mine, exact = Spread.of(ours), Spread.of(theirs) if self.heavy.any() else self._reference_spread
        ratio, shift = mine.sd / exact.sd, (mine.mean - exact.mean) / exact.sd
        graded = (exact.sd > 0) & ~exact.unsteady
        own = np.square(np.maximum(ratio, 1)) / self.fit.effective(ours)
        shifts = self._table(SHIFT, shift, own, 1 / self.reference.effective(theirs), graded)
        own = (np.fmax(exact.kurtosis, mine.kurtosis) - 1) / (self.fit.effective(mine.squares) - 1) / 4
        other = (exact.kurtosis - 1) / self.reference.effective(exact.squares) / 4
        graded = graded & ~(self.heavy & (np.abs(shift) > 2))  # normal scores end where the reference's draws do
        return np.concatenate([shifts, self._table(SD_RATIO, ratio, own, other, graded)])

    def probits(self) -> Array:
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

    def root_means(self) -> Array:
        """Ratios of aleatoric sds, where the values are variances."""
        ours, theirs = averages(self.values), averages(self.reference_values)
        spread = theirs.variance / theirs.mean / theirs.mean
        own = np.fmax(spread, ours.variance / ours.mean / ours.mean) / self.fit.effective(self.values) / 4
        other, graded = spread / self.reference.effective(self.reference_values) / 4, theirs.mean > 0
        return self._table(NOISE_RATIO, np.sqrt(ours.mean / theirs.mean), own, other, graded & ~theirs.dominated)

    def wasserstein(self) -> Array:
        """The mean distance between the quantile functions, in reference sds. Shown and never graded."""
        sd = self.reference_values.std(axis=0)
        ours, theirs = (np.sort(v / sd, axis=0) for v in (self.values, self.reference_values))
        levels = (np.arange(max(len(ours), len(theirs))) + 0.5) / max(len(ours), len(theirs))
        mine, exact = (side[(levels * len(side)).astype(int)] for side in (ours, theirs))
        below = np.arange(1, len(theirs)) / len(theirs)
        width = np.square(np.sqrt(below * (1 - below)) @ np.diff(theirs, axis=0))
        own, other = width / self.fit.effective(self.values), width / self.reference.effective(self.reference_values)
        return self._table(WASSERSTEIN, np.abs(mine - exact).mean(axis=0), own, other, False)

    def _table(self, measure: str, value: Array, own: Array, other: Array, graded: Array | bool) -> Array:
        columns = {"value": value, "own_variance": own, "reference_variance": other, "graded": graded, "holds": np.nan}
        source = {"pair": self, "column": np.arange(len(self.names)), "draws": len(self.fit)}
        return _assigned(np.zeros(len(self.names), ROW), quantity=self.names, measure=measure, **columns, **source)


def _assigned(table: Array, **columns: Any) -> Array:
    for name, values in columns.items():
        table[name] = values
    return table


def among(words: Array, choices: Sequence[str]) -> Array:
    return np.array([word in choices for word in words], bool)


def judge(table: Array, tolerance: Tolerance, picked_from: float = 1.0, looks: bool = False) -> Array:
    """Add each row's error, noise floor, tolerance, size against the tolerance, verdict, and whether that is `sure`.

    Rows that were picked as the worst of `picked_from` times as many get the noise floor of that many.
    With `looks`, the number of draws was chosen by looking at such verdicts, up to LOOKS times.
    """
    measure, value, graded = (table[key] for key in ("measure", "value", "graded"))
    own, other = table["own_variance"], table["reference_variance"]
    noise, ratio = np.sqrt(own + other), among(measure, [SD_RATIO, NOISE_RATIO])
    tail = FALSE_ALARM / 2 / max(1, graded.sum() * picked_from) / (LOOKS if looks else 1)
    low, high = ndtri(tail) * noise, -ndtri(tail) * noise
    low, high = np.where(ratio, np.exp(low), low), np.where(ratio, np.exp(high), high)
    # A variance from few draws is skewed, and dividing by the draws shrinks it: an F ratio has both.
    sds, shrink = measure == SD_RATIO, 1 - 1 / table["draws"]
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
    table = _assigned(
        table.copy(),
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
    return table[~table["if_adverse"] | among(table["verdict"], ADVERSE)]


def with_holds(table: Array) -> Array:
    with np.errstate(all="ignore"):
        return _assigned(table, holds=[pair.holds[j] for pair, j in zip(table["pair"], table["column"], strict=True)])


def without_effects(table: Array) -> Array:
    return table[~table["effect"]]


def overall(table: Array) -> tuple[Verdict, Row | None]:
    """The verdict of judged rows, and the row that names it. A group's effect counts only where it is clearly off."""
    first = without_effects(table)
    vague = ((first["verdict"] == "inconclusive") & ~(first["greatest"] <= NEAR)).any()
    order = [(first, ADVERSE), (table, ADVERSE), (first, () if vague else ("borderline",)), (first, ("inconclusive",))]
    for own, verdicts in (*order, (first, ("agrees",))):
        if len(rows := own[among(own["verdict"], verdicts)]):
            worst = rows[np.argmax(rows["size"])]  # NaN counts as the largest
            return worst["verdict"], worst
    return "not assessable", None


def unsettled(table: Array) -> Array:
    """The rows by which more draws could still change the verdict: none once any row is surely adverse."""
    adverse = among(table["verdict"], ADVERSE)
    if (adverse & table["sure"]).any():
        return table[:0]
    return _measured(table[~table["sure"] & (adverse | ~table["effect"])])


def _measured(rows: Array) -> Array:
    return rows[~np.isnan([rows["value"], rows["own_variance"], rows["reference_variance"]]).any(axis=0)]


def growth_needed(table: Array) -> tuple[float, float]:
    """By what factors the approximation's and the reference's draws must grow to settle the open rows.

    Where noise could explain a difference, the aim is that an exact sampler would agree. Elsewhere the
    difference is taken as real, and has to be told from the tolerance.
    """
    table = without_effects(table)
    rows = _measured(table[table["verdict"] == "inconclusive"])
    if not len(rows):
        return 1.0, 1.0
    chance = (rows["floor_low"] <= rows["value"]) & (rows["value"] <= rows["floor_high"])
    margin = rows["tolerance"] * np.where(chance, 1, np.maximum(np.abs(1 - rows["size"]), 0.1))
    worst_of_many = -ndtri(0.1 / table["graded"].sum())
    variance = np.square(margin / (EQUIVALENCE + np.where(chance, worst_of_many, 1)))
    reference = max(1.0, float(np.nanmax(2 * rows["reference_variance"] / variance)))
    own = float(np.nanmax(rows["own_variance"] / (variance - rows["reference_variance"] / reference)))
    return max(2.0, own), reference
