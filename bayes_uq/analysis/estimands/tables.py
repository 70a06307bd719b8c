"""Estimands as tables, and the functions that ask a fit for them."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from bayes_uq import limits
from bayes_uq.analysis.estimands.base import Estimand
from bayes_uq.analysis.estimands.effects import Effect
from bayes_uq.analysis.estimands.inverse import Inverse
from bayes_uq.analysis.estimands.quantiles import USUAL, Quantiles
from bayes_uq.analysis.estimands.stating import as_estimands
from bayes_uq.analysis.inputs import Inputs
from bayes_uq.arrays import Array
from bayes_uq.errors import InputError
from bayes_uq.fits.fit import Fit, require_fit
from bayes_uq.fits.summary import Summary, sd_of
from bayes_uq.numerics.averages import averages
from bayes_uq.numerics.ordering import quantiles_of
from bayes_uq.wording import LEVEL, number, tails

FIGURES = ("mean", "sd", "lower", "median", "upper", "mean_mcse")
MOST_MISSING = 0.01  # of the draws, beyond which the others have no mean or sd that stands for all
MOST_NOTES = 5  # of one kind, for one estimand
ONLY_CHANCE = "The mean of a comparison is its probability. Its sd and interval show only the Monte Carlo error."


class Estimates(Summary):
    """Its names are printed whole."""

    def __repr__(self) -> str:
        with pd.option_context("display.max_colwidth", None):
            return super().__repr__()


def estimate(fit: Fit, estimands: Any, level: float = LEVEL) -> pd.DataFrame:
    """A row for each quantity: its mean, sd, equal-tailed interval, median, and the mean's Monte Carlo error.

    `estimands` is arithmetic on parameters such as "exp(smoke)", a comparison such as "exp(smoke) > 2", whose mean is
    its probability, an `Effect` or another `Estimand`, or a list of these. `attrs["notes"]` has the table's notes.
    """
    tails(level)
    require_fit(fit, "estimate")
    bound = as_estimands(fit.model, estimands)
    if not bound:
        raise InputError("Give something to estimate, such as 'exp(x)' or uq.Effect('x').")
    tables, notes = zip(*(summarised(fit, estimand, level) for estimand in bound), strict=True)
    failed = f"The fit by {fit.method} FAILED its checks ({'; '.join(fit.problems)})." * (not fit.passed)
    table = Estimates(pd.concat(tables).rename_axis("quantity"))
    table.attrs |= {"level": level, "notes": tuple(dict.fromkeys(filter(None, [failed, *sum(notes, [])])))}
    return table


def effects(
    fit: Fit,
    variable: str,
    scale: str = "difference",
    by: Any = None,
    at: Any = None,
    *,
    level: float = LEVEL,
    **more: Any,
) -> pd.DataFrame:
    """The effect of one input, averaged over rows, as `estimate` gives it. `Effect` describes the arguments."""
    return estimate(fit, Effect(variable, scale, by, at, **more), level)


def inverse(fit: Fit, variable: str, y: Any, at: Any = None, *, level: float = LEVEL, **more: Any) -> pd.DataFrame:
    """The value of an input that gives `y`, as `estimate` gives it. `Inverse` describes the arguments."""
    return estimate(fit, Inverse(variable, y, at, **more), level)


def quantiles(fit: Fit, probabilities: Any = USUAL, at: Any = None, *, level: float = LEVEL) -> pd.DataFrame:
    """Quantiles of y at each row of `at`, as `estimate` gives them. `predictive` is that of one new observation."""
    return estimate(fit, Quantiles(probabilities, at), level)


def mean_draws(fit: Fit, at: Any = None) -> Array:
    """E[y] under each draw at each row of `at`, as (draw, row); among more than two classes, (draw, row, class).

    It holds no noise of y. In a new group it is the population's mean, as in `split`. An incomplete row is NaN.
    """
    require_fit(fit, "mean_draws")
    fit.model.require_predictions()
    inputs, outputs = Inputs.of(fit.model, at), len(fit.model.family.outputs)
    limits.DRAW_CELLS.check(len(fit) * len(inputs.shown) * outputs)
    draws, places = np.full((len(fit), len(inputs.shown), outputs), np.nan), np.flatnonzero(inputs.complete)
    for block, predictive in fit.predict(inputs.rows):
        draws[:, places[block]] = np.moveaxis(predictive.over_groups().mean(), 0, 2)
    return draws if outputs > 1 else draws[..., 0]


def summarised(fit: Fit, estimand: Estimand, level: float = LEVEL) -> tuple[pd.DataFrame, list[str]]:
    """One bound estimand's table, indexed by its names, and all that is to be said below it."""
    limits.DRAW_CELLS.check(len(fit) * len(estimand.names))
    values, columns, notes = estimand.described(fit)
    with np.errstate(all="ignore"):
        figures, cautions = (_chances if estimand.probability else _figures)(fit, np.asarray(values, float), level)
    table = pd.DataFrame(dict(zip(FIGURES, figures, strict=True)), index=estimand.names)
    for name, column in columns.items():
        table[f"{name} (input)" if name in FIGURES else name] = column.to_numpy()
    said = [f"{name}: {text}." for name, text in zip(estimand.names, cautions, strict=True) if text]
    return table, [*estimand.notes(), *[ONLY_CHANCE] * estimand.probability, *_few(notes), *_few(said)]


def _few(notes: list[str]) -> list[str]:
    notes = list(filter(None, notes))
    rest = len(notes) - MOST_NOTES
    return notes if rest <= 1 else [*notes[:MOST_NOTES], f"There are such notes on {rest:,} more quantities."]


def _figures(fit: Fit, values: Array, level: float) -> tuple[Array, list[str]]:
    """A draw without a value counts against both ends of the interval, and an infinite one against its own."""
    finite, (low, high) = np.isfinite(values), tails(level)
    missing, ends = (~finite).sum(axis=0), quantiles_of(values, [low, 0.5, high])
    for j in np.flatnonzero(missing):
        own, unknown = values[:, j], np.isnan(values[:, j])
        least, most = (
            np.quantile(np.where(unknown, far, own), [low, 0.5, high], method="nearest") for far in (-np.inf, np.inf)
        )
        middle = np.quantile(own[~unknown], 0.5, method="nearest") if unknown.mean() < low else np.nan
        ends[:, j] = np.nan if unknown.all() else (least[0], middle, most[2])
    mean = np.where(finite, values, 0).sum(axis=0) / finite.sum(axis=0)
    filled = np.where(finite, values, np.nan_to_num(mean))
    moments = np.array([mean, sd_of(filled), fit.error(filled)])
    moments[:, (missing > MOST_MISSING * len(fit)) | (not fit.model.has_moments)] = np.nan
    if len(fit) == 1:
        moments[1] = ends[0] = ends[2] = np.nan
    unsteady = averages(np.square(filled - mean)).dominated & (moments[1] > 0)
    cautions = [
        _missing_text(count, len(fit))
        or "a few draws set the mean and sd, so use the median and the interval" * int(bad)
        for count, bad in zip(missing, unsteady, strict=True)
    ]
    return np.array([*moments[:2], *ends, moments[2]]), cautions


def _missing_text(count: int, draws: int) -> str:
    if count == draws:
        return "no draw has a finite value"
    moments = "are left empty" if count > MOST_MISSING * draws else "are those of the others"
    return (
        f"{count:,} of {draws:,} draws have no finite value. They widen the interval, and the mean and sd {moments}"
        * bool(count)
    )


def _chances(fit: Fit, values: Array, level: float) -> tuple[Array, list[str]]:
    """The share of draws, with Clopper and Pearson's interval at their effective number, so that 0 has a bound."""
    (low, high), unknown = tails(level), np.isnan(values)
    share, constant = np.nansum(values, axis=0) / (~unknown).sum(axis=0), ~(np.diff(values, axis=0) != 0).any(axis=0)
    count = np.minimum(fit.effective(np.nan_to_num(values)), len(fit))
    if constant.any():  # it shows nothing of how well the chains mix
        count[constant] = min(len(fit), fit.effective(fit.draws[:, :20]).min())
    least, most = (count * np.where(unknown, fill, values).mean(axis=0) for fill in (0, 1))
    lower = np.where(least > 0, betaincinv(least, count - least + 1, low), 0)
    upper = np.where(most < count, betaincinv(most + 1, count - most, high), 1)
    nudged = (share * count + 1) / (count + 2)
    error = np.sqrt(nudged * (1 - nudged) / count)
    share[unknown.mean(axis=0) > MOST_MISSING] = np.nan
    cautions = [
        _missing_text(missing, len(fit)) or _one_sided_text(p, min(above, 1 - below), len(fit))
        for missing, p, below, above in zip(unknown.sum(axis=0), share, lower, upper, strict=True)
    ]
    return np.array([share, np.where(np.isnan(share), np.nan, error), lower, share, upper, error]), cautions


def _one_sided_text(share: float, bound: float, draws: int) -> str:
    if share == 0:
        return f"it held in none of {draws:,} draws, which shows only that its probability is below {number(bound, 2)}"
    return (
        f"it held in all {draws:,} draws, which shows only that its probability is above 1 - {number(bound, 2)}"
        * bool(share == 1)
    )
