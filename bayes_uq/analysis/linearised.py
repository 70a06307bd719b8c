"""The intervals that a curve fitter prints for a nonlinear model, beside the posterior's."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from bayes_uq.document import Method, Part, Table
from bayes_uq.errors import NotApplicable
from bayes_uq.fits.fit import Fit, require_fit
from bayes_uq.fits.summary import Summary, draws_of
from bayes_uq.wording import LEVEL, estimate, number, percent, share_text, span_text, tails

MOST_ROWS = 40
LOPSIDED = 0.25  # of the posterior interval's half width: how far an end may lie from its own before that is said


def linearised(fit: Fit, level: float = LEVEL) -> pd.DataFrame:
    """For each coefficient of the unknowns: the estimate without any prior, with Gauss-Newton's error and interval.

    With normal noise of one sd these are least squares and Student's t, as in R's nls and SciPy's curve_fit. The
    fit's own quantiles follow, and `holds` is the share of its draws inside the linearised interval.
    """
    require_fit(fit, "linearised")
    model: Any = fit.model
    if not model.nonlinear:
        raise NotApplicable("Only a nonlinear formula, which has unknowns, is linearised.")
    if model.effects:
        raise NotApplicable(
            "With group effects or smooths, the fit that linearises and uses no prior is empirical-bayes."
        )
    low, high = tails(level)
    values, errors, freedom = model.fixed_density.linearised
    reach, draws = stdtrit(freedom, high) * errors, draws_of(fit, np.arange(len(values)))
    columns = {"estimate": values, "se": errors, "lower": values - reach, "upper": values + reach}
    for name, line in zip(("lower", "median", "upper"), np.quantile(draws, [low, 0.5, high], axis=0), strict=True):
        columns[f"posterior_{name}"] = line
    columns["holds"] = (np.abs(draws - values) <= reach).mean(axis=0)
    table = Summary(columns, index=pd.Index(model.parameter_names[: len(values)], name="parameter"))
    how = f"least squares, with Student's t on {freedom:g} degrees of freedom" if freedom < np.inf else ""
    table.attrs |= {
        "level": level,
        "notes": (f"The estimates are by {how or 'maximum likelihood'}, and use no prior.",),
    }
    return table


def linearised_values(fit: Fit, level: float) -> dict[str, Any]:
    """The table as an entry of the plain values, where there is one."""
    try:
        return {"linearised": linearised(fit, level).to_dict("index")}
    except NotApplicable:
        return {}


def linearised_parts(fit: Fit, level: float) -> Iterator[Part]:
    if not fit.model.nonlinear:
        return
    try:
        table = linearised(fit, level)
    except NotApplicable as reason:
        yield str(reason)
        return
    rows, shown = list(table.itertuples()), percent(level)
    columns: dict[Any, Any] = {"parameter": table.index}
    columns["estimate (se)"] = [f"{estimate(row.estimate, row.se)} ({number(row.se)})" for row in rows]
    columns[f"linearised {shown}"] = [_span(row.lower, row.upper, row.se) for row in rows]
    columns[Method(fit.method)] = [_span(row.posterior_lower, row.posterior_upper, row.se) for row in rows]
    columns["holds"] = [share_text(share) for share in table["holds"]]
    yield _comparison(table, fit)
    caption = (
        "Most curve fitters print these: they take the curve as straight in its unknowns at the best fit "
        f"(Gauss-Newton), so each interval is symmetric. {table.attrs['notes'][0]} Beside them is the {shown} "
        f'interval by {fit.method}, and "holds" is the share of its draws inside the linearised one.'
    )
    yield Table(columns, caption, MOST_ROWS)


def _span(low: float, high: float, sd: float) -> str:
    return span_text(low, high, min(sd, (high - low) / 4))


def _comparison(table: pd.DataFrame, fit: Fit) -> str:
    """An end has to differ by more than three of its Monte Carlo errors, which are about 2.7 times the mean's."""
    if not fit.passed:
        return f"The fit by {fit.method} failed its checks, so it cannot judge the linearised intervals."
    gaps = np.maximum(*((table[end] - table[f"posterior_{end}"]).abs() for end in ("lower", "upper")))
    half = (table["posterior_upper"] - table["posterior_lower"]) / 2
    errors = 2.7 * fit.error(draws_of(fit, np.arange(len(table))))
    excess = (gaps / np.maximum(LOPSIDED * half, 3 * errors)).fillna(0)
    if excess.max() <= 1:
        return f"No linearised interval clearly differs from that by {fit.method}."
    row, count = table.loc[name := excess.idxmax()], int((excess > 1).sum())
    priors = "" if fit.model.fixed_density.flat.all() else " The priors, which they ignore, may be part of the cause."  # type: ignore[attr-defined]
    return (
        f"{count} of {len(table)} linearised intervals differ{'s' * (count == 1)} from those by {fit.method}. "
        f"Most of all, {name} has {_span(row['lower'], row['upper'], row['se'])} linearised, against "
        f"{_span(row['posterior_lower'], row['posterior_upper'], row['se'])}.{priors}"
    )
