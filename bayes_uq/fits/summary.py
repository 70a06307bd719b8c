"""A table of a fit's parameters."""

import html

import numpy as np
import pandas as pd

from bayes_uq.arrays import Array, blocks, spread_out
from bayes_uq.fits.draws import Draws
from bayes_uq.modelling.parts import HasParameters
from bayes_uq.numerics.chains import mixing
from bayes_uq.numerics.ordering import quantiles_of
from bayes_uq.wording import LEVEL, estimate, number, percent, tails

MOST_LEVELS = 500  # of each effect, unless all are asked for
MOST_CELLS = 5_000_000  # draws times parameters, summarised at once


class Summary(pd.DataFrame):
    """A DataFrame that prints its notes below it. What is taken from it is a plain one."""

    def __repr__(self) -> str:
        return "\n".join([super().__repr__(), *self.attrs.get("notes", ())])

    def _repr_html_(self) -> str:
        return self.to_html(max_rows=60) + "".join(f"<p>{html.escape(n)}</p>" for n in self.attrs.get("notes", ()))


def listed(model: HasParameters, most: int = MOST_LEVELS) -> Array:
    """Positions of the population's parameters, then of each effect at up to `most` of its levels, a fixed choice."""
    places = [np.arange(model.population)]
    for own in (own for own in model.effects if own.term.listed):
        levels = len(own.term.levels)
        places += [start + spread_out(levels, most) for start in range(own.span.start, own.span.stop, levels)]
    return np.sort(np.concatenate(places))


def draws_of(fit: Draws, places: Array) -> Array:
    """Those columns of `fit.parameters`, without holding all of a model's effects."""
    if fit.model.population == len(fit.model.parameter_names):
        return fit.parameters.to_numpy()[:, places]
    return fit.model.parameters_at(fit.draws, places)


def effects_line(model: HasParameters) -> str:
    count = sum(own.span.stop - own.span.start for own in model.effects if own.term.listed)
    return f"The model also has {count:,} effects; uq.summary(fit, effects=True) lists them." * bool(count)


def summary(fit: Draws, level: float = LEVEL, effects: bool | None = None) -> pd.DataFrame:
    """By parameter: mean, sd, median, an equal-tailed interval, Monte Carlo errors and, for chains, mixing.

    `attrs["level"]` holds the level of `lower` and `upper`. Where the prior matters, `attrs["notes"]` says so, and
    the columns `prior_shift` and `prior_share` say how much.

    The population's parameters come first. Group effects follow, for at most 500 groups of each grouping;
    `effects=True` gives them all, with the weights of any smooth, and `effects=False` none.
    """
    names = fit.model.parameter_names
    places = np.arange(len(names)) if effects else listed(fit.model, MOST_LEVELS if effects is None else 0)
    parts = [_figures(fit, draws_of(fit, places[part]), level) for part in blocks(len(places), len(fit), MOST_CELLS)]
    columns, notes = dict(pd.concat(parts, ignore_index=True)), fit.influence.notes
    if notes:
        columns |= {
            str(name): column.reset_index(drop=True).reindex(places, fill_value=0)
            for name, column in fit.influence.table.items()
        }
    if effects is None and len(places) < len(listed(fit.model, len(names))):
        notes = (*notes, f"A random {MOST_LEVELS} groups stand for a larger grouping; effects=True lists them all.")
    index = pd.Index([names[j] for j in places], name="parameter")
    table = Summary({name: column.to_numpy() for name, column in columns.items()}, index=index)
    table.attrs |= {"level": level, "notes": notes}
    return table


def _figures(fit: Draws, values: Array, level: float) -> pd.DataFrame:
    with np.errstate(all="ignore"):
        lower, median, upper = quantiles_of(values, [tails(level)[0], 0.5, tails(level)[1]])
        columns = {"mean": values.mean(axis=0), "sd": sd_of(values), "lower": lower, "median": median, "upper": upper}
        columns |= {"mean_mcse": fit.error(values), "sd_mcse": sd_error(fit, squares_of(values), columns["sd"])}
    if not fit.model.has_moments:
        columns |= dict.fromkeys(["mean", "sd", "mean_mcse", "sd_mcse"], np.nan)
    if len(fit) == 1:
        columns |= dict.fromkeys(["sd", "lower", "upper"], np.nan)
    if len(fit.theta) > 1:
        mixed = mixing(values.T.reshape(-1, *fit.theta.shape[:2]))
        columns |= {"ess_bulk": mixed.ess_bulk, "ess_tail": mixed.ess_tail, "r_hat": mixed.rhat}
    return pd.DataFrame(columns)


def squares_of(values: Array) -> Array:
    """Of each (draw, column) value's distance from its column's mean. A constant leaves no rounding."""
    squares, same = values - values.mean(axis=0), np.flatnonzero(values[0] == values[-1])
    squares[:, same] *= (values[:, same] != values[0, same]).any(axis=0)
    return np.square(squares, out=squares)


def sd_of(values: Array) -> Array:
    """It divides by the draws."""
    return np.sqrt(squares_of(values).mean(axis=0))


def sd_error(fit: Draws, squares: Array, sd: Array) -> Array:
    """A handful of draws cannot show their own kurtosis, so they get at least the normal's Monte Carlo error."""
    error = np.divide(fit.error(squares), 2 * sd, out=np.zeros_like(sd), where=sd > 0)
    return np.maximum(error, sd / np.sqrt(2 * (len(fit) - 1))) if len(fit) < 100 else error


def readable(table: pd.DataFrame) -> pd.DataFrame:
    """A summary as text, each estimate with the digits that its sd warrants."""
    low, high = (percent(tail) for tail in tails(table.attrs["level"]))
    labels = {"mean": "mean", "sd": "sd", "lower": low, "upper": high}
    text = pd.DataFrame({label: map(estimate, table[key], table["sd"]) for key, label in labels.items()}, table.index)
    text["MC error"] = [number(error, 2) for error in table["mean_mcse"]]
    if "r_hat" in table:
        text["bulk ESS"] = table["ess_bulk"].map("{:.0f}".format)
        text["R-hat"] = table["r_hat"].map("{:.3f}".format)
    return text.reset_index()
