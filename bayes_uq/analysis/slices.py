"""Predictions along one input, with the others at typical values."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import ndtri

from bayes_uq.analysis.condensed import quantiles
from bayes_uq.analysis.inputs import Inputs, label_columns, typical_row, with_dates
from bayes_uq.analysis.support import support
from bayes_uq.arrays import Array, spread_out
from bayes_uq.errors import InputError
from bayes_uq.families.predictive import Predictive
from bayes_uq.fits.fit import Fit
from bayes_uq.modelling.parts import BaseModel
from bayes_uq.numerics.averages import averages
from bayes_uq.numerics.ordering import quantiles_of
from bayes_uq.wording import cell_text, tails

GRID, BEYOND, FURTHEST = 80, 0.15, 0.5  # the last two are shares of an input's range
MOST_DRAWS, MOST_MIXED = 4000, 500  # for the mean; for a new y, or an integral over groups
MOST_POINTS, MOST_LEVELS, MOST_GROUPS = 1000, 60, 20
FEW_VALUES, FEW_WHOLE, MANY_VALUES = 3, 8, 20
MOST_BINS, BIN_ROWS = 10, 20


@dataclass(frozen=True)
class Course:
    """The values that one input takes in a figure."""

    name: str
    title: str  # the name, and what is left out
    rows: pd.DataFrame  # typed for the model
    x: Array  # dates as dates
    levels: tuple[str, ...]  # empty for a curve
    support: Array
    whole: bool


@dataclass(frozen=True)
class Curves:
    """The split: each is (output, row)."""

    mean: Array
    aleatoric: Array
    epistemic: Array
    group: Array


@dataclass(frozen=True)
class Band:
    """The posterior median of E[y] as (output, row), and equal-tailed intervals as (end, output, row)."""

    median: Array
    mean: Array
    new: Array | None = None  # for a new y
    group: Array | None = None  # for a new group's own mean
    known: Array | tuple[()] = ()  # (group, row) means of some known groups


@dataclass(frozen=True)
class Seen:
    """Some rows; among levels, `x` is the level's place. For classes, each one's share in the levels or in `bins`."""

    x: Array
    y: Array
    sides: Array
    picks: Array  # their places in the data
    bins: Array | None = None
    shares: Array | None = None
    curves: Array | None = None  # the curve that each row belongs to, where there are several


def has_levels(model: BaseModel, name: str) -> bool:
    """A factor, or a number with so few values, as 0 and 1, that a curve between them would mean nothing."""
    if name in model.factors:
        return True
    values = model.data[name].unique()
    return len(values) <= FEW_VALUES or (np.ptp(values) < FEW_WHOLE and _whole(values))


def _whole(values: Array) -> bool:
    return bool((values == np.round(values)).all())


def commonest_levels(column: pd.Series) -> Array:
    """As many as a figure holds, in their own order."""
    counts = column.value_counts()
    return counts[counts > 0].index[:MOST_LEVELS].sort_values().to_numpy()


def values_of(model: BaseModel, name: str, asked: Inputs, points: int, beyond: bool) -> Array:
    """The data's range, and `beyond` it only where the input is known to reach.

    That is towards the rows that were asked about, or for a measurement of either sign. Any other may have a bound.
    """
    column = model.data[name]
    if has_levels(model, name):
        return commonest_levels(column)
    low, high = column.min(), column.max()
    if beyond:
        free = low < 0 < high and max(-low, high) > 1 and column.nunique() >= MANY_VALUES and not _whole(column)
        reach, furthest = BEYOND * (high - low) * free, FURTHEST * (high - low)
        wanted = np.append(asked.rows[name].clip(low - furthest, high + furthest), [low - reach, high + reach])
        low, high = wanted.min(), wanted.max()
    return np.linspace(low, high, points)


def varied(
    fit: Fit, names: list[str], asked: Inputs, points: int = GRID, held: pd.DataFrame | None = None
) -> pd.DataFrame | None:
    """Rows over a grid of these inputs; None where a transform such as log is not defined even inside the data."""
    for beyond in (True, False):
        grid = pd.MultiIndex.from_product([values_of(fit.model, name, asked, points, beyond) for name in names])
        rows = (typical_row(fit.model) if held is None else held).iloc[[0] * len(grid)].reset_index(drop=True)
        for name, (_, column) in zip(names, grid.to_frame(index=False).items(), strict=True):
            rows[name] = column.astype(rows[name].dtype)
        try:
            list(fit.model.predict(fit.draws[:1], rows))
        except InputError:
            continue
        return rows
    return None


def course_of(fit: Fit, name: str, asked: Inputs, held: pd.DataFrame | None = None) -> Course | None:
    """`held` is a typed row with the other inputs' values, if those are not to be typical."""
    model, rows = fit.model, varied(fit, [name], asked, held=held)
    if rows is None:
        return None
    shown = with_dates(model, rows[[name]])[name]
    if not has_levels(model, name):
        whole = name not in model.dates and _whole(model.data[name])
        return Course(name, name, rows, shown.to_numpy(), (), support(model, rows), whole)
    count = model.data[name].nunique()
    title = name + f" (the {len(rows)} commonest of {count:,} levels)" * (count > len(rows))
    return Course(
        name, title, rows, shown.to_numpy(), tuple(map(cell_text, shown)), np.full(len(rows), "inside"), False
    )


def _predictions(fit: Fit, rows: pd.DataFrame, most: int) -> Iterator[Predictive]:
    """A new group is the same one at every row, so that curves are smooth."""
    for _, own in fit.thinned(most).predict(rows):
        if own.centre is not None and own.spread is not None:
            rng, count = fit.stream("a new group"), own.eta.shape[1]
            z = np.array([rng.permutation(ndtri((np.arange(count) + 0.5) / count)) for _ in own.eta])
            own = replace(own, eta=own.centre + own.spread * z[:, :, None])
        yield own


def _most(fit: Fit) -> int:
    """The mean over groups is an integral in each draw, unless their effects only move y."""
    return MOST_MIXED if label_columns(fit.model) and fit.model.family.link != "identity" else MOST_DRAWS


def _finite(values: Array) -> Array:
    return np.where(np.abs(values) < 1e150, values, np.nan)


@np.errstate(all="ignore")
def curves(fit: Fit, rows: pd.DataFrame, most: int = MOST_DRAWS) -> Curves:
    """The split's mean and sds, without their Monte Carlo errors. Those that may not exist are NaN, as in `split`."""
    blocks = []
    for predictive in _predictions(fit, rows, min(most, _most(fit))):
        mean, within, between = predictive.moments()
        terms = np.array([mean, within, np.square(mean - mean.mean(axis=1, keepdims=True)), between])
        found = terms.mean(axis=2)
        if fit.model.family.heavy_tailed:
            found[averages(terms.mT.reshape(found.size, -1).T).dominated.reshape(found.shape)] = np.nan
        blocks.append([found[0], *np.sqrt(found[1:])])
    return Curves(*_finite(np.concatenate(blocks, axis=2) * (1 if fit.model.has_moments else np.nan)))


@np.errstate(all="ignore")
def mean_band(fit: Fit, rows: pd.DataFrame, level: float) -> Band:
    """The quantiles of the draws of E[y]. Over groups, that is the population's mean."""
    low, high = tails(level)
    means = (p.mean() if p.spread is None else p.moments()[0] for p in _predictions(fit, rows, _most(fit)))
    found = _finite(np.concatenate([quantiles_of(mean, [low, 0.5, high]) for mean in means], axis=2))
    return Band(found[1], found[::2] * (1 if len(fit) > 1 else np.nan))


@np.errstate(all="ignore")
def whole_band(fit: Fit, course: Course, level: float) -> Band:
    """With the intervals for a new y and a new group, and some known groups."""
    model, ends, labels = fit.model, tails(level), label_columns(fit.model)
    band = mean_band(fit, course.rows, level)
    if not model.family.takes_classes:
        mixed = [p.uncensored() for p in _predictions(fit, course.rows, MOST_MIXED)]
        band = replace(band, new=_finite(np.hstack([quantiles(p, ends) for p in mixed])[:, None]))
    if labels:
        own = [quantiles_of(p.mean(), ends) for p in _predictions(fit, course.rows, MOST_DRAWS)]
        band = replace(band, group=_finite(np.concatenate(own, axis=2)))
    if labels and len(model.family.outputs) == 1 and not course.levels:
        band = replace(band, known=_known_groups(fit, course.rows, labels[0]))
    return band


def _known_groups(fit: Fit, rows: pd.DataFrame, column: str) -> Array:
    """(group, row) means in some groups of the first grouping, over those of any other."""
    labels = fit.model.data[column].drop_duplicates()
    labels = labels.iloc[spread_out(len(labels), MOST_GROUPS)].repeat(len(rows))
    repeated = rows.iloc[np.arange(len(labels)) % len(rows)].assign(**{column: labels.array})
    return curves(fit, repeated, MOST_MIXED // 4).mean.reshape(-1, len(rows))


def quantile_bins(values: Array, weights: Array | None = None) -> Array:
    """Each value's bin, among bins of about equal size that keep ties together."""
    count = int(np.clip((len(values) if weights is None else weights.sum()) // BIN_ROWS, 1, MOST_BINS))
    edges = np.quantile(values, np.arange(1, count) / count, weights=weights, method="inverted_cdf")
    return np.unique(np.searchsorted(edges, values), return_inverse=True)[1]


def size_columns(model: BaseModel) -> list[str]:
    """Those that a count is in proportion to: its trials, or its exposure."""
    counted = model.family.discrete and not model.family.takes_classes
    return [name for name in model.needs if counted and name not in (*model.inputs, *model.groups)]


@np.errstate(all="ignore")
def _rescaled(fit: Fit, picks: Array, held: pd.Series) -> Array:
    """Those rows' y, as if they had the trials or the exposure that the curves have."""
    model, rows = fit.model, fit.model.data.iloc[picks]
    if not (sizes := size_columns(model)):
        return model.y[picks]
    own, common = (
        np.hstack([p.mean()[0, 0] for _, p in model.predict(fit.draws[:1], each)])
        for each in (rows, rows.assign(**held[sizes].astype(float)))
    )
    return _finite(model.y[picks] * common / own)


def seen_along(fit: Fit, course: Course) -> Seen:
    model = fit.model
    column, family, picks = model.data[course.name], model.family, spread_out(model.rows, MOST_POINTS)
    if course.levels:
        x = codes = pd.Index(course.rows[course.name].to_numpy()).get_indexer(column.to_numpy())
        picks = picks[codes[picks] >= 0]
    else:
        x = with_dates(model, column.to_frame())[course.name].to_numpy()
    if family.takes_classes and (course.levels or len(family.outputs) > 1):
        picks = picks[:0]
    seen = Seen(x[picks], _rescaled(fit, picks, course.rows.iloc[0]), model.sides[picks], picks)
    if not family.takes_classes or len(model.inputs) > 1:  # a share is over all values of the other inputs
        return seen
    weights = np.ones(model.rows) if model.weights is None else model.weights
    codes = codes if course.levels else quantile_bins(column.to_numpy(), weights)

    def averaged(values: Array) -> Array:
        with np.errstate(invalid="ignore"):
            return (np.bincount(codes + 1, weights * values) / np.bincount(codes + 1, weights))[1:]

    shares = np.array([averaged(model.y == k) for k in range(len(family.classes))][-len(family.outputs) :])
    if course.levels:
        return replace(seen, shares=shares)
    middles = with_dates(model, pd.DataFrame({course.name: averaged(column.to_numpy())}))[course.name].to_numpy()
    return replace(seen, bins=middles, shares=shares) if len(middles) > 1 else seen
