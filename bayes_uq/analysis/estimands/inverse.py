"""Which x gives this y: for the mean, as an ED50 is, or for a new measurement, as in calibration."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from bayes_uq.analysis.estimands.base import QUANTITIES, Bound, Question, listed, numbers, once_for_each_fit
from bayes_uq.analysis.estimands.outcomes import GROUPS, MEAN, Measurand, complete_rows, input_named, probes, typed
from bayes_uq.analysis.inputs import Inputs
from bayes_uq.arrays import Array, blocks
from bayes_uq.errors import InputError, listing
from bayes_uq.families.predictive import Predictive
from bayes_uq.fits.fit import Fit
from bayes_uq.limits import whole
from bayes_uq.modelling.parts import BaseModel
from bayes_uq.wording import cell_text

POINTS = 65  # on each of the search's grids: even, geometric, and at the data's quantiles
OUTWARDS = np.geomspace(1e-3, 1e3, 61)  # in ranges of the data
FINER = 512  # points in all, among which the brackets are divided
DRAWS_AT_ONCE = 4000
CERTAIN = 6.0  # on the probit scale, beyond which a CDF has too few digits left

type Gap = Callable[[Array], Array]  # from values of x to (draw, x) distances from the target


@dataclass(frozen=True, eq=False)
class Inverse(Question):
    """The value of an input at which the mean is `y`, or at which a new measurement came out as `y`.

    at          the other inputs, a row for each answer; those left out take typical values
    new         `y` was measured, with noise; `replicates` says of how many measurements it is the mean
    within      the lowest and the highest value to search. Left out: the data's range, and then onwards
    of, groups  as in `Effect`
    """

    key = "inverse"

    variable: str
    y: Any
    at: Any = None
    _: KW_ONLY
    new: bool = False
    replicates: int = 1
    within: Any = None
    of: str = MEAN
    groups: str = "known"

    @property
    def title(self) -> str:  # type: ignore[override]
        return f"inverse for {self.variable}{' from a measurement' * bool(self.new)}"

    def bound(self, model: BaseModel) -> "Crossing":
        name, model = input_named(model, self.variable), model.plain()
        if name in model.factors:
            raise InputError(f"{name!r} has levels, so no value lies between them. The inverse is for a number.")
        outcome, targets = Measurand.named(model, self.of, self.groups), numbers("y", self.y)
        inputs = Inputs.typical(model) if self.at is None else complete_rows(model, self.at)
        if name not in inputs.filled:
            raise InputError(f"{name!r} is what the inverse finds, so leave it out of at.")
        QUANTITIES.check(len(targets) * len(inputs.rows))
        rows, theta = outcome.placed(model, inputs.rows), probes(model)
        self._check_targets(model, outcome, targets, model.predict_whole(theta, rows).known)
        grid, sides = self._grids(model, name, rows.iloc[:1])
        curves = np.hstack([outcome.values(p)[0] for _, p in model.predict(theta, _along(rows.iloc[:1], name, grid))])
        if (curves == curves[:, :1]).all():
            raise InputError(
                f"In this model {outcome.words} does not change with {name!r} there, so it has no inverse."
            )
        groups, scale = outcome.notes(model, inputs)
        if self.new and self.groups != "typical" and (self.groups == "population" or inputs.new_group.any()):
            groups = "A measurement in no known group has the spread between groups as part of its noise."
        days = f"{name} is in days since 1970-01-01." * (name in model.dates)
        meaning = [self._meaning(name, outcome), inputs.filled_line(without=name), groups, scale, days]
        quantities = self._quantities(model, name, outcome, inputs, targets)
        return Crossing(self.title, self, quantities, meaning, name, outcome, rows, targets, grid, sides)

    def _check_targets(self, model: BaseModel, outcome: Measurand, targets: list[float], known: Array) -> None:
        family = model.family
        if not isinstance(self.new, bool):
            raise InputError(f"new is True or False, not {self.new!r}.")
        if len(outcome.outputs) > 1:
            raise InputError(
                f"Say whose probability is meant, as of={outcome.outputs[0]!r}: {listing(outcome.outputs)}."
            )
        if whole("replicates", self.replicates, 1) > 1 and not (
            self.new and family.least_squares and not family.positive
        ):
            raise InputError(
                "replicates is for the mean of new measurements with normal noise, so it goes with new=True."
            )
        if self.new and (family.takes_classes or outcome.of != MEAN):
            raise InputError(
                "A new measurement is a number that y can be, and not a class or a parameter. Leave out new."
            )
        for y in targets:
            if self.new:
                family.check(np.full(len(known), y), known)
            elif outcome.chance and not 0 < y < 1:
                raise InputError(f"y is {outcome.words} here, so it lies between 0 and 1, unlike {y:g}.")

    def _grids(self, model: BaseModel, name: str, row: pd.DataFrame) -> tuple[Array, list[Array]]:
        """Where to look for crossings; and from each end outwards, as far as the model is defined."""
        x = model.data[name].to_numpy()
        ends = [x.min(), x.max()] if self.within is None else typed(model, name, listed(self.within))
        if len(ends) != 2 or ends[0] >= ends[1]:
            raise InputError(f"within is the lowest and the highest value of {name!r} to search, not {ends}.")
        low, high = ends
        grid = np.concatenate([np.linspace(low, high, POINTS), np.quantile(x, np.linspace(0, 1, POINTS))])
        if low >= 0:
            grid = np.append(grid, np.geomspace(low or grid[grid > 0].min(), high, POINTS))
        grid = np.unique(grid[(grid >= low) & (grid <= high)])
        if self.within is not None:
            return grid, [grid[:1], grid[-1:]]
        below = np.append(low - (high - low) * OUTWARDS, low * np.exp(-OUTWARDS[OUTWARDS < 50]) if low > 0 else [])
        sides = [np.append(low, np.unique(below)[::-1]), np.append(high, high + (high - low) * OUTWARDS)]
        return grid, [_defined(model, row, name, side) for side in sides]

    def _meaning(self, name: str, outcome: Measurand) -> str:
        if not self.new:
            return f"The {self.title} is, in each draw, the {name} at which {outcome.words} has the given value."
        what = f"the mean of {self.replicates} new measurements" if self.replicates > 1 else "one new measurement"
        return f"The {self.title} takes the given value as {what}, so its interval includes the noise."

    def _quantities(
        self, model: BaseModel, name: str, outcome: Measurand, inputs: Inputs, ys: list[float]
    ) -> pd.DataFrame:
        given = inputs.worded(slice(None))
        given = given.drop(columns=list(given if self.at is None else inputs.filled))
        what = "measured" if self.new else outcome.outputs[0] or ("probability" if outcome.chance else "mean")
        rows, names = [], []
        for (_, row), y in product(given.iterrows(), ys):
            details = [f"{name} for {what} {y:.10g}", *(f"{key} = {text}" for key, text in row.items())]
            names.append(", ".join(filter(None, [*details, GROUPS[outcome.groups]])))
            rows.append(dict(row))
        return pd.DataFrame(rows, index=names)


@dataclass(frozen=True, eq=False, repr=False)
class Crossing(Bound):
    """A draw's value is infinite where the curve would cross only beyond the search, and NaN if it has no one value."""

    asked: Inverse
    name: str
    outcome: Measurand
    rows: pd.DataFrame
    targets: list[float]
    grid: Array
    sides: list[Array]

    def values(self, fit: Fit) -> Array:
        return self._solved(fit)[0]

    @once_for_each_fit
    def _solved(self, fit: Fit) -> Array:
        """The values and the numbers of crossings, as (2, draw, quantity)."""
        found = []
        for k, y in product(range(len(self.rows)), self.targets):
            chances = fit.stream("inverse", self.name, k, y).random((2, len(fit), 1))
            gaps = (
                partial(self._gap, fit.model, fit.draws[part], self.rows.iloc[[k]], y, chances[:, part])
                for part in blocks(len(fit), 1, DRAWS_AT_ONCE)
            )
            with np.errstate(all="ignore"):
                found.append(np.hstack([roots(gap, self.grid, self.sides) for gap in gaps]))
        return np.stack(found, axis=2)

    def _gap(self, model: BaseModel, theta: Array, row: pd.DataFrame, y: float, chances: Array, x: Array) -> Array:
        def of(predictive: Predictive) -> Array:
            if not self.asked.new:
                return self.outcome.values(predictive)[0] / self.outcome.trials(predictive) - y
            own = predictive.typical() if self.outcome.groups == "typical" else predictive
            return _score(own, y, chances[0]) - ndtri(chances[1]) / np.sqrt(self.asked.replicates)

        return np.hstack([of(p) for _, p in model.predict(theta, _along(row, self.name, x))])

    def described(self, fit: Fit) -> tuple[Array, pd.DataFrame, list[str]]:
        (values, counts), x, notes = self._solved(fit), fit.model.data[self.name], []
        columns = self.quantities.assign(no_crossing=(counts == 0).sum(axis=0), several=(counts > 1).sum(axis=0))
        beyond = (np.isfinite(values) & ((values < x.min()) | (values > x.max()))).mean(axis=0)
        for name, none, several, share in zip(
            self.names, columns["no_crossing"], columns["several"], beyond, strict=True
        ):
            found = [
                f"in {none:,} of {len(fit):,} draws the curve does not reach that value" * bool(none),
                f"in {several:,} of {len(fit):,} draws it is reached more than once, and within= chooses a stretch "
                f"of {self.name} to search" * bool(several),
                f"in {share:.0%} of the draws it lies beyond the data, which span {cell_text(x.min())} to "
                f"{cell_text(x.max())}" * bool(share > 0.025),
            ]
            notes.append(f"{name}: {'; '.join(filter(None, found))}." * any(found))
        return values, columns, notes


def _score(predictive: Predictive, y: float, share: Array) -> Array:
    """The normal score of y under each draw, which is standard normal at the true x. A count's step is shared out."""
    at = np.full(len(predictive.known), y)
    below = predictive.cdf(at)
    if predictive.family.discrete:
        below = share * below + (1 - share) * predictive.cdf(at - 1) * (y > 0)
    score, distance = ndtri(below), np.abs(y - predictive.mean()[0]) / np.sqrt(predictive.variance()[0])
    return np.where(np.abs(score) < CERTAIN, score, np.sign(score) * np.fmax(CERTAIN, distance))


def roots(gap: Gap, grid: Array, sides: list[Array]) -> Array:
    """For each draw, where its gap is 0 and how often, as (2, draw).

    A curve that does not cross on the grid, and is nearest at an end, is followed from there while it comes nearer.
    """
    gaps = gap(grid)
    crosses, sizes = np.diff(gaps > 0, axis=1), np.abs(gaps)
    counts, first = crosses.sum(axis=1) * ~np.isnan(gaps).any(axis=1), crosses.argmax(axis=1)
    brackets, found = np.column_stack([grid[first], grid[first + 1]]), np.full(len(gaps), np.nan)
    for end, infinite, side in zip((0, -1), (-np.inf, np.inf), sides, strict=True):
        follows = (counts == 0) & (sizes[:, end] == sizes.min(axis=1)) & (sizes[:, end] < sizes[:, -1 - end])
        found[follows] = infinite
        if follows.any() and len(side) > 1:
            outer = gap(side)
            crosses = np.diff(outer > 0, axis=1) & ~np.isnan(outer[:, 1:])
            stop = (crosses | ~(np.diff(np.abs(outer), axis=1) <= 0)).argmax(axis=1)
            follows &= crosses[np.arange(len(stop)), stop]
            counts[follows], brackets[follows] = 1, np.column_stack([side[stop], side[stop + 1]])[follows]
    if len(draws := np.flatnonzero(counts == 1)):
        found[draws] = _narrowed(gap, draws, brackets[draws])
    return np.stack([found, counts])


def _narrowed(gap: Gap, draws: Array, brackets: Array, rounds: int = 3) -> Array:
    """A model predicts every draw at every x, so the draws share finer grids. The last step is a straight line."""
    distinct, own = np.unique(brackets, axis=0, return_inverse=True)
    x = np.linspace(distinct[:, 0], distinct[:, 1], max(8, FINER // len(distinct)), axis=1)
    gaps = gap(x.ravel()).reshape(-1, *x.shape)[draws, own]
    first = np.diff(gaps > 0, axis=1).argmax(axis=1)[:, None] + np.arange(2)
    ends, heights = np.take_along_axis(x[own], first, axis=1), np.take_along_axis(gaps, first, axis=1)
    if rounds > 1 and 8 * len(np.unique(ends[:, 0])) <= FINER:
        return _narrowed(gap, draws, ends, rounds - 1)
    share = np.clip(np.nan_to_num(heights[:, 0] / (heights[:, 0] - heights[:, 1])), 0, 1)
    return ends[:, 0] + share * (ends[:, 1] - ends[:, 0])


def _along(row: pd.DataFrame, name: str, x: Array) -> pd.DataFrame:
    return row.iloc[np.zeros(len(x), int)].reset_index(drop=True).assign(**{name: x})


def _defined(model: BaseModel, row: pd.DataFrame, name: str, x: Array) -> Array:
    """The leading values that the model takes; a logarithm, for one, takes none from 0 down."""

    def refused(count: int) -> bool:
        try:
            list(model.predict(model.density.start[None], _along(row, name, x[: count + 1])))
        except InputError:
            return True
        return False

    return x[: bisect_left(range(len(x)), True, key=refused)] if refused(len(x)) else x
