"""The smooths and Gaussian processes: each one's shape with its band, and its effective degrees of freedom."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from bayes_uq.analysis.compared import Compared
from bayes_uq.analysis.curves import MEANING, curves_of, shape, shape_rows, smooths
from bayes_uq.arrays import spread_out
from bayes_uq.document import Figure, Figures, Method, OnPage, Part, Table
from bayes_uq.errors import InputError
from bayes_uq.modelling.regression.effects import Effects
from bayes_uq.numerics.ordering import quantiles_of
from bayes_uq.wording import percent, tails

MOST_PANELS, MOST_MARKS, MOST_DRAWS = 12, 500, 4000
POINTS = (120, 30)  # along one column, and along each of two


def curve_parts(result: Compared) -> Iterator[Part]:
    if curves := curves_of(result.model):
        tables = {name: smooths(fit, result.level) for name, fit in result.fits.items()}
        first = tables[result.first.method]
        columns: dict[Any, Any] = {"term": first.index, "functions": first["functions"].map(str)}
        for name, table in tables.items():
            columns[Method(name)] = [
                f"{row.edf:.1f}" + f" ({row.lower:.1f} to {row.upper:.1f})" * bool(row.upper > row.lower + 1e-9)
                for row in table.itertuples()
            ]
        yield OnPage(lambda: [_figures(result, curves, first["edf"])])
        yield Table(columns, MEANING)


def _figures(result: Compared, curves: list[Effects], edf: pd.Series) -> Figures:
    figures = [figure for own in curves[:MOST_PANELS] for figure in _drawn(result, own, edf[own.labels[0]])]
    caption = (
        "Each term's linear predictor as its own inputs vary, less its mean over the rows, with other inputs at "
        f"typical values. The line and the band are the median and the {percent(result.level)} interval by "
        f"{result.first.method}; thin lines are the other methods' intervals. Marks show where the rows are."
    )
    return Figures(figures, caption + f" The first {MOST_PANELS} terms are drawn." * (len(curves) > MOST_PANELS))


def _drawn(result: Compared, own: Effects, edf: float) -> list[Figure]:
    """None for a function of more than two columns, or one that is undefined somewhere between their ends."""
    term: Any = own.term
    if len(term.numbers) > len(POINTS):
        return []
    axes, grid, centring = shape_rows(result.model, own, POINTS[len(term.numbers) - 1])
    fits = [fit for fit in result.fits.values() if len(fit) > 1] if len(axes) == 1 else [result.first]
    (low, high), bands = tails(result.level), {}
    try:
        for fit in fits:
            blocks = shape(fit.thinned(MOST_DRAWS), own, grid, centring)
            bands[fit.method] = np.hstack([quantiles_of(block, [low, 0.5, high]) for block in blocks])
    except InputError:
        return []
    seen = result.model.data.loc[term.rows_of(result.model.data), list(term.numbers)].to_numpy()
    values = {"names": term.numbers, "grid": axes, "seen": seen[spread_out(len(seen), MOST_MARKS)].T}
    title, keys = f"{own.labels[0]}: edf {edf:.1f}", {"term": own.labels[0]}
    if len(axes) == 1:
        values |= {"title": title, "bands": bands, "dated": term.numbers[0] in result.model.dates}
        return [Figure("curve", f"{title}, with its band", values, "smooths", keys)]
    lower, median, upper = bands[result.first.method].reshape(3, len(axes[1]), -1)
    panels = [
        {"title": title, "heights": median, "signed": True},
        {"title": f"the width of its {percent(result.level)} interval", "heights": upper - lower, "signed": False},
    ]
    return [Figure("surface", own["title"], values | own, "smooths", keys) for own in panels]
