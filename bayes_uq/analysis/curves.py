"""A fit's smooths and Gaussian processes: how flexible each one is, and its shape."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from bayes_uq.analysis.inputs import typical_row
from bayes_uq.arrays import Array, spread_out
from bayes_uq.errors import NotApplicable
from bayes_uq.fits.fit import Fit, require_fit
from bayes_uq.fits.summary import Summary
from bayes_uq.formulas.curves import Curve
from bayes_uq.modelling.parts import BaseModel
from bayes_uq.modelling.regression.effects import Effects
from bayes_uq.wording import LEVEL, tails

CENTRING_ROWS = 200
MEANING = (
    "The effective degrees of freedom (edf) leave out the intercept: a straight s() has 1, and a flat gp() has 0. "
    "They are given as a median and an interval, unless a method fixes the smoothness."
)


def curves_of(model: BaseModel) -> list[Effects]:
    return [own for own in model.effects if isinstance(own.term, Curve)]


def smooths(fit: Fit, level: float = LEVEL) -> pd.DataFrame:
    """A row for each s() and gp(): its effective degrees of freedom with an interval, and the size of its basis."""
    from bayes_uq.modelling.regression.latent.curves import freedoms

    require_fit(fit, "smooths")
    if not (curves := curves_of(fit.model)):
        raise NotApplicable("This model has no smooth, such as s(x) or gp(x).")
    low, high = tails(level)
    values = freedoms(fit.model.latent, fit.model.own_coordinates(fit.draws), curves)  # type: ignore[attr-defined]
    values += [own.term.straight for own in curves]  # type: ignore[attr-defined]
    columns = dict(zip(["edf", "lower", "upper"], np.nanquantile(values, [0.5, low, high], axis=0), strict=True))
    table = Summary(columns, index=pd.Index([own.labels[0] for own in curves], name="term"))
    table["functions"] = [len(own.term.levels) for own in curves]
    table.attrs |= {"level": level, "notes": (MEANING,)}
    return table


def shape_rows(model: BaseModel, own: Effects, points: int) -> tuple[list[Array], pd.DataFrame, pd.DataFrame]:
    """Each of a curve's columns from end to end; their grid as rows; and some training rows, on which it is centred.

    The other columns take typical values in both.
    """
    term: Any = own.term
    seen, names = model.data[term.rows_of(model.data)], list(term.numbers)
    axes = [np.linspace(seen[name].min(), seen[name].max(), points) for name in names]
    seen, typical = seen.iloc[spread_out(len(seen), CENTRING_ROWS)], typical_row(model)
    for name in term.factors:
        typical.loc[:, name] = term.level

    def rows(columns: Any) -> pd.DataFrame:
        return typical.iloc[np.zeros(np.size(columns[0]), int)].assign(
            **dict(zip(names, map(np.ravel, columns), strict=True))
        )

    return axes, rows(np.meshgrid(*axes)), rows(seen[names].to_numpy().T)


def shape(fit: Fit, own: Effects, grid: pd.DataFrame, centring: pd.DataFrame) -> Iterator[Array]:
    """Blocks of (draw, row) values of the curve's predictor on the grid, less their mean at the `centring` rows."""

    def predictor(rows: pd.DataFrame) -> Iterator[Array]:
        parts = fit.model.linear_predictors(fit.draws, rows.reset_index(drop=True))  # type: ignore[attr-defined]
        return ((eta if centre is None else centre)[own.predictor] for _, eta, centre, _ in parts)

    centre = sum(block.sum(axis=1, keepdims=True) for block in predictor(centring)) / len(centring)
    return (block - centre for block in predictor(grid))
